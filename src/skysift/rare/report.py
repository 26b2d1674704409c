"""The pages of `find` and `evaluate`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from skysift.core import report
from skysift.core.figures import new_figure
from skysift.core.report import Html, Report
from skysift.rare.evaluation import Evaluation
from skysift.rare.plots import candidate_figure, companion_type
from skysift.rare.results import (
    MAX_DRAWN,
    SUMMARY_COLUMNS,
    THRESHOLD,
    Evidence,
    Findings,
    is_candidate,
)

_BADGES = {"new": "good", "known": "info", "no_position": "muted"}
_FLAGS = ("no_blue", "no_red", "no_coverage", "low_snr", "no_continuum", "spike")
_BADGES |= dict.fromkeys(_FLAGS, "maybe")


def findings_report(findings: Findings, spectra: int, totals: Mapping[str, float]) -> Report:
    """Return the page of a search of so many `spectra`. `findings` may hold only its best rows."""
    table = findings.table
    likely = [one for one in findings.evidence if one.probability > THRESHOLD]
    drawn = (likely or findings.evidence[:3])[:MAX_DRAWN]

    def blocks() -> list[Html]:
        tiles: dict[str, Any] = {"spectra": spectra, "candidates": int(totals["candidates"])}
        tiles["expected to be false"] = f"{totals['expected_false']:.2f}"
        tiles |= {"new": int(totals["new"])} if "status" in table.columns else {}
        if totals["no_position"]:
            tiles["with no position"] = int(totals["no_position"])
        tiles["flagged"] = int(totals["flagged"])
        shown = table[: max(int(np.sum(is_candidate(table))) + 10, len(likely), 20)].copy()
        if "status" in shown.columns:
            # Most spectra are in no catalogue of binaries, and are no discovery for that.
            shown["status"][(shown["status"] == "new") & ~is_candidate(shown)] = ""
        place = {(one.id, one.log_odds): f"spectrum-{n}" for n, one in enumerate(drawn)}
        links = [place.get((str(row["id"]), row["log_odds"])) for row in shown]
        columns = [name for name in SUMMARY_COLUMNS if name in table.columns]
        return [
            report.tiles(tiles),
            report.text(
                f"Probabilities assume that 1 spectrum in {1 / findings.prevalence:,.0f} is of the "
                f"class {findings.target}. A candidate has a probability above {THRESHOLD} and no "
                f"flag. The {len(drawn)} best spectra are drawn below."
            ),
            report.section("Ranking", report.table(shown[columns], links=links, badges=_BADGES)),
            *(_explanation(one, f"spectrum-{n}") for n, one in enumerate(drawn)),
        ]

    return Report(
        f"Search for {findings.target}",
        blocks,
        summary=lambda: candidate_figure(drawn[0]),
        settings=table.meta.get("settings", {}),
    )


def _explanation(evidence: Evidence, anchor: str) -> Html:
    blocks = [report.figure(candidate_figure(evidence))]
    if evidence.flag:
        blocks.insert(0, report.text(f"Flagged {evidence.flag}: do not rely on it.", warning=True))
    if fit := evidence.fit:
        facts = {
            "White dwarf": f"{fit.atmosphere}, {round(fit.teff, -2):,.0f} ± "
            f"{round(fit.teff_err, -1):,.0f} K, log g {fit.logg:.2f} ± {fit.logg_err:.2f}",
            "Companion": companion_type(fit),
            "Flux ratio at 5,700 Å": f"{fit.flux_ratio:.2f}",
            "Two stars against one": f"Δχ² = {fit.delta_chi2:,.0f} (χ² per bin: {fit.chi2:.2f})",
        }
        if np.isfinite(fit.teff_other):
            other = f"{round(fit.teff_other, -2):,.0f} K, log g {fit.logg_other:.2f}"
            facts["Other Balmer solution"] = other
        blocks.append(report.facts(facts))
    return report.section(evidence.id, *blocks, anchor=anchor)


def evaluation_report(evaluation: Evaluation) -> Report:
    """Return the page of an evaluation."""
    table = evaluation.to_table()

    def draw() -> Figure:
        figure = new_figure(9, 1.2 + 0.35 * min(len(table), 25))
        evaluation.plot(figure.subplots())
        return figure

    def blocks() -> list[Html]:
        accepted = np.asarray(evaluation.spectra["probability"]) > THRESHOLD
        wrong = evaluation.spectra[accepted != evaluation.is_target]
        scores = {name.replace("_", " "): f"{x:.4f}" for name, x in evaluation.scores.items()}
        return [
            report.tiles(scores),
            report.section("By class", report.table(table), report.figure(draw())),
            report.section(
                "Mistakes", report.table(wrong, badges=_BADGES) if wrong else report.text("None.")
            ),
        ]

    settings = {"prevalence": evaluation.prevalence}
    return Report(f"Evaluation for {evaluation.target}", blocks, summary=draw, settings=settings)
