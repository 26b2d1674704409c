"""Keplerian velocity curves, their derivatives, and the masses that they imply.

An orbit is five numbers that stay well behaved from a circle to a comet:

====================  ======================================================================
``FREQUENCY``         cycles per day
``AMPLITUDE``         the semi-amplitude K, in m/s
``LONGITUDE``         the mean longitude at time zero, in radians
``SHAPE_X, SHAPE_Y``  ``e / sqrt(1 - e**2)`` times the cosine and sine of omega
====================  ======================================================================

omega is the star's argument of periastron, as in RadVel: ``v = K (cos(nu + omega) + e cos omega)``.
"""

import math

import numpy as np

from skysift.core.compiled import kernel
from skysift.planets.series import Floats

FREQUENCY, AMPLITUDE, LONGITUDE, SHAPE_X, SHAPE_Y = range(5)
ELEMENTS = 5

JUPITER_AMPLITUDE = 28.4329
"""m/s that Jupiter's mass gives the Sun's, in a circular orbit of one year."""
JUPITER_MASS = 9.5459e-4  # solar masses
EARTHS_PER_JUPITER = 317.83
YEAR, LUNAR_MONTH = 365.25, 29.530589  # days


def make_orbit(
    period: float, k: float, ecc: float = 0.0, omega: float = 0.0, time_periastron: float = 0.0
) -> Floats:
    """An orbit from its usual elements, in days, m/s and radians."""
    shape = ecc / math.sqrt(1 - ecc**2)
    longitude = omega - 2 * math.pi * time_periastron / period
    return np.array([1 / period, k, longitude, shape * math.cos(omega), shape * math.sin(omega)])


@kernel
def eccentricity_and_omega(shape_x: float, shape_y: float) -> tuple[float, float]:
    """The eccentricity, and the argument of periastron in radians."""
    shape = math.hypot(shape_x, shape_y)
    return shape / math.sqrt(1 + shape**2), math.atan2(shape_y, shape_x)


@kernel
def conjunction_longitude(shape_x: float, shape_y: float) -> float:
    """The mean longitude at which the companion passes in front of the star, near pi / 2."""
    ecc, omega = eccentricity_and_omega(shape_x, shape_y)
    anomaly = math.pi / 2 - omega
    eccentric = math.atan2(math.sqrt(1 - ecc**2) * math.sin(anomaly), ecc + math.cos(anomaly))
    longitude = eccentric - ecc * math.sin(eccentric) + omega
    return (longitude + math.pi / 2) % (2 * math.pi) - math.pi / 2


@kernel
def conjunction_gradient(shape_x: float, shape_y: float) -> tuple[float, float]:
    """The derivatives of `conjunction_longitude`."""
    step = 1e-6
    here = conjunction_longitude(shape_x, shape_y)
    return (
        (conjunction_longitude(shape_x + step, shape_y) - here) / step,
        (conjunction_longitude(shape_x, shape_y + step) - here) / step,
    )


@kernel(fastmath=True)
def true_anomaly(mean_anomaly: float, ecc: float) -> tuple[float, float]:
    """Solve Kepler's equation by Halley's method; return the true anomaly's cosine and sine."""
    mean_anomaly -= 2 * math.pi * math.floor(mean_anomaly / (2 * math.pi) + 0.5)
    eccentric = mean_anomaly + (math.copysign(0.85 * ecc, mean_anomaly) if ecc > 0.3 else 0.0)
    cos, sin, step = 1.0, 0.0, 0.0
    for _ in range(30):
        cos, sin = math.cos(eccentric), math.sin(eccentric)
        miss, slope = eccentric - ecc * sin - mean_anomaly, 1 - ecc * cos
        step = -miss / (slope - 0.5 * miss * ecc * sin / slope)
        if abs(step) < 1e-4:
            break
        eccentric += step
    shrink = 1 - 0.5 * step**2
    cos, sin = cos * shrink - sin * step, sin * shrink + cos * step
    distance = 1 - ecc * cos
    return (cos - ecc) / distance, math.sqrt(1 - ecc**2) * sin / distance


@kernel(fastmath=True)
def fill_derivatives(time: Floats, orbit: Floats, out: Floats, column: int) -> None:
    """Write the velocity's derivatives by the five elements into `out`, from `column` on.

    The derivative by the amplitude is the velocity curve itself, for K = 1.
    """
    ecc, omega = eccentricity_and_omega(orbit[SHAPE_X], orbit[SHAPE_Y])
    ecc = max(ecc, 1e-8)  # the derivatives have a limit at zero, which this reaches
    cos_omega, sin_omega = math.cos(omega), math.sin(omega)
    root, k = math.sqrt(1 - ecc**2), orbit[AMPLITUDE]
    for point in range(len(time)):
        mean_anomaly = 2 * math.pi * orbit[FREQUENCY] * time[point] + orbit[LONGITUDE] - omega
        cos, sin = true_anomaly(mean_anomaly, ecc)
        sin_latitude = sin * cos_omega + cos * sin_omega
        by_longitude = -k * sin_latitude * (1 + ecc * cos) ** 2 / root**3
        outward = k * (cos_omega * root**2 - sin_latitude * sin * (2 + ecc * cos)) * root
        around = (-k * (sin_latitude + ecc * sin_omega) - by_longitude) * root / ecc
        out[point, column + FREQUENCY] = 2 * math.pi * time[point] * by_longitude
        out[point, column + AMPLITUDE] = (cos + ecc) * cos_omega - sin * sin_omega
        out[point, column + LONGITUDE] = by_longitude
        out[point, column + SHAPE_X] = outward * cos_omega - around * sin_omega
        out[point, column + SHAPE_Y] = outward * sin_omega + around * cos_omega


def velocity(time: Floats, orbit: Floats) -> Floats:
    """The star's velocity in m/s, at times in days."""
    derivatives = np.empty((len(time), ELEMENTS))
    fill_derivatives(np.ascontiguousarray(time, dtype=np.float64), orbit, derivatives, 0)
    curve: Floats = orbit[AMPLITUDE] * derivatives[:, AMPLITUDE]
    return curve


def minimum_mass(period: float, k: float, ecc: float, stellar_mass: float) -> float:
    """M sin i in Jupiter masses, from days, m/s and solar masses; exact for heavy companions."""
    light = abs(k) / JUPITER_AMPLITUDE * math.sqrt(1 - ecc**2) * (period / YEAR) ** (1 / 3)
    mass = 0.0
    for _ in range(60):
        mass, before = light * (stellar_mass + mass * JUPITER_MASS) ** (2 / 3), mass
        if mass - before <= 1e-9 * mass:
            break
    return float(mass)
