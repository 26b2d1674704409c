"""Progress on stderr: silent in a library call, unless `showing` turns it on as commands do."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import Self

_SHOWN = ContextVar("progress_shown", default=False)
_QUIET_SECONDS = 2.0
_TERMINAL_INTERVAL = 0.2
_LOG_INTERVAL = 30.0
_CLEAR_LINE = "\r\x1b[K"
_BAR_WIDTH = 24


@contextmanager
def showing(*, shown: bool = True) -> Iterator[None]:
    """Show (or hide) the progress of everything inside the block."""
    token = _SHOWN.set(shown)
    try:
        yield
    finally:
        _SHOWN.reset(token)


def say(message: str) -> None:
    """Print a line about the work in hand, if progress is being shown."""
    if _SHOWN.get():
        print(f"{_CLEAR_LINE if sys.stderr.isatty() else ''}{message}", file=sys.stderr, flush=True)


class Progress:
    """A count of finished work: a bar on a terminal, and a line now and then in a log.

    Work that ends within two seconds shows nothing.
    """

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label = label
        self._total = total
        self._done = 0.0
        self._start = time.monotonic()
        self._due = self._start + _QUIET_SECONDS
        self._on_screen = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._on_screen:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def advance(self, amount: float = 1, detail: str = "") -> None:
        """Count some more work as finished."""
        self._done += amount
        now = time.monotonic()
        if now < self._due or not self._label or not _SHOWN.get():
            return
        self._on_screen = sys.stderr.isatty()
        self._due = now + (_TERMINAL_INTERVAL if self._on_screen else _LOG_INTERVAL)
        line = f"{self._label} {self._status(now - self._start)} {detail}".rstrip()
        text = _CLEAR_LINE + line if self._on_screen else line + "\n"
        print(text, end="", file=sys.stderr, flush=True)

    def _status(self, elapsed: float) -> str:
        if not self._total or not self._done:
            return f"{self._done:,.0f} in {timedelta(seconds=round(elapsed))}"
        share = min(self._done / self._total, 1.0)
        left = timedelta(seconds=round(elapsed * (1 - share) / share))
        bar = f"{'━' * round(share * _BAR_WIDTH):·<{_BAR_WIDTH}} " if self._on_screen else ""
        return f"{bar}{self._done:,.0f} of {self._total:,}, {left} left"
