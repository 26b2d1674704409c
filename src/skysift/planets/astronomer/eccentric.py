"""A coarse Keplerian periodogram. A sinusoid can miss a comet's orbit, or start its fit badly."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from skysift.core.compiled import kernel
from skysift.planets.model.epochs import Epochs, Integers
from skysift.planets.model.kepler import make_orbit, true_anomaly
from skysift.planets.series import Floats

Singles = NDArray[np.float32]

ECCENTRICITIES = (0.0, 0.35, 0.6, 0.78, 0.9)
# Each eccentricity's prior share, over the number of periastron times that can be told apart.
_LOG_PRIOR = np.log([0.6, 0.25 / 3, 0.1 / 8, 0.035 / 25, 0.015 / 100])
_PASSAGES = (1, 11, 20, 32, 64)  # trial times of periastron, for each eccentricity
_PHASES = 256

# A template is one eccentricity with one time of periastron.
_SHAPE = np.repeat(np.arange(len(ECCENTRICITIES)), _PASSAGES)
_ANOMALY_AT_ZERO = np.concatenate([2 * np.pi * np.arange(count) / count for count in _PASSAGES])


def scan(
    epochs: Epochs, rv: Floats, weight: Floats, frequencies: Floats, freedom: float
) -> tuple[Floats, Floats]:
    """Fit an orbit and the zero points at each frequency and each of `ECCENTRICITIES`.

    Returns the log odds of each, and its (mean anomaly at time zero, omega), for `seed`.
    """
    zero_point = epochs.zero_point
    total = np.bincount(zero_point, weight).astype(np.float64)
    centred = rv - (np.bincount(zero_point, weight * rv) / total)[zero_point]
    pull = weight * centred / (math.sqrt(weight @ centred**2) + 1e-30)
    power, angles = _scan(epochs.time, weight, pull, zero_point, total, frequencies, _templates())
    return _LOG_PRIOR - 0.5 * freedom * np.log1p(-np.clip(power, 0, 1 - 1e-5)), angles


def seed(frequency: float, shape: int, angles: Floats) -> Floats:
    """The orbit that one cell of a scan stands for, with an amplitude of 1."""
    mean_anomaly, omega = angles
    time_periastron = -mean_anomaly / (2 * math.pi * frequency)
    return make_orbit(1 / frequency, 1.0, ECCENTRICITIES[shape], omega, time_periastron)


@cache
def _templates() -> Singles:
    return _tabulate(np.array(ECCENTRICITIES)[_SHAPE], _ANOMALY_AT_ZERO)


@kernel
def _tabulate(ecc: Floats, anomaly_at_zero: Floats) -> Singles:
    """The true anomaly's cosine and sine, by (phase, which of the two, template)."""
    table = np.empty((_PHASES, 2, len(ecc)), dtype=np.float32)
    for phase in range(_PHASES):
        for t in range(len(ecc)):
            mean_anomaly = anomaly_at_zero[t] + 2 * math.pi * phase / _PHASES
            table[phase, 0, t], table[phase, 1, t] = true_anomaly(mean_anomaly, ecc[t])
    return table


@kernel(fastmath=True)
def _scan(
    time: Floats,
    weight: Floats,
    pull: Floats,
    zero_point: Integers,
    total: Floats,
    frequencies: Floats,
    table: Singles,
) -> tuple[Floats, Floats]:
    templates = table.shape[2]
    power = np.zeros((len(frequencies), len(ECCENTRICITIES)))
    angles = np.zeros((len(frequencies), len(ECCENTRICITIES), 2))
    ridge = 1e-5 * weight.sum()
    for trial in range(len(frequencies)):
        sums = np.zeros((5, templates), dtype=np.float32)
        means = np.zeros((len(total), 2, templates), dtype=np.float32)
        for i in range(len(time)):
            phase = math.floor(frequencies[trial] * time[i] * _PHASES + 0.5) % _PHASES
            w, p, code = np.float32(weight[i]), np.float32(pull[i]), zero_point[i]
            for t in range(templates):
                cos, sin = table[phase, 0, t], table[phase, 1, t]
                sums[0, t] += w * cos * cos
                sums[1, t] += w * sin * sin
                sums[2, t] += w * cos * sin
                sums[3, t] += p * cos
                sums[4, t] += p * sin
            for t in range(templates):
                means[code, 0, t] += w * table[phase, 0, t]
                means[code, 1, t] += w * table[phase, 1, t]
        for t in range(templates):
            cc, ss, cs = sums[0, t] + ridge, sums[1, t] + ridge, float(sums[2, t])
            for code in range(len(total)):
                cc -= means[code, 0, t] * means[code, 0, t] / total[code]
                ss -= means[code, 1, t] * means[code, 1, t] / total[code]
                cs -= means[code, 0, t] * means[code, 1, t] / total[code]
            along, across = ss * sums[3, t] - cs * sums[4, t], cc * sums[4, t] - cs * sums[3, t]
            explained = (sums[3, t] * along + sums[4, t] * across) / (cc * ss - cs * cs)
            if explained > power[trial, _SHAPE[t]]:
                power[trial, _SHAPE[t]] = explained
                angles[trial, _SHAPE[t], 0] = _ANOMALY_AT_ZERO[t]
                angles[trial, _SHAPE[t], 1] = math.atan2(-across, along)
    return power, angles
