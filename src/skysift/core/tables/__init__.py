"""The one table reader: any table, as people and their tools save it."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.core.inputs import read_bytes
from skysift.core.limits import Limit
from skysift.core.tables import standard
from skysift.core.tables.cells import numbers
from skysift.core.tables.plain import read_plain
from skysift.core.tables.units import parse_unit

__all__ = ["find_column", "numbers", "read_table", "strings", "tidy"]

# Arrow addresses a column of text with 32 bits.
TABLE_BYTES = Limit(2**31 - 1, "bytes in a table", "split the table")

_NAME_AND_UNIT = re.compile(r"(.*\w)\s*[(\[]([^()\[\]]*)[)\]]")
_WEB_PAGE = re.compile(r"<(?:!doctype\s+html|html|head|body)\b", re.IGNORECASE)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read a table, recognising its format from its content.

    Takes CSV, TSV, plain columns, rdb, IPAC, MRT, VizieR text, ARFF, ECSV, FITS, Parquet and
    VOTable, gzipped or not.

    Returns
    -------
    Table
        Column names are in lower case, with underscores for spaces, less any unit in brackets,
        which becomes the column's unit. Missing cells are masked. A file with no header gets
        ``col1``, ``col2``, ... and ``meta["headerless"]``.
        ``meta["written"]`` maps each name to the file's own spelling,
        ``meta["comments"]`` holds the lines above the data, and ``meta["skipped"]`` counts the
        lines among the data that were no rows.

    Raises
    ------
    InputError
        With the path, the cause and the remedy.
    """
    try:
        return tidy(_parse(read_bytes(Path(path), TABLE_BYTES)))
    except OSError as error:
        cause = f"cannot be opened ({error.strerror}); check the path"
        raise InputError(f"{os.fspath(path)}: {cause}") from error
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from error


def tidy(table: Table) -> Table:
    """Return a table with its columns named as `read_table` names them, reusing `table`.

    Names that would then clash, such as ``r`` and ``R``, stay as they are.
    """
    if "written" in table.meta:
        return table
    parts = {name: _split_name(name) for name in table.colnames}
    uses = Counter(short for short, _ in parts.values())
    written = {}
    for name, (short, unit) in parts.items():
        column = table[name]
        if unit and isinstance(column, Column) and column.unit is None:
            column.unit = parse_unit(unit)
        usable = short and uses[short] == 1 and short not in parts
        written[short if usable else name] = name
    if list(written) != table.colnames:
        table = Table(list(table.itercols()), names=list(written), meta=table.meta, copy=False)
    table.meta["written"] = written
    return table


def find_column(table: Table, *names: str) -> str | None:
    """Return the first of `names` that the table has, whatever its case, spaces and punctuation."""
    by_key = {_key(name): name for name in reversed(table.colnames)}
    for name in names:
        found = name if name in table.colnames else by_key.get(_key(name))
        if found is not None:
            return found
    return None


def strings(column: Column) -> NDArray[np.str_]:
    """Return a column as text without surrounding spaces, empty where a cell is missing."""
    values = np.asarray(column)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "backslashreplace")
    return np.where(np.ma.getmaskarray(column), "", np.char.strip(values.astype(str)))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", _split_name(name)[0])


def _split_name(name: str) -> tuple[str, str]:
    match = _NAME_AND_UNIT.fullmatch(name.strip())
    bare, unit = match.groups() if match else (name, "")
    return "_".join(bare.lower().split()), unit


def _parse(data: bytes) -> Table:
    if data.startswith(b"SIMPLE  ="):
        return standard.read_fits(data)
    if data.startswith(b"PAR1"):
        return standard.read_parquet(data)
    if data.startswith(_WORKBOOKS):
        raise InputError("this is a workbook or a zip archive; save the table as CSV")
    if b"\0" in data:
        raise InputError("this is a binary or UTF-16 file; save the table as CSV in UTF-8")
    text = data.decode("utf-8-sig", errors="backslashreplace")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    opening = text[:4096].lstrip()
    if opening.startswith("<") and "<VOTABLE" in opening:
        return standard.read_votable(data)
    if opening.startswith("<") and _WEB_PAGE.search(opening):
        raise InputError("this is a web page, not a table; download the raw data file instead")
    del data  # a large table is not held twice
    return (
        standard.read_described_text(text) if standard.describes_itself(text) else read_plain(text)
    )
