"""Read Gaia BP/RP spectra as the archive gives them, and bundles of coefficients.

CSV and ECSV files are streamed, gzipped or not, so a bulk file of any size takes little memory.
"""

from __future__ import annotations

import csv
import gzip
import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedIOBase
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.spectra.bundle import Bundle
from skysift.spectra.xp import (
    BP_COEFFICIENTS,
    RP_COEFFICIENTS,
    SAMPLES,
    XpSpectra,
    sampled_wavelength,
)

if TYPE_CHECKING:
    from astropy.table import Table

BATCH_ROWS = 20_000
BLOCK_BYTES = 2**24
"""Text is parsed this much at a time. No line may be longer; the archive's take 45 kB."""

_OPENING_BYTES = 2**16
_IDS = ("source_id", "sourceid", "id")
_LABELS = ("label", "class")
_TEXTS = (*_IDS, *_LABELS, "solution_id")
_ARRAYS = (
    *(f"{band}_{part}" for band in ("bp", "rp") for part in ("coefficients", "coefficient_errors")),
    *("wavelength", "flux", "flux_error"),
)
_HEADER = re.compile(
    rb"(?:\A|(?<=[\r\n])|(?<=\A\xef\xbb\xbf))(?!#|\xef\xbb\xbf)"
    rb"(?=[^\r\n]*?\b(?:[br]p_coefficients|flux_error)\b)[^\r\n]*",
    re.IGNORECASE,
)
_ARRAY_CELL = re.compile(rb"""[(\[]-?\d\.\d+e-\d|tform\d+ *= '(?:343|685|1?[pq][ed])""")
_DR4_SOLUTIONS = "45457856"  # how the solution_id of DR4 spectra begins


def is_xp(path: str | PathLike[str]) -> bool:
    """Whether a file holds BP/RP spectra, judging by its first bytes."""
    with _opened(Path(path)) as stream:
        opening = stream.read(_OPENING_BYTES).lower()
    if opening.startswith(b"pk\x03\x04"):
        with Bundle(path) as bundle:
            return "coefficients" in bundle
    if opening.startswith(b"par1"):
        with Path(path).open("rb") as file:  # Parquet names its columns at the end
            file.seek(max(file.seek(0, 2) - _OPENING_BYTES, 0))
            opening = file.read().lower()
    if re.search(rb"[br]p_coefficients", opening):
        return True
    # RVS files have the same columns as sampled BP/RP ones, and more.
    if b"flux_error" not in opening or re.search(rb"combined_(transits|ccds)|\brvs\b", opening):
        return False
    if re.search("xp_?sampled", Path(path).name.lower()) or re.search(rb"bp ?[+/] ?rp", opening):
        return True
    is_long = b"wavelength" in opening
    if not is_long:  # A catalogue may have a flux_error too, but not an array of them.
        return b"source_id" in opening and bool(_ARRAY_CELL.search(opening))
    return bool(re.search(rb"source_?id", opening)) and all(
        re.search(rb"[,>]%d(\.0)?[,<]" % nanometres, opening)
        or struct.pack(">d", nanometres).lower() in opening  # as FITS stores it
        for nanometres in (336, 338, 340)
    )


def read_xp(path: str | PathLike[str]) -> XpSpectra:
    """All the BP/RP spectra of a file: CSV, ECSV, FITS, VOTable, Parquet or a bundle."""
    return XpSpectra.concatenate(list(iter_xp(path)))


def iter_xp(
    path: str | PathLike[str], part: slice = slice(None), *, name: str | None = None
) -> Iterator[XpSpectra]:
    """Return the spectra of a file, a batch at a time.

    `part` selects rows of a bundle, or is one of `text_parts`. Sources without an id are called
    after `name`, by default the file's.
    """
    path = Path(path)
    name = name or path.name
    with _opened(path) as stream:
        opening = stream.read(_OPENING_BYTES)
    if opening.startswith(b"PK\x03\x04"):
        batches = _bundle_batches(path, part, name)
    elif _is_text(opening):
        batches = _text_batches(path, opening, part, name)
    else:
        batches = _table_batches(path, name)
    count = 0
    for batch in batches:
        count += len(batch)
        yield batch
    if count == 0 and not part.start:
        raise InputError("the file holds no spectra: check the query that made it")


