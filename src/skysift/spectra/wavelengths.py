"""Wavelength grids, and the step from air to vacuum. All wavelengths are in Å."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

SPEED_OF_LIGHT = 299_792.458
"""In km/s."""

FWHM_PER_SIGMA = 2.354820045


def log_grid(first: float, last: float, step: float = 1e-4) -> NDArray[np.float64]:
    """Wavelengths from `first` to `last` whose log10 are whole multiples of `step`.

    With the default step these are the very pixels of SDSS and LAMOST.
    """
    start = np.ceil(np.log10(first) / step - 1e-6)
    stop = np.floor(np.log10(last) / step + 1e-6)
    return np.asarray(10 ** (np.arange(start, stop + 1) * step), dtype=np.float64)


def _refractive_index(vacuum: NDArray[np.float64]) -> NDArray[np.float64]:
    # The IAU standard (Morton 2000). By convention, wavelengths below 2,000 Å are never in air.
    wavenumber_squared = (1e4 / np.maximum(vacuum, 2000.0)) ** 2
    excess = (
        8.34254e-5
        + 2.406147e-2 / (130 - wavenumber_squared)
        + 1.5998e-4 / (38.9 - wavenumber_squared)
    )
    return np.where(vacuum >= 2000, 1 + excess, 1.0)


def vacuum_to_air(wavelength: ArrayLike) -> NDArray[np.float64]:
    """Wavelengths in standard air."""
    vacuum = np.asarray(wavelength, dtype=np.float64)
    return vacuum / _refractive_index(vacuum)


def air_to_vacuum(wavelength: ArrayLike) -> NDArray[np.float64]:
    """Wavelengths in vacuum: the inverse of `vacuum_to_air`, to better than 1e-8 Å."""
    air = np.asarray(wavelength, dtype=np.float64)
    return air * _refractive_index(air * _refractive_index(air))


def pixel_edges(
    wavelength: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The lower and upper edge of each pixel.

    Pixels meet halfway, except at a jump in the grid (between two arms, say), which stays a gap.
    """
    step = np.diff(wavelength)
    padded = np.pad(step, 1, mode="reflect") if len(step) > 1 else np.repeat(step, 3)
    neighbour = np.maximum(padded[:-2], padded[2:])
    reach = np.where(step > 1.9 * neighbour, neighbour, step) / 2
    return wavelength - np.r_[reach[0], reach], wavelength + np.r_[reach, reach[-1]]
