"""The batch rule: sum what the rows ask of each unit, smooth the sums, and move the units.

`pulls` of separate chunks add up to the pulls of them all, so an epoch can be spread over files,
cores or machines.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skysift.atlas.grid import Grid
from skysift.atlas.search import Floats, best_units, has_gaps, rank_units

# Kohonen's Gaussian alone buys order at the price of fit, in all directions alike. Here each row
# also draws the best unit that touches its winner, harder if another unit is nearer, and pushes
# that other unit off. The map then fits more closely at the same topographic error.
_ADJACENT_PULL = 0.6
_TORN_PULL = 1.0
_TORN_PUSH = 2.0


@dataclass(frozen=True)
class Pulls:
    """Sums over rows, for each unit: weight × row, the weights, and their absolute values.

    The last two have one column, or one for each feature if values were missing.
    """

    total: NDArray[Any]
    mass: NDArray[Any]
    inertia: NDArray[Any]

    def __add__(self, other: "Pulls") -> "Pulls":
        return Pulls(
            np.add(self.total, other.total, dtype=np.float64),
            np.add(self.mass, other.mass, dtype=np.float64),
            np.add(self.inertia, other.inertia, dtype=np.float64),
        )


def final_width(grid: Grid) -> float:
    """Return σ of the neighbourhood, in steps, once a map has unfolded. Large maps fold more."""
    return float(0.52 * max(grid.size / 100, 1) ** 0.045)


def pulls(
    rows: Floats, weights: Floats, grid: Grid, *, seen_as: Floats | None = None, force: float = 1.0
) -> Pulls:
    """Sum what `rows` ask of the units.

    `seen_as` are those rows in the space of `weights`. `force` multiplies the push on units that
    tear the map; above 1 it overshoots, unless the steps are many and short.
    """
    ranking = rank_units(rows if seen_as is None else seen_as, weights, grid)
    torn = ranking.torn
    strengths = np.ones((len(rows), 3), np.float32)
    strengths[:, 1] = _ADJACENT_PULL + _TORN_PULL * torn
    strengths[:, 2] = -_TORN_PUSH * force * torn
    units = np.column_stack([ranking.best, ranking.adjacent, ranking.second])
    return _sum_by_unit(rows, units, strengths, grid.size)


def winner_pulls(rows: Floats, weights: Floats) -> Pulls:
    """As `pulls`, by Kohonen's plain rule: each row draws its winner only."""
    units = best_units(rows, weights)[:, None]
    return _sum_by_unit(rows, units, np.ones(units.shape, np.float32), len(weights))


def moved(
    weights: Floats, asked: Pulls, grid: Grid, width: float, held: NDArray[Any] | float = 0.0
) -> tuple[Floats, NDArray[Any]]:
    """Return the weights after one step, and each unit's inertia.

    `held` is inertia kept from earlier rows, which shortens the step. Without it, a unit goes to
    the weighted mean of the rows around it. A unit out of every row's reach stays where it is.
    """
    sums = grid.smooth(np.hstack([asked.total, asked.mass, asked.inertia]), width)
    total, rest = sums[:, : weights.shape[1]], sums[:, weights.shape[1] :]
    mass, inertia = rest[:, : rest.shape[1] // 2], rest[:, rest.shape[1] // 2 :] + held
    step = (total - mass * weights) / np.maximum(inertia, 1e-20)
    return (weights + step).astype(np.float32, copy=False), inertia


def _sum_by_unit(rows: Floats, units: NDArray[np.intp], strengths: Floats, size: int) -> Pulls:
    starts = np.arange(0, units.size + 1, units.shape[1])
    matrix = sparse.csc_array((strengths.ravel(), units.ravel(), starts), shape=(size, len(rows)))
    if has_gaps(rows):
        present = (~np.isnan(rows)).astype(np.float32)
        total, mass = matrix @ np.nan_to_num(rows), matrix @ present
        matrix.data = np.abs(matrix.data)
        return Pulls(total, mass, matrix @ present)
    mass, inertia = (
        np.bincount(units.ravel(), values.ravel(), size).astype(np.float32)[:, None]
        for values in (strengths, np.abs(strengths))
    )
    return Pulls(matrix @ rows, mass, inertia)
