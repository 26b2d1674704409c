"""What is expected of companions before the data are seen. The judge learns what these miss."""

import math

from skysift.core.compiled import kernel

OCCURRENCE = 0.03
"""Companions per star, per e-fold in period and per e-fold in amplitude."""

DRIFT_ODDS = 0.08
"""The odds of one more polynomial term, for a log-uniform coefficient measured to 100%."""

FAINTEST = 20.0
"""The squared signal-to-noise ratio that a signal pays for at the least.

A log-uniform amplitude would let a signal too faint to see into the model almost for free.
"""

SHAPE_TAIL = 2.0
"""The prior on an orbit's shape falls as ``(1 + shape**2 / width**2) ** -SHAPE_TAIL``."""

_LONG_ORBIT = 2.0  # spans; the data cannot stop a period from running away beyond this
_LONG_ORBIT_WIDTH = 0.6


@kernel
def shape_width(frequency: float) -> float:
    """The median of e / sqrt(1 - e**2). Tides make orbits of under about a week circular."""
    return 0.05 + 0.17 / (1 + (8 * frequency) ** 3)


@kernel
def log_shape_density(frequency: float, shape_x: float, shape_y: float) -> float:
    """The log of the prior density of an orbit's two shape elements."""
    width = shape_width(frequency)
    fall = math.log1p((shape_x**2 + shape_y**2) / width**2)
    return math.log((SHAPE_TAIL - 1) / (math.pi * width**2)) - SHAPE_TAIL * fall


@kernel
def log_period_odds(frequency: float, frequency_err: float) -> float:
    """The log prior odds of a companion within a peak this wide, per e-fold in amplitude."""
    e_folds = min(math.sqrt(2 * math.pi) * frequency_err / frequency, 2.0)
    close_in = 0.1 + 0.9 / (1 + (2.2 * frequency) ** 3)  # few planets orbit within two days
    return math.log(OCCURRENCE * close_in * max(e_folds, 1e-300))


@kernel
def runaway(frequency: float, span: float) -> tuple[float, float]:
    """How many sigmas a period is beyond what the data can measure, and that by frequency."""
    sigmas = math.log(1 / (frequency * span * _LONG_ORBIT)) / _LONG_ORBIT_WIDTH
    return (sigmas, -1 / (frequency * _LONG_ORBIT_WIDTH)) if sigmas > 0 else (0.0, 0.0)
