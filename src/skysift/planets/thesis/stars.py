"""The `thesis` preset: 200 nearly daily velocities, with up to four circular planets."""

import math
from dataclasses import dataclass

import numpy as np

from skysift.planets.series import Floats, Series
from skysift.planets.simulation.companions import Companion, log_uniform
from skysift.planets.thesis.noise import StellarNoise

NIGHTS = 200
MAX_PLANETS = 4
PERIODS = (10.0, 100.0)  # days
AMPLITUDES = (0.1, 10.0)  # m/s
SEPARATION = 3 / NIGHTS
"""Cycles per day between two planets of a star, at the least."""

_FIRST_NIGHT = 2_459_000.0
_TIMING_SCATTER = 0.1  # days
_ERROR_SCATTER = 0.3  # m/s


@dataclass(frozen=True, eq=False)
class ThesisStar:
    """A series and the truth behind it. `key` seeds its draws, and its Monte Carlo test's."""

    series: Series
    companions: tuple[Companion, ...]
    star: StellarNoise
    key: tuple[int, int]

    def null_draws(self, count: int) -> Floats:
        """Other series that the same star could have given, without its planets."""
        rng = np.random.default_rng([*self.key, 1])
        return self.star.sample(self.series.time, self.series.rv_err, rng, count)


@dataclass(frozen=True)
class ThesisSurvey:
    """An endless, seeded supply of the thesis's stars. They have 0, 1, 2, 3, 4, 0, ... planets."""

    seed: int = 0
    periods: tuple[float, float] = PERIODS

    def star(self, number: int) -> ThesisStar:
        """The same star for the same number, whatever else has been drawn."""
        rng = np.random.default_rng([self.seed, number])
        noise = StellarNoise.draw(rng)
        time = np.sort(_FIRST_NIGHT + np.arange(NIGHTS) + rng.normal(0, _TIMING_SCATTER, NIGHTS))
        rv_err = rng.normal(noise.mean_error, _ERROR_SCATTER, NIGHTS).clip(noise.mean_error / 2)
        rv = noise.sample(time, rv_err, rng, 1)[0]
        planets = self._planets(number % (MAX_PLANETS + 1), rng)
        for planet in planets:
            rv += planet.k * np.sin(2 * np.pi * (time - planet.time_periastron) / planet.period)
        series = Series(
            star=f"sim-{number:06d}",
            time=time,
            rv=rv,
            rv_err=rv_err,
            instrument=np.zeros(NIGHTS, np.int64),
            instruments=("spectrograph 1",),
            notes=("simulated",),
            time_offset=0.0,
        )
        return ThesisStar(series, planets, noise, (self.seed, number))

    def fingerprint(self) -> str:
        """What tells these stars from those of another survey with the same seed."""
        return "daily, {:g} to {:g} d".format(*self.periods)

    def _planets(self, count: int, rng: np.random.Generator) -> tuple[Companion, ...]:
        periods: list[float] = []
        while len(periods) < count:  # three planets never fill the range, so a fourth fits
            period = rng.uniform(*self.periods)
            if all(abs(1 / period - 1 / other) >= SEPARATION for other in periods):
                periods.append(period)
        return tuple(
            Companion(
                period,
                log_uniform(rng, *AMPLITUDES),
                omega=-math.pi / 2,  # which makes the curve a sine from `time_periastron`
                time_periastron=_FIRST_NIGHT + rng.uniform(0, NIGHTS),
            )
            for period in periods
        )
