"""The coarse grid on which spectra are judged, and whether a spectrum can be judged at all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from skysift.core.compiled import kernel
from skysift.core.errors import InputError
from skysift.spectra import Spectra, finite_median, running_mean, to_grid

BINS = 464
PIXELS_PER_BIN = 8
MIN_SNR = 2.0
"""Per pixel, in the better of the two arms."""

# On the default grid: 3,900-5,500 Å, where a white dwarf shows, and 6,900-8,500 Å, for an M dwarf.
_BLUE, _RED = slice(8, 194), slice(317, 430)
_MIN_COVERAGE = 0.5

# The rms distances from 1 within which a trend, or an upper envelope, is taken to be divided out.
_FLAT_TREND, _FLAT_ENVELOPE = 0.03, 0.06
_CUBICS = legendre.legvander(np.linspace(-1, 1, BINS), 3)
_STRETCHES = 8

# A spike stands this many times the median of its block, and this many errors, from that median.
_SPIKE_LEVELS, _SPIKE_ERRORS = 1.5, 5
_SPIKE_BLOCK = 16


@dataclass(frozen=True)
class Grid:
    """464 bins of 8 pixels, evenly spaced in log10(wavelength) from the pixel at `first`.

    By default the pixels are those of SDSS and LAMOST from 3,846 to 9,039 Å. A bin is then
    550 km/s wide: narrow beside a white dwarf's lines, and wide enough to ignore velocities.
    """

    first: float = 3.585
    step: float = 1e-4

    @classmethod
    def covering(cls, batches: Sequence[Spectra]) -> Self:
        """The default grid if most of the spectra span it, or else one over their own range."""
        ends = [np.log10(batch.wavelength[[0, -1]]) for batch in batches]
        first, last = np.median(np.repeat(ends, [len(batch) for batch in batches], axis=0), axis=0)
        default = np.log10(cls().wavelength)
        if np.mean((default >= first) & (default <= last)) > 0.9:
            return cls()
        return cls(float(first), float(last - first) / (BINS * PIXELS_PER_BIN - 1))

    @cached_property
    def pixels(self) -> NDArray[np.float64]:
        """The wavelength (Å) of every pixel."""
        return np.asarray(10 ** (self.first + self.step * np.arange(BINS * PIXELS_PER_BIN)))

    @cached_property
    def wavelength(self) -> NDArray[np.float64]:
        """The wavelength (Å) of every bin."""
        return np.asarray(np.exp(np.log(self.pixels).reshape(BINS, -1).mean(axis=1)))

    def bin(self, batches: Sequence[Spectra]) -> Spectra:
        """One batch on this grid. Pixels count by inverse variance, which suppresses sky lines."""
        fine = to_grid(batches, self.pixels)
        flux, ivar = _weighted_bins(fine.flux, weights(fine))
        return replace(fine, wavelength=self.wavelength, flux=flux, ivar=ivar, resolution=None)


@kernel
def _weighted_bins(
    flux: NDArray[np.float32], ivar: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    mean = np.empty((len(flux), BINS), dtype=np.float32)
    weight = np.empty((len(flux), BINS), dtype=np.float32)
    for row in range(len(flux)):
        for i in range(BINS):
            total = information = 0.0
            for j in range(i * PIXELS_PER_BIN, (i + 1) * PIXELS_PER_BIN):
                # LAMOST pads its arms with zeros that it does not mask.
                if ivar[row, j] > 0 and flux[row, j] != 0:
                    total += flux[row, j] * ivar[row, j]
                    information += ivar[row, j]
            mean[row, i], weight[row, i] = total / information, information
    return mean, weight


def weights(spectra: Spectra) -> NDArray[np.float32]:
    """The inverse variances, which binned spectra always have."""
    if spectra.ivar is None:
        raise InputError("these spectra have no errors: bin them with Grid.bin first")
    return spectra.ivar


def pixel_snr(binned: Spectra, bins: slice = slice(None)) -> NDArray[np.float32]:
    """The median S/N per pixel, before binning; 0 without data."""
    snr = binned.flux[:, bins] * np.sqrt(weights(binned)[:, bins] / PIXELS_PER_BIN)
    return np.nan_to_num(finite_median(snr))


def flags(binned: Spectra) -> NDArray[np.str_]:
    """Why each spectrum's probability cannot be trusted; empty where it can."""
    no_blue, no_red = (
        np.isfinite(binned.flux[:, arm]).mean(axis=1) < _MIN_COVERAGE for arm in (_BLUE, _RED)
    )
    noisy = np.maximum(pixel_snr(binned, _BLUE), pixel_snr(binned, _RED)) < MIN_SNR
    return np.select(
        [no_blue & no_red, no_blue, no_red, noisy],
        ["no_coverage", "no_blue", "no_red", "low_snr"],
        "",
    )


