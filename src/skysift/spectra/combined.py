"""Gaia's COMBINED downloads, BP/RP or RVS: a FITS or VOTable file with a table for each source."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from astropy.table import Table

from skysift.core.errors import InputError
from skysift.core.inputs import read_bytes
from skysift.core.tables import TABLE_BYTES, read_table, standard

_EXTENSION = b"XTENSION="
_FITS_BLOCK = 2880
_TABLE_END = b"</TABLE>"
_TABLE_START = re.compile(rb"<TABLE[\s>]")
_SOURCE_PARAM = re.compile(
    rb"""<PARAM\b(?=[^<>]*["']source_?id["'])[^<>]*\bvalue=["'](\d+)""", re.IGNORECASE
)


def has_several_tables(path: Path) -> bool:
    """Whether a FITS file or VOTable goes on after its first table, judging without parsing it."""
    data = read_bytes(path, TABLE_BYTES)
    return data.count(_EXTENSION if data.startswith(b"SIMPLE  =") else _TABLE_END) > 1


def tables_in(path: Path) -> Iterator[Table]:
    """Return every table of a file. One that is of a single source has `meta["sourceid"]`."""
    data = read_bytes(path, TABLE_BYTES)
    if data.startswith(b"SIMPLE  ="):
        yield from _fits_tables(data)
    elif _TABLE_END in data and b"<VOTABLE" in data[:4096]:
        yield from _vo_tables(data)
    else:
        del data  # a large table is not held twice
        yield read_table(path)


def _fits_tables(data: bytes) -> Iterator[Table]:
    """Put each table alone after the file's primary header."""
    if len(data) % _FITS_BLOCK:
        raise InputError("the FITS file is damaged or cut short: download it again")
    starts = [at for at in range(0, len(data), _FITS_BLOCK) if data.startswith(_EXTENSION, at)]
    for start, stop in pairwise([*starts, len(data)]):
        if b"TABLE" in data[start : start + 20]:
            yield standard.read_fits(data[: starts[0]] + data[start:stop])


def _vo_tables(data: bytes) -> Iterator[Table]:
    """Put each table alone between the file's opening and its close."""
    *parts, close = data.split(_TABLE_END)
    opening = _TABLE_START.split(parts[0], maxsplit=1)[0]
    for part in parts:
        if (start := _TABLE_START.search(part)) is None:
            raise InputError("the VOTable is damaged: download it again")
        table = standard.read_votable(opening + part[start.start() :] + _TABLE_END + close)
        if named := _SOURCE_PARAM.search(part):  # Astropy's tables leave out the parameters
            table.meta["sourceid"] = named[1].decode()
        yield table
