"""From what the user named to one unit of work for each star."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skysift.core.errors import Failure, InputError
from skysift.core.inputs import Source, find_sources
from skysift.planets.read import ReadOptions, read_combined, read_velocities
from skysift.planets.series import Series

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".rv", ".rvc", ".rdb", ".vels", ".tbl", ".mrt", ".ascii")
SUFFIXES = frozenset({*_TEXT, ".ecsv", ".fits", ".fit", ".parquet", ".vot", ".xml"})
POINTS_PER_CHUNK = 3000
_POINTS_PER_STAR = 60  # a star costs about as much as this many more points


@dataclass(frozen=True)
class StarReader:
    """How a batch finds velocities, and splits them into stars."""

    options: ReadOptions
    one_star: bool = False  # as `--known` needs

    def sources(self, inputs: Any, *, combine: bool = False) -> Sequence[Source]:
        """List files, folders, tables, series, or ``(time, rv, rv_err)`` tuples."""
        sources = find_sources(inputs, SUFFIXES)
        if combine:
            series = read_combined(
                [source.path or self._prepared(source.data) for source in sources], self.options
            )
            return [Source(series.star, data=series)]
        if self.one_star and len(sources) > 1:
            raise InputError("--known describes one star; give one file, or add --combine")
        return sources

    def split(self, source: Source) -> Iterator[Source | Failure]:
        """Read a file, which costs little beside searching it, and hand out its stars."""
        given = source.path or self._prepared(source.data)
        if isinstance(given, Series):
            yield _piece(source, given)
            return
        velocities = read_velocities(given, self.options)
        if self.one_star and len(velocities.series) > 1:
            raise InputError("--known describes one star, and this table has several; split it")
        yield from (_piece(source, _told_apart(source, series)) for series in velocities.series)
        yield from velocities.failures

    def _prepared(self, data: Any) -> Any:
        """Turn ``(time, rv, rv_err)`` into a series. Bare numbers are days and m/s: no guessing."""
        if not (isinstance(data, tuple) and len(data) in {3, 4} and np.ndim(data[0])):
            return data
        columns = dict(zip(("time", "rv", "rv_err", "instrument"), data, strict=False))
        if self.options == ReadOptions():
            return Series.from_arrays(**columns)
        unit = self.options.rv_unit or (None if hasattr(columns["rv"], "unit") else "m/s")
        return read_velocities(columns, replace(self.options, rv_unit=unit)).series[0]


def _told_apart(source: Source, series: Series) -> Series:
    """A star named after a file in a subfolder takes the folder's name too, as in 51Peg/rv."""
    folder, _, name = source.id.rpartition("/")
    if folder and name.startswith(f"{series.star}."):
        return replace(series, star=f"{folder}/{series.star}")
    return series


def _piece(source: Source, series: Series) -> Source:
    return source.piece(series, name=series.star, size=min(len(series), 1000) + _POINTS_PER_STAR)
