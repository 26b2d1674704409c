"""The other periods that the observing calendar could have made look like this one."""

from dataclasses import dataclass

import numpy as np

from skysift.planets.astronomer.proposals import RESOLUTION, Seed, circular_seed, new_peaks
from skysift.planets.model.evidence import (
    Evidence,
    orbit_waves,
    sinusoid_log_odds,
    sinusoids,
    weigh,
)
from skysift.planets.model.fit import Fit
from skysift.planets.model.kepler import FREQUENCY
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.periodograms.gls import grid_power
from skysift.planets.series import Floats

KEPLERIAN, CIRCULAR = 1, 2
"""The hypotheses that `weigh_orbit` puts first; the aliases follow."""

_MAX_ALIASES = 3
_WINDOW_PEAK = 0.1  # the window's height from which it can make an alias


@dataclass(frozen=True)
class Rival:
    """An alias: its log odds against the fitted period, and the window's peak that makes it."""

    seed: Seed
    log_odds: float
    window_frequency: float


@dataclass(frozen=True)
class Weighed:
    """The evidence for one orbit of a fit given the others, and its aliases, likeliest first."""

    evidence: Evidence
    log_odds: float
    rivals: list[Rival]
    residual_power: Floats  # the periodogram of what the whole fit leaves


def weigh_orbit(fit: Fit, number: int, grid: FrequencyGrid) -> Weighed:
    """Weigh an orbit against no signal, against a sinusoid, and against its aliases."""
    time, frequency = fit.epochs.time, float(fit.orbits[number, FREQUENCY])
    series = np.stack([fit.noise.white_part(fit.residual) + fit.curve(number), fit.residual])
    own_power, residual_power = grid_power(time, series, 1 / fit.noise.weights.relative, grid)
    aliases, makers = _aliases(fit, number, own_power, grid)
    waves = np.hstack([orbit_waves(fit, number), sinusoids(time, np.append(frequency, aliases))])
    evidence = weigh(fit, waves, without=number)
    own = sinusoid_log_odds(evidence, CIRCULAR, frequency, time)
    log_odds = evidence.log_bayes(KEPLERIAN) + fit.log_occam(number)
    rivals = [
        Rival(
            circular_seed(evidence, hypothesis, alias),
            sinusoid_log_odds(evidence, hypothesis, alias, time) - max(own, log_odds),
            maker,
        )
        for hypothesis, (alias, maker) in enumerate(
            zip(aliases.tolist(), makers.tolist(), strict=True), CIRCULAR + 1
        )
    ]
    rivals.sort(key=lambda rival: -rival.log_odds)
    return Weighed(evidence, log_odds, rivals, residual_power)


def _aliases(fit: Fit, number: int, power: Floats, grid: FrequencyGrid) -> tuple[Floats, Floats]:
    """High peaks that lie one peak of the window away from the orbit's frequency or its mirror."""
    time, weight = fit.epochs.time, 1 / fit.noise.weights.relative
    own, others = fit.orbits[number, FREQUENCY], np.delete(fit.orbits, number, axis=0)
    peaks = new_peaks(power, grid, others, fit.epochs.span, 2 * _MAX_ALIASES + 1)
    # A short period's yearly alias is far too close for a second planet, but is still a rival.
    peaks = peaks[np.abs(peaks - own) * fit.epochs.span > RESOLUTION]
    shifts = np.abs(peaks[:, None] + np.array([-1, 1]) * own)
    window = np.abs(np.exp(2j * np.pi * shifts[:, :, None] * time) @ weight / weight.sum()) ** 2
    made = window.max(axis=1) > _WINDOW_PEAK
    makers = shifts[np.arange(len(peaks)), window.argmax(axis=1)]
    return peaks[made][:_MAX_ALIASES], makers[made][:_MAX_ALIASES]
