"""`skysift planets search`."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from skysift.cli import common
from skysift.cli.planets import options

if TYPE_CHECKING:
    from astropy.table import Table

    from skysift.core.report import Report

ROWS_REPORTED = 5000
_STARS_DESCRIBED = 5
_ROWS_SHOWN = 40


def search(
    inputs: common.Inputs,
    output: common.Output = None,
    judge: options.Judge = "neural",
    min_period: options.MinPeriod = 0.5,
    known: options.Known = None,
    stellar_mass: options.StellarMass = None,
    max_fap: options.MaxFap = None,
    fap_draws: Annotated[
        int, typer.Option(metavar="N", help="Add a Monte Carlo FAP from this many shuffles.")
    ] = 0,
    combine: options.Combine = False,
    rv_unit: options.RvUnit = None,
    time_offset: options.TimeOffset = None,
    columns: options.Columns = None,
    model: common.Model = None,
    report: common.ReportPath = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Find the signals in radial velocities, and say which are planets and why."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
    ) as command:
        from skysift.planets.read import ReadOptions
        from skysift.planets.results import SearchResult
        from skysift.planets.searching import make_searcher, plan_search

        searcher = make_searcher(
            judge=judge,
            min_period=min_period,
            known=known or (),
            stellar_mass=stellar_mass,
            max_fap=max_fap,
            fap_draws=fap_draws,
            model=model,
            seed=seed,
        )
        batch = plan_search(
            inputs, searcher, ReadOptions(rv_unit, time_offset, columns), combine=combine
        )
        outcome = command.run(replace(batch, kept_rows=ROWS_REPORTED), keep=report is not None)
        say_what_was_read(command, outcome.table)
        show_signals(command, outcome.table)
        command.say(_count(outcome.totals))
        result = SearchResult.join(outcome.results, outcome.failures, batch.settings)
        command.save_report(lambda: own_up(result.report(), len(result.signals), outcome.rows))


def say_what_was_read(command: common.Command, table: Table) -> None:
    """Give the columns and units taken from each file, and every loss of rows."""
    stars = dict.fromkeys(zip(table["source"], table["star"], table["notes"], strict=True))
    if len(stars) <= _STARS_DESCRIBED:
        for _, star, notes in stars:
            command.note(f"{star}: {notes}")
        return
    by_file = {source: notes for source, _, notes in reversed(stars)}
    for source, notes in [*by_file.items()][::-1][:_STARS_DESCRIBED]:
        command.note(f"{source}: " + "; ".join(n for n in notes.split("; ") if "dropped" not in n))
    if len(by_file) > _STARS_DESCRIBED:
        command.note("The column 'notes' says what was read from the other files.")
    losses = [
        f"{star}: {n}" for _, star, notes in stars for n in notes.split("; ") if "dropped" in n
    ]
    for loss in losses[:_STARS_DESCRIBED]:
        command.note(loss)
    if len(losses) > _STARS_DESCRIBED:
        command.note(
            f"The column 'notes' lists {len(losses) - _STARS_DESCRIBED:,} more losses of rows."
        )


def show_signals(command: common.Command, table: Table) -> None:
    """Print the signals of a few stars, or the best of a survey's."""
    if command.output:
        return
    import numpy as np

    from skysift.planets.wording import columns_that_fit, readable_table

    stars = len(set(table["star"]))
    if stars > _STARS_DESCRIBED:
        found = np.isin(table["verdict"], ["planet", "candidate", "binary"])
        table = table[found] if found.any() else table
    readable = readable_table(table)[:_ROWS_SHOWN]
    title = readable["star"][0] if stars == 1 else ""
    readable.remove_columns(["star"] if stars == 1 else [])
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    if "reason" in columns_that_fit(readable, width):
        command.show(readable, title=title, rows=len(table), max_rows=_ROWS_SHOWN)
        return
    # A narrow terminal gets the reasons below the table.
    readable.add_column(np.arange(1, len(readable) + 1), 0, "#")
    names = columns_that_fit(readable, width)
    command.show(readable, names, title=title, rows=len(table), max_rows=_ROWS_SHOWN)
    reasons = (
        textwrap.fill(f"{number:<2} {reason}", width, subsequent_indent="   ")
        for number, reason in readable.iterrows("#", "reason")
    )
    command.say("\n".join(["", *reasons, ""]))


def own_up(report: Report, rows_shown: int, rows: int) -> Report:
    """Say on a report if it covers only the top of a long table."""
    if rows_shown >= rows:
        return report
    return replace(
        report, subtitle=f"Only the stars behind the first {rows_shown:,} of {rows:,} rows."
    )


def _count(totals: Mapping[str, float]) -> str:
    from skysift.planets.judging.signal import Verdict

    counts = [f"{totals[verdict]:,.0f} {verdict}" for verdict in Verdict if totals.get(verdict)]
    return "Verdicts: " + ", ".join(counts)
