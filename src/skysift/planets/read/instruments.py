"""Spectrographs whose zero point moved at an upgrade that files seldom mark."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from skysift.planets.series import Series


@dataclass(frozen=True)
class Upgrade:
    """A change to a spectrograph. `julian_date` lies in the pause that it caused."""

    julian_date: float
    what: str


UPGRADES = {
    "HIRES": Upgrade(2_453_236.0, "new detector, August 2004"),
    "SOPHIE": Upgrade(2_455_730.0, "octagonal fibres, June 2011"),
    "HARPS": Upgrade(2_457_170.0, "new fibres, May 2015"),
    "ESPRESSO": Upgrade(2_458_660.0, "new fibre link, June 2019"),
    "NEID": Upgrade(2_459_800.0, "shutdown for the Contreras fire, 2022"),
}

_SPECTROGRAPHS = {
    "HIRES": r"hires|keck(?!.*(?:kpf|planet finder))",
    "HARPS-N": r"harps?[-_ ]?n(?:orth)?",
    "HARPS": r"harps(?![-_ ]?n(?:orth)?(?![a-z]))",
    **{
        name: name.lower()
        for name in (
            *("SOPHIE", "ESPRESSO", "NEID", "CARMENES", "CORALIE", "ELODIE", "EXPRES", "HPF"),
            *("APF", "PFS", "UCLES", "UVES", "KPF", "NIRPS", "FEROS", "Hamilton"),
        )
    },
}


@lru_cache(maxsize=1024)
def spectrograph_in(text: str) -> str | None:
    """Return the one spectrograph that `text` names.

    >>> [spectrograph_in(text) for text in ("GJ876_HARPS03", "harps-n", "HARPS and HIRES")]
    ['HARPS', 'HARPS-N', None]
    """
    text = text.lower()
    named = [
        name
        for name, pattern in _SPECTROGRAPHS.items()
        if re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", text)
    ]
    return named[0] if len(named) == 1 else None


def split_at_upgrades(series: Series) -> Series:
    """Give an instrument two zero points if its measurements span its upgrade."""
    if series.time_offset is None:
        return series
    names, codes, notes = list(series.instruments), series.instrument.copy(), []
    for code, label in enumerate(series.instruments):
        upgrade = UPGRADES.get(spectrograph_in(label) or "")
        if upgrade is None:
            continue
        own = series.instrument == code
        later = own & (series.time > upgrade.julian_date)
        if 0 < later.sum() < own.sum():
            names[code] = f"{label}-pre"
            names.append(f"{label}-post")
            codes[later] = len(names) - 1
            notes.append(
                f"{label} has separate zero points before and after JD {upgrade.julian_date:.0f} "
                f"({upgrade.what})"
            )
    if not notes:
        return series
    instruments, renumbered = np.unique(names, return_inverse=True)
    return replace(
        series,
        instrument=renumbered[codes].astype(np.int64),
        instruments=tuple(instruments.tolist()),
        notes=(*series.notes, *notes),
    )
