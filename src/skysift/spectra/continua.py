"""Smooth continua, and spectra divided by them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skysift.core.compiled import kernel
from skysift.spectra.batch import Spectra


def running_mean(flux: NDArray[np.float32], pixels: int) -> NDArray[np.float32]:
    """The mean of the finite values in a window around each pixel; NaN where there is none.

    `flux` is shaped (spectra, pixels). An even width is raised by one, to keep the window centred.
    """
    return _running_mean(np.ascontiguousarray(flux, dtype=np.float32), pixels // 2)


@kernel
def _running_mean(flux: NDArray[np.float32], reach: int) -> NDArray[np.float32]:
    pixels = flux.shape[1]
    mean = np.empty_like(flux)
    total, count = np.zeros(pixels + 1), np.zeros(pixels + 1)
    for row in range(len(flux)):
        running_total = running_count = 0.0
        for j in range(pixels):
            if np.isfinite(flux[row, j]):
                running_total += flux[row, j]
                running_count += 1
            total[j + 1], count[j + 1] = running_total, running_count
        for j in range(pixels):
            start, stop = max(j - reach, 0), min(j + reach + 1, pixels)
            mean[row, j] = (total[stop] - total[start]) / (count[stop] - count[start])
    return mean


def continuum(spectra: Spectra, pixels: int = 101, *, passes: int = 2) -> NDArray[np.float32]:
    """A pseudo-continuum: the running mean over `pixels`, taken `passes` times.

    It is linear in the flux, so unlike an upper envelope it does not rise with the noise.
    """
    smooth = spectra.flux
    for _ in range(passes):
        smooth = running_mean(smooth, pixels)
    return smooth


def normalise(spectra: Spectra, pixels: int = 101, *, passes: int = 2) -> Spectra:
    """Divide spectra by their `continuum`. Pixels where it is not positive become bad."""
    return divide(spectra, continuum(spectra, pixels, passes=passes))


def divide(spectra: Spectra, level: NDArray[np.float32]) -> Spectra:
    """Divide flux and errors by `level`, shaped (spectra, pixels) or (spectra, 1)."""
    usable = level > 0
    flux = np.divide(spectra.flux, np.where(usable, level, np.nan), dtype=np.float32)
    if spectra.ivar is None:
        return replace(spectra, flux=flux)
    return replace(spectra, flux=flux, ivar=spectra.ivar * np.where(usable, level, 0) ** 2)
