"""`skysift demo`: search a simulated star, whose planets are known."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table

from skysift.planets.judging.signal import Verdict
from skysift.planets.judging.truth import match
from skysift.planets.model.kepler import YEAR
from skysift.planets.results import SearchResult
from skysift.planets.searching import search
from skysift.planets.simulation.calendars import Calendar
from skysift.planets.simulation.companions import Companion
from skysift.planets.simulation.survey import SimulatedStar, observe
from skysift.planets.simulation.variability import Star
from skysift.planets.wording import with_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from skysift.core.report import Report

_START = 2_458_000.0
_SEASONS, _NIGHTS, _SEASON_LENGTH = 7, 26, 220
_STAR = Star(
    mass=0.85,
    granulation=0.8,
    rotation=2.8,
    rotation_period=27.0,
    rotation_lifetime=500.0,
    cycle=1.5,
    cycle_period=3300.0,
)
_PLANETS = [
    Companion(period=5.84, k=4.0, time_periastron=_START + 2),
    Companion(period=71.3, k=6.0, ecc=0.12, omega=2.0, time_periastron=_START + 30),
    Companion(period=620.0, k=16.0, ecc=0.42, omega=0.9, time_periastron=_START + 110),
]


@dataclass(frozen=True, eq=False)
class Demo:
    """A simulated star, and what the search made of it."""

    truth: SimulatedStar
    result: SearchResult

    def describe(self) -> str:
        """The simulation in a sentence."""
        series, star = self.truth.series, self.truth.star
        return (
            f"A simulated star with {len(self.truth.companions)} planets, spots that turn in "
            f"{star.rotation_period:g} d and a magnetic cycle, seen {len(series)} times in "
            f"{series.span / YEAR:.0f} years."
        )

    def to_table(self) -> Table:
        """Each signal beside the planet that made it, if one did, and any planet missed."""
        signals = [signal for signal in self.result.signals if signal.orbit is not None]
        signals.sort(key=lambda signal: (list(Verdict).index(signal.verdict), signal.period))
        periods, amplitudes = [s.period for s in signals], [s.k for s in signals]
        planets = match(periods, amplitudes, self.truth.companions, self.truth.series.span)
        rows = [
            (
                *_truth(planet),
                str(signal.verdict),
                with_error(signal.period, signal.period_err),
                with_error(signal.k, signal.k_err),
            )
            for signal, planet in zip(signals, planets, strict=True)
        ]
        rows += [(*_truth(p), "missed", "", "") for p in self.truth.companions if p not in planets]
        names = ["truth", "true period", "true k", "verdict", "period", "k"]
        table = Table(rows=rows, names=names, units=[None, "d", "m/s", None, "d", "m/s"])
        return table["truth", "verdict", "true period", "period", "true k", "k"]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the velocities and the fitted model."""
        return self.result.plot(ax)

    def report(self) -> Report:
        """The search's report, with the truth on top."""
        from skysift.core import report
        from skysift.planets.pages import star as star_page

        star = self.result.stars[0]
        table = report.table(self.to_table(), badges=star_page.BADGES | {"missed": "bad"})
        truth = report.section("Beside the truth", report.text(self.describe()), table)
        return replace(
            self.result.report(),
            blocks=lambda: [star_page.headline(star), truth, *star_page.sections(star)],
        )


def demo(seed: int = 0) -> Demo:
    """Simulate a spotted star with three planets, and search it. The seed draws dates and noise.

    Examples
    --------
    >>> 5.8 in [round(planet.period, 1) for planet in demo().result.planets]
    True
    """
    rng = np.random.default_rng(seed)
    calendar = _calendar(rng)
    while True:  # not every simulated star comes with activity indices
        simulated = observe(calendar, rng, "Demo star", star=_STAR, companions=_PLANETS)
        if len(simulated.series.indices) > 1:
            return Demo(simulated, search(simulated.series, jobs=1))


def _calendar(rng: np.random.Generator) -> Calendar:
    """Some nights of each season, with a better spectrograph from the fourth year on."""
    seasons = [
        round(season * YEAR) + np.sort(rng.choice(_SEASON_LENGTH, _NIGHTS, replace=False))
        for season in range(_SEASONS)
    ]
    days = np.concatenate(seasons) + rng.uniform(-0.15, 0.15, _SEASONS * _NIGHTS)
    instrument = (days > 3 * YEAR - 1).astype(np.int64)
    error = np.where(instrument, 0.7, 1.3) * rng.lognormal(0, 0.2, len(days))
    return Calendar(_START + days, error, instrument)


def _truth(planet: Companion | None) -> tuple[str, str, str]:
    return ("a planet", f"{planet.period:g}", f"{planet.k:g}") if planet else ("no planet", "", "")
