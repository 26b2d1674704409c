"""What the networks see of a spectrum. No feature depends on the unit of flux."""

import numpy as np
from numpy.typing import NDArray

from skysift.rare.binning import BINS, weights
from skysift.spectra import Spectra, running_mean

_SMOOTHING = 41  # Bins: 7.5% in wavelength, a little wider than a Balmer line or a TiO band.
_TINY = np.float32(1e-20)


def _block_means(size: int) -> NDArray[np.float32]:
    return np.repeat(np.eye(BINS // size) / size, size, axis=0).astype(np.float32)


_BY_4, _BY_16 = _block_means(4), _block_means(16)


def relative(binned: Spectra) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Flux and inverse variance in units of each spectrum's mean level, with 0 where missing."""
    ivar = weights(binned)
    good = ivar > 0
    flux = np.where(good, binned.flux, np.float32(0))
    # Bins far noisier than the rest would otherwise set the level.
    mean_ivar = ivar.sum(axis=1, keepdims=True) / np.maximum(good.sum(axis=1, keepdims=True), 1)
    weight = np.minimum(ivar / np.maximum(mean_ivar, _TINY).astype(np.float32), np.float32(0.1))
    total = np.maximum(weight.sum(axis=1, keepdims=True), _TINY)
    level = np.maximum((weight * np.abs(flux)).sum(axis=1, keepdims=True) / total, _TINY)
    return flux / level, ivar * level * level


def tempered(ivar: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return weights for `relative` flux, equal for all bins known to much better than 10%."""
    return np.asarray(ivar / (1 + 0.01 * ivar), dtype=np.float32)


def smoothed(flux: NDArray[np.float32], weight: NDArray[np.float32]) -> NDArray[np.float32]:
    """The weighted running mean; 0 inside wide gaps."""
    total = running_mean(weight, _SMOOTHING)
    mean = running_mean(weight * flux, _SMOOTHING) / np.maximum(total, 1e-9)
    return np.asarray(mean, dtype=np.float32)


def optical_features(binned: Spectra) -> NDArray[np.float32]:
    """Lines and bands, the continuum's shape, the noise, and the gaps.

    Lines are measured against the local continuum, so that a faint star counts for as much at its
    own end of the spectrum as a bright one, and flux calibration drops out. They fade where the
    noise is large, so that a poor stretch looks like a gap and not like a feature.
    """
    flux, ivar = relative(binned)
    weight = tempered(ivar)
    smooth = smoothed(flux, weight)
    local = np.abs(smooth) + np.float32(0.02)
    snr_squared = local * local * ivar
    trust = snr_squared / (snr_squared + 16)
    lines = np.arcsinh(12 * trust * (flux - smooth) / local)

    block_weight = weight @ _BY_4
    prior = 0.1 * block_weight.mean(axis=1, keepdims=True) + np.float32(1e-9)
    shape = ((weight * flux + prior * smooth) @ _BY_4) / (block_weight + prior)
    shape = np.where(block_weight > 0, np.arcsinh(5 * shape) - np.float32(np.arcsinh(5)), 0)
    precision = np.log1p(np.minimum(snr_squared @ _BY_16, 1e4)) / 3 - 2
    gaps = (ivar == 0).astype(np.float32) @ _BY_16
    return np.concatenate([lines, 2 * shape, precision, 2 * gaps], axis=1, dtype=np.float32)


def unit_flux(binned: Spectra) -> NDArray[np.float32]:
    """Spectra of unit length with their gaps bridged: the paper's normalisation."""
    flux, ivar = relative(binned)
    smooth = smoothed(flux, tempered(ivar))
    for row in np.flatnonzero((ivar == 0).any(axis=1) & (ivar > 0).any(axis=1)):
        gaps, good = np.flatnonzero(ivar[row] == 0), np.flatnonzero(ivar[row] > 0)
        flux[row, gaps] = np.interp(gaps, good, smooth[row, good])
    length = np.linalg.norm(flux, axis=1, keepdims=True)
    return np.asarray(flux / np.maximum(length, _TINY), dtype=np.float32)
