"""Everything in a star's velocities that is not a companion."""

from dataclasses import dataclass

import numpy as np

from skysift.planets.model.kepler import LUNAR_MONTH, YEAR
from skysift.planets.series import Floats
from skysift.planets.simulation.calendars import SIDEREAL_DAY, Calendar
from skysift.planets.simulation.companions import log_uniform


@dataclass(frozen=True)
class Star:
    """Masses are solar, periods and timescales in days, and amplitudes r.m.s. in m/s."""

    mass: float
    granulation: float
    rotation: float
    rotation_period: float
    rotation_lifetime: float
    cycle: float
    cycle_period: float


def draw_star(rng: np.random.Generator, favour: float = 0.0) -> Star:
    """Mostly quiet F, G and K dwarfs; also M dwarfs, young and evolved stars.

    Observers' `favour`, from 0 to 1, goes to the quietest.
    """
    shares = np.array(
        [0.56 + 0.5 * favour, 0.14 + 0.1 * favour, 0.11, 0.13, 0.05 - 0.04 * favour, 0.025]
    )
    kind = rng.choice(len(shares), p=shares / shares.sum())
    mass, granulation, rotation, periods, turns = [
        (0.95, 1.0, 1.1, (14, 55), (0.7, 5)),  # quiet
        (0.4, 0.9, 1.8, (15, 150), (1, 12)),  # M dwarf
        (0.95, 2.0, 6.0, (2, 22), (1, 15)),  # young
        (1.3, 3.5, 1.2, (10, 120), (0.7, 4)),  # subgiant
        (1.8, 10.0, 6.0, (100, 900), (0.7, 3)),  # giant
        (0.35, 3.0, 18.0, (1, 12), (10, 400)),  # flare star, whose spots last for years
    ][kind]
    rotation_period = log_uniform(rng, *periods)
    short_cycle = rng.random() < 0.15
    return Star(
        mass=mass * rng.lognormal(0, 0.15),
        granulation=granulation * rng.lognormal(0.1 - 0.35 * favour, 0.45),
        rotation=rotation * rng.lognormal(-0.35 * favour, 0.75),
        rotation_period=rotation_period,
        rotation_lifetime=rotation_period * log_uniform(rng, *turns),
        cycle=(rng.random() < 0.65) * np.sqrt(min(rotation, 6)) * rng.lognormal(0.35, 0.58),
        cycle_period=log_uniform(rng, 250, 1800)
        if short_cycle
        else rng.lognormal(np.log(3400), 0.35),
    )


def wander(time: Floats, timescale: float, rng: np.random.Generator) -> Floats:
    """A smooth random curve of unit variance, which forgets itself over `timescale` days."""
    place = 2 * (time - time[0]) / timescale + rng.random()
    knots = place.astype(int)[:, None] + np.arange(6)
    weight = np.exp(-((knots - 2 - place[:, None]) ** 2))
    used, where = np.unique(knots, return_inverse=True)
    values = rng.normal(size=len(used))[where.reshape(knots.shape)]
    curve: Floats = (weight * values).sum(axis=1) / np.sqrt((weight**2).sum(axis=1))
    return curve


def red_noise(time: Floats, timescale: float, rng: np.random.Generator) -> Floats:
    """A rough random curve of unit variance."""
    return 0.85 * wander(time, timescale, rng) + 0.53 * wander(time, timescale / 5, rng)


@dataclass(frozen=True, eq=False)
class Activity:
    """The velocities that activity causes, and what an index would see of rotation and cycle."""

    rv: Floats
    rotation_waves: np.typing.NDArray[np.complex128]  # (harmonic, point), in m/s
    cycle: Floats

    def index(self, calendar: Calendar, rng: np.random.Generator, clarity: float) -> Floats:
        """An activity index. `clarity` is how many of its own errors it moves for each m/s."""
        time = calendar.time
        lag = rng.normal(0, 0.7) + (np.pi / 2) * (rng.random() < 0.3)
        shares = rng.lognormal([0, -0.7, -1.4], 0.4)
        rotation = (shares @ self.rotation_waves * np.exp(1j * lag)).real
        index = rng.lognormal(-0.3, 0.6) * rotation + rng.choice([1, -1], p=[0.9, 0.1]) * self.cycle
        index = clarity * index + rng.lognormal(-0.7, 0.7) * red_noise(
            time, log_uniform(rng, 30, 4000), rng
        )
        index += (
            (rng.random() < 0.2)
            * rng.normal(0, 0.7)
            * np.cos(2 * np.pi * time / YEAR + rng.uniform(0, 7))
        )
        noise = rng.lognormal(0, 0.4, calendar.instrument.max() + 1)[calendar.instrument]
        index += noise * rng.standard_t(4, len(time)) + 10 * calendar.instrument
        for code in range(calendar.instrument.max() + 1):
            if rng.random() < 0.15:
                index[calendar.instrument == code] = np.nan
        return np.where(
            rng.random(len(time)) < rng.choice([0, 0.05, 0.5], p=[0.6, 0.3, 0.1]), np.nan, index
        )


