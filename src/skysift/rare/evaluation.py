"""`evaluate`: how a model does on labelled spectra, class by class."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from skysift.core.batch import Batch
from skysift.core.errors import InputError, note
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler
from skysift.learn.metrics import Decisions, Ranking
from skysift.rare.examples import labels_of, spelled_as
from skysift.rare.finding import PREVALENCE, Judge, plan_find
from skysift.rare.model import AnyModel
from skysift.rare.results import THRESHOLD
from skysift.spectra import Spectra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEPT = ("probability", "log_odds", "flag")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The `label`, `probability`, `log_odds` and `flag` of each spectrum. Flagged ones count."""

    target: str
    prevalence: float
    spectra: Table

    @property
    def is_target(self) -> NDArray[np.bool_]:
        """Which spectra are labelled as the target."""
        return np.asarray(self.spectra["label"] == self.target)

    @property
    def scores(self) -> dict[str, float]:
        """Recall and false-positive rate at one half; with both classes, also the ranking's."""
        accepted = np.asarray(self.spectra["probability"]) > THRESHOLD
        decisions = Decisions.of(self.is_target, accepted)
        scores = {"recall": decisions.recall, "false_positive_rate": decisions.false_rate}
        if 0 < self.is_target.sum() < len(self.spectra):
            ranking = Ranking.of(self.is_target, self.spectra["log_odds"])
            scores |= {"average_precision": ranking.average_precision, "auc": ranking.auc}
        return {name: value for name, value in scores.items() if not np.isnan(value)}

    def to_table(self) -> Table:
        """Return one row for each label, the target's first."""
        labels = np.asarray(self.spectra["label"])
        names = sorted(set(labels.tolist()), key=lambda name: (name != self.target, name))
        member = labels == np.array(names)[:, None]
        accepted = np.sum(member & (np.asarray(self.spectra["probability"]) > THRESHOLD), axis=1)
        table = Table(meta={"target": self.target, "prevalence": self.prevalence, **self.scores})
        table["label"] = names
        table["spectra"] = member.sum(axis=1)
        table["accepted"] = Column(accepted, description="With a probability above one half")
        table["share"] = Column(accepted / table["spectra"], format=".4f")
        table["flagged"] = np.sum(member & np.asarray(self.spectra["flag"] != ""), axis=1)
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the odds that each class's spectra were given."""
        from skysift.rare.plots import plot_classes

        return plot_classes(self, ax)


def evaluate(
    inputs: object,
    *,
    model: AnyModel = None,
    labels: PathLike | Table | None = None,
    prevalence: float = PREVALENCE,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Evaluation:
    """Score labelled spectra. The figures are honest only for spectra kept out of training."""
    plan: Batch[Any, Any] = plan_find(inputs, model=model, prevalence=prevalence, fit=False)
    judge = plan.compute
    assert isinstance(judge, Judge)
    work = replace(plan, command="rare evaluate", compute=partial(_score, judge))
    scored, given = labels_of(work.collect(jobs, scheduler).results, labels)
    target = spelled_as(judge.classifier.target, given)
    if np.all(given == ""):
        raise InputError("every label is empty: give --labels, a table of 'id' and 'label'")
    if "" in given:
        note(f"left out {np.sum(given == ''):,} spectra without a label")
    columns = {name: scored.columns[name] for name in _KEPT}
    table = Table({"id": scored.id, "label": given, **columns})
    return Evaluation(target, prevalence, table[given != ""])


def _score(judge: Judge, batches: list[Any]) -> Spectra:
    """Return the scores as columns of spectra that have no pixels left, ready to be labelled."""
    spectra = judge.classifier.encoder.prepare(batches)
    table = judge.judge(spectra).table
    columns = {**spectra.columns, **{name: np.asarray(table[name]) for name in _KEPT}}
    no_pixels = np.empty((len(spectra), 0), dtype=np.float32)
    return Spectra(np.empty(0), no_pixels, None, spectra.id, columns=columns)
