"""Ways to present spectra to a model: flux, PCA, Fourier, wavelets and chosen regions.

These are the "transformed domains" of Arcay et al. Each is fitted on training rows, and turns
rows of flux on one fixed grid into rows of features.

>>> flux = np.random.default_rng(0).normal(size=(40, 64))
>>> pca = fit_representation("pca-5", flux)
>>> pca.transform(flux).shape
(40, 5)
>>> Representation.restore(pca.settings, pca.arrays).name
'pca-5'
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.core.errors import InputError

WAVELET = "db4"
DEFAULT_COMPONENTS = 25
MAX_REGIONS = 48
MIN_REGION_PIXELS = 4

_NAME = re.compile(r"flux|fourier|regions|pca(-[1-9]\d{0,3})?|wavelet-[ad][1-9]")


@dataclass(frozen=True, eq=False)
class Representation:
    """A fitted transform from rows of flux to rows of features.

    Attributes
    ----------
    name
        ``flux``, ``pca-N``, ``fourier``, ``wavelet-aN`` (the approximation at level N),
        ``wavelet-dN`` (the detail at level N) or ``regions``.
    n_pixels
        Length of the rows that it takes.
    arrays
        What was learned from the training rows. Goes into a model file, beside `settings`.
    """

    name: str
    n_pixels: int
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        """The part of the representation that a model file holds as JSON."""
        return {"name": self.name, "n_pixels": self.n_pixels}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild a representation from its `settings` and `arrays`."""
        return cls(_checked(settings["name"]), int(settings["n_pixels"]), dict(arrays))

    @property
    def n_features(self) -> int:
        """Length of the rows that it gives."""
        return int(self.transform(np.zeros((1, self.n_pixels))).shape[1])

    def transform(self, flux: ArrayLike) -> NDArray[np.float32]:
        """Turn flux (spectra × pixels) into features (spectra × features).

        A NaN pixel makes NaN every feature that depends on it: its own for ``flux`` and
        ``regions``, those nearby for wavelets, and all of them for PCA and Fourier.
        """
        rows = np.asarray(flux, dtype=np.float32)
        if rows.ndim != 2 or rows.shape[1] != self.n_pixels:
            raise InputError(
                f"the {self.name} representation takes rows of {self.n_pixels} pixels, "
                f"not an array of shape {rows.shape}"
            )
        kind, _, variant = self.name.partition("-")
        match kind:
            case "pca":
                rows = (rows - self.arrays["mean"]) @ self.arrays["components"].T
            case "fourier":
                rows = np.abs(np.fft.rfft(rows, norm="ortho"))
            case "wavelet":
                rows = _wavelet(rows, level=int(variant[1]), detail=variant[0] == "d")
            case "regions":
                rows = rows[:, self.arrays["pixels"]]
        return np.ascontiguousarray(rows, dtype=np.float32)


def representation_names(n_pixels: int, *, labelled: bool, levels: int = 4) -> list[str]:
    """List the representations to compare on rows of this length, with wavelets to `levels`."""
    import pywt

    deepest = min(levels, pywt.dwt_max_level(n_pixels, WAVELET))
    wavelets = [f"wavelet-{part}{level}" for part in "ad" for level in range(1, deepest + 1)]
    return ["flux", "pca", "fourier", *wavelets, *(["regions"] if labelled else [])]


def fit_representation(
    name: str, flux: ArrayLike, *, labels: ArrayLike | None = None, seed: int = 0
) -> Representation:
    """Fit the named representation on training rows.

    Parameters
    ----------
    name
        As in `Representation`. Plain ``pca`` keeps 25 components.
    flux
        Training spectra × pixels. A NaN counts as the pixel's mean.
    labels
        For ``regions`` only: what the regions should predict. Floats (one column or several)
        are parameters; anything else names classes.
    seed
        Fixes the randomised PCA and the genetic algorithm.
    """
    kind, _, variant = _checked(name).partition("-")
    rows = np.asarray(flux, dtype=np.float32)
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"a representation needs spectra × pixels, not shape {rows.shape}")
    n_pixels = rows.shape[1]
    if kind == "pca":
        from sklearn.utils.extmath import randomized_svd

        mean, centred = _centre(rows)
        count = min(int(variant or DEFAULT_COMPONENTS), *rows.shape)
        components = randomized_svd(centred, count, random_state=seed)[2]
        arrays = {"mean": mean, "components": np.ascontiguousarray(components)}
        return Representation(f"pca-{count}", n_pixels, arrays)
    if kind == "regions":
        if labels is None:
            raise InputError("regions are chosen to predict labels: give labels, or use pca")
        pixels = _choose_regions(_centre(rows)[1], np.asarray(labels), seed)
        return Representation(name, n_pixels, {"pixels": pixels})
    return Representation(name, n_pixels)


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"unknown representation {name!r}: use flux, pca, pca-N, fourier, wavelet-aN, "
            "wavelet-dN or regions"
        )
    return name


