"""The `skysift` command. A job's module is imported only when that job is asked for."""

import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

import skysift
from skysift.cli.common import FAILED, INTERRUPTED, complain, make_app
from skysift.core.errors import describe

_COMMANDS = {
    "demo": "Simulate a star, search it, and show the result beside the truth.",
    "planets": "Find planets in radial velocities.",
    "stars": "Estimate Teff, log g and metallicity from spectra.",
    "rare": "Find white dwarf + M dwarf binaries, or any rare class.",
    "atlas": "Sort spectra on a self-organising map, and find the odd ones.",
    "pulsars": "Rank the candidates of a pulsar search.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status. Set SKYSIFT_DEBUG=1 to see tracebacks."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    debugging = bool(os.environ.get("SKYSIFT_DEBUG"))
    try:
        with _stopping_on_signals(), warnings.catch_warnings():
            if not debugging and not sys.warnoptions:
                warnings.simplefilter("ignore")  # other libraries' warnings are for programmers
            _build_app(arguments[0] if arguments else "")(arguments, prog_name="skysift")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        if debugging and not isinstance(error, skysift.SkysiftError):
            raise
        complain(f"error: {describe(error)}")
        return FAILED
    return 0


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Make Ctrl-C dependable, and treat as Ctrl-C the SIGTERM with which a queue pre-empts."""

    def on_unraisable(event: Any) -> None:
        # Python drops an exception that is raised in a finalizer or a callback from C.
        if event.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGTERM]).start()
        else:
            earlier_hook(event)

    earlier_hook, sys.unraisablehook = sys.unraisablehook, on_unraisable
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
        sys.unraisablehook = earlier_hook


def _build_app(wanted: str) -> typer.Typer:
    app = make_app("Sift astronomical surveys with neural networks.")
    app.callback()(_options)
    for name, summary in _COMMANDS.items():
        if name != wanted:
            app.command(name, help=summary)(lambda: None)
        elif name == "demo":
            app.command(name)(importlib.import_module("skysift.cli.demo").demo)
        else:
            app.add_typer(importlib.import_module(f"skysift.cli.{name}").app, name=name)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"skysift {skysift.__version__}")
        raise typer.Exit


def _options(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Declare the options that come before a job's name."""
