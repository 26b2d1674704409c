"""The stacked autoencoder of Pan & Li (2016): N-500-100-50-1, one network for each label."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from skysift.learn.perceptron import Array, Perceptron, sigmoid
from skysift.stars.basis import Basis
from skysift.stars.examples import Effort, Guess
from skysift.stars.labels import Floats
from skysift.stars.method import Course
from skysift.stars.preparation import Lines
from skysift.stars.stored import Stored

HIDDEN = (500, 100, 50)

_WEIGHT_DECAY = 1e-5  # λ of the penalty λ/2 Σw², beside a cross-entropy summed over the inputs
_PRETRAINING_STEPS = 500
_TUNING_STEPS = 2000
_BATCH = 64


@dataclass(frozen=True, eq=False)
class StackedAutoencoder(Stored):
    """Sigmoid networks on unit-norm spectra, with each pixel scaled from `lowest` over `span`.

    `centre` is the mean of those inputs. Taking it off only moves the first layer's bias, so the
    networks are the paper's, but gradient descent converges much sooner.
    """

    folds: ClassVar[int] = 1
    refined: ClassVar[bool] = False

    networks: Perceptron
    lowest: NDArray[np.float32]
    span: NDArray[np.float32]
    centre: NDArray[np.float32]

    @classmethod
    def train(cls, course: Course, start: "StackedAutoencoder | None" = None) -> Self:
        """Pre-train the layers in turn, once; then fit a head and fine-tune for each label."""
        taught, effort = course.examples[course.examples.fold != 0], course.effort
        spectra = unit_norm(Lines.concatenate([taught.lines, course.unlabelled]), course.basis)
        if start is None:
            lowest, span = spectra.min(axis=0), np.ptp(spectra, axis=0) + np.float32(1e-12)
            inputs = (spectra - lowest) / span
            centre = inputs.mean(axis=0)
            networks = _with_heads(*pretrain(inputs, effort), taught.labels)
        else:
            networks, lowest, span, centre = start.networks, start.lowest, start.span, start.centre
        inputs = (spectra[: len(taught)] - lowest) / span - centre
        return cls(_fine_tune(networks, inputs, taught.labels, effort), lowest, span, centre)

    def guess(self, lines: Lines, basis: Basis, fold: int | None = None) -> Guess:  # noqa: ARG002
        """Ask each label's network."""
        inputs = (unit_norm(lines, basis) - self.lowest) / self.span - self.centre
        return Guess.plain(self.networks.predict(inputs)[..., 0].T.astype(np.float64))


def unit_norm(lines: Lines, basis: Basis) -> NDArray[np.float32]:
    """Return spectra with their continua, of unit length, and with their gaps bridged."""
    level = lines.continuum.astype(np.float64)
    pixels = np.arange(level.shape[1])
    for row in np.flatnonzero(np.isnan(level).any(axis=1)):
        known = np.isfinite(level[row])
        level[row] = np.interp(pixels, pixels[known], level[row, known]) if known.any() else 1
    flux = level * (1 + np.where(lines.ivar > 0, lines.signal, basis.mend(lines)))
    return np.asarray(flux / (np.linalg.norm(flux, axis=1, keepdims=True) + 1e-300), np.float32)


def pretrain(inputs: Floats, effort: Effort) -> tuple[Perceptron, Floats]:
    """Train an autoencoder for each layer on the codes of the one before, which lie in [0, 1].

    Return the stack of encoders, which takes centred inputs, and the last codes.
    """
    import optax

    from skysift.learn.training import Schedule, fit

    def loss(coder: Perceptron, batch: tuple[Array, Array], _: Any) -> Array:
        centred, wanted = batch
        entropy = optax.sigmoid_binary_cross_entropy(coder(centred)[0], wanted).sum(axis=1).mean()
        return entropy + _WEIGHT_DECAY / 2 * sum((weight**2).sum() for weight in coder.weights)

    weights: list[Floats] = []
    biases = []
    for wide, narrow in pairwise((inputs.shape[1], *HIDDEN)):
        mean = np.clip(inputs.mean(axis=0), 1e-4, 1 - 1e-4)
        centred = inputs - inputs.mean(axis=0)
        coder = Perceptron.create([wide, narrow, wide], activation="sigmoid", seed=effort.seed)
        coder.biases[1][...] = np.log(mean / (1 - mean))
        schedule = Schedule(
            epochs=_epochs(_PRETRAINING_STEPS * (4 if weights else 1), len(inputs), effort),
            batch_size=_BATCH,
            learning_rate=0.05 / np.sqrt(wide),
        )
        options = effort.fitting(f"Pre-training {wide}-{narrow}")
        coder = fit(coder, loss, (centred, inputs), schedule, **options).model
        weight, bias = coder.weights[0], coder.biases[0]
        biases.append(bias - inputs.mean(axis=0) @ weight[0] if weights else bias)
        weights.append(weight)
        inputs = sigmoid(centred @ weight[0] + bias[0])
    return Perceptron(tuple(weights), tuple(biases), "sigmoid"), inputs


def _with_heads(encoder: Perceptron, codes: Floats, labels: Floats) -> Perceptron:
    """Copy the encoder for each label, under a linear regression from its codes."""
    codes = codes[: len(labels)].astype(np.float64)
    centred = codes - codes.mean(axis=0)
    ridge = 1e-3 * len(codes) * np.eye(codes.shape[1])
    slopes = np.linalg.solve(centred.T @ centred + ridge, centred.T @ labels)
    intercepts = labels.mean(axis=0) - codes.mean(axis=0) @ slopes

    def stacked(shared: tuple[Floats, ...], head: Floats) -> tuple[Floats, ...]:
        copies = (np.repeat(layer, len(head), axis=0) for layer in shared)
        return (*copies, head.astype(np.float32))

    weights = stacked(encoder.weights, slopes.T[..., None])
    return Perceptron(weights, stacked(encoder.biases, intercepts[:, None, None]), "sigmoid")


def _fine_tune(networks: Perceptron, inputs: Floats, labels: Floats, effort: Effort) -> Perceptron:
    """Train all layers of each label's network by least squares."""
    from skysift.learn.training import Schedule, fit

    def loss(networks: Perceptron, batch: tuple[Array, Array], _: Any) -> Array:
        return ((networks(batch[0])[..., 0].T - batch[1]) ** 2).mean()

    schedule = Schedule(
        epochs=_epochs(_TUNING_STEPS, len(inputs), effort),
        batch_size=_BATCH,
        learning_rate=1e-3,
        weight_decay=0.01,
        clip=1.0,
    )
    return fit(networks, loss, (inputs, labels), schedule, **effort.fitting("Fine-tuning")).model


def _epochs(steps: int, rows: int, effort: Effort) -> int:
    return effort.of(steps / np.ceil(rows / _BATCH))
