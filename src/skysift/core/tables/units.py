"""Units as they are typed in the header of a text table."""

from __future__ import annotations

from functools import lru_cache

from astropy import units


@lru_cache(maxsize=256)
def parse_unit(text: str) -> units.UnitBase | None:
    """Return the unit that `text` spells, or None if it is some other remark."""
    text = text.strip("()[] ")
    if not text[:1].isalpha() or len(text) > 40:
        return None
    if text.lower() in ("m/s", "km/s", "cm/s"):  # in capitals these would be molar per siemens
        text = text.lower()
    try:
        return units.Unit(text)
    except (ValueError, TypeError, ArithmeticError):
        return None
