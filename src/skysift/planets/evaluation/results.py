"""What `evaluate` returns: thresholds set on one set of stars, and errors counted on another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.learn.calibration import logistic, threshold_for_recall
from skysift.learn.metrics import Decisions, Ranking
from skysift.planets.evaluation.trials import Peaks, Trial
from skysift.planets.model.epochs import Integers
from skysift.planets.series import Floats

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

    from skysift.core.report import Report

SEARCH_PRECISION = 0.95
MOST_COMPANIONS = 4  # stars with more are counted with those that have this many

# name: unit, format, description
_COLUMNS = {
    "judge": (None, None, "What decides"),
    "recall": (None, ".3f", "Share of the planets' peaks that are kept, the same for every judge"),
    "precision": (None, ".3f", "Share of the kept peaks that are planets, at that recall"),
    "false_positives": (None, None, "Kept peaks that are no planets, at that recall"),
    "average_precision": (None, ".3f", "Area under the precision-recall curve"),
    "seconds_per_peak": ("s", ".2g", "CPU time, with all that the judge needs computed"),
    "threshold": (None, ".3g", "The FAP or probability that gave that recall on separate stars"),
    "threshold_recall": (None, ".3f", "Recall at that threshold"),
    "threshold_false_positives": (None, None, "False positives at that threshold"),
    "planets_found": (None, None, "By the whole search, set to 95% precision on separate stars"),
    "search_precision": (None, ".3f", "The precision that this search then had"),
}


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The judges' work on `test` stars, and on the separate `tuning` stars that set thresholds."""

    test: Trial = field(repr=False)
    tuning: Trial = field(repr=False)
    recall: float
    settings: Mapping[str, Any]

    @property
    def judges(self) -> list[str]:
        """The judges' names."""
        return list(self.test.peaks)

    @cached_property
    def thresholds(self) -> dict[str, float]:
        """The score from which each judge keeps `recall` of the tuning stars' planets."""
        return {
            name: threshold_for_recall(peaks.score, peaks.is_planet, self.recall)
            for name, peaks in self.tuning.peaks.items()
        }

    def decisions(self, judge: str) -> Decisions:
        """A judge's confusion matrix at its threshold."""
        peaks = self.test.peaks[judge]
        return Decisions.of(peaks.is_planet, peaks.score >= self.thresholds[judge])

    def at_same_recall(self, judge: str) -> Decisions:
        """A judge's confusion matrix when it keeps exactly `recall` of the test's planets."""
        peaks = self.test.peaks[judge]
        order = np.lexsort((-peaks.power, -peaks.score))  # the higher peak wins a tie
        real = peaks.is_planet[order]
        last = np.searchsorted(real.cumsum(), self.recall * real.sum() - 1e-9)
        return Decisions.of(real, np.arange(len(real)) <= last)

    def at_search_precision(self, judge: str) -> Decisions:
        """What the whole search reports, if it had `SEARCH_PRECISION` on the tuning stars."""
        ranking, peaks = rank(self.tuning.searches[judge]), self.test.searches[judge]
        threshold = ranking.threshold[ranking.precision >= SEARCH_PRECISION].min(initial=np.inf)
        return Decisions.of(peaks.is_planet, peaks.score >= threshold)

    def by_companions(self) -> Table:
        """The whole search at each judge's threshold, by the number of companions a star has."""
        from astropy.table import Table

        test = self.test
        columns = {
            "companions": np.arange(MOST_COMPANIONS + 1),
            "stars": _count(test.companions, 1),
            "planets": _count(test.companions, test.companions),
            "best_possible": _count(test.companions, test.reachable),
        }
        for name, peaks in test.searches.items():
            kept = peaks.score >= self.thresholds[name]
            columns[f"{name}_found"] = _count(peaks.companions, kept & peaks.is_planet)
            columns[f"{name}_false"] = _count(peaks.companions, kept & ~peaks.is_planet)
        return Table(columns)

    def to_table(self) -> Table:
        """One row for each judge."""
        from astropy.table import Column, Table

        rows = [self._row(judge) for judge in self.judges]
        columns = [
            Column([row[name] for row in rows], name, unit=unit, format=form, description=text)
            for name, (unit, form, text) in _COLUMNS.items()
        ]
        return Table(columns, meta=dict(self.settings))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each judge's precision against its recall."""
        from skysift.planets.evaluation.plots import precision_recall

        return precision_recall(self, ax)

    def report(self) -> Report:
        """The page with every plot and table."""
        from skysift.planets.evaluation.page import make_report

        return make_report(self)

    def _row(self, judge: str) -> dict[str, Any]:
        same, tuned = self.at_same_recall(judge), self.decisions(judge)
        search = self.at_search_precision(judge)
        return {
            "judge": judge,
            "recall": same.recall,
            "precision": same.precision,
            "false_positives": same.false_positives,
            "average_precision": rank(self.test.peaks[judge]).average_precision,
            "seconds_per_peak": float(self.test.seconds[judge].mean()),
            "threshold": float(as_probability(judge, np.array(self.thresholds[judge]))),
            "threshold_recall": tuned.recall,
            "threshold_false_positives": tuned.false_positives,
            "planets_found": search.true_positives,
            "search_precision": search.precision,
        }


def rank(peaks: Peaks) -> Ranking:
    """The true and false positives at every threshold."""
    return Ranking.of(peaks.is_planet, peaks.score)


def as_probability(judge: str, score: Floats) -> Floats:
    """Scores as their judge states them: a FAP, or the probability of a planet."""
    return np.power(10.0, -score) if judge == "fap" else logistic(score)


def _count(companions: Integers, amounts: Any) -> Integers:
    groups = np.minimum(companions, MOST_COMPANIONS)
    totals = np.bincount(groups, np.broadcast_to(amounts, groups.shape), MOST_COMPANIONS + 1)
    return totals.astype(np.int64)