def _centre(rows: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each pixel's mean, and the rows less that mean, with zero where they were missing."""
    present = np.isfinite(rows)
    total = np.sum(rows, axis=0, where=present, dtype=np.float64)
    mean = (total / np.maximum(present.sum(axis=0), 1)).astype(np.float32)
    return mean, np.where(present, rows - mean, np.float32(0))


def _wavelet(rows: NDArray[np.float32], *, level: int, detail: bool) -> NDArray[np.float32]:
    import pywt

    for _ in range(level):
        rows, details = pywt.dwt(rows, WAVELET, mode="symmetric")
    return np.asarray(details if detail else rows)


def _choose_regions(
    centred: NDArray[np.float32], labels: NDArray[Any], seed: int
) -> NDArray[np.int64]:
    """Return the pixels of those regions from which a linear model best predicts the labels.

    Each region is summarised by its leading components, and their products are formed once, so
    that judging a subset costs one small solve, however many spectra there are.
    """
    from skysift.learn.genetic import select

    n_rows, n_pixels = centred.shape
    n_regions = int(np.clip(n_pixels // MIN_REGION_PIXELS, 1, MAX_REGIONS))
    regions = np.array_split(np.arange(n_pixels), n_regions)
    summaries = [_leading_components(centred[:, pixels]) for pixels in regions]
    region_of_column = np.repeat(np.arange(n_regions), [part.shape[1] for part in summaries])
    design, targets = np.hstack(summaries), _standard_targets(labels)
    if len(targets) != n_rows or n_rows < 8:
        raise InputError("choosing regions needs at least 8 spectra, each with a label")

    fitted, held_out = np.array_split(np.random.default_rng(seed).permutation(n_rows), 2)
    halves = [
        (design[half].T @ design[half], design[half].T @ targets[half])
        for half in (fitted, held_out)
    ]
    ridge = 1e-3 * len(fitted)

    def fitness(chosen: NDArray[np.bool_]) -> float:
        columns = np.flatnonzero(chosen[region_of_column])
        parts = [(gram[columns][:, columns], moment[columns]) for gram, moment in halves]
        squared_error = float(np.sum(targets**2))
        for (gram, moment), (other_gram, other_moment) in (parts, parts[::-1]):
            slopes = np.linalg.solve(gram + ridge * np.eye(len(columns)), moment)
            squared_error += float(np.sum(slopes * (other_gram @ slopes - 2 * other_moment)))
        # The second term drops a region that does not earn its place: half the spectrum must
        # lower the squared error by a twentieth.
        return -float(np.log(max(squared_error, 1e-12)) + 0.1 * chosen.mean())

    chosen = select(fitness, n_regions, population=30, generations=40, density=0.3, seed=seed).mask
    return np.concatenate([pixels for pixels, keep in zip(regions, chosen, strict=True) if keep])


def _leading_components(centred: NDArray[np.float32], count: int = 4) -> NDArray[np.float64]:
    """Scores on the strongest components, scaled together so that weak ones stay weak."""
    rows = centred.astype(np.float64)
    scores = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -count:]
    return np.asarray(scores / (scores[:, -1].std() or 1.0))


def _standard_targets(labels: NDArray[Any]) -> NDArray[np.float64]:
    """Parameters, or one indicator per class, at zero mean and unit variance."""
    if labels.dtype.kind != "f":
        labels = labels.reshape(-1, 1) == np.unique(labels)
    centred = _centre(labels.reshape(len(labels), -1).astype(np.float32))[1].astype(np.float64)
    spread = centred.std(axis=0)
    return np.asarray(centred / np.where(spread > 0, spread, 1.0))
