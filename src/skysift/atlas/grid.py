"""The lattice on which a map's units sit. Units are numbered row by row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError

TOPOLOGIES = ("rectangular", "hexagonal")
MAX_SIDE = 200


@dataclass(frozen=True)
class Grid:
    """Units one step apart. On a hexagonal grid, odd rows sit half a step to the right."""

    rows: int
    cols: int
    topology: str = "rectangular"

    def __post_init__(self) -> None:
        if self.topology not in TOPOLOGIES:
            raise InputError(f"unknown grid {self.topology!r}: use rectangular or hexagonal")
        if not (1 <= self.rows <= MAX_SIDE and 1 <= self.cols <= MAX_SIDE and self.size > 1):
            raise InputError(
                f"a map of {self.rows} × {self.cols} is not possible: it needs two units or more, "
                f"and at most {MAX_SIDE} a side"
            )

    @property
    def size(self) -> int:
        """The number of units."""
        return self.rows * self.cols

    @property
    def is_hexagonal(self) -> bool:
        """Whether each unit has six neighbours, rather than eight."""
        return self.topology == "hexagonal"

    @cached_property
    def positions(self) -> NDArray[np.float64]:
        """The (x, y) of each unit."""
        row, col = np.divmod(np.arange(self.size), self.cols)
        if self.is_hexagonal:
            return np.column_stack([col + row % 2 / 2, row * np.sqrt(0.75)])
        return np.column_stack([col, row]).astype(np.float64)

    @cached_property
    def neighbours(self) -> NDArray[np.intp]:
        """The units that touch each unit, corners included. Edge units repeat themselves."""
        unit = np.arange(self.size)[:, None]
        row, col = np.divmod(unit, self.cols)
        if self.is_hexagonal:
            down = np.array([0, 0, -1, -1, 1, 1])
            right = np.array([-1, 1, -1, 0, -1, 0]) + np.abs(down) * (row % 2)
        else:
            down = np.array([0, 0, -1, 1, -1, -1, 1, 1])
            right = np.array([-1, 1, 0, 0, -1, 1, -1, 1])
        row, col = row + down, col + right
        inside = (row >= 0) & (row < self.rows) & (col >= 0) & (col < self.cols)
        return np.where(inside, row * self.cols + col, unit)

    def check_enough(self, sources: int) -> None:
        """Refuse to train on fewer sources than there are units."""
        if sources < self.size:
            raise InputError(
                f"too few sources ({sources:,}) for a map of {self.rows} × {self.cols} = "
                f"{self.size:,} units: give more sources, or choose a smaller size"
            )

    def smooth(self, values: NDArray[Any], width: float) -> NDArray[Any]:
        """Sum `values` (units × anything) over a Gaussian of unit height and σ = `width` steps.

        The Gaussian is a product of two, so this costs rows + cols a unit, not rows × cols.
        """

        def gaussian(to: NDArray[np.float64], source: NDArray[np.float64]) -> NDArray[Any]:
            steps = np.abs(to[:, None] - source) / width
            return np.where(steps < 6, np.exp(-0.5 * steps**2), 0).astype(values.dtype)

        x, y = self.positions.T.reshape(2, self.rows, self.cols)
        cube = values.reshape(self.rows, self.cols, -1)
        if not self.is_hexagonal:
            across = (gaussian(x[0], x[0]) @ cube).reshape(self.rows, -1)
            return np.asarray(gaussian(y[:, 0], y[:, 0]) @ across).reshape(values.shape)
        result = np.zeros_like(cube)
        parities = range(min(2, self.rows))
        for to in parities:
            for source in parities:
                across = gaussian(x[to], x[source]) @ cube[source::2]
                result[to::2] += np.tensordot(gaussian(y[to::2, 0], y[source::2, 0]), across, 1)
        return result.reshape(values.shape)

    def neighbour_distance(self, weights: NDArray[Any]) -> NDArray[np.float64]:
        """Each unit's mean distance to the units that touch it: the U-matrix."""
        flat = weights.reshape(self.size, -1).astype(np.float64)
        total = sum(np.linalg.norm(flat[others] - flat, axis=1) for others in self.neighbours.T)
        return np.asarray(total / np.sum(self.neighbours != np.arange(self.size)[:, None], axis=1))
