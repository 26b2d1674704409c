"""`estimate` and `evaluate`: choose a model for each spectrum, and run it over the inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from skysift.core.batch import Batch
from skysift.core.errors import InputError, note
from skysift.core.files import PathLike
from skysift.core.inputs import Source
from skysift.core.workers import Scheduler
from skysift.learn.modelfile import ModelFile, load_model
from skysift.spectra import Spectra
from skysift.spectra.inputs import spectra_batch
from skysift.stars.labels import NAMES
from skysift.stars.model import StarModel
from skysift.stars.results import Estimates
from skysift.stars.scoring import Evaluation, known_labels

if TYPE_CHECKING:
    from astropy.table import Table

Model: TypeAlias = PathLike | ModelFile | None
Labels: TypeAlias = "PathLike | Table | None"

SHIPPED = ("optical", "rvs")

_WELL_SUITED = 0.7


@cache
def _shipped_file(name: str) -> ModelFile:
    return load_model(None, job="stars", shipped=name)


@cache
def _shipped(name: str) -> StarModel:
    return StarModel.from_file(_shipped_file(name))


def open_model(model: PathLike | ModelFile) -> ModelFile:
    """Load a model file, or the shipped model of that name: "optical" or "rvs"."""
    if not isinstance(model, ModelFile) and str(model) in SHIPPED:
        return _shipped_file(str(model))
    return load_model(model, job="stars")


@dataclass(frozen=True)
class _Estimator:
    """Estimates a chunk with `model`, or else with the shipped model that suits each spectrum."""

    model: StarModel | None

    def __call__(self, batches: list[Spectra]) -> Estimates:
        if self.model is not None:
            return self.model.estimate(batches)
        names = [_best_shipped(batch) for batch in batches]
        parts = [
            _shipped(name).estimate(
                [b for b, own in zip(batches, names, strict=True) if own == name]
            )
            for name in sorted(set(names))
        ]
        order = np.argsort(np.repeat(names, [len(batch) for batch in batches]), kind="stable")
        return Estimates.join(parts)[np.argsort(order)]

    def with_columns(self, batches: list[Spectra]) -> tuple[Estimates, list[Spectra]]:
        """Also return the batches without their pixels, for their ids and labels."""
        bare = [replace(batch, flux=batch.flux[:, :0].copy(), ivar=None) for batch in batches]
        return self(batches), bare


def _best_shipped(spectra: Spectra) -> str:
    # The optical model is the one that was trained on real stars.
    optical = _shipped("optical").suitability(spectra)
    if optical >= _WELL_SUITED or optical >= _shipped("rvs").suitability(spectra):
        return "optical"
    return "rvs"


def _estimator(model: Model) -> tuple[_Estimator, Mapping[str, str]]:
    """Return the estimator, and the hashes of its models."""
    if model is None:
        return _Estimator(None), {f"model_{name}": _shipped_file(name).hash for name in SHIPPED}
    stored = open_model(model)
    return _Estimator(StarModel.from_file(stored)), {"model": stored.hash}


def plan_estimate(inputs: object, *, model: Model = None) -> Batch[Spectra, Estimates]:
    """Describe the work of `estimate`, which `Batch.run` can stream to a file and resume."""
    estimator, settings = _estimator(model)
    return spectra_batch("stars estimate", inputs, estimator, settings=settings, tally=_tally)


def _tally(table: Table) -> dict[str, float]:
    return {"flagged": int(np.sum(table["flag"] != ""))}


def estimate(
    inputs: object, *, model: Model = None, jobs: int | None = None, scheduler: Scheduler = None
) -> Estimates:
    """Estimate Teff, log g and [Fe/H], with errors, from spectra.

    Parameters
    ----------
    inputs
        Files, folders, bundles, `Spectra`, specutils objects, tuples `(wavelength, flux[, ivar])`
        with wavelengths in Å in vacuum, or a list of these.
    model
        A file from `train`. By default each spectrum goes to the shipped model that it covers.
    jobs, scheduler
        The number of cores, or a Dask scheduler's address or client.
    """
    outcome = plan_estimate(inputs, model=model).collect(jobs, scheduler)
    return Estimates.join(outcome.results, outcome.failures)


def evaluate(
    inputs: object,
    *,
    labels: Labels = None,
    model: Model = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Evaluation:
    """Compare estimates with known labels, from a bundle's arrays or the table `labels`.

    The other arguments are those of `estimate`. Flagged spectra count like any other.
    """
    from skysift.spectra.labels import with_labels

    batch = spectra_batch("stars evaluate", inputs, _estimator(model)[0].with_columns)
    outcome = batch.collect(jobs, scheduler)
    estimates = Estimates.join([part for part, _ in outcome.results], outcome.failures)
    bare = [spectra for _, part in outcome.results for spectra in part]
    evaluation = Evaluation(estimates, known_labels(with_labels(bare, labels, NAMES)))
    labelled = np.isfinite(evaluation.truth).any(axis=1)
    if not labelled.any():
        raise InputError("no spectrum has a label: give teff, logg and feh in --labels TABLE")
    if not evaluation.summary():
        raise InputError(f"no labelled spectrum got an estimate: {estimates.flag[labelled][0]}")
    if count := int(np.sum(~labelled)):
        note(f"{count:,} of {len(estimates):,} spectra have no label, and are not scored")
    if count := int(np.sum(labelled & np.isnan(estimates.teff))):
        note(f"{count:,} labelled spectra have no data in the model's range, and are not scored")
    return evaluation


def find_spectra(batch: Batch[Spectra, Estimates], ids: Sequence[str]) -> list[Spectra]:
    """Read again the few spectra that have these ids, stopping as soon as all are found."""
    assert batch.split is not None
    assert batch.read is not None
    wanted, found = set(ids), []
    for source in batch.sources:
        # Only a bundle's spectra, or those in memory, are not named after their file.
        named = source.path is not None and source.path.suffix.lower() != ".npz"
        if named and not any(name.startswith(source.id) for name in wanted):
            continue
        try:
            pieces = (piece for piece in batch.split(source) if isinstance(piece, Source))
            for spectra in map(batch.read, pieces):
                rows = [row for row, name in enumerate(spectra.id.tolist()) if name in wanted]
                found += [spectra[row] for row in rows]
                if not (wanted := wanted - set(spectra.id.tolist())):
                    return found[: len(ids)]
        except (InputError, OSError):
            continue  # the run has already listed it as a failure
    return found[: len(ids)]
