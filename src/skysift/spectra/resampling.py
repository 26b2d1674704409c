"""Move spectra to another grid, frame or resolution."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.core.compiled import kernel
from skysift.spectra.batch import Spectra
from skysift.spectra.noise import with_errors
from skysift.spectra.wavelengths import FWHM_PER_SIGMA, SPEED_OF_LIGHT, pixel_edges

_NO_IVAR = np.empty((0, 0), dtype=np.float32)


def to_grid(
    batches: Sequence[Spectra], wavelength: ArrayLike, *, resolution: ArrayLike | None = None
) -> Spectra:
    """One batch, with errors, from batches on any grids: the usual first step of a job."""
    moved = [resample(with_errors(batch), wavelength) for batch in batches]
    if resolution is not None:
        moved = [match_resolution(batch, resolution) for batch in moved]
    return moved[0] if len(moved) == 1 else Spectra.concatenate(moved)


def resample(
    spectra: Spectra, wavelength: ArrayLike, *, velocity: ArrayLike | None = None
) -> Spectra:
    """Average spectra into the pixels of another grid (Å, vacuum), conserving flux.

    With `velocity` (km/s, one or one per spectrum, positive when receding), the spectra are first
    brought to rest, by dividing their wavelengths by 1 + velocity/c.

    A new pixel is bad unless good pixels cover half of it. Variances conserve the noise per Å:
    a pixel split in two gives two pixels of twice its variance, which may be summed as if they
    were independent.
    """
    grid = np.asarray(wavelength, dtype=np.float64)
    speed = np.asarray(0.0 if velocity is None else velocity, dtype=np.float64)
    stretch = np.ones(len(spectra)) + speed / SPEED_OF_LIGHT
    flux, ivar = _average(
        *pixel_edges(spectra.wavelength),
        np.ascontiguousarray(spectra.flux),
        _NO_IVAR if spectra.ivar is None else np.ascontiguousarray(spectra.ivar),
        *pixel_edges(grid),
        stretch,
    )
    resolution = spectra.resolution
    return replace(
        spectra,
        wavelength=grid,
        flux=flux,
        ivar=None if spectra.ivar is None else ivar,
        resolution=None if resolution is None else np.interp(grid, spectra.wavelength, resolution),
    )


@kernel
def _average(
    lower: NDArray[np.float64],
    upper: NDArray[np.float64],
    flux: NDArray[np.float32],
    ivar: NDArray[np.float32],
    new_lower: NDArray[np.float64],
    new_upper: NDArray[np.float64],
    stretch: NDArray[np.float64],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    count, pixels = flux.shape
    has_ivar = ivar.size > 0
    new_flux = np.empty((count, len(new_lower)), dtype=np.float32)
    new_ivar = np.empty((count if has_ivar else 0, len(new_lower)), dtype=np.float32)
    slope, noise = np.zeros(pixels), np.ones(pixels)
    for row in range(count):
        # Flux slopes across each pixel. Flat pixels would blur lines by an amount that depends
        # on how the two grids happen to line up.
        for j in range(1, pixels - 1):
            span = lower[j + 1] + upper[j + 1] - lower[j - 1] - upper[j - 1]
            gradient = 2 * (flux[row, j + 1] - flux[row, j - 1]) / span
            slope[j] = gradient if np.isfinite(gradient) else 0.0
        if has_ivar:
            for j in range(pixels):
                noise[j] = (upper[j] - lower[j]) / ivar[row, j]
        first = 0
        for i in range(len(new_lower)):
            start, stop = new_lower[i] * stretch[row], new_upper[i] * stretch[row]
            while first < pixels and upper[first] <= start:
                first += 1
            covered = total = variance = 0.0
            j = first
            while j < pixels and lower[j] < stop:
                if not np.isnan(flux[row, j]):
                    left, right = max(start, lower[j]), min(stop, upper[j])
                    offset = (left + right - lower[j] - upper[j]) / 2
                    covered += right - left
                    total += (right - left) * (flux[row, j] + slope[j] * offset)
                    variance += (right - left) * noise[j]
                j += 1
            good = covered >= 0.499 * (stop - start)
            new_flux[row, i] = total / covered if good else np.nan
            if has_ivar:
                new_ivar[row, i] = covered**2 / variance if good else 0.0
    return new_flux, new_ivar


def match_resolution(spectra: Spectra, resolution: ArrayLike) -> Spectra:
    """Blur spectra with a Gaussian down to `resolution` (λ/FWHM, one or one per pixel).

    Spectra of unknown resolution are returned as they are, as are pixels that are already blurred
    enough. `ivar` is kept, since blurring leaves the noise per Å as it was. Resample finely
    sampled spectra first: the cost grows with the width of the Gaussian in pixels.
    """
    if spectra.resolution is None:
        return spectra
    target = np.minimum(spectra.resolution, np.asarray(resolution, dtype=np.float64))
    if np.all(target == spectra.resolution):
        return spectra
    fwhm = spectra.wavelength * np.sqrt(target**-2 - spectra.resolution**-2)
    lower, upper = pixel_edges(spectra.wavelength)
    weights = _gaussian_weights(fwhm / FWHM_PER_SIGMA / (upper - lower))
    flux = _convolve(np.ascontiguousarray(spectra.flux), weights)
    return replace(spectra, flux=flux, resolution=target)


def _gaussian_weights(sigma: NDArray[np.float64]) -> NDArray[np.float32]:
    """Weights shaped (offsets, pixels), whose variance at each pixel is `sigma`² (pixels²)."""
    reach = int(np.ceil(4 * sigma.max()))
    offset = np.arange(-reach, reach + 1)[:, None]
    sampled = np.exp(-0.5 * (offset / np.maximum(sigma, 0.6)) ** 2)
    # A Gaussian much narrower than a pixel falls between its samples, and would blur too little.
    three_point = (offset == 0) * (1 - sigma**2) + (np.abs(offset) == 1) * sigma**2 / 2
    return np.asarray(np.where(sigma < 0.6, three_point, sampled), dtype=np.float32)


@kernel
def _convolve(flux: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    taps, pixels = weights.shape
    blurred = np.empty_like(flux)
    values = np.zeros(pixels + taps, dtype=np.float32)
    good = np.zeros(pixels + taps, dtype=np.float32)
    for row in range(len(flux)):
        for j in range(pixels):
            missing = np.isnan(flux[row, j])
            values[j + taps // 2] = 0 if missing else flux[row, j]
            good[j + taps // 2] = 0 if missing else 1
        total = np.zeros(pixels, dtype=np.float32)
        weight = np.zeros(pixels, dtype=np.float32)
        for tap in range(taps):
            shifted, shifted_good = values[tap:], good[tap:]
            for j in range(pixels):
                total[j] += weights[tap, j] * shifted[j]
                weight[j] += weights[tap, j] * shifted_good[j]
        for j in range(pixels):
            blurred[row, j] = np.nan if np.isnan(flux[row, j]) else total[j] / weight[j]
    return blurred
