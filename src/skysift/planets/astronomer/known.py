"""Planets known from their transits, which are fitted before the search begins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.core.errors import InputError
from skysift.planets.astronomer.loop import Outcome, settle
from skysift.planets.astronomer.proposals import CLOSEST_ORBITS, circular_seed
from skysift.planets.model.evidence import sinusoids, weigh
from skysift.planets.model.fit import Fit
from skysift.planets.model.kepler import FREQUENCY, YEAR
from skysift.planets.model.least_squares import PERIOD_HELD, PERIOD_ROUNDED, TRANSIT_HELD
from skysift.planets.series import Floats, Series

_OVERRULE = 5.0  # standard deviations at which the velocities overrule the period given
_SECURE = 5.0  # log odds


@dataclass(frozen=True)
class KnownPlanet:
    """A period in days and, if known, a time of transit: a Julian date, or as in the file."""

    period: float
    transit_time: float | None = None

    def __post_init__(self) -> None:
        if not 0.01 < self.period < 1e6 or not math.isfinite(self.transit_time or 0.0):
            raise InputError(
                f"a known period of {self.period:g} d cannot be fitted; give it in days"
            )

    @classmethod
    def parse(cls, text: str) -> "KnownPlanet":
        """Read ``PERIOD`` or ``PERIOD,TRANSIT_TIME``."""
        try:
            return cls(*map(float, text.split(",")))
        except (TypeError, ValueError):
            raise InputError(
                f"--known {text}: give PERIOD or PERIOD,TRANSIT_TIME, in days"
            ) from None

    def transit_in(self, series: Series) -> float | None:
        """The time of transit on the series' own clock."""
        if self.transit_time is None:
            return None
        for offset in (0.0, series.time_offset or 0.0):
            if (
                series.time[0] - 40 * YEAR
                < self.transit_time + offset
                < series.time[-1] + 40 * YEAR
            ):
                return self.transit_time + offset
        raise InputError(
            f"the transit at {self.transit_time:.10g} is decades from the velocities, which "
            f"start at {series.time[0]:.10g}; give it on the same clock, or set --time-offset"
        )


def fit_known(fit: Fit, series: Series, known: Sequence[KnownPlanet], blind: Outcome) -> Fit:
    """Add each known planet, however weak. `blind` is a search that was told of none."""
    time, span = fit.epochs.time, fit.epochs.span
    if len(time) <= fit.epochs.zero_points.shape[1] + 2 * len(known) + 1:
        raise InputError(f"{len(time)} visits are too few to fit {len(known)} known planets")
    for planet in known:
        frequency, transit = 1 / planet.period, planet.transit_in(series)
        if (np.abs(fit.orbits[:, FREQUENCY] - frequency) * span < 0.1).any():
            raise InputError(f"the known period {planet.period:g} d is given twice; give it once")
        evidence = weigh(fit, sinusoids(time, np.array([frequency])))
        orbit, held = circular_seed(evidence, 1, frequency).orbit, PERIOD_HELD
        if transit is not None:
            turns = frequency * (transit - fit.epochs.reference_time)
            orbit, held = (
                np.array([frequency, 1.0, 2 * math.pi * (0.25 - turns), 0, 0]),
                TRANSIT_HELD,
            )
        if (better := _seen_elsewhere(frequency, blind)) is not None:
            orbit, held = better, PERIOD_ROUNDED
        fit = settle(fit.with_orbit(orbit, held), *evidence.best(1))
    return fit


def _seen_elsewhere(frequency: float, blind: Outcome) -> Floats | None:
    """A secure orbit of the blind search that is near this frequency, but clearly not at it.

    A period typed as 4.23 drifts by whole turns over years, and no second planet fits so close.
    """
    for number, orbit in enumerate(blind.fit.orbits):
        error = math.sqrt(blind.fit.orbit_covariance(number)[FREQUENCY, FREQUENCY])
        near = _OVERRULE * error < abs(orbit[FREQUENCY] - frequency) < CLOSEST_ORBITS * frequency
        weighed = blind.weighed[number]
        rivalled = any(
            rival.log_odds > -_SECURE
            for rival in weighed.rivals
            if abs(rival.seed.orbit[FREQUENCY] - frequency) * blind.fit.epochs.span < 1
        )
        if near and weighed.log_odds > _SECURE and not rivalled:
            return np.asarray(orbit)
    return None
