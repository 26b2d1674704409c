"""`place`: give each source its unit, a label and an outlier score."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skysift.atlas import reading
from skysift.atlas.model import Atlas
from skysift.atlas.passes import samples, unread
from skysift.atlas.placements import Placements
from skysift.core.batch import Batch
from skysift.core.errors import note
from skysift.core.files import PathLike
from skysift.core.inputs import Source
from skysift.core.workers import Scheduler

if TYPE_CHECKING:
    from astropy.table import Table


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
        tally=_tally,
    )


def note_empty(empty: int, sources: int) -> None:
    """Say how many sources could not be placed, if any."""
    if empty:
        note(f"{empty:,} of {sources:,} sources have no data (all NaN), and so no place on the map")


def _place(atlas: Atlas, sources: list[Source]) -> Placements:
    return Placements.join([atlas.place(sample) for sample in samples(sources, atlas.chart.domain)])


def _tally(table: Table) -> dict[str, float]:
    distance = np.asarray(table["distance"], np.float64)
    return {
        "placed": int(np.isfinite(distance).sum()),
        "distance": float(np.nansum(distance)),
        "torn": int(np.sum(table["torn"])),
        "outliers": int(np.sum(np.asarray(table["flag"]) == "outlier")),
    }
