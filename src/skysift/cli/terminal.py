"""Tables on the terminal."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table as Grid
from rich.text import Text

from skysift.cli.common import printable
from skysift.core.cells import format_column, format_unit, is_numeric

if TYPE_CHECKING:
    from astropy.table import Table


def print_table(
    table: Table,
    columns: Sequence[str] | None = None,
    *,
    title: str = "",
    rows: int | None = None,
    max_rows: int = 40,
) -> None:
    """Print the top of a table, each column in its own `format` and under its unit.

    Those of `columns` that the table lacks are left out.
    """
    top = table[:max_rows]
    shown = [top[name] for name in columns or top.colnames if name in top.colnames]
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    texts = [[printable(cell) for cell in format_column(column)] for column in shown]
    for column, cells in zip(shown, texts, strict=True):
        heading = Text(printable(column.info.name))
        if unit := format_unit(column):
            heading.append(f"\n{unit}", style="dim not bold")
        is_short = max(map(len, cells), default=0) <= 20
        justify: JustifyMethod = "right" if is_numeric(column) else "left"
        grid.add_column(heading, justify=justify, no_wrap=is_short, overflow="fold")
    for row in zip(*texts, strict=True):
        grid.add_row(*map(Text, row))

    # Lines that go to a file or a pipe are never wrapped.
    console = Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)
    if title:
        console.print(Text(printable(title), style="bold"))
    with console.capture() as capture:
        console.print(grid)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))
    hidden = (len(table) if rows is None else rows) - len(top)
    if hidden > 0:
        console.print(f"and {hidden:,} more rows; -o TABLE writes them all", style="dim")