def text_parts(path: Path, size: int) -> Iterator[slice]:
    """Cut an uncompressed CSV or ECSV file between lines, about every `size` bytes.

    Any other file is one part.
    """
    start, length = 0, path.stat().st_size
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES)
        can_be_cut = _is_text(opening) and b"wavelength" not in opening.lower()
        while can_be_cut and start + 2 * size < length:
            file.seek(start + size)
            if not (line_end := re.search(rb"[\r\n]", file.read(2**20))):
                break
            yield slice(start, start := start + size + line_end.end())
    yield slice(start, None)


def _is_text(opening: bytes) -> bool:
    marks = (b"\x1f\x8b", b"PK\x03\x04", b"SIMPLE  =", b"PAR1", b"<")
    return not opening.lstrip(b"\xef\xbb\xbf \r\n").startswith(marks)


def is_xp_table(table: Table) -> bool:
    """Whether a table with lower-case column names holds BP/RP spectra."""
    from skysift.core.tables import numbers

    if {"bp_coefficients", "rp_coefficients"} & set(table.colnames):
        return True
    if "flux" not in table.colnames or len(table) == 0:
        return False
    if np.ndim(table["flux"][0]) > 0:
        return "source_id" in table.colnames and np.size(table["flux"][0]) in SAMPLES.values()
    if "wavelength" not in table.colnames:
        return False
    nanometres = np.unique(numbers(table["wavelength"]))
    return len(nanometres) in SAMPLES.values() and np.allclose(nanometres[[0, -1]], [336, 1020])


def xp_from_table(table: Table, *, name: str = "") -> XpSpectra:
    """Read an Astropy table that has the archive's columns. `name` stands in for an id."""
    from skysift.core.tables import strings

    columns = {column.lower(): table[column] for column in table.colnames}
    texts = {key: strings(columns[key]) for key in _TEXTS if key in columns}
    arrays = {key: _stack_cells(key, columns[key]) for key in _ARRAYS if key in columns}
    described = {str(key).lower(): value for key, value in table.meta.items()}
    return _assemble(texts, arrays, str(described.get("sourceid", name)))


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError("the gzip file is damaged or cut short: download it again") from error


def _table_batches(path: Path, name: str) -> Iterator[XpSpectra]:
    from skysift.spectra.combined import tables_in

    found = [xp_from_table(table, name=name) for table in tables_in(path) if _has_spectra(table)]
    if not found:
        raise InputError("no table has bp_coefficients or flux: give a Gaia XP table")
    if len(found) > 1 and any(name in batch.id.tolist() for batch in found):
        raise InputError(
            "the file has several tables, and they do not say which source each is of: "
            "download the spectra with the RAW data structure"
        )
    yield XpSpectra.concatenate(found)


def _has_spectra(table: Table) -> bool:
    return any(column.lower() in _ARRAYS for column in table.colnames)


def _bundle_batches(path: Path, rows: slice, name: str) -> Iterator[XpSpectra]:
    with Bundle(path, name=name) as bundle:
        release = bundle.text("release", "dr3")
        shape = bundle.shape("coefficients")
        if "errors" in bundle and bundle.shape("errors") != shape:
            raise InputError(f"'errors' must have the shape of 'coefficients', {shape}")
        start, stop, _ = rows.indices(len(bundle))
        for first in range(start, stop, BATCH_ROWS):
            part = slice(first, min(first + BATCH_ROWS, stop))
            chosen = part if len(shape) > 1 else None
            yield XpSpectra.from_arrays(
                bundle.array("coefficients", chosen),
                bundle.array("errors", chosen) if "errors" in bundle else None,
                id=bundle.ids(part),
                release=release,
                columns=bundle.columns(part),
            )


