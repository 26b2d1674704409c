"""Calibration against known distributions, and metrics against scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics as reference

from skysift.learn import calibration, metrics

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.random(20_000) < 0.2
SCORE = RANDOM.normal(2.0 * TRUTH, 1)  # so the log likelihood ratio is 2 * score - 2


def test_platt_recovers_the_true_odds_at_any_prevalence():
    platt = calibration.Platt.fit(100 * SCORE + 7, TRUTH)
    for prevalence in (0.2, 0.001):
        expected = 2 * np.arange(3) - 2 + np.log(prevalence / (1 - prevalence))
        found = platt.log_odds(100 * np.arange(3) + 7, prevalence)
        np.testing.assert_allclose(found, expected, atol=0.12)
    claimed, seen, _ = metrics.reliability(TRUTH, platt.probability(100 * SCORE + 7))
    np.testing.assert_allclose(claimed, seen, atol=0.03)


def test_platt_stays_modest_on_separable_classes():
    platt = calibration.Platt.fit([-1] * 8 + [1] * 8, [0] * 8 + [1] * 8)
    assert platt.probability(1) == pytest.approx(0.9)


def test_error_scale_makes_errors_honest():
    residual = np.random.default_rng(1).normal(0, [3, 0.5], (20_000, 2))
    scale = calibration.error_scale(residual, 1.0)
    np.testing.assert_allclose(scale, [3, 0.5], rtol=0.02)
    np.testing.assert_allclose(metrics.coverage(residual, scale), 0.683, atol=0.001)


def test_thresholds_are_the_tightest_that_keep_their_promise():
    truth, score = [0, 0, 0, 0, 1, 1, 1, 1], [1, 2, 3, 5, np.nan, 4, 6, 7]
    assert calibration.threshold_for_recall(score, truth, 0.75) == 4
    assert calibration.threshold_for_false_rate(score, truth, 0.25) == np.nextafter(3, 4)
    assert metrics.Ranking.of(truth, score).recall_at(0.25) == 0.75


def test_ranking_with_ties():
    ranking = metrics.Ranking.of(TRUTH, SCORE.round(1))
    assert ranking.auc == pytest.approx(reference.roc_auc_score(TRUTH, SCORE.round(1)))
    expected = reference.average_precision_score(TRUTH, SCORE.round(1))
    assert ranking.average_precision == pytest.approx(expected)


def test_decisions():
    decisions = metrics.Decisions.of(TRUTH, SCORE > 1)
    for name in ("precision", "recall", "accuracy", "f1"):
        expected = getattr(reference, f"{name}_score")(TRUTH, SCORE > 1)
        assert getattr(decisions, name) == pytest.approx(expected)
    assert decisions.g_mean == pytest.approx(0.841, abs=0.01)


def test_many_classes():
    truth, predicted = np.random.default_rng(2).choice(["star", "qso", "galaxy"], (2, 99))
    classes, counts = metrics.confusion_matrix(truth, predicted)
    assert np.array_equal(counts, reference.confusion_matrix(truth, predicted, labels=classes))
    expected = reference.balanced_accuracy_score(truth, predicted)
    assert metrics.balanced_accuracy(truth, predicted) == pytest.approx(expected)
