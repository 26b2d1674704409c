"""The `survey` preset: stars as radial-velocity surveys really see them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skysift.planets.series import Floats, Series
from skysift.planets.simulation.calendars import Calendar, CalendarGenerator
from skysift.planets.simulation.companions import Companion, draw_companions
from skysift.planets.simulation.variability import (
    Star,
    draw_activity,
    draw_noise,
    draw_star,
    draw_systematics,
)

INDICES = ("s_index", "halpha", "fwhm", "bis")


@dataclass(frozen=True, eq=False)
class SimulatedStar:
    """A series and the truth behind it. `activity` and `systematics` are velocities, in m/s."""

    series: Series
    companions: tuple[Companion, ...]
    star: Star
    activity: Floats
    systematics: Floats


@dataclass(frozen=True, eq=False)
class Survey:
    """An endless, seeded supply of stars, on made-up calendars or on a user's own."""

    calendars: CalendarGenerator | Sequence[Calendar]
    seed: int = 0

    def star(self, number: int) -> SimulatedStar:
        """The same star for the same number, whatever else has been drawn."""
        rng = np.random.default_rng([self.seed, number])
        return observe(self.calendar(rng), rng, f"sim-{number:06d}")

    def fingerprint(self) -> str:
        """Some digits that change with the calendars."""
        parts = (
            [self.calendars] if isinstance(self.calendars, CalendarGenerator) else self.calendars
        )
        arrays = (array.tobytes() for part in parts for array in vars(part).values())
        return hashlib.sha256(b"".join(arrays)).hexdigest()[:16]

    def calendar(self, rng: np.random.Generator) -> Calendar:
        """Draw one calendar."""
        if isinstance(self.calendars, CalendarGenerator):
            return self.calendars.draw(rng)
        return self.calendars[int(rng.integers(len(self.calendars)))]


def observe(
    calendar: Calendar,
    rng: np.random.Generator,
    name: str,
    *,
    star: Star | None = None,
    companions: list[Companion] | None = None,
) -> SimulatedStar:
    """Observe a star on a calendar. The star and its companions are drawn unless given."""
    time = calendar.time
    # Surveys give their best spectrographs and most nights to quiet stars that show something.
    error, nights = float(np.median(calendar.rv_err)), 1 + (np.diff(time) > 0.5).sum()
    favour = float(np.clip(0.25 * np.log(nights / 30) + 0.4 * max(np.log(1.3 / error), 0), 0, 1))
    star = star or draw_star(rng, favour)
    if companions is None:
        companions = draw_companions(rng, star.mass, float(time.mean()), favour)
    activity, systematics = draw_activity(star, time, rng), draw_systematics(calendar, rng)
    orbits = sum((companion.velocity(time) for companion in companions), np.zeros(len(time)))
    if np.ptp(orbits) > 500:  # a bright companion's own lines blur the measurement
        systematics += (
            orbits.std() * rng.lognormal(-7, 1) * np.sin(orbits / orbits.std() * rng.uniform(1, 4))
        )
    zero_points = rng.normal(0, 20, calendar.instrument.max() + 1)[calendar.instrument]
    rv = orbits + activity.rv + systematics + draw_noise(star, calendar, rng) + zero_points

    clarity = rng.lognormal(-0.25, 0.7) / error**0.8 / max(star.rotation, 1) ** 0.5
    names = INDICES[: rng.choice([0, 1, 2, 4], p=[0.36, 0.36, 0.1, 0.18])]
    indices = {
        index: activity.index(calendar, rng, clarity * (rng.lognormal(-0.7, 0.7) if rank else 1))
        for rank, index in enumerate(names)
    }
    series = Series(
        star=name,
        time=time,
        rv=rv,
        rv_err=calendar.rv_err,
        instrument=calendar.instrument,
        instruments=tuple(
            f"spectrograph {code + 1}" for code in range(calendar.instrument.max() + 1)
        ),
        indices={index: values for index, values in indices.items() if np.isfinite(values).any()},
        stellar_mass=star.mass,
        notes=("simulated",),
        time_offset=0.0,
    )
    return SimulatedStar(series, tuple(companions), star, activity.rv, systematics)
