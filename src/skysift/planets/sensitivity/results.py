"""What `limits` returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import Failure
from skysift.planets.model.epochs import Integers
from skysift.planets.model.kepler import minimum_mass
from skysift.planets.results import StarResult, star_named
from skysift.planets.sensitivity.completeness import LEVEL, Completeness
from skysift.planets.series import Floats

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

    from skysift.core.report import Report

# name: unit, format, description
_COLUMNS = {
    "period": ("d", ".5g", "Orbital period"),
    "k_limit": ("m/s", ".2f", "The semi-amplitude that is recovered 90% of the time"),
    "k_limit_err": ("m/s", ".2f", "Its error, from the finite number of injections"),
    "k_half": ("m/s", ".2f", "The semi-amplitude that is recovered half the time"),
    "msini_limit": ("jupiterMass", ".3g", "The minimum mass at k_limit, given the star's mass"),
}


@dataclass(frozen=True, eq=False)
class Injections:
    """The planets tried, in order: days and m/s, and the `row` of the table that each is for."""

    row: Integers
    period: Floats
    k: Floats
    recovered: NDArray[np.bool_]

    @classmethod
    def none(cls) -> Injections:
        """No injections yet."""
        return cls(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0, bool))

    def extended(self, more: Injections) -> Injections:
        """These injections and some more."""
        return Injections(*map(np.append, vars(self).values(), vars(more).values()))


@dataclass(frozen=True, eq=False)
class StarLimits:
    """What the search of one star could have missed, at each `period` in days.

    Attributes
    ----------
    search
        The search of the star as it is.
    completeness, reached
        For the periods within the span: the fitted model, and whether it gets to 90%.
    ecc
        The eccentricity of the injected planets.
    """

    search: StarResult
    period: Floats = field(repr=False)
    completeness: Completeness = field(repr=False)
    reached: NDArray[np.bool_] = field(repr=False)
    injections: Injections = field(repr=False)
    ecc: float

    @property
    def star(self) -> str:
        """The star's name."""
        return self.search.star

    @property
    def k_limit(self) -> Floats:
        """The K, in m/s, that is recovered 90% of the time; NaN where no planet's is."""
        return self._by_period(self.completeness.amplitude(LEVEL))

    @property
    def k_limit_err(self) -> Floats:
        """The error of `k_limit`, in m/s."""
        return self.k_limit * self._by_period(self.completeness.midpoint_err)

    @property
    def k_half(self) -> Floats:
        """The K, in m/s, that is recovered half the time, where there is a `k_limit`."""
        return self._by_period(self.completeness.amplitude(0.5))

    @property
    def msini_limit(self) -> Floats:
        """Jupiter masses at `k_limit`; NaN unless the star's mass is known."""
        mass = self.search.series.stellar_mass or np.nan
        pairs = zip(self.period, self.k_limit, strict=True)
        return np.array([minimum_mass(period, k, self.ecc, mass) for period, k in pairs])

    @property
    def flag(self) -> list[str]:
        """Why a period has no limit; empty where it has one."""
        within = ["" if reached else "90% is never reached" for reached in self.reached]
        return within + ["longer than the data"] * (len(self.period) - len(within))

    def _by_period(self, values: Floats) -> Floats:
        beyond = np.full(len(self.period) - len(values), np.nan)
        return np.append(np.where(self.reached, values, np.nan), beyond)

    def to_table(self) -> Table:
        """One row for each period."""
        from astropy.table import Column, Table

        series, rows = self.search.series, len(self.period)
        numbers = [
            Column(getattr(self, name), name, unit=unit, format=form, description=text)
            for name, (unit, form, text) in _COLUMNS.items()
        ]
        return Table(
            [
                Column([self.star] * rows, "star"),
                *numbers,
                Column(self.flag, "flag", str, description="Why there is no limit"),
                Column([series.source] * rows, "source"),
                Column(["; ".join(series.notes)] * rows, "notes"),
            ]
        )

    def plot(self, ax: Axes | None = None, *, mass: bool = False) -> Axes:
        """Draw the completeness map, against K or, with `mass`, against m sin i."""
        from skysift.planets.plots.limits import plot_completeness

        return plot_completeness(self, ax, mass=mass)

    def report(self) -> Report:
        """The star's page and figure; write either with ``.save(path)``."""
        return Limits((self,)).report()


@dataclass(frozen=True, eq=False)
class Limits:
    """Each star's limits, and the inputs that gave none."""

    stars: tuple[StarLimits, ...]
    failures: tuple[Failure, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def join(
        cls,
        parts: Iterable[Limits],
        failures: Iterable[Failure] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> Limits:
        """Put the results of a batch's chunks together."""
        stars = tuple(star for part in parts for star in part.stars)
        return cls(stars, tuple(failures), settings or {})

    def __getitem__(self, name: str) -> StarLimits:
        return star_named(name, self.stars)

    def to_table(self) -> Table:
        """One row for each star and period."""
        from skysift.core.rows import join_tables

        return join_tables([star.to_table() for star in self.stars])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the completeness map: one star's, or the mean over a survey's."""
        from skysift.planets.plots.limits import plot_survey_completeness

        if len(self.stars) == 1:
            return self.stars[0].plot(ax)
        return plot_survey_completeness(self.stars, ax)

    def report(self) -> Report:
        """The page and the figure; write either with ``.save(path)``."""
        from skysift.planets.pages.limits import limits_report

        return limits_report(self)
