"""`train` and `evaluate`: the two commands that take labelled candidates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.core.batch import Batch
from skysift.core.errors import InputError, note
from skysift.core.files import PathLike
from skysift.core.inputs import Source
from skysift.core.workers import Scheduler
from skysift.pulsars import sources
from skysift.pulsars.candidate import Array
from skysift.pulsars.definitions import FOLDS, check_name
from skysift.pulsars.models.classifier import Classifier
from skysift.pulsars.models.decisions import calibrated, metrics
from skysift.pulsars.ranking import Judge, ModelLike
from skysift.pulsars.rows import FeatureRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHODS = ("ensemble", "gmo-snn")
_FEWEST_OF_A_CLASS = 3


@dataclass(frozen=True)
class Evaluation:
    """How a model did on labelled candidates.

    Attributes
    ----------
    probability
        NaN for a labelled file that could not be read: if it is a pulsar, that is a miss.
    selected
        Whether the probability reached the model's threshold.
    """

    is_pulsar: NDArray[np.bool_] = field(repr=False)
    probability: Array = field(repr=False)
    selected: NDArray[np.bool_] = field(repr=False)

    @property
    def metrics(self) -> Mapping[str, float]:
        """The paper's six, average precision, and recall at 1% and 0.1% false positives."""
        return metrics(self.is_pulsar, self.probability, self.selected)

    def to_table(self) -> Table:
        """Return one row: the counts, then the metrics."""
        counts = {"candidates": len(self.is_pulsar), "pulsars": int(self.is_pulsar.sum())}
        return Table(rows=[{**counts, **self.metrics}])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw precision against recall."""
        from skysift.pulsars.plots import plot_precision_recall

        return plot_precision_recall(self.is_pulsar, self.probability, self.selected, ax)


def train(
    inputs: object,
    *,
    labels: PathLike | Table | None = None,
    method: str = "ensemble",
    max_false_rate: float | None = None,
    min_recall: float | None = None,
    epochs: int | None = None,
    definitions: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoints: Path | None = None,
) -> Classifier:
    """Train a calibrated classifier on labelled feature tables or candidate files.

    Parameters
    ----------
    inputs
        As for `rank`. Candidates without a label are left out.
    labels
        A table of `id` and `label`, such as the report exports, in place of the inputs' own.
    method
        "ensemble", which on candidate files adapts the shipped model; or the paper's "gmo-snn".
    max_false_rate, min_recall
        Set the threshold by one of these fractions, as measured on held-out rows. By default it
        is a probability of 0.5.
    epochs
        For "gmo-snn"; by default 100.
    checkpoints
        A folder from which an interrupted training continues.
    """
    _check_settings(method, max_false_rate, min_recall, epochs)
    reader = sources.Reader(
        "evidence" if method == "ensemble" else "all", definitions and check_name(definitions)
    )
    parts, _ = _labelled("pulsars train", inputs, labels, reader, jobs, scheduler)
    if len({part.definitions == FOLDS for part in parts}) > 1:
        raise InputError("train on candidate files or on feature tables, not on both at once")
    rows = FeatureRows.join(parts)
    pulsars = int(np.sum(rows.labels == 1))
    if min(pulsars, len(rows) - pulsars) < _FEWEST_OF_A_CLASS:
        raise InputError(
            f"{pulsars:,} candidates are labelled as pulsars and {len(rows) - pulsars:,} as not; "
            f"training needs at least {_FEWEST_OF_A_CLASS} of each"
        )

    slope = None
    if method == "gmo-snn":
        from skysift.pulsars.models.gmo_snn import Design, train_gmo_snn

        design = Design() if epochs is None else Design(epochs=epochs)
        trained = train_gmo_snn(rows, design, seed=seed, checkpoints=checkpoints)
    else:
        from skysift.pulsars.models.ensemble import adapt, train_ensemble

        if rows.definitions == FOLDS:
            shipped = Classifier.load()
            slope = shipped.calibration.slope
            trained = adapt(shipped, rows, seed=seed, checkpoints=checkpoints)
        else:
            trained = train_ensemble(rows, seed=seed, checkpoints=checkpoints)
    classifier, held_out = trained
    rates = {"max_false_rate": max_false_rate, "min_recall": min_recall}
    return calibrated(classifier, rows.labels, held_out, slope=slope, **rates)


def evaluate(
    inputs: object,
    *,
    model: ModelLike = None,
    labels: PathLike | Table | None = None,
    definitions: str | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Evaluation:
    """Measure a model on labelled candidates that it was not trained on. See `train`."""
    judge = Judge.load(model)
    reader = judge.reader(definitions)
    parts, unread = _labelled("pulsars evaluate", inputs, labels, reader, jobs, scheduler)
    scored = [judge.score(rows) for rows in FeatureRows.runs(parts)]
    return Evaluation(
        is_pulsar=np.concatenate([*(part.labels for part in parts), unread]) == 1,
        probability=np.concatenate([*(t["probability"].data for t in scored), unread * np.nan]),
        selected=np.concatenate(
            [*(t["selected"].data for t in scored), np.zeros(len(unread), bool)]
        ),
    )


def _check_settings(
    method: str, max_false_rate: float | None, min_recall: float | None, epochs: int | None
) -> None:
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; choose {' or '.join(METHODS)}")
    if max_false_rate is not None and min_recall is not None:
        raise InputError("one threshold cannot follow both --max-false-rate and --min-recall")
    if max_false_rate is not None and not 0 <= max_false_rate < 1:
        raise InputError(f"--max-false-rate is a fraction, such as 0.01, not {max_false_rate:g}")
    if min_recall is not None and not 0 < min_recall <= 1:
        raise InputError(f"--min-recall is a fraction, such as 0.95, not {min_recall:g}")
    if epochs is not None and method != "gmo-snn":
        raise InputError("--epochs is for --method gmo-snn; the ensemble sets its own")


def _labelled(
    command: str,
    inputs: object,
    labels: PathLike | Table | None,
    reader: sources.Reader,
    jobs: int | None,
    scheduler: Scheduler,
) -> tuple[list[FeatureRows], Array]:
    """Return the rows that have a label, and the labels of the files that could not be read."""
    from skysift.pulsars.read.labels import look_up, read_labels

    found = sources.find(inputs)
    files = [source.id for source in found if not sources.is_table(source)]
    if files and labels is None:
        raise InputError("candidate files carry no labels; give --labels, a table of id and label")
    by_id = None if labels is None else read_labels(labels)
    of_file: dict[str, float] = {}
    if by_id is not None and len(files) == len(found):
        # A survey's folder holds millions of files, and only those labelled need reading.
        of_file = dict(zip(files, look_up(by_id, files).tolist(), strict=True))
        found = [source for source in found if not np.isnan(of_file[source.id])]
    outcome = _read(command, found, reader).collect(jobs, scheduler)
    parts = [rows for chunk in outcome.results for rows in FeatureRows.runs(chunk)]
    if by_id is not None:
        ids = [name for part in parts for name in part.ids.tolist()]
        values = np.array([of_file[name] for name in ids]) if of_file else look_up(by_id, ids)
        pieces = np.split(values, np.cumsum([len(part) for part in parts])[:-1])
        parts = [replace(part, labels=piece) for part, piece in zip(parts, pieces, strict=True)]

    unlabelled = sum(int(np.isnan(part.labels).sum()) for part in parts)
    if unlabelled == sum(map(len, parts)):
        raise InputError("no row has a label; add a column called label, or give --labels")
    if unlabelled:
        note(f"left out {unlabelled:,} rows that have no label")
    unread = [of_file[failure.id] for failure in outcome.failures if failure.id in of_file]
    return [part[~np.isnan(part.labels)] for part in parts], np.array(unread)


def _read(
    command: str, found: Sequence[Source], reader: sources.Reader
) -> Batch[FeatureRows, list[FeatureRows]]:
    return Batch(
        command=command,
        sources=found,
        split=reader.split,
        read=reader.read,
        compute=list,
        chunk_size=sources.CHUNK_FILES,
    )
