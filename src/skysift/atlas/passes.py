"""Passes over the input that reduce it to a few arrays, on any workers, and can resume."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial, reduce
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skysift.atlas import reading
from skysift.atlas.domain import Domain
from skysift.atlas.labels import Labels
from skysift.atlas.sample import Sample
from skysift.core.batch import NothingDoneError
from skysift.core.chunks import Chunk, ChunkResult, make_chunks, process
from skysift.core.errors import Failure, FailureWarning, note
from skysift.core.files import PathLike
from skysift.core.inputs import Source
from skysift.core.workers import Workers
from skysift.learn.checkpoint import Checkpoint

Arrays: TypeAlias = dict[str, NDArray[Any]]

_BLOCK_ROWS = 8192


def unread(source: Source) -> Source:
    """Return the runner's `read` step. Files are opened by `samples`, which streams them."""
    return source


def samples(
    sources: Sequence[Source], domain: Domain, labels: Labels | None = None
) -> Iterator[Sample]:
    """Return the sources of a chunk in blocks of some thousands, however they lie in files."""
    waiting: list[Sample] = []
    count = 0
    for source in sources:
        for raw in reading.batches(source):
            for start in range(0, len(raw), _BLOCK_ROWS):
                sample = domain.take(raw[start : start + _BLOCK_ROWS])
                waiting.append(labels.applied_to(sample) if labels else sample)
                count += len(sample)
                if count >= _BLOCK_ROWS // 2:
                    yield Sample.concatenate(waiting)
                    waiting, count = [], 0
    if waiting:
        yield Sample.concatenate(waiting)


def add(first: Arrays, second: Arrays) -> Arrays:
    """Sum two sets of arrays, name by name."""
    return {name: np.add(first[name], second[name]) for name in first}


@dataclass
class Passes:
    """The input, ready to be gone through as often as training needs."""

    sources: Sequence[Source]
    domain: Domain
    labels: Labels | None
    workers: Workers
    checkpoints: PathLike | None = None
    failures: dict[Failure, None] = field(default_factory=dict)

    def total(
        self,
        label: str,
        measure: Callable[[Sample], Arrays],
        combine: Callable[[Arrays, Arrays], Arrays] = add,
        deciding: Sequence[object] = (),
    ) -> Arrays:
        """Combine `measure` of every block, in the order of the input whatever the workers.

        `deciding` is all that `measure` depends on: a checkpoint is reused only if it agrees.
        """
        checkpoint = self._checkpoint(label, deciding)
        total, finished, failures = _unpack(checkpoint.restore())
        work = partial(_reduce, self.domain, self.labels, measure, combine)
        chunks = make_chunks(self.sources, reading.split, reading.CHUNK_ROWS, stamped=False)
        remaining = islice(chunks, finished, None)
        for done in self.workers.map(partial(_process, work), remaining, label=label):
            total = reduce(combine, [total, *done.results] if total else done.results or [total])
            finished += 1
            failures += done.failures
            for message in done.notes:
                note(message)
            if checkpoint.due:
                checkpoint.save(_pack(total, finished, failures))
        if not total:
            raise NothingDoneError(failures)
        if finished > 1:
            checkpoint.save(_pack(total, finished, failures))
        for failure in failures:
            if failure not in self.failures:
                self.failures[failure] = None
                warnings.warn(FailureWarning(failure), stacklevel=4)
        return total

    def _checkpoint(self, label: str, deciding: Sequence[object]) -> Checkpoint:
        on_disk = all(source.path for source in self.sources)
        stamps = [source.stamp() for source in self.sources if source.path]
        labels = astuple(self.labels) if self.labels else ()
        folder = self.checkpoints if on_disk else None
        return Checkpoint(folder, label, stamps, self.domain, *labels, *deciding)


def _reduce(
    domain: Domain,
    labels: Labels | None,
    measure: Callable[[Sample], Arrays],
    combine: Callable[[Arrays, Arrays], Arrays],
    sources: list[Source],
) -> Arrays:
    return reduce(combine, map(measure, samples(sources, domain, labels)))


def _process(work: Callable[[list[Source]], Arrays], chunk: Chunk) -> ChunkResult:
    done = process(unread, work, chunk, keep=True, encode=False)
    done.failures += chunk.failures
    done.notes += chunk.notes
    return done


def _pack(total: Arrays, finished: int, failures: list[Failure]) -> Arrays:
    """Return a pass so far as numeric arrays, which is all that a checkpoint holds."""
    texts = {name: array.tolist() for name, array in total.items() if array.dtype.kind == "U"}
    rest = json.dumps([finished, list(map(astuple, failures)), texts]).encode()
    numeric = {name: array for name, array in total.items() if name not in texts}
    return numeric | {"json": np.frombuffer(rest, np.uint8)}


def _unpack(saved: Mapping[str, NDArray[Any]] | None) -> tuple[Arrays, int, list[Failure]]:
    if saved is None:
        return {}, 0, []
    total = dict(saved)
    finished, failures, texts = json.loads(total.pop("json").tobytes())
    total |= {name: np.array(values, np.str_) for name, values in texts.items()}
    return total, finished, [Failure(*failure) for failure in failures]
