"""What a search returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from skysift.core.errors import Failure, InputError
from skysift.planets.astronomer.examine import Examination
from skysift.planets.judging.signal import Signal, Verdict
from skysift.planets.model import kepler
from skysift.planets.model.epochs import Epochs
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.series import Floats, Series

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

    from skysift.core.report import Report
    from skysift.planets.sensitivity.results import StarLimits

Star = TypeVar("Star", "StarResult", "StarLimits")

COMPANIONS = (Verdict.PLANET, Verdict.CANDIDATE, Verdict.BINARY)
"""The verdicts that say that something orbits at a signal's period."""

# name: unit, format, description
_COLUMNS = {
    "period": ("d", ".7g", "Orbital period"),
    "period_err": ("d", ".2g", "Its error"),
    "k": ("m/s", ".2f", "Semi-amplitude"),
    "k_err": ("m/s", ".2f", "Its error"),
    "ecc": (None, ".2f", "Eccentricity"),
    "ecc_err": (None, ".2f", "Its error"),
    "omega": ("deg", ".0f", "The star's argument of periastron"),
    "omega_err": ("deg", ".0f", "Its error"),
    "time_conjunction": ("d", ".3f", "Time of inferior conjunction, near the middle of the data"),
    "time_conjunction_err": ("d", ".2g", "Its error"),
    "msini": ("jupiterMass", ".3g", "Minimum mass, if the star's mass is known"),
    "msini_err": ("jupiterMass", ".2g", "Its error, without that of the star's mass"),
    "k_upper": ("m/s", ".2f", "95% upper limit on the semi-amplitude"),
    "slope": ("m/(s yr)", ".3g", "Slope of a drift"),
    "slope_err": ("m/(s yr)", ".2g", "Its error"),
    "p_planet": (None, ".3f", "Probability that a companion orbits at this period"),
    "fap": (None, ".2g", "Baluev's false-alarm probability, for white noise"),
    "fap_monte_carlo": (None, ".2g", "False-alarm probability from shuffled velocities"),
}


def star_named(name: str, stars: Iterable[Star]) -> Star:
    """The one star of this name."""
    found = [star for star in stars if star.star == name]
    if len(found) != 1:
        raise KeyError(f"{len(found)} stars are named {name!r}; choose from `.stars`")
    return found[0]


def velocity_of(signal: Signal, time: Floats) -> Floats:
    """A signal's curve in m/s, at times in days from its solution's reference time."""
    return np.zeros(len(time)) if signal.orbit is None else kepler.velocity(time, signal.orbit)


@dataclass(frozen=True, eq=False)
class Step:
    """The residuals (m/s) that one round searched, their weights, and the periods fitted so far."""

    residual: Floats
    weight: Floats
    periods: Floats


@dataclass(frozen=True, eq=False)
class Solution:
    """A star's joint fit at its binned `epochs`, in m/s.

    The velocities are ``zero_points + drift + activity + orbits + correlated + residual``.
    `activity` is what follows the indices, and `correlated` the rest of the correlated noise.
    `error` includes the `jitter` of each instrument, and is larger still for an `outlier`.
    """

    epochs: Epochs
    grid: FrequencyGrid
    zero_points: Floats
    drift: Floats
    drift_coefficients: Floats
    activity: Floats
    orbits: Floats
    correlated: Floats
    residual: Floats
    error: Floats
    outlier: np.typing.NDArray[np.bool_]
    jitter: Floats
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, examination: Examination) -> Solution:
        """Keep what plots and limits need, and let the noise bank's large arrays go."""
        fit = examination.fit
        weights, residual = fit.noise.weights, fit.noise.white_part(fit.residual)
        return cls(
            epochs=fit.epochs,
            grid=examination.grid,
            zero_points=fit.part(slice(0, fit.activity_columns.start)),
            drift=fit.part(fit.drift_columns),
            drift_coefficients=fit.parameters[fit.drift_columns],
            activity=fit.part(fit.activity_columns),
            orbits=sum(map(fit.curve, range(len(fit.held))), np.zeros(len(residual))),
            correlated=fit.residual - residual,
            residual=residual,
            error=np.sqrt(weights.variance),
            outlier=weights.inflation > 2,
            jitter=weights.jitter,
            steps=tuple(
                Step(step.residual, 1 / step.noise.weights.variance, 1 / step.orbits[:, 0])
                for step in examination.steps
            ),
        )


