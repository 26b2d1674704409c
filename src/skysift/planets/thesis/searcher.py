"""`search --judge cnn`: the thesis's virtual astronomer and network, on a user's velocities."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skysift.core.errors import InputError
from skysift.learn.calibration import logistic
from skysift.planets.astronomer.aliases import weigh_orbit
from skysift.planets.astronomer.clues import gather_clues
from skysift.planets.astronomer.examine import MAX_FAP, Examination, Scope, Suspect
from skysift.planets.astronomer.indicators import Indicators
from skysift.planets.astronomer.proposals import with_sinusoid
from skysift.planets.judging.signal import Signal, Verdict
from skysift.planets.model.bank import WHITE, Bank
from skysift.planets.model.epochs import Epochs, bin_visits
from skysift.planets.model.fit import Fit, fit_no_orbits, fit_orbits
from skysift.planets.model.noise import first_guess
from skysift.planets.results import Solution, StarResult
from skysift.planets.searcher import Searcher
from skysift.planets.series import Floats, Series
from skysift.planets.thesis.astronomer import GRID, TOLERANCE, Rounds, run_rounds
from skysift.planets.thesis.judges import CnnJudge
from skysift.planets.thesis.stars import NIGHTS, PERIODS

SCOPE = Scope(*PERIODS, max_fap=MAX_FAP)
"""Where `limits` injects planets for the network, and the white noise of its first guess."""

_LEEWAY = 0.1  # of the number of nights, and of the span
_LONGEST_GAP = 6.0  # days
_UNMISTAKABLE = 0.6  # a power that the thesis's stars hardly reach without a planet
_RANGE = "{:g} to {:g} d".format(*PERIODS)
_REMEDY = "use the default, --judge neural"


@dataclass(frozen=True, kw_only=True)
class CnnSearcher(Searcher):
    """The network picks the peaks, and they are then fitted and measured like any others."""

    cnn: CnnJudge

    def settings(self) -> dict[str, Any]:
        """Everything that decides the result, to be saved with it."""
        return super().settings() | {"judge": "cnn", "model": self.cnn.hash, "max_fap": None}

    def search_star(self, series: Series) -> StarResult:
        """Search one star, if it was observed as the thesis's stars are."""
        series = replace(series, stellar_mass=self.stellar_mass or series.stellar_mass)
        epochs = bin_visits(series, 1 / GRID.last, use_indices=False)
        _check_calendar(series, epochs)
        rounds = run_rounds(
            Series(series.star, epochs.time, epochs.rv, epochs.rv_err, epochs.instrument, ("",))
        )
        _check_periods(rounds)
        log_odds = self.cnn.log_odds(rounds.periodograms)
        apart = np.abs(rounds.frequency[:, None] - rounds.frequency)
        again = np.tril(apart < 1 / NIGHTS, -1).any(axis=1)  # what a subtraction left behind
        passed = (log_odds >= self.cnn.threshold) & _in_range(rounds.frequency)
        judged = np.flatnonzero(~again)
        accepted = int(passed[judged].cumprod().sum())
        judged = judged[: accepted + 1]
        examination = _examine(series, epochs, rounds.frequency[judged], accepted)
        signals = [
            self._verdict(self._rule(suspect, examination), rounds.frequency[peak], log_odds[peak])
            for suspect, peak in zip(examination.suspects, judged, strict=True)
        ]
        return StarResult(series, tuple(signals), Solution.of(examination))

    def _verdict(self, signal: Signal, frequency: float, log_odds: float) -> Signal:
        probability, threshold = logistic([log_odds, self.cnn.threshold]).tolist()
        side = "above" if log_odds >= self.cnn.threshold else "below"
        reason = f"the thesis's network gives {probability:.2f}, {side} its {threshold:.2f}"
        if not _in_range(np.array(frequency)):
            reason = (
                f"outside {_RANGE}, the only periods at which the thesis's network sees planets"
            )
        verdict = Verdict.PLANET if signal.in_model else Verdict.NOISE
        return replace(signal, p_planet=probability, verdict=verdict, reason=reason)


def _in_range(frequency: Floats) -> Any:
    return (frequency >= 1 / PERIODS[1] - TOLERANCE) & (frequency <= 1 / PERIODS[0] + TOLERANCE)


def _check_calendar(series: Series, epochs: Epochs) -> None:
    gap, instruments = np.diff(epochs.time).max(initial=0), len(series.instruments)
    if max(abs(len(epochs) - NIGHTS), abs(epochs.span - NIGHTS)) > _LEEWAY * NIGHTS:
        fault = f"{len(epochs):,} visits over {epochs.span:,.0f} d"
    elif gap > _LONGEST_GAP:
        fault = f"a gap of {gap:.0f} d"
    elif instruments > 1:
        fault = f"{instruments} instruments"
    else:
        return
    raise InputError(
        f"the thesis's network knows one grid ({NIGHTS} nearly daily points from one instrument) "
        f"and periods of {_RANGE}, but {series.star} has {fault}; {_REMEDY}"
    )


def _check_periods(rounds: Rounds) -> None:
    beyond = (rounds.power > _UNMISTAKABLE) & ~_in_range(rounds.frequency)
    if beyond.any():
        raise InputError(
            f"the thesis's network knows periods of {_RANGE}, but {rounds.series.star} has a "
            f"strong signal near {1 / rounds.frequency[beyond][0]:.3g} d; {_REMEDY}"
        )


def _examine(series: Series, epochs: Epochs, frequencies: Floats, accepted: int) -> Examination:
    """Fit the first `accepted` peaks jointly, and put the one after them on trial."""
    noise = first_guess(epochs, Bank(epochs.time, WHITE))
    steps = [fit_no_orbits(noise)]
    for frequency in frequencies:
        steps.append(_with_orbit(steps[-1], frequency))
    fit, indicators = steps[accepted], Indicators(epochs, GRID)
    suspects = []
    for number in range(len(frequencies)):
        added = number < accepted
        owner = fit if added else steps[-1]
        weighed = weigh_orbit(owner, number, GRID)
        clues = gather_clues(
            owner, number, weighed, GRID, indicators, next_peak_odds=0.0, was_added=added
        )
        suspects.append(Suspect(owner, number, weighed, clues, added))
    return Examination(series, GRID, fit, steps[: accepted + 1], suspects, indicators)


def _with_orbit(fit: Fit, frequency: float) -> Fit:
    fit = with_sinusoid(fit, frequency)
    return fit_orbits(fit.noise.retuned(fit.residual, fit.freedom), fit.orbits, fit.held, 0)
