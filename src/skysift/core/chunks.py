"""Grouping sources into chunks, and working through one chunk with each failure kept apart."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from skysift.core.errors import Failure, describe, gathering_notes
from skysift.core.inputs import Source
from skysift.core.pools import WorkerDiedError
from skysift.core.rows import as_table, encode_table
from skysift.core.workers import Workers

Split: TypeAlias = Callable[[Source], Iterable[Source | Failure]]


@dataclass
class Chunk:
    """The sources of one task. Their grouping never depends on the number of workers.

    `stamp` tells whether they have changed since an earlier run. `share` counts the whole sources
    that end here. `failures` and `notes` arose while splitting.
    """

    index: int
    sources: list[Source] = field(default_factory=list)
    stamp: bytearray = field(default_factory=bytearray)
    share: int = 0
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    folder: Path = field(default_factory=Path.cwd)


@dataclass
class ChunkResult:
    """What came of a chunk: results as objects, as encoded tables, or both."""

    succeeded: int = 0
    results: list[Any] = field(default_factory=list)
    tables: list[bytes] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def make_chunks(
    sources: Sequence[Source],
    split: Split | None,
    size: int,
    *,
    stamped: bool,
) -> Iterator[Chunk]:
    """Yield chunks whose sources' sizes add up to `size` or just over."""
    chunk, filled = Chunk(0), 0
    for source in sources:
        # Pickling is only a way to hash any object here: nothing is ever loaded from it.
        stamp = hashlib.sha256(pickle.dumps(source.stamp())).digest() if stamped else b""
        pieces = _pieces(source, split) if split else [source]
        for position, piece in enumerate(pieces):
            if isinstance(piece, Failure):
                chunk.failures.append(piece)
            elif isinstance(piece, str):
                chunk.notes.append(piece)
            else:
                if filled >= size:
                    yield chunk
                    chunk, filled = Chunk(chunk.index + 1), 0
                chunk.sources.append(piece)
                plain = piece.data if isinstance(piece.data, slice | tuple | str | int) else None
                chunk.stamp += stamp + repr((piece.id, position, piece.size, plain)).encode()
                filled += piece.size
        chunk.share += 1
    yield chunk


def process(
    read: Callable[[Source], Any] | None,
    compute: Callable[[list[Any]], Any],
    chunk: Chunk,
    *,
    keep: bool,
    encode: bool,
) -> ChunkResult:
    """Read a chunk's sources and compute on those that could be read."""
    done = ChunkResult()
    loaded = []
    elsewhere = chunk.folder != Path.cwd()  # as a cluster's workers usually are
    with gathering_notes() as done.notes:
        for given in chunk.sources:
            source = given
            if elsewhere and given.path:
                source = replace(given, path=chunk.folder / given.path)
            try:
                loaded.append((given, read(source) if read else source.data))
            except Exception as error:
                done.failures.append(_failure(given, error))
    groups = [loaded] if loaded else []
    while groups:
        group = groups.pop()
        try:
            with gathering_notes() as notes:
                result = compute([item for _, item in group])
        except Exception as error:
            if middle := len(group) // 2:
                groups += [group[middle:], group[:middle]]
            else:
                done.failures.append(_failure(group[0][0], error))
            continue
        done.succeeded += len(group)
        done.notes += notes
        if keep:
            done.results.append(result)
        if encode:
            done.tables.append(encode_table(as_table(result)))
    return done


def process_all(
    workers: Workers, function: Callable[[Chunk], ChunkResult], chunks: Iterable[Chunk]
) -> Iterator[tuple[Chunk, ChunkResult]]:
    """Yield each chunk with its result as it finishes. Those that kill workers come last."""
    fatal = []
    for _, chunk, done in workers.as_finished(function, chunks):
        if isinstance(done, WorkerDiedError):
            fatal.append(chunk)
        else:
            yield chunk, done
    for chunk in fatal:
        yield chunk, _salvage(workers, function, chunk.sources)


def _salvage(
    workers: Workers, function: Callable[[Chunk], ChunkResult], sources: list[Source]
) -> ChunkResult:
    """Redo sources that killed their workers, half at a time, until only the fatal ones are lost.

    Nothing else runs meanwhile, so no source is blamed for a death that another one caused.
    """
    middle = len(sources) // 2
    whole = ChunkResult()
    for half in filter(None, [sources[:middle], sources[middle:]]):
        ((_, _, done),) = workers.as_finished(function, [Chunk(0, half)])
        if isinstance(done, WorkerDiedError):
            lost = ChunkResult(failures=[_failure(half[0], done)])
            done = lost if len(half) == 1 else _salvage(workers, function, half)
        whole.succeeded += done.succeeded
        whole.results += done.results
        whole.tables += done.tables
        whole.failures += done.failures
        whole.notes += done.notes
    return whole


def _pieces(source: Source, split: Split) -> Iterator[Source | Failure | str]:
    """Yield a source's pieces, the notes made while cutting it, and a failure if that broke off."""
    pieces: Iterator[Source | Failure] | None = None
    while True:
        try:
            with gathering_notes() as notes:
                pieces = pieces or iter(split(source))
                piece = next(pieces, None)
        except Exception as error:
            yield _failure(source, error)
            return
        yield from notes
        if piece is None:
            return
        yield piece


def _failure(source: Source, error: Exception) -> Failure:
    if os.environ.get("SKYSIFT_DEBUG") and describe(error).startswith("unexpected"):
        raise error
    cause = describe(error)
    if source.path:
        for name in (source.path.absolute(), source.path, source.path.name):
            cause = cause.removeprefix(f"{name}: ")
    return Failure(source.id, str(source.path or ""), cause.removeprefix(f"{source.id}: "))
