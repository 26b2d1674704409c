"""Simulated candidates, from which the shipped model learns what no labelled files can teach."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysift.pulsars.candidate import Array, Fold
from skysift.pulsars.evidence import evidence
from skysift.pulsars.simulate import search, shapes, sources
from skysift.pulsars.simulate.receiver import (
    Setup,
    Spectra,
    at_snr,
    draw_setup,
    gains,
    log_uniform,
    white_noise,
)
from skysift.pulsars.simulate.shapes import RealProfiles

__all__ = ["MIXTURE", "Kind", "RealProfiles", "simulate_evidence", "simulate_fold"]

Kind = Literal["pulsar", "noise", "periodic", "narrow-band", "impulsive", "red noise"]
MIXTURE: dict[Kind, float] = {
    "pulsar": 0.36,
    "noise": 0.26,
    "periodic": 0.15,
    "narrow-band": 0.11,
    "impulsive": 0.07,
    "red noise": 0.05,
}
_FAINTEST_PULSAR = 7.0


def simulate_evidence(
    seed: int, count: int, real: RealProfiles | None = None, *, faintest: float = _FAINTEST_PULSAR
) -> tuple[Array, NDArray[np.str_]]:
    """Return the evidence of `count` candidates drawn from `MIXTURE`, and the kind of each."""
    random = np.random.default_rng(seed)
    kinds = random.choice(list(MIXTURE), count, p=list(MIXTURE.values()))
    folds = (simulate_fold(random, kind, real, faintest=faintest) for kind in kinds)
    return np.array([evidence(fold) for fold in folds]), kinds


def simulate_fold(
    random: Generator,
    kind: Kind,
    real: RealProfiles | None = None,
    *,
    faintest: float = _FAINTEST_PULSAR,
) -> Fold:
    """Simulate a candidate of this kind, from a random telescope, as a search leaves it.

    A pulsar's S/N is at least `faintest`.
    """
    setup = draw_setup(random)
    noise = white_noise(random, setup)
    borrowed = real if random.random() < 0.4 else None
    tuned = random.random() < 0.85
    period, dm, scattering = sources.draw_pulsar(random, setup)
    if kind == "pulsar":
        snr = min(faintest * math.exp(random.gamma(1.5, 0.8)), 3000)
        if borrowed:
            shape, scattering = shapes.borrow(random, borrowed.pulsars, setup), scattering / 4
        else:
            shape = shapes.pulsar_shape(random, setup, period)
        signal = sources.pulsar(random, setup, shape, scattering)
        cube = noise + at_snr(search.maybe_zero_dm_filter(random, setup, signal, dm, period), snr)
    elif kind == "noise":
        snr = 6.0
        period, dm = _anywhere(random, period, dm)
        if borrowed:
            peak = shapes.borrow(random, borrowed.noise_peaks, setup)
            cube, tuned = search.with_profile(noise, peak), False
        else:
            cube = search.noise_peak(random, noise)
    else:
        snr = min(6 * math.exp(random.gamma(1.3, 0.9)), 3000)
        period, dm = _anywhere(random, period, dm)
        signal = _interference(random, setup, kind, borrowed)
        if kind == "narrow-band":
            signal = signal * sources.narrow_band(random, setup)
        else:
            period, dm = _detectable(random, setup, signal, period, dm, kind)
            signal = signal * sources.broad_band(random, setup)
            signal = signal * sources.undispersed(setup, dm, period)
        cube = noise + at_snr(signal, snr)

    if random.random() < 0.4:
        cube = cube + _background(random, setup, period, dm, snr)
    cube = cube * gains(random, setup)
    time_series = random.random() < 0.15
    if tuned:
        cube, change = search.tune(random, setup, cube, by_dm=not time_series)
        dm += change * period
        if dm < 0 and random.random() < 0.5:  # prepfold tries no negative DM
            cube, dm = cube * setup.phasors(setup.lag * dm / period), 0.0
    if kind == "pulsar" and dm < 1:  # nobody would take it for one
        return simulate_fold(random, kind, real, faintest=faintest)
    if time_series and kind in ("pulsar", "noise", "red noise") and random.random() < 0.15:
        dm = math.nan  # photon events
    subints = setup.to_phase(cube.sum(axis=1))
    profile = subints.sum(axis=0)
    if time_series:
        return Fold(period, dm, profile, subints, profile[None], np.array([setup.centre]))
    return Fold(period, dm, profile, subints, setup.to_phase(cube.sum(axis=0)), setup.frequencies)


def _anywhere(random: Generator, period: float, dm: float) -> tuple[float, float]:
    """Draw a false candidate's period and DM. Half keep a pulsar's, so neither gives it away."""
    if random.random() < 0.5:
        return period, dm
    spread_dm = random.uniform(0, 1200) if random.random() < 0.5 else log_uniform(random, 0.5, 2000)
    return log_uniform(random, 3e-4, 20), spread_dm


def _interference(
    random: Generator, setup: Setup, kind: Kind, real: RealProfiles | None
) -> Spectra:
    if kind == "red noise" or (kind == "narrow-band" and random.random() < 0.15):
        return sources.red_noise(random, setup)
    if kind == "impulsive" or (kind == "narrow-band" and random.random() < 0.15):
        return sources.impulses(random, setup)
    if real:
        return sources.periodic(random, setup, shapes.borrow(random, real.interference, setup))
    return sources.periodic(random, setup, shapes.interference_shape(random, setup))


def _detectable(
    random: Generator, setup: Setup, signal: Spectra, period: float, dm: float, kind: Kind
) -> tuple[float, float]:
    """Return a period and DM at which broad-band interference survives dedispersion."""
    if kind != "periodic" and random.random() < 0.7:
        period = log_uniform(random, 0.2, 20)
    if random.random() < 0.25:
        return period, 0.0
    width = shapes.width_of(np.sqrt(np.sum(abs(signal) ** 2, axis=(0, 1))) + 0j)
    widths_swept = log_uniform(random, 0.05, 3 if random.random() < 0.7 else 30)
    return period, min(widths_swept * width * period / np.ptp(setup.lag), max(dm, 500))


def _background(random: Generator, setup: Setup, period: float, dm: float, snr: float) -> Spectra:
    """Interference that happens to lie under a candidate, and is fainter than it."""
    kinds: tuple[Kind, ...] = ("red noise", "red noise", "impulsive", "narrow-band")
    kind = kinds[random.integers(len(kinds))]
    signal = _interference(random, setup, kind, None)
    if kind == "narrow-band":
        signal = signal * sources.narrow_band(random, setup)
    else:
        signal = signal * sources.broad_band(random, setup) * sources.undispersed(setup, dm, period)
    return at_snr(signal, min(snr, 60) * random.uniform(0.1, 0.9))
