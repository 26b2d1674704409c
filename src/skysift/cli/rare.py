"""`skysift rare`."""

from pathlib import Path
from typing import Annotated

import typer

from skysift.cli import common

app = common.make_app("Find white dwarf + M dwarf binaries, or any rare class, among spectra.")

Prevalence = Annotated[
    float,
    typer.Option(metavar="SHARE", help="The share of the class that the probabilities assume."),
]


@app.command()
def find(
    inputs: common.Inputs,
    output: common.Output = None,
    model: common.Model = None,
    prevalence: Prevalence = 0.001,
    catalogue: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of known objects, with ra and dec."),
    ] = None,
    radius: Annotated[
        float, typer.Option(metavar="ARCSEC", help="Match the catalogue within this.")
    ] = 3.0,
    fit: Annotated[bool, typer.Option(help="Fit the two stars of each candidate.")] = True,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Rank spectra by their probability of belonging to the class."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
    ) as command:
        from skysift.rare.finding import gather, plan_find
        from skysift.rare.results import SUMMARY_COLUMNS

        batch = plan_find(
            inputs, model=model, prevalence=prevalence, catalogue=catalogue, radius=radius, fit=fit
        )
        outcome = command.run(batch, keep=report is not None)
        totals = outcome.totals
        command.show(outcome.table, SUMMARY_COLUMNS, rows=outcome.rows, max_rows=20)
        unplaced = totals["no_position"]
        unchecked = f", and {unplaced:,.0f} with no position to check" if unplaced else ""
        new = f" ({totals['new']:,.0f} not in the catalogue{unchecked})" if catalogue else ""
        command.say(
            f"Spectra: {outcome.rows:,}. Flagged: {totals['flagged']:,.0f}. "
            f"Candidates for {batch.settings['target']}: {totals['candidates']:,.0f}{new}, "
            f"of which {totals['expected_false']:.2f} should be false at a prevalence of "
            f"{prevalence:g}."
        )
        if report:
            from skysift.rare.report import findings_report

            command.save_report(lambda: findings_report(gather(outcome), outcome.rows, totals))


@app.command()
def train(
    inputs: common.Inputs,
    output: common.ModelOutput,
    target: Annotated[str, typer.Option(metavar="LABEL", help="The class to find.")] = "wdms",
    labels: common.Labels = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="network (the optical default), kernel (the BP/RP default) or rbf."
        ),
    ] = None,
    beta: Annotated[
        float, typer.Option(metavar="X", help="For rbf, the centre criterion's factor, up to 1.")
    ] = 1.0,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Learn a class from labelled optical or Gaia BP/RP spectra."""
    with common.Command(
        output=output, jobs=jobs, scheduler=scheduler, overwrite=overwrite, quiet=quiet
    ) as command:
        from skysift import rare

        model = rare.train(
            inputs,
            target=target,
            labels=labels,
            method=method,
            beta=beta,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            checkpoints=command.checkpoints,
        )
        command.save_model(model.to_file())
        counts = model.trained_on["spectra"]
        command.say(
            f"Trained on {sum(counts.values()):,} spectra, {counts[model.target]:,} of them "
            f"{model.target}. Cross-validated: average precision "
            f"{model.scores['average_precision']:.3f}, AUC {model.scores['auc']:.3f}."
        )
        command.note(
            "Give 'find' the class's share of the spectra that you search as --prevalence "
            f"(here it is {model.calibration.prevalence:.2g}; the default is 0.001)."
        )


@app.command()
def evaluate(
    inputs: common.Inputs,
    output: common.Output = None,
    model: common.Model = None,
    labels: common.Labels = None,
    prevalence: Prevalence = 0.001,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Score labelled spectra, class by class."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
        writes="table",
    ) as command:
        from skysift import rare

        result = rare.evaluate(
            inputs,
            model=model,
            labels=labels,
            prevalence=prevalence,
            jobs=jobs,
            scheduler=scheduler,
        )
        table = result.to_table()
        command.show(table)
        scores = (f"{name.replace('_', ' ')} {value:.4f}" for name, value in result.scores.items())
        command.say(f"For {result.target}: {', '.join(scores)}.")
        command.save_table(table)
        if report:
            from skysift.rare.report import evaluation_report

            command.save_report(lambda: evaluation_report(result))