def draw_activity(star: Star, time: Floats, rng: np.random.Generator) -> Activity:
    """Quasi-periodic rotation with two harmonics, growing and fading with a magnetic cycle."""
    period = star.cycle_period
    phase = 2 * np.pi * (time / period + rng.random()) + rng.uniform(0.1, 0.9) * wander(
        time, 1.5 * period, rng
    )
    strength = np.exp(rng.uniform(0, 0.35) * wander(time, 1.5 * period, rng))
    skew, lag = rng.uniform(0, 0.3), rng.normal(0, 0.25)

    def cycle_at(angle: Floats) -> Floats:
        curve: Floats = 1.35 * strength * (np.sin(angle) + skew * np.sin(2 * angle))
        return curve

    shares = rng.dirichlet([2.2, 1.8, 0.6])
    lasting = rng.uniform(0.2, 0.6) * (rng.random() < 0.1)  # active longitudes outlive their spots
    waves = np.empty((3, len(time)), dtype=np.complex128)
    for harmonic in range(3):
        envelope = np.array([1, 1j]) @ [wander(time, star.rotation_lifetime, rng) for _ in range(2)]
        envelope += lasting * np.array([1, 1j]) @ [wander(time, 2000, rng) for _ in range(2)]
        turn = np.exp(2j * np.pi * (harmonic + 1) * time / star.rotation_period)
        waves[harmonic] = star.rotation * np.sqrt(shares[harmonic]) * envelope * turn
    waves *= np.exp(0.3 * (star.cycle > 0) * cycle_at(phase))
    # Faculae suppress the convective blueshift, so their coming and going shows beside rotation.
    faculae = star.rotation * rng.uniform(0, 0.7) * wander(time, star.rotation_lifetime, rng)
    rv = waves.real.sum(axis=0) + faculae + star.cycle * cycle_at(phase + lag)
    return Activity(rv, waves, star.cycle * cycle_at(phase) + faculae)


def draw_systematics(calendar: Calendar, rng: np.random.Generator) -> Floats:
    """Each instrument's drift, unrecorded jumps, and errors that follow Earth and Moon."""
    time, total = calendar.time, np.zeros(len(calendar.time))
    for code in range(calendar.instrument.max() + 1):
        rows = calendar.instrument == code
        unit = 0.45 + 0.5 * float(np.median(calendar.rv_err[rows])) ** 0.8
        own = unit * rng.lognormal(-0.7, 0.6) * red_noise(time, log_uniform(rng, 20, 3000), rng)
        own += unit * rng.lognormal(-0.9, 0.5) * wander(time, log_uniform(rng, 1, 15), rng)
        own += (rng.random() < 0.1) * unit * rng.normal(0, 2.5) * (time > rng.choice(time))
        for period, chance in (
            (YEAR, 0.25),
            (YEAR / 2, 0.05),
            (SIDEREAL_DAY, 0.1),
            (1, 0.05),
            (LUNAR_MONTH, 0.03),
        ):
            if rng.random() < chance:
                phase = 2 * np.pi * (time / period + rng.random()) + 0.3 * wander(time, 2000, rng)
                own += unit * rng.lognormal(0.1, 0.65) * np.cos(phase)
        total[rows] = own[rows]
    return total


def draw_noise(star: Star, calendar: Calendar, rng: np.random.Generator) -> Floats:
    """Photon noise with error bars that may be too small, granulation, and outliers."""
    time, instruments = calendar.time, calendar.instrument.max() + 1
    understated = rng.lognormal(0.15, 0.3, instruments)[calendar.instrument]
    noise: Floats = understated * calendar.rv_err * rng.normal(size=len(time))
    shares = np.sqrt(rng.dirichlet([1.5, 2, 2]))  # oscillations, granulation, supergranulation
    noise += star.granulation * shares[0] * rng.normal(size=len(time))
    noise += star.granulation * shares[1] * wander(time, 0.05, rng)
    noise += star.granulation * shares[2] * wander(time, log_uniform(rng, 0.3, 2), rng)
    if rng.random() < 0.4:
        night = np.cumsum(np.diff(time, prepend=time[0]) > 0.3)  # a bad night spoils every exposure
        size = np.exp(rng.exponential(0.8, night[-1] + 1)) * rng.normal(0, 3, night[-1] + 1)
        noise += noise.std() * (size * (rng.random(len(size)) < rng.uniform(0.01, 0.07)))[night]
    return noise
