"""`features`: the 8 of Lyon et al. and the 22 of Bates and Thornton, from candidate files."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table

from skysift.core.batch import Batch
from skysift.core.errors import Failure, InputError
from skysift.core.inputs import Source
from skysift.core.rows import join_tables
from skysift.core.workers import Scheduler
from skysift.pulsars import sources
from skysift.pulsars.candidate import Array
from skysift.pulsars.definitions import LYON, THORNTON
from skysift.pulsars.rows import SIGNAL_FACTS, FeatureRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Features:
    """The 30 features of each candidate, and the inputs that could not be read."""

    table: Table = field(repr=False)
    failures: Sequence[Failure] = ()

    @property
    def values(self) -> Array:
        """Candidates × features: Lyon's 8, then t01 to t22."""
        return np.column_stack([self.table[name] for name in LYON + THORNTON])

    def to_table(self) -> Table:
        """Return each candidate's id, features, their definitions, and its observation."""
        return self.table.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the profile's kurtosis against its mean, where pulsars stand apart."""
        from skysift.pulsars.plots import plot_features

        return plot_features(self.table, ax)


def features(inputs: object, *, jobs: int | None = None, scheduler: Scheduler = None) -> Features:
    """Compute the published features of candidate files, folders of them, or `Candidate`s."""
    outcome = plan_features(inputs).collect(jobs, scheduler)
    return Features(join_tables(outcome.results), outcome.failures)


def plan_features(inputs: object) -> Batch[FeatureRows, Table]:
    """Return the work of `features`, for running to a file."""
    return Batch(
        command="pulsars features",
        sources=sources.find(inputs),
        read=_read,
        compute=_tabulate,
        chunk_size=sources.CHUNK_FILES,
    )


def _read(source: Source) -> FeatureRows:
    if sources.is_table(source):
        raise InputError("it is a table; features are computed from .pfd, .phcx or PSRFITS files")
    return sources.Reader("all").read(source)


def _tabulate(parts: list[FeatureRows]) -> Table:
    tables = []
    for rows in FeatureRows.runs(parts):
        table = Table([rows.ids, *rows.values.T], names=["id", *rows.names], copy=False)
        table["definitions"] = rows.definitions
        table["obs"] = rows.observations
        # t12 to t15 already hold the period, S/N, DM and width.
        rows.add_facts(table, leave_out=(*SIGNAL_FACTS, "path"))
        tables.append(table)
    return join_tables(tables)
