"""From spectra as observed to what every method sees: lines at rest, on the model's grid."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.spectra import (
    SPEED_OF_LIGHT,
    Spectra,
    continuum,
    divide,
    finite_median,
    log_grid,
    match_resolution,
    normalise,
    resample,
    signal_to_noise,
    with_errors,
)
from skysift.spectra.velocity import radial_velocity
from skysift.stars.labels import Floats
from skysift.stars.stored import Stored

MAX_SPEED = 800.0
"""The largest radial velocity that is looked for, in km/s."""

MAX_GRID_PIXELS = 8192
MIN_GRID_PIXELS = 128

_PIXELS_PER_FWHM = 2.5  # of a spectrograph that does not state its resolution
_SHARPER = 1.5  # spectra are blurred only past this; training covers smaller differences
_BEST_IVAR = 1e6
_LARGEST_DEVIATION = 2.0
_TEMPLATE_QUANTILES = (0.02, 0.15, 0.5, 0.85, 0.98)


@dataclass(frozen=True, eq=False)
class Lines:
    """Spectra at rest on a model's grid, each shaped (spectra, pixels).

    Attributes
    ----------
    signal
        Flux over `continuum`, less one. Zero in gaps.
    ivar
        The inverse variance of `signal`. Zero in gaps.
    continuum
        The smoothed flux. NaN in wide gaps.
    """

    signal: NDArray[np.float32]
    ivar: NDArray[np.float32]
    continuum: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.signal)

    def __getitem__(self, rows: Any) -> "Lines":
        return Lines(self.signal[rows], self.ivar[rows], self.continuum[rows])

    @classmethod
    def concatenate(cls, parts: Sequence["Lines"]) -> Self:
        """Join batches."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def coverage(self) -> Floats:
        """The share of the pixels that have data."""
        return np.asarray(np.count_nonzero(self.ivar, axis=1) / self.ivar.shape[1])

    @property
    def snr(self) -> Floats:
        """The median S/N of the continuum per pixel of the grid; 0 without data."""
        sample = self.ivar[:, ::8]
        return np.sqrt(np.nan_to_num(finite_median(np.where(sample > 0, sample, np.nan))))


@dataclass(frozen=True, eq=False)
class Prepared:
    """Lines, and for each spectrum its `velocity` (km/s), `snr` per pixel and `resolution`."""

    lines: Lines
    velocity: Floats
    snr: Floats
    resolution: Floats


