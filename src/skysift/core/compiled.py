"""Numba kernels that are compiled once per machine, and say so when they are."""

import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

from skysift.core.progress import say

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile a function as `numba.njit` would, cached on disk and keeping its type hints.

    Division by zero gives inf or NaN, as in NumPy. Other `options` go to Numba.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def decorate(function: Function) -> Function:
        try:
            return cast("Function", numba.njit(cache=True, **options)(function))
        except RuntimeError:
            # Numba can write neither beside the source nor in the user's cache folder.
            folder = _private_cache()
            numba.config.CACHE_DIR = folder
            return cast("Function", numba.njit(cache=bool(folder), **options)(function))

    return decorate if function is None else decorate(function)


@cache
def _private_cache() -> str:
    """Return a temporary folder that only this user can write, or '' if there is none."""
    try:
        folder = Path(tempfile.gettempdir(), f"skysift-numba-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except (OSError, AttributeError):
        return ""
    return str(folder) if status.st_uid == os.getuid() and not status.st_mode & 0o077 else ""


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait, the first time that a kernel is not found in the cache."""

    announced = False

    def on_start(self, event: Any) -> None:
        if not self.announced and event.data["dispatcher"].py_func.__module__.startswith("skysift"):
            self.announced = True
            say("Compiling for this machine. Later runs start at once.")

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
