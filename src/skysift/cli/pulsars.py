"""`skysift pulsars`: rank, features, train and evaluate."""

from pathlib import Path
from typing import Annotated

import typer

from skysift.cli import common

app = common.make_app("Rank the candidates of a pulsar search.")

Catalogue = Annotated[
    Path | None,
    typer.Option(
        "--catalogue", metavar="FILE", help="Name known pulsars, from psrcat.db or a table."
    ),
]
Radius = Annotated[
    float | None,
    typer.Option(
        metavar="DEGREES", help="Look this far for known pulsars. By default, as the beam sees."
    ),
]
Top = Annotated[
    int, typer.Option(metavar="N", min=1, max=2000, help="Show this many in the report.")
]
Definitions = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="What a table's features mean: htru2, medlat, presto, lotaas1, psrfits, binned or "
        "custom. By default the table shows it.",
    ),
]
Method = Annotated[str, typer.Option(metavar="NAME", help="ensemble, or the paper's gmo-snn.")]
MaxFalseRate = Annotated[
    float | None,
    typer.Option(metavar="FRACTION", help="Select at most this share of the non-pulsars."),
]
MinRecall = Annotated[
    float | None,
    typer.Option(metavar="FRACTION", help="Select at least this share of the pulsars."),
]
Epochs = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Train gmo-snn this long. By default 100.")
]

_RANK_COLUMNS = ["id", "probability", "period", "dm", "snr", "known_source", "harmonic", "group"]


@app.command()
def rank(
    inputs: common.Inputs,
    output: common.Output = None,
    catalogue: Catalogue = None,
    radius: Radius = None,
    model: common.Model = None,
    definitions: Definitions = None,
    report: common.ReportPath = None,
    top: Top = 200,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Put the likeliest pulsars first, from .pfd, .phcx or PSRFITS files, or feature tables."""
    with common.Command(
        output=output,
        report=report,
        jobs=jobs,
        scheduler=scheduler,
        overwrite=overwrite,
        quiet=quiet,
    ) as command:
        from skysift import pulsars

        outcome = command.run(
            pulsars.plan_rank(
                inputs, model=model, catalogue=catalogue, radius=radius, definitions=definitions
            )
        )
        table, totals = outcome.table, outcome.totals
        shown = [name for name in _RANK_COLUMNS if catalogue or name != "known_source"]
        command.show(table, [*shown, "flag"] if totals["flagged"] else shown, rows=outcome.rows)
        summary = f"{totals['selected']:,} of {outcome.rows:,} selected as likely pulsars"
        summary += f", {totals['known']:,} of them known" if catalogue else ""
        command.say(summary + (f"; {totals['flagged']:,} flagged" if totals["flagged"] else ""))
        if report:
            from skysift.pulsars.page import ranking_report

            command.save_report(lambda: ranking_report(table, outcome.rows, totals, top))


@app.command()
def features(
    inputs: common.Inputs,
    output: common.Output = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Compute the 8 features of Lyon et al. and the 22 of Bates and Thornton."""
    with common.Command(
        output=output, jobs=jobs, scheduler=scheduler, overwrite=overwrite, quiet=quiet
    ) as command:
        from skysift.pulsars import plan_features
        from skysift.pulsars.definitions import LYON

        outcome = command.run(plan_features(inputs))
        title = "Lyon's 8 features; -o TABLE writes all 30"
        command.show(outcome.table, ["id", *LYON, "definitions"], title=title, rows=outcome.rows)


@app.command()
def train(
    inputs: common.Inputs,
    output: common.ModelOutput,
    labels: common.Labels = None,
    method: Method = "ensemble",
    max_false_rate: MaxFalseRate = None,
    min_recall: MinRecall = None,
    epochs: Epochs = None,
    definitions: Definitions = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Train a model on labelled feature tables, or adapt the shipped one to labelled files."""
    with common.Command(output=output, jobs=jobs, overwrite=overwrite, quiet=quiet) as command:
        from skysift import pulsars

        model = pulsars.train(
            inputs,
            labels=labels,
            method=method,
            max_false_rate=max_false_rate,
            min_recall=min_recall,
            epochs=epochs,
            definitions=definitions,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            checkpoints=command.checkpoints,
        )
        command.save_model(model.to_file())
        seen, scores = model.trained_on, model.scores
        command.say(
            f"Trained on {seen['candidates']:,} candidates, {seen['pulsars']:,} of them pulsars "
            f"(definitions: {model.definitions})."
        )
        if model.definitions != "folds":
            command.say(f"Features: {', '.join(model.features)}")
        command.say(
            f"On held-out rows: average precision {scores['average_precision']:.3f}; at the "
            f"threshold of {model.threshold:.3g}, recall {scores['recall']:.1%} and "
            f"{scores['false_positive_rate']:.2%} false positives."
        )


@app.command()
def evaluate(
    inputs: common.Inputs,
    output: common.Output = None,
    model: common.Model = None,
    labels: common.Labels = None,
    definitions: Definitions = None,
    report: common.ReportPath = None,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
) -> None:
    """Measure a model on labelled candidates that it was not trained on."""
    with common.Command(
        output=output, report=report, jobs=jobs, overwrite=overwrite, quiet=quiet, writes="table"
    ) as command:
        from skysift import pulsars

        result = pulsars.evaluate(
            inputs,
            model=model,
            labels=labels,
            definitions=definitions,
            jobs=jobs,
            scheduler=scheduler,
        )
        command.show(result.to_table())
        command.save_table(result.to_table())
        if report:
            from skysift.pulsars.page import evaluation_report

            command.save_report(lambda: evaluation_report(result))
