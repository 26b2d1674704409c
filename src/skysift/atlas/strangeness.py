"""The outlier score: how far a source lies from its unit's mean shape, in standard deviations.

Each residual is set against the scatter that training sources show beyond their noise, plus this
source's own noise. A faint source is allowed large residuals, and a bright one is not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.search import Floats
from skysift.atlas.shapes import Shapes
from skysift.spectra import finite_median

_BROAD_MODES = 4
_CLIP = 9.0  # three standard deviations: outliers among the training sources widen nothing
_MIN_ROWS = 30


@dataclass(frozen=True)
class Strangeness:
    """The variance to expect of each residual: `scatter` + `gain` × the source's noise².

    Row 0 of both is for sources with errors. Row 1 is for those without, whose noise is judged
    from the typical size of their own residuals, up to `noise_ceiling`.

    Attributes
    ----------
    modes
        The broad ways in which sources differ from their units, such as colour. Each is one
        residual, and is taken out of the others, which would all repeat it.
    """

    modes: Floats
    scatter: Floats
    gain: Floats
    noise_ceiling: Floats

    @classmethod
    def fit(cls, residuals: Floats, shapes: Shapes) -> Self:
        """Learn from the residuals of training sources."""
        residuals = residuals * shapes.present
        directions = residuals / (np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-30)
        count = min(_BROAD_MODES, min(residuals.shape) // 4)
        modes = np.linalg.svd(directions[:5000], full_matrices=False)[2][:count]
        squares = _squares(residuals, modes)
        used = _used(shapes, modes)
        own = _own_noise(squares, used)
        ceiling = np.quantile(own, 0.99, axis=0)
        without = _fit_variance(squares, np.minimum(own, ceiling), used)
        noise = _noise(shapes, modes)
        known = ~np.isnan(noise).any(axis=1)
        if known.sum() >= min(_MIN_ROWS, len(noise)):
            given = _fit_variance(squares[known], noise[known], used[known])
        else:
            given = without[0], np.ones_like(without[1])
        scatter, gain = np.stack([given, without], axis=1).astype(np.float32)
        return cls(modes, scatter, gain, ceiling.astype(np.float32))

    def __call__(self, residuals: Floats, shapes: Shapes) -> Floats:
        """Return the root mean square of each source's residuals over their expected size."""
        squares = _squares(residuals * shapes.present, self.modes)
        used = _used(shapes, self.modes)
        variance = self.scatter[0] + self.gain[0] * _noise(shapes, self.modes)
        if (unknown := np.flatnonzero(np.isnan(variance.sum(axis=1)))).size:
            own = np.minimum(_own_noise(squares[unknown], used[unknown]), self.noise_ceiling)
            variance[unknown] = self.scatter[1] + self.gain[1] * own
        total = np.einsum("ij,ij->i", squares / variance, used)
        return np.asarray(np.sqrt(total / np.maximum(used.sum(axis=1), 1)), np.float32)


def _squares(residuals: Floats, modes: Floats) -> Floats:
    broad = residuals @ modes.T
    return np.hstack([broad, residuals - broad @ modes]) ** 2


def _noise(shapes: Shapes, modes: Floats) -> Floats:
    variance = np.where(shapes.present, shapes.errors, np.float32(0)) ** 2
    return np.hstack([variance @ (modes**2).T, variance])


def _used(shapes: Shapes, modes: Floats) -> NDArray[np.bool_]:
    return np.hstack([np.ones((len(shapes.present), len(modes)), bool), shapes.present])


def _own_noise(squares: Floats, used: NDArray[np.bool_]) -> Floats:
    """Return each source's median squared residual, which a few strong lines leave alone."""
    return np.nan_to_num(finite_median(np.where(used, squares, np.float32(np.nan))))[:, None]


def _fit_variance(
    squares: Floats, noise: Floats, used: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's most likely scatter and gain, by updates that keep both positive."""
    observed, noise64 = squares.astype(np.float64), noise.astype(np.float64)
    typical = np.median(observed, axis=0)
    # A column that never varied in training still needs a scale on which to vary.
    floor = max(1e-4 * float(np.median(typical)), 1e-10)
    scatter = np.maximum(np.maximum(typical, 0.01 * observed.mean(axis=0)), floor)
    gain = (typical + floor) / (np.median(noise64, axis=0) + typical + floor)
    for _ in range(25):
        variance = scatter + gain * noise64
        excess, weight = np.minimum(observed / variance, _CLIP), used / variance
        scatter *= ((excess * weight).sum(axis=0) + 1e-30) / (weight.sum(axis=0) + 1e-30)
        scatter = np.maximum(scatter, np.maximum(floor, 1e-3 * typical))
        weight = weight * noise64
        gain *= ((excess * weight).sum(axis=0) + 1e-30) / (weight.sum(axis=0) + 1e-30)
    return scatter, gain
