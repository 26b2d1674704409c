"""Plain perceptrons, one for each label, on any features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.learn.perceptron import Array, Perceptron
from skysift.stars.examples import Effort
from skysift.stars.labels import Floats
from skysift.stars.stored import Stored

_HIDDEN = (32, 32)


@dataclass(frozen=True, eq=False)
class Specialist(Stored):
    """Networks that take features less `offset`, over `scale`, and give one scaled label each."""

    networks: Perceptron
    offset: NDArray[np.float32]
    scale: float

    @classmethod
    def create(cls, features: Floats, labels: Floats, seed: int) -> Self:
        """Draw untrained networks. Features share one scale, so that weak ones stay weak."""
        sizes = [features.shape[1], *_HIDDEN, 1]
        networks = Perceptron.create(sizes, members=labels.shape[1], seed=seed)
        networks = replace(networks, weights=(networks.weights[0] / 3, *networks.weights[1:]))
        spread = float(np.sqrt(features.var(axis=0).sum()))
        return cls(networks, features.mean(axis=0), spread / 8 + 1e-12)

    def trained(self, features: Floats, labels: Floats, epochs: int, effort: Effort) -> Self:
        """Train further, by the absolute error."""
        from skysift.learn.training import Schedule, fit

        def loss(networks: Perceptron, batch: tuple[Array, Array], _: Any) -> Array:
            return abs(networks(batch[0])[..., 0].T - batch[1]).mean()

        schedule = Schedule(epochs=epochs, batch_size=64, learning_rate=5e-3, weight_decay=0.1)
        data = (features - self.offset) / self.scale, labels
        networks = fit(self.networks, loss, data, schedule, **effort.fitting("")).model
        return replace(self, networks=networks)

    def only(self, label: int) -> Self:
        """Keep one label's network."""
        weights = tuple(weight[[label]] for weight in self.networks.weights)
        biases = tuple(bias[[label]] for bias in self.networks.biases)
        return replace(self, networks=replace(self.networks, weights=weights, biases=biases))

    def __call__(self, features: Floats) -> Floats:
        """Return the labels, shaped (spectra, labels)."""
        return self.networks.predict((features - self.offset) / self.scale)[..., 0].T
