"""The default method: five networks on compressed spectra, each blind to a fifth of the stars."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from skysift.core.progress import Progress
from skysift.learn.perceptron import Array, Perceptron
from skysift.stars.augmentation import degraded, distorted, relabelled
from skysift.stars.basis import Basis
from skysift.stars.examples import FOLDS, Guess
from skysift.stars.labels import Floats
from skysift.stars.method import Course
from skysift.stars.preparation import Lines
from skysift.stars.stored import Stored

_HIDDEN = (192, 192, 128)
_DRAWS = 40_000  # augmented spectra for each network
_EPOCHS = 20
_DRAWS_AT_ONCE = 128
_TYPICAL_SPREAD = 0.06
_WHITENING = 0.5
_DECAY = 0.1
_BETA = 0.5


@dataclass(frozen=True, eq=False)
class Ensemble(Stored):
    """Networks whose outputs are the labels, their log spreads, and a logit for each library.

    Their inputs are `Basis.compress`, less `offset`, over `scale`.
    """

    folds: ClassVar[int] = FOLDS
    refined: ClassVar[bool] = True
    precision: ClassVar[DTypeLike] = np.float16

    networks: Perceptron
    offset: NDArray[np.float32]
    scale: NDArray[np.float32]
    labels: int

    @classmethod
    def train(cls, course: Course, start: "Ensemble | None" = None) -> Self:
        """Train on augmented spectra, with an absolute error that wrong labels cannot dominate."""
        from skysift.learn.training import Schedule, fit

        effort, count = course.effort, course.examples.labels.shape[1]
        draws = round(_DRAWS * effort.scale**0.7 / _DRAWS_AT_ONCE) + 1
        with Progress("Augmenting", FOLDS * draws) as progress:
            pools = [_pool(course, fold, draws, progress) for fold in range(FOLDS)]
        features, labels, library = (np.stack(part, axis=1) for part in zip(*pools, strict=True))
        outputs = 2 * count + len(course.emulators[0].quirks)
        sizes = [features.shape[-1], *_HIDDEN, outputs]
        networks = Perceptron.create(sizes, members=FOLDS, seed=effort.seed)
        if start is None:
            offset, scale = _standardisation(features[:, 0], len(course.basis.axes))
            networks = replace(networks, weights=(networks.weights[0] / 3, *networks.weights[1:]))
        else:
            offset, scale = start.offset, start.scale
            networks = _with_new_libraries(start.networks, 2 * count, outputs)
        features -= offset
        features /= scale
        schedule = Schedule(
            epochs=max(round(_EPOCHS * effort.scale**0.3), 1),
            learning_rate=3e-3 if start is None else 1e-3,
            weight_decay=_DECAY,
            clip=1.0,
        )
        data = features, labels, library
        networks = fit(networks, _loss, data, schedule, **effort.fitting("Training networks")).model
        return cls(networks, offset, scale, count)

    def guess(self, lines: Lines, basis: Basis, fold: int | None = None) -> Guess:
        """Average the networks, or ask the one that never saw `fold`."""
        outputs = self.networks.predict((basis.compress(lines) - self.offset) / self.scale)
        output = outputs.mean(axis=0) if fold is None else outputs[fold]
        labels, log_spread, logits = np.split(output, [self.labels, 2 * self.labels], axis=1)
        spread = _TYPICAL_SPREAD * np.exp(np.clip(log_spread, -8, 4))
        return Guess(labels.astype(np.float64), spread, logits.argmax(axis=1))


def _pool(course: Course, fold: int, draws: int, progress: Progress) -> list[NDArray[Any]]:
    """Return the features, labels and libraries of augmented spectra from outside a fold."""
    random = np.random.default_rng([course.effort.seed, fold])
    examples, emulator = course.examples, course.emulators[fold]
    # Small libraries are drawn more often than their share.
    chance = (examples.fold != fold) * np.bincount(examples.library)[examples.library] ** -0.25
    limits = np.quantile(examples.labels, [0, 1], axis=0)
    parts = []
    for rows in random.choice(len(examples), (draws, _DRAWS_AT_ONCE), p=chance / chance.sum()):
        drawn = relabelled(examples[rows], emulator, limits, random)
        lines = distorted(drawn.lines, emulator.blur[drawn.library], random)
        features = course.basis.compress(degraded(lines, random))
        parts.append((features, drawn.labels.astype(np.float32), drawn.library.astype(np.int32)))
        progress.advance()
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def _standardisation(features: Floats, axes: int) -> tuple[Floats, Floats]:
    # Weak axes stay weaker than strong ones, so that the networks are slow to rely on them.
    spread = features.std(axis=0) + 1e-6
    scale = np.full_like(spread, 3.0)
    scale[:axes] = spread[:axes] ** _WHITENING * spread[: axes // 16 + 1].mean() ** (1 - _WHITENING)
    return features.mean(axis=0), scale


def _with_new_libraries(networks: Perceptron, kept: int, outputs: int) -> Perceptron:
    def resized(layers: tuple[Array, ...]) -> tuple[Array, ...]:
        return (*layers[:-1], np.pad(layers[-1][..., :kept], [(0, 0), (0, 0), (0, outputs - kept)]))

    return replace(networks, weights=resized(networks.weights), biases=resized(networks.biases))


def _loss(networks: Perceptron, batch: tuple[Array, Array, Array], _: Any) -> Array:
    import jax.numpy as jnp
    import optax
    from jax.lax import stop_gradient

    features, labels, library = (jnp.swapaxes(part, 0, 1) for part in batch)
    count = labels.shape[-1]
    guess, log_spread, logits = jnp.split(networks(features), [count, 2 * count], axis=-1)
    error = jnp.abs(guess - labels) / _TYPICAL_SPREAD
    # Between the plain absolute error and the Laplace likelihood, which neglects the hard stars.
    weight = stop_gradient(jnp.exp(-_BETA * log_spread))
    likelihood = stop_gradient(error) * jnp.exp(-log_spread) + log_spread
    confusion = optax.softmax_cross_entropy_with_integer_labels(logits, library)
    return jnp.mean(error * weight) / weight.mean() + 0.3 * (likelihood.mean() + confusion.mean())
