"""Catalogues of known pulsars: ATNF's psrcat.db, or any table with its column names."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from astropy import units
from astropy.table import Table

from skysift.core.errors import InputError, describe, note
from skysift.core.files import PathLike
from skysift.core.inputs import read_bytes
from skysift.core.tables import find_column, numbers, strings
from skysift.pulsars import sky
from skysift.pulsars.candidate import Array
from skysift.pulsars.catalogue import Catalogue
from skysift.pulsars.read.labels import as_table

_OBLIQUITY = math.radians(23.4392911)
_PSRCAT_KEYS = (
    *("psrj", "raj", "decj", "elong", "elat", "p0", "p1", "f0", "f1", "pepoch", "dm"),
    *("pb", "fb0", "a1", "ecc"),
)


def read_catalogue(given: PathLike | Table) -> Catalogue:
    """Read known pulsars. Each needs a name, a position, and a period or spin frequency."""
    name = "the catalogue" if isinstance(given, Table) else str(given)
    try:
        data = b"" if isinstance(given, Table) else read_bytes(Path(given))
        is_psrcat = b"\n@--" in data.replace(b"\r", b"\n") and b"PSRJ" in data
        return _catalogue(parse_psrcat(data) if is_psrcat else as_table(given))
    except (InputError, OSError) as error:
        raise InputError(f"{name}: {describe(error).removeprefix(f'{name}: ')}") from None


def parse_psrcat(data: bytes) -> Table:
    """Read psrcat.db as text: lines of ``KEY value ...``, with ``@`` after each pulsar."""
    records: list[dict[str, str]] = [{}]
    for line in data.decode("utf-8-sig", "replace").splitlines():
        words = line.split()
        if line.startswith("@"):
            records.append({})
        elif len(words) > 1:
            records[-1][words[0].lower()] = words[1][:64]
    records = [record for record in records if "psrj" in record]
    return Table({key: np.array([r.get(key, "") for r in records], str) for key in _PSRCAT_KEYS})


def _catalogue(table: Table) -> Catalogue:
    name = find_column(table, "psrj", "jname", "name", "psr", "pulsar", "id")
    if name is None:
        raise InputError("it has no column of names; call one psrj or name")
    with np.errstate(all="ignore"):
        period = _first(_values(table, "s", "p0", "period", "p"), _values(table, "ms", "period_ms"))
        frequency = _first(_values(table, "Hz", "f0"), 1 / period)
        derivative = _first(_values(table, "", "f1"), -_values(table, "", "p1") * frequency**2)
        orbit = _first(_values(table, "d", "pb") * 86400, 1 / _values(table, "Hz", "fb0"))
        eccentricity = np.nan_to_num(_values(table, "", "ecc"))
        speed = 2 * np.pi * _values(table, "", "a1") / orbit
        speed *= np.sqrt((1 + eccentricity) / (1 - eccentricity))
        directions = _directions(table)
    usable = (frequency > 0) & np.isfinite(frequency) & np.isfinite(directions).all(axis=1)
    if not usable.any():
        raise InputError(
            "no pulsar in it has both a position (raj and decj, or ra and dec in degrees) "
            "and a period (p0 in seconds, or f0 in Hz)"
        )
    if not usable.all():
        note(f"left out {np.sum(~usable):,} catalogued pulsars that lack a position or a period")
    return Catalogue(
        names=strings(table[name])[usable],
        directions=directions[usable],
        frequency=frequency[usable],
        frequency_derivative=derivative[usable],
        epoch=_values(table, "", "pepoch")[usable],
        dm=_values(table, "", "dm")[usable],
        orbital_speed=speed[usable],
    )


def _first(preferred: Array, otherwise: Array) -> Array:
    return np.where(np.isfinite(preferred), preferred, otherwise)


def _values(table: Table, unit: str, *names: str) -> Array:
    """Return the first of these columns, in `unit` if it states another; NaN if there is none."""
    name = find_column(table, *names)
    if name is None:
        return np.full(len(table), np.nan)
    stated = table[name].unit
    convertible = unit and stated is not None and stated.is_equivalent(unit)
    return numbers(table[name]) * float(stated.to(units.Unit(unit)) if convertible else 1)


def _angle(table: Table, per_unit: float, *names: str) -> Array:
    """Return degrees from the first of these columns: decimal degrees, or sexagesimal text."""
    name = find_column(table, *names)
    if name is None or table[name].dtype.kind not in "US":
        return _values(table, "deg", *names)
    written = np.array([sky.sexagesimal(text) for text in strings(table[name])])
    decimal = numbers(table[name])
    return per_unit * written if 2 * np.isnan(decimal).sum() > len(table) else decimal


def _directions(table: Table) -> Array:
    ra = _first(_values(table, "deg", "ra_deg", "rajd"), _angle(table, 15, "raj", "ra", "raj2000"))
    dec = _first(
        _values(table, "deg", "dec_deg", "decjd"), _angle(table, 1, "decj", "dec", "dej2000")
    )
    x, y, z = sky.unit_vectors(_values(table, "deg", "elong"), _values(table, "deg", "elat")).T
    cosine, sine = math.cos(_OBLIQUITY), math.sin(_OBLIQUITY)
    from_ecliptic = np.column_stack([x, cosine * y - sine * z, sine * y + cosine * z])
    return np.where(np.isfinite(ra + dec)[:, None], sky.unit_vectors(ra, dec), from_ecliptic)
