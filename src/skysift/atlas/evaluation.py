"""`evaluate`: measure a map, or compare the representations that one could be made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from skysift.atlas import reading
from skysift.atlas.domain import Domain
from skysift.atlas.features import teaching_rows
from skysift.atlas.labels import Labels
from skysift.atlas.model import Atlas, Recipe
from skysift.atlas.passes import Arrays, Passes
from skysift.atlas.sample import Sample
from skysift.atlas.training import draw_sample, parse_size, probe
from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler, Workers
from skysift.spectra.representations import representation_names

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Assessment:
    """How one map did on some sources.

    Attributes
    ----------
    confusion
        Labelled sources by true class (rows) and given label (columns), in the order of the map's
        classes. The last row is for classes that the map lacks, the last column for no label.
    """

    atlas: Atlas
    sources: int
    quantisation_error: float
    topographic_error: float
    confusion: NDArray[np.int64]

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes, or NaN without labels. Unknown classes count as one."""
        totals = self.confusion.sum(axis=1)
        right = np.append(np.diag(self.confusion)[:-1], 0)
        return float(np.mean(right[totals > 0] / totals[totals > 0])) if totals.any() else np.nan

    def confusion_table(self) -> Table:
        """Return the confusion matrix, without the last row and column if they are empty."""
        from astropy.table import Table

        rows, columns, counts = self.named_confusion()
        return Table([rows, *counts.T], names=["true class", *columns])

    def named_confusion(self) -> tuple[list[str], list[str], NDArray[np.int64]]:
        """Return the names of the rows and of the columns, and the counts."""
        rows = [*self.atlas.classes, *["(other)"] * bool(self.confusion[-1].any())]
        columns = [*self.atlas.classes, *["(none)"] * bool(self.confusion[:, -1].any())]
        return rows, columns, self.confusion[: len(rows), : len(columns)]


@dataclass(frozen=True)
class Evaluation:
    """The assessment of a given map, or of one map in each representation, best first."""

    assessments: Sequence[Assessment]

    @property
    def best(self) -> Assessment:
        """The map with the highest balanced accuracy or, without labels, the fewest tears."""
        return self.assessments[0]

    def to_table(self) -> Table:
        """One row for each map. `meta["confusion"]` is the confusion matrix of the first."""
        from astropy.table import Table

        table = Table(
            {
                "representation": [one.atlas.representation for one in self.assessments],
                **{
                    name: [getattr(one, name) for one in self.assessments]
                    for name in ("sources", *_MEASURES)
                },
            }
        )
        for name in _MEASURES:
            table[name].format = ".3f"
        if self.best.confusion.any():
            rows, columns, counts = self.best.named_confusion()
            table.meta["confusion"] = {"true": rows, "given": columns, "counts": counts.tolist()}
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the best map's confusion matrix or, without labels, the map itself."""
        from skysift.atlas.plots import plot_confusion

        if self.best.confusion.any():
            return plot_confusion(*self.best.named_confusion(), ax)
        return self.best.atlas.plot(ax)


_MEASURES = ("balanced_accuracy", "quantisation_error", "topographic_error")


def evaluate(
    inputs: object,
    model: PathLike | Atlas | None = None,
    *,
    labels: PathLike | Table | None = None,
    size: int | str | tuple[int, int] | None = None,
    band: str = "both",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Evaluation:
    """Measure a map on `inputs`: its confusion matrix, and its two errors.

    Without a `model`, a map of the given `size` and `band` is trained in each representation on
    70% of the sources, and measured on the rest.
    """
    sources = reading.find(inputs)
    table = None if labels is None else Labels.read(labels)
    with Workers(jobs, scheduler) as workers:
        if model is not None:
            if size is not None or band != "both":
                raise InputError("a trained map has its own size and band: leave them out")
            atlas = Atlas.load(model)
            if table is not None and not atlas.classes:
                raise InputError("the map was trained without labels, so it gives none to compare")
            passes = Passes(sources, atlas.chart.domain, table, workers)
            assessment = _assessed(atlas, passes.total("Placing", partial(_measure, atlas)))
            if table is not None and not assessment.confusion.any():
                raise InputError(f"no label matches a source; their ids are like {table.ids[0]}")
            return Evaluation([assessment])
        examples = probe(sources)
        passes = Passes(sources, Domain.suiting(examples, None, band), table, workers)
        trials = _trials(passes, examples, Recipe(size=parse_size(size), band=band, seed=seed))
        assessments = list(workers.map(_try, trials, label="Comparing"))
    assessments.sort(key=lambda one: (-np.nan_to_num(one.balanced_accuracy), one.topographic_error))
    return Evaluation(assessments)


def assess(atlas: Atlas, sample: Sample) -> Assessment:
    """Measure a map on sources in memory."""
    return _assessed(atlas, _measure(atlas, sample))


def _trials(
    passes: Passes, examples: Sequence[reading.Raw], recipe: Recipe
) -> list[tuple[Sample, Domain, Recipe]]:
    sample, _ = draw_sample(passes, recipe.seed)
    labelled = teaching_rows(sample.split(recipe.seed)[0].label).size > 0
    if passes.domain.kind == "table":
        names = ["flux", "pca", *["regions"] * labelled]
    else:
        names = representation_names(sample.values.shape[1], labelled=labelled, levels=3)
        names += ["pca-10", *["coefficients"] * (passes.domain.kind == "coefficients")]
    in_domain = {passes.domain: sample}
    trials = []
    for name in names:
        domain = Domain.suiting(examples, name, recipe.band)
        if domain not in in_domain:
            in_domain[domain], _ = draw_sample(replace(passes, domain=domain), recipe.seed)
        trials.append((in_domain[domain], domain, replace(recipe, representation=name)))
    return trials


def _try(trial: tuple[Sample, Domain, Recipe]) -> Assessment:
    sample, domain, recipe = trial
    seen, unseen = sample.split(recipe.seed)
    return assess(Atlas.fit(seen, domain, recipe), unseen)


def _measure(atlas: Atlas, sample: Sample) -> Arrays:
    placed = atlas.place(sample)
    classes = np.array(atlas.classes, np.str_)

    def positions(labels: NDArray[Any]) -> NDArray[np.intp]:
        return np.where(np.isin(labels, classes), np.searchsorted(classes, labels), len(classes))

    confusion = np.zeros((len(classes) + 1,) * 2, np.int64)
    if atlas.classes:
        known = sample.label != ""
        np.add.at(confusion, (positions(sample.label[known]), positions(placed.label[known])), 1)
    sums = [placed.placed.sum(), np.nansum(placed.distance, dtype=np.float64), placed.torn.sum()]
    return {"sums": np.array(sums), "confusion": confusion}


def _assessed(atlas: Atlas, measured: Arrays) -> Assessment:
    count, distance, torn = measured["sums"].tolist()
    if count == 0:
        raise InputError("no source has any data to measure the map on: they are all NaN")
    return Assessment(atlas, int(count), distance / count, torn / count, measured["confusion"])
