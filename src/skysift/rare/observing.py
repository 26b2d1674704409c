"""Observe binned spectra again: dust, calibration errors, noise and the defects of real surveys.

Every class goes through the same steps, so none of them can tell a network which is which.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.rare.binning import BINS, PIXELS_PER_BIN, pixel_snr, weights
from skysift.rare.features import relative, smoothed
from skysift.spectra import Spectra, finite_median

Array = NDArray[np.float32]

# Centre and Gaussian width (Å), and relative depth, of the bands of O2 and of H2O.
_OXYGEN = ((7612, 14, 1.0), (7648, 20, 0.65), (6876, 9, 0.45), (6905, 15, 0.2), (6285, 10, 0.08))
_WATER = ((7190, 22, 0.3), (7265, 40, 0.22), (8190, 40, 0.35), (8285, 45, 0.2), (9000, 45, 0.5))
# Lines that sky subtraction leaves behind: [O I], Na D, and mercury from street lamps.
_SKY_LINES = (5578.9, 5894.6, 6302.0, 6365.5, 4359.6, 5462.3, 4047.7)
_INDEX = np.arange(BINS)


@dataclass(frozen=True)
class Conditions:
    """Noise borrowed from real spectra.

    `profiles` holds standard errors by bin, with a median of 1, and infinite in gaps.
    `residuals` holds spectra of blank sky over their standard errors; it may be empty.
    """

    profiles: Array
    residuals: Array

    @classmethod
    def like(cls, binned: Spectra, sky: Spectra | None = None) -> Self:
        """The errors and gaps of `binned`, and the sky-subtraction residuals of `sky`."""
        with np.errstate(divide="ignore"):
            sigma = weights(binned) ** -0.5
        typical = finite_median(np.where(np.isinf(sigma), np.nan, sigma))
        profiles = (sigma / typical[:, None])[np.isfinite(typical)]
        if sky is None:
            return cls(profiles, np.empty((0, BINS), dtype=np.float32))
        return cls(profiles, np.nan_to_num(sky.flux * np.sqrt(weights(sky))))


def extinction(wavelength: NDArray[np.float64]) -> Array:
    """A(λ)/E(B-V), as a power law that follows the Milky Way's curve in the optical to 5%."""
    return np.asarray(3.1 * (wavelength / 5500) ** -1.2, dtype=np.float32)


def observe(
    sources: Spectra,
    conditions: Conditions,
    rng: np.random.Generator,
    *,
    snr: tuple[float, float] = (2.0, 100.0),
    harshness: float = 1.0,
) -> Spectra:
    """New observations of binned spectra, at a S/N per pixel drawn log-uniformly from `snr`.

    A spectrum keeps the noise and gaps that it has. `harshness` scales the calibration errors and
    the share of spectra with defects: 1 is a blend of SDSS, BOSS and LAMOST.
    """
    count = len(sources)
    flux, ivar = relative(sources)
    flux = _shift(flux, ivar > 0, rng)
    response = _response(sources.wavelength, count, rng, harshness)
    flux, ivar = flux * response, ivar / response**2
    level = np.abs(smoothed(flux, (ivar > 0).astype(np.float32)))
    typical = np.maximum(finite_median(np.where(ivar > 0, level, np.nan)), 1e-6)[:, None]

    # The sky's noise has the borrowed profile. A bright star adds its own photons' noise to it.
    target = np.exp(rng.uniform(np.log(snr[0]), np.log(snr[1]), (count, 1))).astype(np.float32)
    profile = conditions.profiles[rng.integers(len(conditions.profiles), size=count)]
    photons = np.clip(target / 60, 0, 0.8) * _uniform(rng, count)
    wanted = profile**2 * (1 - photons + photons * level / typical)
    wanted *= typical**2 / (target**2 * PIXELS_PER_BIN)
    good = (ivar > 0) & np.isfinite(wanted) & _covered(count, rng, harshness)
    own = 1 / np.where(good, ivar, np.float32(1))
    added = np.sqrt(np.where(good, np.maximum(wanted - own, 0), 0))
    sigma = np.sqrt(own + added**2)

    flux += added * _noise(conditions, count, rng)
    flux += np.minimum(sigma, 3 * typical / target) * _sky_errors(
        sources.wavelength, count, rng, harshness
    )
    _add_spikes(flux, sigma + 0.03 * typical, rng, harshness)
    # Pipelines misjudge their errors, and errors measured from the scatter are rougher still.
    sigma *= np.exp(0.25 * _normal(rng, count))
    return replace(
        sources,
        flux=np.where(good, flux, np.float32(np.nan)),
        ivar=np.where(good, sigma**-2, np.float32(0)),
    )


def observer_like(survey: Spectra) -> Callable[..., Spectra]:
    """Return a gentler `observe(sources, rng=...)`, with the noise of the user's own survey."""
    low, high = np.percentile(np.maximum(pixel_snr(survey), 1), [5, 100])
    return partial(observe, conditions=Conditions.like(survey), snr=(low, 3 * high), harshness=0.5)


def _normal(rng: np.random.Generator, count: int, columns: int = 1) -> Array:
    return rng.standard_normal((count, columns), dtype=np.float32)


def _uniform(rng: np.random.Generator, count: int, columns: int = 1) -> Array:
    return rng.random((count, columns), dtype=np.float32)


