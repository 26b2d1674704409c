"""Calibrating a classifier and setting its threshold, and measuring the outcome."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError, note
from skysift.learn.calibration import Platt, threshold_for_false_rate, threshold_for_recall
from skysift.learn.metrics import Decisions, Ranking
from skysift.pulsars.candidate import Array
from skysift.pulsars.models.classifier import Classifier


def metrics(
    is_pulsar: NDArray[np.bool_], probability: Array, selected: NDArray[np.bool_]
) -> dict[str, float]:
    """Return the six metrics of Kang et al. for the decisions, and three for the ranking."""
    decided, ranked = Decisions.of(is_pulsar, selected), Ranking.of(is_pulsar, probability)
    both_classes = 0 < is_pulsar.sum() < len(is_pulsar)
    ranking = {
        "average_precision": ranked.average_precision,
        "recall_fpr1": ranked.recall_at(0.01),
        "recall_fpr01": ranked.recall_at(0.001),
    }
    return {
        "accuracy": decided.accuracy,
        "recall": decided.recall,
        "precision": decided.precision,
        "false_positive_rate": decided.false_rate,
        "f1": decided.f1,
        "g_mean": decided.g_mean,
        **{name: value if both_classes else np.nan for name, value in ranking.items()},
    }


def calibrated(
    classifier: Classifier,
    labels: Array,
    held_out: Array,
    *,
    max_false_rate: float | None = None,
    min_recall: float | None = None,
    slope: float | None = None,
) -> Classifier:
    """Fit the probabilities and threshold to held-out logits, NaN for rows that have none.

    Given a `slope` from earlier training, only the share of pulsars is fitted. A few labels from
    the top of a list would flatten the slope, and so lift the noise that nobody labelled.
    """
    known = np.isfinite(held_out)
    is_pulsar, logits = labels[known] == 1, held_out[known]
    calibration = Platt.fit(logits, is_pulsar)
    if not calibration.slope > 0:
        raise InputError(
            "the model ranks held-out pulsars no higher than the rest; "
            "check the labels, or add more"
        )
    if slope is not None:
        calibration = _with_slope(calibration, slope, logits)
    probability = calibration.probability(logits)
    threshold = 0.5
    if max_false_rate is not None:
        threshold = threshold_for_false_rate(probability, is_pulsar, max_false_rate)
        _note_if_too_few(max_false_rate, int(np.sum(~is_pulsar)), "non-pulsars")
    elif min_recall is not None:
        threshold = threshold_for_recall(probability, is_pulsar, min_recall)
        _note_if_too_few(1 - min_recall, int(is_pulsar.sum()), "pulsars")
    return replace(
        classifier,
        calibration=calibration,
        threshold=threshold,
        trained_on={"candidates": len(labels), "pulsars": int(np.sum(labels == 1))},
        scores=metrics(is_pulsar, probability, probability >= threshold),
    )


def _with_slope(fitted: Platt, slope: float, logits: Array) -> Platt:
    """Return the line of this slope that expects as many pulsars among `logits`."""
    from scipy.optimize import brentq

    def excess(intercept: float) -> float:
        return float(np.mean(Platt(slope, intercept).probability(logits)) - fitted.prevalence)

    reach = slope * abs(logits).max() + 30
    return replace(fitted, slope=slope, intercept=float(brentq(excess, -reach, reach)))


def _note_if_too_few(rate: float, count: int, kind: str) -> None:
    if rate * count < 3:
        note(f"{count:,} held-out {kind} are too few to promise that rate; the threshold is rough")
