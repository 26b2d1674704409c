"""Add signals while the evidence lasts, then question each one given all the others."""

import math
from dataclasses import dataclass

import numpy as np

from skysift.planets.astronomer.aliases import Weighed, weigh_orbit
from skysift.planets.astronomer.proposals import (
    Seed,
    best_addition,
    best_of,
    harmonic_seeds,
    is_loud,
    long_period_seeds,
)
from skysift.planets.model.evidence import NO_SIGNAL, Evidence, orbit_waves, weigh
from skysift.planets.model.fit import Fit, fit_orbits
from skysift.planets.model.kepler import FREQUENCY, SHAPE_X
from skysift.planets.model.least_squares import FREE
from skysift.planets.model.noise import Noise
from skysift.planets.periodograms.false_alarm import baluev_log_fap, independent_frequencies
from skysift.planets.periodograms.fourier import FrequencyGrid

MAX_SIGNALS = 10
_MAX_REVISIONS = 4
_ADD, _KEEP = -1.0, -2.0  # log odds above which a signal is added, and below which it is dropped
_CREDIT, _LOUD_CREDIT = (2.5, 1), (6.0, 2)  # log odds that may be owed, and by how many signals
_DRIFT_SIGMAS = 2.5
_SETTLED = 0.4  # the change in the log of the white variance at which refitting stops
_SECURE = 40.0  # log odds from which a signal is not searched for afresh
_CLOSE_RIVAL = -6.0  # log odds from which an alias earns a full fit


@dataclass(frozen=True)
class Outcome:
    """What the loop ends with.

    `steps` are the fits whose residuals were searched, in order. `rejected` is the final fit with
    the best remaining peak as one more orbit.
    """

    fit: Fit
    weighed: list[Weighed]
    rejected: Fit | None
    steps: list[Fit]


def find_signals(start: Fit, grid: FrequencyGrid, max_fap: float | None = None) -> Outcome:
    """Search until no peak is likelier than not, or with `max_fap`, until none has a lower FAP.

    Every round either adds a signal or uses up a revision, so the search always ends.
    """
    fit, steps = start, list[Fit]()
    for revision in range(_MAX_REVISIONS + 1):
        fit, rejected = _add_signals(fit, grid, max_fap, steps)
        weighed = [weigh_orbit(fit, number, grid) for number in range(len(fit.held))]
        revised = (
            _revise(fit, weighed, grid, drop=max_fap is None) if revision < _MAX_REVISIONS else None
        )
        if revised is None:
            break
        fit = revised
        if len(fit.held) < len(weighed) and revision > 0:  # do not take the same one up for ever
            weighed = [weigh_orbit(fit, number, grid) for number in range(len(fit.held))]
            rejected = best_addition(fit, grid)
            break
    return Outcome(fit, weighed, rejected, [*steps, fit])


def _add_signals(
    fit: Fit, grid: FrequencyGrid, max_fap: float | None, steps: list[Fit]
) -> tuple[Fit, Fit | None]:
    """Planets of a like size hide each other, so one may go in on credit that the next repays."""
    on_credit, rejected, owed = [fit], None, 0.0
    while True:
        trial = best_addition(on_credit[-1], grid)
        rejected = trial if len(on_credit) == 1 else rejected
        if trial is None or not _has_room(trial):
            break
        number = len(trial.held) - 1
        # These are still the weights of the fit without the signal, so it cannot pick its outliers.
        evidence = weigh(trial, orbit_waves(trial, number), without=number)
        if max_fap is None:
            owed -= evidence.log_bayes(1) + trial.log_occam(number) - _ADD
            credit, depth = _LOUD_CREDIT if is_loud(on_credit[-1]) else _CREDIT
        else:
            owed, credit, depth = log_fap(trial, evidence, 1, grid) - math.log(max_fap), 0.0, 0
        if owed > 0 and (owed > credit or len(on_credit) > depth):
            break
        settled = best_of([settle(trial, *evidence.best(1))], grid)
        if settled is None:
            break
        if owed > 0:
            on_credit.append(settled)
        else:
            steps.extend(on_credit)
            on_credit, owed = [_reseed(settled, grid)], 0.0
    return on_credit[0], rejected


def _has_room(fit: Fit) -> bool:
    used: int = fit.epochs.zero_points.shape[1] + fit.degree + 4 * len(fit.held)
    return int((fit.held == FREE).sum()) <= MAX_SIGNALS and len(fit.epochs) - used >= 2


