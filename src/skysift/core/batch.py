"""The batch runner: read sources in chunks, compute on each chunk, and keep what is finished."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from skysift.core.chunks import Chunk, ChunkResult, Split, make_chunks, process, process_all
from skysift.core.errors import Failure, FailureWarning, InputError, note
from skysift.core.files import PathLike, check_writable, resume_path, whole_file
from skysift.core.inputs import FAILURES_SUFFIX, Source
from skysift.core.journal import Journal
from skysift.core.progress import Progress, say
from skysift.core.rows import Rows, as_table, holding_top_rows, join_tables
from skysift.core.workers import Scheduler, Workers
from skysift.core.writers import provenance, table_format, write_rows, write_table

if TYPE_CHECKING:
    from astropy.table import Table

Item = TypeVar("Item")
Result = TypeVar("Result")

HEAD_ROWS = 10_000
_HELD_CHUNKS = 32  # so that a small run with a report computes nothing twice


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What a batch gave.

    Attributes
    ----------
    results
        What `compute` returned for each chunk, in order. If the table went to a file, this is
        empty, or with `keep` covers its top `Batch.kept_rows` rows.
    failures
        The inputs that gave nothing, with the causes.
    table
        From `Batch.run`, the table: all of it, or its first 10,000 rows if it went to a file.
    rows
        From `Batch.run`, the length of the whole table.
    totals
        From `Batch.run`, the sums of `Batch.tally` over the whole table.
    """

    results: list[Result]
    failures: list[Failure]
    table: Table = None
    rows: int = 0
    totals: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Batch(Generic[Item, Result]):
    """A command's work, described but not yet done. Any step may raise `InputError`.

    Attributes
    ----------
    command
        Such as "stars estimate".
    sources
        From `find_sources`, or made directly: `Source(str(seed), data=seed)`.
    split
        Cuts a large source into pieces, lazily, in the calling process. It returns `[source]`
        for one that needs no cutting, and a `Failure` in place of a piece that is lost.
    read
        Loads one source or piece, in a worker. By default the item is the source's `data`.
    compute
        Turns a chunk's items into a table, or a result with `to_table()`, in a worker. If it
        raises, the items are tried one by one, so that only the bad ones fail.
    chunk_size
        The sum of `Source.size` in one chunk. Aim at 0.2 to 2 seconds of work.
    settings
        Everything else that decides the result, as JSON values, including the model's hash.
        They are saved with the table, and work done under other settings is never reused.
    relate, relate_on
        For what depends on all rows at once, such as groups. `relate` is given the columns
        `relate_on` of the whole table, if it has them, and returns new columns to add.
    rank_by
        A numeric column by which the table is sorted, highest first.
    tally
        Counts or sums over some rows of the table, to be added up over all of them.
    kept_rows
        How many rows from the top of the table a report shows in detail, if not all. See `run`.
    """

    command: str
    sources: Sequence[Source]
    split: Split | None = None
    read: Callable[[Source], Item] | None = None
    compute: Callable[[list[Item]], Result]
    chunk_size: int = 1
    settings: Mapping[str, Any] = field(default_factory=dict)
    relate: Callable[[Table], Table] | None = None
    relate_on: Sequence[str] = ()
    rank_by: str | None = None
    tally: Callable[[Table], Mapping[str, float]] | None = None
    kept_rows: int | None = None

    def collect(self, jobs: int | None = None, scheduler: Scheduler = None) -> Outcome[Result]:
        """Do the work and return its results. Each failure is also given as a warning.

        Raises `InputError` if every input failed.
        """
        with Workers(jobs, scheduler) as workers:
            ledger = self._work(workers, journal=None, keep=True)
        return _warned_of(Outcome(_in_order(ledger.results), _in_order(ledger.failures)))

    def run(
        self,
        output: PathLike | None = None,
        *,
        overwrite: bool = False,
        keep: bool = False,
        jobs: int | None = None,
        scheduler: Scheduler = None,
    ) -> Outcome[Result]:
        """Do the work and make its table: in memory, or streamed to `output`.

        With an output, finished chunks are saved as they come, and the same call continues an
        interrupted one. `keep` also gives the results behind the top `kept_rows` rows, for a report
        that needs more than the table. Failures are treated as by `collect`.
        """
        with self.running(
            output, overwrite=overwrite, keep=keep, jobs=jobs, scheduler=scheduler
        ) as outcome:
            return _warned_of(outcome)

    @contextmanager
    def running(
        self,
        output: PathLike | None,
        *,
        overwrite: bool,
        keep: bool,
        jobs: int | None,
        scheduler: Scheduler,
    ) -> Iterator[Outcome[Result]]:
        """Do as `run` does, but count the run as unfinished until the block has ended too."""
        meta = provenance(self.command, self.settings)
        if output is None:
            with Workers(jobs, scheduler) as workers:
                ledger = self._work(workers, journal=None, keep=True)
            yield self._in_memory(ledger, meta)
            return

        output, kind = Path(output), table_format(output)
        check_writable(output, overwrite=overwrite)
        self._check_not_an_input(output)
        with Journal(resume_path(output), meta) as journal:
            with Workers(jobs, scheduler) as workers:
                ledger = self._work(workers, journal=journal, keep=keep)
                results = self._top_results(workers, journal, ledger.results) if keep else []
            failures = _in_order(ledger.failures)
            rows = self._related(journal.rows).ranked(self.rank_by, scratch=output.parent)
            watcher = _Watcher(self.tally)
            with whole_file(output, overwrite=overwrite) as file:
                write_rows(rows.watched(watcher.see), file, kind=kind, meta=meta)
                head = join_tables(watcher.head)
                head.meta.update(meta)
                yield Outcome(results, failures, head, rows.length, dict(watcher.totals))
                _write_failures(failures, output)
            journal.discard()

    def _work(self, workers: Workers, *, journal: Journal | None, keep: bool) -> _Ledger:
        function = partial(process, self.read, self.compute, keep=keep, encode=bool(journal))
        chunks = make_chunks(self.sources, self.split, self.chunk_size, stamped=bool(journal))
        with Progress(self.command, len(self.sources)) as progress:
            ledger = _Ledger(progress)
            if journal:
                chunks = _not_yet_done(chunks, journal, ledger)
            for chunk, done in process_all(workers, function, chunks):
                if journal:
                    journal.save(chunk, done)
                    if self.kept_rows and chunk.index >= _HELD_CHUNKS:
                        done.results = []
                ledger.record(chunk, done)
        if not ledger.succeeded:
            if journal and not journal.resumed:
                journal.discard()
            raise NothingDoneError(_in_order(ledger.failures))
        return ledger

    def _in_memory(self, ledger: _Ledger, meta: Mapping[str, Any]) -> Outcome[Result]:
        results = _in_order(ledger.results)
        joined = join_tables([as_table(result) for result in results])
        rows = self._related(lambda: Rows.of(joined))
        table = join_tables([rows.table(block) for block in rows.blocks], rank_by=self.rank_by)
        table.meta.update(meta)
        totals = dict(self.tally(table)) if self.tally else {}
        return Outcome(results, _in_order(ledger.failures), table, len(table), totals)

    def _top_results(
        self, workers: Workers, journal: Journal, held: dict[int, list[Result]]
    ) -> list[Result]:
        """Return the results behind the top rows. Only tables are saved, so some are made again."""
        if self.kept_rows is None:
            wanted = {index for index, _ in journal.tables()}
        else:
            wanted = holding_top_rows(journal.tables(), self.kept_rows, self.rank_by)
        results = {index: held[index] for index in wanted & held.keys()}
        missing = wanted - held.keys()
        chunks = make_chunks(self.sources, self.split, self.chunk_size, stamped=False)
        again = islice((chunk for chunk in chunks if chunk.index in missing), len(missing))
        function = partial(process, self.read, self.compute, keep=True, encode=False)
        for chunk, done in process_all(workers, function, again):
            results[chunk.index] = done.results
        return _in_order(results)

    def _related(self, read_rows: Callable[[], Rows]) -> Rows:
        rows = read_rows()
        if self.relate and {field.name for field in rows.fields}.issuperset(self.relate_on):
            return rows.extended(self.relate(read_rows().columns(self.relate_on)))
        return rows

    def _check_not_an_input(self, output: Path) -> None:
        if output.exists() and any(
            source.path and source.path.name == output.name and output.samefile(source.path)
            for source in self.sources
        ):
            raise InputError(f"{output} is one of the inputs; write the table somewhere else")


