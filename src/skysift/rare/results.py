"""What `find` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import Failure
from skysift.rare.decomposition import Fit

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

THRESHOLD = 0.5
"""The probability above which an unflagged spectrum is a candidate."""

MAX_DRAWN = 30
"""The most spectra that a report draws."""

SUMMARY_COLUMNS = (
    *("id", "probability", "flag", "status", "snr", "atmosphere", "teff", "logg", "subtype"),
    *("flux_ratio", "delta_chi2", "otherwise", "repeats", "known_as"),
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """A highly ranked spectrum as the model saw it, and its `fit` as two stars if it has one.

    `wavelength` (Å) is None for BP/RP coefficients.
    """

    id: str
    probability: float
    log_odds: float
    flag: str
    wavelength: NDArray[np.float64] | None
    flux: NDArray[np.float32]
    fit: Fit | None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the spectrum, with its two stars if they were fitted."""
        from skysift.rare.plots import plot_spectrum

        return plot_spectrum(self, ax)


@dataclass(frozen=True, eq=False)
class Findings:
    """Spectra ranked by their probability of belonging to `target`.

    Attributes
    ----------
    table
        One row for each spectrum.
    evidence
        For the best spectra, in the order of their rank.
    failures
        The inputs that could not be read.
    """

    target: str
    prevalence: float
    table: Table
    evidence: Sequence[Evidence]
    failures: Sequence[Failure] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def candidates(self) -> Table:
        """The rows with no flag and a probability above one half."""
        return self.table[is_candidate(self.table)]

    @property
    def expected_false(self) -> float:
        """How many of the candidates should be false, if the prevalence is right."""
        return tally(self.table)["expected_false"]

    def to_table(self) -> Table:
        """Return the table."""
        return self.table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the spectrum that ranks first. Each of `evidence` has a `plot` too."""
        return self.evidence[0].plot(ax)


def is_candidate(table: Table) -> NDArray[np.bool_]:
    """Return which rows have no flag and a probability above `THRESHOLD`."""
    return np.asarray((table["probability"] > THRESHOLD) & (table["flag"] == ""))


def tally(table: Table) -> dict[str, float]:
    """Return the counts in a summary, which add up over the parts of a table."""
    chosen = is_candidate(table)
    status = np.asarray(table["status"])[chosen].tolist() if "status" in table.columns else []
    return {
        "candidates": int(chosen.sum()),
        "expected_false": float(np.sum(1 - np.asarray(table["probability"])[chosen])),
        "flagged": int(np.sum(table["flag"] != "")),
        "new": status.count("new"),
        "no_position": status.count("no_position"),
    }
