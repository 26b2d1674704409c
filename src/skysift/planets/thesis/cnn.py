"""The thesis's network (its figure 2.4), with one forward pass for JAX and for NumPy."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skysift.learn.modelfile import grouped
from skysift.learn.perceptron import Array, Perceptron
from skysift.planets.thesis.astronomer import GRID

FILTERS = 32
WIDTHS = (2, 6, 8)
DENSE = (32, 32)
DROPOUT = 0.2

_ROWS_AT_ONCE = 4  # keeps the unrolled convolutions in the processor's cache
# Thousands of convolved values meet two of the peak. Without this, each step of Adam would move
# the first dense layer far more through the former.
_CONVOLVED_SCALE = 1 / 16


class PeakNetwork(NamedTuple):
    """Convolutions of a periodogram and a layer on its peak, joined by dense layers.

    Each of `convolutions` is a single linear layer on a window of the channels before it.
    """

    convolutions: tuple[Perceptron, ...]
    peak: Perceptron
    dense: Perceptron

    @classmethod
    def create(cls, seed: int = 0) -> Self:
        """Draw an untrained network."""
        seeds = np.random.SeedSequence(seed).generate_state(len(WIDTHS) + 2).tolist()
        convolutions, length, channels = [], GRID.count, 1
        for width in WIDTHS:
            convolutions.append(Perceptron.create([width * channels, FILTERS], seed=seeds.pop()))
            length, channels = (length - width + 1) // 2, FILTERS
        joined = length * FILTERS + 2
        dense = Perceptron.create([joined, *DENSE, 1], activation="relu", seed=seeds.pop())
        dense.weights[0][:, -2:] *= math.sqrt(joined / 4)
        peak = Perceptron.create([2, 2], seed=seeds.pop())
        peak.weights[0][0] = np.eye(2)
        return cls(tuple(convolutions), peak, dense)

    def __call__(self, periodograms: Array, key: Any = None) -> Array:
        """The log odds that each periodogram's highest peak is a planet. A `key` drops units."""
        xp, rows = periodograms.__array_namespace__(), len(periodograms)
        x = ((xp.sqrt(periodograms) - 0.12) / 0.08)[..., None]
        for width, convolution in zip(WIDTHS, self.convolutions, strict=True):
            pairs = (x.shape[1] - width + 1) // 2
            windows = xp.concat([x[:, i : i + 2 * pairs] for i in range(width)], axis=-1)
            convolved = convolution(windows.reshape(rows * 2 * pairs, -1))
            convolved = convolved.reshape(rows, pairs, 2, FILTERS)
            x = xp.maximum(xp.maximum(convolved[:, :, 0], convolved[:, :, 1]), 0)
        position = xp.log(xp.argmax(periodograms, axis=1).astype(x.dtype) + 10) - 4.3
        height = xp.log(xp.max(periodograms, axis=1) + 1e-3) + 2.0
        peak = self.peak(1.5 * xp.stack([position, height], axis=1))[0]
        joined = xp.concat([_CONVOLVED_SCALE * x.reshape(rows, -1), peak], axis=1)
        return self.dense(joined, dropout=DROPOUT, key=key)[0, :, 0]

    def predict(self, periodograms: NDArray[Any]) -> NDArray[np.float64]:
        """The log odds for any number of periodograms, on NumPy in single precision."""
        single = np.asarray(periodograms, np.float32)
        starts = range(0, len(single), _ROWS_AT_ONCE)
        return np.concatenate([self(single[i : i + _ROWS_AT_ONCE]) for i in starts], dtype=float)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays for a model file."""
        layers = enumerate([*self.convolutions, self.peak, self.dense])
        groups = [grouped(str(number), layer.to_arrays()) for number, layer in layers]
        return {name: array for group in groups for name, array in group.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild a network from `to_arrays`."""
        *convolutions, peak, dense = (
            Perceptron.from_arrays(
                {name[2:]: array for name, array in arrays.items() if name[0] == str(number)}
            )
            for number in range(len(WIDTHS) + 2)
        )
        return cls(tuple(convolutions), peak, dense)
