"""Formats that declare their own layout. Astropy and Arrow parse; sizes are checked first."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from astropy.table import Table

from skysift.core import limits
from skysift.core.errors import InputError
from skysift.core.tables.cells import from_arrow
from skysift.core.tables.plain import read_plain
from skysift.core.tables.units import parse_unit

_OPENING = 100_000  # characters in which a format must declare itself
_ECSV = re.compile(r"\s*# %ECSV")
_IPAC = re.compile(
    r"(?:[ \t]*(?:\\.*)?\n)*+\|.*\|[ \t]*\n(?:\|[ \t-]*[cdfilr].*\|[ \t]*\n|[ \t]+[^|\n]*\n)"
)
_ARFF = re.compile(r"(?:[ \t]*(?:%.*)?\n)*+\s*@relation", re.IGNORECASE)
_ARFF_NAME = re.compile(
    r"""^[ \t]*@attribute\s+('[^']*'|"[^"]*"|\S+)""", re.IGNORECASE | re.MULTILINE
)
_MRT = "Byte-by-byte Description of file"
_VIZIER = "#---Details of Columns:"
_VIZIER_COLUMN = re.compile(r"\s+(\S+)\s+(?:\((.*?)\)\s+)?\([A-Za-z]\d[\d.]*\)\s*(.*)")


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    """Turn into one line whatever a parser raises: for a damaged file it can be anything."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except InputError:
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"not a valid {kind} table ({detail}); fetch or save it again") from error


def read_fits(data: bytes) -> Table:
    """Read the first table of a FITS file, with the keywords of the primary header."""
    from astropy.io import fits

    with _parsing("FITS"), fits.open(io.BytesIO(data), memmap=False) as file:
        for hdu in file:
            if not 0 <= hdu.size <= len(data):
                raise InputError("the FITS file is shorter than its header claims; fetch it again")
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU):
                if not 0 < hdu.header["TFIELDS"] < 1000 or hdu.header["NAXIS2"] > len(data):
                    raise InputError("the FITS table's header is damaged; fetch it again")
                table = Table.read(
                    hdu, unit_parse_strict="silent", astropy_native=_has_julian_times(hdu)
                )
                for key in ("OBJECT", "INSTRUME", "TELESCOP"):
                    if key in file[0].header:
                        table.meta.setdefault(key, file[0].header[key])
                return table
    raise InputError("the FITS file holds no table; give a file with a table extension")


def _has_julian_times(hdu: Any) -> bool:
    """Whether Astropy wrote a `Time` here, as pairs of numbers that only it can put together."""
    return hdu.header.get("JDREF") == 0 and any(column.format == "2D" for column in hdu.columns)


def read_parquet(data: bytes) -> Table:
    """Read a Parquet table, with its units if Astropy wrote it."""
    import pyarrow as pa
    from astropy.table.meta import get_header_from_yaml
    from pyarrow import parquet

    with _parsing("Parquet"):
        file = parquet.ParquetFile(pa.BufferReader(data))
        limits.CLAIMED_VALUES.check(file.metadata.num_rows * file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        limits.FILE_BYTES.check(sum(group.total_byte_size for group in groups))
        arrow = file.read(use_threads=False)
        arrow.validate(full=True)
        columns = {
            name: from_arrow(name, column.combine_chunks())
            for name, column in zip(arrow.column_names, arrow.columns, strict=True)
        }
        table = Table(columns, copy=False)
        if described := (arrow.schema.metadata or {}).get(b"table_meta_yaml"):
            header = get_header_from_yaml(described.decode().split("\n"))
            if "__serialized_columns__" in header.get("meta", {}):
                return Table.read(io.BytesIO(data), format="parquet")
            table.meta.update(header.get("meta", {}))
            for entry in header["datatype"]:
                table[entry["name"]].unit = entry.get("unit")
                table[entry["name"]].description = entry.get("description")
        return table


def read_votable(data: bytes) -> Table:
    """Read the first table of a VOTable that holds its own data."""
    from astropy.io import votable

    if re.search(rb"<!ENTITY|STREAM\b[^>]*\bhref", data):
        raise InputError("the VOTable refers to data outside itself; save it with its data inline")
    rows = [int(n) for n in re.findall(rb"nrows\s*=\s*[\"']\s*(\d{1,30})", data)]
    sizes = [int(n) for n in re.findall(rb"arraysize\s*=\s*[\"'](?:\d+x)*(\d{1,30})[\"']", data)]
    if max([0, *rows, *sizes]) > len(data):
        raise InputError("the VOTable is shorter than its header claims; fetch it again")
    with _parsing("VOTable"):
        first = votable.parse(io.BytesIO(data), verify="ignore").get_first_table()
        return first.to_table(use_names_over_ids=True)


def describes_itself(text: str) -> bool:
    """Whether this is ECSV, IPAC, ARFF, a journal's machine-readable table or VizieR's text."""
    opening = text[:_OPENING]
    declared = any(start.match(opening) for start in (_ECSV, _IPAC, _ARFF))
    return declared or _MRT in opening or _VIZIER in opening


def read_described_text(text: str) -> Table:
    """Read a text for which `describes_itself` holds."""
    from astropy.io import ascii as astropy_ascii

    if _ARFF.match(text):
        return _read_arff(text)
    lines = [line for line in text.split("\n") if line.strip()]
    if _ECSV.match(text):
        with _parsing("ECSV"):
            missing = [("", "0"), ("null", "0")]  # the Gaia archive writes null
            return astropy_ascii.read(lines, format="ecsv", guess=False, fill_values=missing)
    if _VIZIER in text:
        with _parsing("VizieR"):
            return _read_vizier(lines)
    kind = "MRT" if _MRT in text else "IPAC"
    with _parsing(kind):
        table = astropy_ascii.read(lines, format=kind.lower(), guess=False)
    if kind == "MRT":
        table.meta["comments"] = [
            line for line in lines[:40] if line.startswith(("Title", "Table"))
        ]
    return table


def _read_vizier(lines: list[str]) -> Table:
    """VizieR's aligned text. Its header wraps, so the names come from the list of columns."""
    details = next(i for i, line in enumerate(lines) if line.startswith(_VIZIER))
    rules = [i for i, line in enumerate(lines) if i > details and re.fullmatch(r"-[- ]*", line)]
    columns = [m for line in lines[details + 1 : rules[0]] if (m := _VIZIER_COLUMN.match(line))]
    spans = [slice(*dashes.span()) for dashes in re.finditer("-+", lines[rules[0]])]
    rows = ["\t".join(column[1] for column in columns)]
    for line in lines[rules[1] + 1 :]:
        if line.startswith(("#Table", "#RESOURCE")):
            break
        if not line.startswith("#"):
            aligned = not any(line[span.stop : span.stop + 1].strip() for span in spans)
            rows.append(
                "\t".join([line[span].strip() for span in spans] if aligned else line.split())
            )
    table = read_plain("\n".join(rows))
    for column, described in zip(table.itercols(), columns, strict=True):
        column.unit = parse_unit(described[2] or "")
        column.description = described[3]
    table.meta["comments"] = [line.lstrip("# ") for line in lines[:details]]
    return table


def _read_arff(text: str) -> Table:
    """Weka's format: a list of names, then CSV with single quotes and comments after a %."""
    header, *rows = re.split(r"(?im)^[ \t]*@data\b.*", text, maxsplit=1)
    names = [name.strip("'\"") for name in _ARFF_NAME.findall(header)]
    if not names or not rows:
        raise InputError("the ARFF file lacks its @attribute or @data lines; fetch it again")
    body = re.sub("%.*", "", rows[0]).replace("'", '"')
    return read_plain(",".join(f'"{name}"' for name in names) + body)
