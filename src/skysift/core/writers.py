"""The table writer: five formats, each written a block at a time and put in place when whole."""

from __future__ import annotations

import io
import json
import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import skysift
from skysift.core.errors import InputError
from skysift.core.files import PathLike, whole_file
from skysift.core.rows import Block, Rows

if TYPE_CHECKING:
    from astropy.table import Table

Meta = Mapping[str, Any]

_FITS_BLOCK = 2880
# What a spreadsheet would run as a formula. A signed number is harmless, and stays a number.
_FORMULA = re.compile(r"(?![+-][\d.]+$)\s*[=+\-@]|[\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^[\s#]|\s$')
_PLAIN = re.compile(r"\w[\w./+\- ]*(?<! )|")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write_table(table: Table, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a table in the format of its extension: .csv, .ecsv, .fits, .parquet or .vot.

    All but CSV keep the units and `table.meta`. In CSV, text that a spreadsheet would take for a
    formula is led by an apostrophe.
    """
    meta = _plain({"skysift": skysift.__version__, **table.meta})
    kind = table_format(path)
    with whole_file(path, overwrite=overwrite) as file:
        write_rows(Rows.of(table), file, kind=kind, meta=meta)


def write_rows(rows: Rows, file: IO[bytes], *, kind: str, meta: Meta) -> None:
    """Write a table of any length in a `table_format`, holding one block of it at a time."""
    _WRITERS[kind](rows, meta, file)


def table_format(path: PathLike) -> str:
    """Return the extension of a table to write, refusing one that names no format."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(f"{path}: a table's name must end in one of {', '.join(_WRITERS)}")
    return suffix


def provenance(command: str, settings: Meta) -> dict[str, Any]:
    """Return the metadata that says how a table was made."""
    return _plain({"skysift": skysift.__version__, "command": command, "settings": settings})


def _plain(meta: Meta) -> dict[str, Any]:
    """Reduce metadata to JSON's types."""

    def convert(value: Any) -> Any:
        is_array = type(value) is np.ndarray or isinstance(value, np.generic)
        return value.tolist() if is_array else str(value)

    return dict(json.loads(json.dumps(dict(meta), default=convert)))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _empty_table(rows: Rows, meta: Meta) -> Table:
    """Return a table with no rows, from which Astropy can write any format's header."""
    table = rows.table({f.name: np.zeros((0, *f.shape), f.dtype) for f in rows.fields})
    table.meta.update(meta)
    return table


def _cells(values: NDArray[Any], escape: Callable[[str], str]) -> list[str]:
    """Return a column's values as text that reads back exactly. Missing ones are empty."""
    data = np.ma.getdata(values)
    if data.ndim > 1:
        return [escape(json.dumps(row)) for row in values.tolist()]
    if data.dtype.kind == "U":
        cells = data.tolist()
        changed = {text: escape(text) for text in set(cells) if not _PLAIN.fullmatch(text)}
        cells = [changed.get(text, text) for text in cells] if changed else cells
    elif data.dtype.kind == "f" and data.itemsize < 8:
        cells = data.astype(str).tolist()
    else:
        cells = list(map(repr, data.tolist()))
    for row in np.flatnonzero(np.ma.getmask(values)):
        cells[row] = ""
    return list(cells)


def _quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _quote_for_spreadsheets(text: str) -> str:
    return _quote("'" + text if _FORMULA.match(text) else text)


def _write_lines(rows: Rows, file: IO[bytes], escape: Callable[[str], str]) -> None:
    for block in rows.blocks:
        columns = [_cells(values, escape) for values in block.values()]
        lines = [",".join(row) or '""' for row in zip(*columns, strict=True)]
        file.write("\n".join([*lines, ""]).encode())


def _write_csv(rows: Rows, _: Meta, file: IO[bytes]) -> None:
    names = ",".join(_quote_for_spreadsheets(field.name) for field in rows.fields)
    file.write(f"{names}\n".encode())
    _write_lines(rows, file, _quote_for_spreadsheets)


def _write_ecsv(rows: Rows, meta: Meta, file: IO[bytes]) -> None:
    header = io.StringIO(newline="")
    _without_formats(_empty_table(rows, meta)).write(header, format="ascii.ecsv", delimiter=",")
    file.write(header.getvalue().encode())
    _write_lines(rows, file, _quote)


def _without_formats(table: Table) -> Table:
    for column in table.itercols():
        column.format = None
    return table


def _write_votable(rows: Rows, meta: Meta, file: IO[bytes]) -> None:
    from html import escape

    from astropy.io import votable

    document = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # about units and names outside the standard
        tree = votable.from_table(_empty_table(rows, {}))
        table = tree.get_first_table()
        for name, value in meta.items():
            table.infos.append(votable.tree.Info(name=name, value=_as_text(value)))
        for field in table.fields:
            if field.datatype == "bit":
                field.datatype = "boolean"
        tree.to_xml(document)
    text = document.getvalue().decode()
    # The rows go after the fields, and before the table's INFO elements.
    split = text.index("<INFO", text.index("<TABLE"))
    file.write(f"{text[:split]}<DATA><TABLEDATA>\n".encode())
    for block in rows.blocks:
        columns = [
            _cells(values, lambda text: escape(_NOT_XML.sub("\ufffd", text)))
            if values.ndim == 1
            else [" ".join(_cells(row.ravel(), escape)) for row in values]
            for values in block.values()
        ]
        lines = (
            f"<TR><TD>{'</TD><TD>'.join(row)}</TD></TR>\n" for row in zip(*columns, strict=True)
        )
        file.write("".join(lines).encode())
    file.write(f"</TABLEDATA></DATA>\n{text[split:]}".encode())


def _write_fits(rows: Rows, meta: Meta, file: IO[bytes]) -> None:
    """Write a binary table. FITS text is ASCII, so other characters become backslash escapes."""
    from astropy.io import fits

    with warnings.catch_warnings(action="ignore"):  # about units outside the standard
        table = _without_formats(_empty_table(rows, {}))
        layout = []
        for field, column in zip(rows.fields, list(table.itercols()), strict=True):
            stored = _fits_dtype(np.dtype(field.dtype), field.text_bytes)
            column.unit = None
            table[field.name] = column.astype(stored)
            layout.append((field.name, "S1" if stored.kind == "b" else stored, field.shape))
        header = fits.table_to_hdu(table).header
        for number, field in enumerate(rows.fields, 1):
            if field.unit:
                header[f"TUNIT{number}"] = _fits_unit(field.unit)
            header.remove(f"TNULL{number}", ignore_missing=True)
            if field.masked and np.dtype(field.dtype).kind in "iu":
                header[f"TNULL{number}"] = _FITS_NULL
        header["NAXIS2"] = rows.length
        for name, value in meta.items():
            header[name] = _as_text(value).encode("unicode_escape").decode()
        file.write(fits.PrimaryHDU().header.tostring().encode() + header.tostring().encode())
    for block in rows.blocks:
        file.write(_fits_records(block, np.dtype(layout)).tobytes())
    file.write(bytes(-file.tell() % _FITS_BLOCK))


_FITS_NULL = -(2**63)


def _fits_unit(unit: str) -> str:
    """Spell a unit as the standard does, or by its usual name if the standard lacks it."""
    from astropy.units import Unit

    try:
        return str(Unit(unit).to_string("fits"))
    except ValueError:
        return unit


def _fits_dtype(dtype: np.dtype[Any], text_bytes: int) -> np.dtype[Any]:
    stored = {"U": f"S{text_bytes}", "b": "?", "i": ">i8", "u": ">i8"}
    return np.dtype(stored.get(dtype.kind, f">f{max(dtype.itemsize, 4)}"))


def _fits_records(block: Block, layout: np.dtype[Any]) -> NDArray[Any]:
    records = np.zeros(len(next(iter(block.values()))), layout)
    for name, values in block.items():
        data = np.ma.getdata(values)
        if data.dtype.kind == "b":
            data = np.where(data, b"T", b"F")
        try:
            records[name] = data
        except UnicodeEncodeError:
            records[name] = np.char.encode(data, "ascii", "backslashreplace")
        if np.ma.is_masked(values):
            null = {"i": _FITS_NULL, "f": np.nan, "S": b""}[layout[name].base.kind]
            records[name][np.ma.getmask(values)] = null
    return records


def _write_parquet(rows: Rows, meta: Meta, file: IO[bytes]) -> None:
    """Write Parquet with true nulls, and the metadata from which Astropy restores units."""
    import pyarrow as pa
    from astropy.table.meta import get_yaml_from_table
    from pyarrow import parquet

    def arrow(values: NDArray[Any]) -> Any:
        if values.ndim > 1:
            return pa.FixedSizeListArray.from_arrays(
                arrow(values.ravel()), int(np.prod(values.shape[1:]))
            )
        mask = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
        return pa.array(np.ma.getdata(values), mask=mask)

    empty = _empty_table(rows, meta)
    metadata = {"table_meta_yaml": "\n".join(get_yaml_from_table(empty))}
    for field in rows.fields:
        if np.dtype(field.dtype).kind == "U":
            metadata[f"table::len::{field.name}"] = str(np.dtype(field.dtype).itemsize // 4)
    types = [(name, arrow(np.asarray(empty[name])).type) for name in empty.colnames]
    schema = pa.schema(types, metadata=metadata)
    with parquet.ParquetWriter(file, schema) as writer:
        for block in rows.blocks:
            writer.write_table(pa.table(list(map(arrow, block.values())), schema=schema))


_WRITERS: dict[str, Callable[[Rows, Meta, IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".ecsv": _write_ecsv,
    ".fits": _write_fits,
    ".parquet": _write_parquet,
    ".vot": _write_votable,
}
