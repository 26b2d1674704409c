"""A population of planets, brown dwarfs and stellar companions over all periods."""

from dataclasses import dataclass, replace

import numpy as np

from skysift.planets.model import kepler
from skysift.planets.series import Floats

_FAINTEST = 0.15  # m/s
_CLOSEST_RATIO = 1.35  # of periods; closer pairs are rarely stable


@dataclass(frozen=True)
class Companion:
    """Days, m/s and radians. `precession`, in radians a day, is how a resonant neighbour tells."""

    period: float
    k: float
    ecc: float = 0.0
    omega: float = 0.0
    time_periastron: float = 0.0
    precession: float = 0.0

    def velocity(self, time: Floats) -> Floats:
        """The star's reflex velocity in m/s."""
        since = time - self.time_periastron
        turn = self.precession * since  # periastron moves on, and the mean longitude is kept
        since = since - turn * self.period / (2 * np.pi)
        along, across = (
            kepler.velocity(since, kepler.make_orbit(self.period, self.k, self.ecc, omega))
            for omega in (self.omega, self.omega + np.pi / 2)
        )
        curve: Floats = along * np.cos(turn) + across * np.sin(turn)
        return curve


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A draw that is uniform in its logarithm."""
    return float(low * (high / low) ** rng.random())


def draw_companions(
    rng: np.random.Generator, stellar_mass: float, epoch: float, favour: float = 0.0
) -> list[Companion]:
    """One star's companions, with periastron passages near the Julian date `epoch`.

    Observers' `favour`, from 0 to 1, goes to stars that have shown a sign of planets.
    """
    drawn: list[tuple[float, float, float]] = []  # period, m sin i in Jupiters, eccentricity
    if rng.random() < 0.13:
        period = float(np.clip(rng.lognormal(np.log(12_000), 2.0), 3, 3e5))
        drawn.append((period, log_uniform(rng, 15, 600), rng.uniform(0, 0.85)))
    resonant = rng.random() < 0.02
    if rng.random() < 0.33 + 0.17 * favour:
        for _ in range(rng.choice([1, 2, 3], p=[0.62, 0.3, 0.08])):
            low, high = [(1.5, 8), (8, 250), (250, 15_000)][rng.choice(3, p=[0.1, 0.22, 0.68])]
            ecc = rng.beta(0.867, 3.03)  # Kipping 2013
            ecc = rng.uniform(0.7, 0.94) if rng.random() < 0.02 else ecc
            drawn.append((log_uniform(rng, low, high), min(rng.lognormal(-0.2, 1.2), 14), ecc))
    if rng.random() < 0.45 + 0.3 * favour:
        period = log_uniform(rng, 0.5, 2.5) if rng.random() < 0.1 else log_uniform(rng, 2.5, 70)
        earths = rng.lognormal(np.log(7.5), 0.7)
        for _ in range(rng.geometric(0.42)):
            mass = earths * rng.lognormal(0, 0.5) * (period / 20) ** 0.2 / kepler.EARTHS_PER_JUPITER
            drawn.append((period, mass, min(rng.rayleigh(0.09), 0.5)))
            period *= log_uniform(rng, 1.45, 5)
    if rng.random() < 0.2 + 0.15 * favour:  # Neptunes beyond the compact systems
        mass = rng.lognormal(np.log(24), 0.65) / kepler.EARTHS_PER_JUPITER
        drawn.append((log_uniform(rng, 25, 3000), mass, min(rng.rayleigh(0.12), 0.6)))

    companions: list[Companion] = []
    for period, mass, free_ecc in drawn:
        ecc = min(free_ecc, 0.95) / (1 + (6 / period) ** 3)
        k = mass / kepler.minimum_mass(period, 1.0, ecc, stellar_mass + mass * kepler.JUPITER_MASS)
        ratios = [max(period / other.period, other.period / period) for other in companions]
        room = [
            _CLOSEST_RATIO * (8 if other.k > 400 else 1 + 2 * other.ecc) for other in companions
        ]
        if k > _FAINTEST and all(np.greater(ratios, room)):
            omega, passage = rng.uniform(-np.pi, np.pi), epoch + period * rng.uniform(-0.5, 0.5)
            companions.append(Companion(period, k, ecc, omega, passage))
    return _resonant_pair(rng, epoch) if resonant else companions


def _resonant_pair(rng: np.random.Generator, epoch: float) -> list[Companion]:
    """Giants near 2:1 pull on each other, so that no pair of fixed orbits fits them exactly."""
    period, k = log_uniform(rng, 15, 600), log_uniform(rng, 15, 200)
    precession = -2 * np.pi / period * log_uniform(rng, 2e-4, 1.5e-2)
    inner = Companion(
        period, k, rng.uniform(0.05, 0.3), rng.uniform(-np.pi, np.pi), epoch, precession
    )
    outer = replace(
        inner,
        period=period * rng.uniform(1.99, 2.07),
        k=k * rng.lognormal(0.3, 0.6),
        ecc=rng.uniform(0.02, 0.15),
        time_periastron=epoch + period * rng.uniform(-1, 1),
    )
    return [inner, outer]
