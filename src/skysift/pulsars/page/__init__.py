"""The reports: a page for labelling the best candidates, and one for an evaluation."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.core import report
from skysift.core.cells import format_value
from skysift.core.errors import InputError, note
from skysift.core.figures import new_figure, plot_style
from skysift.pulsars.candidate import Array, Candidate
from skysift.pulsars.folding import byte_scale, scrunch
from skysift.pulsars.plots import plot_ranking
from skysift.pulsars.read import read_candidate

if TYPE_CHECKING:
    from astropy.table import Row, Table
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from skysift.pulsars.training import Evaluation

_MOST_BINS, _MOST_ROWS = 128, 64
_LISTED = ("id", "probability", "known_source", "harmonic", "period", "dm", "snr", "group")


def ranking_report(
    table: Table, count: int, totals: Mapping[str, float], top: int
) -> report.Report:
    """Make the page for a ranked table, or the head of one with `count` rows and `totals`."""
    best = table[:top]
    shown = [entry for place, row in enumerate(best, 1) if (entry := _entry(place, row))]
    caption = f"The best {len(table):,} of {count:,} candidates." if count > len(table) else ""

    def overview() -> Figure:
        return _drawn(lambda ax: plot_ranking(table, ax))

    def blocks() -> list[report.Html]:
        tiles = {"candidates": count, "selected": totals["selected"]}
        if "harmonic" in table.colnames:
            tiles["selected, and not known"] = totals["selected"] - totals["known"]
        tiles["flagged"] = totals["flagged"]
        viewer = [report.template(report.asset(__package__, "viewer.html"))] if shown else []
        names = (*_LISTED, "flag") if totals["flagged"] else _LISTED
        listed = best[[name for name in names if name in table.colnames]]
        with_panels = {entry["rank"] for entry in shown}
        links = [f"rank-{n}" if n in with_panels else None for n in range(1, len(best) + 1)]
        return [
            report.tiles({name: f"{int(value):,}" for name, value in tiles.items()}),
            *viewer,
            report.section(f"The best {len(best):,}", report.table(listed, links=links)),
            report.section("Overview", report.figure(overview(), caption)),
        ]

    names = "\n".join(entry["id"] + entry["fingerprint"] for entry in shown)
    return report.Report(
        "Pulsar candidates",
        blocks,
        summary=overview,
        settings=table.meta.get("settings", {}),
        style=report.asset(__package__, "viewer.css"),
        script=report.asset(__package__, "viewer.js") if shown else "",
        data={"candidates": shown, "key": hashlib.sha256(ascii(names).encode()).hexdigest()[:16]},
    )


def evaluation_report(evaluation: Evaluation) -> report.Report:
    """Return the metrics, and the curve of precision against recall."""

    def curve() -> Figure:
        return _drawn(evaluation.plot)

    def blocks() -> list[report.Html]:
        facts = report.facts(dict(evaluation.to_table()[0]))
        return [report.section("Metrics", report.side_by_side(facts, report.figure(curve())))]

    return report.Report("Evaluation of a pulsar classifier", blocks, summary=curve)


@plot_style()
def _drawn(plot: Callable[[Axes], object]) -> Figure:
    figure = new_figure(8, 4.2)
    plot(figure.subplots())
    return figure


def _entry(place: int, row: Row) -> dict[str, Any] | None:
    """Return what the viewer needs for a row, or None if there is no file to draw."""
    path = format_value(row["path"]) if "path" in row.colnames else ""
    if not path:
        return None
    try:
        candidate = read_candidate(path)
    except InputError as error:
        note(f"left out of the report: {error}")
        return None
    return {
        "rank": place,
        "id": str(row["id"]),
        "fingerprint": repr(candidate.fold.period),
        "facts": _facts(row),
        **_panels(candidate),
    }


def _facts(row: Row) -> list[tuple[str, str]]:
    def cell(name: str) -> str:
        return format_value(row[name], row.table[name].format) if name in row.colnames else ""

    known = cell("known_source")
    if known and cell("harmonic") != "1":
        known += f" at {cell('harmonic')} × its period"
    if known and cell("separation"):
        known += f", {cell('separation')}° away"
    grouped = row["group_size"] > 1
    beams = f"{row['beams']} beams" if row["beams"] > 1 else "one beam"
    facts = {
        "probability": cell("probability"),
        "period (ms)": f"{1000 * row['period']:.7g}",
        "DM": cell("dm"),
        "S/N": cell("snr"),
        "telescope": cell("telescope"),
        "known as": known,
        "group": f"{row['group_size']} in {beams}, best at rank {row['group']}" if grouped else "",
        "flag": cell("flag"),
    }
    return [(name, text) for name, text in facts.items() if text]


def _panels(candidate: Candidate) -> dict[str, Any]:
    fold, search = candidate.fold, candidate.search
    profile = scrunch(fold.profile, _MOST_BINS)
    # Two turns are drawn, so a peak at phase 0.5 is never cut by an edge.
    turn = len(profile) // 2 - int(profile.argmax())

    def plane(rows: Array, low: float, high: float, label: str) -> dict[str, Any]:
        small = np.roll(scrunch(scrunch(rows, _MOST_ROWS).T, _MOST_BINS).T, turn, axis=1)
        small = small - np.median(small, axis=1, keepdims=True)
        small /= small.std(axis=1, keepdims=True) + 1e-300
        pixels = byte_scale(np.clip(small, *np.quantile(small, [0.02, 0.998])))
        return {"pixels": _packed(pixels), "rows": len(small), "range": [low, high], "label": label}

    duration = candidate.observation.duration
    timed = 0 < duration < np.inf
    time_axis = (duration, "time (s)") if timed else (len(fold.subints), "sub-integration")
    panels: dict[str, Any] = {
        "profile": _packed(byte_scale(np.roll(profile, turn))),
        "time": plane(fold.subints, 0, *time_axis),
    }
    if len(fold.subbands) > 1:
        half = float(np.ptp(fold.frequencies)) / (len(fold.frequencies) - 1) / 2
        panels["band"] = plane(
            fold.subbands,
            fold.frequencies[0] - half,
            fold.frequencies[-1] + half,
            "frequency (MHz)",
        )
    if len(search.trial_dms) > 1 and np.isfinite(search.trial_dms + search.dm_curve).all():
        panels["curve"] = {
            "dm": [float(f"{dm:.7g}") for dm in scrunch(search.trial_dms, 200)],
            "strength": [float(f"{value:.4g}") for value in scrunch(search.dm_curve, 200)],
            "best": fold.dm,
            "unit": search.curve_unit,
        }
    return panels


def _packed(values: Array) -> str:
    return base64.b64encode(np.rint(values).astype(np.uint8).tobytes()).decode()
