"""Planets known from their transits, which are fitted before the search begins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.core.errors import InputError
from skysift.planets.astronomer.loop import settle
from skysift.planets.astronomer.proposals import circular_seed
from skysift.planets.model.evidence import sinusoids, weigh
from skysift.planets.model.fit import Fit, fit_orbits
from skysift.planets.model.kepler import FREQUENCY, YEAR
from skysift.planets.model.least_squares import PERIOD_HELD, PERIOD_ROUNDED, TRANSIT_HELD
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.periodograms.gls import grid_power
from skysift.planets.series import Series

_OVERRULE = 12.0  # the gain in log likelihood at which the velocities overrule a rounded period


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


def fit_known(fit: Fit, series: Series, known: Sequence[KnownPlanet]) -> Fit:
    """Add each known planet, in order, however weak it is."""
    time, span = fit.epochs.time, fit.epochs.span
    for planet in known:
        frequency, transit = 1 / planet.period, planet.transit_in(series)
        if (np.abs(fit.orbits[:, FREQUENCY] - frequency) * span < 0.1).any():
            raise InputError(f"the known period {planet.period:g} d is given twice; give it once")
        evidence = weigh(fit, sinusoids(time, np.array([frequency])))
        orbit, held = circular_seed(evidence, 1, frequency).orbit, PERIOD_HELD
        if transit is not None:
            longitude = math.pi / 2 - 2 * math.pi * frequency * (
                transit - fit.epochs.reference_time
            )
            orbit, held = np.array([frequency, 1.0, longitude, 0.0, 0.0]), TRANSIT_HELD
        trial = fit_orbits(
            fit.noise, np.vstack([fit.orbits, orbit]), np.append(fit.held, held), fit.degree
        )
        refined = _refined(fit, planet)
        if len(time) / 2 * math.log(trial.chi_square / refined.chi_square) > _OVERRULE:
            trial = refined
        fit = settle(trial, *evidence.best(1))
    return fit


def _refined(fit: Fit, planet: KnownPlanet) -> Fit:
    """A period typed as 4.23 drifts by whole turns over years; try the best it could stand for."""
    frequency, span = 1 / planet.period, fit.epochs.span
    decimals = len(f"{planet.period:.10f}".rstrip("0").partition(".")[2])
    reach = min(10.0**-decimals * frequency**2, 0.05 * frequency) + min(
        0.3 / span, 0.05 * frequency
    )
    grid = FrequencyGrid.between(frequency - reach, frequency + reach, 0.05 / span)
    power = grid_power(fit.epochs.time, fit.residual[None], 1 / fit.noise.weights.relative, grid)
    best = float(grid.frequency[power.argmax()])
    orbit = circular_seed(weigh(fit, sinusoids(fit.epochs.time, np.array([best]))), 1, best).orbit
    return fit_orbits(
        fit.noise, np.vstack([fit.orbits, orbit]), np.append(fit.held, PERIOD_ROUNDED), fit.degree
    )
