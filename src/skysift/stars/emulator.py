"""A spectrum as a smooth function of its labels, learned from examples.

Each pixel is a Gaussian process in the labels, with a part that all libraries share and a part of
each one's own. So a synthetic grid shapes the function where real stars are few, without forcing
its flaws on them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.stars.examples import Examples
from skysift.stars.labels import Floats
from skysift.stars.stored import Stored

_COMPONENTS = 96
_QUIRKS = 32
_LENGTHS = np.array([2.7, 8.0, 9.0, 12.0])  # of the kernel, in scaled labels
_PRIOR_VARIANCE = 8.0
_OWN_AMPLITUDE = 0.7
_MOST_FEATURES = 1200
_MOST_CENTRES = 1000
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Emulator(Stored):
    """The expected `Lines.signal` of a star, and how real spectra scatter about it.

    Attributes
    ----------
    centres
        The labels at which the kernels sit, shaped (centres, labels).
    coefficients
        From kernels to components, shaped (libraries, centres, components).
    components
        Shaped (components, pixels).
    quirks
        The main ways in which spectra depart from the expected (abundances, flux calibration,
        line shape), each at its typical amplitude; shaped (libraries, quirks, pixels).
    scatter
        For each library, the variance per pixel that neither they nor the noise account for.
    blur
        For each library, the rms variation in the width of lines, as a variance in pixels².
    """

    centres: NDArray[np.float64]
    coefficients: NDArray[np.float64]
    components: NDArray[np.float32]
    quirks: NDArray[np.float32]
    scatter: NDArray[np.float32]
    blur: NDArray[np.float32]

    def __call__(self, labels: Floats, library: NDArray[np.intp]) -> NDArray[np.float32]:
        """Return the spectra of some scaled labels, as each one's library would observe them."""
        kernels = _kernel(labels, self.centres)
        amounts = np.empty((len(labels), len(self.components)), np.float32)
        for index, coefficients in enumerate(self.coefficients):
            amounts[library == index] = kernels[library == index] @ coefficients
        return amounts @ self.components

    def with_slopes(self, labels: Floats, library: int) -> NDArray[np.float32]:
        """Return spectra and their derivatives by label, shaped (stars, 1 + labels, pixels)."""
        lengths = _LENGTHS[: labels.shape[1]]
        distance = _distance(labels, self.centres)[:, None]
        decay = np.exp(-distance)
        offsets = (labels[:, :, None] - self.centres.T) / lengths[:, None] ** 2
        values = (1 + distance + distance**2 / 3) * decay
        kernels = np.concatenate([values, -5 / 3 * (1 + distance) * decay * offsets], axis=1)
        amounts = kernels.reshape(-1, len(self.centres)) @ self.coefficients[library]
        spectra = amounts.astype(np.float32) @ self.components
        return np.asarray(spectra.reshape(*kernels.shape[:2], -1))

    @classmethod
    def fit(cls, examples: Examples, libraries: int, *, start: "Emulator | None" = None) -> Self:
        """Fit robustly, so that bad pixels and wrong labels count for little.

        With `start`, only the departures from its closest library are learned from the examples.
        """
        signal, labels = examples.lines.signal, examples.labels
        centres = _choose_centres(labels, libraries) if start is None else start.centres
        prior = np.zeros((len(centres), signal.shape[1]))
        if start is not None:
            prior = start.coefficients[start.closest_library(examples)] @ start.components
        kernels = _kernel(labels, centres)
        variances, vectors = np.linalg.eigh(_kernel(centres, centres))
        whitening = vectors / np.sqrt(np.maximum(variances, 1e-11))
        own = _OWN_AMPLITUDE * np.eye(libraries, libraries if libraries > 1 else 0)
        sharing = np.column_stack([np.ones(libraries), own])
        design = sharing[examples.library, :, None] * (kernels @ whitening)[:, None]

        expected = (kernels @ prior).astype(np.float32)
        solution, residual, weight = _robust_ridge(
            design.reshape(len(labels), -1), signal - expected, examples.lines.ivar
        )
        by_part = solution.reshape(sharing.shape[1], len(centres), -1)
        by_pixel = prior + whitening @ np.tensordot(sharing, by_part, 1)
        owned = examples.library == np.arange(libraries)[:, None]
        fitted = [
            (kernels[rows] @ own).astype("f4") for rows, own in zip(owned, by_pixel, strict=True)
        ]
        components = principal_axes(np.vstack(fitted), _COMPONENTS)[0]
        quirks, scatter = zip(*(_quirks(residual[o], weight[o]) for o in owned), strict=True)
        blur = [_blur(own, residual[rows]) for rows, own in zip(owned, fitted, strict=True)]
        described = (np.array(part, np.float32) for part in (quirks, scatter, blur))
        return cls(centres, by_pixel @ components.T, components, *described)

    def closest_library(self, examples: Examples) -> int:
        """Return the library whose spectra are most like these."""
        misfits = [
            np.abs(examples.lines.signal - self(examples.labels, np.full(len(examples), index)))
            for index in range(len(self.coefficients))
        ]
        return int(np.argmin([np.median(misfit.mean(axis=1)) for misfit in misfits]))


