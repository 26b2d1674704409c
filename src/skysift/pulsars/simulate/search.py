"""What a search does to its data: it picks the strongest noise, and then tunes each fold."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from skysift.pulsars.candidate import Array
from skysift.pulsars.evidence import boxcars
from skysift.pulsars.simulate.receiver import Setup, Spectra, pick
from skysift.pulsars.simulate.shapes import width_of
from skysift.pulsars.simulate.sources import undispersed

_TRIALS = np.linspace(-1, 1, 25)


def with_profile(noise: Spectra, profile: Spectra) -> Spectra:
    """Return the same noise, given that it sums to `profile` in the first harmonics.

    Gaussian noise about its mean is independent of that mean, so this is exact.
    """
    cube = noise.copy()
    first = cube[..., : len(profile)]
    first += (profile - first.sum(axis=(0, 1))) / (cube.shape[0] * cube.shape[1])
    return cube


def noise_peak(random: Generator, noise: Spectra) -> Spectra:
    """Return noise that won a harmonic sum against 10³ to 10¹² other trials."""
    from scipy.special import gammainccinv, ndtr

    summed = min(pick(random, (1, 2, 4, 8, 8, 16, 16, 32)), noise.shape[-1])
    power = gammainccinv(summed, ndtr(-random.triangular(3, 5, 7.2)))
    profile = noise.sum(axis=(0, 1))[:summed]
    return with_profile(noise, profile * np.sqrt(power) / np.linalg.norm(profile))


def maybe_zero_dm_filter(
    random: Generator, setup: Setup, pulsar: Spectra, dm: float, period: float
) -> Spectra:
    """Subtract the band's mean at each moment, as some searches do: it digs dips beside a pulse."""
    resolved = np.ptp(setup.lag) * dm / period > 2 * width_of(pulsar.sum(axis=(0, 1)))
    if not resolved or random.random() > 0.2:
        return pulsar
    sweep = undispersed(setup, dm, period)
    return np.asarray(pulsar - sweep * (pulsar * sweep.conj()).mean(axis=1, keepdims=True))


def tune(random: Generator, setup: Setup, cube: Spectra, *, by_dm: bool) -> tuple[Spectra, float]:
    """Adjust DM, period and acceleration for the highest χ² (prepfold) or boxcar S/N (pdmp).

    Returns the cube, and the change of DM divided by the period.
    """
    by_boxcar = random.random() < 0.5
    reach = pick(random, (6, 12, 12, 24, 48)) / setup.bins

    def best_slope(rows: Spectra, places: Array) -> tuple[float, Spectra]:
        phasors = setup.phasors(-np.outer(reach * _TRIALS, places))
        profiles = (phasors * rows).sum(axis=1)
        if by_boxcar:
            filtered = profiles[:, None] * boxcars(setup.bins)[1][::2, 1:]
            best = setup.to_phase(filtered).max(axis=(1, 2)).argmax()
        else:
            best = np.sum(abs(profiles) ** 2, axis=1).argmax()
        return float(reach * _TRIALS[best]), phasors[best]

    change = 0.0
    if by_dm:
        sweep = np.ptp(setup.lag)
        slope, phasors = best_slope(cube.sum(axis=0), setup.lag / sweep)
        cube, change = cube * phasors, slope / sweep
    if len(setup.times) > 1:
        for places in (setup.times, 2 * setup.times**2)[: random.integers(1, 3)]:
            cube = cube * best_slope(cube.sum(axis=1), places)[1][:, None]
    return cube, change
