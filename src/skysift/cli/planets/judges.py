"""`skysift planets simulate`, `train` and `evaluate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from skysift.cli import common
from skysift.core.errors import InputError

Preset = Annotated[
    Literal["survey", "thesis"], typer.Option(help="Realistic stars, or those of Nieto (2020).")
]
Stars = Annotated[int, typer.Option(metavar="N", min=1, help="How many stars to simulate.")]
Calendars = Annotated[
    list[str] | None,
    typer.Option(metavar="INPUT", help="Use the dates and errors of these velocities. Repeatable."),
]


def simulate(
    output: common.Output = None,
    preset: Preset = "survey",
    stars: Stars = 100,
    calendars: Calendars = None,
    truth: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="Write the truth here.  [default: NAME.truth.EXT]"),
    ] = None,
    peaks: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="Write the thesis's labelled periodograms here.  [default: NAME.peaks.EXT]",
        ),
    ] = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Simulate stars: a table of velocities that `search` reads, and one of the truth."""
    paths = {"velocities": output, "truth": truth or _beside(output, "truth")}
    if peaks or (output and preset == "thesis"):
        paths["peaks"] = peaks or _beside(output, "peaks")

    def writing(path: Path | None) -> common.Command:
        return common.Command(
            output=path,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            quiet=quiet,
            writes="table",
        )

    with ExitStack() as stack:
        commands: dict[Any, common.Command] = {
            part: stack.enter_context(writing(path))
            for part, path in paths.items()
            if path or part == "truth"
        }
        from skysift.planets.simulating import plan_simulate

        named = [path.resolve() for path in paths.values() if path]
        if len(set(named)) < len(named):
            raise InputError("--output, --truth and --peaks must name different files")
        batches = {
            part: plan_simulate(stars, preset=preset, calendars=calendars, seed=seed, part=part)
            for part in commands
        }
        # Held until all are finished, so that the same command continues after a stop in between.
        tables = {
            part: commands[part].run(batch, hold=True).table for part, batch in batches.items()
        }
        commands["truth"].show(tables["truth"], ["star", "companions", "period", "k", "ecc"])


def _beside(output: Path | None, name: str) -> Path | None:
    return output.with_suffix(f".{name}{output.suffix}") if output else None


def train(
    output: common.ModelOutput,
    preset: Preset = "survey",
    judge: Annotated[
        Literal["neural", "cnn"], typer.Option(help="Our network, or the thesis's on its preset.")
    ] = "neural",
    stars: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="By default as many as for the shipped judge."),
    ] = None,
    calendars: Calendars = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Train a judge on simulated stars."""
    with common.Command(
        output=output, jobs=jobs, scheduler=scheduler, overwrite=overwrite, quiet=quiet
    ) as command:
        from skysift import planets

        model = planets.train(
            preset=preset,
            judge=judge,
            stars=stars,
            calendars=calendars,
            seed=seed,
            checkpoints=command.checkpoints,
            jobs=jobs,
            scheduler=scheduler,
        )
        command.save_model(model)
        command.say(
            ", ".join(
                f"{name.replace('_', ' ')} {score:.3f}" for name, score in model.scores.items()
            )
        )


def evaluate(
    output: common.Output = None,
    preset: Preset = "survey",
    stars: Stars = 5000,
    recall: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Compare the judges here. By default at the FAP's."),
    ] = None,
    calendars: Calendars = None,
    model: common.Model = None,
    report: common.ReportPath = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Compare the judges on fresh simulated stars."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
        writes="table",
    ) as command:
        from skysift import planets

        evaluation = planets.evaluate(
            preset=preset,
            stars=stars,
            recall=recall,
            calendars=calendars,
            model=model,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
        )
        table = evaluation.to_table()
        command.show(table, table.colnames[:6], title="Every judge at the same recall")
        command.show(table, ["judge", *table.colnames[-2:]], title="The whole search")
        command.save_report(evaluation.report)
        command.save_table(table)
