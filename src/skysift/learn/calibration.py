"""Making scores into probabilities, and error bars into ones that hold the truth as they claim."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

ONE_SIGMA = 0.6826894921370859


def logistic(log_odds: ArrayLike) -> NDArray[np.float64]:
    """Return the probability for some log odds, precise even where it is tiny."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp(-np.logaddexp(0.0, -np.asarray(log_odds, np.float64))))


def logit(probability: ArrayLike) -> NDArray[np.float64]:
    """Return the log odds of a probability, kept finite at 0 and 1."""
    clipped = np.clip(np.asarray(probability, np.float64), 1e-300, 1 - 1e-16)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


@dataclass(frozen=True)
class Platt:
    """A straight line from a classifier's score to log odds (Platt scaling).

    `prevalence` is the share of positives in the data that it was fitted on. Store it in a model
    file with `dataclasses.asdict`.
    """

    slope: float = 1.0
    intercept: float = 0.0
    prevalence: float = 0.5

    @classmethod
    def fit(cls, score: ArrayLike, truth: ArrayLike, weight: ArrayLike | None = None) -> Self:
        """Fit the line on scores (such as logits) of examples kept out of training."""
        from scipy.optimize import minimize

        scores, positive = np.asarray(score, np.float64), np.asarray(truth, bool)
        weights = np.ones(len(scores)) if weight is None else np.asarray(weight, np.float64)
        weights = weights / weights.sum()
        # Platt's softened targets keep the slope finite when the classes do not overlap.
        target = np.where(positive, 1 - 1 / (positive.sum() + 2), 1 / ((~positive).sum() + 2))
        centre, spread = scores.mean(), scores.std() or 1.0
        design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

        def cost(line: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            log_odds = design @ line
            entropy = np.logaddexp(0, log_odds) - target * log_odds
            return float(weights @ entropy), (weights * (logistic(log_odds) - target)) @ design

        slope, intercept = minimize(cost, np.zeros(2), jac=True, tol=1e-10).x
        slope /= spread
        return cls(float(slope), float(intercept - slope * centre), float(weights @ positive))

    def log_odds(self, score: ArrayLike, prevalence: float | None = None) -> NDArray[np.float64]:
        """Return the log odds, for a population with another share of positives if one is given."""
        shift = 0.0 if prevalence is None else logit(prevalence) - logit(self.prevalence)
        return self.slope * np.asarray(score, np.float64) + self.intercept + shift

    def probability(self, score: ArrayLike, prevalence: float | None = None) -> NDArray[np.float64]:
        """Return the probability of being positive. See `log_odds`."""
        return logistic(self.log_odds(score, prevalence))


def error_scale(residual: ArrayLike, error: ArrayLike) -> NDArray[np.float64]:
    """Return the factor, for each column, with which errors hold the truth 68% of the time."""
    return np.asarray(np.nanquantile(np.abs(np.divide(residual, error)), ONE_SIGMA, axis=0))


def threshold_for_recall(score: ArrayLike, truth: ArrayLike, recall: float) -> float:
    """Return the highest threshold at which `score >= threshold` keeps that share of positives."""
    positives = np.sort(np.nan_to_num(np.asarray(score, np.float64), nan=-np.inf)[np.bool_(truth)])
    needed = int(np.ceil(recall * len(positives) - 1e-9))
    return float(positives[-max(needed, 1)])


def threshold_for_false_rate(score: ArrayLike, truth: ArrayLike, rate: float) -> float:
    """Return the lowest threshold at which at most that share of negatives has `score >=` it."""
    negatives = np.sort(np.nan_to_num(np.asarray(score, np.float64), nan=-np.inf)[~np.bool_(truth)])
    allowed = int(rate * len(negatives) + 1e-9)
    if allowed >= len(negatives):
        return -np.inf
    return float(np.nextafter(negatives[-allowed - 1], np.inf))
