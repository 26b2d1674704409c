"""A jump in zero point that the file does not label, as a rival to a slow orbit."""

import numpy as np

from skysift.planets.model.fit import Fit
from skysift.planets.model.kepler import FREQUENCY

# Over the span. A slower orbit is only a trend, and a faster one is nothing like a jump.
_FEWEST_CYCLES, _MOST_CYCLES = 2 / 3, 10.0
_MOST_DATES = 200  # the longest gaps are tried, since instruments change while they are off


def better_jump(fit: Fit, number: int) -> float | None:
    """The date, on the series' clock, of one jump that explains what this orbit does.

    A jump is fitted as a sawtooth on a slope, or as several harmonics. So it is tried in place of
    the orbit alone, and in place of every slow orbit and the drift.
    """
    cycles = fit.orbits[:, FREQUENCY] * fit.epochs.span
    slow = cycles < _MOST_CYCLES
    if not slow[number] or cycles[number] < _FEWEST_CYCLES:
        return None
    alone = _jump_instead(fit, [number], keep_drift=True)
    return alone or _jump_instead(fit, np.flatnonzero(slow).tolist(), keep_drift=False)


def _jump_instead(fit: Fit, orbits: list[int], *, keep_drift: bool) -> float | None:
    time, rv = fit.epochs.time, fit.residual + sum(map(fit.curve, orbits))
    kept = np.ones(len(fit.parameters), dtype=bool)
    for number in orbits:
        kept[fit.orbit_columns(number)] = False
    if not keep_drift:
        rv, kept[fit.drift_columns] = rv + fit.part(fit.drift_columns), False
    before = np.argsort(np.diff(time))[-_MOST_DATES:]
    dates = (time[before] + time[before + 1]) / 2

    columns = np.column_stack([fit.residual, rv, time[:, None] > dates])
    white = fit.noise.unexplained(columns, by=fit.design[:, kept & (fit.measured > 0.5)])
    fitted, unfitted, jumps = white[:, 0], white[:, 1], white[:, 2:]
    left = unfitted @ unfitted - (unfitted @ jumps) ** 2 / ((jumps**2).sum(axis=0) + 1e-9)
    # On top of a drift, a jump can mimic a real eccentric orbit, so there it has to be better.
    saved = -2.0 if keep_drift and fit.degree else fit.measured[~kept].sum() - 2
    if left.min() - fitted @ fitted > np.log(len(time)) * saved * fit.scale:  # as in the BIC
        return None
    return float(dates[left.argmin()]) + fit.epochs.reference_time
