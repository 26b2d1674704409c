"""Estimated parameters: their table and their Kiel diagram."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import Failure
from skysift.stars.labels import LABELS, Floats

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimates:
    """The parameters of some spectra, one row for each.

    Attributes
    ----------
    values, errors
        Teff (K), log g (cgs), [Fe/H] and, if the model has it, [α/Fe]; and their 1σ errors.
    velocity
        Radial velocity in km/s, in the frame of the spectrum's wavelengths.
    snr
        The median S/N per pixel in the model's range.
    flag
        Why the result cannot be trusted, or empty text.
    library
        The training library that the spectrum is most like, on whose scale its parameters are.
    caveat
        What to bear in mind about that scale, if anything.
    failures
        The inputs that could not be read.
    """

    id: NDArray[np.str_]
    values: Floats
    errors: Floats
    velocity: Floats
    snr: Floats
    flag: NDArray[np.str_]
    library: NDArray[np.str_]
    caveat: NDArray[np.str_]
    failures: Sequence[Failure] = field(default=(), metadata={"per_row": False})

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: Any) -> Estimates:
        chosen = [rows] if isinstance(rows, int | np.integer) else rows
        return Estimates(**{name: getattr(self, name)[chosen] for name in _PER_ROW})

    def __repr__(self) -> str:
        return f"<Estimates for {len(self)} spectra, {np.count_nonzero(self.flag)} flagged>"

    @property
    def teff(self) -> Floats:
        """Effective temperatures, in K."""
        return self.values[:, 0]

    @property
    def logg(self) -> Floats:
        """Surface gravities, as log10 of cm/s²."""
        return self.values[:, 1]

    @property
    def feh(self) -> Floats:
        """Iron abundances relative to the Sun's, in dex."""
        return self.values[:, 2]

    @classmethod
    def join(cls, parts: Sequence[Estimates], failures: Sequence[Failure] = ()) -> Estimates:
        """Put results end to end. [α/Fe] is NaN in the rows of a model that lacks it."""
        width = max(part.values.shape[1] for part in parts)

        def widened(column: NDArray[Any]) -> NDArray[Any]:
            if column.ndim == 1:
                return column
            return np.pad(column, [(0, 0), (0, width - column.shape[1])], constant_values=np.nan)

        joined = {n: np.concatenate([widened(getattr(p, n)) for p in parts]) for n in _PER_ROW}
        return cls(**joined, failures=failures)

    def to_table(self) -> Table:
        """Return the table that `skysift stars estimate` writes."""
        from astropy.table import Column, Table

        def number(values: Floats, name: str, unit: str | None, decimals: int, what: str) -> Column:
            rounded = np.round(values.astype(np.float64), decimals + 1)
            return Column(rounded, name, unit=unit, format=f".{decimals}f", description=what)

        columns = [Column(self.id, "id")]
        for label, value, error in zip(LABELS, self.values.T, self.errors.T, strict=False):
            style = label.unit, label.decimals
            columns.append(number(value, label.name, *style, label.title))
            columns.append(number(error, f"{label.name}_err", *style, "1-sigma error"))
        columns += [
            number(self.velocity, "rv", "km/s", 1, "radial velocity"),
            number(self.snr, "snr", None, 1, "median S/N per pixel"),
            Column(self.flag, "flag", description="empty when the result can be trusted"),
            Column(self.library, "library", description="whose scale the parameters are on"),
            Column(self.caveat, "caveat", description="what to bear in mind about that scale"),
        ]
        return Table(columns, copy=False)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the Kiel diagram, coloured by [Fe/H]."""
        from skysift.stars.plots import plot_kiel

        return plot_kiel(self.teff, self.logg, self.feh, self.flag != "", ax)


_PER_ROW = [item.name for item in fields(Estimates) if item.metadata.get("per_row", True)]
