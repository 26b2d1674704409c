"""Which spectra are of one object, and which objects a catalogue already has."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from astropy.table import Column, MaskedColumn, Table
from numpy.typing import NDArray

from skysift.core.errors import InputError, note
from skysift.core.files import PathLike

SAME_OBJECT = 2.0
"""Arcseconds within which two spectra are of one object."""

_ARCSECOND = np.pi / 648_000
_ANGLE = re.compile(r"[-+−]? ?\d[\d.,:hdms°'\"′″ ]*")
_RA = ("ra", "raj2000", "ra_icrs", "radeg", "ra_deg", "right_ascension", "alpha")
_DEC = (
    "dec",
    "decl",
    "dej2000",
    "decj2000",
    "de_icrs",
    "dec_icrs",
    "dedeg",
    "decdeg",
    "de",
    "delta",
)
_NAME = ("name", "iau_name", "main_id", "designation", "id", "source_id", "object_id", "object")


def directions(ra: NDArray[Any], dec: NDArray[Any]) -> NDArray[np.float64]:
    """Return unit vectors; NaN where a position is missing, or is a placeholder such as (0, 0)."""
    ra, dec = np.ma.filled(ra, np.nan), np.ma.filled(dec, np.nan)
    valid = (np.abs(ra) <= 360) & (np.abs(dec) <= 90) & ((ra != 0) | (dec != 0))
    lon, lat = np.radians(np.where(valid, [ra, dec], np.nan), dtype=np.float64)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Known objects: their names, and unit vectors towards them."""

    names: NDArray[np.str_]
    directions: NDArray[np.float64]

    @classmethod
    def read(cls, given: PathLike | Table) -> Self:
        """Read any table with positions, in degrees or as sexagesimal text."""
        from skysift.core.tables import find_column, read_table, strings, tidy

        in_memory = isinstance(given, Table)
        table = tidy(Table(given, copy=False)) if in_memory else read_table(given)
        origin = "the catalogue" if in_memory else str(given)
        ra, dec, name = (find_column(table, *names) for names in (_RA, _DEC, _NAME))
        if ra is None or dec is None:
            raise InputError(
                f"{origin}: no positions among the columns {', '.join(table.colnames[:10])}: "
                "name two of them 'ra' and 'dec'"
            )
        vectors = directions(_degrees(table[ra], 15), _degrees(table[dec], 1))
        names = strings(table[name]) if name else np.full(len(table), "")
        names = np.where(names == "", [f"row {n + 1}" for n in range(len(table))], names)
        placed = np.isfinite(vectors[:, 0])
        if not placed.any():
            raise InputError(
                f"{origin}: no row has a position: give degrees, or hh:mm:ss ±dd:mm:ss"
            )
        if not placed.all():
            note(f"{origin}: {np.sum(~placed):,} rows have no position, and match nothing")
        return cls(names[placed], vectors[placed])

    @property
    def hash(self) -> str:
        """A digest of the content."""
        return hashlib.sha256(self.names.tobytes() + self.directions.tobytes()).hexdigest()[:16]


def _degrees(column: Column, degrees_per_unit: int) -> NDArray[np.float64]:
    """Return a column of angles in degrees. Sexagesimal text starts in `degrees_per_unit`."""
    from skysift.core.tables import numbers, strings

    if column.dtype.kind in "fiu":
        per_unit = {"rad": 180 / np.pi, "hourangle": 15, "h": 15}.get(str(column.unit), 1)
        return np.asarray(numbers(column) * per_unit)
    angles = []
    for text in strings(column).tolist():
        parts = [part.replace(",", ".") for part in re.findall(r"\d+(?:[.,]\d*)?", text)][:3]
        size = sum(float(part) / 60**place for place, part in enumerate(parts)) if parts else np.nan
        if parts and not _ANGLE.fullmatch(text):
            raise InputError(
                f"the catalogue's {column.name} {text!r} is no angle: give degrees, "
                "or hh:mm:ss and ±dd:mm:ss"
            )
        sign = -1 if text.startswith(("-", "\N{MINUS SIGN}")) else 1
        angles.append(sign * size * (degrees_per_unit if len(parts) > 1 else 1))
    return np.array(angles)


def identify(spectra: Table, catalogue: Catalogue | None, radius: float) -> Table:
    """Return the columns `group` and `repeats`, and with a catalogue those of its match.

    `spectra` has `object_id`, `ra` and `dec`; `radius` is in arcseconds.
    """
    vectors = directions(np.asarray(spectra["ra"]), np.asarray(spectra["dec"]))
    group = group_repeats(np.asarray(spectra["object_id"]), vectors)
    found = Table()
    found["group"] = Column(group + 1, description="The same for all spectra of one object")
    found["repeats"] = Column(np.bincount(group)[group], description="Spectra of this object")
    if catalogue is None:
        return found

    from scipy.spatial import KDTree

    placed = np.isfinite(vectors[:, 0])
    distance, nearest = np.full(len(group), np.inf), np.zeros(len(group), dtype=np.intp)
    distance[placed], nearest[placed] = KDTree(catalogue.directions).query(vectors[placed])
    known = distance <= radius * _ARCSECOND
    found["status"] = np.select([known, placed], ["known", "new"], "no_position")
    found["known_as"] = np.where(known, catalogue.names[nearest], "")
    found["separation"] = MaskedColumn(
        distance / _ARCSECOND, mask=~known, unit="arcsec", format=".1f"
    )
    return found


def group_repeats(names: NDArray[np.str_], vectors: NDArray[np.float64]) -> NDArray[np.intp]:
    """Number the objects from 0. Spectra share one if they share a name, or lie within 2″."""
    named, placed = np.flatnonzero(names != ""), np.flatnonzero(np.isfinite(vectors[:, 0]))
    if len(named) < 2 and len(placed) < 2:
        return np.arange(len(names))

    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    _, first, same = np.unique(names[named], return_index=True, return_inverse=True)
    links = [np.stack([named, named[first[same]]])]
    # Identical positions are linked to their first, so that they cannot make countless pairs.
    distinct, first, same = np.unique(
        vectors[placed], axis=0, return_index=True, return_inverse=True
    )
    links.append(np.stack([placed, placed[first[same]]]))
    close = KDTree(distinct).query_pairs(SAME_OBJECT * _ARCSECOND, output_type="ndarray")
    links.append(placed[first[close.T]])
    one, other = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(one), dtype=bool), (one, other)), shape=(len(names),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def objects_of(columns: Mapping[str, NDArray[Any]], count: int) -> dict[str, NDArray[Any]]:
    """Return `object_id`, `ra` and `dec` from the columns of some spectra, blank if unknown."""
    names = columns.get("object_id", columns.get("star", np.full(count, ""))).astype(np.str_)
    found = {"object_id": np.where(names == "nan", "", names)}
    for key in ("ra", "dec"):
        usable = key in columns and columns[key].dtype.kind in "fiu"
        found[key] = columns[key].astype(np.float64) if usable else np.full(count, np.nan)
    return found
