"""Put one planet into a star's velocities, and see whether the search calls it a planet."""

import math
from dataclasses import dataclass, replace

import numpy as np

from skysift.core.errors import InputError
from skysift.planets.astronomer.examine import examine
from skysift.planets.judging.signal import Signal
from skysift.planets.judging.truth import same_period
from skysift.planets.model import kepler
from skysift.planets.model.evidence import sinusoids
from skysift.planets.results import COMPANIONS, StarResult
from skysift.planets.searcher import Searcher
from skysift.planets.series import Floats, Series

_PERIOD_TOLERANCE = 0.1


def is_same(found: float, injected: float, span: float) -> bool:
    """Whether a period that was found is the injected one, for data of this span (all in days)."""
    return same_period(found, injected, span) and abs(found / injected - 1) < _PERIOD_TOLERANCE


@dataclass(frozen=True, eq=False)
class Host:
    """A star's velocities as observed, the `signals` of its fit, and the search that found them.

    The signals stay in, and are fitted anew in each search. Their orbits absorb part of a
    neighbour's signal, so limits from the bare residuals would be too hopeful.
    """

    series: Series
    searcher: Searcher
    signals: tuple[Signal, ...] = ()

    @classmethod
    def of(cls, result: StarResult, searcher: Searcher) -> "Host":
        """Prepare a star that `searcher` has searched."""
        signals = tuple(s for s in result.signals if s.in_model and s.orbit is not None)
        return cls(result.series, searcher, signals)

    def recovers(self, period: float, k: float, ecc: float, rng: np.random.Generator) -> bool:
        """Inject a planet (days, m/s) at a random phase, and run the whole search."""
        orbit = kepler.make_orbit(period, k, ecc, 2 * math.pi * rng.random(), period * rng.random())
        series = self.series
        rv = series.rv + kepler.velocity(series.time - series.time[0], orbit)
        try:
            found = self.searcher.search_star(replace(series, rv=rv)).planets
        except InputError:  # the thesis's network refuses a strong peak outside its periods
            return False
        companions = [signal for signal in self.signals if signal.verdict in COMPANIONS]
        after, before = (
            sum(is_same(signal.period, period, series.span) for signal in signals)
            for signals in (found, companions)
        )
        return after > before

    def amplitude_error(self, period: Floats) -> Floats:
        """The error in m/s of a sinusoid's K at each period, under the star's fitted noise."""
        fit = examine(self.series, self.searcher.scope).fit
        in_use = fit.measured > 0.5
        for number, frequency in enumerate(fit.orbits[:, kepler.FREQUENCY]):
            # The thesis's network may pass over an orbit that this classical fit takes up.
            if not any(is_same(1 / frequency, s.period, fit.epochs.span) for s in self.signals):
                in_use[fit.orbit_columns(number)] = False
        waves = sinusoids(fit.epochs.time, 1 / period)
        waves = fit.noise.unexplained(waves, by=fit.design[:, in_use])
        pairs = waves.reshape(len(waves), -1, 2)
        # The worst phase sets the limit, since nine planets in ten must be found.
        information = np.linalg.eigvalsh(np.einsum("npi,npj->pij", pairs, pairs)) @ [0.9, 0.1]
        error: Floats = np.sqrt(fit.scale / np.maximum(information, 1e-9))
        return error
