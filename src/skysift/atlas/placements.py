"""`Placements`: where sources fell on a map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.grid import Grid
from skysift.atlas.search import Floats
from skysift.core.errors import Failure

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

FLAGS = ("", "no data", "partial", "outlier")

PER_SOURCE = ("id", "unit", "distance", "outlier_score", "torn", "flag_code")
_DESCRIPTIONS = {
    "distance": "From the unit's weights, in the map's features",
    "outlier_score": "Residuals from the unit's mean, in standard deviations; about 1 if ordinary",
    "purity": "Share of the unit's labelled training sources that have its label",
    "torn": "The two best units do not touch: a topographic error",
    "flag": "Why the label may not apply",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Placements:
    """Sources on a map, in the order of the input.

    Attributes
    ----------
    unit
        The best unit, numbered row by row, or -1 for a source without data.
    distance
        From that unit, in the map's features. Its mean is the quantisation error.
    outlier_score
        About 1 for an ordinary source of any brightness; higher is stranger.
    torn
        Whether the two best units do not touch. Its mean is the topographic error.
    failures
        The inputs that could not be read, or that the map is not for.
    """

    grid: Grid
    id: NDArray[Any]
    unit: NDArray[np.int32]
    distance: Floats
    outlier_score: Floats
    torn: NDArray[np.bool_] = field(repr=False)
    flag_code: NDArray[np.int8] = field(repr=False)
    unit_label: NDArray[np.str_] = field(repr=False)
    unit_purity: NDArray[np.float64] = field(repr=False)
    failures: Sequence[Failure] = ()

    def __len__(self) -> int:
        return len(self.unit)

    @classmethod
    def join(cls, parts: Sequence[Self], failures: Sequence[Failure] = ()) -> Self:
        """Join placements on one map."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(p, name) for p in parts]) for name in PER_SOURCE
        }
        return replace(parts[0], failures=failures, **joined)

    @property
    def placed(self) -> NDArray[np.bool_]:
        """Whether each source has a unit."""
        return self.unit >= 0

    @property
    def label(self) -> NDArray[np.str_]:
        """The class of each source's unit, or empty text."""
        return np.append(self.unit_label, "")[self.unit]

    @property
    def flag(self) -> NDArray[np.str_]:
        """``no data``, ``partial`` (much is missing, such as BP), ``outlier``, or empty."""
        return np.array(FLAGS)[self.flag_code]

    @property
    def counts(self) -> NDArray[np.intp]:
        """The number of sources in each unit."""
        return np.bincount(self.unit[self.placed], minlength=self.grid.size)

    def strangest(self, count: int | None = None) -> Self:
        """Return the sources with the highest outlier scores, highest first."""
        order = np.argsort(-self.outlier_score, kind="stable")[:count]
        return replace(self, **{name: getattr(self, name)[order] for name in PER_SOURCE})

    @property
    def quantisation_error(self) -> float:
        """The mean distance from a source to its unit."""
        return float(self.distance[self.placed].mean(dtype=np.float64))

    @property
    def topographic_error(self) -> float:
        """The share of sources whose two best units do not touch."""
        return float(self.torn[self.placed].mean())

    def to_table(self) -> Table:
        """One row for each source."""
        from astropy.table import Table

        places = np.divmod(self.unit, np.int32(self.grid.cols))
        empty = ~self.placed
        row, col = (np.ma.array(part, mask=empty) if empty.any() else part for part in places)
        table = Table(
            {
                "id": self.id,
                "row": row,
                "col": col,
                "distance": self.distance,
                "outlier_score": self.outlier_score,
                "label": self.label,
                "purity": np.append(self.unit_purity, np.nan).astype(np.float32)[self.unit],
                "torn": self.torn,
                "flag": self.flag,
            },
            copy=False,
        )
        for name, description in _DESCRIPTIONS.items():
            table[name].description = description
        for name in ("distance", "outlier_score", "purity"):
            table[name].format = ".2f"
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the number of sources in each unit."""
        from skysift.atlas.plots import plot_values

        return plot_values(self.grid, self.counts, "Sources", ax)
