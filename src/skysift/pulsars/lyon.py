"""The 8 features of Lyon et al. 2016 (MNRAS 459, 1104)."""

from __future__ import annotations

import numpy as np

from skysift.pulsars.candidate import Array, Candidate


def lyon_features(candidate: Candidate) -> Array:
    """Return four moments of the profile, then of the DM curve (NaN if there is none)."""
    search = candidate.search
    with np.errstate(all="ignore"):
        return np.array([*moments(search.moment_profile), *moments(search.moment_curve)])


def moments(values: Array) -> tuple[float, float, float, float]:
    """Return the mean, standard deviation, skewness and excess kurtosis, each dividing by n."""
    if len(values) == 0:
        return np.nan, np.nan, np.nan, np.nan
    mean = values.sum() / len(values)
    deviation = values - mean
    squared = deviation * deviation
    variance = squared.sum() / len(values)
    if variance == 0:
        return mean, 0.0, 0.0, -3.0
    skewness = squared @ deviation / len(values) / variance**1.5
    return mean, variance**0.5, skewness, squared @ squared / len(values) / variance**2 - 3
