"""Kohonen's online rule, as in the slides of Arcay et al."""

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.search import Floats
from skysift.core.compiled import kernel


@kernel(fastmath={"reassoc", "contract"})
def present_rows(
    weights: Floats,
    positions: NDArray[np.float64],
    rows: Floats,
    order: NDArray[np.int64],
    rates: NDArray[np.float64],
    radii: NDArray[np.float64],
) -> None:
    """Show the map one row at a time, changing `weights` in place.

    A unit at grid distance d < θ from the winner moves α / (1 + d) of the way to the row. `rates`
    and `radii` give α and θ for each row of `order`. Features that are NaN take no part.
    """
    n_units, n_features = weights.shape
    row = np.empty(n_features, np.float32)
    known = np.empty(n_features, np.float32)
    for step in range(len(order)):
        for j in range(n_features):
            value = rows[order[step], j]
            known[j] = 0 if np.isnan(value) else 1
            row[j] = 0 if np.isnan(value) else value
        winner, nearest = 0, np.inf
        for unit in range(n_units):
            squared = np.float32(0)
            for j in range(n_features):
                squared += known[j] * (row[j] - weights[unit, j]) ** 2
            if squared < nearest:
                winner, nearest = unit, float(squared)
        for unit in range(n_units):
            across = positions[unit, 0] - positions[winner, 0]
            down = positions[unit, 1] - positions[winner, 1]
            if across**2 + down**2 < radii[step] ** 2:
                share = np.float32(rates[step] / (1 + np.sqrt(across**2 + down**2)))
                for j in range(n_features):
                    weights[unit, j] += share * known[j] * (row[j] - weights[unit, j])
