"""`skysift atlas`: train a map, place sources on it, explore it and evaluate it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from skysift.cli import common

app = common.make_app("Sort spectra on a self-organising map, and find the odd ones.")

Map = Annotated[
    Path, typer.Option("--model", metavar="FILE", help="The map, from 'skysift atlas train'.")
]
Size = Annotated[
    str | None,
    typer.Option(
        metavar="N|ROWSxCOLS", help="Units a side. By default it suits the number of sources."
    ),
]
Band = Annotated[Literal["both", "bp", "rp"], typer.Option(help="Gaia's photometers to use.")]


@app.command()
def train(
    inputs: common.Inputs,
    output: common.ModelOutput,
    labels: common.Labels = None,
    size: Size = None,
    topology: Annotated[
        Literal["rectangular", "hexagonal"], typer.Option(help="The grid of units.")
    ] = "rectangular",
    method: Annotated[
        Literal["batch", "online"], typer.Option(help="online is Kohonen's rule, a row at a time.")
    ] = "batch",
    representation: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="coefficients, flux, pca, pca-N, fourier, wavelet-aN, wavelet-dN or regions. "
            "By default the best for such data.",
        ),
    ] = None,
    band: Band = "both",
    unsupervised: Annotated[
        bool, typer.Option("--unsupervised", help="Let labels name the units, but not shape them.")
    ] = False,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Passes over all sources.")
    ] = None,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Train a map of BP/RP spectra, other spectra, or a table of features."""
    with common.Command(
        output=output, report=report, jobs=jobs, overwrite=overwrite, quiet=quiet
    ) as command:
        from skysift import atlas

        trained = atlas.train(
            inputs,
            labels=labels,
            size=size,
            topology=topology,
            method=method,
            representation=representation,
            band=band,
            supervised=not unsupervised,
            epochs=epochs,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            checkpoints=command.checkpoints,
        )
        command.save_model(trained.to_file())
        for name, fact in trained.facts.items():
            command.say(f"{name}: {fact}")
        for name, score in trained.scores.items():
            held_out = " (of a map that was not shown 30% of them)" * name.endswith("accuracy")
            command.say(f"{name.replace('_', ' ')}: {score:.3f}{held_out}")
        if report:
            from skysift.atlas.reports import training_report

            command.save_report(lambda: training_report(trained))


@app.command()
def place(
    inputs: common.Inputs,
    model: Map,
    output: common.Output = None,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Give each source its unit, a label and an outlier score."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
        writes="table",
    ) as command:
        from skysift.atlas import Atlas, plan_place
        from skysift.atlas.placing import Overview, note_empty

        trained = Atlas.load(model)
        overview = Overview(trained.grid)
        outcome = command.run(replace(plan_place(inputs, trained), tally=overview.tally))
        placed = int(outcome.totals["placed"])
        note_empty(outcome.rows - placed, outcome.rows)
        labels = ["label", "purity"] if trained.classes else []
        columns = ["id", "row", "col", "distance", "outlier_score", *labels, "flag"]
        command.show(
            overview.strangest, columns, title="Strangest first", rows=outcome.rows, max_rows=20
        )
        if placed:
            command.say(
                f"Placed {placed:,}; outliers: {outcome.totals['outliers']:,.0f}. "
                f"Quantisation error {outcome.totals['distance'] / placed:.3f}, "
                f"topographic error {outcome.totals['torn'] / placed:.3f}."
            )
        if report:
            from skysift.atlas.reports import placement_report

            command.save_report(lambda: placement_report(trained, overview, outcome.totals))


@app.command()
def explore(
    inputs: common.Inputs,
    model: Map,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="PAGE.html", help="Write the page.")
    ],
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Write one self-contained page on which to browse the map and its sources."""
    with common.Command(output=output, jobs=jobs, overwrite=overwrite, quiet=quiet) as command:
        from skysift.atlas import explorer

        explorer.check_page_name(output)
        exploration = explorer.explore(inputs, model, jobs=jobs, scheduler=scheduler)
        exploration.save(output, overwrite=overwrite)
        command.note(f"Wrote {len(exploration.placements):,} sources to {output}")


@app.command()
def evaluate(
    inputs: common.Inputs,
    output: common.Output = None,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Measure this map. Without it, compare the representations."
        ),
    ] = None,
    labels: common.Labels = None,
    size: Size = None,
    band: Band = "both",
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Give the confusion matrix, and the quantisation and topographic errors."""
    with common.Command(
        output=output, report=report, jobs=jobs, overwrite=overwrite, quiet=quiet, writes="table"
    ) as command:
        from skysift import atlas
        from skysift.cli.terminal import print_table

        evaluation = atlas.evaluate(
            inputs,
            model,
            labels=labels,
            size=size,
            band=band,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
        )
        table = evaluation.to_table()
        command.save_table(table)
        command.show(table)
        if evaluation.best.confusion.any() and not (quiet and output):  # a CSV cannot hold it
            title = f"\nLabels given by the map of {evaluation.best.atlas.representation}"
            print_table(evaluation.best.confusion_table(), title=title, max_rows=101)
        if report:
            from skysift.atlas.reports import evaluation_report

            command.save_report(lambda: evaluation_report(evaluation))
