"""From what the user named to one unit of work for each star."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skysift.core.errors import Failure
from skysift.core.inputs import Source, find_sources
from skysift.planets.read import ReadOptions, read_combined, read_velocities
from skysift.planets.series import Series

SUFFIXES = frozenset(
    [
        ".csv",
        ".tsv",
        ".txt",
        ".dat",
        ".rv",
        ".rvc",
        ".rdb",
        ".vels",
        ".tbl",
        ".mrt",
        ".ascii",
        ".ecsv",
        ".fits",
        ".fit",
        ".parquet",
        ".vot",
        ".xml",
    ]
)
POINTS_PER_CHUNK = 3000
_POINTS_PER_STAR = 60  # a star costs about as much as this many more points


@dataclass(frozen=True)
class StarReader:
    """How a batch finds velocities, and splits them into stars."""

    options: ReadOptions

    def sources(self, inputs: Any, *, combine: bool = False) -> Sequence[Source]:
        """List files, folders, tables, series, or ``(time, rv, rv_err)`` tuples."""
        sources = find_sources(inputs, SUFFIXES)
        if not combine:
            return sources
        series = read_combined([source.path or source.data for source in sources], self.options)
        return [Source(series.star, data=series)]

    def split(self, source: Source) -> Iterator[Source | Failure]:
        """Read a file, which costs little beside searching it, and hand out its stars."""
        if isinstance(source.data, Series):
            yield _piece(source, source.data)
            return
        data = source.data
        if isinstance(data, tuple) and len(data) in {3, 4} and np.ndim(data[0]):
            data = dict(zip(("time", "rv", "rv_err", "instrument"), data, strict=False))
            if not any(hasattr(column, "unit") for column in data.values()):
                yield _piece(source, self._from_plain_arrays(data))
                return
        velocities = read_velocities(source.path or data, self.options)
        yield from (_piece(source, series) for series in velocities.series)
        yield from velocities.failures

    def _from_plain_arrays(self, columns: dict[str, Any]) -> Series:
        """Arrays are in days and m/s, as documented, unless the options say otherwise."""
        if self.options == ReadOptions():
            return Series.from_arrays(**columns)
        options = replace(self.options, rv_unit=self.options.rv_unit or "m/s")
        return read_velocities(columns, options).series[0]


def _piece(source: Source, series: Series) -> Source:
    return source.piece(series, name=series.star, size=min(len(series), 1000) + _POINTS_PER_STAR)