def spikes(binned: Spectra) -> NDArray[np.bool_]:
    """Which bins lie grossly off the continuum: cosmic rays, bad pixels, and strong lines too."""
    blocks = binned.flux.reshape(len(binned), BINS // _SPIKE_BLOCK, _SPIKE_BLOCK)
    level = np.repeat(finite_median(blocks), _SPIKE_BLOCK, axis=1)
    excess = np.abs(binned.flux - level) - _SPIKE_LEVELS * np.abs(level)
    return np.asarray(excess * np.sqrt(weights(binned)) > _SPIKE_ERRORS)


def without(binned: Spectra, bins: NDArray[np.bool_]) -> Spectra:
    """The spectra with gaps at these `bins`, and at their neighbours, into which a spike spills."""
    gone = bins.copy()
    gone[:, 1:] |= bins[:, :-1]
    gone[:, :-1] |= bins[:, 1:]
    flux = np.where(gone, np.float32(np.nan), binned.flux)
    return replace(binned, flux=flux, ivar=np.where(gone, np.float32(0), weights(binned)))


def lacks_continuum(binned: Spectra) -> NDArray[np.bool_]:
    """Which spectra were divided by a continuum, whether it ran through them or over their peaks.

    Flatness alone cannot tell, since a blue star and a red one can add up to a flat spectrum.
    The level must be 1 as well.
    """
    good = np.isfinite(binned.flux)
    level = np.sum(binned.flux, axis=1, where=good) / np.maximum(good.sum(axis=1), 1)
    near = (level > 0.5) & (level < 1.1)
    excess = binned.flux[near] - 1
    found = np.zeros(len(binned), dtype=bool)
    found[near] = (_trend(excess) < _FLAT_TREND) | (_envelope(excess) < _FLAT_ENVELOPE)
    return found


def _trend(excess: NDArray[np.float32]) -> NDArray[np.float64]:
    """The rms of the cubic that best fits each row."""
    good = np.isfinite(excess)
    products = (_CUBICS[:, :, None] * _CUBICS[:, None]).reshape(BINS, -1)
    normal = (good @ products).reshape(-1, 4, 4) + 1e-6 * np.eye(4)
    moments = np.where(good, excess, 0) @ _CUBICS
    power = np.sum(moments * np.linalg.solve(normal, moments[..., None])[..., 0], axis=1)
    return np.asarray(np.sqrt(power / good.sum(axis=1)))


def _envelope(excess: NDArray[np.float32]) -> NDArray[np.float64]:
    """The rms of each row's upper deciles, over the stretches that mostly have data."""
    length = BINS // _STRETCHES
    ordered = np.sort(running_mean(excess, 3).reshape(-1, _STRETCHES, length))
    count = np.isfinite(ordered).sum(axis=2)
    top = np.take_along_axis(ordered, (0.9 * count[..., None]).astype(np.intp), axis=2)[..., 0]
    covered = count > length / 2
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sqrt(np.sum(top**2, axis=1, where=covered) / covered.sum(axis=1)))
