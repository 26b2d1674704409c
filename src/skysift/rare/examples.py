"""Labelled spectra for training: read, binned, numbered by class, and dealt into folds."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.core.batch import Batch
from skysift.core.errors import InputError, note
from skysift.core.files import PathLike
from skysift.core.inputs import Source
from skysift.core.workers import Scheduler
from skysift.rare import reading
from skysift.rare.binning import Grid
from skysift.rare.identity import directions, group_repeats, objects_of
from skysift.spectra import Spectra
from skysift.spectra.inputs import spectra_batch
from skysift.spectra.labels import with_labels
from skysift.spectra.xp import XpSpectra

MIN_OBJECTS = 5
"""Of the target and of the rest: one for each fold."""

MAX_CLASSES = 20
_SOURCES_SAMPLED = 25


@dataclass(frozen=True, eq=False)
class Examples:
    """Spectra, with `classes` that index `names`. Class 0 is the target."""

    spectra: reading.AnySpectra
    grid: Grid
    classes: NDArray[np.intp]
    names: tuple[str, ...]

    def folds(self, count: int, seed: int) -> NDArray[np.intp]:
        """Deal whole objects into folds, so that each fold gets its share of each class."""
        known = objects_of(self.spectra.columns, len(self.classes))
        group = group_repeats(known["object_id"], directions(known["ra"], known["dec"]))
        group_class = np.full(group.max() + 1, len(self.names))
        np.minimum.at(group_class, group, self.classes)
        targets, others = np.sum(group_class == 0), np.sum(group_class != 0)
        if min(targets, others) < MIN_OBJECTS:
            raise InputError(
                f"there are {targets} objects labelled {self.names[0]!r} and {others} others: "
                f"training needs at least {MIN_OBJECTS} of each, and a few dozen to do well"
            )
        order = np.lexsort([np.random.default_rng(seed).random(len(group_class)), group_class])
        return np.asarray(np.argsort(order)[group] % count)


def read_examples(
    inputs: object,
    target: str,
    labels: PathLike | Table | None,
    *,
    jobs: int | None,
    scheduler: Scheduler,
) -> Examples:
    """Read all the labelled spectra in `inputs`, binning optical ones as they come."""
    batch: Batch[Any, Any] = spectra_batch("Reading", inputs, list, split=reading.split_source)
    sample = _sample(batch.sources)
    optical = [spectra for spectra in sample if isinstance(spectra, Spectra)]
    grid = Grid.covering(optical) if optical else Grid()
    read = partial(reading.read_source, expect_xp=len(optical) < len(sample))
    work = replace(batch, read=read, compute=partial(_join, grid=grid))
    spectra = _join(work.collect(jobs, scheduler).results, grid=None)
    spectra, given = labels_of([spectra], labels)

    if isinstance(spectra, Spectra):
        usable = np.isfinite(spectra.flux).mean(axis=1) > 0.1
    else:
        usable = np.isfinite(spectra.values).all(axis=1)
    if not usable.all():
        note(f"left out {np.sum(~usable):,} spectra with too few data")
    target = spelled_as(target, given)
    if set(given) <= {target, ""} and "" in given:
        note(f"only {target!r} is labelled, so the unlabelled spectra stand for everything else")
        given = np.where(given == "", "other", given)
    elif "" in given:
        note(f"left out {np.sum(given == ''):,} spectra without a label")
    kept = usable & (given != "")

    common = Counter(given[kept & (given != target)].tolist()).most_common()
    names = [target, *sorted(name for name, _ in common[: MAX_CLASSES - 1])]
    names += ["(the rest)"] * (len(common) >= MAX_CLASSES)
    number = {name: index for index, name in enumerate(names)}
    classes = np.array([number.get(name, len(names) - 1) for name in given[kept]], dtype=np.intp)
    if not np.any(classes == 0) or len(names) < 2:
        found = ", ".join(repr(name) for name, _ in Counter(given[kept].tolist()).most_common(8))
        raise InputError(
            f"training needs spectra labelled {target!r} and others, but the labels are "
            f"{found or 'all unusable'}: choose one of them with --target"
        )
    return Examples(spectra[kept], grid, classes, tuple(names))


def labels_of(batches: list[Any], labels: PathLike | Table | None) -> tuple[Any, NDArray[np.str_]]:
    """Join prepared batches, and return them with each spectrum's label or empty text."""
    spectra = with_labels([type(batches[0]).concatenate(batches)], labels, ["label"])[0]
    if "label" not in spectra.columns:
        raise InputError("the spectra have no labels: give --labels, a table of 'id' and 'label'")
    given = np.char.strip(spectra.columns["label"].astype(np.str_))
    return spectra, np.where(given == "nan", "", given)


def spelled_as(target: str, given: NDArray[np.str_]) -> str:
    """Return the target as the labels spell it, after making those that differ in case agree."""
    same = np.char.lower(given) == target.strip().lower()
    if same.any():
        given[same] = given[same][0]
    return str(given[same][0]) if same.any() else target


def _sample(sources: Sequence[Source]) -> list[reading.AnySpectra]:
    """Read the start of a few sources, to learn their kind and their range of wavelengths."""
    sample = []
    for source in sources[:: max(1, len(sources) // _SOURCES_SAMPLED)]:
        # A source that fails here fails again in the real run, which reports it.
        with suppress(InputError, OSError):
            pieces = islice(reading.split_source(source), 1)
            sample += [reading.read_source(piece, expect_xp=True) for piece in pieces]
    return sample


def _join(batches: list[Any], grid: Grid | None) -> reading.AnySpectra:
    if all(isinstance(batch, XpSpectra) for batch in batches):
        return XpSpectra.concatenate(batches)
    if any(isinstance(batch, XpSpectra) for batch in batches):
        raise InputError("the inputs mix optical and Gaia BP/RP spectra: train on one kind")
    return Spectra.concatenate(batches) if grid is None else grid.bin(batches)
