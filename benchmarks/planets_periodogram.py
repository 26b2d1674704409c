"""The periodogram's speed beside nifty-ls on one thread, and its agreement with Astropy."""

from functools import partial

import nifty_ls
import numpy as np
from astropy.timeseries import LombScargle
from common import cpu_seconds, print_table

from skysift.planets import periodogram

SIZES = [(200, 990, 4), (60, 20_000, 4), (300, 50_000, 2), (1_000, 100_000, 2)]


def compare(points, count, target):
    rng = np.random.default_rng(points)
    time, rv_err = np.sort(rng.uniform(0, 3000, points)), rng.uniform(1, 2, points)
    rv = 2 * np.sin(time) + rv_err * rng.normal(size=points)
    frequency = np.arange(1, count + 1) / 30_000
    ours = partial(periodogram, time, rv, rv_err, frequency)
    peer = partial(nifty_ls.lombscargle, time, rv, rv_err, *frequency[[0, -1]], count, nthreads=1)
    # Taking turns exposes both to the same state of the machine.
    our_time, peer_time = np.min([[cpu_seconds(ours), cpu_seconds(peer)] for _ in range(3)], axis=0)
    exact = LombScargle(time, rv, rv_err).power(frequency, method="cython")
    error = np.abs(ours().power - exact).max()
    return (
        f"{points:,} × {count:,}",
        1e3 * our_time,
        1e3 * peer_time,
        peer_time / our_time,
        target,
        error,
    )


if __name__ == "__main__":
    headings = [
        "points × frequencies",
        "skysift (ms)",
        "nifty-ls (ms)",
        "ratio",
        "target",
        "largest error",
    ]
    print_table(headings, [compare(*size) for size in SIZES])
