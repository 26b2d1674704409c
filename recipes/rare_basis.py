"""Fit the basis with which `rare` explains its candidates. Uses no test model or star."""

import numpy as np
from rare_data import real, subtype, templates, white_dwarf_models

from skysift.rare.basis import ATMOSPHERES, DEGREES, SUBTYPES, Basis, atmosphere_terms
from skysift.rare.binning import BINS, Grid, flags, pixel_snr
from skysift.spectra import Spectra, resample

GRID = Grid()
AT_7500 = (GRID.wavelength > 7400) & (GRID.wavelength < 7550)
SCATTER_COMPONENTS = 24


def bin_noiseless(spectra: Spectra) -> np.ndarray:
    """Plain means, since a model has no errors to weight by."""
    return resample(spectra, GRID.pixels).flux.reshape(len(spectra), BINS, -1).mean(axis=2)


def bridged(flux: np.ndarray) -> np.ndarray:
    bins = np.arange(flux.shape[1])
    return np.array([np.interp(bins, bins[~np.isnan(row)], row[~np.isnan(row)]) for row in flux])


def fit_atmosphere(models: Spectra) -> np.ndarray:
    terms = atmosphere_terms(models.columns["teff"], models.columns["logg"])
    # A light penalty on high orders keeps the polynomial tame between the models.
    roughness = np.outer(1 + np.arange(DEGREES[0] + 1) ** 2 / 9, 4.0 ** np.arange(DEGREES[1] + 1))
    normal = terms.T @ terms + np.diag(1e-5 * roughness.ravel() ** 2)
    return np.linalg.solve(normal, terms.T @ np.log(np.pi * bin_noiseless(models)))


def dwarfs(spectra: list[Spectra]) -> tuple[np.ndarray, np.ndarray]:
    """The good, typed dwarfs among `spectra`, each 1 at 7,500 Å, and their subtypes."""
    binned = GRID.bin(spectra)
    complete = (flags(binned) == "") & (np.isfinite(binned.flux).mean(axis=1) > 0.95)
    binned = binned[complete & np.isfinite(subtype(binned)) & (pixel_snr(binned) > 8)]
    flux = bridged(binned.flux)
    return flux / flux[:, AT_7500].mean(axis=1, keepdims=True), subtype(binned)


def fit_dwarfs() -> tuple[np.ndarray, np.ndarray]:
    stacks, types = dwarfs([templates("train")])
    own = np.maximum([np.median(stacks[types == n], axis=0) for n in np.unique(types)], 3e-3)
    # Smooth along the sequence, in the logarithm, where it is nearly straight.
    chosen = (np.unique(types)[:, None] == SUBTYPES).astype(float)
    bending = np.diff(np.eye(len(SUBTYPES)), 2, axis=0)
    mean = np.exp(np.linalg.solve(chosen.T @ chosen + bending.T @ bending, chosen.T @ np.log(own)))

    names = ("rare/sdss_real", "rare/lamost_real", "rare/mdwarf_longslit_real")
    stars, star_types = dwarfs([real(name, "train") for name in names])
    flux, types = np.r_[stacks, stars], np.r_[types, star_types]
    wanted = (types >= -1) & (types <= 7)
    expected = mean[np.searchsorted(SUBTYPES, types[wanted])]
    shares = np.clip((flux[wanted] - expected) / (expected + 0.03), -0.6, 0.6)
    _, size, shapes = np.linalg.svd(shares / np.sqrt(len(shares)), full_matrices=False)
    return mean, (size[:, None] * shapes)[:SCATTER_COMPONENTS]


def fit_basis() -> Basis:
    models = white_dwarf_models("train")
    atmospheres = [fit_atmosphere(models[models.columns["label"] == kind]) for kind in ATMOSPHERES]
    return Basis(*(np.asarray(part, dtype=np.float32) for part in (atmospheres, *fit_dwarfs())))
