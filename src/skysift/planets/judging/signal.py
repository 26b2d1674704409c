"""A signal as it is reported: its orbit in the usual elements, with errors, and its verdict."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import NormalDist

import numpy as np

from skysift.planets.astronomer.aliases import KEPLERIAN, Rival
from skysift.planets.astronomer.examine import Suspect
from skysift.planets.model import kepler
from skysift.planets.model.fit import upright
from skysift.planets.model.kepler import AMPLITUDE, FREQUENCY, LONGITUDE, SHAPE_X, SHAPE_Y
from skysift.planets.model.least_squares import TRANSIT_HELD
from skysift.planets.series import Floats

_RIVAL_WORTH_NAMING = math.log(0.01)


class Verdict(StrEnum):
    """What a signal is taken to be."""

    PLANET = "planet"
    CANDIDATE = "candidate"
    BINARY = "binary"
    TREND = "trend"
    ACTIVITY = "activity"
    SYSTEMATIC = "systematic"
    NOISE = "noise"


@dataclass(frozen=True)
class Alias:
    """Another period (days) that fits, and how likely it is relative to the reported one."""

    period: float
    odds: float
    kind: str

    @classmethod
    def of(cls, rival: Rival, span: float) -> "Alias":
        """Name an alias after the rhythm of the calendar that makes it."""
        rhythms = {
            "1-year": 1 / kepler.YEAR,
            "1-month": 1 / kepler.LUNAR_MONTH,
            "1-day": 1.0,
            "half-day": 2.0,
        }
        near = [
            name
            for name, frequency in rhythms.items()
            if abs(rival.window_frequency - frequency) < max(0.04 * frequency, 0.5 / span)
        ]
        odds = math.exp(min(rival.log_odds, 30.0))
        return cls(float(1 / rival.seed.orbit[FREQUENCY]), odds, near[0] if near else "calendar")


@dataclass(frozen=True, kw_only=True, eq=False)
class Signal:
    """One signal of one star. Errors are one sigma, and NaN stands for what does not apply.

    Attributes
    ----------
    period, time_conjunction
        Days. The conjunction is the one nearest the middle of the data, on the series' clock.
    k, k_upper
        The semi-amplitude, and its 95% upper limit, in m/s.
    omega
        The star's argument of periastron, in degrees.
    msini
        Jupiter masses, if the star's mass is known.
    slope
        For a drift, in m/s per year.
    p_planet
        The probability that a companion orbits at this period.
    fap, fap_monte_carlo
        The false-alarm probability under white noise: Baluev's, and by shuffling if asked for.
    in_model
        Whether the signal is part of the star's joint fit, or only a peak in its residuals.
    orbit, folded
        The elements as `model.kepler` takes them, for times from the solution's reference time;
        and at each epoch, the velocity left once everything else is taken out.
    """

    period: float = math.nan
    period_err: float = math.nan
    k: float = math.nan
    k_err: float = math.nan
    k_upper: float = math.nan
    ecc: float = math.nan
    ecc_err: float = math.nan
    omega: float = math.nan
    omega_err: float = math.nan
    time_conjunction: float = math.nan
    time_conjunction_err: float = math.nan
    msini: float = math.nan
    msini_err: float = math.nan
    slope: float = math.nan
    slope_err: float = math.nan
    p_planet: float = 0.0
    fap: float = 1.0
    fap_monte_carlo: float = math.nan
    verdict: Verdict = Verdict.NOISE
    reason: str = ""
    aliases: tuple[Alias, ...] = ()
    in_model: bool = False
    orbit: Floats | None = field(default=None, repr=False)
    folded: Floats | None = field(default=None, repr=False)


def measure(suspect: Suspect, stellar_mass: float | None) -> Signal:
    """The elements of a suspect's orbit, not yet judged. The mass is in solar masses."""
    fit, number = suspect.fit, suspect.number
    orbit, covariance = fit.orbits[number], fit.orbit_covariance(number) * _widening(suspect) ** 2
    transits = fit.held[number] == TRANSIT_HELD  # then the sign of K means something
    if orbit[AMPLITUDE] < 0 and not transits:
        signs = np.array([1, -1, 1, -1, -1])
        orbit, covariance = upright(orbit), covariance * np.outer(signs, signs)

    def error(by_element: dict[int, float]) -> float:
        gradient = np.array([by_element.get(element, 0.0) for element in range(kepler.ELEMENTS)])
        return math.sqrt(max(gradient @ covariance @ gradient, 0.0))

    frequency, k, longitude, x, y = orbit.tolist()
    ecc, omega = kepler.eccentricity_and_omega(x, y)
    along, across, root = math.cos(omega), math.sin(omega), math.sqrt(1 - ecc**2)
    motion = 2 * math.pi * frequency
    wait = math.remainder(kepler.conjunction_longitude(x, y) - longitude, 2 * math.pi) / motion
    by_x, by_y = kepler.conjunction_gradient(x, y)
    wait_err = error({FREQUENCY: -2 * math.pi * wait, LONGITUDE: -1, SHAPE_X: by_x, SHAPE_Y: by_y})
    omega_err = error({SHAPE_X: -across, SHAPE_Y: along}) * root / max(ecc, 1e-9)

    msini = msini_err = math.nan
    if stellar_mass:
        msini = math.copysign(kepler.minimum_mass(1 / frequency, k, ecc, stellar_mass), k)
        by_shape = -k * ecc * root
        blur = {
            FREQUENCY: -k / (3 * frequency),
            AMPLITUDE: 1,
            SHAPE_X: by_shape * along,
            SHAPE_Y: by_shape * across,
        }
        msini_err = kepler.minimum_mass(
            1 / frequency, abs(k) + error(blur), ecc, stellar_mass
        ) - abs(msini)

    strength = suspect.clues.strength
    rivals = [rival for rival in suspect.weighed.rivals if rival.log_odds > _RIVAL_WORTH_NAMING]
    return Signal(
        period=1 / frequency,
        period_err=error({FREQUENCY: frequency**-2}),
        k=k,
        k_err=error({AMPLITUDE: 1}),
        k_upper=_upper_limit(k, error({AMPLITUDE: 1})),
        ecc=ecc,
        ecc_err=error({SHAPE_X: along, SHAPE_Y: across}) * root**3,
        omega=math.degrees(omega) % 360,
        omega_err=min(math.degrees(omega_err), 180.0),
        time_conjunction=fit.epochs.reference_time + wait,
        time_conjunction_err=0.0 if transits else wait_err / motion,
        msini=msini,
        msini_err=msini_err,
        fap=math.exp(-max(strength.white_significance, strength.plain_significance)),
        aliases=tuple(Alias.of(rival, fit.epochs.span) for rival in rivals),
        in_model=suspect.was_added,
        orbit=orbit.copy(),
        folded=fit.noise.white_part(fit.residual) + fit.curve(number),
    )


def _widening(suspect: Suspect) -> float:
    """The factor by which the fit's errors are too small, as measured on simulated planets.

    The fit takes its noise model as known. That costs more with few points or correlated noise.
    """
    correlated = 1 - float(suspect.weighed.evidence.posterior(KEPLERIAN)[:, 0].sum())
    return 1.08 * (1 + 2 / max(suspect.fit.freedom, 4)) * (1 + 0.15 * correlated)


def _upper_limit(k: float, k_err: float) -> float:
    """The 95% limit of a Gaussian cut off at zero, since an amplitude cannot be negative."""
    if k <= -6 * k_err:
        return 3 * k_err**2 / max(-k, 1e-12)  # the tail is exponential
    return k - k_err * NormalDist().inv_cdf(0.05 * NormalDist().cdf(k / max(k_err, 1e-12)))
