"""The thesis's virtual astronomer: take the highest peak, subtract its sinusoid, look again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.planets.model.epochs import Integers
from skysift.planets.model.evidence import sinusoids
from skysift.planets.periodograms.false_alarm import (
    baluev_log_fap,
    highest_powers,
    independent_frequencies,
)
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.periodograms.gls import grid_power
from skysift.planets.series import Floats, Series
from skysift.planets.simulation.companions import Companion
from skysift.planets.thesis.stars import NIGHTS, ThesisStar

GRID = FrequencyGrid(first=1 / NIGHTS, step=0.1 / NIGHTS, count=990)
ROUNDS = 4
DRAWS = 150
TOLERANCE = 4 * GRID.step
"""Cycles per day by which a peak may miss a planet and still be it."""

_DOUBTFUL = 0.01  # the FAP from which Baluev's formula is not trusted


@dataclass(frozen=True, eq=False)
class Rounds:
    """One star's periodograms on `GRID`, one in each row, and the `index` of each one's peak."""

    series: Series
    periodograms: Floats
    index: Integers

    @property
    def frequency(self) -> Floats:
        """Each peak's frequency, in cycles per day."""
        return GRID.frequency[self.index]

    @property
    def power(self) -> Floats:
        """Each peak's height."""
        return self.periodograms[np.arange(ROUNDS), self.index]


def run_rounds(series: Series) -> Rounds:
    """Make all four rounds, whether or not a judge would have stopped earlier."""
    time, weight, rv = series.time - series.time[0], series.rv_err**-2, series.rv
    periodograms, design = np.empty((ROUNDS, GRID.count)), np.ones((len(time), 3))
    for power in periodograms:
        power[:] = grid_power(time, rv[None], weight, GRID)[0]
        design[:, 1:] = sinusoids(time, GRID.frequency[[power.argmax()]])
        weighted = design.T * weight
        rv = rv - design @ np.linalg.solve(weighted @ design, weighted @ rv)
    return Rounds(series, periodograms, periodograms.argmax(axis=1))


def label_peaks(rounds: Rounds, planets: Sequence[Companion]) -> NDArray[np.bool_]:
    """Whether each peak is a planet that no earlier round has found."""
    real = np.zeros(ROUNDS, bool)
    for planet in planets:
        real[np.flatnonzero(np.abs(rounds.frequency - 1 / planet.period) <= TOLERANCE)[:1]] = True
    return real


def baluev_log_faps(rounds: Rounds) -> Floats:
    """Each peak's false-alarm probability under white noise, as a logarithm to base 10."""
    series = rounds.series
    bandwidth = independent_frequencies(series.time, series.rv_err**-2, GRID.last)
    natural = [baluev_log_fap(power, len(series) - 1, bandwidth) for power in rounds.power]
    return np.array([log_fap / math.log(10) for log_fap in natural])


def log_faps(rounds: Rounds, star: ThesisStar) -> Floats:
    """The thesis's FAP, to base 10: Baluev's, or from `DRAWS` of the star's noise if in doubt.

    The rounds share their draws. A peak above them all counts half a draw, to keep this finite.
    """
    log_fap, series = baluev_log_faps(rounds), rounds.series
    doubtful = log_fap >= math.log10(_DOUBTFUL)
    if doubtful.any():
        highest = highest_powers(series.time, star.null_draws(DRAWS), series.rv_err**-2, GRID)
        higher = (highest > rounds.power[doubtful, None]).sum(axis=1)
        log_fap[doubtful] = np.log10(np.maximum(higher, 0.5) / DRAWS)
    return log_fap


def tabulate_peaks(stars: Sequence[ThesisStar]) -> dict[str, NDArray[Any]]:
    """The columns of a table with one row for each round of each star."""
    rounds = [run_rounds(star.series) for star in stars]
    pairs = list(zip(rounds, stars, strict=True))
    return {
        "star": np.repeat([star.series.star for star in stars], ROUNDS),
        "companions": np.repeat([len(star.companions) for star in stars], ROUNDS),
        "round": np.tile(np.arange(1, ROUNDS + 1), len(stars)),
        "peak_index": np.concatenate([one.index for one in rounds]),
        "period": 1 / np.concatenate([one.frequency for one in rounds]),
        "power": np.concatenate([one.power for one in rounds]),
        "log_fap": np.concatenate([log_faps(one, star) for one, star in pairs]),
        "is_planet": np.concatenate([label_peaks(one, star.companions) for one, star in pairs]),
        "periodogram": np.concatenate([one.periodograms for one in rounds], dtype=np.float32),
    }
