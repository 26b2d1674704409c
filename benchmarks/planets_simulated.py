"""The planet search on simulated stars: against kepmodel, its calibration, and its error bars."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import data_dir, measure, print_table
from planets_common import spotted_star

from skysift import planets
from skysift.learn.metrics import reliability
from skysift.planets.judging.truth import match
from skysift.planets.simulation.calendars import CalendarGenerator
from skysift.planets.simulation.survey import Survey, observe

MIN_PERIOD = 1.2  # the peer's
UNSEEN_SEED = 2027


def searched(stars, **options):
    """Each star's periodic signals, paired with the planet behind each or None."""
    result = planets.search([series for series, _ in stars], jobs=1, **options)
    for star, (series, companions) in zip(result.stars, stars, strict=True):
        signals = [signal for signal in star.signals if signal.period > 0]
        found = match([s.period for s in signals], [s.k for s in signals], companions, series.span)
        yield list(zip(signals, found, strict=True))


def kepmodel_periods(stars):
    table = pd.concat(
        pd.DataFrame(
            {
                "star": s.star,
                "time": s.time,
                "rv": s.rv,
                "rv_err": s.rv_err,
                "instrument": s.instrument,
            }
        )
        for s, _ in stars
    )
    with tempfile.TemporaryDirectory() as folder:
        velocities, signals = Path(folder, "velocities.csv"), Path(folder, "signals.csv")
        table.to_csv(velocities, index=False)
        measure(
            sys.executable, data_dir().parent / "tools" / "kepmodel_search.py", velocities, signals
        )
        found = pd.read_csv(signals)
    return [list(found.period[found.star == series.star]) for series, _ in stars]


def tally(stars, claimed):
    """Planets found and false ones, among the periods shorter than the span."""
    real = []
    for (series, companions), periods in zip(stars, claimed, strict=True):
        inside = [period for period in periods if period < series.span]
        real += map(bool, match(inside, [0.0] * len(inside), companions, series.span))
    return sum(real), len(real) - sum(real)


def share_with_a_planet(stars):
    return 100 * np.mean(
        [any(s.verdict == "planet" for s, _ in pairs) for pairs in searched(stars)]
    )


def coverage(results, stars):
    """The percentage of planets whose period and K lie within one sigma."""
    inside = [
        (abs(s.period - true.period) < s.period_err, abs(s.k - true.k) < s.k_err)
        for pairs, (series, _) in zip(results, stars, strict=True)
        for s, true in pairs
        if true and s.verdict == "planet" and s.period < series.span
    ]
    return len(inside), *(100 * np.mean(inside, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stars", type=int, default=4000)
    parser.add_argument("--peer-stars", type=int, default=400, help="kepmodel takes 0.6 s for each")
    arguments = parser.parse_args()
    count, few = arguments.stars, arguments.peer_stars

    spotted = [spotted_star(number) for number in range(count)]
    results = list(searched(spotted, min_period=MIN_PERIOD))
    ours = [[s.period for s, _ in pairs if s.verdict == "planet"] for pairs in results]
    rows = [("skysift", count, *tally(spotted, ours))]
    if few:
        rows.append(("skysift", few, *tally(spotted[:few], ours[:few])))
        rows.append(("kepmodel", few, *tally(spotted[:few], kepmodel_periods(spotted[:few]))))
    print_table(["search", "spotted stars", "planets", "false"], rows)

    real, claimed = zip(
        *[(bool(true), s.p_planet) for pairs in results for s, true in pairs], strict=True
    )
    fifths = zip(*(column.tolist() for column in reliability(real, claimed)), strict=True)
    print_table(["mean p_planet", "true rate", "signals"], fifths)

    survey, quarter = Survey(CalendarGenerator.shipped(), UNSEEN_SEED), range(count // 4)
    rng = np.random.default_rng(UNSEEN_SEED)
    lonely = {
        "survey": [
            (observe(survey.calendar(rng), rng, str(n), companions=[]).series, []) for n in quarter
        ],
        "spotted": [spotted_star(count + number, with_planets=False) for number in quarter],
    }
    rows = [(name, len(stars), share_with_a_planet(stars)) for name, stars in lonely.items()]
    print_table(["planet-free simulation", "stars", "with a planet (%)"], rows)

    fresh = [(star.series, star.companions) for star in map(survey.star, quarter)]
    rows = [
        ("survey", *coverage(list(searched(fresh)), fresh)),
        ("spotted", *coverage(results, spotted)),
    ]
    print_table(
        ["simulation", "planets", "period within 1 sigma (%)", "K within 1 sigma (%)"], rows
    )


if __name__ == "__main__":
    main()
