"""One star's limits: each round of injections goes where the last round's fit is least sure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skysift.core.errors import InputError
from skysift.core.progress import Progress
from skysift.planets.astronomer.proposals import CLOSEST_ORBITS
from skysift.planets.judging.verdicts import BINARY_MASS
from skysift.planets.model import kepler
from skysift.planets.searcher import Searcher
from skysift.planets.sensitivity.completeness import LEVEL, Completeness, CompletenessModel
from skysift.planets.sensitivity.injections import Host
from skysift.planets.sensitivity.results import Injections, Limits, StarLimits
from skysift.planets.series import Floats, Series

MIN_INJECTIONS, MAX_INJECTIONS = 50, 20_000

_INJECTIONS = 280  # by default, for a star without signals
_COST_OF_AN_ORBIT = 0.6  # in searches of such a star
_PERIODS = 60
_RHYTHMS = np.array([1.0, kepler.YEAR / 2, kepler.YEAR])  # days; each gets a row of its own
_SIGMAS = 9.0  # a first guess at the K that is recovered half the time, in its errors
_ROUNDS = 25
_AIM, _SPREAD = 2.1, 0.9  # of the injections, in log odds of recovery
_DISPROVED = 0.005  # the chance of so many misses, below which a limit is withdrawn


@dataclass(frozen=True)
class Campaign:
    """A search, and how many planets of what eccentricity to try it on for each star."""

    searcher: Searcher
    injections: int | None = None
    ecc: float = 0.0

    def __call__(self, stars: Sequence[Series]) -> Limits:
        """Find each star's limits."""
        return Limits(tuple(map(self.limit_star, stars)))

    def settings(self) -> dict[str, Any]:
        """Everything that decides the result, to be saved with it."""
        return self.searcher.settings() | {"injections": self.injections, "ecc": self.ecc}

    def limit_star(self, series: Series) -> StarLimits:
        """Find one star's limits."""
        result = self.searcher.search_star(series)
        host, span = Host.of(result, self.searcher), result.solution.epochs.span
        every = self._periods(span)
        period = every[every < span]
        heaviest = _amplitude(BINARY_MASS, period, self.ecc, result.series.stellar_mass or 1.0)
        guess = np.minimum(_SIGMAS * host.amplitude_error(period), heaviest)
        awkward = _awkwardness(period, span, [signal.period for signal in host.signals])
        model = CompletenessModel(period, guess, awkward)
        # A row stands for the periods around it, and so averages over the noise at each of them.
        reach = np.log(every[-1] / every[0]) / (2 * _PERIODS) * (1 - awkward)

        rng = np.random.default_rng(self.searcher.seed)
        done, injections = Injections.none(), self.injections or self._affordable(host)
        completeness = model.fit(done.row, done.k, done.recovered)
        with Progress(f"injecting into {len(series):,} points", injections) as progress:
            for size in map(len, np.array_split(range(injections), _ROUNDS)):
                row, k = _next_round(completeness, done, size, rng)
                k = np.minimum(k, 0.9 * heaviest[row])
                days = period[row] * np.exp(reach[row] * rng.uniform(-1, 1, size))
                fates = [host.recovers(*one, self.ecc, rng) for one in zip(days, k, strict=True)]
                done = done.extended(Injections(row, days, k, np.array(fates)))
                completeness = model.fit(done.row, done.k, done.recovered)
                progress.advance(size)

        limit = completeness.amplitude(LEVEL)
        reached = (limit < heaviest) & ~_is_disproved(limit, done)
        return StarLimits(result, every, completeness, reached, done, self.ecc)

    def _affordable(self, host: Host) -> int:
        """As many injections as take about the same time, however many orbits each search fits."""
        cost = 1 + _COST_OF_AN_ORBIT * len(host.signals)
        passes = 2 if self.searcher.scope.known else 1  # one blind, and one with the known planets
        return max(round(_INJECTIONS / (cost * passes)), MIN_INJECTIONS)

    def _periods(self, span: float) -> Floats:
        """The middles of even steps in log period, and the calendar's own rhythms."""
        scope = self.searcher.scope
        shortest, longest = scope.min_period, scope.max_period or span
        edges = np.geomspace(shortest, longest, _PERIODS + 1)
        middles = np.sqrt(edges[1:] * edges[:-1])
        if middles.min() >= span:
            raise InputError(
                f"the data span {span:.3g} d, too short for a whole orbit of {shortest:g} d; "
                "lower --min-period"
            )
        return np.union1d(middles, [days for days in _RHYTHMS if shortest < days < longest])


def _amplitude(msini: float, period: Floats, ecc: float, stellar_mass: float) -> Floats:
    """The K in m/s of a companion of `msini` Jupiter masses."""
    total = stellar_mass + msini * kepler.JUPITER_MASS
    scale = kepler.JUPITER_AMPLITUDE * msini / total ** (2 / 3) / math.sqrt(1 - ecc**2)
    amplitude: Floats = scale * (period / kepler.YEAR) ** (-1 / 3)
    return amplitude


def _awkwardness(period: Floats, span: float, taken: Sequence[float]) -> Floats:
    """Near 1 at the calendar's rhythms, beside periods that are taken, and towards the span.

    A companion's eccentricity can absorb a planet at half its period, so that is taken too.
    """
    rhythms = np.concatenate([_RHYTHMS, taken, np.divide(taken, 2)])
    turns = span * np.abs(1 / period[:, None] - 1 / rhythms).min(axis=1)
    crowded = (np.abs(np.log(period[:, None] / taken)) < 2 * CLOSEST_ORBITS).any(axis=1)
    awkward: Floats = np.max(
        [np.exp(-0.5 * (turns / 0.6) ** 2), (period / span) ** 1.5, 0.7 * crowded], axis=0
    )
    return awkward


def _next_round(
    completeness: Completeness, done: Injections, size: int, rng: np.random.Generator
) -> tuple[np.typing.NDArray[np.int64], Floats]:
    """Choose periods (by index) and amplitudes. After each run of misses, aim ever higher."""
    periods = len(completeness.midpoint)
    wanted = completeness.midpoint_err / (1 + np.bincount(done.row, minlength=periods))
    row = np.resize(np.argsort(-wanted * rng.lognormal(0, 0.3, periods)), size)
    misses = np.zeros(periods)
    for earlier, recovered in zip(done.row, done.recovered, strict=True):
        misses[earlier] = 0 if recovered else misses[earlier] + 1
    above = rng.normal(_AIM, _SPREAD, size) / completeness.steepness[row]
    above += 0.5 * np.clip(misses[row] - 1, 0, 10)
    return row, np.exp(completeness.midpoint[row] + above)


def _is_disproved(limit: Floats, done: Injections) -> np.typing.NDArray[np.bool_]:
    """Where planets above the fitted limit were missed too often for it to hold."""
    strong = done.k > limit[done.row]
    tried = np.bincount(done.row[strong], minlength=len(limit))
    missed = np.bincount(done.row[strong & ~done.recovered], minlength=len(limit))
    chance = [
        sum(math.comb(n, m) * (1 - LEVEL) ** m * LEVEL ** (n - m) for m in range(misses, n + 1))
        for n, misses in zip(tried.tolist(), missed.tolist(), strict=True)
    ]
    return (np.array(chance) < _DISPROVED) & (2 * missed > tried)
