"""One reader for every file of spectra, which recognises the format from the content."""

import gzip
import zlib
from os import PathLike
from pathlib import Path

import numpy as np

from skysift.core.errors import InputError
from skysift.spectra.batch import Spectra
from skysift.spectra.bundle import read_bundle
from skysift.spectra.read.fits import Fits
from skysift.spectra.read.objects import from_specutils, read_with_specutils
from skysift.spectra.read.surveys import read_survey
from skysift.spectra.read.wcs import read_wcs

__all__ = ["MAX_BYTES", "from_specutils", "read_spectra"]

MAX_BYTES = 2**31 - 1
"""The largest FITS file, on disk or decompressed. A DESI co-add is a tenth of this."""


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
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{path}: the gzip file is damaged or cut short: fetch it again"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: cannot be opened ({error.strerror}): check the path") from error
    except InputError as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error


def _read(path: Path, name: str) -> Spectra:
    if path.suffix.lower() == ".npz":
        return read_bundle(path)
    data = _fits_bytes(path)
    if data is None:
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
    from skysift.spectra.read.tabular import from_table

    return from_table(read_table(path), name)


def _fits_bytes(path: Path) -> bytes | None:
    """The content of a FITS file, decompressed; None if it is not FITS."""
    with path.open("rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
        size = file.seek(0, 2)
        file.seek(0)
        stream = gzip.GzipFile(fileobj=file) if is_gzip else file
        if stream.read(9) != b"SIMPLE  =":
            return None
        # Deflate shrinks data 1,032 times at most. Seeking counts bytes without keeping them.
        if is_gzip and size * 1040 > MAX_BYTES:
            size = stream.seek(MAX_BYTES + 1)
        if size > MAX_BYTES:
            raise InputError("the file is over the limit of 2 GiB: split it, or make a bundle")
        stream.seek(0)
        return stream.read()
