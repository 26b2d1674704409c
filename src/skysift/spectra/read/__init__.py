"""One reader for every file of spectra, which recognises the format from the content."""

from os import PathLike
from pathlib import Path

import numpy as np

from skysift.core.errors import InputError
from skysift.core.inputs import read_bytes
from skysift.spectra.batch import Spectra
from skysift.spectra.bundle import read_bundle
from skysift.spectra.read.fits import Fits
from skysift.spectra.read.objects import from_specutils, read_with_specutils
from skysift.spectra.read.surveys import read_survey
from skysift.spectra.read.wcs import read_wcs

__all__ = ["from_specutils", "read_spectra"]


def read_spectra(path: str | PathLike[str], name: str | None = None) -> Spectra:
    """Read the spectra in a file, gzipped or not.

    Takes SDSS (spec, spSpec, spPlate), LAMOST (low and medium resolution), DESI, Gaia RVS,
    one-dimensional FITS images, tables and text, bundles, and whatever else specutils reads.
    The spectrum's `id` is `name`, by default the file's; where a file has many, each gets
    `name:target`.

    Raises
    ------
    InputError
        With the path, the cause and the remedy.
    """
    path = Path(path)
    try:
        with np.errstate(all="ignore"):
            return _read(path, path.name if name is None else name)
    except OSError as error:
        raise InputError(f"{path}: cannot be opened ({error.strerror}): check the path") from error
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _read(path: Path, name: str) -> Spectra:
    if path.suffix.lower() == ".npz":
        return read_bundle(path)
    data = read_bytes(path)
    if not data.startswith(b"SIMPLE  ="):
        return _read_table(path, name)
    fits = Fits(data)
    for reader in (read_survey, read_wcs):
        if (spectra := reader(fits, name)) is not None:
            return spectra
    first = fits.get(1)
    if first is not None and first.columns.keys() & {"FLUX", "SPECIFICINTENSITY", "INTENSITY"}:
        return _read_table(path, name)
    return read_with_specutils(data, name)


def _read_table(path: Path, name: str) -> Spectra:
    # Survey files need neither Astropy nor pyarrow, which take longer to import than 500 to read.
    from skysift.core.tables import read_table
    from skysift.spectra.read.tabular import from_table_file

    return from_table_file(path, read_table(path), name)
