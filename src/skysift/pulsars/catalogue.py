"""Naming the known pulsar, and the harmonic of it, that a candidate is."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from skysift.pulsars import harmonics, sky
from skysift.pulsars.candidate import Array, Observation

# Metres. An array sees bright pulsars anywhere in the beam of one of its dishes or stations.
_APERTURES = {
    "arecibo": 225,
    "askap": 12,
    "chime": 20,
    "effelsberg": 100,
    "fast": 300,
    "gbt": 100,
    "gmrt": 45,
    "greenbank": 100,
    "jodrell": 76,
    "lofar": 31,
    "lovell": 76,
    "lwa": 100,
    "meerkat": 13.5,
    "murriyang": 64,
    "mwa": 4,
    "nancay": 94,
    "parkes": 64,
    "pks": 64,
    "srt": 64,
    "ugmrt": 45,
    "vla": 25,
    "wsrt": 25,
}
_OTHER_APERTURE = 50
_BEAMS_OF_SIDELOBE = 4
_RADIUS_RANGE = (0.5, 6.0)
_CATALOGUE_TOLERANCE = 3.5e-4


@dataclass(frozen=True)
class Match:
    """A known pulsar.

    Attributes
    ----------
    harmonic
        The candidate's period divided by the pulsar's.
    separation
        Degrees from the beam's centre; NaN if either position is unknown.
    """

    name: str
    harmonic: Fraction
    separation: float


@dataclass(frozen=True)
class Catalogue:
    """Known pulsars, one element of each array for each. Unknown values are NaN.

    Attributes
    ----------
    directions
        Unit vectors, J2000.
    frequency, frequency_derivative, epoch
        Of the spin: Hz, Hz/s and MJD.
    orbital_speed
        The largest speed along the line of sight, as a fraction of light's.
    """

    names: NDArray[np.str_]
    directions: Array
    frequency: Array
    frequency_derivative: Array
    epoch: Array
    dm: Array
    orbital_speed: Array

    def match(
        self, period: float, dm: float, observation: Observation, radius: float | None = None
    ) -> Match | None:
        """Find the pulsar within `radius` degrees whose period fits by the simplest ratio.

        By default the radius follows the telescope. A candidate with no position is compared
        with the whole sky, but only at the pulsars' own periods.
        """
        direction = sky.unit_vectors(observation.ra, observation.dec)
        # Pipelines write zeros for a position that they were not given.
        located = np.isfinite(direction).all() and (observation.ra, observation.dec) != (0, 0)
        if located:
            reach = math.radians(min(search_radius(observation) if radius is None else radius, 180))
            near = np.flatnonzero(self.directions @ direction >= math.cos(reach))
        else:
            near = np.flatnonzero(np.isfinite(self.dm + dm))
        if near.size == 0 or not period > 0:
            return None

        spin_down = self.frequency_derivative[near] * (observation.mjd - self.epoch[near]) * 86400
        periods = 1 / abs(self.frequency[near] + np.nan_to_num(spin_down))
        allowed = harmonics.dm_tolerance(self.dm[near], periods, observation.centre_frequency)
        ratios = harmonics.LOG_RATIOS[: None if located else 1, None]
        tolerance = (
            harmonics.period_tolerance(periods, observation.duration)
            + np.nan_to_num(self.orbital_speed[near])
            # A discovery's period can be rough. Harmonics get no such slack: there are so many
            # that in a globular cluster they would explain away new pulsars.
            + _CATALOGUE_TOLERANCE * (ratios == 0)
        )
        misfit = abs(np.log(period / periods) - ratios)
        fits = (misfit <= tolerance) & ~(abs(self.dm[near] - dm) > allowed)
        if not fits.any():
            return None
        ratio = int(fits.any(axis=1).argmax())
        best = near[np.where(fits[ratio], misfit[ratio], np.inf).argmin()]
        apart = float(sky.separation(self.directions[best], direction)) if located else math.nan
        return Match(str(self.names[best]), harmonics.RATIOS[ratio], apart)


def search_radius(observation: Observation) -> float:
    """Return degrees from the beam's centre within which sidelobes show a bright pulsar."""
    name = re.sub("[^a-z]", "", observation.telescope.lower())
    aperture = next((d for key, d in _APERTURES.items() if name.startswith(key)), _OTHER_APERTURE)
    wavelength = 299.8 / float(harmonics.known_frequency(observation.centre_frequency))
    beam = math.degrees(1.22 * wavelength / aperture)
    return float(np.clip(_BEAMS_OF_SIDELOBE * beam, *_RADIUS_RANGE))
