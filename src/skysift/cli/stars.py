"""`skysift stars`: estimate, train and evaluate."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skysift.cli import common

if TYPE_CHECKING:
    from skysift.core.report import Report
    from skysift.stars import Evaluation, Training

app = common.make_app("Estimate Teff, log g and metallicity from spectra.")

_PICTURED = 12
_DOUBTS_SHOWN = 20


class Method(StrEnum):
    """The ways to train."""

    ENSEMBLE = "ensemble"
    SAE = "sae"
    ROUTED = "routed"


@app.command()
def estimate(
    inputs: common.Inputs,
    output: common.Output = None,
    model: common.Model = None,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Estimate the parameters of each spectrum, optical or Gaia RVS, with errors and a flag."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
        writes="table",
    ) as command:
        from skysift.stars.estimation import find_spectra, plan_estimate

        batch = plan_estimate(inputs, model=model)
        outcome = command.run(batch)
        table, flagged = outcome.table, int(outcome.totals["flagged"])
        command.show(table, [name for name in table.colnames if name not in {"library", "caveat"}])
        command.say(f"{outcome.rows:,} estimated, {flagged:,} flagged.")
        for caveat in sorted(set(table["caveat"].tolist()) - {""}):
            command.say(caveat)

        def page() -> Report:
            from skysift.stars.report import estimates_report

            pictured = find_spectra(batch, table["id"][table["flag"] != ""][:_PICTURED].tolist())
            return estimates_report(
                table,
                rows=outcome.rows,
                flagged=flagged,
                pictured=pictured,
                failures=outcome.failures,
            )

        command.save_report(page)


@app.command()
def train(
    inputs: common.Inputs,
    output: common.ModelOutput,
    labels: common.Labels = None,
    method: Annotated[
        Method | None,
        typer.Option(help="ensemble (the default), sae (Pan & Li) or routed (Arcay et al.)."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Fine-tune this model, or the shipped optical or rvs."),
    ] = None,
    effort: Annotated[float, typer.Option(metavar="X", help="Train X times as long.")] = 1.0,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    seed: common.Seed = 0,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Train a model on spectra labelled with teff, logg, feh and optionally alpha_fe."""
    with common.Command(
        output=output, report=report, jobs=jobs, overwrite=overwrite, quiet=quiet
    ) as command:
        from skysift import stars

        training = stars.train(
            inputs,
            labels=labels,
            method=method and method.value,
            model=model,
            effort=effort,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            checkpoints=command.checkpoints,
        )
        command.save_model(training.model)
        if not quiet:
            _print_training(training)
        command.save_report(lambda: _page(training.validation, "Training", training))


@app.command()
def evaluate(
    inputs: common.Inputs,
    output: common.Output = None,
    labels: common.Labels = None,
    model: common.Model = None,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Compare estimates with known labels: overall, by S/N and by parameter."""
    with common.Command(
        output=output, report=report, jobs=jobs, overwrite=overwrite, quiet=quiet, writes="table"
    ) as command:
        from skysift import stars

        evaluation = stars.evaluate(
            inputs, labels=labels, model=model, jobs=jobs, scheduler=scheduler
        )
        table, flag = evaluation.to_table(), evaluation.estimates.flag
        command.show(table, title="Errors in K and dex", max_rows=len(table))
        command.save_table(table)
        command.say(f"{(flag != '').sum():,} of {len(flag):,} spectra are flagged, and count too.")
        command.save_report(lambda: _page(evaluation, "Evaluation"))


def _print_training(training: Training) -> None:
    from skysift.cli.terminal import print_table

    if training.choices is not None:
        print_table(training.choices, title="Representations: mean absolute error in the trial")
    table = training.to_table()
    print_table(table[table["subset"] == "all"], title="Errors on stars kept out, in K and dex")
    if len(doubts := training.validation.doubts()):
        print_table(doubts[:_DOUBTS_SHOWN], title=f"Labels in doubt: {len(doubts):,}")
    if len(doubts) > _DOUBTS_SHOWN:
        print("These are the worst; --report PAGE.html lists them all.")


def _page(evaluation: Evaluation, title: str, training: Training | None = None) -> Report:
    from skysift.stars.report import evaluation_report

    if training is None:
        return evaluation_report(evaluation, title)
    subtitle = "Each star is estimated by networks that were not trained on it."
    return evaluation_report(evaluation, title, subtitle, training.choices)
