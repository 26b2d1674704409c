"""`planets limits`: its cost, and how often fresh planets at its limits are really recovered.

Each star is simulated on a calendar of 200 points. Planets of amplitude `k_limit`, at the table's
periods and random phases, go into the star's velocities as observed (with any companions), and into
fresh draws of the same star's activity and noise. With --real, they go into real stars.
"""

import argparse
import sys
import time
from dataclasses import replace
from itertools import count, islice

import numpy as np
from common import data_dir, print_table

from skysift import planets
from skysift.planets.searching import make_searcher
from skysift.planets.sensitivity.injections import is_same
from skysift.planets.simulating import make_survey
from skysift.planets.simulation.calendars import Calendar
from skysift.planets.simulation.survey import observe
from skysift.planets.simulation.variability import draw_activity, draw_noise

POINTS = 200
REAL = ["HD10180.kms.rv", "GJ551_HARPS_TERRA.dat", "51Peg.rv", "epic203771098.csv"]


def simulated_stars(seed):
    """Yield each star's series, and a function that observes the star again."""
    survey = make_survey(None, seed)
    for number in count():
        rng = np.random.default_rng([seed, number])
        whole = survey.calendar(rng)
        if len(whole.time) < POINTS:
            continue
        rows = np.sort(rng.choice(len(whole.time), POINTS, replace=False))
        instrument = np.unique(whole.instrument[rows], return_inverse=True)[1]
        calendar = Calendar(whole.time[rows], whole.rv_err[rows], instrument)
        simulated = observe(calendar, rng, f"simulated {number}")
        star, series = simulated.star, replace(simulated.series, indices={})
        lasting = simulated.systematics + sum(c.velocity(series.time) for c in simulated.companions)
        noise_seed = rng.integers(2**32)

        def again(rng, star=star, calendar=calendar, series=series, lasting=lasting, s=noise_seed):
            """Draw new activity, and deal the same star's noise out to other dates."""
            noise = draw_noise(star, calendar, np.random.default_rng(s))
            night = np.cumsum(np.diff(series.time, prepend=series.time[0]) > 0.3)
            noise *= rng.choice([-1, 1], night[-1] + 1)[night]
            return replace(series, rv=lasting + draw_activity(star, series.time, rng).rv + noise)

        yield again(rng), again


def recovered(limits, draw_series, trials, rng):
    """Count the fresh planets at the limit that the search finds."""
    searcher, found = make_searcher(), 0
    rows = rng.permutation(np.flatnonzero(np.isfinite(limits.k_limit)))
    for row in np.resize(rows, trials):
        series, period = draw_series(rng), limits.period[row]
        wave = limits.k_limit[row] * np.sin(2 * np.pi * (series.time / period + rng.random()))
        result = searcher.search_star(replace(series, rv=series.rv + wave))
        found += any(is_same(planet.period, period, series.span) for planet in result.planets)
    return found / trials


def time_survey_page():
    stars = planets.search(planets.simulate(20, seed=3, jobs=1).series, jobs=1).stars
    planets.SearchResult(stars).report().to_html()  # import Matplotlib
    start = time.process_time()
    megabytes = len(planets.SearchResult(25 * stars).report().to_html().encode()) / 1e6
    print_table(["stars", "CPU (s)", "MB"], [[500, time.process_time() - start, megabytes]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stars", type=int, default=2)
    parser.add_argument("--trials", type=int, default=126, help="fresh planets for each check")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--page", action="store_true", help="time a survey's report instead")
    options = parser.parse_args()
    if options.page:
        time_survey_page()
        return
    stars = simulated_stars(options.seed)
    if options.real:
        paths = (data_dir() / "rv" / "formats" / name for name in REAL)
        stars = ((planets.read_velocities(path).series[0], None) for path in paths)

    rng, rows = np.random.default_rng(options.seed + 1), []
    for series, again in islice(stars, options.stars):
        planets.search(series, jobs=1)  # load the compiled code
        start = time.process_time()
        limits = planets.limits(series, jobs=1).stars[0]
        seconds = time.process_time() - start
        own = recovered(limits, lambda _, series=series: series, options.trials, rng)
        fresh = recovered(limits, again, options.trials, rng) if again else ""
        without = int(np.isnan(limits.k_limit).sum())
        median = float(np.nanmedian(limits.k_limit))
        star = [series.star, len(series), series.span, len(limits.removed)]
        rows.append([*star, seconds, median, without, own, fresh])
        print(*rows[-1], file=sys.stderr, flush=True)
    headings = ["star", "points", "span (d)", "companions", "CPU (s)", "median limit (m/s)"]
    print_table([*headings, "periods without", "recovered, own data", "fresh noise"], rows)


if __name__ == "__main__":
    main()
