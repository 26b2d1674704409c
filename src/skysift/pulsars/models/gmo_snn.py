"""GMO-SNN, the method of Kang et al. 2020.

A genetic algorithm chooses the features, SMOTE evens out the classes, and a self-normalising
network classifies. Unlike in the paper, rows are held out before SMOTE: afterwards, the held-out
pulsars would be blends of those trained on.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optax
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.core.progress import Progress
from skysift.learn import genetic
from skysift.learn.metrics import Ranking
from skysift.learn.perceptron import Perceptron
from skysift.learn.training import Schedule, Trained, fit
from skysift.pulsars.candidate import Array
from skysift.pulsars.models.classifier import Classifier
from skysift.pulsars.models.encoding import Encoder, Singles
from skysift.pulsars.models.splits import assign_folds
from skysift.pulsars.rows import FeatureRows

_NEIGHBOURS = 5
_QUARTERS = 4


@dataclass(frozen=True, kw_only=True)
class Design:
    """The network and its training; by default the paper's."""

    layers: int = 8
    first_width: int = 128
    activation: str = "selu"
    epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 0.001

    @property
    def widths(self) -> list[int]:
        """Conic layers: the widths fall geometrically towards the two classes."""
        steps = np.geomspace(self.first_width, 2, self.layers + 1)[:-1]
        return [round(width) for width in steps]


def train_gmo_snn(
    rows: FeatureRows, design: Design, *, seed: int = 0, checkpoints: Path | None = None
) -> tuple[Classifier, Array]:
    """Train on three quarters of the rows. Also returns logits, NaN but for the other quarter."""
    held_out = assign_folds(rows.labels == 1, rows.observations, _QUARTERS, seed) == 0
    training = rows[~held_out]
    is_pulsar = training.labels == 1
    if min(is_pulsar.sum(), (~is_pulsar).sum()) <= _NEIGHBOURS:
        raise InputError("gmo-snn needs at least 9 rows of each class for SMOTE; label some more")
    kept = select_features(training, seed).mask
    encoder = Encoder.fit(training.values[:, kept], is_pulsar)
    balanced = oversample(encoder(training.values[:, kept]), is_pulsar, seed)
    network = train_network(*balanced, design, seed, checkpoints).model
    logits = np.full(len(rows), np.nan)
    logits[held_out] = network.predict(encoder(rows.values[held_out][:, kept]))[0, :, 0]
    classifier = Classifier(
        method="gmo-snn",
        definitions=rows.definitions,
        features=tuple(name for name, keep in zip(rows.names, kept, strict=True) if keep),
        encoder=encoder,
        network=network,
    )
    return classifier, logits


def select_features(rows: FeatureRows, seed: int) -> genetic.Selection:
    """Choose features by the average precision of a default LightGBM on a quarter of the rows."""
    import lightgbm

    is_pulsar = rows.labels == 1
    judged = assign_folds(is_pulsar, rows.observations, _QUARTERS, seed) == 0
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1, "seed": seed % 2**31}
    with Progress("Selecting features") as progress:

        def fitness(mask: genetic.Mask) -> float:
            values = rows.values[:, mask]
            trees = lightgbm.train(settings, lightgbm.Dataset(values[~judged], is_pulsar[~judged]))
            progress.advance()
            scores = np.asarray(trees.predict(values[judged], num_threads=1))
            return Ranking.of(is_pulsar[judged], scores).average_precision

        return genetic.select(fitness, len(rows.names), population=20, generations=10, seed=seed)


def oversample(
    inputs: Singles, is_pulsar: NDArray[np.bool_], seed: int
) -> tuple[Singles, NDArray[np.bool_]]:
    """SMOTE: add blends of neighbours to the rarer class, until the two are equal."""
    from imblearn.over_sampling import SMOTE

    blended, truth = SMOTE(k_neighbors=_NEIGHBOURS, random_state=seed).fit_resample(
        inputs, is_pulsar
    )
    return blended, truth


def train_network(
    inputs: Singles,
    is_pulsar: NDArray[np.bool_],
    design: Design,
    seed: int,
    checkpoints: Path | None = None,
) -> Trained[Perceptron]:
    """Train the conic network with Adam at a constant rate, on the cross-entropy."""
    sizes = [inputs.shape[1], *design.widths, 1]
    schedule = Schedule(
        epochs=design.epochs,
        batch_size=design.batch_size,
        learning_rate=design.learning_rate,
        anneal=False,
    )
    network = Perceptron.create(sizes, activation=design.activation, seed=seed)
    data = inputs, is_pulsar.astype(np.float32)
    return fit(network, _loss, data, schedule, seed=seed, checkpoints=checkpoints)


def _loss(network: Perceptron, batch: Any, _key: Any) -> Any:
    inputs, truth = batch
    return optax.sigmoid_binary_cross_entropy(network(inputs)[0, :, 0], truth).mean()
