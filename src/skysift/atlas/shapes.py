"""Sources as shapes: free of brightness and units, and with their gaps filled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.sample import Sample
from skysift.atlas.search import Floats

_FILLING_COMPONENTS = 12
_FITTED_ROWS = 5000


@dataclass(frozen=True)
class Shapes:
    """Normalised values and errors, and which were measured. A source with none is all zeros."""

    values: Floats
    errors: Floats
    present: NDArray[np.bool_]

    @property
    def coverage(self) -> NDArray[np.float64]:
        """The share of each source's values that were measured."""
        return np.asarray(np.count_nonzero(self.present, axis=1) / self.present.shape[1])


@dataclass(frozen=True)
class RobustScale:
    """Each column's median and spread. Far values are compressed, so that none rules a map."""

    centre: Floats
    spread: Floats

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        """Measure the columns, ignoring NaN."""
        known = np.where(np.isnan(rows).all(axis=0), 0, rows).astype(np.float64)
        centre = np.nanmedian(known, axis=0)
        offsets = np.abs(known - centre)
        # A column that mostly holds one value has no median deviation, but has a mean one.
        spread = 1.4826 * np.nanmedian(offsets, axis=0)
        spread = np.where(spread > 0, spread, np.nanmean(offsets, axis=0))
        return cls(centre.astype(np.float32), np.where(spread > 0, spread, 1).astype(np.float32))

    def __call__(self, rows: Floats) -> Floats:
        """Linear within a standard deviation or so, and logarithmic beyond."""
        with np.errstate(over="ignore"):
            scaled = (rows - self.centre) / self.spread
        return np.asarray(np.arcsinh(np.clip(scaled, -1e30, 1e30, out=scaled), out=scaled))


@dataclass(frozen=True)
class Normaliser:
    """Scales spectra to unit mean square, or a table's columns by `scale`, and fills gaps.

    A gap takes the values of the training set's principal components, fitted to the rest of the
    source (Connolly & Szalay 1999). So a source without BP is placed by its RP.

    Attributes
    ----------
    components
        Each is as long as its typical amplitude, in units of what the components leave unfitted.
    """

    components: Floats
    scale: RobustScale | None = None

    @classmethod
    def fit(cls, sample: Sample, *, is_table: bool) -> Self:
        """Learn from training sources, which may have gaps themselves."""
        scale = RobustScale.fit(sample.values) if is_table else None
        sample = sample[:_FITTED_ROWS]
        shapes = cls(np.zeros((1, sample.values.shape[1]), np.float32), scale)(sample)
        mean = shapes.values.sum(axis=0) / np.maximum(shapes.present.sum(axis=0), 1)
        values = np.where(shapes.present, shapes.values, mean)
        for _ in range(1 if shapes.present.all() else 4):
            fitted = cls(_components(values), scale)
            values = fitted(sample).values
        return fitted

    def __call__(self, sample: Sample) -> Shapes:
        """Return the shapes of some sources."""
        values: Floats
        if self.scale is None:
            # Flux in W/m²/nm cannot be squared in single precision.
            peak = np.fmax.reduce(np.abs(sample.values), axis=1, keepdims=True)
            peak[~(peak > 0)] = np.nan
            values, slope = np.divide(sample.values, peak), peak
        else:
            values = self.scale(sample.values)
            slope = self.scale.spread * np.cosh(values)
        present = ~np.isnan(values)
        if (gappy := np.flatnonzero(~present.all(axis=1))).size:
            values[gappy] = self._filled(values[gappy], present[gappy])
        if self.scale is None:
            size = np.sqrt(np.einsum("ij,ij->i", values, values) / np.float32(values.shape[1]))
            size = np.where(size > 0, size, np.float32(1))[:, None]
            values /= size
            slope = slope * size
        with np.errstate(over="ignore"):
            return Shapes(values, np.minimum(sample.errors / slope, 1e6), present)

    def _filled(self, values: Floats, present: NDArray[np.bool_]) -> Floats:
        basis = self.components.astype(np.float64)
        count = len(basis)
        products = (basis[:, None] * basis).reshape(count * count, -1)
        normal = (present @ products.T).reshape(-1, count, count) + np.eye(count)
        known = np.where(present, values, 0)
        amplitudes = np.linalg.solve(normal, (known @ basis.T)[..., None])[..., 0]
        return np.where(present, values, (amplitudes @ basis).astype(np.float32))


def _components(values: NDArray[np.floating]) -> Floats:
    _, strengths, axes = np.linalg.svd(values.astype(np.float64), full_matrices=False)
    power = strengths**2
    count = max(1, min(_FILLING_COMPONENTS, len(power) // 2))
    unfitted = max(power[count:].sum() / values.shape[1], 1e-6 * power[0], 1e-30)
    return np.asarray(axes[:count] * np.sqrt(power[:count] / unfitted)[:, None], np.float32)
