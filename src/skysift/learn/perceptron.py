"""Dense networks with one forward pass, which runs on JAX to train and on NumPy to score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = Any
"""A NumPy or a JAX array."""

_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772
_ROWS_AT_ONCE = 1024  # keeps each layer's activations in the processor's cache


def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + exp(-x)), without overflow, for a NumPy or a JAX array."""
    return 0.5 + 0.5 * x.__array_namespace__().tanh(0.5 * x)


def _selu(xp: Any, x: Array) -> Array:
    return _SELU_SCALE * (xp.maximum(x, 0) + _SELU_ALPHA * (xp.exp(xp.minimum(x, 0)) - 1))


_ACTIVATIONS: dict[str, Callable[[Any, Array], Array]] = {
    "relu": lambda xp, x: xp.maximum(x, 0),
    "silu": lambda _, x: x * sigmoid(x),
    "gelu": lambda xp, x: 0.5 * x * (1 + xp.tanh(x * (0.7978845608 + 0.0356774081 * x * x))),
    "selu": _selu,
    "sigmoid": lambda _, x: sigmoid(x),
    "tanh": lambda xp, x: xp.tanh(x),
}


@dataclass(frozen=True, eq=False)
class Perceptron:
    """One dense network, or an ensemble of them evaluated together. The last layer is linear.

    Attributes
    ----------
    weights
        For each layer, an array shaped (members, inputs, outputs).
    biases
        For each layer, an array shaped (members, 1, outputs).
    activation
        relu, silu, gelu, selu, sigmoid or tanh.
    """

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    activation: str = "silu"

    @classmethod
    def create(
        cls, sizes: Sequence[int], *, activation: str = "silu", members: int = 1, seed: int = 0
    ) -> Self:
        """Draw a network whose layers have the given sizes, from input to output.

        Weights have LeCun's variance, 1 / inputs, or twice that before a rectifier (He's).
        """
        random = np.random.default_rng(seed)
        gains = [2.0 if activation in {"relu", "silu", "gelu"} else 1.0] * (len(sizes) - 2) + [1.0]
        weights = tuple(
            random.normal(0, np.sqrt(gain / inputs), (members, inputs, outputs)).astype(np.float32)
            for gain, (inputs, outputs) in zip(gains, pairwise(sizes), strict=True)
        )
        biases = tuple(np.zeros((members, 1, outputs), np.float32) for outputs in sizes[1:])
        return cls(weights, biases, activation)

    def __call__(self, x: Array, *, dropout: float = 0.0, key: Any = None) -> Array:
        """Return each member's output, shaped (members, rows, outputs).

        `x` is (rows, inputs), or (members, rows, inputs) to give each member its own rows.
        Given a JAX `key`, a share `dropout` of the hidden units is switched off.
        """
        activate = _ACTIVATIONS[self.activation]
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                x = activate(x.__array_namespace__(), x)
                if dropout and key is not None:
                    x = _drop(x, dropout, key, layer)
            x = _multiply(x, weight) + bias
        return x

    def predict(self, x: NDArray[Any]) -> NDArray[np.float32]:
        """Return each member's output for any number of rows, on NumPy in single precision."""
        x = np.asarray(x, np.float32)
        members, _, outputs = self.weights[-1].shape
        result = np.empty((members, len(x), outputs), np.float32)
        for start in range(0, len(x), _ROWS_AT_ONCE):
            result[:, start : start + _ROWS_AT_ONCE] = self(x[start : start + _ROWS_AT_ONCE])
        return result

    def to_arrays(self, dtype: DTypeLike = np.float32) -> dict[str, NDArray[Any]]:
        """Return the arrays for a model file. Weights in `np.float16` take half the room."""
        arrays = {"activation": np.frombuffer(self.activation.encode(), np.uint8)}
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays[f"weight{layer}"] = np.asarray(weight, dtype)
            arrays[f"bias{layer}"] = np.asarray(bias, np.float32)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild a network from `to_arrays`."""
        layers = range(sum(name.startswith("weight") for name in arrays))
        return cls(
            tuple(np.asarray(arrays[f"weight{layer}"], np.float32) for layer in layers),
            tuple(np.asarray(arrays[f"bias{layer}"], np.float32) for layer in layers),
            arrays["activation"].tobytes().decode(),
        )


def _multiply(x: Array, weight: Array) -> Array:
    # A lone network takes the plain matrix product, which XLA runs faster than a batch of one.
    if len(weight) == 1 and (x.ndim == 2 or len(x) == 1):
        return (x.reshape(x.shape[-2:]) @ weight[0])[None]
    return x @ weight


def _drop(x: Array, share: float, key: Any, layer: int) -> Array:
    import jax

    return (
        x * jax.random.bernoulli(jax.random.fold_in(key, layer), 1 - share, x.shape) / (1 - share)
    )
