"""A random telescope and folding set-up, and the noise that it records.

A simulated fold is a cube of spectra: sub-integrations × sub-bands × harmonics of the folding
frequency, from the first. Shifts, smearing and scattering are then products. The noise of the
summed profile has unit power in each harmonic.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysift.pulsars.candidate import Array
from skysift.pulsars.folding import DISPERSION

Spectra = NDArray[np.complex128]

_BANDS = (135, 135, 350, 400, 820, 1250, 1380, 1380, 1380, 1500, 2000, 3000)  # MHz
_BINS = (12, 16, 24, 32, 50, 50, 64, 64, 64, 64, 100, 100, 128, 128, 128, 128)
_SUBINTS = (4, 8, 12, 16, 18, 20, 20, 24, 30, 30, 32, 32, 32, 32)
_SUBBANDS = (4, 8, 10, 12, 16, 16, 16, 16, 16, 16)


@dataclass(frozen=True)
class Setup:
    """The shape of a fold and the band behind it.

    Attributes
    ----------
    times
        The middle of each sub-integration, from -0.5 to 0.5.
    frequencies
        MHz.
    """

    bins: int
    times: Array
    frequencies: Array

    @property
    def harmonics(self) -> Array:
        """1, 2, ... up to the Nyquist frequency of the profile."""
        return np.arange(1.0, self.bins // 2 + 1)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the cube of spectra."""
        return len(self.times), len(self.frequencies), self.bins // 2

    @property
    def centre(self) -> float:
        """MHz."""
        return float(self.frequencies.mean())

    @property
    def lag(self) -> Array:
        """Each sub-band's delay about the mean, in seconds per unit of DM."""
        delay = DISPERSION / self.frequencies**2
        return np.asarray(delay - delay.mean())

    def phasors(self, turns: Array) -> Spectra:
        """Return the factors that delay a spectrum by `turns`, harmonics last."""
        first = np.exp(-2j * np.pi * turns)[..., None]
        return np.cumprod(np.broadcast_to(first, (*turns.shape, self.bins // 2)), axis=-1)

    def to_phase(self, spectra: Spectra) -> Array:
        """Return profiles from spectra."""
        constant = np.zeros((*spectra.shape[:-1], 1))
        return np.fft.irfft(np.concatenate([constant, spectra], axis=-1), self.bins)


def draw_setup(random: Generator) -> Setup:
    """Return a set-up within the range of today's surveys."""
    centre = pick(random, _BANDS) * random.uniform(0.9, 1.1)
    bandwidth = centre * random.uniform(0.12, 0.6)
    subints = 1 if random.random() < 0.02 else pick(random, _SUBINTS)
    subbands = pick(random, _SUBBANDS)
    return Setup(
        bins=pick(random, _BINS),
        times=(np.arange(subints) + 0.5) / subints - 0.5,
        frequencies=centre + bandwidth * ((np.arange(subbands) + 0.5) / subbands - 0.5),
    )


def white_noise(random: Generator, setup: Setup) -> Spectra:
    """Return radiometer noise."""
    return complex_normal(random, setup.shape) / math.sqrt(setup.shape[0] * setup.shape[1])


def gains(random: Generator, setup: Setup) -> Array:
    """Return uneven gains, masked rows, and the blur of samples longer than a phase bin."""
    subints, subbands, _ = setup.shape
    band = np.exp(random.uniform(0, 0.5) * wobble(random, subbands))
    time = np.exp(random.uniform(0, 0.15) * wobble(random, subints))
    if random.random() < 0.5:
        band[random.integers(subbands, size=random.integers(1, subbands // 3 + 2))] = 0
    if subints > 4 and random.random() < 0.15:
        time[random.integers(subints, size=random.integers(1, subints // 2))] = 0
    sample = random.uniform(0.5, 3) if random.random() < 0.3 else 0  # phase bins
    blur = np.exp(-((1.3 * sample * setup.harmonics / setup.bins) ** 2))
    return np.asarray(time[:, None, None] * band[:, None] * blur)


def complex_normal(random: Generator, shape: tuple[int, ...]) -> Spectra:
    """Return circular Gaussian values with unit mean power."""
    return np.asarray(random.standard_normal((*shape, 2)).view(complex)[..., 0] / math.sqrt(2))


def wobble(random: Generator, size: int) -> Array:
    """Return unit Gaussian values, correlated over a random share of their length."""
    reach = log_uniform(random, 0.3, size / 2 + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-size, size + 1) / reach) ** 2)
    return np.convolve(random.standard_normal(3 * size), kernel / np.linalg.norm(kernel), "valid")


def log_uniform(random: Generator, low: float, high: float) -> float:
    """Return a value whose logarithm is uniform."""
    return float(low * (high / low) ** random.random())


def pick(random: Generator, options: tuple[int, ...]) -> int:
    """Return one of `options`."""
    return options[random.integers(len(options))]


def at_snr(signal: Spectra, snr: float) -> Spectra:
    """Scale a cube so that its summed profile has this matched-filter S/N."""
    power = float(np.sum(abs(signal.sum(axis=(0, 1))) ** 2))
    # Interference that cancels in the sum must not be scaled without bound.
    return signal * (snr / math.sqrt(2 * max(power, 0.1 * np.vdot(signal, signal).real, 1e-300)))
