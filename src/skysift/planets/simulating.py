"""`planets simulate`: seeded stars, as a table that `search` reads and a table of the truth."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from skysift.core.batch import Batch
from skysift.core.errors import InputError
from skysift.core.figures import BLUE, axes_or_new, plot_style
from skysift.core.inputs import Source
from skysift.core.workers import Scheduler
from skysift.planets.read import ReadOptions
from skysift.planets.series import Series
from skysift.planets.simulation.calendars import Calendar, CalendarGenerator
from skysift.planets.simulation.companions import Companion
from skysift.planets.simulation.survey import INDICES, SimulatedStar, Survey
from skysift.planets.sources import StarReader
from skysift.planets.thesis.astronomer import tabulate_peaks
from skysift.planets.thesis.stars import ThesisStar, ThesisSurvey

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

Preset = Literal["survey", "thesis"]
Part = Literal["velocities", "truth", "peaks"]

MAX_STARS = 10_000_000
_STARS_PER_CHUNK = 100
_NO_PEAKS = "only --preset thesis has a table of peaks; 'planets search' finds those of others"
_UNITS = {
    "d": (
        "time",
        "period",
        "time_periastron",
        "rotation_period",
        "rotation_lifetime",
        "cycle_period",
    ),
    "m/s": ("rv", "rv_err", "k", "granulation", "rotation", "cycle", "mean_error"),
    "solMass": ("mass", "stellar_mass"),
    "deg": ("omega",),
    "rad/d": ("precession",),
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated stars, each with its `series` and its `companions`."""

    stars: tuple[SimulatedStar | ThesisStar, ...]

    @property
    def series(self) -> list[Series]:
        """The stars' velocities, ready for `search`."""
        return [star.series for star in self.stars]

    def to_table(self) -> Table:
        """One long table of every star's velocities."""

        def joined(values: Callable[[Series], Any]) -> Any:
            return np.concatenate([np.broadcast_to(values(one), len(one)) for one in self.series])

        columns = {
            "star": joined(lambda one: one.star),
            "time": joined(lambda one: one.time),
            "rv": joined(lambda one: one.rv),
            "rv_err": joined(lambda one: one.rv_err),
            "instrument": joined(lambda one: np.array(one.instruments)[one.instrument]),
        }
        if isinstance(self.stars[0], ThesisStar):
            return _table(columns)
        columns["stellar_mass"] = joined(lambda one: one.stellar_mass or np.nan)
        return _table(columns | {name: joined(partial(_index, name)) for name in INDICES})

    def truth(self) -> Table:
        """One row for each companion, with its star's parameters; a lone star's has no orbit."""
        nothing = dict.fromkeys((field.name for field in fields(Companion)), np.nan)
        rows = [
            {"star": one.series.star, "companions": len(one.companions)} | orbit | asdict(one.star)
            for one in self.stars
            for orbit in [*map(asdict, one.companions)] or [nothing]
        ]
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        return _table(columns | {"omega": np.degrees(columns["omega"]) % 360})

    def peaks(self) -> Table:
        """For the thesis's stars, each round's labelled peak, with its FAP and its periodogram."""
        stars = [star for star in self.stars if isinstance(star, ThesisStar)]
        if not stars:
            raise InputError(_NO_PEAKS)
        return _table(tabulate_peaks(stars))

    @plot_style()
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the companions' amplitudes against their periods."""
        ax, truth = axes_or_new(ax), self.truth()
        ax.plot(truth["period"], truth["k"], ".", color=BLUE, alpha=0.6)
        ax.set(xscale="log", yscale="log", xlabel="Period (d)", ylabel="K (m/s)")
        return ax


def simulate(
    stars: int = 100,
    *,
    preset: Preset = "survey",
    calendars: Any = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Simulation:
    """Simulate stars: realistic ones, or with the preset "thesis" those of Nieto (2020).

    `calendars` are velocity files or tables whose dates and errors to use.

    Examples
    --------
    >>> len(simulate(3, seed=1).series)
    3
    """
    batch = plan_simulate(stars, preset=preset, calendars=calendars, seed=seed)
    parts = batch.collect(jobs, scheduler).results
    return Simulation(tuple(star for part in parts for star in part.stars))


def plan_simulate(
    stars: int,
    *,
    preset: Preset = "survey",
    calendars: Any = None,
    seed: int = 0,
    part: Part = "velocities",
) -> Batch[range, Any]:
    """Describe the work of `simulate`, for one of its tables."""
    supply = make_supply(preset, calendars, seed)
    if part == "peaks" and preset != "thesis":
        raise InputError(_NO_PEAKS)
    return Batch(
        command="planets simulate",
        sources=[
            Source(f"{numbers.start:08d}", data=numbers)
            for numbers in star_ranges(stars, _STARS_PER_CHUNK)
        ],
        compute=partial(_simulate, supply, part),
        settings={"preset": preset, "seed": seed, "calendars": supply.fingerprint(), "part": part},
    )


def make_supply(preset: Preset, calendars: Any, seed: int) -> Survey | ThesisSurvey:
    """A preset's endless supply of stars."""
    if preset == "survey":
        return make_survey(calendars, seed)
    if preset != "thesis":
        raise InputError(f"there is no preset {preset!r}; give survey or thesis")
    if _given(calendars):
        raise InputError("the thesis has its own dates; --calendars needs --preset survey")
    return ThesisSurvey(seed)


def make_survey(calendars: Any, seed: int) -> Survey:
    """The `survey` preset, on the shipped calendar generator or on these inputs' calendars."""
    if not _given(calendars):
        return Survey(CalendarGenerator.shipped(), seed)
    reader = StarReader(ReadOptions())
    batch: Batch[Series, list[Calendar]] = Batch(
        command="reading calendars",
        sources=reader.sources(calendars),
        split=reader.split,
        compute=_calendars_of,
        chunk_size=1_000_000,
    )
    return Survey([calendar for part in batch.collect(jobs=1).results for calendar in part], seed)


def star_ranges(stars: int, size: int) -> list[range]:
    """Cut the stars' numbers into runs of at most `size`."""
    if not 1 <= stars <= MAX_STARS:
        raise InputError(f"--stars must be from 1 to {MAX_STARS:,}")
    return [range(start, min(start + size, stars)) for start in range(0, stars, size)]


def _given(calendars: Any) -> bool:
    return calendars is not None and not (isinstance(calendars, list) and not calendars)


def _calendars_of(stars: Sequence[Series]) -> list[Calendar]:
    return [Calendar(series.time, series.rv_err, series.instrument) for series in stars]


def _simulate(
    supply: Survey | ThesisSurvey, part: Part, runs: Iterable[range]
) -> Simulation | Table:
    simulation = Simulation(tuple(supply.star(number) for numbers in runs for number in numbers))
    if part == "velocities":
        return simulation
    return simulation.truth() if part == "truth" else simulation.peaks()


def _index(name: str, series: Series) -> Any:
    return series.indices.get(name, np.nan)


def _table(columns: dict[str, Any]) -> Table:
    from astropy.table import Table

    units = {name: unit for unit, names in _UNITS.items() for name in names if name in columns}
    return Table(columns, units=units)
