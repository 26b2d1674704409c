"""Holding BLAS, OpenMP, Numba and JAX to a number of threads."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "PJRT_NPROC",  # the size of JAX's thread pool
)
_lock = threading.Lock()
_limits: list[Any] = []


def thread_environment(count: int) -> dict[str, str]:
    """Return the environment under which numerical libraries load with `count` threads."""
    return dict.fromkeys(_VARIABLES, str(count))


@contextmanager
def limit_threads(count: int, *, loaded_later: bool = False) -> Iterator[None]:
    """Hold the numerical libraries that are loaded now to `count` threads inside the block.

    With `loaded_later`, libraries first loaded inside the block keep to that count too, but for
    good: that suits a command, and not a call in someone else's program.
    """
    with ExitStack() as stack:
        if loaded_later:
            for name, value in thread_environment(count).items():
                stack.callback(_set_variable, name, os.environ.get(name))
                _set_variable(name, value)
        if "numpy" in sys.modules:
            with _lock:
                _limits.append(_thread_pools(len(sys.modules)).limit(limits=count))
            stack.callback(_lift_latest_limit)
        yield


def _lift_latest_limit() -> None:
    """Limits are process-wide, so threads whose blocks overlap must undo them last to first."""
    with _lock:
        _limits.pop().restore_original_limits()


@lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> Any:
    """Find the loaded libraries' thread pools: slow, so done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        del os.environ[name]
    else:
        os.environ[name] = value