def _text_batches(path: Path, opening: bytes, part: slice, name: str) -> Iterator[XpSpectra]:
    header = _HEADER.search(opening)
    if header is None:
        raise InputError(
            "no header names bp_coefficients or flux_error: give the archive's XP_CONTINUOUS or "
            "XP_SAMPLED file, in UTF-8"
        )
    line = header[0].decode("utf-8", "replace").lower()
    delimiter = max(",;\t ", key=lambda mark: (mark in line and mark != " ", line.count(mark)))
    try:
        names = [column.strip() for column in next(csv.reader([line], delimiter=delimiter))]
    except csv.Error as error:
        raise InputError("the header is damaged: download the file again") from error
    with _opened(path) as stream:
        stream.seek(max(header.end(), part.start or 0))
        rest, is_last = b"", False
        while not is_last:
            wanted = BLOCK_BYTES if part.stop is None else part.stop - stream.tell()
            block = rest + stream.read(min(max(wanted, 0), BLOCK_BYTES))
            is_last = len(block) - len(rest) < BLOCK_BYTES
            end = len(block) if is_last else max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
            if not is_last and (end == 0 or "wavelength" in names):
                raise InputError(
                    f"a line, or a table with one row per wavelength, is over the limit of "
                    f"{BLOCK_BYTES // 2**20} MiB: download the spectra with the RAW data structure"
                )
            block, rest = block[:end], block[end:]
            if block.strip():
                yield _parse_block(block, names, delimiter, name)


def _parse_block(block: bytes, names: list[str], delimiter: str, name: str) -> XpSpectra:
    import pyarrow as pa
    from pyarrow import compute
    from pyarrow import csv as arrow_csv

    wanted = [column for column in names if column in (*_TEXTS, *_ARRAYS)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(re.sub(rb"\n[ \t]+(?=[\r\n]|\Z)", b"\n", block)),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(delimiter=delimiter),
            arrow_csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
    except pa.ArrowException as error:
        raise InputError(
            "a row does not match the header, so the file is cut short or was edited: "
            "download it again"
        ) from error
    cells = {
        key: compute.utf8_trim_whitespace(column.combine_chunks())
        for key, column in zip(table.column_names, table.columns, strict=True)
    }
    # Spreadsheets save an empty row as a row of delimiters.
    used = sum(compute.binary_length(column).to_numpy() for column in cells.values()) > 0
    cells = {key: column.filter(used) for key, column in cells.items()}
    texts = {key: np.array(cells[key].to_pylist(), str) for key in cells if key not in _ARRAYS}
    arrays = {key: _parse_cells(key, cells[key]) for key in cells if key in _ARRAYS}
    return _assemble(texts, arrays, name)


def _parse_cells(name: str, cells: Any) -> NDArray[np.float32]:
    """Arrow strings such as ``(1.5, 2.5)``, ``[1.5,2.5]`` or ``1.5 2.5``, as rows of numbers."""
    import pyarrow as pa
    from pyarrow import compute

    spaced = compute.replace_substring(compute.replace_substring(cells, ",", " "), "null", "nan")
    inner = compute.ascii_trim(spaced, "()[]{} ")
    lists = compute.ascii_split_whitespace(compute.if_else(compute.equal(inner, ""), "nan", inner))
    try:
        values = lists.flatten().cast(pa.float32()).to_numpy()
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{name} holds something other than numbers: download the file again"
        ) from error
    return _rows_of(name, values, np.diff(lists.offsets.to_numpy()))


def _stack_cells(name: str, column: Any) -> NDArray[np.float32]:
    """Return an Astropy column of arrays, or of their text, as rows of numbers."""
    import pyarrow as pa

    from skysift.core.tables import strings

    if len(column) == 0:
        return np.empty((0, 0), np.float32)
    if column.dtype.kind in "US" or isinstance(column[0], str):
        return _parse_cells(name, pa.array(strings(column).ravel().tolist()))
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            cells = [np.ma.asarray(cell, np.float32).filled(np.nan).ravel() for cell in column]
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold an array of numbers for each source") from error
    return _rows_of(name, np.concatenate(cells), np.array([len(cell) for cell in cells]))


def _rows_of(name: str, values: NDArray[np.float32], lengths: NDArray[Any]) -> NDArray[np.float32]:
    """Cut values into rows of the given lengths. An empty cell becomes a row of NaN."""
    row = np.repeat(np.arange(len(lengths)), lengths)
    present = np.bincount(row[~np.isnan(values)], minlength=len(lengths)) > 0
    widths = np.unique(lengths[present])
    if len(widths) > 1:
        raise InputError(
            f"{name} has {widths[0]} values for some sources and {widths[-1]} for others: "
            "give each data release its own file, as the archive wrote it"
        )
    width = int(widths.max(initial=0))
    if width > max(SAMPLES.values()):
        raise InputError(f"{name} has {width:,} values a source, so these are no BP/RP spectra")
    rows = np.full((len(lengths), width), np.nan, np.float32)
    rows[present] = values[present[row]].reshape(int(present.sum()), width)
    return rows


