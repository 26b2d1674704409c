"""The generalised Lomb-Scargle power (Zechmeister & Kürster 2009), on plain arrays."""

import math

import numpy as np
from numpy.typing import NDArray

from skysift.core.compiled import kernel
from skysift.planets.periodograms.fourier import (
    Complexes,
    FrequencyGrid,
    fourier_sums,
    sums_and_doubled,
)
from skysift.planets.series import Floats

WELL_CONDITIONED = 4e-3
"""Smallest variance of a sampled sinusoid, over its phase, for which the fast sums are trusted."""

UNSAMPLED = 1e-20
"""A sampled sinusoid with less variance than this is a constant, and explains nothing."""


def grid_power(time: Floats, rv: Floats, weight: Floats, grid: FrequencyGrid) -> Floats:
    """The fraction of the weighted variance that a sinusoid and an offset explain.

    `rv` holds one series per row (residuals, Monte Carlo draws), and so does the result.
    The rows share the sums that depend on times and weights alone.
    """
    time, weight, standard, strengths = _prepare(time, rv, weight)
    sums, double = sums_and_doubled(time, strengths, grid)
    power = np.empty((len(rv), grid.count))
    for row in range(len(rv)):
        doubtful = _power_from_sums(sums[row + 1], sums[0], double, power[row])
        if len(doubtful):
            frequency = grid.first + grid.step * doubtful
            power[row, doubtful] = _direct_power(time, standard[row], weight, frequency)
    return power


def direct_power(time: Floats, rv: Floats, weight: Floats, frequency: Floats) -> Floats:
    """The power of one series at any frequencies, evenly spaced or not."""
    time, weight, standard, _ = _prepare(time, rv[None], weight)
    return _direct_power(time, standard[0], weight, frequency)


def window(time: Floats, weight: Floats, grid: FrequencyGrid) -> Floats:
    """The window function: 1 where every observation falls at the same phase."""
    sums = fourier_sums(time - time.mean(), weight[None] / weight.sum(), grid)[0]
    height: Floats = np.minimum(np.abs(sums) ** 2, 1.0)
    return height


@kernel
def _prepare(time: Floats, rv: Floats, weight: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Centre the times, make the weights sum to 1, and give each series unit variance."""
    weight = weight / weight.sum()
    standard = np.zeros(rv.shape)
    strengths = np.empty((len(rv) + 1, len(time)))
    for row in range(len(rv)):
        centred = rv[row] - rv[row, 0]
        centred -= (weight * centred).sum()
        scatter = math.sqrt(_inner(centred, centred, weight))
        for point in range(len(time)):
            standard[row, point] = centred[point] / scatter if scatter > 0 else 0.0
            strengths[0, point] = weight[point]
            strengths[row + 1, point] = weight[point] * standard[row, point]
    return time - (weight * time).sum(), weight, standard, strengths


@kernel(fastmath=True)
def _power_from_sums(
    sums: Complexes, single: Complexes, double: Complexes, power: Floats
) -> NDArray[np.intp]:
    """Fill in the power, and return the indices where rounding in the sums could show in it."""
    doubts = 0
    for k in range(len(sums)):
        mean_cos, mean_sin = single[k].real, single[k].imag
        cos_cos = 0.5 + 0.5 * double[k].real - mean_cos**2
        sin_sin = 0.5 - 0.5 * double[k].real - mean_sin**2
        cos_sin = 0.5 * double[k].imag - mean_cos * mean_sin
        determinant = cos_cos * sin_sin - cos_sin**2
        rv_cos, rv_sin = sums[k].real, sums[k].imag
        explained = sin_sin * rv_cos**2 + cos_cos * rv_sin**2 - 2 * cos_sin * rv_cos * rv_sin
        trusted = determinant > WELL_CONDITIONED * max(cos_cos + sin_sin, WELL_CONDITIONED)
        power[k] = min(max(explained / max(determinant, UNSAMPLED), 0.0), 1.0) if trusted else -1.0
        doubts += not trusted
    doubtful = np.empty(doubts, dtype=np.intp)
    k = 0
    for found in range(doubts):
        while power[k] >= 0:
            k += 1
        doubtful[found] = k
        k += 1
    return doubtful


@kernel(fastmath=True)
def _direct_power(time: Floats, standard: Floats, weight: Floats, frequency: Floats) -> Floats:
    """Gram-Schmidt on the sinusoids stays exact where they are nearly constant."""
    power = np.zeros(len(frequency))
    waves = np.empty((3, len(time)))
    waves[0] = 1.0
    for k in range(len(frequency)):
        for point in range(len(time)):
            angle = 2 * np.pi * frequency[k] * time[point]
            waves[1, point], waves[2, point] = math.cos(angle), math.sin(angle)
        for row in (1, 2):
            wave = waves[row]
            for earlier in range(row):
                overlap = _inner(wave, waves[earlier], weight)
                for point in range(len(time)):
                    wave[point] -= overlap * waves[earlier, point]
            variance = _inner(wave, wave, weight)
            wave *= 1 / math.sqrt(variance) if variance > UNSAMPLED else 0.0
            power[k] += _inner(wave, standard, weight) ** 2
    return np.minimum(power, 1.0)


@kernel(fastmath=True)
def _inner(first: Floats, second: Floats, weight: Floats) -> float:
    total = 0.0
    for point in range(len(weight)):
        total += weight[point] * first[point] * second[point]
    return total


@kernel
def highest_peaks(power: Floats, count: int) -> Floats:
    """Fractional indices of the highest local maxima, best first, each refined by a parabola."""
    heights = np.full(count, -np.inf)
    places = np.zeros(count)
    for k in range(len(power)):
        if power[k] < 0.8 * heights[-1]:
            continue
        left, right = power[max(k - 1, 0)], power[min(k + 1, len(power) - 1)]
        if power[k] < right or (k > 0 and power[k] <= left):
            continue
        bend = 2 * power[k] - left - right
        shift = 0.5 * (right - left) / bend if 0 < k < len(power) - 1 else 0.0
        height = power[k] + 0.25 * (right - left) * shift
        rank = count
        while rank > 0 and heights[rank - 1] < height:
            rank -= 1
            if rank + 1 < count:
                heights[rank + 1], places[rank + 1] = heights[rank], places[rank]
        if rank < count:
            heights[rank], places[rank] = height, k + shift
    return places[: np.isfinite(heights).sum()]
