"""From what the user named to rows of features, through the batch runner."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skysift.core.errors import InputError
from skysift.core.inputs import Source, find_sources, open_binary, suffix_of
from skysift.pulsars.candidate import Candidate
from skysift.pulsars.read import CANDIDATE_SUFFIXES, bestprof_beside, read_candidate
from skysift.pulsars.rows import FeatureRows, Measures, measure

CHUNK_FILES = 128
_ROWS_PER_FILE = 1000  # that cost as much to score as one file
_TABLE_SUFFIXES = (".csv", ".tsv", ".arff", ".ecsv", ".parquet", ".vot")
_TEXT_SUFFIXES = (".txt", ".dat", ".data")


def find(inputs: object) -> Sequence[Source]:
    """List the sources. Folders give their candidate files or, if they have none, their tables."""
    given = list(inputs) if isinstance(inputs, Iterator) else inputs
    try:
        sources = find_sources(given, CANDIDATE_SUFFIXES, companions=(".bestprof",))
    except InputError:
        sources = find_sources(given, CANDIDATE_SUFFIXES + _TABLE_SUFFIXES)
    if not any(source.id.endswith(".bestprof") for source in sources):
        return sources
    # A shell's * names each .bestprof beside its .pfd, which reads it anyway.
    companions = {f"{source.id}.bestprof" for source in sources if source.id.endswith(".pfd")}
    return [source for source in sources if source.id not in companions]


def is_table(source: Source) -> bool:
    """Tell whether a source holds rows of features, rather than one candidate."""
    if source.path is None:
        return not isinstance(source.data, Candidate)
    suffix = suffix_of(source.path)
    if suffix != ".fits":
        return suffix in _TABLE_SUFFIXES + _TEXT_SUFFIXES
    try:
        with open_binary(source.path) as file:
            header = file.read(5760)
    except (OSError, EOFError):
        return False  # it fails with its cause when it is read
    return b"OBS_MODE" not in header and b"PSRFITS" not in header


@dataclass(frozen=True)
class Reader:
    """The `split` and `read` steps of every pulsar command.

    Attributes
    ----------
    measures
        What to compute from a candidate file.
    definitions
        What the user says that the tables' features mean.
    name_tables
        Whether to say which table each row is from, since row numbers repeat between tables.
    """

    measures: Measures
    definitions: str | None = None
    name_tables: bool = False

    def split(self, source: Source) -> Iterator[Source]:
        """Cut a table into pieces. A candidate file is left for a worker to read."""
        if not is_table(source):
            beside = source.path and bestprof_beside(source.path)
            # Its time goes with the source, so that a resumed run notices a new .bestprof.
            yield source.piece(beside.stat().st_mtime_ns) if beside else source
            return
        rows = self._table(source)
        if self.name_tables:
            rows = replace(rows, facts={**rows.facts, "table": np.full(len(rows), source.id)})
        step = CHUNK_FILES * _ROWS_PER_FILE
        for start in range(0, len(rows), step):
            piece = rows[start : start + step]
            yield source.piece(piece, size=-(-len(piece) // _ROWS_PER_FILE))

    def read(self, source: Source) -> FeatureRows:
        """Return the rows of one candidate, or of one piece of a table."""
        if isinstance(source.data, FeatureRows):
            return source.data
        if source.path is None:
            return measure(source.data, self.measures, source.id)
        path = str(source.path.absolute())
        return measure(read_candidate(source.path), self.measures, source.id, path)

    def _table(self, source: Source) -> FeatureRows:
        from astropy.table import Table

        from skysift.pulsars.read.labels import as_table
        from skysift.pulsars.read.tables import feature_rows

        given = source.path or source.data
        if isinstance(given, np.ndarray) and given.ndim == 2:
            names = [f"col{number + 1}" for number in range(given.shape[1])]
            given = Table(given, names=names, meta={"headerless": True}, copy=False)
        elif source.path is None and not isinstance(given, Table):
            raise InputError(
                f"a {type(given).__name__} is no input; give paths, Candidates, an Astropy table "
                "or an array of candidates × features"
            )
        return feature_rows(as_table(given), self.definitions)
