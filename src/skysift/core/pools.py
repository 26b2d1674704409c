"""The two places where tasks can run away from this process: local cores and a Dask cluster."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import skysift
from skysift.core.errors import InputError, SkysiftError
from skysift.core.progress import say
from skysift.core.threads import thread_environment

_CONNECT_SECONDS = 10
_TASKS_PER_WORKER = 2  # one running and one waiting, so that no worker idles


class WorkerDiedError(SkysiftError):
    """A task that took down every worker that tried it."""

    def __init__(self) -> None:
        super().__init__("its worker died each time, perhaps out of memory")


class Pool(Protocol):
    """Somewhere to run one function on many items. Futures offer `add_done_callback`."""

    def capacity(self) -> int:
        """Return how many tasks should be in flight."""

    def use(self, function: Callable[[Any], Any]) -> None:
        """Set the function to run, which is sent to each worker only once."""

    def submit(self, item: Any) -> Any:
        """Start the function on an item, and return a future."""

    def result(self, future: Any) -> Any:
        """Return a finished future's value, or raise its error or `WorkerDiedError`."""

    def close(self) -> None:
        """Drop all unfinished tasks, and stop whatever this pool started."""


@dataclass
class _Slot:
    """One process in an executor of its own, so that its death touches no other's tasks."""

    executor: Any = None
    function: Callable[[Any], Any] | None = None
    futures: list[Any] = field(default_factory=list)


class LocalPool:
    """Single-threaded processes on this machine, started as tasks arrive.

    Loky starts them, since it works in notebooks and in scripts with no `__main__` guard.
    """

    def __init__(self, processes: int) -> None:
        self._slots = [_Slot() for _ in range(processes)]
        self._function: Callable[[Any], Any] | None = None

    def capacity(self) -> int:
        """Return how many tasks should be in flight."""
        return _TASKS_PER_WORKER * len(self._slots)

    def use(self, function: Callable[[Any], Any]) -> None:
        """Set the function to run."""
        self._function = function

    def submit(self, item: Any) -> Any:
        """Give an item to the process with the least to do."""
        for slot in self._slots:
            slot.futures = [future for future in slot.futures if not future.done()]
        return self._submit_to(min(self._slots, key=lambda slot: len(slot.futures)), item)

    def result(self, future: Any) -> Any:
        """Return a task's value. If its process died, try it again, alone in a fresh one."""
        with suppress(BrokenExecutor):
            return future.result()
        spare = _Slot()
        try:
            return self._submit_to(spare, future.item).result()
        except BrokenExecutor as error:
            raise WorkerDiedError from error
        finally:
            _stop(spare)

    def close(self) -> None:
        """Kill the processes."""
        for slot in self._slots:
            _stop(slot)

    def _submit_to(self, slot: _Slot, item: Any) -> Any:
        from loky import ProcessPoolExecutor

        if slot.executor is None:
            environment = thread_environment(1) | {"NUMBA_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
            slot.executor = ProcessPoolExecutor(
                1, env=environment, initializer=_follow_parent, initargs=(os.getpid(),)
            )
        news = None if slot.function is self._function else self._function
        try:
            with _holding_ctrl_c():
                future = slot.executor.submit(_call_latest, news, item)
        except BrokenExecutor:
            _stop(slot)
            return self._submit_to(slot, item)
        future.item = item
        slot.function = self._function
        slot.futures.append(future)
        return future


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """Put off Ctrl-C, so that a process started in the block is born deaf to it."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it inside the block would lift the hold
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _stop(slot: _Slot) -> None:
    if slot.executor is not None:
        slot.executor.shutdown(wait=True, kill_workers=True)
    slot.executor, slot.function, slot.futures = None, None, []


_latest: list[Callable[[Any], Any]] = []


def _call_latest(function: Callable[[Any], Any] | None, item: Any) -> Any:
    """In a worker, apply the function that was last sent to it."""
    if function is not None:
        _latest[:] = [function]
    return _latest[0](item)


def _follow_parent(parent: int) -> None:
    """In a worker, leave Ctrl-C to the parent, and exit if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


class DaskPool:
    """The workers of a Dask scheduler, given by its address or as a client."""

    def __init__(self, scheduler: Any) -> None:
        self._owns_client = isinstance(scheduler, str)
        self._client = _connect(scheduler) if self._owns_client else scheduler
        self._function: Any = None
        self._futures: set[Any] = set()
        self._threads = 1
        self._counted_at = -float("inf")

    def capacity(self) -> int:
        """Return how many tasks should be in flight, following the cluster as it grows."""
        if time.monotonic() - self._counted_at > 5:
            self._threads = max(sum(self._client.nthreads().values()), 1)
            self._counted_at = time.monotonic()
        return 2 * _TASKS_PER_WORKER * self._threads

    def use(self, function: Callable[[Any], Any]) -> None:
        """Set the function to run. As a task's result, it survives the loss of any worker."""
        if self._function is None:
            self._check_installed()
        self._function = self._client.submit(_Sealed(function).open, pure=False)

    def submit(self, item: Any) -> Any:
        """Give an item to the scheduler."""
        future = self._client.submit(_call_sealed, self._function, _Sealed(item), pure=False)
        self._futures.add(future)
        return future

    def result(self, future: Any) -> Any:
        """Return a task's value. The scheduler has already retried it if a worker died."""
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        self._futures.discard(future)
        try:
            return future.result()
        except KilledWorker as error:
            raise WorkerDiedError from error
        except CancelledError as error:
            raise SkysiftError("the Dask scheduler went away; run again to continue") from error

    def close(self) -> None:
        """Withdraw our tasks, and disconnect unless the client is the caller's."""
        if self._owns_client:
            self._client.close()
        else:
            self._client.cancel(list(self._futures))

    def _check_installed(self) -> None:
        """Refuse workers without this skysift: Dask would lose them, and wait for ever."""
        from importlib import metadata

        if not self._client.nthreads():
            say("Waiting for the cluster's first worker.")
        try:
            theirs = self.result(self._client.submit(metadata.version, "skysift", pure=False))
        except metadata.PackageNotFoundError:
            theirs = None
        if theirs != skysift.__version__:
            raise SkysiftError(
                f"the cluster's workers need skysift {skysift.__version__}, and have "
                f"{theirs or 'none'}; start them from this environment"
            )


class _Sealed:
    """A value that Dask must pass on as it is, without searching it for tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _call_sealed(function: Callable[[Any], Any], item: _Sealed) -> Any:
    return function(item.open())


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise SkysiftError("--scheduler needs Dask: pip install 'skysift[cluster]'") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; check the address") from error
