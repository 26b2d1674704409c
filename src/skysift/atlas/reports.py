"""The pages that `--report` writes."""

from __future__ import annotations

from collections.abc import Mapping

from astropy.table import Table
from matplotlib.figure import Figure

from skysift.atlas.evaluation import Evaluation
from skysift.atlas.model import Atlas
from skysift.atlas.placing import Overview
from skysift.atlas.plots import plot_values
from skysift.core import report
from skysift.core.figures import new_figure


def training_report(atlas: Atlas) -> report.Report:
    """Return the map, and how it scored."""

    def draw() -> Figure:
        figure = new_figure(12, 4.2)
        left, right = figure.subplots(1, 2)
        atlas.plot(left)
        spacing = atlas.grid.neighbour_distance(atlas.chart.weights)
        plot_values(atlas.grid, spacing, "Distance between neighbours", right)
        return figure

    def blocks() -> list[report.Html]:
        scores = {name.replace("_", " "): round(value, 3) for name, value in atlas.scores.items()}
        return [
            report.tiles({"sources": int(atlas.members.sum())} | scores),
            report.section("The map", report.figure(draw())),
            report.section("Units", report.table(atlas.to_table())),
        ]

    return report.Report("Atlas", blocks, summary=draw, settings=atlas.facts)


def placement_report(
    atlas: Atlas, overview: Overview, totals: Mapping[str, float]
) -> report.Report:
    """Where the sources fell, and the strangest of them."""

    def draw() -> Figure:
        figure = new_figure(12, 4.2)
        left, right = figure.subplots(1, 2)
        plot_values(atlas.grid, overview.counts, "Sources", left)
        plot_values(atlas.grid, overview.highest_scores, "Highest outlier score", right)
        return figure

    def blocks() -> list[report.Html]:
        return [
            report.tiles({name: int(totals[name]) for name in ("placed", "outliers")}),
            report.section("The map", report.figure(draw())),
            report.section("The strangest", report.table(overview.strangest)),
        ]

    return report.Report("Sources on the atlas", blocks, summary=draw, settings=atlas.facts)


def evaluation_report(evaluation: Evaluation) -> report.Report:
    """Return the scores, with the best map's classes and confusion matrix."""
    best = evaluation.best

    def draw() -> Figure:
        figure = new_figure(12, 4.2)
        if best.confusion.any():
            best.atlas.plot(figure.add_subplot(1, 2, 1))
            evaluation.plot(figure.add_subplot(1, 2, 2))
        else:
            evaluation.plot(figure.add_subplot())
        return figure

    def blocks() -> list[report.Html]:
        counts: list[Table] = [best.confusion_table()] if best.confusion.any() else []
        return [
            report.section("Scores", report.table(evaluation.to_table())),
            report.section(
                f"The map of {best.atlas.representation}",
                report.figure(draw()),
                *map(report.table, counts),
            ),
        ]

    return report.Report("Atlas evaluation", blocks, summary=draw, settings=best.atlas.facts)
