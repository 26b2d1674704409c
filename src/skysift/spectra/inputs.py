"""From what the user named to batches of spectra, in the form that the batch runner takes."""

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from skysift.core.batch import Batch
from skysift.core.errors import InputError
from skysift.core.inputs import Source, find_sources
from skysift.core.workers import Scheduler
from skysift.spectra.batch import Spectra
from skysift.spectra.bundle import Bundle
from skysift.spectra.read import from_specutils, read_spectra
from skysift.spectra.read.conventions import in_angstrom, per_wavelength

Result = TypeVar("Result")

SUFFIXES = frozenset(
    {".fits", ".fit", ".fts", ".npz", ".csv", ".ecsv", ".tsv", ".txt", ".dat", ".asc", ".ascii"}
    | {".vot", ".xml", ".parquet"}
)
CHUNK_SPECTRA = 512
_CHUNK_PIXELS = 4_000_000
_BYTES_PER_SPECTRUM = 200_000  # In a survey's files, whether they hold one spectrum or hundreds.

_open = threading.local()


def spectra_batch(
    command: str, inputs: object, compute: Callable[[list[Spectra]], Result], **options: Any
) -> Batch[Spectra, Result]:
    """A job's work on spectra. `compute` gets some hundreds at a time, as batches on any grids.

    `inputs` may be files, folders, `@list.txt`, `Spectra`, specutils objects, tables, tuples
    `(wavelength, flux[, ivar])`, mappings laid out as bundles, or a list of these. `options` go
    to `Batch`.
    """
    usual: dict[str, Any] = {
        "split": split_source,
        "read": read_source,
        "chunk_size": CHUNK_SPECTRA,
    }
    sources = find_sources(inputs, SUFFIXES)
    return Batch(command=command, sources=sources, compute=compute, **usual | options)


def load_spectra(
    inputs: object, *, jobs: int | None = None, scheduler: Scheduler = None
) -> list[Spectra]:
    """Everything in `inputs`, for training. An unreadable file is a `FailureWarning`."""
    chunks = spectra_batch("Reading", inputs, list).collect(jobs, scheduler).results
    return [batch for chunk in chunks for batch in chunk]


def split_source(source: Source) -> Iterator[Source]:
    """Cut a bundle, or many spectra in memory, into pieces. Other files stay whole."""
    if source.path is None:
        spectra = as_spectra(source.data, source.id)
        for rows, size in _pieces(len(spectra), len(spectra.wavelength)):
            yield source.piece(spectra[rows], size=size)
    elif source.path.suffix.lower() == ".npz":
        with Bundle(source.path) as bundle:
            count = len(bundle)
            pixels = bundle.shape("flux")[-1:] if "flux" in bundle else ()
        for rows, size in _pieces(count, max(pixels, default=1)):
            yield source.piece(rows, size=size)
    else:
        yield source.piece(None, size=max(1, source.path.stat().st_size // _BYTES_PER_SPECTRUM))


def _pieces(count: int, pixels: int) -> Iterator[tuple[slice, int]]:
    if not count:
        raise InputError("there are no spectra in it: check how it was made")
    step = min(max(_CHUNK_PIXELS // max(pixels, 1), 1), CHUNK_SPECTRA)
    for start in range(0, count, step):
        stop = min(start + step, count)
        yield slice(start, stop), -(-(stop - start) * CHUNK_SPECTRA // step)


def read_source(source: Source) -> Spectra:
    """The spectra of one source, or of one piece from `split_source`."""
    if source.path is None:
        return as_spectra(source.data, source.id)
    if not isinstance(source.data, slice):
        return read_spectra(source.path, source.id)
    # A compressed bundle can only be read from its start, so each thread keeps its place in one.
    stamp = source.piece(None).stamp()
    last_stamp, bundle = vars(_open).pop("bundle", (None, None))
    if bundle is None or last_stamp != stamp:
        if bundle is not None:
            bundle.close()
        bundle = Bundle(source.path, name=source.id)
    try:
        spectra: Spectra = bundle.spectra(source.data)
        if source.data.stop < len(bundle):
            _open.bundle, bundle = (stamp, bundle), None
        return spectra
    finally:
        if bundle is not None:
            bundle.close()


def as_spectra(data: Any, name: str = "spectrum") -> Spectra:
    """Spectra from any object in memory that `spectra_batch` accepts."""
    if isinstance(data, Spectra):
        return data
    if hasattr(data, "spectral_axis"):
        return from_specutils(data, name)
    if hasattr(data, "colnames"):
        from astropy.table import Table

        from skysift.core.tables import tidy
        from skysift.spectra.read.tabular import from_table

        return from_table(tidy(Table(data, copy=False)), name)
    if isinstance(data, tuple) and len(data) in (2, 3):
        data = dict(zip(("wavelength", "flux", "ivar"), data, strict=False))
    if not isinstance(data, Mapping) or "wavelength" not in data or "flux" not in data:
        raise InputError(
            f"a {type(data).__name__} is not a spectrum: give a path, a specutils Spectrum, "
            "a table, or a tuple (wavelength, flux, ivar)"
        )
    return _from_mapping(dict(data), name)


def _from_mapping(arrays: dict[str, Any], name: str) -> Spectra:
    wavelength, flux, ivar = arrays.pop("wavelength"), arrays.pop("flux"), arrays.pop("ivar", None)
    if hasattr(wavelength, "unit"):
        wavelength = in_angstrom(wavelength.value, str(wavelength.unit or ""))
    if getattr(flux, "unit", None) is not None:
        flux, ivar = per_wavelength(
            wavelength, flux.value, getattr(ivar, "value", ivar), str(flux.unit)
        )
    count = len(np.atleast_2d(flux))
    names = [name] if count == 1 else [f"{name}:{row}" for row in range(count)]
    return Spectra.from_arrays(
        wavelength,
        flux,
        ivar,
        id=arrays.pop("id", names),
        medium=str(arrays.pop("medium", "vacuum")),
        resolution=arrays.pop("resolution", None),
        columns={key: value for key, value in arrays.items() if np.shape(value) == (count,)},
    )
