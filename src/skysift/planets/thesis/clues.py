"""What our judge is told about each of a star's four peaks."""

import numpy as np

from skysift.planets.periodograms.fourier import FrequencyGrid, fourier_sums
from skysift.planets.series import Floats
from skysift.planets.thesis.astronomer import GRID, ROUNDS, TOLERANCE, Rounds
from skysift.planets.thesis.bank import rotation_bank
from skysift.planets.thesis.evidence import CHOICES, JointFit, weigh_choices
from skysift.planets.thesis.stars import SEPARATION

_LOW = FrequencyGrid(first=0.0, step=GRID.step, count=620)  # to three times the shortest orbit
_RESOLUTION = 10  # steps of the grid
_RATIOS = {"third": 1 / 3, "half": 1 / 2, "two_thirds": 2 / 3, "three_halves": 3 / 2}
_RATIOS |= {"double": 2.0, "triple": 3.0}


def gather_clues(rounds: Rounds) -> dict[str, Floats]:
    """Each clue's name, and its value for each peak."""
    fit = JointFit.of(rounds)
    white, moved = fit.white, fit.frequency - rounds.frequency
    frequency_err = white / (np.pi * fit.time.std() * np.sqrt(2 * len(fit.time)))
    frequency_err /= fit.amplitude + 0.3
    clues = {
        "round": np.arange(ROUNDS, dtype=np.float64),
        "log_power": np.log(rounds.power),
        "log_frequency": np.log(fit.frequency),
        "below_range": np.tanh((fit.frequency - 0.01) / 0.002),
        "above_range": np.tanh((fit.frequency - 0.1) / 0.004),
        "moved": moved / GRID.step,
        "on_target": np.arcsinh((TOLERANCE - np.abs(moved)) / frequency_err),
        "peak_below_range": np.tanh((rounds.frequency - 0.01) / 0.002),
        "log_k": np.log(fit.amplitude + 0.3),
        "snr": np.minimum(fit.amplitude / white, 3.0),
        "log_white": np.full(ROUNDS, np.log(white)),
    }
    clues |= _from_posterior(weigh_choices(fit), fit.frequency)
    return clues | _from_company(fit, clues["log_odds"]) | _from_spectrum(fit, white)


def _from_posterior(log_posterior: Floats, frequency: Floats) -> dict[str, Floats]:
    """The odds of each peak, and the rotation that it takes for it to be a planet, or not."""
    bank = rotation_bank()
    misses = frequency[:, None] * bank.period - np.arange(1, 4)[:, None, None]
    harmonics = bank.amplitude * np.exp(-0.5 * np.minimum((misses / 0.12) ** 2, 40.0))
    clues, log_total = {}, {}
    for name, chosen in {"planet": CHOICES.T, "noise": ~CHOICES.T}.items():
        log_weight = log_posterior[np.nonzero(chosen)[1].reshape(ROUNDS, -1)]
        top = log_weight.max(axis=(1, 2), keepdims=True)
        weight = np.exp(np.maximum(log_weight - top, -40.0)).sum(axis=1)
        log_total[name] = top.ravel() + np.log(weight.sum(axis=1))
        weight /= weight.sum(axis=1, keepdims=True)
        clues[f"rotation_if_{name}"] = weight @ bank.amplitude
        clues[f"rotation_period_if_{name}"] = weight @ np.log(bank.period)
        for number, near in enumerate(harmonics, 1):
            clues[f"harmonic_{number}_if_{name}"] = (weight * near).sum(axis=1)
    return clues | {"log_odds": np.arcsinh((log_total["planet"] - log_total["noise"]) / 3)}


def _from_company(fit: JointFit, log_odds: Floats) -> dict[str, Floats]:
    """Planets keep apart, and a star has few; rotation makes peaks side by side."""
    apart = np.abs(fit.frequency[:, None] - fit.frequency) / SEPARATION + 1e3 * np.eye(ROUNDS)
    nearest, likely = apart.argmin(axis=1), 0.5 + 0.5 * np.tanh(1.5 * np.sinh(log_odds))
    return {
        "from_neighbour": np.minimum(apart.min(axis=1), 2.0),
        "neighbour_odds": np.where(apart.min(axis=1) < 1.2, log_odds[nearest], -2.0),
        "crowded": (apart < 0.9) @ likely,
        "other_planets": likely.sum() - likely,
    }


def _from_spectrum(fit: JointFit, white: float) -> dict[str, Floats]:
    """The power left beside a peak and at its harmonics, in units of the noise."""
    curves = (fit.waves * fit.coefficients).reshape(-1, ROUNDS, 2).sum(axis=2).T
    series = np.vstack([fit.residual, fit.residual + curves.sum(axis=0) - curves])
    sums = fourier_sums(fit.time, series - series.mean(axis=1, keepdims=True), _LOW)
    power = (sums.real**2 + sums.imag**2) / (len(fit.time) * white**2)
    left, others = power[[0] * ROUNDS], power[1:]
    place = fit.frequency / _LOW.step

    def mean_near(power: Floats, centre: Floats, reach: float) -> Floats:
        index = np.rint(centre[:, None] + np.linspace(-reach, reach, 9)).astype(np.intp)
        near = np.take_along_axis(power, np.abs(index).clip(max=_LOW.count - 1), axis=1)
        mean: Floats = np.log(0.5 + near.mean(axis=1))
        return mean

    clues = {}
    for name, rows in {"left": left, "others": others}.items():
        clues[f"{name}_beside"] = mean_near(rows, place, _RESOLUTION)
        clues[f"{name}_around"] = mean_near(rows, place, 2.4 * _RESOLUTION)
        clues[f"{name}_slow"] = mean_near(rows, np.full(ROUNDS, 0.7 * _RESOLUTION), 4)
    return clues | {
        f"at_{name}": mean_near(others, ratio * place, 0.5 * _RESOLUTION)
        for name, ratio in _RATIOS.items()
    }
