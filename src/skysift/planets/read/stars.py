"""Read a table of velocities into one series for each of its stars."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.core.errors import Failure, InputError
from skysift.core.tables import find_column, numbers, read_table, strings, tidy
from skysift.planets.read.columns import Columns, find_columns, written
from skysift.planets.read.header import Header
from skysift.planets.read.instruments import split_at_upgrades
from skysift.planets.read.names import INDEX_NAMES, velocity_unit
from skysift.planets.read.options import ReadOptions
from skysift.planets.read.times import Times, is_clock, read_times
from skysift.planets.read.velocities import Evidence, to_metres_per_second, without_sentinels
from skysift.planets.series import Floats, Series

Source: TypeAlias = str | os.PathLike[str] | Table | Any
"""A path, an Astropy table, a data frame, or a mapping of names to columns."""

Codes = NDArray[np.intp]

_MAX_SHARE_UNREADABLE = 0.1  # beyond it, a column is written in a way that we would misread


@dataclass(frozen=True)
class Velocities:
    """The stars of one table, sorted by name: at least one to search, and any that cannot be."""

    series: tuple[Series, ...]
    failures: tuple[Failure, ...] = ()


def read_velocities(
    source: Source, options: ReadOptions | None = None, *, partial: bool = False
) -> Velocities:
    """Read a file or a table of radial velocities, of one star or many.

    Parameters
    ----------
    source
        A path, an Astropy table, a data frame, or a mapping of names to columns.
    partial
        The table holds only some of its star's points, so they may be few.

    Raises
    ------
    InputError
        If no star can be searched. The message gives the path, the cause and the remedy.
    """
    if isinstance(source, str | os.PathLike):
        path, table = os.fspath(source), read_table(source)
    else:
        path, table = "", _as_table(source)
    try:
        return _read_stars(table, path, options or ReadOptions(), partial)
    except InputError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from error


def _as_table(source: Any) -> Table:
    try:
        if hasattr(source, "reset_index"):
            named_index = any(name is not None for name in source.index.names)
            frame = source.reset_index() if named_index else source
            return tidy(Table({str(name): _frame_column(frame[name]) for name in frame.columns}))
        table = Table(_broadcast(source) if isinstance(source, Mapping) else source)
    except (TypeError, ValueError) as error:
        raise InputError(f"not a table of velocities ({error}); give a path or a table") from error
    table.meta = dict(table.meta)
    if isinstance(source, np.ndarray) and source.dtype.names is None:
        table.meta["headerless"] = True
    return tidy(table)


def _broadcast(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Let one error, or one instrument, stand for all rows."""
    shapes = {name: np.shape(column)[:1] for name, column in columns.items()}
    rows = max(shapes.values(), default=())
    return {
        name: column if shapes[name] else np.broadcast_to(column, rows, subok=True)
        for name, column in columns.items()
    }


def _frame_column(column: Any) -> NDArray[Any]:
    if column.dtype.kind == "M":  # times with a zone come out in UTC
        return np.asarray(column.to_numpy(dtype="datetime64[ns]"))
    return np.asarray(column)


def _read_stars(table: Table, path: str, options: ReadOptions, partial: bool) -> Velocities:
    if not len(table):
        raise InputError("no usable rows: there is only a header; give a file with measurements")
    header = Header.of(table, path)
    columns = find_columns(table, options.named_columns())
    roles = columns.roles
    notes = _column_notes(table, columns)

    stars, star_code = _labels(table, roles.get("star"), header.star)
    default_instrument = columns.spectrograph or header.instrument
    instruments, instrument_code = _labels(table, roles.get("instrument"), default_instrument)
    indices = {name: _index(name, table[roles[name]]) for name in INDEX_NAMES if name in roles}
    times = _times(table, roles["time"], header, options)
    group = np.unique(star_code * len(instruments) + instrument_code, return_inverse=True)[1]
    rv, rv_err, unit_note = _velocities(table, roles, group, header, options)
    notes += [unit_note, times.note]
    passed = _passed_quality_control(table)
    masses = numbers(table[roles["stellar_mass"]]) if "stellar_mass" in roles else None
    setups = [strings(table[column]) for column in columns.setups]

    series, failures = [], []
    order = np.argsort(star_code, kind="stable")
    rows_of_stars = np.split(order, np.cumsum(np.bincount(star_code))[:-1])
    for star, listed in zip(stars.tolist(), rows_of_stars, strict=True):
        rows = listed[passed[listed]]
        rejected = (
            f"dropped {len(listed) - len(rows)} of {len(listed)} rows: failed quality control"
        )
        try:
            if not star:
                raise InputError(f"{len(listed)} rows name no star; fill in their star column")
            one = Series.from_arrays(
                times.days[rows],
                rv[rows],
                rv_err[rows],
                instrument=_with_setups(instruments[instrument_code[rows]], setups, rows),
                indices={name: values[rows] for name, values in indices.items()},
                star=star,
                stellar_mass=None if masses is None else _mass(masses[rows]),
                notes=notes if len(rows) == len(listed) else [*notes, rejected],
                time_offset=times.offset,
                source=path,
                partial=partial,
            )
            series.append(split_at_upgrades(one))
        except InputError as error:
            failures.append(Failure(star or "(no name)", path, str(error)))
    if not series:
        first = failures[0]
        many = f"none of its {len(failures)} stars can be searched; {first.id}: "
        raise InputError((many if len(failures) > 1 else "") + first.cause)
    return Velocities(tuple(series), tuple(failures))


