"""A smooth model of the share of planets recovered, fitted to few injections.

At each period the share is a logistic curve in log K. Its midpoint is a Gaussian process over the
periods, so that neighbours share their injections, and is integrated out by Laplace's method. A
best fit alone would thread between the hits and the misses, and be far too sure of itself.

True curves often level off short of 100%. A plain logistic fit still predicts as many misses as
there were, so it is right where the injections lie, and they are aimed at the limit.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.planets.model.epochs import Integers
from skysift.planets.series import Floats

LEVEL = 0.9
"""The share of planets that is recovered at the limit."""

_STEEPNESSES = np.geomspace(1.5, 14, 11)  # log odds for each factor of e in K
_USUAL_STEEPNESS, _STEEPNESS_SPREAD = 7.0, 0.5
_HOPELESS = 5  # injections, all missed
_CONVERGED = 1e-3
_MAX_STEPS = 50


def _share(log_odds: Floats) -> Floats:
    share: Floats = (1 + np.tanh(log_odds / 2)) / 2
    return share


@dataclass(frozen=True, eq=False)
class Completeness:
    """For each period: the log of the curve's midpoint in m/s, its error, and the steepness.

    The steepness allows for that error, so that a limit holds on average over it.
    """

    midpoint: Floats
    midpoint_err: Floats
    steepness: Floats

    def share(self, k: Floats) -> Floats:
        """The share recovered at amplitudes in m/s, whose last axis runs over the periods."""
        return _share(self.steepness * (np.log(k) - self.midpoint))

    def amplitude(self, share: float) -> Floats:
        """The K, in m/s, at which this share is recovered at each period."""
        return np.exp(self.midpoint + math.log(share / (1 - share)) / self.steepness)


class CompletenessModel:
    """What is expected at some periods (days) before any injection.

    Parameters
    ----------
    guess
        A first guess at each period's midpoint, in m/s. Only its shape needs to be good.
    awkward
        From 0 to 1, how far each period may differ from its neighbours, as one year does.
    """

    def __init__(self, period: Floats, guess: Floats, awkward: Floats) -> None:
        apart = np.log(period)[:, None] - np.log(period)
        near, far = np.exp(-0.5 * (apart / 0.5) ** 2), np.exp(-0.5 * (apart / 1.8) ** 2)
        covariance = 0.5**2 + 0.4**2 * far + 0.1**2 * near + np.diag(0.03 + awkward) ** 2
        self._mean, self._precision = np.log(guess), np.linalg.inv(covariance)
        self._is_usual = awkward < 0.3

    def fit(self, row: Integers, k: Floats, recovered: NDArray[np.bool_]) -> Completeness:
        """Fit injections, each of amplitude `k` (m/s) at the period of index `row`."""
        log_k = np.log(k)
        # Misses without end at an awkward period would pass for a shallow curve at all periods,
        # and would raise its neighbours' limits.
        usual = self._is_usual[row]
        is_blind = (np.bincount(row) >= _HOPELESS) & (np.bincount(row, recovered) == 0)
        telling = usual | ~is_blind[row]
        log_evidence = np.array(
            [self._fit(row[usual], log_k[usual], recovered[usual], s)[0] for s in _STEEPNESSES]
        )
        log_evidence -= 0.5 * (np.log(_STEEPNESSES / _USUAL_STEEPNESS) / _STEEPNESS_SPREAD) ** 2
        weight = np.exp(log_evidence - log_evidence.max())
        steepness = float(np.average(_STEEPNESSES**-2, weights=weight) ** -0.5)
        _, midpoint, variance = self._fit(
            row[telling], log_k[telling], recovered[telling], steepness
        )
        # A logistic curve is nearly a normal one of variance 8 / pi, to which the error adds.
        blurred = (steepness**-2 + math.pi / 8 * variance) ** -0.5
        return Completeness(midpoint, np.sqrt(variance), blurred)

    def _fit(
        self, row: Integers, log_k: Floats, recovered: NDArray[np.bool_], steepness: float
    ) -> tuple[float, Floats, Floats]:
        """The log evidence, and the midpoints with their variances, by Newton's method."""

        def predict(midpoint: Floats) -> tuple[Floats, float]:
            log_odds, away = steepness * (log_k - midpoint[row]), midpoint - self._mean
            misfit = np.logaddexp(0, np.where(recovered, -log_odds, log_odds)).sum()
            return _share(log_odds), float(away @ self._precision @ away / 2 + misfit)

        midpoint, periods = self._mean, len(self._mean)
        for _ in range(_MAX_STEPS):
            share, cost = predict(midpoint)
            sharpness = steepness**2 * np.bincount(row, share * (1 - share), periods)
            information = self._precision + np.diag(sharpness)
            pull = steepness * np.bincount(row, share - recovered, periods)
            step = np.linalg.solve(information, pull - self._precision @ (midpoint - self._mean))
            step /= max(abs(step).max(), 1.0)
            while predict(midpoint + step)[1] > cost and abs(step).max() > _CONVERGED:
                step /= 2
            midpoint = midpoint + step
            if abs(step).max() <= _CONVERGED:
                break
        log_evidence = -cost - np.linalg.slogdet(information)[1] / 2
        return float(log_evidence), midpoint, np.diagonal(np.linalg.inv(information))
