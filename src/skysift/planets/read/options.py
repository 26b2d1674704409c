"""What a user may say about a file instead of leaving it to be recognised."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skysift.core.errors import InputError
from skysift.planets.read.names import INDEX_NAMES, velocity_unit

_BY_POSITION = ("time", "rv", "rv_err", "instrument")
_ROLES = (*_BY_POSITION, "star", "stellar_mass", *INDEX_NAMES)
_SYNONYMS = {"err": "rv_err", "error": "rv_err", "inst": "instrument", "mass": "stellar_mass"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for `read_velocities`. A mistake in one is reported at once.

    Attributes
    ----------
    rv_unit
        ``m/s``, ``km/s`` or ``cm/s``, for velocities and errors alike.
    time_offset
        Days to add to times that are not yet full Julian dates.
    columns
        ``"TIME,RV,ERROR[,INSTRUMENT]"`` or ``"ROLE=COLUMN,..."``, by name or by number from 1;
        or the same as a sequence or a mapping. ``ROLE=none`` ignores a column.
    """

    rv_unit: str | None = None
    time_offset: float | None = None
    columns: str | Sequence[str] | Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if self.rv_unit is not None and velocity_unit(str(self.rv_unit)) is None:
            raise InputError(f"--rv-unit {self.rv_unit} is unknown; give m/s, km/s or cm/s")
        if self.time_offset is not None and not math.isfinite(self.time_offset):
            raise InputError("--time-offset must be a number of days, such as 2450000")
        self.named_columns()

    def named_columns(self) -> dict[str, str]:
        """Return the column that `columns` gives for each role."""
        if isinstance(self.columns, Mapping):
            entries = [f"{role}={column}" for role, column in self.columns.items()]
        elif isinstance(self.columns, str):
            entries = self.columns.split(",")
        else:
            entries = [str(entry) for entry in self.columns or ()]
        named = {}
        for position, entry in enumerate(entries):
            role, equals, column = (part.strip() for part in entry.rpartition("="))
            if not equals and position < len(_BY_POSITION):
                role = _BY_POSITION[position]
            role = _SYNONYMS.get(role.lower(), role.lower())
            if role not in _ROLES or role in named:
                raise InputError(
                    f"--columns cannot use {entry.strip()!r}; give TIME,RV,ERROR[,INSTRUMENT], or "
                    f"ROLE=COLUMN once each for any of {', '.join(_ROLES)}"
                )
            if column:
                named[role] = column
        return named
