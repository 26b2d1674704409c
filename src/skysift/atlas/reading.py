"""From what the user named to batches of BP/RP spectra, other spectra or features."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from skysift.atlas.feature_table import FeatureTable, is_one_spectrum
from skysift.core.errors import InputError
from skysift.core.inputs import Source, find_sources, open_binary
from skysift.spectra import Spectra, inputs
from skysift.spectra.bundle import Bundle
from skysift.spectra.xp import XpSpectra
from skysift.spectra.xp_files import is_xp, is_xp_table, iter_xp, text_parts, xp_from_table

Raw: TypeAlias = XpSpectra | Spectra | FeatureTable

CHUNK_ROWS = 40_000
"""BP/RP sources to a task. An optical spectrum counts as about eighty."""

_TEXT_BYTES = 2**26  # of the archive's CSV to a task
_SPECTRUM_WEIGHT = CHUNK_ROWS // inputs.CHUNK_SPECTRA


def find(given: object) -> Sequence[Source]:
    """Return the files and objects that `given` names."""
    return find_sources(given, inputs.SUFFIXES | {".npy"})


def split(source: Source) -> Iterator[Source]:
    """Cut a large source into pieces that workers can read independently."""
    path = source.path
    if path is None or path.suffix.lower() == ".npy":
        whole = _in_memory(source.data, source.id) if path is None else _mapped(path)
        if isinstance(whole, Spectra):
            yield from _optical_pieces(source)
            return
        for rows, size in _row_ranges(len(whole)):
            yield source.piece(whole[rows] if path is None else rows, size=size)
    elif path.suffix.lower() == ".npz":
        yield from _bundle_pieces(source, path)
    elif (length := path.stat().st_size) > 2 * _TEXT_BYTES and is_xp(path):
        yield from (source.piece(part, size=CHUNK_ROWS) for part in text_parts(path, _TEXT_BYTES))
    else:
        yield source.piece(None, size=max(_SPECTRUM_WEIGHT, length * CHUNK_ROWS // _TEXT_BYTES))


def batches(source: Source) -> Iterator[Raw]:
    """Return the content of one piece from `split`, some thousands of sources at a time."""
    path = source.path
    if isinstance(source.data, Raw):
        yield source.data
    elif path is None:
        yield _in_memory(source.data, source.id)
    elif path.suffix.lower() == ".npy":
        yield _mapped(path)[source.data]
    elif is_xp(path):
        yield from iter_xp(path, source.data or slice(None), name=source.id)
    elif path.suffix.lower() == ".npz":
        yield inputs.read_source(source)
    elif isinstance(found := _spectrum_or_features(source, path), Spectra):
        yield found
    else:
        yield from (found[rows] for rows, _ in _row_ranges(len(found)))


def _row_ranges(count: int) -> Iterator[tuple[slice, int]]:
    if count == 0:
        raise InputError("there are no sources in it: check how it was made")
    for start in range(0, count, CHUNK_ROWS):
        stop = min(start + CHUNK_ROWS, count)
        yield slice(start, stop), stop - start


def _optical_pieces(source: Source) -> Iterator[Source]:
    for piece in inputs.split_source(source):
        yield piece.piece(piece.data, size=piece.size * (_SPECTRUM_WEIGHT + 1))


def _bundle_pieces(source: Source, path: Path) -> Iterator[Source]:
    with Bundle(path) as bundle:
        count, holds_xp = len(bundle), "coefficients" in bundle
    with zipfile.ZipFile(path) as archive:
        is_compressed = any(member.compress_type for member in archive.infolist())
    if not holds_xp:
        yield from _optical_pieces(source)
    elif is_compressed and count > CHUNK_ROWS:  # which can only be read from its start
        yield from (source.piece(xp, size=len(xp)) for xp in iter_xp(path, name=source.id))
    else:
        yield from (source.piece(rows, size=size) for rows, size in _row_ranges(count))


def _mapped(path: Path) -> FeatureTable:
    try:
        return FeatureTable.from_array(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise InputError("not a whole .npy file of numbers: save it again") from error


def _spectrum_or_features(source: Source, path: Path) -> Spectra | FeatureTable:
    with open_binary(path) as stream:
        is_fits = stream.read(9) == b"SIMPLE  ="
    if is_fits:
        try:
            return inputs.read_source(source)
        except InputError as no_spectrum:
            try:
                return _from_table_file(source, path)
            except InputError:
                raise no_spectrum from None
    return _from_table_file(source, path)


def _from_table_file(source: Source, path: Path) -> Spectra | FeatureTable:
    from skysift.core.tables import read_table
    from skysift.spectra.read.tabular import from_table_file

    table = read_table(path)
    if is_one_spectrum(table):
        return from_table_file(path, table, source.id)
    return FeatureTable.from_table(table)


def _in_memory(data: Any, name: str) -> Raw:
    if isinstance(data, Raw):
        return data
    if isinstance(data, np.ndarray) and data.dtype.names is None:
        return FeatureTable.from_array(data)
    if isinstance(data, Mapping) and "coefficients" in data:
        known = [key for key in ("label", "object_id") if key in data]
        return XpSpectra.from_arrays(
            data["coefficients"],
            data.get("errors"),
            id=data.get("id"),
            release=str(data.get("release", "dr3")).lower(),
            columns={key: np.asarray(data[key]) for key in known},
        )
    is_pandas = hasattr(data, "itertuples")
    if not (is_pandas or hasattr(data, "colnames") or isinstance(data, np.ndarray)):
        return inputs.as_spectra(data, name)

    from astropy.table import Table

    from skysift.core.tables import tidy

    table = tidy(Table.from_pandas(data) if is_pandas else Table(data, copy=False))
    if is_xp_table(table):
        return xp_from_table(table, name=name)
    if is_one_spectrum(table):
        return inputs.as_spectra(table, name)
    return FeatureTable.from_table(table)
