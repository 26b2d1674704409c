"""`train`: learn any rare class from labelled spectra, even a few dozen of them."""

from dataclasses import replace

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler
from skysift.learn.calibration import Platt
from skysift.learn.metrics import Ranking
from skysift.learn.perceptron import Perceptron
from skysift.rare import rbf
from skysift.rare.basis import Basis
from skysift.rare.binning import Grid, lacks_continuum
from skysift.rare.encoding import Encoder, Gaia, Optical
from skysift.rare.examples import Examples, read_examples
from skysift.rare.kernel import train_kernel
from skysift.rare.model import METHODS, Classifier, stored_model
from skysift.rare.network import Network, train_network
from skysift.rare.observing import observer_like
from skysift.spectra import Spectra

FOLDS = 5
_COPIES = 24_000  # New observations made of the optical examples, a third of them of the target.
_COPIES_AT_ONCE = 4000


def train(
    inputs: object,
    *,
    target: str = "wdms",
    labels: PathLike | Table | None = None,
    method: str | None = None,
    beta: float = rbf.BETA,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoints: PathLike | None = None,
) -> Classifier:
    """Learn to find the spectra labelled `target`, among optical or Gaia BP/RP spectra.

    Probabilities are calibrated, and `scores` measured, by five-fold cross-validation that keeps
    the spectra of one object together.

    Parameters
    ----------
    labels
        A table of ids and labels, if the inputs carry no `label`. If it names only the target,
        the spectra that it leaves out are taken to be something else.
    method
        "network" (the default for optical spectra), "kernel" (the default for BP/RP), or "rbf",
        the method of Wang et al. (2016).
    beta
        For "rbf", the factor in (0, 1] of the centre criterion.
    """
    if method is not None and method not in METHODS:
        raise InputError(f"there is no method {method!r}: choose one of {', '.join(METHODS)}")
    if not 0 < beta <= 1:
        raise InputError(f"beta is {beta:g}: give a number above 0 and up to 1")
    examples = read_examples(inputs, target, labels, jobs=jobs, scheduler=scheduler)
    folds = examples.folds(FOLDS, seed)
    is_target, spectra = examples.classes == 0, examples.spectra
    method = method or ("network" if isinstance(spectra, Spectra) else "kernel")
    encoder: Encoder
    if isinstance(spectra, Spectra):
        # A few spectra in any survey are flat by nature.
        normalised = bool(lacks_continuum(spectra).mean() > 0.2)
        encoder = Optical(examples.grid, plain=method == "rbf", normalised=normalised)
    else:
        encoder = Gaia.fitted_to(spectra)
    features = encoder.features(spectra)

    scorer: Network | rbf.Rbf
    names: tuple[str, ...] = (examples.names[0], "other")
    if method == "rbf":
        trials = rbf.choose_components(features, is_target, folds, beta, seed)
        components, held_out = next(iter(trials.items()))
        scorer = rbf.train_rbf(features, is_target, components, beta=beta, seed=seed)
    elif method == "kernel":
        scorer, held_out = train_kernel(features, is_target, folds, seed)
    else:
        scorer = _train_members(examples, encoder, features, folds, seed, checkpoints)
        held_out = scorer.member_scores(features)[folds, np.arange(len(folds))]
        names = examples.names

    ranking = Ranking.of(is_target, held_out)
    counts = np.bincount(examples.classes).tolist()
    return Classifier(
        method,
        names,
        encoder,
        scorer,
        Platt.fit(held_out, is_target),
        _basis_for(names[0], encoder),
        trained_on={"spectra": dict(zip(examples.names, counts, strict=True)), "seed": seed},
        scores={"average_precision": ranking.average_precision, "auc": ranking.auc},
    )


def _basis_for(target: str, encoder: Encoder) -> Basis | None:
    """Return the shipped basis, with which a user's own model of these binaries explains them."""
    fits = target.lower() == "wdms" and isinstance(encoder, Optical) and encoder.grid == Grid()
    return Classifier.from_file(stored_model(None)).basis if fits else None


def _train_members(
    examples: Examples,
    encoder: Encoder,
    features: NDArray[np.float32],
    folds: NDArray[np.intp],
    seed: int,
    checkpoints: PathLike | None,
) -> Network:
    """Train one member for each fold, on all the other folds."""
    from skysift.learn.training import Schedule

    rows, outputs = np.arange(len(features)), len(examples.names)
    if isinstance(examples.spectra, Spectra):
        copied, more = _observe_again(examples.spectra, examples.classes == 0, encoder, seed)
        rows, features = np.r_[rows, copied], np.r_[features, more]
        start = _optical_start(examples.grid, features.shape[1], outputs, seed)
        schedule = Schedule(epochs=3, batch_size=128, learning_rate=2e-3, weight_decay=0.05, clip=1)
        dropout = 0.0
    else:
        sizes = [features.shape[1], 128, 64, outputs]
        start = Perceptron.create(sizes, members=FOLDS, seed=seed)
        epochs = int(np.clip(40_000 / len(rows), 8, 200))
        schedule = Schedule(epochs=epochs, batch_size=64, learning_rate=3e-3, weight_decay=3.0)
        dropout = 0.2

    classes = examples.classes[rows]
    # Weights close half the gap between the target and the rest, in the logarithm.
    odds = np.sum(classes != 0) / np.sum(classes == 0)
    weights = np.where(classes == 0, np.sqrt(odds), 1)[:, None] * (
        folds[rows, None] != range(FOLDS)
    )
    return train_network(
        start,
        features,
        classes,
        weights,
        schedule,
        dropout=dropout,
        seed=seed,
        checkpoints=checkpoints,
    )


def _observe_again(
    spectra: Spectra, is_target: NDArray[np.bool_], encoder: Encoder, seed: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Return the rows that were copied, and the features of the copies."""
    rng = np.random.default_rng(seed)
    chance = np.where(is_target, 1 / is_target.sum(), 2 / (~is_target).sum())
    rows = rng.choice(len(spectra), _COPIES, p=chance / chance.sum())
    observe = observer_like(spectra)
    parts = np.array_split(rows, _COPIES // _COPIES_AT_ONCE)
    return rows, np.concatenate(
        [encoder.features(observe(spectra[part], rng=rng)) for part in parts]
    )


def _optical_start(grid: Grid, inputs: int, outputs: int, seed: int) -> Perceptron:
    """Start from the shipped network where it applies: it knows stars, galaxies and defects."""
    if grid != Grid():
        return Perceptron.create([inputs, 128, 64, outputs], members=FOLDS, seed=seed)
    shipped = Perceptron.from_arrays(stored_model(None).group("scorer"))
    members = np.arange(FOLDS) % len(shipped.weights[0])
    head = Perceptron.create([shipped.weights[-1].shape[1], outputs], members=FOLDS, seed=seed)
    return replace(
        shipped,
        weights=(*(weight[members] for weight in shipped.weights[:-1]), 0.1 * head.weights[0]),
        biases=(*(bias[members] for bias in shipped.biases[:-1]), head.biases[0]),
    )
