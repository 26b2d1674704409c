"""Smooth families of white-dwarf and cool-dwarf spectra, fitted once and shipped with the model."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike, NDArray

ATMOSPHERES = ("DA", "DB")
TEFF_RANGE = (5000.0, 80_000.0)
LOGG_RANGE = {"DA": (7.0, 9.0), "DB": (7.5, 8.5)}
DEGREES = (16, 2)
SUBTYPES = np.arange(-4.0, 10.0)
"""M0 is 0 and M9 is 9. Below them are K7 (-1), K5, K4 and K3."""

RATIO_BINS = slice(207, 221)
"""The bins about 5,700 Å, where the two stars' fluxes are compared."""


def atmosphere_terms(teff: ArrayLike, logg: ArrayLike) -> NDArray[np.float64]:
    """Products of Chebyshev polynomials in log Teff and log g, one row for each star."""
    temperature = np.log(np.asarray(teff, dtype=np.float64) / 20_000) / np.log(4)
    return np.asarray(chebyshev.chebvander2d(temperature, np.asarray(logg) - 8.0, list(DEGREES)))


@dataclass(frozen=True, eq=False)
class Basis:
    """Spectra on the default `Grid`, as functions of the stars' parameters.

    Attributes
    ----------
    atmospheres
        For DA and DB, the coefficients of `atmosphere_terms` in the logarithm of the surface flux.
    dwarfs
        The mean spectrum at each of `SUBTYPES`, 1 at 7,500 Å.
    dwarf_scatter
        The main ways in which real dwarfs differ from that mean, as shares of it, each scaled to
        one standard deviation.
    """

    atmospheres: NDArray[np.float32]
    dwarfs: NDArray[np.float32]
    dwarf_scatter: NDArray[np.float32]

    def white_dwarf(self, atmosphere: str, teff: ArrayLike, logg: ArrayLike) -> NDArray[np.float32]:
        """Surface flux (erg/s/cm²/Å) for each Teff (K) and log g."""
        terms = atmosphere_terms(teff, logg).astype(np.float32)
        return np.asarray(np.exp(terms @ self.atmospheres[ATMOSPHERES.index(atmosphere)]))

    def dwarf(self, subtype: ArrayLike) -> NDArray[np.float32]:
        """The mean dwarf at each subtype, whole or fractional."""
        distance = np.abs(np.asarray(subtype)[..., None] - SUBTYPES)
        return np.asarray(np.maximum(1 - distance, 0) @ self.dwarfs, dtype=np.float32)
