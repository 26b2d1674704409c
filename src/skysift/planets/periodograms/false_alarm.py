"""How often noise alone gives a peak as high as the one seen."""

import math

import numpy as np

from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.periodograms.gls import grid_power
from skysift.planets.series import Floats

_SUMS_PER_BATCH = 500_000  # keeps the draws' periodograms to a few megabytes


def independent_frequencies(time: Floats, weight: Floats, highest_frequency: float) -> float:
    """Baluev's bandwidth W, for times in days and a frequency in cycles per day."""
    mean = weight @ time / weight.sum()
    return highest_frequency * math.sqrt(4 * math.pi * (weight @ (time - mean) ** 2) / weight.sum())


def baluev_log_fap(power: float, freedom: float, bandwidth: float) -> float:
    """The natural log of the false-alarm probability of Baluev (2008, MNRAS 385, 1279).

    `power` is the fraction of chi-square explained, so the scale of the error bars drops out.
    `freedom` is the number of points less the parameters fitted before the sinusoid.
    """
    if freedom <= 3 or power <= 0:
        return 0.0
    log_left = math.log(max(1 - power, 1e-300))
    log_single = 0.5 * (freedom - 2) * log_left
    log_crossings = (
        math.lgamma(freedom / 2)
        - math.lgamma((freedom - 1) / 2)
        + math.log(bandwidth * math.sqrt(power))
        + 0.5 * (freedom - 3) * log_left
    )
    if max(log_single, log_crossings) < -20:
        return float(np.logaddexp(log_single, log_crossings))
    return math.log(1 + math.expm1(log_single) * math.exp(-math.exp(log_crossings)))


def highest_powers(time: Floats, draws: Floats, weight: Floats, grid: FrequencyGrid) -> Floats:
    """The highest peak of each row of `draws`."""
    rows = max(1, _SUMS_PER_BATCH // grid.count)
    batches = (draws[start : start + rows] for start in range(0, len(draws), rows))
    return np.concatenate([grid_power(time, batch, weight, grid).max(axis=1) for batch in batches])


def shuffled_fap(
    time: Floats,
    rv: Floats,
    weight: Floats,
    grid: FrequencyGrid,
    power: float,
    draws: int,
    seed: int,
) -> float:
    """A Monte Carlo false-alarm probability, from shuffling the normalised velocities in time.

    The observed series counts as one more draw, so the result is never below 1 / (draws + 1).
    """
    rng = np.random.default_rng(seed)
    sigma = weight**-0.5
    normalised = (rv - np.average(rv, weights=weight)) / sigma
    higher = 0
    for done in range(0, draws, 1000):
        shuffled = rng.permuted(np.tile(normalised, (min(1000, draws - done), 1)), axis=1)
        higher += int((highest_powers(time, shuffled * sigma, weight, grid) >= power).sum())
    return (higher + 1) / (draws + 1)
