"""The default method: five small networks, each checked on the fifth of the rows it never saw."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
import optax
from numpy.typing import NDArray

from skysift.learn.perceptron import Perceptron
from skysift.learn.training import Schedule, fit
from skysift.pulsars.candidate import Array
from skysift.pulsars.models.classifier import Classifier
from skysift.pulsars.models.encoding import Encoder
from skysift.pulsars.models.splits import assign_folds
from skysift.pulsars.rows import FeatureRows

MEMBERS = 5
_WIDTH, _RAMPS, _BATCH = 32, 8, 256
_LEAST_PULSAR_SHARE = 0.1


def train_ensemble(
    rows: FeatureRows, *, seed: int = 0, checkpoints: Path | None = None
) -> tuple[Classifier, Array]:
    """Train from scratch. Also returns each row's logit from the member that did not see it."""
    is_pulsar = rows.labels == 1
    encoder = Encoder.fit(rows.values, is_pulsar, ramps=_RAMPS)
    schedule = Schedule(
        epochs=min(max(math.ceil(1500 * _BATCH / len(_balanced(is_pulsar))), 6), 300),
        batch_size=_BATCH,
        learning_rate=0.005,
        # More features give more ways to learn the noise in a thousand pulsars.
        weight_decay=0.18 * math.sqrt(len(rows.names) * min(2000 / is_pulsar.sum(), 1)),
    )
    return refine(untrained(rows, encoder, _WIDTH, seed), rows, schedule, seed, checkpoints)


def adapt(
    start: Classifier, rows: FeatureRows, *, seed: int = 0, checkpoints: Path | None = None
) -> tuple[Classifier, Array]:
    """Adjust a trained ensemble gently, so that a few labels add to what it knows."""
    schedule = Schedule(epochs=20, batch_size=32, learning_rate=3e-4)
    return refine(start, rows, schedule, seed, checkpoints)


def untrained(rows: FeatureRows, encoder: Encoder, width: int, seed: int) -> Classifier:
    """Return an ensemble with two hidden layers of random weights."""
    sizes = [len(encoder.feature), width, width, 1]
    return Classifier(
        method="ensemble",
        definitions=rows.definitions,
        features=rows.names,
        encoder=encoder,
        network=Perceptron.create(sizes, activation="relu", members=MEMBERS, seed=seed),
    )


def refine(
    start: Classifier,
    rows: FeatureRows,
    schedule: Schedule,
    seed: int,
    checkpoints: Path | None = None,
) -> tuple[Classifier, Array]:
    """Train each member on four folds, and return its logits on the fifth."""
    is_pulsar = rows.labels == 1
    inputs = start.encoder(start.inputs(rows))
    fold = assign_folds(is_pulsar, rows.observations, MEMBERS, seed)
    sees = (fold[:, None] != np.arange(MEMBERS)).astype(np.float32)
    chosen = _balanced(is_pulsar)
    data = inputs[chosen], is_pulsar[chosen].astype(np.float32), sees[chosen]
    network = fit(start.network, _loss, data, schedule, seed=seed, checkpoints=checkpoints).model
    held_out = network.predict(inputs)[fold, np.arange(len(fold)), 0]
    trained = Classifier(
        method="ensemble",
        definitions=start.definitions,
        features=start.features,
        encoder=start.encoder,
        network=network,
    )
    return trained, held_out.astype(float)


def _balanced(is_pulsar: NDArray[np.bool_]) -> NDArray[np.intp]:
    """List the rows, repeating pulsars until every batch has some. Calibration undoes this."""
    repeats = math.ceil(_LEAST_PULSAR_SHARE / is_pulsar.mean() - 0.5)
    return np.repeat(np.arange(len(is_pulsar)), np.where(is_pulsar, max(repeats, 1), 1))


def _loss(network: Perceptron, batch: Any, _key: Any) -> Any:
    inputs, truth, sees = batch
    return (optax.sigmoid_binary_cross_entropy(network(inputs)[..., 0], truth) * sees.T).mean()