class NothingDoneError(InputError):
    """Every input failed."""

    def __init__(self, failures: list[Failure]) -> None:
        super().__init__(failures)
        self.failures = failures

    def __str__(self) -> str:
        if not self.failures:
            return "the inputs hold nothing to work on"
        if len(self.failures) == 1:
            return str(self.failures[0])
        return f"all {len(self.failures):,} inputs failed, the first being {self.failures[0]}"


@dataclass
class _Ledger:
    """What has come of the chunks so far, by their index."""

    progress: Progress
    succeeded: int = 0
    results: dict[int, list[Any]] = field(default_factory=dict)
    failures: dict[int, list[Failure]] = field(default_factory=dict)

    def record(self, chunk: Chunk, done: ChunkResult) -> None:
        self.succeeded += done.succeeded
        if done.results:
            self.results[chunk.index] = done.results
        if chunk.failures or done.failures:
            self.failures[chunk.index] = chunk.failures + done.failures
        for message in chunk.notes + done.notes:
            note(message)
        self.progress.advance(chunk.share)


def _warned_of(outcome: Outcome[Result]) -> Outcome[Result]:
    for failure in outcome.failures:
        warnings.warn(FailureWarning(failure), stacklevel=4)
    return outcome


def _in_order(by_chunk: dict[int, list[Item]]) -> list[Item]:
    return [item for index in sorted(by_chunk) for item in by_chunk[index]]


def _not_yet_done(chunks: Iterator[Chunk], journal: Journal, ledger: _Ledger) -> Iterator[Chunk]:
    announced = False
    for chunk in chunks:
        if (saved := journal.recall(chunk)) is None:
            yield chunk
            continue
        if not announced:
            say("Continuing an interrupted run.")
            announced = True
        ledger.record(chunk, saved)


class _Watcher:
    """Keeps the first rows of a table, and its tallies, as it passes on its way to a file."""

    def __init__(self, tally: Callable[[Table], Mapping[str, float]] | None) -> None:
        self._tally = tally
        self.head: list[Table] = []
        self.totals: Counter[str] = Counter()

    def see(self, block: Table) -> None:
        room = HEAD_ROWS - sum(map(len, self.head))
        if room > 0:
            self.head.append(block[:room].copy())
        if self._tally:
            self.totals.update(self._tally(block))


def failures_path(output: PathLike) -> Path:
    """Return where the failures of a run that wrote `output` are listed."""
    return Path(output).with_name(Path(output).name + FAILURES_SUFFIX)


def _write_failures(failures: list[Failure], output: Path) -> None:
    if not failures:
        failures_path(output).unlink(missing_ok=True)
        return
    from astropy.table import Table

    rows = [(failure.id, failure.path, failure.cause) for failure in failures]
    table = Table(rows=rows, names=["id", "path", "cause"])
    write_table(table, failures_path(output), overwrite=True)
