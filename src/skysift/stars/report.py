"""The pages of `estimate`, `evaluate` and `train`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from skysift.core import report
from skysift.core.errors import Failure
from skysift.core.figures import literal, new_figure, plot_style
from skysift.stars.labels import LABELS
from skysift.stars.plots import plot_kiel, plot_residuals, plot_spectrum
from skysift.stars.scoring import DOUBT_SIGMA, Evaluation

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure

    from skysift.spectra import Spectra


def estimates_report(
    table: Table,
    *,
    rows: int,
    flagged: int,
    pictured: Sequence[Spectra] = (),
    failures: Sequence[Failure] = (),
) -> report.Report:
    """Return the page for `table`, the head of `rows` estimates of which some are `flagged`."""
    doubtful = np.asarray(table["flag"] != "")
    caveats = sorted(set(table["caveat"].tolist()) - {""})
    shown = table[[name for name in table.colnames if name != "caveat"]]

    @plot_style()
    def kiel() -> Figure:
        figure = new_figure(8, 5.2)
        teff, logg, feh = (np.asarray(table[name]) for name in ("teff", "logg", "feh"))
        plot_kiel(teff, logg, feh, doubtful, figure.subplots())
        return figure

    def blocks() -> list[report.Html]:
        counts = {"spectra": rows, "trusted": rows - flagged, "flagged": flagged}
        page = [report.tiles(counts | ({"unreadable": len(failures)} if failures else {}))]
        page += [report.text(caveat, warning=True) for caveat in caveats]
        if rows > len(table):
            page.append(report.text(f"This page shows the first {len(table):,} spectra."))
        page.append(report.section("Kiel diagram", report.figure(kiel())))
        if doubtful.any():
            page.append(_flagged_section(shown[doubtful], pictured))
        if not doubtful.all():
            trusted = shown[~doubtful]
            trusted.remove_column("flag")
            page.append(report.section("Estimates", report.table(trusted)))
        if failures:
            page.append(report.section("Unreadable", report.bullets([*map(str, failures[:200])])))
        return page

    settings = table.meta.get("settings", {})
    return report.Report("Stellar parameters", blocks, summary=kiel, settings=settings)


def _flagged_section(flagged: Table, pictured: Sequence[Spectra]) -> report.Html:
    reasons = Counter(flagged["flag"].tolist())
    blocks = [report.facts(dict(reasons.most_common()))]
    if pictured := [spectrum for spectrum in pictured if np.isfinite(spectrum.flux).any()]:
        flag_of = dict(zip(flagged["id"].tolist(), flagged["flag"].tolist(), strict=True))
        lines = -(-len(pictured) // 2)
        figure = new_figure(11, 1.9 * lines)
        for place, spectrum in enumerate(pictured, 1):
            name = str(spectrum.id[0])
            title = f"{literal(name[-60:])}\n{flag_of.get(name, '')}"
            plot_spectrum(spectrum, title, figure.add_subplot(lines, 2, place))
        blocks.append(report.figure(figure, f"{len(pictured)} of the flagged spectra, as read."))
    return report.section("Flagged spectra", *blocks, report.table(flagged))


def evaluation_report(
    evaluation: Evaluation, title: str, subtitle: str = "", choices: Table | None = None
) -> report.Report:
    """Return the page that compares estimates with labels, with the `choices` of a routed model."""
    summary = evaluation.summary()

    @plot_style()
    def residuals() -> Figure:
        figure = new_figure(10, 2.5 * len(summary))
        grid = figure.subplots(len(summary), 2, sharey="row", squeeze=False)
        for name, (left, right) in zip(summary, grid, strict=True):
            plot_residuals(evaluation, name, left)
            plot_residuals(evaluation, name, right, by_snr=True).set_ylabel("")
        if grid[0, 1].get_legend_handles_labels()[0]:
            figure.legend(
                *grid[0, 1].get_legend_handles_labels(), loc="outside upper right", ncols=2
            )
        return figure

    def blocks() -> list[report.Html]:
        errors = {
            f"MAE of {label.title} ({label.unit})": f"{summary[label.name]['mae']:.3g}"
            for label in LABELS
            if label.name in summary
        }
        caption = "Estimate less label. Red ticks mark stars beyond the axis."
        page = [
            report.tiles({"spectra": max(int(s["n"]) for s in summary.values()), **errors}),
            report.section("Residuals", report.figure(residuals(), caption)),
            report.section("Errors by S/N and by parameter", report.table(evaluation.to_table())),
        ]
        if choices is not None:
            page.append(report.section("Representations tried", report.table(choices)))
        if len(doubts := evaluation.doubts()):
            why = report.text(f"These lie over {DOUBT_SIGMA:.0f} sigma from their estimates.")
            page.append(report.section("Labels in doubt", why, report.table(doubts)))
        return page

    return report.Report(title, blocks, subtitle=subtitle, summary=residuals)
