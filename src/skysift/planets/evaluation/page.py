"""An evaluation as a report."""

from functools import partial

from astropy.table import Table

from skysift.core import report
from skysift.planets.evaluation import plots
from skysift.planets.evaluation.results import SEARCH_PRECISION, Evaluation

_PEAKS = {
    "thesis": "The peaks are the highest of each of the virtual astronomer's four rounds. "
    "Its whole search stops at the first peak that the judge rejects, so a lax judge, which goes "
    "on past false peaks, can reach planets that a perfect one does not.",
    "survey": "The peaks are the signals that the default search weighs, and the times are those "
    "of each judge's whole search. The thesis's network cannot read these stars' periodograms.",
}


def make_report(evaluation: Evaluation) -> report.Report:
    """Every figure and table, with the precision-recall curves as the summary."""
    preset = evaluation.settings["preset"]
    return report.Report(
        "Planet judges compared",
        partial(_blocks, evaluation),
        subtitle=f"On simulated stars of the {preset} preset",
        summary=partial(plots.summary, evaluation),
        settings=evaluation.settings,
    )


def _blocks(evaluation: Evaluation) -> list[report.Html]:
    test, table = evaluation.test, evaluation.to_table()
    counts = {
        "stars": len(test.companions),
        "peaks": len(test.peaks["fap"]),
        "of them planets": int(test.peaks["fap"].is_planet.sum()),
        "separate stars for thresholds": len(evaluation.tuning.companions),
    }
    return [
        report.tiles(counts),
        report.section(
            "Every judge at the same recall",
            report.text(_PEAKS[evaluation.settings["preset"]]),
            report.table(table[table.colnames[:6]]),
            report.figure(plots.summary(evaluation), "Dots mark the thresholds."),
        ),
        report.section(
            "Scores and thresholds",
            report.text(
                f"Each threshold keeps {evaluation.recall:.0%} of the separate stars' planets."
            ),
            report.table(_confusion_matrices(evaluation, table)),
            report.figure(
                plots.score_histograms(evaluation),
                "Dotted lines mark the thresholds. The end bins hold all scores beyond them.",
            ),
            report.figure(plots.errors_by_threshold(evaluation), "Errors against the threshold."),
        ),
        report.section(
            "Which planets each judge finds",
            report.figure(plots.quality_by(evaluation, "period"), "By period, at the thresholds."),
            report.figure(plots.quality_by(evaluation, "power"), "By the height of the peak."),
        ),
        report.section(
            "The whole search",
            report.figure(plots.search_errors(evaluation), "At the same thresholds."),
            report.table(evaluation.by_companions()),
            report.text(f"With thresholds that gave {SEARCH_PRECISION:.0%} precision instead:"),
            report.table(table["judge", "planets_found", "search_precision"]),
        ),
    ]


def _confusion_matrices(evaluation: Evaluation, table: Table) -> Table:
    matrices = Table([vars(evaluation.decisions(judge)) for judge in evaluation.judges])
    matrices.add_columns([table["judge"], table["threshold"]], indexes=[0, 0])
    return matrices
