"""Signal-to-noise ratios, and errors for spectra that came without them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skysift.spectra.batch import Spectra

_BLOCK = 256  # Pixels over which the noise is taken to be the same.
_SIGMA_PER_DIFFERENCE = np.float32(1.482602 / np.sqrt(6))


def finite_median(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """The median along the last axis, ignoring NaN; NaN where there is nothing else.

    Many times faster than `numpy.nanmedian`, which goes row by row.
    """
    if values.shape[-1] == 0:
        return np.full(values.shape[:-1], np.nan, dtype=np.float32)
    ordered = np.sort(values, axis=-1)
    count = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    below = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, axis=-1)
    above = np.take_along_axis(ordered, count // 2, axis=-1)
    return np.asarray((below + above)[..., 0] / 2, dtype=np.float32)


def with_errors(spectra: Spectra) -> Spectra:
    """The same spectra with an `ivar`: their own, or else one measured from their scatter.

    The measure is DER_SNR (Stoehr et al. 2008) in blocks of 256 pixels. It counts crowded lines
    as noise, so it errs towards large errors, and it stops at a S/N of 1,000.
    """
    if spectra.ivar is not None:
        return spectra
    flux = spectra.flux
    count, pixels = flux.shape
    blocks = -(-pixels // _BLOCK)
    difference = np.full((count, blocks * _BLOCK), np.nan, dtype=np.float32)
    if pixels > 4:
        difference[:, 2 : pixels - 2] = np.abs(2 * flux[:, 2:-2] - flux[:, :-4] - flux[:, 4:])
    by_block = difference.reshape(count, blocks, _BLOCK)
    sigma = _SIGMA_PER_DIFFERENCE * finite_median(by_block)
    too_few = np.count_nonzero(by_block > 0, axis=-1) < 16
    sigma = np.where(too_few, finite_median(np.where(too_few, np.nan, sigma))[:, None], sigma)
    level = np.nan_to_num(finite_median(np.abs(flux[:, :: max(1, pixels // _BLOCK)])))
    sigma = np.fmax(sigma, np.where(level > 0, level, 1)[:, None] / 1000)
    ivar = np.repeat(sigma**-2, _BLOCK, axis=1)[:, :pixels]
    return replace(spectra, ivar=np.where(np.isnan(flux), np.float32(0), ivar))


def signal_to_noise(
    spectra: Spectra, first: float = 0.0, last: float = np.inf
) -> NDArray[np.float32]:
    """Each spectrum's median S/N per pixel between `first` and `last` (Å); 0 if it has no data."""
    ivar = with_errors(spectra).ivar
    assert ivar is not None
    inside = slice(*np.searchsorted(spectra.wavelength, [first, last]))
    return np.nan_to_num(finite_median(spectra.flux[:, inside] * np.sqrt(ivar[:, inside])))
