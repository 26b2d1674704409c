"""Table values as people read them, on the terminal and in reports."""

import math
from typing import Any

import numpy as np

_UNIT_NAMES = {"jupiterMass": "MJup", "earthMass": "MEarth", "solMass": "MSun", "Angstrom": "Å"}


def format_value(value: Any, style: str | None = None) -> str:
    """Return a value as short text, in a column's `format` if it has one. Missing is empty."""
    if value is None or value is np.ma.masked:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(value, int | float | np.number):
        return str(value)
    if math.isnan(value):
        return ""
    if style:
        if "{" in style:
            return style.format(value)
        return style % value if style.startswith("%") else format(value, style)
    if isinstance(value, int | np.integer):
        return str(value)
    return f"{value:.0f}" if 1e4 <= abs(float(value)) < 1e9 else f"{value:.4g}"


def format_column(column: Any) -> list[str]:
    """Return the values of an Astropy column as short text."""
    style = column.info.format if isinstance(column.info.format, str) else None
    return [format_value(value, style) for value in getattr(column, "value", column)]


def format_unit(column: Any) -> str:
    """Return a column's unit as astronomers write it, or '' if it has none."""
    unit = str(column.info.unit or "").replace(" / ", "/")
    return _UNIT_NAMES.get(unit, unit)


def is_numeric(column: Any) -> bool:
    """Tell whether a column holds one number in each row."""
    return bool(column.dtype.kind in "iuf" and column.ndim == 1)
