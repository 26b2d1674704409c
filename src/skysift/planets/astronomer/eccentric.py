"""A coarse Keplerian periodogram. A sinusoid can miss a comet-like orbit, or start its fit badly."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from skysift.core.compiled import kernel
from skysift.planets.model.epochs import Epochs, Integers
from skysift.planets.model.kepler import make_orbit, true_anomaly
from skysift.planets.series import Floats

ECCENTRICITIES = (0.0, 0.35, 0.6, 0.78, 0.9)
# Each eccentricity's prior share, over the number of periastron times that can be told apart.
_LOG_PRIOR = np.log([0.6, 0.25 / 3, 0.1 / 8, 0.035 / 25, 0.015 / 100])
_SHIFTS = 64  # trial times of periastron
_FINE = 4  # table entries between one trial and the next


def scan(
    epochs: Epochs, rv: Floats, weight: Floats, frequencies: Floats, freedom: float
) -> tuple[Floats, Floats]:
    """Fit an orbit and the zero points at each frequency and each of `ECCENTRICITIES`.

    Returns the log odds of each, and its (mean anomaly at time zero, omega), for `seed`.
    """
    power, angles = _scan(epochs.time, rv, weight, epochs.zero_point, frequencies, _anomalies())
    return _LOG_PRIOR - 0.5 * freedom * np.log1p(-np.clip(power, 0, 1 - 1e-5)), angles


def seed(frequency: float, shape: int, angles: Floats) -> Floats:
    """The orbit that one cell of a scan stands for, with an amplitude of 1."""
    mean_anomaly, omega = angles
    time_periastron = -mean_anomaly / (2 * math.pi * frequency)
    return make_orbit(1 / frequency, 1.0, ECCENTRICITIES[shape], omega, time_periastron)


@cache
def _anomalies() -> NDArray[np.float32]:
    """(eccentricity, fine step, cosine or sine, shift), over two turns so that none wraps round."""
    phases = 2 * np.pi * np.arange(_SHIFTS * _FINE) / (_SHIFTS * _FINE)
    table = np.array([[true_anomaly(phase, ecc) for phase in phases] for ecc in ECCENTRICITIES])
    table = table.reshape(len(ECCENTRICITIES), _SHIFTS, _FINE, 2).transpose(0, 2, 3, 1)
    return np.ascontiguousarray(np.tile(table, 2), dtype=np.float32)


@kernel(fastmath=True)
def _scan(
    time: Floats,
    rv: Floats,
    weight: Floats,
    instrument: Integers,
    frequencies: Floats,
    table: NDArray[np.float32],
) -> tuple[Floats, Floats]:
    shapes, shifts = len(table), table.shape[3] // 2
    share = np.bincount(instrument, weight)
    centred = rv - (np.bincount(instrument, weight * rv) / share)[instrument]
    centred /= math.sqrt((weight * centred**2).sum()) + 1e-30
    power, angles = np.zeros((len(frequencies), shapes)), np.zeros((len(frequencies), shapes, 2))
    products = np.empty((5, shifts), dtype=np.float32)
    means = np.empty((len(share), 2, shifts), dtype=np.float32)
    explained = np.empty(shifts, dtype=np.float32)
    ridge = np.float32(1e-5 * share.sum())
    for trial, frequency in enumerate(frequencies):
        for shape in range(shapes):
            products[:], means[:] = 0, 0
            for i in range(len(time)):
                place = math.floor(frequency * time[i] * shifts * _FINE + 0.5) % (shifts * _FINE)
                fine, start, code = place % _FINE, np.uint64(place // _FINE), instrument[i]
                w, pull = np.float32(weight[i]), np.float32(weight[i] * centred[i])
                for s in range(shifts):
                    cos = table[shape, fine, 0, start + np.uint64(s)]
                    sin = table[shape, fine, 1, start + np.uint64(s)]
                    products[0, s] += w * cos * cos
                    products[1, s] += w * sin * sin
                    products[2, s] += w * cos * sin
                    products[3, s] += pull * cos
                    products[4, s] += pull * sin
                for wave in range(2):
                    for s in range(shifts):
                        means[code, wave, s] += w * table[shape, fine, wave, start + np.uint64(s)]
            for code in range(len(share)):
                inverse = np.float32(1 / share[code])
                for s in range(shifts):
                    products[0, s] -= means[code, 0, s] * means[code, 0, s] * inverse
                    products[1, s] -= means[code, 1, s] * means[code, 1, s] * inverse
                    products[2, s] -= means[code, 0, s] * means[code, 1, s] * inverse
            for s in range(shifts):
                cc, ss, cs = products[0, s] + ridge, products[1, s] + ridge, products[2, s]
                yc, ys = products[3, s], products[4, s]
                explained[s] = (yc * (ss * yc - cs * ys) + ys * (cc * ys - cs * yc)) / (
                    cc * ss - cs * cs
                )
            s = np.argmax(explained)
            cc, ss, cs = products[0, s] + ridge, products[1, s] + ridge, products[2, s]
            omega = math.atan2(
                cs * products[3, s] - cc * products[4, s], ss * products[3, s] - cs * products[4, s]
            )
            power[trial, shape] = explained[s]
            angles[trial, shape, 0], angles[trial, shape, 1] = 2 * math.pi * s / shifts, omega
    return power, angles
