"""Which of a star's four peaks are planets, summed over a bank of the thesis's noise models.

A rotating star puts peaks at its period's harmonics, and a planet hides the rotation, so no peak
can be weighed alone. All sixteen ways of calling four peaks planet or noise come from one pass of
the bank over the data.
"""

import math
from dataclasses import dataclass

import numpy as np

from skysift.planets.model.evidence import sinusoids
from skysift.planets.series import Floats
from skysift.planets.thesis.astronomer import GRID, ROUNDS, Rounds
from skysift.planets.thesis.bank import rotation_bank
from skysift.planets.thesis.stars import AMPLITUDES, PERIODS, SEPARATION

CHOICES = (np.arange(2**ROUNDS)[:, None] >> np.arange(ROUNDS) & 1).astype(bool)
"""Each row is one hypothesis: which of the peaks are planets."""

_PLANETS_PER_STAR = 2.0
_OUT_OF_RANGE = 1e-3  # the prior density of a period outside the range, relative to one inside
_FURTHEST_SHIFT = 6 * GRID.step
_RIDGE = 0.01  # against about 100 for a sinusoid; two peaks may fall in one place
_TOO_CLOSE = 5.0  # the log odds against two planets nearer than they are ever simulated


@dataclass(frozen=True, eq=False)
class JointFit:
    """The four sinusoids fitted together, with equal weights: granulation dwarfs the error bars.

    `waves` has a cosine and a sine for each `frequency`, and `coefficients` are theirs, in m/s.
    """

    time: Floats
    rv: Floats
    frequency: Floats
    waves: Floats
    coefficients: Floats
    residual: Floats

    @classmethod
    def of(cls, rounds: Rounds) -> "JointFit":
        """Move each frequency off the grid to where it fits best, by Gauss-Newton steps."""
        series, frequency = rounds.series, rounds.frequency
        time, rv = series.time - series.time.mean(), series.rv - series.rv.mean()
        for _ in range(2):
            waves = sinusoids(time, frequency)
            cosine, sine = _solve(waves, rv).reshape(-1, 2).T
            slopes = 2 * np.pi * time[:, None] * (waves[:, ::2] * sine - waves[:, 1::2] * cosine)
            shifts = _solve(np.hstack([waves, slopes]), rv)[-ROUNDS:]
            moved = (frequency + shifts - rounds.frequency).clip(-_FURTHEST_SHIFT, _FURTHEST_SHIFT)
            frequency = rounds.frequency + moved
        waves = sinusoids(time, frequency)
        coefficients = _solve(waves, rv)
        residual = rv - waves @ coefficients
        return cls(time, rv, frequency, waves, coefficients, residual - residual.mean())

    @property
    def amplitude(self) -> Floats:
        """Each sinusoid's semi-amplitude, in m/s."""
        return np.hypot(self.coefficients[::2], self.coefficients[1::2])

    @property
    def white(self) -> float:
        """The night-to-night scatter in m/s, which slow rotation hardly touches."""
        return float(np.diff(self.residual).std()) / math.sqrt(2)


def _solve(columns: Floats, rv: Floats) -> Floats:
    """Least squares with a free offset, and a ridge for two peaks that fall in one place."""
    columns = columns - columns.mean(axis=0)
    return np.linalg.solve(columns.T @ columns + np.eye(columns.shape[1]), rv @ columns)


def weigh_choices(fit: JointFit) -> Floats:
    """The log posterior, up to a constant, of each row of `CHOICES` and model of the bank.

    The offset, the planets' amplitudes and the scale of the noise are integrated out.
    """
    bank, white, time_spread = rotation_bank(), fit.white, float(fit.time.std())
    gram, log_determinant = bank.gram_matrices(np.column_stack([fit.waves, fit.rv]), white)
    grams, log_weight = gram[None], (bank.log_prior - 0.5 * log_determinant)[None]
    for frequency in fit.frequency:  # each peak doubles the hypotheses: without it, then with it
        after_cosine = _project_out(grams)
        after_sine = _project_out(after_cosine)
        sharpness = np.sqrt(grams[:, 0, 0] * after_cosine[:, 0, 0]) / white**2
        squared_snr = (grams[:, -1, -1] - after_sine[:, -1, -1]) / white**2
        odds = _log_prior_odds(frequency, squared_snr, sharpness, time_spread)
        log_weight = np.concatenate([log_weight, log_weight + odds])
        grams = np.concatenate([grams[:, 2:, 2:], after_sine])
    close = np.triu(np.abs(fit.frequency[:, None] - fit.frequency) < 0.8 * SEPARATION, 1)
    crowded = ((CHOICES @ close) & CHOICES).any(axis=1, keepdims=True)
    chi_square = np.maximum(grams[:, 0, 0], 1e-12)
    misfit = 0.5 * (len(fit.time) - 1) * np.log(chi_square)
    log_posterior: Floats = log_weight - misfit - _TOO_CLOSE * crowded
    return log_posterior


def _project_out(grams: Floats) -> Floats:
    """Remove the first column from matrices that run over (hypothesis, row, column, model)."""
    grams[:, 0, 0] += _RIDGE
    share = grams[:, 1:, :1] / grams[:, :1, :1]
    left: Floats = grams[:, 1:, 1:] - share * grams[:, :1, 1:]
    return left


def _log_prior_odds(
    frequency: float, squared_snr: Floats, sharpness: Floats, time_spread: float
) -> Floats:
    """The share of the prior on K, phase and period that lies within the fit's errors.

    `sharpness` is the inverse variance of a sinusoid's coefficient, in (m/s)**-2.
    """
    squared_snr = np.maximum(squared_snr, 0.0) + 4.0  # a faint signal's K and period are loose
    too_large = np.maximum(np.sqrt(squared_snr) - AMPLITUDES[1] * np.sqrt(sharpness), 0.0)
    amplitude = 1 / (squared_snr * math.log(AMPLITUDES[1] / AMPLITUDES[0]))
    width = 1 / (math.sqrt(2 * math.pi) * time_spread * np.sqrt(squared_snr))
    inside = 0.85 * PERIODS[0] < 1 / frequency < 1.25 * PERIODS[1]
    density = (1.0 if inside else _OUT_OF_RANGE) / (frequency**2 * (PERIODS[1] - PERIODS[0]))
    odds: Floats = np.log(_PLANETS_PER_STAR * amplitude * width * density / (1 + too_large**2))
    return odds
