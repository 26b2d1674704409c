"""The errors that skysift raises on purpose. Each carries one line for the user to read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_GATHERED: ContextVar[list[str] | None] = ContextVar("gathered_notes", default=None)


class SkysiftError(Exception):
    """Work that cannot be done, for a reason that the message gives in one line."""


class InputError(SkysiftError):
    """An input or a setting that cannot be used. The message gives the cause and the remedy."""


class SkysiftWarning(UserWarning):
    """Something that the user should hear about, though the work goes on."""


def note(message: str) -> None:
    """Tell the user of something assumed, dropped or doubted, from any process of a run."""
    if (gathered := _GATHERED.get()) is None:
        warnings.warn(message, SkysiftWarning, stacklevel=2)
    else:
        gathered.append(message)


@contextmanager
def gathering_notes() -> Iterator[list[str]]:
    """Hold back the notes that this thread makes inside the block, in the list that is given."""
    notes: list[str] = []
    token = _GATHERED.set(notes)
    try:
        yield notes
    finally:
        _GATHERED.reset(token)


def describe(error: BaseException) -> str:
    """Put any error into one line."""
    if isinstance(error, SkysiftError):
        text = str(error)
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, MemoryError):
        text = "out of memory"
    else:
        text = f"unexpected {type(error).__name__}: {error}"
    return " ".join(text.splitlines())


@dataclass(frozen=True)
class Failure:
    """An input that gave no result: its name, its file (empty if it had none), and why."""

    id: str
    path: str
    cause: str

    def __str__(self) -> str:
        if not self.path:
            return f"{self.id}: {self.cause}"
        if self.id in self.path or self.id in self.cause:
            return f"{self.path}: {self.cause}"
        return f"{self.path} ({self.id}): {self.cause}"


class FailureWarning(SkysiftWarning):
    """An input that failed while others went on. A command that meets one exits with status 1."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure
