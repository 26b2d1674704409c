"""Bring what a file says about units, errors and the medium to the conventions of `Spectra`."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.spectra.batch import without_placeholders

_ANGSTROM = re.compile(r"|a|aa|å|angstroe?ms?|angs?\.?|0\.1 ?nm|unknown|none", re.IGNORECASE)
_PER_FREQUENCY = re.compile(r"jy|jansky|hz|f_?nu|maggy|maggies|mgy|abflux", re.IGNORECASE)
_AB_MAGNITUDE = re.compile(r"ab ?_?mag|mag ?[(_]?ab", re.IGNORECASE)


def in_angstrom(values: NDArray[Any], unit: str) -> NDArray[np.float64]:
    """A spectral axis in Å. Without a unit, one too small to be Å is taken as nm, µm or m."""
    values = np.asarray(values, dtype=np.float64)
    if not unit:
        shortest = np.min(values, where=values > 0, initial=np.inf)
        factors = ((1e-4, 1e10), (30.0, 1e4), (900.0, 10.0), (np.inf, 1.0))
        return np.asarray(values * next(factor for below, factor in factors if shortest <= below))
    if _ANGSTROM.fullmatch(unit):
        return values
    from astropy import units

    spelled = {"microns": "um", "micrometers": "um", "nanometers": "nm"}.get(unit.lower(), unit)
    try:
        with np.errstate(divide="ignore"):
            return np.asarray(units.Unit(spelled).to(units.AA, values, units.spectral()))
    except (ValueError, TypeError) as error:
        raise InputError(f"the spectral axis is in {unit!r}: give it in Å or nm") from error


def per_wavelength(
    wavelength: NDArray[np.float64], flux: NDArray[Any], ivar: NDArray[Any] | None, unit: str
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Flux and inverse variance per unit wavelength, up to a constant, from any usual `unit`."""
    flux = without_placeholders(flux)
    with np.errstate(all="ignore"):
        if _AB_MAGNITUDE.search(unit):
            flux = 10 ** (-0.4 * np.asarray(flux, dtype=np.float64))
            ivar = None if ivar is None else ivar / (0.4 * np.log(10) * flux) ** 2
        elif not _PER_FREQUENCY.search(unit):
            return flux, ivar
        factor = (5500 / wavelength) ** 2
        return flux * factor, None if ivar is None else ivar / factor**2


def inverse_variance(sigma: NDArray[Any]) -> NDArray[np.float64] | None:
    """From standard errors. A column with no positive error is a placeholder, and gives None."""
    sigma = np.asarray(sigma, dtype=np.float64)
    with np.errstate(all="ignore"):
        return np.where(sigma > 0, sigma**-2, 0.0) if np.any(sigma > 0) else None


def without_padding(flux: NDArray[Any]) -> NDArray[np.float64]:
    """NaN in place of the runs of zeros with which files fill their gaps."""
    zero = flux == 0
    paired = zero[..., 1:] & zero[..., :-1]
    blanked = np.array(flux, dtype=np.float64)
    blanked[..., 1:][paired] = blanked[..., :-1][paired] = np.nan
    return blanked


def is_rvs_grid(wavelength: NDArray[np.float64]) -> bool:
    """Whether these are pixels of Gaia's published RVS spectra."""
    return _on_lattice(wavelength, 0.1) and bool(np.all(np.abs(wavelength - 8580) < 120.01))


def guess_medium(wavelength: NDArray[np.float64], notes: str) -> str:
    """The medium: as the `notes` say, else vacuum on a survey's grid, else air.

    Air is what IRAF and most observatories write. A wrong guess shifts a spectrum by 83 km/s,
    which the measured velocity takes up.
    """
    words = set(re.findall(r"[a-z]+", notes.lower()))
    air, vacuum = words & {"air", "awav"}, words & {"vacuum", "vac"}
    if bool(air) != bool(vacuum):
        return "air" if air else "vacuum"
    known = wavelength[np.isfinite(wavelength) & (wavelength > 0)]
    is_sdss_or_lamost = _on_lattice(np.log10(known), 1e-4)
    is_desi = _on_lattice(known, 0.8)
    is_from_space = is_rvs_grid(known) or np.any(known < 2000)
    return "vacuum" if is_sdss_or_lamost or is_desi or is_from_space else "air"


def _on_lattice(values: NDArray[np.float64], step: float) -> bool:
    with np.errstate(all="ignore"):
        return len(values) > 1 and bool(abs(np.median(np.abs(np.diff(values))) / step - 1) < 0.01)
