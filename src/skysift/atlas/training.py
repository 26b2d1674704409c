"""`train`: make a map from any number of sources."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from skysift.atlas import reading
from skysift.atlas.batch_rule import Pulls, final_width, moved, pulls
from skysift.atlas.census import Census
from skysift.atlas.domain import Domain
from skysift.atlas.grid import Grid
from skysift.atlas.labels import Labels
from skysift.atlas.model import Atlas, Chart, Recipe
from skysift.atlas.passes import Arrays, Passes
from skysift.atlas.sample import Sample
from skysift.atlas.som import METHODS
from skysift.core.batch import Batch
from skysift.core.errors import InputError, note
from skysift.core.files import PathLike
from skysift.core.inputs import Source
from skysift.core.threads import limit_threads
from skysift.core.workers import Scheduler, Workers
from skysift.learn.metrics import balanced_accuracy

if TYPE_CHECKING:
    from astropy.table import Table

SAMPLE_ROWS = 50_000
"""Training holds this many unlabelled sources in memory, and as many labelled ones."""

MAX_CLASSES = 100

_PROBED_SOURCES = 12
_STREAMED_EPOCHS = 2


def train(
    inputs: object,
    *,
    labels: PathLike | Table | None = None,
    size: int | str | tuple[int, int] | None = None,
    topology: str = "rectangular",
    method: str = "batch",
    representation: str | None = None,
    band: str = "both",
    supervised: bool = True,
    epochs: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoints: PathLike | None = None,
) -> Atlas:
    """Train a map of BP/RP spectra, other spectra, or a table of features.

    Parameters
    ----------
    inputs
        Files, folders, `@list.txt`, Astropy or pandas tables, arrays of features, mappings laid
        out as bundles, or a list of these.
    labels
        A table of `id` and `label` for some or all sources, in place of any they carry.
    size
        Units a side, or rows and columns. By default it suits the number of sources.
    topology, method, epochs
        As for `SOM`.
    representation
        ``coefficients``, ``flux``, ``pca``, ``pca-N``, ``fourier``, ``wavelet-aN``, ``wavelet-dN``
        or ``regions``. By default, the one that measures best on such data.
    band
        ``bp`` or ``rp``, to use one photometer.
    supervised
        Whether labels shape the map. If not, they only name its units.
    checkpoints
        A folder in which passes over large input save their progress.
    """
    recipe = Recipe(
        size=parse_size(size),
        topology=topology,
        method=method,
        representation=representation,
        band=band,
        supervised=supervised,
        epochs=epochs,
        seed=seed,
    )
    Grid(*recipe.size_for(1), topology)
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: use batch or online")
    sources = reading.find(inputs)
    table = None if labels is None else Labels.read(labels)
    domain = Domain.suiting(probe(sources), representation, band)
    # BLAS rounds differently on more threads, and training amplifies that into another map.
    with limit_threads(1), Workers(jobs, scheduler) as workers:
        passes = Passes(sources, domain, table, workers, checkpoints)
        sample, count = draw_sample(passes, seed)
        if count == len(sample):
            atlas = Atlas.fit(sample, domain, recipe)
        else:
            atlas = _train_in_passes(passes, sample, count, recipe)
        return replace(atlas, scores=_scores(atlas, sample, recipe))


def parse_size(size: int | str | tuple[int, int] | None) -> tuple[int, int] | None:
    """Rows and columns from 30, "30" or "20x30"."""
    if size is None or isinstance(size, tuple):
        return size
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×,]\s*(\d{1,9})\s*)?", str(size))
    if match is None:
        raise InputError(f"{size!r} is not the size of a map: write 30, or 20x30")
    return int(match[1]), int(match[2] or match[1])


def probe(sources: Sequence[Source]) -> list[reading.Raw]:
    """Return the start of a few sources from all through the input, to tell what it holds."""
    step = -(-len(sources) // _PROBED_SOURCES)
    found: list[reading.Raw] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the first pass says it all again
        for offset in range(step):
            for source in sources[offset::step]:
                with suppress(Exception):  # and lists each failure with its cause
                    found.append(_opening(source))
            if found:
                return found
    # Nothing could be read. The runner says why, in the words that it uses for every job.
    attempt = Batch(command="Reading", sources=sources, read=_opening, compute=list)
    return attempt.collect(jobs=1).results[0]


def _opening(source: Source) -> reading.Raw:
    return next(reading.batches(next(reading.split(source))))[:2000]


def draw_sample(passes: Passes, seed: int) -> tuple[Sample, int]:
    """Draw a shuffled sample of the usable sources, all if there are few, and count them."""
    drawn = passes.total("Reading", partial(_draw, seed), partial(_redraw, seed), [seed])
    count, empty, labelled = drawn.pop("counts").tolist()
    if count == 0:
        raise InputError(f"all {empty:,} sources are NaN throughout: check the input")
    if empty:
        note(f"left out {empty:,} of {count + empty:,} sources, whose values are all NaN")
    if passes.labels is not None:
        if labelled == 0:
            raise InputError(
                f"no label matches a source: the labels have ids such as {passes.labels.ids[0]}, "
                f"and the sources such as {drawn['id'][0]}"
            )
        if (unused := len(passes.labels.ids) - labelled) > 0:
            note(f"{unused:,} of {len(passes.labels.ids):,} labels match no source")
    if 0 < labelled < count:
        note(f"{count - labelled:,} of {count:,} sources have no label")
    sample = Sample(**drawn)
    spellings: dict[str, str] = {}
    for name in sample.classes.tolist():
        if (other := spellings.setdefault(name.casefold().rstrip("."), name)) != name:
            raise InputError(f"the labels {other!r} and {name!r} look alike: spell them one way")
    return sample[np.argsort(sample.lots(seed), kind="stable")], count


def _draw(seed: int, sample: Sample) -> Arrays:
    usable = sample.usable()
    counts = np.array([len(usable), len(sample) - len(usable), np.sum(usable.label != "")])
    return vars(_thinned(usable, seed)) | {"counts": counts}


def _redraw(seed: int, first: Arrays, second: Arrays) -> Arrays:
    parts = [Sample(**{k: v for k, v in part.items() if k != "counts"}) for part in (first, second)]
    counts = first["counts"] + second["counts"]
    return vars(_thinned(Sample.concatenate(parts), seed)) | {"counts": counts}


def _thinned(sample: Sample, seed: int) -> Sample:
    """Return the sources with the lowest lots in each class, so that no rare class is lost."""
    classes = sample.classes
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"there are over {MAX_CLASSES} different labels: merge them into fewer classes"
        )
    labelled = sample.label != ""
    if max(labelled.sum(), (~labelled).sum()) <= SAMPLE_ROWS:
        return sample
    order = np.argsort(sample.lots(seed), kind="stable")
    labels = sample.label[order]
    kept = [order[labels == name][: SAMPLE_ROWS // len(classes)] for name in classes]
    return sample[np.concatenate([order[labels == ""][:SAMPLE_ROWS], *kept])]


def _train_in_passes(passes: Passes, sample: Sample, count: int, recipe: Recipe) -> Atlas:
    """Unfold the map on the sample, then settle it on every source, an epoch to a pass."""
    is_batch = recipe.method == "batch"
    on_sample = replace(recipe, epochs=None) if is_batch else recipe
    chart = Chart.fit(sample, passes.domain, on_sample, count)
    if not is_batch:
        note(f"the online rule saw a sample of {len(sample):,} sources; the batch rule sees all")
    for epoch in range((recipe.epochs or _STREAMED_EPOCHS) if is_batch else 0):
        asked = passes.total(
            f"Epoch {epoch + 1}", partial(_pulls, chart), deciding=[recipe, chart.weights]
        )
        weights, _ = moved(chart.weights, Pulls(**asked), chart.grid, final_width(chart.grid))
        chart = replace(chart, weights=weights)
    counted = passes.total(
        "Counting", partial(_census, chart, sample.classes), deciding=[recipe, chart.weights]
    )
    return Atlas.describe(chart, Census(**counted), sample, recipe)


def _pulls(chart: Chart, sample: Sample) -> Arrays:
    rows = chart.features(chart.normaliser(sample.usable()).values)
    asked = pulls(rows, chart.weights, chart.grid)
    return {name: array.astype(np.float64) for name, array in vars(asked).items()}


def _census(chart: Chart, classes: NDArray[np.str_], sample: Sample) -> Arrays:
    return dict(vars(chart.census(sample.usable(), classes)))


def _scores(atlas: Atlas, sample: Sample, recipe: Recipe) -> dict[str, float]:
    """Both errors on training sources, and the accuracy of a second map that saw only 70%."""
    placed = atlas.place(sample[:20_000])
    scores = {
        "quantisation_error": placed.quantisation_error,
        "topographic_error": placed.topographic_error,
    }
    if len(atlas.classes) > 1:
        seen, unseen = sample.split(recipe.seed)
        unseen = unseen[unseen.label != ""]
        if len(seen) >= atlas.grid.size and len(unseen):
            same_size = replace(recipe, size=(atlas.grid.rows, atlas.grid.cols))
            labels = Atlas.fit(seen, atlas.chart.domain, same_size).place(unseen).label
            scores["balanced_accuracy"] = balanced_accuracy(unseen.label, labels)
    return scores
