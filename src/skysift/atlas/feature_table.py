"""Plain tables of features: one source a row, one measurement a column."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError, note
from skysift.spectra.xp import exact_ids

if TYPE_CHECKING:
    from astropy.table import Column, Table

MAX_COLUMNS = 5000
ID_COLUMNS = ("id", "source_id", "name", "object_id", "objid", "designation")

_ERROR = re.compile(r"(.+)_(?:err|error)|e_(.+)")
_NO_MEASUREMENT = re.compile(
    r"|.*_id|.*objid|unnamed.*|(random_)?index|recno|is_test|ref_epoch"
    r"|_?(ra|de|decl?)_?(j2000|icrs|deg)?|_?(g|e|gal_|ecl_)(lon|lat)"
)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Sources × named measurements, NaN where missing, with errors that are zero where unknown."""

    names: tuple[str, ...]
    values: NDArray[Any]
    errors: NDArray[Any]
    id: NDArray[Any]
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        values, errors = self.values[rows], self.errors[rows]
        return replace(self, values=values, errors=errors, id=self.id[rows], columns=columns)

    @classmethod
    def from_array(cls, values: NDArray[Any]) -> Self:
        """Columns are named as in a table without a header, and rows are numbered from 0."""
        if values.ndim != 2 or values.size == 0 or values.dtype.kind not in "biuf":
            raise InputError(
                f"an array of {values.dtype} shaped {values.shape} is no table of features: "
                "give numbers, shaped (sources, features)"
            )
        _check_width(values.shape[1])
        names = tuple(f"col{number + 1}" for number in range(values.shape[1]))
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return cls(names, values, np.broadcast_to(0.0, values.shape), np.arange(len(values)))

    @classmethod
    def from_table(cls, table: Table) -> Self:
        """Every numeric column of a tidy table but ids, sky positions, labels and errors.

        `g_err`, `g_error` or `e_g` is the error of `g`.
        """
        from skysift.core.tables import find_column, numbers, strings
        from skysift.spectra.labels import SPELLINGS

        _check_width(len(table.colnames))
        text = {name: find_column(table, *SPELLINGS[name]) for name in ("label", "object_id")}
        named = (name for name in table.colnames if name.endswith("_name"))
        key = find_column(table, *ID_COLUMNS) or next(named, None)
        error_of = {
            match[1] or match[2]: name
            for name in table.colnames
            if (match := _ERROR.fullmatch(name)) and (match[1] or match[2]) in table.colnames
        }
        reserved = {key, *text.values(), *error_of.values()}
        if {"l", "b"} <= set(table.meta["written"].values()):  # Galactic; L and B are magnitudes
            reserved |= {"l", "b"}
        measured = {
            name: numbers(table[name])
            for name in table.colnames
            if name not in reserved and not _NO_MEASUREMENT.fullmatch(name)
            if table[name].ndim == 1
        }
        names = tuple(name for name in measured if _is_feature(table[name], measured[name]))
        if not names or len(table) == 0:
            raise InputError(
                f"no spectra and no numeric features in a table of {len(table)} rows with the "
                f"columns {', '.join(table.colnames[:8])}"
            )
        values = np.column_stack([measured[name] for name in names])
        errors = np.zeros_like(values)
        for position, name in enumerate(names):
            if name in error_of:
                errors[:, position] = np.nan_to_num(numbers(table[error_of[name]]), posinf=0)
        if key is None:
            ids = np.arange(len(table))
        else:
            is_whole = table[key].dtype.kind in "iuf" and not np.ma.is_masked(table[key])
            ids = exact_ids(np.asarray(table[key]) if is_whole else strings(table[key]))
        columns = {name: strings(table[found]) for name, found in text.items() if found}
        return cls(names, values, errors, ids, columns)


def is_one_spectrum(table: Table) -> bool:
    """Whether a tidy table's rows are the pixels of a spectrum, rather than sources."""
    from skysift.core.tables import find_column, numbers

    if len(table.colnames) < 2 or len(table) == 0:
        return False
    if table.meta.get("headerless"):
        first = numbers(table.columns[0])
        steps = np.diff(first)
        is_counter = first[0] in (0, 1) and np.all(steps == 1)
        is_ordered = np.all(steps > 0) or np.all(steps < 0)
        return bool(len(table.colnames) <= 4 and is_ordered and not is_counter)
    flux = find_column(table, "flux")
    if flux and (table[flux].ndim > 1 or table[flux].dtype.kind in "OU"):  # an array in each cell
        return True
    axis = re.compile(
        r"wave?(lengths?|obs)?(_(vac.*|air|nm|a|angstrom))?|wl|wvl|lam|lambda|loglam|spectral_axis"
    )
    return any(axis.fullmatch(name) for name in table.colnames)


def _is_feature(column: Column, values: NDArray[np.float64]) -> bool:
    """Tell numbers from text, refusing a column that is a good part of each."""
    from skysift.core.tables import strings

    if column.dtype.kind in "biuf":  # A delimiter at the end of each line leaves a nameless one.
        return bool(np.isfinite(values).any() or not re.fullmatch(r"col\d+", column.name))
    cells = strings(column)
    unread = cells[np.isnan(values) & (cells != "")]
    read = int(np.sum(~np.isnan(values)))
    if read <= len(unread) / 4:
        return False
    if len(unread):
        found = (
            f"{len(unread):,} cells of {column.name!r} are no numbers, such as {str(unread[0])!r}"
        )
        if len(unread) > read / 4:
            raise InputError(f"{found}: correct them, or remove the column")
        note(f"{found}: they count as missing")
    return True


def _check_width(count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(f"{count:,} columns is over the limit of {MAX_COLUMNS:,}: keep fewer")
