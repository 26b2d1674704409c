"""A parallel `map` that is the same in this process, on local cores and on a Dask cluster."""

import time
from collections.abc import Callable, Iterable, Iterator, Sized
from functools import partial
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any, Self, TypeAlias, TypeVar

from skysift.core.errors import InputError, gathering_notes, note
from skysift.core.pools import DaskPool, LocalPool, Pool, WorkerDiedError
from skysift.core.progress import Progress
from skysift.core.threads import limit_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

Scheduler: TypeAlias = Any
"""A Dask scheduler's address, a `distributed.Client`, or None for this machine."""

_POOL_COST_SECONDS = 1.5  # about what a process takes to start and import
_WARM_UP_SECONDS = 3.0  # of the first task, put down to imports and not counted as work
_MAX_LEAD = 4  # how many pools' worth of tasks may finish ahead of a slow one


class Workers:
    """Runs a function over many items, each on one thread. Use it in a `with` block.

    The processes last as long as the block, so many calls to `map` share their start-up.

    Parameters
    ----------
    jobs
        How many processes. With 1 everything runs in this one. By default work starts here, and
        moves to all cores once it has taken longer than starting them would.
    scheduler
        A Dask scheduler's address, or a client, to use in place of local cores.
    """

    def __init__(self, jobs: int | None = None, scheduler: Scheduler = None) -> None:
        if jobs is not None and jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {jobs}")
        self._jobs = jobs
        self._scheduler = scheduler
        self._pool: Pool | None = None
        self._seconds_here: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the processes, dropping any unfinished tasks."""
        if self._pool is not None:
            pool, self._pool = self._pool, None
            pool.close()

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], *, label: str = ""
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, in order, holding only a few at a time.

        The function reaches each worker once, so bind what all items share (a model) to it.
        With a `label`, progress is shown.
        """
        early: dict[int, Result] = {}
        wanted = 0
        with Progress(label, len(items) if isinstance(items, Sized) else None) as progress:
            for index, _, result in self.as_finished(function, items, bounded_lead=True):
                if isinstance(result, WorkerDiedError):
                    raise result
                progress.advance()
                early[index] = result
                while wanted in early:
                    yield early.pop(wanted)
                    wanted += 1

    def as_finished(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        bounded_lead: bool = False,
    ) -> Iterator[tuple[int, Item, Result | WorkerDiedError]]:
        """Yield each item's position, the item and its result, as soon as it is finished."""
        tasks: Iterator[tuple[int, Item]] = enumerate(items)
        while self._pool is None:
            if self._scheduler is not None:
                self._pool = DaskPool(self._scheduler)
            elif self._wants_pool():
                ahead = list(islice(tasks, 2))
                if len(ahead) < 2:
                    yield from (self._run_here(function, *task) for task in ahead)
                    return
                tasks = chain(ahead, tasks)
                self._pool = LocalPool(self._processes())
            elif (task := next(tasks, None)) is not None:
                yield self._run_here(function, *task)
            else:
                return
        yield from self._run_in(self._pool, function, tasks, bounded_lead=bounded_lead)

    def _processes(self) -> int:
        if self._jobs is None:
            from loky import cpu_count  # heeds CPU affinity and container quotas

            self._jobs = int(cpu_count())
        return self._jobs

    def _wants_pool(self) -> bool:
        worthwhile = self._jobs is not None or (self._seconds_here or 0) > _POOL_COST_SECONDS
        return worthwhile and self._processes() > 1

    def _run_here(
        self, function: Callable[[Item], Result], index: int, item: Item
    ) -> tuple[int, Item, Result]:
        start = time.perf_counter()
        with limit_threads(1):
            result = function(item)
        seconds = time.perf_counter() - start
        if self._seconds_here is None:
            self._seconds_here = max(seconds - _WARM_UP_SECONDS, 0.0)
        else:
            self._seconds_here += seconds
        return index, item, result

    @staticmethod
    def _run_in(
        pool: Pool,
        function: Callable[[Item], Result],
        tasks: Iterator[tuple[int, Item]],
        *,
        bounded_lead: bool,
    ) -> Iterator[tuple[int, Item, Result | WorkerDiedError]]:
        pool.use(partial(_run_away, function))
        running: dict[Any, tuple[int, Item]] = {}
        finished: SimpleQueue[Any] = SimpleQueue()
        newest = 0
        while True:
            capacity = pool.capacity()
            room = capacity - len(running)
            if bounded_lead and running:
                oldest = next(iter(running.values()))[0]
                room = min(room, oldest + _MAX_LEAD * capacity - newest)
            for newest, item in islice(tasks, max(room, 0)):
                future = pool.submit(item)
                running[future] = (newest, item)
                future.add_done_callback(finished.put)
            if not running:
                return
            future = finished.get()
            try:
                result, notes = pool.result(future)
            except WorkerDiedError as error:
                result, notes = error, []
            for message in notes:
                note(message)
            yield *running.pop(future), result


def _run_away(function: Callable[[Item], Result], item: Item) -> tuple[Result, list[str]]:
    """In a worker, return the result together with the notes for the user."""
    with limit_threads(1), gathering_notes() as notes:
        return function(item), notes