def _column_notes(table: Table, columns: Columns) -> list[str]:
    def shown(column: str) -> str:
        if table.meta.get("headerless"):
            return f"column {table.colnames.index(column) + 1}"
        return written(table, column)

    first = ("time", "rv", "rv_err")
    roles = [*first, *(role for role in columns.roles if role not in first)]
    notes = ["columns: " + ", ".join(f"{role} = {shown(columns.roles[role])}" for role in roles)]
    if columns.passed_over:
        others = ", ".join(map(shown, columns.passed_over[:4]))
        notes.append(f"other velocities, for --columns rv=NAME: {others}")
    if skipped := table.meta.get("skipped"):
        notes.append(f"skipped {skipped} lines of text among the rows")
    return notes


def _labels(table: Table, column: str | None, default: str) -> tuple[NDArray[np.str_], Codes]:
    """Return the distinct labels, whatever their case and spaces, and each row's number."""
    if column is None:
        return np.array([default]), np.zeros(len(table), dtype=np.intp)
    cells = strings(table[column]).tolist()
    tidied = {cell: _tidy_label(cell, table[column].dtype.kind) for cell in sorted(set(cells))}
    spellings: dict[str, str] = {}
    for cell, label in tidied.items():
        tidied[cell] = spellings.setdefault("".join(label.lower().split()), label)
    labels = sorted(spellings.values())
    if labels == [""]:
        return _labels(table, None, default)
    positions = {label: code for code, label in enumerate(labels)}
    codes = {cell: positions[label] for cell, label in tidied.items()}
    return np.array(labels), np.array([codes[cell] for cell in cells], dtype=np.intp)


def _tidy_label(cell: str, kind: str) -> str:
    if cell in ("nan", "None", "<NA>") and kind != "U":
        return ""
    return re.sub(r"""^b?(['"])(.*)\1$""", r"\2", cell.removesuffix(".0") if kind == "f" else cell)


def _with_setups(
    labels: NDArray[np.str_], setups: list[NDArray[np.str_]], rows: Codes
) -> NDArray[np.str_]:
    """Lengthen the label of an instrument that was used in several modes or reductions."""
    for setup in setups:
        own = setup[rows]
        pairs = sorted(set(zip(labels.tolist(), own.tolist(), strict=True)))
        shared = [a[0] for a, b in pairwise(pairs) if a[0] == b[0]]
        longer = np.char.strip(np.char.add(np.char.add(labels, " "), own))
        labels = np.where(np.isin(labels, shared), longer, labels) if shared else labels
    return labels


def _description(table: Table, column: str) -> str:
    info = table[column].info
    return f"{written(table, column)} {getattr(info, 'description', None) or ''}"


def _times(table: Table, column: str, header: Header, options: ReadOptions) -> Times:
    clock = find_column(table, "ut", "utc", "time", "ut_time", "time_obs")
    if table.meta.get("headerless"):
        clock = next(iter(table.colnames[table.colnames.index(column) + 1 :]), None)
    times = read_times(
        table[column],
        _description(table, column),
        header.time_remarks,
        options.time_offset,
        table[clock] if clock and clock != column and is_clock(table[clock]) else None,
    )
    _check_readable(table, column, times.days)
    return times


def _velocities(
    table: Table, roles: dict[str, str], group: Codes, header: Header, options: ReadOptions
) -> tuple[Floats, Floats, str]:
    values, stated = [], []
    for column in (roles["rv"], roles["rv_err"]):
        cells, unit = numbers(table[column]), getattr(table[column], "unit", None)
        _check_readable(table, column, cells)
        named = velocity_unit(str(unit))
        if named is None and unit is not None and unit.is_equivalent("m/s") and not options.rv_unit:
            cells, named = cells * unit.to("m/s"), "m/s"
        values.append(cells)
        stated.append(named or velocity_unit(_description(table, column)))
    widths = numbers(table[roles["fwhm"]]) if "fwhm" in roles else np.empty(0)
    widths = widths[widths > 0]
    evidence = Evidence(
        rv=stated[0] or header.unit,
        rv_err=stated[1],
        hint=velocity_unit(header.stem),
        fwhm=float(np.median(widths)) if len(widths) else np.nan,
        has_indices=any(name in roles for name in INDEX_NAMES),
    )
    asked = velocity_unit(str(options.rv_unit))
    return to_metres_per_second(*without_sentinels(*values), group, evidence, asked)


def _check_readable(table: Table, column: str, values: Floats) -> None:
    """Refuse a column with many figures that are no numbers: losing them would bias the rest."""
    if getattr(table[column], "dtype", np.dtype(float)).kind not in "USO":
        return
    lost = [cell for cell in strings(table[column])[np.isnan(values)] if re.search(r"\d", cell)]
    if len(lost) > max(1, _MAX_SHARE_UNREADABLE * len(values)):
        raise InputError(
            f"{len(lost)} cells of column {written(table, column)}, such as {lost[0][:30]!r}, "
            "are not plain numbers; write them like -12.5"
        )


def _passed_quality_control(table: Table) -> NDArray[np.bool_]:
    """DACE exports keep the exposures that the pipeline rejected, and mark them."""
    column = find_column(table, "drs_qc")
    if column is None or len(table[column].shape) != 1:
        return np.ones(len(table), dtype=bool)
    return ~np.isin(np.char.lower(strings(table[column])), ["false", "0", "0.0"])


def _index(name: str, column: Any) -> Floats:
    values = numbers(column)
    if name == "log_rhk":  # some tables give R'HK itself
        linear = (values > 0) & (values < 1e-2)
        values[linear] = np.log10(values[linear])
    return values


def _mass(values: Floats) -> float | None:
    """Solar masses, if the column holds anything that a star could weigh."""
    plausible = values[(values > 0.01) & (values < 200)]
    return float(np.median(plausible)) if len(plausible) else None
