"""The default method: an ensemble of perceptrons that tells the target from each other class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.core.files import PathLike
from skysift.learn.perceptron import Perceptron

if TYPE_CHECKING:
    from skysift.learn.training import Schedule


@dataclass(frozen=True, eq=False)
class Network:
    """Perceptrons with one output for each class. The first class is the target."""

    members: Perceptron

    def judge(self, features: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return the target's log odds, before calibration, and the likeliest other class."""
        outputs = self.members.predict(features).astype(np.float64)
        return _log_odds(outputs).mean(axis=0), 1 + outputs[..., 1:].mean(axis=0).argmax(axis=1)

    def member_scores(self, features: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return the target's score by each member, shaped (members, rows)."""
        return _log_odds(self.members.predict(features).astype(np.float64))

    @classmethod
    def join(cls, networks: Sequence["Network"]) -> Self:
        """Make one ensemble of several."""
        parts = [network.members for network in networks]
        weights = tuple(map(np.concatenate, zip(*(part.weights for part in parts), strict=True)))
        biases = tuple(map(np.concatenate, zip(*(part.biases for part in parts), strict=True)))
        return cls(Perceptron(weights, biases, parts[0].activation))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays for a model file."""
        return self.members.to_arrays(np.float16)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild a network from `to_arrays`."""
        return cls(Perceptron.from_arrays(arrays))


def _log_odds(outputs: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(outputs[..., 0] - np.logaddexp.reduce(outputs[..., 1:], axis=-1))


def train_network(
    start: Perceptron,
    features: NDArray[np.floating],
    classes: NDArray[np.integer],
    weights: NDArray[np.floating],
    schedule: "Schedule",
    *,
    dropout: float = 0.0,
    seed: int = 0,
    checkpoints: PathLike | None = None,
) -> Network:
    """Train by cross-entropy on the class numbers, of which 0 is the target's.

    `weights` is shaped (rows, members): a member learns nothing from the rows to which it gives 0.
    """
    import jax
    import jax.numpy as jnp

    from skysift.learn.training import fit

    def loss(network: Perceptron, batch: Any, key: Any) -> Any:
        x, truth, weight = batch
        outputs = network(x.astype(jnp.float32), dropout=dropout, key=key)
        log_probability = jax.nn.log_softmax(outputs)
        exact = jnp.take_along_axis(log_probability, truth[None, :, None], axis=-1)[..., 0]
        # Telling the other classes apart teaches useful features, but is not the aim.
        either = jnp.where(truth == 0, exact, jax.nn.logsumexp(log_probability[..., 1:], axis=-1))
        return -jnp.mean(weight.T * (either + 0.05 * exact))

    data = (features, classes.astype(np.int32), weights.astype(np.float32))
    return Network(fit(start, loss, data, schedule, seed=seed, checkpoints=checkpoints).model)
