"""`skysift demo`."""

from __future__ import annotations

import os
import textwrap
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skysift.cli import common
from skysift.core.files import whole_file

if TYPE_CHECKING:
    from skysift.core.report import Report

_NAME = "skysift-demo"


def demo(
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="PAGE.html",
            help=f"Write the page here, or as .pdf or .png its figure.  [default: {_NAME}.html]",
        ),
    ] = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Simulate a star, search it, and show the result beside the truth."""
    with common.Command(report=report, overwrite=overwrite, quiet=quiet) as command:
        from skysift import planets

        shown = planets.demo(seed)
        command.say(textwrap.fill(shown.describe(), 78) + "\n")
        command.show(shown.to_table())
        command.save_report(shown.report)
        path = report or _save_harmlessly(shown.report())
        command.say(f"\nOpen {path} to see the evidence.")
        command.say("For your own velocities: skysift planets search FILE --report star.html")


def _save_harmlessly(report: Report) -> Path:
    """Take the first name that is free, or that already holds this very page."""
    page = report.to_html().encode()
    names = (Path(f"{_NAME}{f'-{number}' * (number > 1)}.html") for number in count(1))
    path = next(path for path in names if not os.path.lexists(path) or _holds(path, page))
    if not path.exists():
        with whole_file(path) as file:
            file.write(page)
    return path


def _holds(path: Path, page: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(page) and path.read_bytes() == page