def principal_axes(rows: Floats, count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the leading directions of some rows about zero, and the rms along each."""
    from sklearn.utils.extmath import randomized_svd

    _, norms, axes = randomized_svd(rows, min(count, *rows.shape), n_iter=3, random_state=0)
    return np.ascontiguousarray(axes, np.float32), (norms / len(rows) ** 0.5).astype(np.float32)


def _distance(labels: Floats, centres: Floats) -> Floats:
    lengths = _LENGTHS[: labels.shape[1]]
    here, there = labels / lengths, centres / lengths
    squared = np.sum(here**2, axis=1)[:, None] - 2 * here @ there.T + np.sum(there**2, axis=1)
    return np.asarray(np.sqrt(5 * np.maximum(squared, 0)))


def _kernel(labels: Floats, centres: Floats) -> Floats:
    """Return the Matérn 5/2 kernel."""
    distance = _distance(labels, centres)
    return (1 + distance + distance**2 / 3) * np.exp(-distance)


def _choose_centres(labels: Floats, libraries: int) -> NDArray[np.float64]:
    from sklearn.cluster import kmeans_plusplus

    distinct = np.unique(labels, axis=0)
    count = min(len(distinct), _MOST_CENTRES, _MOST_FEATURES // (libraries + (libraries > 1)))
    chosen = kmeans_plusplus(distinct / _LENGTHS[: labels.shape[1]], count, random_state=0)[1]
    return np.asarray(distinct[chosen], np.float64)


def _robust_ridge(design: Floats, signal: Floats, ivar: Floats) -> tuple[Floats, Floats, Floats]:
    """Regress every pixel on `design`. Return the solution, the residuals and each star's weight.

    One weight per star lets all pixels share one solve. Gaps and outliers are replaced by the
    previous round's fit.
    """
    noise = 1 / np.sqrt(ivar + 1e-6)
    usable, limit = noise < 0.3, 5 * noise + 0.03
    variance = np.minimum(np.median(noise, axis=1), 1) ** 2 + 0.015**2
    target = np.clip(signal, -1, 1) * usable
    ridge = np.eye(design.shape[1]) / _PRIOR_VARIANCE
    for _ in range(_ROUNDS):
        weighted = design.T / variance
        solution = np.linalg.solve(weighted @ design + ridge, weighted).astype(np.float32) @ target
        fitted = design.astype(np.float32) @ solution
        residual = np.clip(signal - fitted, -limit, limit) * usable
        target = fitted + residual
        share = np.maximum(usable.mean(axis=1), 1e-3)
        squares = np.mean(residual**2 + 0.1 * ~usable * (share < 0.5)[:, None], axis=1) / share
        variance = squares + np.quantile(squares, 0.3) + 1e-9
    return solution, residual, 1 / variance


def _quirks(residual: Floats, weight: Floats) -> tuple[Floats, float]:
    """Return the main components of residuals, and the variance left in the best spectra."""
    rows = (residual * np.sqrt(weight / weight.mean())[:, None]).astype(np.float32)
    spread = rows.std(axis=0)
    spread += 0.1 * spread.mean() + 1e-9
    axes, amplitudes = principal_axes(rows / spread, min(_QUIRKS, len(rows) // 4 + 1))
    quirks = np.zeros((_QUIRKS, rows.shape[1]), np.float32)
    quirks[: len(axes)] = axes * amplitudes[:, None] * spread
    left = residual - (residual / spread) @ axes.T @ axes * spread
    return quirks, float(np.quantile(np.mean(left**2, axis=1), 0.1)) / 2 + 1e-8


def _blur(fitted: Floats, residual: Floats) -> float:
    """Return how much line widths vary: blurring by a variance v adds v/2 times the curvature."""
    curvature = np.diff(fitted, 2) / 2
    variance = np.sum(curvature * residual[:, 1:-1], axis=1) / (
        np.sum(curvature**2, axis=1) + 1e-12
    )
    return 1.48 * float(np.median(np.abs(variance)))
