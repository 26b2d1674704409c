"""specutils objects, and through them the formats that only specutils reads."""

import io
import warnings
from typing import Any

import numpy as np

from skysift.core.errors import InputError
from skysift.spectra.batch import Spectra
from skysift.spectra.read import conventions


def from_specutils(spectrum: Any, name: str = "spectrum") -> Spectra:
    """A `specutils.Spectrum` of one row or many, with its units, uncertainty and mask applied.

    Wavelengths are in vacuum, as specutils defines them, unless `meta["medium"]` is "air".
    """
    from astropy.nddata import InverseVariance

    axis = spectrum.spectral_axis
    if axis.ndim > 1:
        raise InputError("each spectrum has its own wavelengths: pass list(collection) instead")
    wavelength = conventions.in_angstrom(axis.value, str(axis.unit) or "dimensionless")

    def by_row(values: Any) -> Any:
        whole = np.broadcast_to(values, spectrum.flux.shape)
        return np.moveaxis(whole, spectrum.spectral_axis_index, -1).reshape(-1, len(wavelength))

    flux, ivar = by_row(spectrum.flux.value), None
    if spectrum.uncertainty is not None:
        with np.errstate(divide="ignore"):
            weights = spectrum.uncertainty.represent_as(InverseVariance).quantity
        same_unit = weights.unit.is_equivalent(spectrum.flux.unit**-2)
        ivar = by_row(weights.to_value(spectrum.flux.unit**-2) if same_unit else weights.value)
    if spectrum.mask is not None:
        flux = np.where(by_row(spectrum.mask), np.nan, flux)
    flux, ivar = conventions.per_wavelength(wavelength, flux, ivar, str(spectrum.flux.unit))
    name = str(spectrum.meta.get("id", name))
    return Spectra.from_arrays(
        wavelength,
        flux,
        ivar,
        id=name if len(flux) == 1 else [f"{name}:{row}" for row in range(len(flux))],
        medium=spectrum.meta.get("medium", "vacuum"),
    )


def read_with_specutils(data: bytes, name: str) -> Spectra:
    """The spectrum in a FITS file of any layout that specutils recognises."""
    from astropy.io import fits
    from specutils import Spectrum

    try:
        with warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(data)) as units:
            return from_specutils(Spectrum.read(units), name)
    except InputError:
        raise
    except Exception as error:  # Its dozens of loaders raise every kind of error.
        raise InputError(
            "this FITS file holds no spectrum in a known layout: save it as a table with the "
            "columns 'wavelength' and 'flux'"
        ) from error
