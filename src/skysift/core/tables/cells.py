"""Give columns of text their types, without losing a digit of a name."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Column, MaskedColumn
from numpy.typing import NDArray

from skysift.core.errors import InputError

IDENTIFIERS = frozenset({"id", "name", "star", "target", "object", "source_id", "object_id"})
"""Columns of names, where 1234.10 is not 1234.1."""

_MISSING = (
    r"(?i)^(?:|[-–—*?.]+|…|[-+]?nan|n/?a|n\.a\.|null|none|undefined|indef|missing|masked|<na>"
    r"|\\?nodata|\\ldots|\\n|#n/a|#(?:value|div/0|num|ref)!)$"
)
_PLAIN = r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eEdD][-+−]?\d+)?"
_GROUPED_POINT = r"[-+−]?[1-9]\d{0,2}(?:[,'’]\d{3})+(?:\.\d*)?"
_GROUPED_COMMA = r"[-+−]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"
_NUMBER = re.compile(
    f"{_PLAIN}|{_GROUPED_POINT}|{_GROUPED_COMMA}|[-+]?(?i:inf(?:inity)?)", re.ASCII
)
_IS_MISSING = re.compile(_MISSING)
_EITHER_MARK = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_POINT_IS_DECIMAL = re.compile(r"[^.]*\.\d*(?:[eEdD].*)?|.*,.*,.*")
_PROBE = 16  # cells that are looked at before a whole column is converted


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or comma."""
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    """Whether a cell is empty or one of the usual ways to write "no value"."""
    return _IS_MISSING.match(cell) is not None


def is_measurement(name: str, cell: str) -> bool:
    """Whether one cell is enough to expect floats in its column."""
    return "." in cell and is_number(cell) and _bare(name) not in IDENTIFIERS


def _bare(name: str) -> str:
    return name.lower().replace(" ", "_")


def decimal_mark(cells: list[str]) -> str | None:
    """Return the decimal mark that these cells prove, if they prove one: 1,234 proves nothing."""
    marked = [c for c in cells if ("." in c or "," in c) and is_number(c)]
    clear = [c for c in marked if not _EITHER_MARK.fullmatch(c)]
    points = sum(_POINT_IS_DECIMAL.fullmatch(c) is not None for c in clear)
    if not clear or 0.1 < points / len(clear) < 0.9:
        return None
    return "." if 2 * points > len(clear) else ","


def numbers(column: Any) -> NDArray[np.float64]:
    """Return a column as floats, NaN where a cell is missing or is no number."""
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            result = values.astype(np.float64)
    else:
        cells = [c.decode("latin-1") if isinstance(c, bytes) else str(c) for c in values.flat]
        cells = [cell.strip() for cell in cells]
        mark = decimal_mark(cells[:1000])
        result = np.array([_to_float(cell, mark or ".") for cell in cells]).reshape(values.shape)
    if hasattr(column, "mask"):
        result[np.asarray(column.mask)] = np.nan
    return result


def typed_column(name: str, cells: pa.Array, mark: str | None) -> Column:
    """Make a column of integers or floats if every cell is one or is missing, else text.

    `mark` is the file's decimal mark, None if nothing shows it.
    """
    if not pa.types.is_string(cells.type):
        return from_arrow(name, cells)
    probe = [cell.strip() for cell in cells[:_PROBE].to_pylist() if cell is not None]
    if all(is_number(cell) or is_missing(cell) for cell in probe):
        values = _numeric(name, cells, probe, mark)
        if values is not None:
            return from_arrow(name, values)
    cells = pc.utf8_trim_whitespace(cells)
    if pc.starts_with(cells, "'").true_count:  # what keeps a spreadsheet from seeing a formula
        cells = pc.replace_substring_regex(cells, r"^'([-=+@])", r"\1")
    return from_arrow(name, cells)