def log_fap(fit: Fit, evidence: Evidence, hypothesis: int, grid: FrequencyGrid) -> float:
    """The classical false-alarm probability: white noise, with the fitted jitters."""
    weight = 1 / fit.noise.weights.relative
    bandwidth = independent_frequencies(fit.epochs.time, weight, grid.last)
    power = evidence.power(hypothesis, fit.degree, 0)
    return baluev_log_fap(power, evidence.freedom - fit.degree, bandwidth)


def settle(fit: Fit, degree: int, model: int) -> Fit:
    """Let the noise and the orbits adjust to each other, starting from this drift and model."""
    for _ in range(4):
        before = fit.noise.weights.typical
        fit = _refit(fit, Noise(fit.noise.weights, model), degree)
        if abs(math.log(fit.noise.weights.typical / before)) < _SETTLED:
            break
        degree, model = likeliest_noise(fit)
    while fit.degree and _drift_sigmas(fit) < _DRIFT_SIGMAS:  # a long orbit has taken its place
        fit = fit_orbits(fit.noise, fit.orbits, fit.held, fit.degree - 1)
    return fit


def _drift_sigmas(fit: Fit) -> float:
    column = fit.drift_columns.stop - 1
    return float(abs(fit.parameters[column]) / math.sqrt(fit.covariance[column, column] + 1e-300))


def likeliest_noise(fit: Fit) -> tuple[int, int]:
    """The degree of drift and the model of the bank that suit a fit's orbits best."""
    return weigh(fit, np.empty((len(fit.epochs), 0))).best(NO_SIGNAL)


def _refit(fit: Fit, noise: Noise, degree: int) -> Fit:
    if degree != fit.degree:
        fit = fit_orbits(noise, fit.orbits, fit.held, degree)
    return fit_orbits(noise.retuned(fit.residual, fit.freedom), fit.orbits, fit.held, degree)


def _replaced(fit: Fit, number: int, seeds: list[Seed], grid: FrequencyGrid) -> Fit | None:
    """The settled fit with one orbit started afresh, if some seed makes that better."""
    trials = []
    for seed in seeds:
        orbits = fit.orbits.copy()
        orbits[number] = seed.orbit
        trials.append(fit_orbits(fit.noise, orbits, fit.held, seed.degree))
    best = best_of(trials, grid)
    if best is None or best.score < fit.score + 0.5:
        return None
    return best_of([settle(best, best.degree, best.noise.model)], grid)


def _reseed(fit: Fit, grid: FrequencyGrid) -> Fit:
    """A long or eccentric orbit caught in a poor minimum leaves residuals that pass for planets."""
    for number in np.flatnonzero(fit.held == FREE).tolist():
        orbit, seeds = fit.orbits[number], []
        if orbit[FREQUENCY] * fit.epochs.span < 2.5:
            others = np.delete(fit.orbits, number, axis=0)
            seeds += long_period_seeds(fit, fit.residual + fit.curve(number), others, grid)
        if math.hypot(*orbit[SHAPE_X:]) > 0.45:
            seeds += harmonic_seeds(fit, number, grid)
        fit = _replaced(fit, number, seeds, grid) or fit
    return fit


def _without(fit: Fit, number: int, noise: Noise, degree: int) -> Fit:
    return fit_orbits(
        noise, np.delete(fit.orbits, number, axis=0), np.delete(fit.held, number), degree
    )


def _searched_again(fit: Fit, number: int, grid: FrequencyGrid) -> list[Seed]:
    """The first of several giants may have been a blend of them; look again, the others fitted."""
    trial = best_addition(_without(fit, number, fit.noise, fit.degree), grid)
    return [Seed(trial.orbits[-1], trial.degree)] if trial else []


def _revise(fit: Fit, weighed: list[Weighed], grid: FrequencyGrid, *, drop: bool) -> Fit | None:
    """Move a signal to a better alias, or drop one that the others explain; None if all stand."""
    free = np.flatnonzero(fit.held == FREE).tolist()
    for number in free:
        seeds = [rival.seed for rival in weighed[number].rivals if rival.log_odds > _CLOSE_RIVAL]
        if len(free) > 1 and weighed[number].log_odds < _SECURE and is_loud(fit):
            seeds += _searched_again(fit, number, grid)
        if (moved := _replaced(fit, number, seeds, grid)) is not None:
            return moved
    weakest = min(free, key=lambda number: weighed[number].log_odds, default=None)
    if not drop or weakest is None or weighed[weakest].log_odds > _KEEP:
        return None
    degree, model = weighed[weakest].evidence.best(NO_SIGNAL)
    fewer = _without(fit, weakest, Noise(fit.noise.weights, model), degree)
    return best_of([settle(fewer, degree, model)], grid)
