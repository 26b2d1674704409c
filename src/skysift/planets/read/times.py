"""Turn a column of times into days, and into Julian dates where its origin shows."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from astropy import units

from skysift.core.errors import InputError
from skysift.core.tables import numbers, strings
from skysift.planets.series import Floats, plain_numbers

_FIRST_JD, _LAST_JD = 2_400_000, 2_500_000
_FIRST_SPECTROGRAM = 2_410_000  # 1886
_UNIX_EPOCH_JD = 2440587.5
_NAMED_ORIGINS = {"btjd|tbjd": 2_457_000.0, "bkjd": 2_454_833.0, "mjd|modified j": 2_400_000.5}
_OFFSET = r"(2[, ]?4\d\d[, ]?\d{3}(?:\.\d+)?|2\.4\d*e\+?0?6)(?!\d)"
_OFFSET_IN_NAME = re.compile(_OFFSET)
_OFFSET_IN_COMMENT = re.compile(rf"(?:jd|date|time)[\w() ]{{0,8}}(?:[-−–]|minus)\s*{_OFFSET}")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]m)?\s*(?:z|utc?|([-+]\d\d):?(\d\d)?)?"
_DATE = re.compile(
    rf"(\d{{1,4}}|[a-z]{{3,9}})[-/. ]+(\d\d?|[a-z]{{3,9}})[-/., ]+(\d{{1,4}})(\.\d+)?"
    rf"(?:[t_ ]+{_CLOCK})?"
)


@dataclass(frozen=True)
class Times:
    """Days, the offset that made them Julian dates (None if unknown), and how that was decided."""

    days: Floats
    offset: float | None
    note: str


def holds_times(column: Any) -> bool:
    """Whether most cells are numbers or dates."""
    if _is_datetime(column):
        return True
    return 2 * np.isfinite(numbers(column[:50])).sum() > len(column[:50]) or _holds_dates(column)


def is_clock(column: Any) -> bool:
    """Whether a column holds times of day."""
    return np.asarray(column).dtype.kind in "USO" and all(
        re.fullmatch(_CLOCK, cell.lower()) for cell in strings(column[:20])
    )


def read_times(
    column: Any, label: str, comments: list[str], offset: float | None, clock: Any = None
) -> Times:
    """Read a column of times.

    Parameters
    ----------
    label
        The column's name and description.
    comments
        The lines above the table.
    offset
        The days to add, if the user gives them.
    clock
        A column with the time of day, if `column` holds only dates.
    """
    if _is_datetime(column):
        return Times(plain_numbers(column, "times"), 0.0, "times converted to Julian dates")
    if _holds_dates(column):
        cells = strings(column)
        if clock is not None:
            cells = np.char.add(np.char.add(cells, " "), strings(clock))
        note = "calendar dates, taken as UTC, converted to Julian dates; no barycentric correction"
        return Times(_julian_dates(cells.tolist()), 0.0, note)

    days = numbers(column)
    days[~(np.abs(days) < 1e15)] = np.nan
    if np.isnan(days).all():
        return Times(days, None, "no times")
    unit = getattr(column, "unit", None)
    in_years = unit == units.yr or re.match(r"years?\b", label.lower())
    if in_years and 1880 < np.nanmedian(days) < 2100:
        return Times(2451545.0 + (days - 2000) * 365.25, 0.0, "years converted to Julian dates")
    if isinstance(unit, units.UnitBase) and unit.is_equivalent(units.day):
        days *= unit.to(units.day)
    typical = float(np.nanmedian(days))
    if typical > 30_000:
        days[(days <= 0) | (days == 9_999_999)] = np.nan  # written for "no time"
    if _FIRST_JD < typical < _LAST_JD:
        unused = ", so --time-offset is not added" if offset else ""
        return Times(days, 0.0, f"times are full Julian dates{unused}")
    offset, reason = (
        (offset, "--time-offset") if offset is not None else _origin(days, label, comments)
    )
    if offset is None or not _FIRST_JD < typical + offset < _LAST_JD:
        note = "time origin unknown: times stay as they are; --time-offset makes them Julian dates"
        if offset:
            note = f"added {offset:.10g} to the times, but that does not make them Julian dates"
        return Times(days + (offset or 0.0), None, note)
    return Times(days + offset, offset, f"added {offset:.10g} to the times ({reason})")


def _origin(days: Floats, label: str, comments: list[str]) -> tuple[float | None, str]:
    """Return the offset that the file states, else the only usual one that fits its values."""
    label, remarks = label.lower(), " ".join(comments).lower()
    stated = [(_number(text), "the column says so") for text in _OFFSET_IN_NAME.findall(label)]
    stated += [(o, "the column says so") for n, o in _NAMED_ORIGINS.items() if re.search(n, label)]
    if len(offsets := {_number(text) for text in _OFFSET_IN_COMMENT.findall(remarks)}) == 1:
        stated.append((offsets.pop(), "the header says so"))
    if not re.search("jd", label):
        named = [o for n, o in _NAMED_ORIGINS.items() if re.search(rf"\b(?:{n})", remarks)]
        stated += [(offset, "the header says so") for offset in named if len(named) == 1]
    typical = np.nanmedian(days)
    for offset, reason in stated:
        if _FIRST_SPECTROGRAM < typical + offset < _LAST_JD:
            return offset, reason

    first, last = np.nanmin(days), np.nanmax(days)
    julian = re.search("jd|julian", label)
    # A spreadsheet's serial dates stay below 47,500 until 2030.
    if 40_000 < typical < 70_000 and (julian or last > 47_500):
        doubt = "" if julian else "; for MJD give --time-offset 2400000.5"
        return 2_400_000.0, f"reduced Julian dates, by their values{doubt}"
    # Below 5,000, the origins of Kepler and TESS fit as well.
    if 5_000 < first < 10_000 and last < 12_000:
        return 2_450_000.0, "assumed from their values; --time-offset overrides"
    if first > 6_000 and 12_000 < last < 22_000:
        return 2_440_000.0, "assumed from their values; --time-offset overrides"
    return None, ""


def _number(text: str) -> float:
    return float(re.sub("[, ]", "", text))


def _is_datetime(column: Any) -> bool:
    return hasattr(column, "jd") or np.asarray(column).dtype.kind == "M"


def _holds_dates(column: Any) -> bool:
    if np.asarray(column).dtype.kind not in "USO":
        return False
    cells = [cell.lower() for cell in strings(column[:50]) if cell]
    return 2 * sum(_DATE.fullmatch(cell) is not None for cell in cells) > len(cells)


def _julian_dates(cells: list[str]) -> Floats:
    """Calendar dates, with the day and month in whichever order all of them allow."""
    matches = [_DATE.fullmatch(cell.strip().lower()) for cell in cells]
    day_first, month_first = (
        np.array([_julian_date(match, day_first=order) for match in matches])
        for order in (True, False)
    )
    lead = np.isfinite(day_first).sum() - np.isfinite(month_first).sum()
    if lead == 0 and not np.array_equal(day_first, month_first, equal_nan=True):
        example = cells[int(np.argmax(np.isfinite(day_first) & (day_first != month_first)))]
        raise InputError(
            f"the date {example} could be day first or month first; write dates as YYYY-MM-DD"
        )
    return day_first if lead > 0 else month_first


def _julian_date(match: re.Match[str] | None, *, day_first: bool) -> float:
    if match is None:
        return np.nan
    first, second, third, fraction, hour, minute, seconds, half, zone, zone_minutes = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or not (day_first or second.isalpha()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    try:
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        date = datetime(int(year), number, int(day), tzinfo=UTC)
    except ValueError:
        return np.nan
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    if zone:
        hours -= int(zone)
    minutes = int(minute or 0) - (int(zone[0] + zone_minutes) if zone_minutes else 0)
    clock = timedelta(
        hours=hours, minutes=minutes, seconds=float((seconds or "0").replace(",", "."))
    )
    elapsed = (date.timestamp() + clock.total_seconds()) / 86400 + float(fraction or 0)
    return _UNIX_EPOCH_JD + elapsed if len(year) == 4 else np.nan
