"""Training a model by any method, and calibrating it on stars that were kept out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError, note
from skysift.core.progress import Progress
from skysift.spectra import Spectra
from skysift.spectra.batch import join_columns
from skysift.stars.augmentation import degraded
from skysift.stars.basis import Basis
from skysift.stars.emulator import Emulator
from skysift.stars.examples import FOLDS, Effort, Examples
from skysift.stars.flags import LEAST_COVERAGE, LEAST_SNR, Domain, strangeness
from skysift.stars.inversion import invert
from skysift.stars.labels import NAMES, Floats, from_scaled, to_scaled
from skysift.stars.method import Course, Method
from skysift.stars.model import METHODS, StarModel
from skysift.stars.preparation import Lines, Preparation
from skysift.stars.referee import Evidence, Referee
from skysift.stars.results import Estimates
from skysift.stars.scoring import Evaluation, known_labels

LEAST_STARS = 50
MOST_SPECTRA = 60_000

_LEAST_IN_LIBRARY = 20
_MOST_LIBRARIES = 8
_EMULATOR_ROWS = 8000  # more would cost memory and change little
_CALIBRATION_ROWS = 8000


@dataclass(frozen=True, eq=False)
class _Judged:
    """Stars that were kept out: their rows among the examples, and what was made of them."""

    rows: NDArray[np.intp]
    labels: Floats
    error: Floats
    strangeness: Floats
    library: NDArray[np.intp]


def train_model(
    batches: Sequence[Spectra],
    *,
    method: str = "ensemble",
    effort: Effort = Effort(),  # noqa: B008 (frozen)
    start: StarModel | None = None,
    preparation: Preparation | None = None,
) -> tuple[StarModel, Evaluation]:
    """Train on spectra with labels in their columns. Also return the results on stars kept out.

    A `library` column tells sources apart, and an `object_id` or `star` column keeps the spectra
    of one star together. `preparation` fixes the grid, which is otherwise chosen from the spectra.
    """
    ids = np.concatenate([batch.id for batch in batches])
    if len(ids) > MOST_SPECTRA:
        raise InputError(f"{len(ids):,} spectra is over the limit of {MOST_SPECTRA:,}: use fewer")
    truth = _wanted_labels(known_labels(batches), start)
    labelled = np.isfinite(truth.sum(axis=1))
    _check_enough(int(labelled.sum()), "spectra have teff, logg and feh")
    if start is not None:
        preparation = start.preparation
    else:
        preparation = preparation or Preparation.suited_to(batches)
        preparation = preparation.with_templates(batches, np.where(labelled, truth[:, 0], np.nan))
    prepared = preparation(batches)
    usable = (prepared.lines.coverage >= LEAST_COVERAGE) & (prepared.lines.snr >= LEAST_SNR)
    _report_unused(labelled, usable, method)

    # In the order of their names, so that the order of the inputs changes nothing.
    order = np.lexsort((*truth.T, ids))
    rows, spare = order[(labelled & usable)[order]], order[(~labelled & usable)[order]]
    columns = {name: column[rows] for name, column in join_columns(batches).items()}
    stars = _stars(ids[rows], columns, effort.seed)
    _check_enough(stars.max(initial=-1) + 1, "stars have labels and a usable spectrum")
    libraries, library = _libraries(columns if METHODS[method].refined else {}, stars)
    examples = Examples(prepared.lines[rows], to_scaled(truth[rows]), library, stars)

    emulator, course = _course(examples, prepared.lines[spare], method, effort, start)
    trained = METHODS[method].train(course, start and start.method)
    trained = trained.from_arrays(trained.to_arrays())  # calibrate the weights as they are stored
    referee, judged = _calibrate(trained, course)

    kept_out = rows[judged.rows]
    values, errors = from_scaled(judged.labels, judged.error)
    blank = np.full(len(kept_out), "")
    estimates = Estimates(
        id=ids[kept_out],
        values=values,
        errors=errors,
        velocity=prepared.velocity[kept_out],
        snr=prepared.snr[kept_out],
        flag=blank,
        library=np.array(libraries)[judged.library],
        caveat=blank,
    )
    validation = Evaluation(estimates, truth[kept_out])
    counts = dict(zip(libraries, np.bincount(library).tolist(), strict=True))
    model = StarModel(
        preparation=preparation,
        emulator=emulator,
        basis=course.basis,
        method=trained,
        referee=referee,
        domain=Domain.fit(examples.labels, judged.strangeness),
        libraries=libraries,
        trained_on={
            "spectra": counts,
            "stars": int(stars.max() + 1),
            "lowest": dict(zip(NAMES, truth[rows].min(axis=0).round(2).tolist(), strict=False)),
            "highest": dict(zip(NAMES, truth[rows].max(axis=0).round(2).tolist(), strict=False)),
            "effort": effort.scale,
            "seed": effort.seed,
            "fine_tuned": start is not None,
        },
        scores=validation.summary(),
    )
    return model, validation


def _wanted_labels(truth: Floats, start: StarModel | None) -> Floats:
    """Return the first three labels, and [α/Fe] if most stars have it or `start` estimates it."""
    basic = np.isfinite(truth[:, :3]).all(axis=1)
    with_alpha = int(np.isfinite(truth[basic, 3]).sum())
    has_alpha = with_alpha > 0.9 * basic.sum()
    if start is not None and len(start.names) == len(NAMES) and basic.any() and not has_alpha:
        raise InputError(
            "the model to fine-tune also estimates alpha_fe: give that label too, or train a new "
            "model without --model"
        )
    wanted = truth[:, : len(start.names) if start else 3 + has_alpha]
    if with_alpha and wanted.shape[1] < len(NAMES):
        why = "the model to fine-tune lacks it" if start else "nine in ten need it"
        note(f"alpha_fe, given for {with_alpha:,} of {basic.sum():,} spectra, is not used: {why}")
    if basic.sum() > 1 and np.ptp(wanted[basic, 0]) == 0:
        raise InputError("every star has the same teff: check the labels")
    return wanted


def _check_enough(count: int, what: str) -> None:
    if count < LEAST_STARS:
        raise InputError(
            f"only {count} {what}, and training needs {LEAST_STARS}: give more spectra, with "
            "their labels in the bundle or in --labels TABLE"
        )


def _report_unused(labelled: NDArray[np.bool_], usable: NDArray[np.bool_], method: str) -> None:
    if count := int(np.sum(~labelled)):
        use = "join only the pre-training" if method == "sae" else "are left out"
        note(f"{count:,} of {len(labelled):,} spectra lack a label, and {use}")
    if count := int(np.sum(labelled & ~usable)):
        note(f"{count:,} labelled spectra are left out for too little coverage or too low S/N")


def _stars(
    ids: NDArray[np.str_], columns: dict[str, NDArray[np.generic]], seed: int
) -> NDArray[np.intp]:
    """Number the stars in a random order."""
    names = ids
    for column in ("star", "object_id"):
        if column in columns:
            given = columns[column].astype(np.str_)
            names = np.where(np.isin(given, ["", "nan"]), names, given)
    distinct, star = np.unique(names, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[star]


def _libraries(
    columns: dict[str, NDArray[np.generic]], stars: NDArray[np.intp]
) -> tuple[list[str], NDArray[np.intp]]:
    given = columns.get("library", np.full(len(stars), "")).astype(np.str_)
    names, library = np.unique(given, return_inverse=True)
    sizes = [len(np.unique(stars[library == index])) for index in range(len(names))]
    if len(names) > _MOST_LIBRARIES or min(sizes) < _LEAST_IN_LIBRARY:
        raise InputError(
            f"the 'library' column has {len(names)} values, the rarest on {min(sizes)} stars: "
            f"use up to {_MOST_LIBRARIES}, each on {_LEAST_IN_LIBRARY} stars or more"
        )
    return names.tolist(), library


def _course(
    examples: Examples, unlabelled: Lines, method: str, effort: Effort, start: StarModel | None
) -> tuple[Emulator, Course]:
    """Return the emulator of all the examples, and what the method learns from."""
    folds, libraries = METHODS[method].folds, int(examples.library.max()) + 1
    emulators, earlier = [], start.emulator if start else None
    rows = np.zeros(len(examples), bool)
    for library in range(libraries):
        own = np.flatnonzero(examples.library == library)
        rows[own[np.argsort(examples.star[own])[: _EMULATOR_ROWS // libraries]]] = True
    with Progress("Fitting emulators", folds + 1) as progress:
        for fold in [*range(folds), FOLDS]:  # no star is in the last
            taught = examples[rows & (examples.fold != fold)]
            emulators.append(Emulator.fit(taught, libraries, start=earlier))
            progress.advance()
    emulator = emulators.pop()
    basis = Basis.fit(examples[rows], emulator)
    if start is not None:
        basis = replace(start.basis, departures=basis.departures)
    return emulator, Course(examples, unlabelled, basis, emulators, effort)


def _calibrate(method: Method, course: Course) -> tuple[Referee, _Judged]:
    """Train the referee on the stars that were kept out, and on degraded copies of them."""
    examples, basis = course.examples, course.basis
    random = np.random.default_rng(course.effort.seed)
    wanted = course.effort.of(_CALIBRATION_ROWS) / np.sum(examples.fold < method.folds)
    copies = int(np.clip(wanted, 2, 8))
    evidence, strange, rows, original = [], [], [], []
    for fold, emulator in enumerate(course.emulators):
        kept_out = np.flatnonzero(examples.fold == fold)
        for copy in range(copies):
            lines = examples.lines[kept_out]
            lines = degraded(lines, random) if copy else lines
            guess = method.guess(lines, basis, fold)
            fit = invert(emulator, lines, guess, basis.departures)
            evidence.append(Evidence.of(lines, guess, fit, len(emulator.quirks)))
            strange.append(strangeness(fit))
            rows.append(kept_out)
            original.append(np.full(len(kept_out), not copy))
    joined = Evidence(*map(np.concatenate, zip(*evidence, strict=True)))
    row, first = np.concatenate(rows), np.concatenate(original)
    referee, labels, error = Referee.train(
        joined,
        examples.labels[row].astype(np.float32),
        fold=examples.star[row] // FOLDS % FOLDS,
        original=first,
        refined=method.refined,
        effort=course.effort,
    )
    library = joined.library.argmax(axis=1)
    parts = row, labels, error, np.concatenate(strange), library
    return referee, _Judged(*(part[first] for part in parts))
