"""Scaling features for a network."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.pulsars.candidate import Array

Singles = NDArray[np.float32]

_FARTHEST = 6.0  # standard deviations
_RAMP_HEIGHT = 0.5
_MOST_LEVELS = 12


@dataclass(frozen=True)
class Encoder:
    """Each input of the network is one feature, shifted, scaled and clipped.

    Every feature gives its standard score. It may also give ramps, each rising across one
    stretch of its values, with which a small network can make steps as a tree does
    (Gorishniy et al. 2022, piecewise linear encoding).

    Attributes
    ----------
    feature
        The column that each input is made from.
    typical, least, most
        For each feature: what stands in for a missing value, and the range seen in training.
    """

    feature: NDArray[np.int64]
    centre: Singles
    gain: Singles
    low: Singles
    high: Singles
    typical: Array
    least: Array
    most: Array

    @classmethod
    def fit(cls, values: Array, is_pulsar: NDArray[np.bool_], *, ramps: int = 0) -> Encoder:
        """Fit to training rows. Both classes weigh the same, so the rare one gets resolution."""
        weight = 1 / np.where(is_pulsar, is_pulsar.sum(), (~is_pulsar).sum())
        inputs, ranges = [], []
        for index, column in enumerate(values.T):
            known = np.isfinite(column)
            x, w = (column[known], weight[known]) if known.any() else (np.zeros(1), np.ones(1))
            shares = np.array([0.002, 0.998, 0.5, *np.linspace(0, 1, ramps + 1)])
            first, last, median, *knots = np.quantile(x, shares, weights=w, method="inverted_cdf")
            ranges.append((median, x.min(), x.max()))
            # A few values of 1e9 must not flatten all the others.
            tame = np.clip(x, first, last) if last > first else x
            mean = np.average(tame, weights=w)
            spread = np.sqrt(np.average((tame - mean) ** 2, weights=w))
            inputs.append((index, mean, 1 / spread if np.ptp(tame) else 0, -_FARTHEST, _FARTHEST))

            levels = np.unique(x)
            knots = np.unique(levels if ramps and len(levels) <= _MOST_LEVELS else knots)
            for start, step in zip(knots[:-1], np.diff(knots), strict=True):
                level = np.average(np.clip((x - start) / step, 0, 1), weights=w)
                ends = _RAMP_HEIGHT * -level, _RAMP_HEIGHT * (1 - level)
                inputs.append((index, start + level * step, _RAMP_HEIGHT / step, *ends))
        feature, *scaling = np.array(inputs).T
        return cls(feature.astype(np.int64), *_singles(np.array(scaling)), *np.array(ranges).T)

    def __call__(self, values: Array) -> Singles:
        """Return the network's inputs for rows of features."""
        inputs = _singles(np.where(np.isnan(values), self.typical, values)).T[self.feature]
        inputs -= self.centre[:, None]
        inputs *= self.gain[:, None]
        return np.asarray(np.clip(inputs, self.low[:, None], self.high[:, None], out=inputs).T)

    def outside(self, values: Array) -> NDArray[np.bool_]:
        """Return which values lie past the training range by more than half of it."""
        margin = (self.most - self.least) / 2
        return (margin > 0) & ((values < self.least - margin) | (values > self.most + margin))


def _singles(values: Array) -> Singles:
    return np.asarray(np.clip(values, -1e18, 1e18), dtype=np.float32)
