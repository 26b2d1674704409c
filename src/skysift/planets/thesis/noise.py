"""The thesis's stellar noise: oscillations, three scales of granulation, and rotation."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from skysift.planets.series import Floats

ROTATION_PERIODS = (12.0, 62.0)  # days: the shortest and the longest
USUAL_ROTATION_PERIOD = (33.2, 11.5)  # days: the mean and the scatter

_MICROHERTZ_DAYS = 0.0864  # cycles that one microhertz makes in a day
_HIGHEST_FREQUENCY = 1e6 / 120  # microhertz: the Nyquist frequency of one exposure a minute
_LAG_STEP = 1 / (2 * _HIGHEST_FREQUENCY * _MICROHERTZ_DAYS)  # days
_LAGS = 2**15  # out to 23 days, by when granulation has long been forgotten
POWER_SCALE = 4.0
"""The spectra are this many times the published ones, so the noise has twice their amplitude.

The thesis gives no normalisation. This one reproduces the heights of its published test peaks;
with the published spectra as they stand, a quarter more planets are found than there.
"""


class Convection(NamedTuple):
    """One scale of granulation: (m/s)**2 per microhertz, seconds, and the slope past its knee."""

    power: float
    timescale: float
    slope: float


@dataclass(frozen=True)
class PowerSpectrum:
    """A star's velocity spectrum. Powers are in (m/s)**2 per microhertz, the rest in microhertz."""

    convection: tuple[Convection, Convection, Convection]
    oscillation_power: float
    oscillation_width: float
    oscillation_frequency: float
    constant: float

    def __call__(self, frequency: Floats) -> Floats:
        """The power at frequencies in microhertz."""
        detuning = (frequency - self.oscillation_frequency) / self.oscillation_width
        power = self.constant + self.oscillation_power / (1 + detuning**2)
        for scale in self.convection:
            power += scale.power / (1 + (scale.timescale * 1e-6 * frequency) ** scale.slope)
        return power


def _spectrum(*published: tuple[float, ...]) -> PowerSpectrum:
    """From the units of the published table: hours, hours, minutes, and millihertz."""
    *scales, (power, width, frequency, constant) = published
    large, middle, small = (
        Convection(scale[0], scale[1] * seconds, scale[2])
        for scale, seconds in zip(scales, (3600, 3600, 60), strict=True)
    )
    return PowerSpectrum((large, middle, small), power, 1e3 * width, 1e3 * frequency, constant)


SPECTRA = {
    "beta Hyi": _spectrum(
        (0.055, 24.3, 4.3), (0.021, 3.4, 4.0), (0.0116, 72.8, 5.0), (0.0185, 0.17, 1.0, 2.6e-4)
    ),
    "mu Ara": _spectrum(
        (0.029, 13.0, 6.0), (0.027, 3.4, 5.0), (0.0011, 43.8, 4.5), (0.0032, 0.26, 1.9, 5.1e-4)
    ),
    "alpha Cen A": _spectrum(
        (0.027, 7.4, 3.1), (0.003, 1.2, 3.9), (0.0003, 17.9, 8.9), (0.0026, 0.36, 2.4, 1.4e-4)
    ),
    "tau Ceti": _spectrum(
        (0.027, 6.7, 2.6), (0.002, 1.2, 8.9), (0.0003, 18.5, 19.8), (0.0003, 0.75, 4.5, 1.7e-4)
    ),
    "alpha Cen B": _spectrum(
        (0.002, 12.0, 4.8), (0.001, 0.7, 4.4), (0.0001, 8.9, 7.5), (0.0002, 0.68, 3.9, 5e-5)
    ),
}
"""Table 2 of Dumusque et al. (2011, A&A 525, A140)."""


@dataclass(frozen=True)
class StellarNoise:
    """Everything drawn for one star's noise, in m/s and days.

    `spectrum` names one of `SPECTRA`, and the rest describes `quasi_periodic` rotation.
    """

    mean_error: float
    spectrum: str
    rotation: float
    rotation_period: float
    rotation_lifetime: float
    rotation_structure: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "StellarNoise":
        """Errors and rotation periods follow fits to 85 stars of the HARPS precision programme."""
        period = float(np.clip(rng.normal(*USUAL_ROTATION_PERIOD), *ROTATION_PERIODS))
        return cls(
            mean_error=float(np.clip(rng.lognormal(np.log(0.56), 0.33), 0.27, 1.05)),
            spectrum=list(SPECTRA)[rng.integers(len(SPECTRA))],
            rotation=rng.gamma(2.0, 0.5),
            rotation_period=period,
            rotation_lifetime=period * rng.normal(3.0, 0.1),
            rotation_structure=rng.uniform(0.5, 1.0),
        )

    def covariance(self, time: Floats, rv_err: Floats) -> Floats:
        """The covariance of all the noise at these times, the measurement errors included."""
        shape = self.rotation_period, self.rotation_lifetime, self.rotation_structure
        covariance: Floats = self.rotation**2 * quasi_periodic(time, *shape)
        steps = np.minimum(np.rint(np.abs(time[:, None] - time) / _LAG_STEP).astype(np.intp), _LAGS)
        return covariance + _autocovariance(self.spectrum)[steps] + np.diag(rv_err**2)

    def sample(self, time: Floats, rv_err: Floats, rng: np.random.Generator, count: int) -> Floats:
        """Draw `count` series of this noise, one in each row."""
        factor = np.linalg.cholesky(self.covariance(time, rv_err))
        return rng.standard_normal((count, len(time))) @ factor.T


def quasi_periodic(time: Floats, period: float, lifetime: float, structure: float) -> Floats:
    """The correlation of rotation between each pair of times, with everything in days."""
    phase = np.pi * (time - time[0]) / period
    sine = np.outer(np.sin(phase), np.cos(phase))  # less its transpose, the sine of each lag
    fading = 0.5 * ((time[:, None] - time) / lifetime) ** 2
    correlation: Floats = np.exp(-fading - 2 * ((sine - sine.T) / structure) ** 2)
    return correlation


@cache
def _autocovariance(spectrum: str) -> Floats:
    """The Fourier transform of a power spectrum, in (m/s)**2 at lags of `_LAG_STEP`."""
    power = SPECTRA[spectrum](np.linspace(0, _HIGHEST_FREQUENCY, _LAGS + 1))
    return POWER_SCALE * _HIGHEST_FREQUENCY * np.fft.irfft(power)[: _LAGS + 1]