def from_arrow(name: str, values: pa.Array) -> Column:
    """Make a column of an Arrow array, avoiding `to_numpy` where it would import pandas."""
    mask = None
    if values.null_count:
        mask = _view(pc.cast(values.is_null(), pa.uint8()), np.uint8).astype(bool)
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        encoded = pc.dictionary_encode(values, null_encoding="encode")
        words = [word or "" for word in encoded.dictionary.to_pylist()]
        # One long cell would make every cell of a fixed-width array that long.
        wide = max(map(len, words), default=0) > 256
        data = np.array(words, dtype=object if wide else str)[_view(encoded.indices, np.int32)]
    elif pa.types.is_floating(values.type):
        data = _view(values, f"f{values.type.byte_width}")
        if mask is not None:
            data[mask] = np.nan
    elif pa.types.is_integer(values.type):
        kind = "i" if pa.types.is_signed_integer(values.type) else "u"
        data = _view(values, f"{kind}{values.type.byte_width}")
    elif pa.types.is_dictionary(values.type):
        return from_arrow(name, values.dictionary_decode())
    elif pa.types.is_fixed_size_list(values.type) and mask is None:
        data = np.asarray(from_arrow(name, values.flatten())).reshape(len(values), -1)
    else:
        data = values.to_numpy(zero_copy_only=False)
    if mask is None:
        return Column(data, name=name, copy=False)
    return MaskedColumn(data, name=name, mask=mask, copy=False)


def _view(values: pa.Array, dtype: Any) -> NDArray[Any]:
    if not len(values):
        return np.empty(0, dtype)
    return np.frombuffer(values.buffers()[1], dtype, values.offset + len(values))[
        values.offset :
    ].copy()


def _numeric(name: str, cells: pa.Array, probe: list[str], mark: str | None) -> pa.Array | None:
    whole = all(cell.lstrip("+-").isdigit() or is_missing(cell) for cell in probe)
    is_name = _bare(name) in IDENTIFIERS
    plain = not whole and not is_name and mark != ","
    if plain and (values := _cast(cells, pa.float64())) is not None:
        return values
    cells = pc.utf8_trim_whitespace(cells)
    if whole and (values := _cast(cells, pa.int64())) is not None:
        return None if _any_match(cells, r"^0[0-9xX]") else values
    if is_name and not _any_match(cells, r"\.\d*[1-9]"):  # whole numbers that passed through floats
        cells = pc.replace_substring_regex(cells, r"\.0+$", "")
    missing = pc.match_substring_regex(cells, _MISSING)
    cells = pc.if_else(missing, pa.nulls(len(cells), cells.type), cells)
    if not _any_match(cells, r"^.+[^0-9]|^[^-+0-9]"):
        # 007 is a name, and so is a whole number too long for 64 bits.
        if _any_match(cells, r"^0[0-9]") or (is_name and _any_match(cells, r"^\+")):
            return None
        return _cast(pc.utf8_ltrim(cells, "+"), pa.int64())
    return None if is_name else _floats(name, cells, mark)


def _floats(name: str, cells: pa.Array, mark: str | None) -> pa.Array | None:
    """Cells with decimal commas, grouped digits, typeset minus signs or Fortran exponents."""
    has_commas = _any_match(cells, ",")
    grouping = mark == "," and not _any_match(cells, r"\.(\d{0,2}|\d{4,})(\D|$)|^-?0\.")
    if not has_commas and not grouping and (values := _cast(cells, pa.float64())) is not None:
        return values
    if not _any_match(cells, r"[^-+0-9,eE]") and mark == ",":
        return _cast(pc.replace_substring(cells, ",", "."), pa.float64())
    words = cells.to_pylist()
    present = [word for word in words if word is not None]
    if not all(map(is_number, present)):
        return None
    mark = decimal_mark(present[:1000]) or mark
    doubtful = next((w for w in present if "," in w and _EITHER_MARK.fullmatch(w)), None)
    if mark is None and doubtful:
        raise InputError(
            f"in column {name!r}, the comma of {doubtful} could mark decimals or thousands; "
            "write the numbers with a decimal point"
        )
    floats = np.array([_to_float(word or "", mark or ".") for word in words])
    valid = cells.is_valid().buffers()[1]
    return pa.Array.from_buffers(pa.float64(), len(floats), [valid, pa.py_buffer(floats)])


def _to_float(cell: str, mark: str) -> float:
    if not is_number(cell):
        return np.nan
    if "," in cell or cell.count(".") > 1 or mark == ",":
        own = decimal_mark([cell]) or mark
        cell = cell.replace("," if own == "." else ".", "").replace(",", ".")
    return float(re.sub("['’]", "", cell).replace("−", "-").lower().replace("d", "e"))


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return pc.cast(cells, kind)
    except pa.ArrowInvalid:
        return None


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(cells, pattern).true_count)
