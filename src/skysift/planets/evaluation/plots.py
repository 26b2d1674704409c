"""The figures of an evaluation: those of chapter 3 of Nieto (2020)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from skysift.core.figures import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    axes_or_new,
    new_figure,
    plot_style,
)
from skysift.planets.evaluation.results import MOST_COMPANIONS, Evaluation, rank
from skysift.planets.series import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = {"fap": ORANGE, "cnn": GREEN, "neural": BLUE}
_MOST_BINS = 12
_FEWEST = 10  # peaks in a bin, for its ratio to be drawn


@plot_style()
def precision_recall(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Each judge's curve, with a dot at its threshold."""
    ax = axes_or_new(ax)
    for judge, peaks in evaluation.test.peaks.items():
        ranking, tuned = rank(peaks), evaluation.decisions(judge)
        label = f"{judge} (area {ranking.average_precision:.3f})"
        ax.plot(ranking.recall, ranking.precision, color=_COLOURS[judge], label=label)
        ax.plot(tuned.recall, tuned.precision, "o", color=_COLOURS[judge], markersize=5)
    ax.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0.5, 1.01))
    ax.legend(loc="lower left")
    return ax


@plot_style()
def summary(evaluation: Evaluation) -> Figure:
    """The precision-recall curves of single peaks, and the yield of the whole search."""
    figure = new_figure(9, 3.6)
    peaks, search = figure.subplots(1, 2)
    precision_recall(evaluation, peaks).set_title("Judging single peaks")
    for judge, searched in evaluation.test.searches.items():
        ranking = rank(searched)
        search.plot(ranking.true_positives, ranking.precision, color=_COLOURS[judge], label=judge)
    best = evaluation.test.reachable.sum()
    search.axvline(best, color=GREY, linestyle="--", label="a perfect judge")
    search.set(title="The whole search", xlabel="Planets found", ylabel="Precision")
    search.set(xlim=(0, None), ylim=(0.5, 1.01))
    search.legend(loc="lower left")
    return figure


@plot_style()
def score_histograms(evaluation: Evaluation) -> Figure:
    """How each judge scores planets and other peaks."""
    figure, panels = _panels(evaluation)
    for judge, ax in panels.items():
        peaks, edges = evaluation.test.peaks[judge], _score_range(evaluation, judge, 41)
        score = peaks.score.clip(edges[0], edges[-1])
        for chosen, colour, label in (
            (~peaks.is_planet, GREY, "no planet"),
            (peaks.is_planet, _COLOURS[judge], "planet"),
        ):
            counts = np.histogram(score[chosen], edges)[0]
            ax.stairs(counts, edges, fill=True, color=colour, alpha=0.6, label=label)
        ax.set(yscale="log", ylim=(0.7, 3 * len(peaks)))
    figure.axes[0].legend(loc="upper right")
    figure.axes[0].set_ylabel("Peaks")
    return figure


@plot_style()
def errors_by_threshold(evaluation: Evaluation) -> Figure:
    """False positives and missed planets as each judge's threshold moves."""
    figure, panels = _panels(evaluation)
    for judge, ax in panels.items():
        peaks, threshold = evaluation.test.peaks[judge], _score_range(evaluation, judge, 200)
        planets, others = (
            np.sort(peaks.score[kind]) for kind in (peaks.is_planet, ~peaks.is_planet)
        )
        ax.plot(threshold, len(others) - others.searchsorted(threshold), color=RED, label="false")
        ax.plot(threshold, planets.searchsorted(threshold), color=INK, label="missed")
        ax.set(yscale="log", ylim=(0.7, 3 * len(peaks)))
    figure.axes[0].set_ylabel("Errors")
    figure.axes[0].legend(loc="upper right", ncols=2)
    return figure


@plot_style()
def quality_by(evaluation: Evaluation, quantity: Literal["period", "power"]) -> Figure:
    """Precision and recall at each judge's threshold, in bins of the peaks' period or power."""
    figure = new_figure(9, 3)
    precision, recall = figure.subplots(1, 2, sharex=True, sharey=True)
    for judge, peaks in evaluation.test.peaks.items():
        values, kept = getattr(peaks, quantity), peaks.score >= evaluation.thresholds[judge]
        low, high = np.quantile(values[peaks.is_planet], [0.002, 0.998])
        bins = int(np.clip(peaks.is_planet.sum() // (2 * _FEWEST), 2, _MOST_BINS))
        edges = np.geomspace(max(low, 1e-3), 1.001 * high, bins + 1)
        hits = np.histogram(values[kept & peaks.is_planet], edges)[0]
        for ax, among in ((precision, kept), (recall, peaks.is_planet)):
            total = np.histogram(values[among], edges)[0]
            ratio = np.where(total >= _FEWEST, hits / np.maximum(total, 1), np.nan)
            middle = np.sqrt(edges[1:] * edges[:-1])
            ax.plot(middle, ratio, "o-", color=_COLOURS[judge], label=judge)
    label = "Period (d)" if quantity == "period" else "Power"
    for ax, title in ((precision, "Precision"), (recall, "Recall")):
        ax.set(title=title, xlabel=label, xscale="log", xlim=edges[[0, -1]], ylim=(-0.03, 1.03))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(_minor_label if high < 30 * low else "")
    precision.legend(loc="lower right")
    return figure


@plot_style()
def search_errors(evaluation: Evaluation) -> Figure:
    """The whole search by a star's number of companions, beside what a perfect judge finds."""
    figure, table = new_figure(9, 3), evaluation.by_companions()
    found, false, missed = figure.subplots(1, 3)
    place, width = np.asarray(table["companions"]), 0.8 / len(evaluation.judges)
    for number, judge in enumerate(evaluation.judges):
        heights = {
            found: table[f"{judge}_found"],
            false: table[f"{judge}_false"],
            missed: table["planets"] - table[f"{judge}_found"],
        }
        left = place - 0.4 + number * width
        for ax, height in heights.items():
            ax.bar(left, height, width, align="edge", color=_COLOURS[judge], label=judge)
    best = table["best_possible"]
    for ax, level in ((found, best), (missed, table["planets"] - best)):
        ax.hlines(level, place - 0.45, place + 0.45, color=INK, label="a perfect judge")
    names = [*map(str, place)]
    names[-1] += "+" * bool(evaluation.test.companions.max() > MOST_COMPANIONS)
    for ax, title in ((found, "Planets found"), (false, "False planets"), (missed, "Missed")):
        ax.set(title=title, xlabel="Companions of the star")
        ax.set_xticks(place, names)
        ax.locator_params(axis="y", integer=True)
    figure.legend(*found.get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def _panels(evaluation: Evaluation) -> tuple[Figure, dict[str, Axes]]:
    """One panel for each judge, with its scores along the bottom and its threshold marked."""
    figure = new_figure(9, 2.9)
    panels = dict(zip(evaluation.judges, figure.subplots(1, len(evaluation.judges)), strict=True))
    for judge, ax in panels.items():
        ax.axvline(evaluation.thresholds[judge], color=INK, linestyle=":", linewidth=1)
        ax.set(title=judge, xlabel="−log₁₀ FAP" if judge == "fap" else "Log odds of a planet")
    return figure, panels


def _score_range(evaluation: Evaluation, judge: str, count: int) -> Floats:
    threshold = evaluation.thresholds[judge]
    low, high = (0.0, max(20.0, 2 * threshold)) if judge == "fap" else (-10.0, max(10.0, threshold))
    return np.linspace(low, high, count, dtype=np.float64)


def _minor_label(value: float, _position: int) -> str:
    return f"{value:g}" if f"{value:e}"[0] in "235" else ""
