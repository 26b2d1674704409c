"""When two periods and DMs are those of one source."""

from __future__ import annotations

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from skysift.pulsars.candidate import Array
from skysift.pulsars.folding import DISPERSION

_L_BAND = 1400.0

RATIOS = sorted(
    {Fraction(a, b) for a in range(1, 9) for b in range(1, 9)}
    | {Fraction(n) ** sign for n in range(1, 33) for sign in (1, -1)},
    key=lambda ratio: (ratio.numerator * ratio.denominator, ratio),
)
"""The ratios of periods that a search confuses, simplest first."""

LOG_RATIOS = np.log([float(ratio) for ratio in RATIOS])


def period_tolerance(period: ArrayLike, duration: ArrayLike) -> Array:
    """Return a period's fractional error: the Earth's motion, and half a turn in the fold."""
    resolution = np.nan_to_num(np.divide(period, np.fmax(duration, 1) * 2))
    return np.asarray(1.5e-4 + np.minimum(resolution, 2e-3))


def dm_tolerance(dm: ArrayLike, period: ArrayLike, frequency: ArrayLike) -> Array:
    """Return how far a search's DM may be from the truth. Low frequencies (MHz) pin it better."""
    frequency = known_frequency(frequency)
    share = np.minimum((frequency / 1000) ** 2, 1)
    # The DM that sweeps a twentieth of a turn across a band 30% wide.
    unresolved = 0.05 * np.multiply(period, frequency**2) / (0.6 * DISPERSION)
    relative = np.abs(dm) * np.maximum(0.2 * share, 0.015)
    return np.asarray(np.maximum(np.maximum(3 * share, 1), np.maximum(relative, unresolved)))


def known_frequency(frequency: ArrayLike) -> Array:
    """Return the observing frequency in MHz, taken as L band where a file does not give it."""
    return np.where(np.greater(frequency, 0), frequency, _L_BAND)
