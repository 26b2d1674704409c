"""`planets limits`: its cost, and how often fresh planets at its limits are really recovered.

Each star is simulated on a calendar of 200 points. Planets of amplitude `k_limit`, at the table's
periods and random phases, go into the star's velocities as observed, and into fresh draws of its
activity and noise. Its own companions stay in both. With --real, the stars are real ones.
"""

import argparse
import sys
import time
from dataclasses import replace
from functools import partial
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
        series = replace(simulated.series, indices={})
        again = partial(observe_again, series, simulated, calendar, rng.integers(2**32))
        yield again(rng), again


def observe_again(series, simulated, calendar, noise_seed, rng):
    """The star with new activity, and its noise with a new sign each night."""
    noise = draw_noise(simulated.star, calendar, np.random.default_rng(noise_seed))
    night = np.cumsum(np.diff(series.time, prepend=series.time[0]) > 0.3)
    noise *= rng.choice([-1, 1], night[-1] + 1)[night]
    activity = draw_activity(simulated.star, series.time, rng).rv
    orbits = sum(companion.velocity(series.time) for companion in simulated.companions)
    return replace(series, rv=simulated.systematics + activity + noise + orbits)


def recovered(limits, draw_series, trials, rng):
    """Count the fresh planets at the limit that the search finds."""
    searcher, found = make_searcher(), 0
    rows = rng.permutation(np.flatnonzero(np.isfinite(limits.k_limit)))
    for row in np.resize(rows, trials):
        series, period = draw_series(rng), limits.period[row]
        wave = limits.k_limit[row] * np.sin(2 * np.pi * (series.time / period + rng.random()))
        result = searcher.search_star(replace(series, rv=series.rv + wave))
        after, before = (
            sum(is_same(planet.period, period, series.span) for planet in search.planets)
            for search in (result, limits.search)
        )
        found += after > before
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
        draws = [lambda _, x=series: x, again]
        shares = [recovered(limits, draw, options.trials, rng) if draw else "" for draw in draws]
        without = int(np.isnan(limits.k_limit).sum())
        median = float(np.nanmedian(limits.k_limit))
        star = [
            series.star,
            len(series),
            series.span,
            len(limits.search.planets),
            len(limits.injections.k),
        ]
        rows.append([*star, seconds, median, without, *shares])
        print(*rows[-1], file=sys.stderr, flush=True)
    headings = ["star", "points", "span (d)", "planets", "injections", "CPU (s)"]
    print_table(
        [*headings, "median limit (m/s)", "periods without", "as observed", "fresh noise"], rows
    )


if __name__ == "__main__":
    main()
