"""`place`: give each source its unit, a label and an outlier score."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skysift.atlas import reading
from skysift.atlas.grid import Grid
from skysift.atlas.model import Atlas
from skysift.atlas.passes import samples, unread
from skysift.atlas.placements import Placements
from skysift.core.batch import Batch
from skysift.core.errors import note
from skysift.core.files import PathLike
from skysift.core.inputs import Source
from skysift.core.rows import join_tables
from skysift.core.workers import Scheduler

if TYPE_CHECKING:
    from astropy.table import Table

_STRANGEST = 500


def place(
    inputs: object, model: PathLike | Atlas, *, jobs: int | None = None, scheduler: Scheduler = None
) -> Placements:
    """Place sources on a map. `inputs` are as for `train`; `model` is its result, or a file."""
    outcome = plan_place(inputs, model).collect(jobs, scheduler)
    placements = Placements.join(outcome.results, outcome.failures)
    note_empty(int(np.sum(~placements.placed)), len(placements))
    return placements


def plan_place(inputs: object, model: PathLike | Atlas | None) -> Batch[Source, Placements]:
    """Return the work of `place`, for a run that streams its table to a file."""
    atlas = Atlas.load(model)
    return Batch(
        command="atlas place",
        sources=reading.find(inputs),
        split=reading.split,
        read=unread,
        compute=partial(_place, atlas),
        chunk_size=reading.CHUNK_ROWS,
        settings={"model": atlas.to_file().hash},
    )


def note_empty(empty: int, sources: int) -> None:
    """Say how many sources could not be placed, if any."""
    if empty:
        note(f"{empty:,} of {sources:,} sources have no data (all NaN), and so no place on the map")


def _place(atlas: Atlas, sources: list[Source]) -> Placements:
    return Placements.join([atlas.place(sample) for sample in samples(sources, atlas.chart.domain)])


class Overview:
    """Keeps what a summary needs from a table of any length, as its blocks pass to a file."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.counts = np.zeros(grid.size, np.int64)
        self.highest_scores = np.zeros(grid.size, np.float32)
        self.strangest: Table = None

    def tally(self, block: Table) -> dict[str, float]:
        """Take in some rows, and return the sums that the runner adds up."""
        score = np.asarray(block["outlier_score"])
        placed = np.isfinite(score)
        units = np.asarray(block["row"] * self.grid.cols + block["col"])[placed]
        self.counts += np.bincount(units, minlength=self.grid.size)
        np.maximum.at(self.highest_scores, units, score[placed])
        top = block[np.sort(np.argpartition(-score, min(_STRANGEST, len(score)) - 1)[:_STRANGEST])]
        so_far = [top] if self.strangest is None else [self.strangest, top]
        self.strangest = join_tables(so_far, rank_by="outlier_score")[:_STRANGEST]
        return {
            "placed": len(units),
            "distance": float(np.nansum(np.asarray(block["distance"], np.float64))),
            "torn": int(np.sum(block["torn"])),
            "outliers": int(np.sum(np.asarray(block["flag"]) == "outlier")),
        }
