"""From one star's series to its signals, each with the clues that the judge needs."""

import math
from dataclasses import dataclass

from skysift.core.errors import InputError
from skysift.planets.astronomer.aliases import Weighed, weigh_orbit
from skysift.planets.astronomer.clues import Clues, gather_clues
from skysift.planets.astronomer.indicators import Indicators
from skysift.planets.astronomer.known import KnownPlanet, fit_known
from skysift.planets.astronomer.loop import Outcome, find_signals, likeliest_noise, settle
from skysift.planets.astronomer.proposals import best_of, coincide, new_peaks, with_sinusoid
from skysift.planets.model.bank import STELLAR, WHITE, Bank
from skysift.planets.model.epochs import bin_visits
from skysift.planets.model.fit import Fit, fit_no_orbits
from skysift.planets.model.kepler import FREQUENCY
from skysift.planets.model.noise import first_guess
from skysift.planets.periodograms.false_alarm import baluev_log_fap, independent_frequencies
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.periodograms.gls import direct_power, grid_power
from skysift.planets.series import Series

MIN_PERIOD = 0.5
MAX_FAP = 1e-3
SPANS_SEARCHED = 4.0
_OVERSAMPLING = 4


@dataclass(frozen=True)
class Scope:
    """What to search for. Periods are in days; `max_fap` selects the classical rule.

    `max_period` bounds only the planets that `limits` injects. The search always runs past the
    span, because a signal left out of the fit would come back as its aliases.
    """

    min_period: float = MIN_PERIOD
    max_period: float | None = None
    known: tuple[KnownPlanet, ...] = ()
    max_fap: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.min_period < (math.inf if self.max_period is None else self.max_period):
            raise InputError("--min-period must be above 0 and below --max-period, in days")
        if self.max_fap is not None and not 0 < self.max_fap < 1:
            raise InputError("--max-fap must lie between 0 and 1")

    def grid(self, span: float) -> FrequencyGrid:
        """The frequencies to search, for data that span this many days."""
        longest = SPANS_SEARCHED * span
        if longest <= self.min_period:
            raise InputError(
                f"the data span too short a time for periods from {self.min_period:g} d; "
                "lower --min-period"
            )
        return FrequencyGrid.between(1 / longest, 1 / self.min_period, 1 / (_OVERSAMPLING * span))


@dataclass(frozen=True, eq=False)
class Suspect:
    """One orbit of a fit. Unless `was_added`, that fit is the star's with this peak on trial."""

    fit: Fit
    number: int
    weighed: Weighed
    clues: Clues
    was_added: bool


@dataclass(frozen=True, eq=False)
class Examination:
    """A star's final fit, the fits on the way to it, and every signal to be judged."""

    series: Series
    grid: FrequencyGrid
    fit: Fit
    steps: list[Fit]
    suspects: list[Suspect]
    indicators: Indicators


def examine(series: Series, scope: Scope) -> Examination:
    """Run the search on one star."""
    classical = scope.max_fap is not None
    shortest = min([scope.min_period, *(planet.period for planet in scope.known)])
    epochs = bin_visits(series, shortest, use_indices=not classical)
    grid = scope.grid(epochs.span)
    noise = first_guess(epochs, Bank(epochs.time, WHITE if classical else STELLAR))
    empty = fit_no_orbits(noise)
    start = settle(empty, *likeliest_noise(empty))
    outcome = find_signals(start, grid, scope.max_fap)
    if scope.known:
        outcome = find_signals(fit_known(start, series, scope.known, outcome), grid, scope.max_fap)

    fit, last = outcome.fit, len(outcome.fit.held)
    on_trial = [trial for trial in (outcome.rejected, _tempting_peak(outcome, grid)) if trial]
    cases = [(fit, number, weighed) for number, weighed in enumerate(outcome.weighed)]
    cases += [(trial, last, weigh_orbit(trial, last, grid)) for trial in on_trial]
    next_peak_odds = cases[last][2].log_odds if on_trial else -10.0
    indicators = Indicators(epochs, grid)
    suspects = []
    for owner, number, weighed in cases:
        added = owner is fit
        clues = gather_clues(
            owner, number, weighed, grid, indicators, next_peak_odds=next_peak_odds, was_added=added
        )
        suspects.append(Suspect(owner, number, weighed, clues, added))
    return Examination(series, grid, fit, outcome.steps, suspects, indicators)


def restates_the_drift(suspect: Suspect, examination: Examination) -> bool:
    """Whether a rejected orbit is only the star's drift again, drawn as part of a long ellipse."""
    cycles = suspect.fit.orbits[suspect.number, FREQUENCY] * suspect.fit.epochs.span
    return bool(not suspect.was_added and examination.fit.degree and cycles < 1)


def _tempting_peak(outcome: Outcome, grid: FrequencyGrid) -> Fit | None:
    """A peak that a plain periodogram calls significant, though the noise model explains it.

    The observer will see it, and wants to be told what it is.
    """
    fit = outcome.fit
    time, weight = fit.epochs.time, 1 / fit.noise.weights.relative
    if fit.noise.model == 0 and not fit.epochs.indices:
        return None
    rv = fit.residual + fit.part(fit.activity_columns)
    power = grid_power(time, rv[None], weight, grid)[0]
    peak = new_peaks(power, grid, fit.orbits, fit.epochs.span, 1)
    bandwidth = independent_frequencies(time, weight, grid.last)
    height = direct_power(time, rv, weight, peak).max(initial=0)
    if baluev_log_fap(height, fit.freedom, bandwidth) > math.log(MAX_FAP):
        return None
    trial = with_sinusoid(fit, float(peak[0]))
    if (
        outcome.rejected
        and coincide(trial.orbits[-1:, FREQUENCY], outcome.rejected.orbits, fit.epochs.span).any()
    ):
        return None
    return best_of([trial], grid)
