"""Decide which column of a table holds what."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from astropy.table import Table

from skysift.core.errors import InputError
from skysift.core.tables import find_column, numbers, strings
from skysift.planets.read import names
from skysift.planets.read.instruments import spectrograph_in
from skysift.planets.read.names import Name
from skysift.planets.read.times import holds_times

Roles = dict[str, str]
"""The column for each of ``time``, ``rv``, ``rv_err``, ``star``, ``s_index`` and so on."""

_REQUIRED = {"time": "times", "rv": "velocities", "rv_err": "velocity errors"}
_REMEDY = "name the columns with --columns TIME,RV,ERROR"
_MAX_INSTRUMENT_CODE = 20
_ROWS_PER_LABEL = 3  # with fewer, a column names exposures and not stars or instruments


@dataclass(frozen=True)
class Columns:
    """The columns to read.

    Attributes
    ----------
    roles
        The column for each role.
    setups
        Columns that tell zero points apart within an instrument.
    passed_over
        Other columns of velocities.
    spectrograph
        The spectrograph that the layout itself reveals.
    """

    roles: Roles
    setups: tuple[str, ...] = ()
    passed_over: tuple[str, ...] = ()
    spectrograph: str | None = None


def written(table: Table, column: str) -> str:
    """Return a column's name as the file spells it."""
    return str(table.meta["written"].get(column, column))


def find_columns(table: Table, asked: dict[str, str]) -> Columns:
    """Recognise the columns, except those that the user has named in `asked`."""
    ignored = {role for role, column in asked.items() if column.lower() == "none"}
    roles = {role: _asked_column(table, asked[role]) for role in asked if role not in ignored}
    free = {
        column: names.parse_name(written(table, column))
        for column in table.colnames
        if column not in roles.values() and len(table[column].shape) == 1
    }
    found = (
        _by_position(table, roles)
        if _is_unnamed(table, free, roles)
        else _by_name(table, free, roles)
    )
    roles = {role: column for role, column in found.roles.items() if role not in ignored}
    for role, what in _REQUIRED.items():
        if role not in roles:
            raise InputError(f"no column of {what} among {_listing(table)}; {_REMEDY}")
    if len({roles[role] for role in _REQUIRED}) < len(_REQUIRED):
        raise InputError(f"one column cannot hold two of time, velocity and error; {_REMEDY}")
    setups = () if "instrument" in asked else found.setups
    return Columns(roles, setups, found.passed_over, found.spectrograph)


def _asked_column(table: Table, asked: str) -> str:
    spelled = next((c for c in table.colnames if written(table, c) == asked), None)
    column = spelled or find_column(table, asked)
    if column is None and asked.isdecimal() and 1 <= int(asked[:9]) <= len(table.colnames):
        column = table.colnames[int(asked) - 1]
    if column is None or len(table[column].shape) != 1:
        raise InputError(
            f"no column {asked!r} among {_listing(table)}; give --columns one of these, "
            "or its number from 1"
        )
    return column


def _listing(table: Table) -> str:
    if table.meta.get("headerless"):
        return f"its {len(table.colnames)} unnamed columns"
    shown = [written(table, column)[:30] for column in table.colnames[:12]]
    return ", ".join(shown) + (", ..." if len(table.colnames) > len(shown) else "")


def _is_unnamed(table: Table, free: dict[str, Name], roles: Roles) -> bool:
    """Whether there is no header, or only a comment that has as many words as there are columns."""
    if table.meta.get("headerless"):
        return True
    first = next(iter(free.values()), None)
    return (
        bool(table.meta.get("commented_header"))
        and not roles
        and first is not None
        and names.time_rank(first) is None
        and not any(names.is_error(name) or names.is_bare_error(name) for name in free.values())
    )


def _by_name(table: Table, free: dict[str, Name], asked: Roles) -> Columns:
    roles = dict(asked)
    if "time" not in roles:
        ranks = {c: rank for c, name in free.items() if (rank := names.time_rank(name)) is not None}
        usable = [c for c in sorted(ranks, key=ranks.__getitem__) if holds_times(table[c])]
        if usable or ranks:
            roles["time"] = (usable or list(ranks))[0]
    passed_over: list[str] = []
    if "rv" not in roles and (velocities := _velocities(table, free)):
        roles["rv"], *passed_over = velocities
    if "rv" in roles and "rv_err" not in roles and (error := _error_of(table, free, roles["rv"])):
        roles["rv_err"] = error
    free = {column: name for column, name in free.items() if column not in roles.values()}

    def first(pattern: str, *, repeating: bool = False) -> str | None:
        matching = (column for column, name in free.items() if name.matches(pattern))
        return next((c for c in matching if not repeating or _repeats(table, c)), None)

    optional = {
        "star": first(names.STAR_NAMES) or first(names.POSSIBLE_STAR_NAMES, repeating=True),
        "instrument": next(filter(None, map(first, names.INSTRUMENT_NAMES)), None)
        or first(names.POSSIBLE_INSTRUMENT_NAMES, repeating=True),
        "stellar_mass": first(names.MASS_NAMES),
        **{index: first(pattern) for index, pattern in names.INDEX_NAMES.items()},
    }
    roles = {role: column for role, column in optional.items() if column} | roles
    setups = [c for c in free if free[c].matches(names.SETUP_NAMES) and c not in roles.values()]
    # Only the HARPS RVBank calls its velocities so.
    from_bank = "rv" in roles and "rvmlc" in names.parse_name(roles["rv"]).key
    passed_over = [column for column in passed_over if column not in roles.values()]
    return Columns(roles, tuple(setups), tuple(passed_over), "HARPS" if from_bank else None)


