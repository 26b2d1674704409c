"""What a search finds: pulsars, and the interference that imitates them."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from skysift.pulsars.candidate import Array
from skysift.pulsars.evidence import scattering_time
from skysift.pulsars.simulate.receiver import Setup, Spectra, complex_normal, log_uniform, wobble
from skysift.pulsars.simulate.shapes import width_of


def draw_pulsar(random: Generator, setup: Setup) -> tuple[float, float, float]:
    """Return the period, DM and scattering time (turns) of a pulsar that this band could show."""
    while True:
        if random.random() < 0.45:
            period = log_uniform(random, 0.0012, 0.012 if random.random() < 0.6 else 0.15)
        else:
            period = min(0.55 * math.exp(random.standard_normal()), 25)
        dm = min(max(90 * math.exp(1.2 * random.standard_normal()), 2.2), 1800)
        scattering = scattering_time(dm, setup.centre) * 10 ** random.normal(-0.3, 0.9) / period
        if scattering < 0.35:
            return period, dm, scattering


def pulsar(random: Generator, setup: Setup, shape: Spectra, scattering: float) -> Spectra:
    """Draw a scattered, scintillating pulsar, folded with small errors in DM and orbit."""
    subints, subbands, _ = setup.shape
    relative = setup.frequencies / setup.centre
    bands = shape / (1 + 2j * np.pi * np.outer(scattering * relative**-4, setup.harmonics))
    width = width_of(bands.mean(axis=0))
    dm_error = width * random.normal(0, 1.5 if random.random() < 0.15 else 0.3)
    bands *= setup.phasors(dm_error * setup.lag / np.ptp(setup.lag))
    bands *= relative[:, None] ** random.normal(-1.2, 1.6)

    unmodelled = width * (1.5 if random.random() < 0.25 else 0.15)
    orbit = np.polynomial.legendre.legval(2 * setup.times, random.normal(0, unmodelled / 3, 4))
    jitter = random.normal(0, width * random.uniform(0, 0.2), subints)
    changes = 1 + random.uniform(0, 0.6) ** 2 * complex_normal(random, (subints, len(shape)))
    times = setup.phasors(orbit + jitter) * changes * _brightness(random, setup)[:, None]

    depth = random.uniform(0.5, 1.4) if random.random() < 0.3 else random.uniform(0, 0.4)
    mixing = random.uniform(0, 0.7)
    scintles = np.exp(
        depth * wobble(random, subbands)
        + depth * mixing * np.outer(wobble(random, subints), wobble(random, subbands))
    )
    return np.asarray(times[:, None] * bands * scintles[..., None])


def _brightness(random: Generator, setup: Setup) -> Array:
    """Return a pulsar's light curve: flicker, an eclipse or nulls, or a drift through the beam."""
    count = len(setup.times)
    brightness = np.exp(random.uniform(0, 0.9) ** 2 * wobble(random, count))
    chance = random.random()
    if count >= 8 and chance < 0.12:
        brightness[abs(setup.times - random.uniform(-0.5, 0.5)) < random.uniform(0.05, 0.3)] = 0
    elif count >= 8 and chance < 0.18:
        brightness[random.permutation(count)[: random.integers(count // 2)]] = 0
    elif chance < 0.25:
        brightness *= np.exp(-(((setup.times - random.normal(0, 0.3)) / 0.4) ** 2))
    return brightness


def undispersed(setup: Setup, dm: float, period: float) -> Spectra:
    """Return what dedispersion does to a signal from Earth: it shifts and smears each sub-band."""
    turns = setup.lag * dm / period
    smear = np.gradient(turns)
    return np.asarray(setup.phasors(-turns) * np.sinc(np.outer(smear, setup.harmonics)))


def periodic(random: Generator, setup: Setup, shape: Spectra) -> Spectra:
    """Return a man-made clock: it may wander in phase, and switch on and off."""
    count = len(setup.times)
    wander = width_of(shape) * log_uniform(random, 0.02, 5) * wobble(random, count)
    strength = np.exp(random.uniform(0, 1.3) ** 2 * wobble(random, count))
    if random.random() < 0.3:
        switch = wobble(random, count)
        strength *= switch >= np.quantile(switch, random.uniform(0.2, 0.9))
    return np.asarray(shape * setup.phasors(wander) * strength[:, None])[:, None]


def impulses(random: Generator, setup: Setup) -> Spectra:
    """Return a few bursts, such as lightning or a switch, each in one sub-integration."""
    cube = np.zeros((len(setup.times), 1, setup.bins // 2), dtype=complex)
    width = log_uniform(random, 0.004, 0.3)
    for _ in range(round(log_uniform(random, 1, 8))):
        burst = np.exp(-3.56 * (setup.harmonics * width * log_uniform(random, 0.6, 1.6)) ** 2)
        place = setup.phasors(np.array(random.random()))
        cube[random.integers(len(cube))] += burst * place * random.normal(1, 1)
    return cube


def red_noise(random: Generator, setup: Setup) -> Spectra:
    """Return slow changes of the baseline, unrelated from one sub-integration to the next."""
    count = len(setup.times)
    level = np.exp(random.uniform(0, 1) * wobble(random, count))[:, None, None]
    slope = setup.harmonics ** -random.uniform(0.5, 2)
    return np.asarray(complex_normal(random, (count, 1, setup.bins // 2)) * slope * level)


def broad_band(random: Generator, setup: Setup) -> Array:
    """Return the strength of interference in each sub-band, when it fills much of the band."""
    return np.exp(random.uniform(0, 1.1) ** 2 * wobble(random, len(setup.frequencies)))[:, None]


def narrow_band(random: Generator, setup: Setup) -> Spectra:
    """Return the strength and phase of interference that fills one to three sub-bands."""
    count = len(setup.frequencies)
    strength = np.zeros(count)
    first = random.integers(count)
    for extra in range(random.integers(1, max(count // 5, 1) + 1)):
        place = (first + extra) % count if random.random() < 0.6 else random.integers(count)
        strength[place] = log_uniform(random, 0.2, 1)
    return np.asarray(strength[:, None] * setup.phasors(random.random(count) * random.integers(2)))
