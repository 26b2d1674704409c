"""Pulse shapes, as spectra: drawn from a model, or borrowed from real profiles."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from skysift.pulsars.candidate import Array
from skysift.pulsars.simulate.receiver import Setup, Spectra, complex_normal, log_uniform

_CLEAR_SNR, _NOISE_LIKE_SNR = 20, 12


@dataclass(frozen=True)
class RealProfiles:
    """The spectra of a survey's labelled profiles, in units of their noise.

    Attributes
    ----------
    pulsars, interference
        Clear profiles of each kind, with the noise filtered out.
    noise_peaks
        The faint non-pulsars as they are: what a real search makes of noise.
    """

    pulsars: Spectra
    interference: Spectra
    noise_peaks: Spectra

    @classmethod
    def from_profiles(cls, profiles: Array, is_pulsar: Array) -> RealProfiles:
        """Sort profiles of at least 128 bins by their label and strength."""
        spectra = np.fft.rfft(profiles)[:, 1:65]
        noise = np.median(abs(spectra[:, 32:]) ** 2, axis=1, keepdims=True) / math.log(2)
        spectra = spectra / np.sqrt(np.maximum(noise, 1))
        power = abs(spectra) ** 2
        snr = np.sqrt(2 * np.maximum(np.sum(power - 1, axis=1), 0))
        filtered = spectra * np.clip(1 - 3 / np.maximum(power, 1), 0, 1)
        pulsar = is_pulsar.astype(bool)
        return cls(
            pulsars=filtered[pulsar & (snr > _CLEAR_SNR)],
            interference=filtered[~pulsar & (snr > _NOISE_LIKE_SNR)],
            noise_peaks=spectra[~pulsar & (snr <= _NOISE_LIKE_SNR)],
        )


def borrow(random: Generator, spectra: Spectra, setup: Setup) -> Spectra:
    """Return one of the real spectra, at a random phase."""
    chosen = spectra[random.integers(len(spectra)), : setup.bins // 2]
    return np.asarray(chosen * setup.phasors(np.array(random.random())))


def pulsar_shape(random: Generator, setup: Setup, period: float) -> Spectra:
    """Draw one to three components, and perhaps an interpulse. Fast pulsars have wider beams."""
    duty = min(0.025 * period**-0.33 * math.exp(0.65 * random.standard_normal()), 0.45)
    # A search also folds a pulsar at multiples of its period, and at fractions.
    repeats = random.integers(2, 6) if random.random() < 0.1 else 1
    if repeats == 1 and random.random() < 0.1:
        duty = min(duty * random.integers(2, 9), 0.45)
    harmonics = setup.harmonics / repeats

    def component(width: float, phase: float) -> Spectra:
        return np.asarray(
            width * np.exp(-3.56 * (harmonics * width) ** 2 - 2j * np.pi * harmonics * phase)
        )

    spectrum = component(duty, 0)
    for _ in range(random.integers(3)):
        width, offset = duty * log_uniform(random, 0.4, 2), duty * random.normal(0, 1.3)
        spectrum = spectrum + random.uniform(0.1, 1) * component(width, offset)
    if random.random() < (0.3 if period < 0.03 else 0.05):
        spectrum = spectrum + random.uniform(0.1, 1) * component(duty, random.normal(0.5, 0.08))
    return np.asarray(spectrum * (harmonics % 1 == 0) * setup.phasors(np.array(random.random())))


def interference_shape(random: Generator, setup: Setup) -> Spectra:
    """Return a sinusoid, a square wave, a spike or a jumble, often many times in one fold."""
    repeats = 1 if random.random() < 0.55 else round(log_uniform(random, 2, setup.bins / 2))
    harmonics = setup.harmonics / repeats
    spectrum: Spectra
    match random.integers(5):
        case 0 | 1:
            overtones = log_uniform(random, 0.01, 0.5) * complex_normal(random, harmonics.shape)
            spectrum = np.where(harmonics == 1, 1, overtones / harmonics**2)
        case 2:
            spectrum = np.sinc(harmonics * log_uniform(random, 0.02, 0.5)).astype(complex)
        case 3:
            spectrum = np.exp(-3.56 * (harmonics * log_uniform(random, 0.005, 0.3)) ** 2) + 0j
        case _:
            spectrum = complex_normal(random, harmonics.shape) / harmonics ** random.uniform(0, 2)
    sign = -1 if random.random() < 0.25 else 1
    return np.asarray(
        sign * spectrum * (harmonics % 1 == 0) * setup.phasors(np.array(random.random()))
    )


def width_of(spectrum: Spectra) -> float:
    """Return the width in turns of a Gaussian pulse with the same spread of harmonics."""
    power = abs(spectrum) ** 2 + 1e-300
    return float(0.27 / np.sqrt(np.arange(1, len(power) + 1) ** 2 @ power / power.sum()))
