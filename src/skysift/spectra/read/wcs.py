"""FITS images whose wavelengths are given by a linear or logarithmic world coordinate system."""

import re

import numpy as np

from skysift.spectra.batch import Spectra
from skysift.spectra.read import conventions
from skysift.spectra.read.fits import Fits, Unit

_EVEN_AXES = {"", "LINEAR", "WAVE", "AWAV", "WAVELENGTH", "WAVELENG", "LAMBDA", "ANGSTROM"}
_LOG_AXES = {"WAVE-LOG", "AWAV-LOG"}
_ERROR_UNITS = {"NOISE", "ERR", "ERRS", "ERROR", "SIGMA", "UNCERT"}
_RESOLUTION = {"ELODIE": 42_000}


def read_wcs(fits: Fits, name: str) -> Spectra | None:
    """The spectrum in such an image, or None if the file is something else."""
    unit = fits.primary if fits.primary.shape else fits.get(1)
    if unit is None or not _is_one_spectrum(unit):
        return None
    bands = unit.image().reshape(-1, unit.shape[-1])
    axis = unit.text("CTYPE1").upper()
    start, step = unit.number("CRVAL1"), unit.number("CD1_1", _pixel_step(unit))
    offset = (np.arange(bands.shape[1]) + 1 - unit.number("CRPIX1", 1)) * step
    if axis in _LOG_AXES:
        values = start * np.exp(offset / start)
    elif unit.number("DC-FLAG") == 1:
        values = 10 ** (start + offset)
    else:
        values = start + offset
    iraf_unit = re.search(r"units=(\w+)", unit.text("WAT1_001"))
    axis_unit = unit.text("CUNIT1") or (iraf_unit[1] if iraf_unit else "")
    wavelength = conventions.in_angstrom(values, axis_unit)

    # IRAF's extraction writes four bands: the spectrum, an unweighted one, the sky and the errors.
    errors = [bands[3]] if len(bands) == 4 else []
    errors += [u.image().ravel() for u in fits if u.name in _ERROR_UNITS and u.shape == unit.shape]
    ivar = conventions.inverse_variance(errors[0][: len(wavelength)]) if errors else None
    flux = conventions.without_padding(bands[0])
    flux, ivar = conventions.per_wavelength(wavelength, flux, ivar, unit.text("BUNIT"))

    stated = {"T": "vacuum", "F": "air"}.get(unit.text("VACUUM")) or unit.text("AIRORVAC")
    by_standard = {"WAVE": "vacuum", "WAVE-LOG": "vacuum"}.get(axis, axis)
    resolution = unit.number("SPEC_RES", _RESOLUTION.get(unit.text("INSTRUME"), 0)) or None
    # FWHM is the seeing in most headers, and the line width (Å) in those of template libraries.
    line_width = unit.number("FWHM", 0) if unit.text("TPLLIB") else 0
    return Spectra.from_arrays(
        wavelength,
        flux,
        ivar,
        id=name,
        medium=conventions.guess_medium(wavelength, stated or by_standard),
        resolution=wavelength / line_width if line_width else resolution,
        columns={"object_id": fits.primary.text("OBJECT")},
    )


def _pixel_step(unit: Unit) -> float:
    return unit.number("CDELT1") * unit.number("PC1_1", 1)


def _is_one_spectrum(unit: Unit) -> bool:
    return (
        not unit.is_table
        and 1 <= len(unit.shape) <= 3
        and unit.shape[-2:-1] in ((), (1,))
        and unit.text("CTYPE1").upper() in _EVEN_AXES | _LOG_AXES
        and unit.number("CRVAL1", 0) > 0
    )
