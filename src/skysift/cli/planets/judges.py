"""`skysift planets simulate` and `train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from skysift.cli import common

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
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Simulate stars: a table of velocities that `search` reads, and one of the truth."""
    truth = truth or (output.with_suffix(f".truth{output.suffix}") if output else None)

    def writing(path: Path | None) -> common.Command:
        return common.Command(
            output=path,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            quiet=quiet,
            writes="table",
        )

    with writing(output) as velocities, writing(truth) as parameters:
        from skysift.planets.simulating import plan_simulate

        if output:
            velocities.run(plan_simulate(stars, preset=preset, calendars=calendars, seed=seed))
        outcome = parameters.run(
            plan_simulate(stars, preset=preset, calendars=calendars, seed=seed, truth=True)
        )
        parameters.show(outcome.table, ["star", "companions", "period", "k", "ecc"])


def train(
    output: common.ModelOutput,
    preset: Preset = "survey",
    stars: Stars = 60_000,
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