def _velocities(table: Table, free: dict[str, Name]) -> list[str]:
    """Return the columns of velocities, best first."""
    ranks = {c: rank for c, name in free.items() if (rank := names.velocity_rank(name))}
    ranked = sorted(ranks, key=ranks.__getitem__)[:8]
    filled = {column: np.isfinite(numbers(table[column])).sum() for column in ranked}
    ranked = [column for column in ranked if 2 * filled[column] >= max(filled.values())]
    if len(ranked) > 1 and ranks[ranked[0]] == ranks[ranked[1]]:
        tied = [column for column in ranked if ranks[column] == ranks[ranked[0]]]
        paired = [c for c in tied if any(names.is_error_of(n, free[c]) for n in free.values())]
        if len(paired) != 1:
            choices = " and ".join(written(table, column) for column in (paired or tied)[:4])
            raise InputError(f"{choices} could each be the velocity; choose with --columns rv=NAME")
        ranked.sort(key=lambda column: column != paired[0])
    return ranked


def _error_of(table: Table, free: dict[str, Name], velocity: str) -> str | None:
    """Find the velocity's own error, else one of velocity, else the next bare error."""
    name = names.parse_name(written(table, velocity))
    position = table.colnames.index(velocity)
    nearest = [c for c in table.colnames[position + 1 :] + table.colnames[:position] if c in free]
    found = (
        [column for column in nearest if names.is_error_of(free[column], name)]
        or [column for column in nearest if names.is_velocity_error(free[column])]
        or [column for column in nearest if names.is_bare_error(free[column])]
    )
    return str(found[0]) if found else None


def _repeats(table: Table, column: str) -> bool:
    values = table[column]
    if values.dtype.kind == "f" and (np.nan_to_num(numbers(values), posinf=0, neginf=0) % 1).any():
        return False
    return len(np.unique(strings(values))) * _ROWS_PER_LABEL <= len(table)


def _names_spectrographs(table: Table, column: str) -> bool:
    return any(map(spectrograph_in, np.unique(strings(table[column]))[:20].tolist()))


def _by_position(table: Table, asked: Roles) -> Columns:
    """Time, velocity and error in that order, after any star name or row number."""
    columns = [c for c in table.colnames if not np.ma.getmaskarray(table[c]).all()]
    timelike = [column for column in columns if holds_times(table[column])]
    dated = [c for c in timelike if (np.abs(numbers(table[c]) - 2.45e6) < 5e4).mean() > 0.5]
    if len(timelike) > 3 and _counts_rows(table, timelike[0]):
        timelike = timelike[1:]
    time = asked.get("time") or next(iter(dated or timelike), None)
    if time is None or time not in columns:
        return Columns(asked)
    before, after = columns[: columns.index(time)], columns[columns.index(time) + 1 :]
    measured = [column for column in after if column in timelike][:2]
    roles = dict(zip(_REQUIRED, [time, *measured], strict=False))
    leading = [column for column in before if _repeats(table, column)]
    named_first = bool(leading) and _names_spectrographs(table, leading[0])
    roles |= zip(
        ("instrument", "star") if named_first else ("star", "instrument"), leading, strict=False
    )
    extra = after[after.index(measured[-1]) + 1 :] if measured else []
    spectrograph = None
    if _is_hires_catalogue(table, extra):
        roles |= {"s_index": extra[0], "halpha": extra[1]}
        spectrograph = "HIRES"
    elif labels := [c for c in extra if not holds_times(table[c]) and _repeats(table, c)]:
        roles["instrument"] = labels[0]
    elif 0 < len(extra) <= 3 and all(_holds_codes(table, column) for column in extra):
        # One column of codes is the instrument. PyORBIT has more: jitter, then offset.
        roles["instrument"] = extra[:2][-1]
    roles = {role: column for role, column in roles.items() if column not in asked.values()}
    return Columns(roles | asked, spectrograph=spectrograph)


def _counts_rows(table: Table, column: str) -> bool:
    values = np.sort(numbers(table[column]))
    return bool(values[0] in (0, 1) and (np.diff(values) == 1).all())


def _holds_codes(table: Table, column: str) -> bool:
    codes = numbers(table[column])
    return bool(np.isin(codes, np.arange(-1, _MAX_INSTRUMENT_CODE)).all()) and _repeats(
        table, column
    )


def _is_hires_catalogue(table: Table, extra: list[str]) -> bool:
    """Recognise Butler et al. (2017): S index, H-alpha index, photon counts, exposure time."""
    if len(extra) != 4:
        return False
    s_index, halpha, counts, exposure = (numbers(table[column]) for column in extra)
    return bool(
        (np.abs(s_index) < 200).mean() > 0.9
        and (np.abs(halpha) <= 1).mean() > 0.9
        and ((counts == np.round(counts)) & (counts > 100)).mean() > 0.8
        and ((exposure == np.round(exposure)) & (exposure > 0)).mean() > 0.9
    )
