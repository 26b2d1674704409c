"""`explore`: one self-contained page on which to browse a map and its sources."""

from __future__ import annotations

import base64
import zlib
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from skysift.atlas import reading
from skysift.atlas.census import sum_by_unit
from skysift.atlas.domain import View
from skysift.atlas.model import Atlas
from skysift.atlas.passes import Arrays, Passes
from skysift.atlas.placements import FLAGS, PER_SOURCE, Placements
from skysift.atlas.placing import note_empty
from skysift.atlas.sample import Sample
from skysift.core import report
from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler, Workers

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

MAX_SOURCES = 5_000_000
DRAWN_SOURCES = 3000
"""The page holds the spectra of this many sources: the strangest."""

_MAX_POINTS = 1_500_000  # in the curves of all units together


@dataclass(frozen=True, eq=False)
class Exploration:
    """Sources on a map, strangest first, with the curves that the page draws.

    Attributes
    ----------
    mean, spread
        The mean and standard deviation of each unit's members, over `view.x`.
    curves
        The first sources themselves, over `view.x`.
    """

    atlas: Atlas
    placements: Placements
    view: View
    mean: NDArray[np.float64]
    spread: NDArray[np.float64]
    curves: NDArray[np.float32]

    def to_table(self) -> Table:
        """One row for each source, as from `place`."""
        return self.placements.to_table()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the number of sources in each unit."""
        return self.placements.plot(ax)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the page."""
        check_page_name(path)
        count = len(self.placements)
        report.Report(
            "Atlas",
            [report.template(report.asset(__package__, "page/explore.html"))],
            subtitle=f"{count:,} source{'s' * (count != 1)} on a map of {self.atlas.chart.domain}",
            settings=self.atlas.facts,
            style=report.asset(__package__, "page/explore.css"),
            script="\n".join(
                report.asset(__package__, f"page/{name}.js") for name in ("drawing", "explore")
            ),
            data=self._page_data(),
        ).save(path, overwrite=overwrite)

    def _page_data(self) -> dict[str, Any]:
        from skysift.atlas.plots import class_colours

        atlas, placed = self.atlas, self.placements
        ids = "\n".join(str(name).replace("\n", " ") for name in placed.id.tolist())
        numbers: dict[str, NDArray[Any]] = {
            "unit": placed.unit,
            "score": placed.outlier_score,
            "distance": placed.distance,
            "flag": placed.flag_code,
            "unitClass": atlas.unit_class,
            "purity": atlas.purity,
            "spacing": atlas.grid.neighbour_distance(atlas.chart.weights),
            "prototype": atlas.prototypes @ self.view.matrix,
            "mean": self.mean,
            "spread": self.spread,
            "curves": self.curves,
        }
        return {
            "rows": atlas.grid.rows,
            "cols": atlas.grid.cols,
            "hexagonal": atlas.grid.is_hexagonal,
            "classes": atlas.classes,
            "colours": class_colours(len(atlas.classes)),
            "flags": FLAGS,
            "x": self.view.x.round(2).tolist(),
            "xLabel": self.view.x_label,
            "names": atlas.chart.domain.names,
            "ids": _packed(ids.encode(errors="replace")),
            "numbers": {name: _packed_numbers(array) for name, array in numbers.items()},
        }


def explore(
    inputs: object, model: PathLike | Atlas, *, jobs: int | None = None, scheduler: Scheduler = None
) -> Exploration:
    """Place sources on a map, and gather what the page shows. Its `save` writes the page."""
    atlas = Atlas.load(model)
    view = atlas.chart.domain.view(int(np.clip(_MAX_POINTS // 3 // atlas.grid.size, 60, 256)))
    with Workers(jobs, scheduler) as workers:
        passes = Passes(reading.find(inputs), atlas.chart.domain, None, workers)
        found = passes.total("Placing", partial(_survey, atlas, view), _merge)
    placements = Placements(
        grid=atlas.grid,
        unit_label=atlas.unit_label,
        unit_purity=atlas.purity,
        failures=list(passes.failures),
        **{name: found[name] for name in PER_SOURCE},
    ).strangest()
    note_empty(int(np.sum(~placements.placed)), len(placements))
    count = np.maximum(placements.counts, 1)[:, None]
    mean = found["sum"] / count
    spread = np.sqrt(np.maximum(found["squares"] / count - mean**2, 0))
    return Exploration(atlas, placements, view, mean, spread, found["curves"])


def check_page_name(path: PathLike) -> None:
    """Refuse a name that a browser would not open as a page."""
    if not str(path).lower().endswith(".html"):
        raise InputError(f"{path}: the explorer is a page; end its name in .html")


def _survey(atlas: Atlas, view: View, sample: Sample) -> Arrays:
    shapes = atlas.chart.normaliser(sample)
    placed = atlas.place_shapes(sample.id, shapes)
    curves = shapes.values @ view.matrix
    members, units = curves[placed.placed].astype(np.float64), placed.unit[placed.placed]
    top = np.argsort(-placed.outlier_score, kind="stable")[:DRAWN_SOURCES]
    return {name: getattr(placed, name) for name in PER_SOURCE} | {
        "sum": sum_by_unit(members, units, atlas.grid.size),
        "squares": sum_by_unit(members**2, units, atlas.grid.size),
        "curves": curves[top],
        "curve_scores": placed.outlier_score[top],
    }


def _merge(first: Arrays, second: Arrays) -> Arrays:
    joined = {
        name: np.concatenate([first[name], second[name]])
        for name in (*PER_SOURCE, "curves", "curve_scores")
    }
    if len(joined["unit"]) > MAX_SOURCES:
        raise InputError(
            f"a page holds at most {MAX_SOURCES:,} sources: explore some of them, or use place"
        )
    top = np.argsort(-joined["curve_scores"], kind="stable")[:DRAWN_SOURCES]
    joined |= {name: joined[name][top] for name in ("curves", "curve_scores")}
    return joined | {name: first[name] + second[name] for name in ("sum", "squares")}


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def _packed_numbers(array: NDArray[Any]) -> str:
    """Single-precision numbers, grouped by byte, since their high bytes mostly repeat."""
    values = np.ascontiguousarray(array, "<f4").reshape(-1)
    return _packed(values.view(np.uint8).reshape(-1, 4).T.tobytes())