@dataclass(frozen=True, eq=False)
class Preparation(Stored):
    """All that is done to a spectrum before a method sees it, in training and in use.

    Attributes
    ----------
    wavelength
        The grid at rest, in Å in vacuum, evenly spaced in its logarithm.
    resolution
        λ/FWHM, to which much sharper spectra are blurred.
    continuum_pixels
        The width of the running mean that, taken twice, is the continuum.
    templates
        Normalised spectra on `wide_wavelength`, against which velocities are measured.
    """

    wavelength: NDArray[np.float64]
    resolution: float
    continuum_pixels: int
    templates: NDArray[np.float32]

    @classmethod
    def suited_to(cls, batches: Sequence[Spectra]) -> Self:
        """Choose the range that most spectra cover, and pixels that keep their resolution."""
        counts = [len(batch) for batch in batches]
        traits = np.repeat([_traits(batch) for batch in batches], counts, axis=0)
        ends = np.concatenate([_ends(batch) for batch in batches])
        first, last = np.nanmedian(ends, axis=0) if np.isfinite(ends).any() else (1, 1)
        native_step, resolution = np.median(traits, axis=0)
        width = np.log(last / first)
        step = max(native_step, 1 / (3 * resolution), width / MAX_GRID_PIXELS)
        if width / step < MIN_GRID_PIXELS:
            raise InputError(
                f"the spectra share {width / step:.0f} pixels with data, and a model needs "
                f"{MIN_GRID_PIXELS}: train on spectra that cover one range"
            )
        wavelength = log_grid(first, last, float(f"{step / np.log(10):.3g}"))
        return cls.on_grid(wavelength, min(resolution, 1 / (2 * step)))

    @classmethod
    def on_grid(cls, wavelength: Floats, resolution: float) -> Self:
        """Start a preparation that has no templates yet."""
        step = np.log(wavelength[1] / wavelength[0])
        # 7,000 km/s spans the Balmer lines of an A star and the calcium triplet of a dwarf.
        pixels = min(7000 / SPEED_OF_LIGHT / step, len(wavelength) / 2)
        no_templates = np.empty((0, 0), np.float32)
        return cls(wavelength.astype(np.float64), float(resolution), round(pixels), no_templates)

    @property
    def wide_wavelength(self) -> NDArray[np.float64]:
        """The grid, widened by the largest Doppler shift."""
        step = np.log(self.wavelength[-1] / self.wavelength[0]) / (len(self.wavelength) - 1)
        margin = int(np.ceil(MAX_SPEED / SPEED_OF_LIGHT / step))
        pixels = np.arange(-margin, len(self.wavelength) + margin)
        return np.asarray(self.wavelength[0] * np.exp(step * pixels))

    def with_templates(self, batches: Sequence[Spectra], teff: Floats) -> Self:
        """Make templates from the mean spectra of several ranges of `teff`.

        Their rest frame is that of the median star.
        """
        normalised = normalise(self._gathered(batches)[0], self.continuum_pixels)
        normalised, teff = normalised[np.isfinite(teff)], teff[np.isfinite(teff)]
        groups = np.searchsorted(np.quantile(teff, _TEMPLATE_QUANTILES), teff)
        templates = _mean_spectra(normalised, np.zeros_like(groups))
        for _ in range(3):
            velocity = radial_velocity(normalised, templates, max_speed=MAX_SPEED).velocity
            velocity -= np.median(velocity)
            at_rest = resample(normalised, normalised.wavelength, velocity=velocity)
            templates = _mean_spectra(at_rest, groups)
        return replace(self, templates=templates)

    def __call__(self, batches: Sequence[Spectra]) -> Prepared:
        """Resample, blur, bring to rest and normalise spectra on any grids."""
        observed, snr, resolution = self._gathered(batches)
        normalised = normalise(observed, self.continuum_pixels)
        velocity = radial_velocity(normalised, self.templates, max_speed=MAX_SPEED).velocity
        at_rest = resample(observed, self.wavelength, velocity=velocity)
        level = continuum(at_rest, self.continuum_pixels)
        with np.errstate(over="ignore", invalid="ignore"):
            divided = divide(at_rest, level)
        assert divided.ivar is not None
        good = np.isfinite(divided.flux)
        signal = np.clip(divided.flux - 1, -_LARGEST_DEVIATION, _LARGEST_DEVIATION)
        lines = Lines(
            np.where(good, signal, np.float32(0)),
            np.where(good, np.fmin(divided.ivar, _BEST_IVAR), np.float32(0)),
            level,
        )
        return Prepared(lines, velocity, snr, resolution)

    def _gathered(self, batches: Sequence[Spectra]) -> tuple[Spectra, Floats, Floats]:
        """Return one batch on the wide grid, and each spectrum's own S/N and resolution."""
        grid = self.wide_wavelength
        moved, snr, resolutions = [], [], []
        for batch in map(with_errors, batches):
            resolution = _traits(batch, grid[0], grid[-1])[1]
            part = resample(replace(batch, resolution=None, columns={}), grid)
            if resolution > _SHARPER * self.resolution:
                sharp = replace(part, resolution=np.full(len(grid), resolution))
                part = match_resolution(sharp, self.resolution)
            moved.append(part)
            snr.append(signal_to_noise(batch, grid[0], grid[-1]))
            resolutions.append(np.full(len(batch), resolution))
        return Spectra.concatenate(moved), np.concatenate(snr), np.concatenate(resolutions)


def resolution_of(spectra: Spectra, first: float, last: float) -> float:
    """Return λ/FWHM midway between `first` and `last` (Å): as stated, or else from the pixels."""
    return _traits(spectra, first, last)[1]


def _traits(spectra: Spectra, first: float = 0, last: float = np.inf) -> tuple[float, float]:
    """Return the pixel's width in ln λ and the resolution, in the middle of a range."""
    wavelength = spectra.wavelength
    middle = min(int(np.searchsorted(wavelength, [first, last]).mean()), len(wavelength) - 2)
    nearby = np.sort(np.diff(wavelength[max(middle - 4, 0) : middle + 6]))
    step = float(nearby[len(nearby) // 2] / wavelength[middle])
    if spectra.resolution is None:
        return step, 1 / (_PIXELS_PER_FWHM * step)
    return step, float(spectra.resolution[middle])


def _ends(spectra: Spectra) -> Floats:
    """Return the first and last wavelength with data of each spectrum."""
    good = np.isfinite(spectra.flux)
    pixels = np.column_stack([good.argmax(axis=1), -1 - good[:, ::-1].argmax(axis=1)])
    return np.where(good.any(axis=1, keepdims=True), spectra.wavelength[pixels], np.nan)


def _mean_spectra(normalised: Spectra, groups: NDArray[np.intp]) -> NDArray[np.float32]:
    assert normalised.ivar is not None
    # Capped, so that no single bright star becomes the template.
    weight = np.minimum(normalised.ivar, 900)
    weighted = weight * np.clip(np.nan_to_num(normalised.flux - 1), -1, 1)
    member = (groups == np.unique(groups)[:, None]).astype(np.float32)
    return np.asarray(1 + member @ weighted / (member @ weight + 1), np.float32)
