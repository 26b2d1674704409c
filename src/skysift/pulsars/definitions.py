"""The features' names, and the different things that surveys mean by them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from skysift.core.errors import InputError
from skysift.pulsars.candidate import Array

LYON = tuple(
    f"{curve}_{moment}" for curve in ("prof", "dm") for moment in ("mean", "std", "skew", "kurt")
)
THORNTON = tuple(f"t{number:02}" for number in range(1, 23))

FOLDS = "folds"
MEANINGS = {
    "htru2": "the search's S/N at each DM, as bytes",
    "medlat": "the DM × period plane, as bytes",
    "presto": "reduced χ² at prepfold's DMs",
    "lotaas1": "reduced χ² at prepfold's DMs, with plain kurtosis",
    "psrfits": "reduced χ² over two turns of dispersion each way",
    "binned": "values cut into numbered bins",
    "custom": "columns of your own",
    FOLDS: "the profile, planes and DM curve of a candidate file",
}
"""What features 5-8 are the moments of, under each name that a table or model may carry."""


def check_name(definitions: str) -> str:
    """Return the name in lower case, refusing one that is not known."""
    if definitions.lower() not in MEANINGS.keys() - {FOLDS}:
        known = ", ".join(name for name in MEANINGS if name != FOLDS)
        raise InputError(f"there are no definitions called {definitions!r}; choose from {known}")
    return definitions.lower()


def describe(definitions: str) -> str:
    """Return a name with its meaning, for a message."""
    return f"{definitions} ({MEANINGS[definitions]})"


def could_be_moments(skewness: Array, kurtosis: Array, *, excess: bool = True) -> bool:
    """Tell whether Pearson's inequality holds in nearly every row, as it must in real moments."""
    floor = 0.99 * skewness**2 + (-2.05 if excess else 0.95)
    return bool(np.mean(kurtosis < floor) <= 0.01)


def is_binned(columns: Mapping[str, Array]) -> bool:
    """Tell whether Lyon's features, or those of them present, are all whole numbers."""
    return not any(np.any(columns[name] % 1 > 0) for name in LYON if name in columns)


def recognise(columns: Mapping[str, Array]) -> str:
    """Tell from a table's values which definitions it follows, when it does not say."""
    if not all(name in columns for name in LYON[4:]):
        return "custom"
    if is_binned(columns):
        return "binned"
    mean, spread = columns["dm_mean"], columns["dm_std"]
    # The spread as a share of the most that bytes with this mean can have. HTRU 2's curves are
    # mostly at zero, the rest near the top (0.7); a plane fills the range (0.35); and χ² has no
    # such ceiling, so that it hardly registers (0.02).
    with np.errstate(all="ignore"):
        shares = np.where(mean < 255, spread / np.sqrt(mean * (255 - mean)), 0)
    shares = shares[np.isfinite(shares + spread)]
    share = np.median(shares) if len(shares) else 0
    if share > 0.52:
        return "htru2"
    curves = [curve for curve in ("prof", "dm") if {f"{curve}_skew", f"{curve}_kurt"} <= {*columns}]
    if all(
        could_be_moments(columns[f"{c}_skew"], columns[f"{c}_kurt"], excess=False) for c in curves
    ):
        return "lotaas1"
    return "medlat" if share > 0.2 else "presto"