@dataclass(frozen=True, eq=False)
class StarResult:
    """One star's signals: those in its fit, in the order found, then the best rejected peak."""

    series: Series = field(repr=False)
    signals: tuple[Signal, ...]
    solution: Solution = field(repr=False)

    @property
    def star(self) -> str:
        """The star's name."""
        return self.series.star

    @property
    def planets(self) -> list[Signal]:
        """The signals whose verdict is `planet`."""
        return [signal for signal in self.signals if signal.verdict == Verdict.PLANET]

    def to_table(self) -> Table:
        """One row for each signal."""
        return SearchResult((self,)).to_table()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the velocities by instrument, less their zero points, with the model."""
        from skysift.planets.plots.velocities import plot_velocities

        return plot_velocities(self, ax)

    def plot_residuals(self, ax: Axes | None = None) -> Axes:
        """Draw what the model leaves, against time."""
        from skysift.planets.plots.velocities import plot_residuals

        return plot_residuals(self, ax)

    def plot_folded(self, ax: Axes | None = None, *, signal: int | Signal = 0) -> Axes:
        """Draw one of the `signals` against its phase, with everything else taken out."""
        from skysift.planets.plots.velocities import plot_folded

        chosen = signal if isinstance(signal, Signal) else self.signals[signal]
        if chosen.orbit is None:
            raise InputError(f"this signal has no period to fold on: {chosen.reason}")
        return plot_folded(self, chosen, ax)

    def plot_periodogram(self, ax: Axes | None = None, *, step: int = 0) -> Axes:
        """Draw the periodogram that one step searched. Step -1 is that of the last residuals."""
        from skysift.planets.plots.periodograms import plot_step

        return plot_step(self, range(len(self.solution.steps))[step], ax)

    def plot_window(self, ax: Axes | None = None) -> Axes:
        """Draw the window function, whose peaks make aliases."""
        from skysift.planets.plots.periodograms import plot_window

        return plot_window(self, ax)

    def plot_activity(self, ax: Axes | None = None, *, index: str | None = None) -> Axes:
        """Draw an activity index's periodogram, by default the first's, and mark the signals."""
        from skysift.planets.plots.periodograms import plot_index

        names = list(self.solution.epochs.indices)
        chosen = index or next(iter(names), None)
        if chosen not in names:
            used = ", ".join(names) or "none"
            raise InputError(f"{self.star} has no such activity index; the search used: {used}")
        return plot_index(self, chosen, ax)

    def report(self) -> Report:
        """The star's page and summary figure; write either with ``.save(path)``."""
        return SearchResult((self,)).report()


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The stars that were searched, the inputs that could not be, and the search's settings."""

    stars: tuple[StarResult, ...]
    failures: tuple[Failure, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def join(
        cls,
        parts: Iterable[SearchResult],
        failures: Iterable[Failure] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> SearchResult:
        """Put the results of a batch's chunks together."""
        stars = tuple(star for part in parts for star in part.stars)
        return cls(stars, tuple(failures), settings or {})

    def __getitem__(self, name: str) -> StarResult:
        return star_named(name, self.stars)

    @property
    def signals(self) -> list[Signal]:
        """Every star's signals."""
        return [signal for star in self.stars for signal in star.signals]

    @property
    def planets(self) -> list[Signal]:
        """Every star's planets."""
        return [signal for star in self.stars for signal in star.planets]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw one star's velocities and model, or a survey's signals by period and amplitude."""
        from skysift.planets.plots.survey import plot_signals

        return self.stars[0].plot(ax) if len(self.stars) == 1 else plot_signals(self.signals, ax)

    def report(self) -> Report:
        """The page and the summary figure; write either with ``.save(path)``."""
        from skysift.planets.pages.search import search_report

        return search_report(self)

    def to_table(self) -> Table:
        """One row for each signal, and one for each star's best rejected peak."""
        from astropy.table import Column, Table

        signals = self.signals
        owners = [star.series for star in self.stars for _ in star.signals]
        numbers = [
            Column(
                [getattr(s, name) for s in signals],
                name,
                float,
                unit=unit,
                format=form,
                description=text,
            )
            for name, (unit, form, text) in _COLUMNS.items()
        ]
        aliases = [" ".join(f"{alias.period:.6g}" for alias in s.aliases) for s in signals]
        return Table(
            [
                Column([series.star for series in owners], "star", str),
                *numbers,
                Column([str(signal.verdict) for signal in signals], "verdict", str),
                Column([signal.reason for signal in signals], "reason", str),
                Column(aliases, "aliases", str, description="Competing periods, in days"),
                Column([series.source for series in owners], "source", str),
                Column(["; ".join(series.notes) for series in owners], "notes", str),
            ],
            copy=False,
        )