def _cosines(terms: int) -> Array:
    return np.cos(np.pi * np.outer(np.arange(1, terms + 1), _INDEX + 0.5) / BINS, dtype=np.float32)


def _bands(wavelength: NDArray[np.float64], bands: tuple[tuple[float, float, float], ...]) -> Array:
    centre, width, depth = np.array(bands).T[:, :, None]
    profiles = depth * np.exp(-0.5 * ((wavelength - centre) / width) ** 2)
    return np.asarray(profiles.sum(axis=0), dtype=np.float32)


def _shift(flux: Array, good: NDArray[np.bool_], rng: np.random.Generator) -> Array:
    """Move each spectrum by about a fifth of a bin (100 km/s), and blur a few."""
    left, right = flux.copy(), flux.copy()
    np.copyto(left[:, 1:], flux[:, :-1], where=good[:, :-1])
    np.copyto(right[:, :-1], flux[:, 1:], where=good[:, 1:])
    bins = np.clip(0.2 * _normal(rng, len(flux)), -0.8, 0.8)
    blur = bins**2 / 2 + 0.25 * _uniform(rng, len(flux)) ** 6
    return np.asarray(flux + bins * (left - right) / 2 + blur * (left + right - 2 * flux))


def _response(
    wavelength: NDArray[np.float64], count: int, rng: np.random.Generator, harshness: float
) -> Array:
    """Reddening, smooth calibration errors, a step between the arms, and telluric bands."""
    colour_excess = 0.05 * harshness * np.exp(1.1 * np.clip(_normal(rng, count), -3, 2.5))
    dust = extinction(wavelength)
    logarithm = -0.921 * colour_excess * (dust - dust.mean())

    # Errors are of a few per cent in SDSS, and often tens of per cent in LAMOST.
    size = 0.06 * harshness * np.exp(0.7 * np.clip(_normal(rng, count), -3, 2.5))
    falling = np.arange(1, 25, dtype=np.float32) ** -1.4
    logarithm += size * ((_normal(rng, count, 24) * falling) @ _cosines(24))
    join = rng.uniform(5600, 6100, (count, 1))
    chance = _uniform(rng, count)
    step = np.select([chance < 0.015 * harshness, chance < 0.3], [0.6, size])
    logarithm += (step * _normal(rng, count)) * (wavelength > join)
    # The ends of a spectrum are calibrated worst.
    ends = np.exp(-np.stack([_INDEX / 15, _INDEX[::-1] / 15]), dtype=np.float32)
    logarithm += size * (_normal(rng, count, 2) @ ends)

    uncorrected = _uniform(rng, count) < 0.06 * harshness
    depth = np.where(uncorrected, _uniform(rng, count, 2) * 0.8, 0.03 * _normal(rng, count, 2))
    logarithm -= depth @ np.stack([_bands(wavelength, _OXYGEN), _bands(wavelength, _WATER)])
    return np.asarray(np.exp(logarithm), dtype=np.float32)


def _covered(count: int, rng: np.random.Generator, harshness: float) -> NDArray[np.bool_]:
    """Short ends, missing arms and holes."""

    def lost(share: float, most: int) -> NDArray[np.intp]:
        return (_uniform(rng, count) < share * harshness) * rng.integers(most, size=(count, 1))

    first = np.maximum(lost(0.1, 25), lost(0.04, 280))
    last = BINS - np.maximum(lost(0.1, 50), lost(0.06, 280))
    hole = rng.integers(BINS, size=(count, 1))
    in_hole = (hole <= _INDEX) & (hole + lost(0.15, 60) > _INDEX)
    return np.asarray((first <= _INDEX) & (last > _INDEX) & ~in_hole)


def _noise(conditions: Conditions, count: int, rng: np.random.Generator) -> Array:
    """Noise of about unit size: Gaussian, blended with real residuals of either sign."""
    noise = _normal(rng, count, BINS)
    if not len(conditions.residuals):
        return noise
    real = conditions.residuals[rng.integers(len(conditions.residuals), size=count)]
    share = np.clip(0.4 * _normal(rng, count), -0.9, 0.9)
    return np.asarray(np.sqrt(1 - share**2) * noise + share * real)


def _sky_errors(
    wavelength: NDArray[np.float64], count: int, rng: np.random.Generator, harshness: float
) -> Array:
    """Too much or too little sky subtracted, in units of the noise in a bin."""
    size = 0.15 * harshness * np.exp(0.7 * _normal(rng, count))
    smooth = _normal(rng, count) + 0.5 * _normal(rng, count, 6) @ _cosines(6)
    lines = np.stack([_bands(wavelength, ((line, line * 8e-4, 1.0),)) for line in _SKY_LINES])
    strength = _normal(rng, count, len(lines)) ** 3
    return np.asarray(size * (smooth + 4 * strength @ lines))


def _add_spikes(flux: Array, scale: Array, rng: np.random.Generator, harshness: float) -> None:
    """Cosmic rays and bad columns."""
    spikes = int(0.5 * harshness * len(flux))
    rows = np.repeat(rng.integers(len(flux), size=spikes // 2), 2)
    bins = rng.integers(BINS, size=len(rows))
    sign = np.where(rng.random(len(rows)) < 0.75, 1, -0.5)
    flux[rows, bins] += sign * scale[rows, bins] * np.exp(rng.normal(1.8, 1.0, len(rows)))
