"""Put one planet into a star's residuals, and see whether the search calls it a planet."""

import math
from dataclasses import dataclass, replace

import numpy as np

from skysift.planets.astronomer.examine import examine
from skysift.planets.judging.signal import Signal
from skysift.planets.judging.truth import same_period
from skysift.planets.model import kepler
from skysift.planets.model.evidence import sinusoids
from skysift.planets.results import COMPANIONS, StarResult, velocity_of
from skysift.planets.searcher import Searcher
from skysift.planets.series import Floats, Series

_PERIOD_TOLERANCE = 0.1
_FEW_VISITS = 40


def is_same(found: float, injected: float, span: float) -> bool:
    """Whether a period that was found is the injected one, for data of this span (all in days)."""
    return same_period(found, injected, span) and abs(found / injected - 1) < _PERIOD_TOLERANCE


@dataclass(frozen=True, eq=False)
class Host:
    """A star's velocities, ready to take planets, and the search that looks for them.

    Attributes
    ----------
    removed
        The companions taken out of `series`. Activity, drift and outliers stay, as they would
        for a real planet.
    kept
        The companions left in, and so fitted anew in each search, where the visits are so few
        that the freedom they use up decides what else can be found.
    shrinkage
        Fitted orbits take some of the noise with them. Planets go in weaker by the same factor.
    """

    series: Series
    searcher: Searcher
    removed: tuple[Signal, ...] = ()
    kept: tuple[Signal, ...] = ()
    shrinkage: float = 1.0

    @classmethod
    def of(cls, result: StarResult, searcher: Searcher) -> "Host":
        """Prepare a star that `searcher` has searched."""
        series, epochs = result.series, result.solution.epochs
        companions = tuple(s for s in result.signals if s.in_model and s.verdict in COMPANIONS)
        visits = len(epochs) - len(series.instruments)
        left = visits - kepler.ELEMENTS * len(companions)
        if left < _FEW_VISITS:
            return cls(series, searcher, kept=companions)
        time = series.time - epochs.reference_time
        rv = series.rv - sum(velocity_of(signal, time) for signal in companions)
        blind = replace(searcher, scope=replace(searcher.scope, known=()))
        return cls(replace(series, rv=rv), blind, companions, shrinkage=math.sqrt(left / visits))

    def recovers(self, period: float, k: float, ecc: float, rng: np.random.Generator) -> bool:
        """Inject a planet (days, m/s) at a random phase, and run the whole search."""
        orbit = kepler.make_orbit(
            period, k * self.shrinkage, ecc, 2 * math.pi * rng.random(), period * rng.random()
        )
        series = self.series
        rv = series.rv + kepler.velocity(series.time - series.time[0], orbit)
        found = self.searcher.search_star(replace(series, rv=rv)).planets
        after, before = (
            sum(is_same(signal.period, period, series.span) for signal in signals)
            for signals in (found, self.kept)
        )
        return after > before

    def amplitude_error(self, period: Floats) -> Floats:
        """The error in m/s of a sinusoid's K at each period, under the star's fitted noise."""
        fit = examine(self.series, self.searcher.scope).fit
        fitted = fit.noise.whiten(fit.design[:, fit.measured > 0.5])
        waves = fit.noise.whiten(sinusoids(fit.epochs.time, 1 / period))
        basis = np.linalg.qr(fitted)[0]
        waves -= basis @ (basis.T @ waves)
        pairs = waves.reshape(len(waves), -1, 2)
        # The worst phase sets the limit, since nine planets in ten must be found.
        information = np.linalg.eigvalsh(np.einsum("npi,npj->pij", pairs, pairs)) @ [0.9, 0.1]
        error: Floats = np.sqrt(fit.scale / np.maximum(information, 1e-9)) / self.shrinkage
        return error
