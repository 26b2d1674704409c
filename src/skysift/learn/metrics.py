"""How well a classifier ranks and decides, and how close an estimator comes.

Arguments are `(truth, score)`. A score of NaN ranks last, so a positive without one is a miss.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Ranking:
    """The true and false positives with `score >= threshold`, for each distinct score downwards."""

    threshold: NDArray[np.float64]
    true_positives: NDArray[np.int64]
    false_positives: NDArray[np.int64]

    @classmethod
    def of(cls, truth: ArrayLike, score: ArrayLike) -> Self:
        """Rank examples by their scores."""
        scores = np.asarray(score, np.float64)
        scores = np.where(np.isnan(scores), -np.inf, scores)
        order = np.argsort(-scores, kind="stable")
        scores = scores[order]
        ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        hits = np.cumsum(np.asarray(truth, bool)[order])[ends]
        return cls(scores[ends], hits, ends + 1 - hits)

    @property
    def precision(self) -> NDArray[np.float64]:
        """The share of those above each threshold that are positive."""
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> NDArray[np.float64]:
        """The share of the positives that are above each threshold."""
        return _ratio(self.true_positives, self.true_positives[-1])

    @property
    def false_rate(self) -> NDArray[np.float64]:
        """The share of the negatives that are above each threshold."""
        return _ratio(self.false_positives, self.false_positives[-1])

    @property
    def average_precision(self) -> float:
        """The area under the precision-recall curve, as a sum of steps."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def auc(self) -> float:
        """The chance that a positive outranks a negative: the area under the ROC curve."""
        recall = np.append(0, self.recall)
        return float(np.diff(self.false_rate, prepend=0) @ (recall[1:] + recall[:-1]) / 2)

    def recall_at(self, false_rate: float) -> float:
        """Return the best recall with at most that share of the negatives let through."""
        return float(self.recall[self.false_rate <= false_rate].max(initial=0))


@dataclass(frozen=True)
class Decisions:
    """The four outcomes of a yes-or-no decision, counted. A ratio of nothing is NaN."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, truth: ArrayLike, decided: ArrayLike) -> Self:
        """Count the outcomes."""
        real, said = np.asarray(truth, bool), np.asarray(decided, bool)
        outcomes = (real & said, ~real & said, real & ~said, ~real & ~said)
        return cls(*(int(outcome.sum()) for outcome in outcomes))

    @property
    def precision(self) -> float:
        """The share of those accepted that are positive."""
        return float(_ratio(self.true_positives, self.true_positives + self.false_positives))

    @property
    def recall(self) -> float:
        """The share of the positives that are accepted."""
        return float(_ratio(self.true_positives, self.true_positives + self.false_negatives))

    @property
    def false_rate(self) -> float:
        """The share of the negatives that are accepted."""
        return float(_ratio(self.false_positives, self.false_positives + self.true_negatives))

    @property
    def accuracy(self) -> float:
        """The share of the decisions that are right."""
        right = self.true_positives + self.true_negatives
        return float(_ratio(right, right + self.false_positives + self.false_negatives))

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        wrong = self.false_positives + self.false_negatives
        return float(_ratio(2 * self.true_positives, 2 * self.true_positives + wrong))

    @property
    def g_mean(self) -> float:
        """The geometric mean of the recalls of the two classes."""
        return float(np.sqrt(self.recall * (1 - self.false_rate)))


def confusion_matrix(
    truth: ArrayLike, predicted: ArrayLike
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return the sorted classes, and the counts with true classes in rows."""
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    real, said = np.split(codes, 2)
    counts = np.bincount(real * len(classes) + said, minlength=len(classes) ** 2)
    return classes, counts.reshape(len(classes), len(classes))


def balanced_accuracy(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Return the mean of the true classes' recalls."""
    _, counts = confusion_matrix(truth, predicted)
    return float(np.nanmean(_ratio(np.diag(counts), counts.sum(axis=1))))


def reliability(
    truth: ArrayLike, probability: ArrayLike, bins: int = 5
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]:
    """Return the mean probability, the share of positives and the count in equal bins of 0 to 1."""
    claimed = np.asarray(probability, np.float64)
    which = np.minimum((claimed * bins).astype(int), bins - 1)
    count = np.bincount(which, minlength=bins)
    positives = np.bincount(which, np.asarray(truth, np.float64), bins)
    return _ratio(np.bincount(which, claimed, bins), count), _ratio(positives, count), count


def coverage(residual: ArrayLike, error: ArrayLike) -> NDArray[np.float64]:
    """Return, for each column, the share of residuals that lie within their errors."""
    return np.asarray(np.mean(np.abs(residual) <= np.asarray(error), axis=0))


def _ratio(part: ArrayLike, whole: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.true_divide(part, whole), np.float64)