def _assemble(
    texts: Mapping[str, NDArray[np.str_]], arrays: Mapping[str, NDArray[np.float32]], name: str
) -> XpSpectra:
    ids = next((_source_ids(texts[key]) for key in _IDS if key in texts), None)
    count = len(next(iter(arrays.values()), ()))
    if "bp_coefficients" in arrays or "rp_coefficients" in arrays:
        if ids is None:
            raise InputError("the table has no source_id column: add it to the query")
        is_dr4 = any(text.startswith(_DR4_SOLUTIONS) for text in texts.get("solution_id", ()))
        spectra = _continuous(arrays, ids, "dr4" if is_dr4 else "dr3")
    elif "flux" in arrays:
        if ids is None:
            in_name = re.search(r"(?:^|DR\d[ _])(\d{1,19})\b", name)
            ids = _source_ids(np.full(count, in_name[1] if in_name else name))
        spectra = _sampled(arrays, ids)
    else:
        raise InputError("the table has neither bp_coefficients nor flux: give a Gaia XP table")
    labels = next((texts[key] for key in _LABELS if key in texts), None)
    if labels is None or count == 0:
        return spectra
    return replace(spectra, columns={"label": labels[:: count // len(spectra)]})


def _source_ids(texts: NDArray[np.str_]) -> NDArray[Any]:
    if any(re.fullmatch(r"\d[.,]\d+[eE]\+?\d+", text) for text in texts):
        raise InputError(
            "source_id was rounded, as spreadsheets do to long numbers: use the archive's own file"
        )
    try:
        return np.array([text.removesuffix(".0") for text in texts.tolist()], np.int64)
    except (ValueError, OverflowError):
        return texts


def _continuous(
    arrays: Mapping[str, NDArray[np.float32]], ids: NDArray[Any], release: str
) -> XpSpectra:
    """`release` is what the solution says. The BP coefficients overrule it, if there are any."""
    absent = np.empty((len(ids), 0), np.float32)
    n_bp = arrays.get("bp_coefficients", absent).shape[1]
    release = {count: name for name, count in BP_COEFFICIENTS.items()}.get(n_bp, release)

    def both_bands(part: str) -> NDArray[np.float32]:
        bands = []
        for band, width in (("bp", BP_COEFFICIENTS[release]), ("rp", RP_COEFFICIENTS)):
            rows = arrays.get(f"{band}_{part}", absent)
            if rows.shape[1] not in (0, width):
                raise InputError(
                    f"{band}_{part} has {rows.shape[1]} values a source, where Gaia "
                    f"{release.upper()} has {width}: give the coefficients untruncated"
                )
            bands.append(rows if rows.shape[1] else np.full((len(ids), width), np.nan, np.float32))
        return np.hstack(bands)

    values, errors = both_bands("coefficients"), both_bands("coefficient_errors")
    return XpSpectra.from_arrays(values, errors, id=ids, release=release)


def _sampled(arrays: Mapping[str, NDArray[np.float32]], ids: NDArray[Any]) -> XpSpectra:
    flux = arrays["flux"]
    errors = arrays.get("flux_error", flux[:, :0])
    wavelength = arrays.get("wavelength", flux[:, :0]).ravel()
    # A download of the INDIVIDUAL kind has a row for each wavelength.
    width = len(np.unique(wavelength)) if flux.shape[1] == 1 else flux.shape[1]
    release = {count: name for name, count in SAMPLES.items()}.get(width)
    if release is None or flux.size % width or errors.size not in (0, flux.size):
        raise InputError(
            f"flux has {width} samples a source, where the archive's BP/RP spectra have 343 (DR3) "
            "or 685 (DR4), each with an error: keep the default sampling"
        )
    if wavelength.size:
        expected = np.tile(sampled_wavelength(release) / 10, flux.size // width)
        if wavelength.shape != expected.shape or not np.allclose(wavelength, expected):
            raise InputError("BP/RP wavelengths must run from 336 to 1,020 nm for each source")
    return XpSpectra.from_arrays(
        flux.reshape(-1, width),
        errors.reshape(-1, width) if errors.size else None,
        id=ids[:: width // flux.shape[1]],
        release=release,
        sampled=True,
    )
