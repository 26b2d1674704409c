"""`skysift planets limits`."""

from dataclasses import replace
from typing import Annotated

import typer

from skysift.cli import common
from skysift.cli.planets import options
from skysift.cli.planets.search import ROWS_REPORTED, own_up, say_what_was_read

_ROWS_PER_STAR = 15


def limits(
    inputs: common.Inputs,
    output: common.Output = None,
    injections: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many planets to try on each star. By default 50-280."),
    ] = None,
    ecc: Annotated[float, typer.Option(metavar="E", help="Their eccentricity.")] = 0.0,
    judge: options.Judge = "neural",
    min_period: options.MinPeriod = 0.5,
    max_period: Annotated[
        float | None, typer.Option(metavar="DAYS", help="The longest period. By default the span.")
    ] = None,
    known: options.Known = None,
    stellar_mass: options.StellarMass = None,
    max_fap: options.MaxFap = None,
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
    """Say which planets the search could have missed, by injecting some."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
    ) as command:
        from skysift.planets.limiting import plan_limits
        from skysift.planets.read import ReadOptions
        from skysift.planets.searching import make_searcher
        from skysift.planets.sensitivity.results import Limits
        from skysift.planets.wording import readable_limits

        searcher = make_searcher(
            judge=judge,
            min_period=min_period,
            max_period=max_period,
            known=known or (),
            stellar_mass=stellar_mass,
            max_fap=max_fap,
            model=model,
            seed=seed,
        )
        reading = ReadOptions(rv_unit, time_offset, columns)
        batch = plan_limits(
            inputs, searcher, reading, injections=injections, ecc=ecc, combine=combine
        )
        outcome = command.run(replace(batch, kept_rows=ROWS_REPORTED), keep=report is not None)
        say_what_was_read(command, outcome.table)
        result = Limits.join(outcome.results, outcome.failures, batch.settings)
        for star in () if output else result.stars:
            table = readable_limits(star.to_table())
            # Every few periods, and all that have no limit.
            step = len(table) // _ROWS_PER_STAR
            rows = [row % step == 0 or bool(flag) for row, flag in enumerate(star.flag)]
            command.show(table[rows], table.colnames[1:], title=star.star, max_rows=len(table))
        if not output:
            command.say(
                "Planets of k_limit are recovered 90% of the time, and of k_half, half the time.\n"
                "-o TABLE writes every period."
            )
        reported = sum(len(star.period) for star in result.stars)
        command.save_report(lambda: own_up(result.report(), reported, outcome.rows))
