"""The search for each row's best unit, where nearly all the time of a map is spent.

The nearest unit maximises x·w − |w|²/2. With a column of ones appended to the rows, that is one
matrix product, taken in blocks whose scores are still in the cache when they are ranked.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.grid import Grid

Floats = NDArray[np.float32]

_BLOCK_VALUES = 150_000  # 600 kB, within a core's second-level cache
_MIN_BLOCK_ROWS = 128  # with fewer, the BLAS spends its time repacking the weights


@dataclass(frozen=True)
class Ranking:
    """For each row: its best unit, the second best, and the best of those touching the first."""

    best: NDArray[np.intp]
    second: NDArray[np.intp]
    adjacent: NDArray[np.intp]

    @property
    def torn(self) -> NDArray[np.bool_]:
        """Whether the two best units lie apart on the grid: a topographic error."""
        return np.asarray(self.second != self.adjacent)


def best_units(rows: Floats, weights: Floats) -> NDArray[np.intp]:
    """Find the nearest of `weights` (units × features) to each row, ignoring NaN features."""
    best = np.empty(len(rows), np.intp)
    for block, scores in _scores(rows, weights):
        scores.argmax(axis=1, out=best[block])
    return best


def rank_units(rows: Floats, weights: Floats, grid: Grid) -> Ranking:
    """As `best_units`, with the runners-up."""
    best, second, adjacent = np.empty((3, len(rows)), np.intp)
    for block, scores in _scores(rows, weights):
        flat, row = scores.reshape(-1), np.arange(len(scores))
        start = row * grid.size
        flat[start + scores.argmax(axis=1, out=best[block])] = -np.inf
        scores.argmax(axis=1, out=second[block])
        around = grid.neighbours.take(best[block], axis=0)
        closest = flat.take(around + start[:, None]).argmax(axis=1)
        adjacent[block] = around[row, closest]
    return Ranking(best, second, adjacent)


def distances(rows: Floats, weights: Floats, units: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return the distance from each row to its unit, scaled up for the features that it lacks."""
    result = np.empty(len(rows))
    step = max(1, _BLOCK_VALUES // rows.shape[1])
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        offsets = (rows[block] - weights[units[block]]).astype(np.float64)
        result[block] = np.einsum("ij,ij->i", offsets, offsets)
        gaps = np.flatnonzero(np.isnan(result[block]))
        result[start + gaps] = np.nanmean(offsets[gaps] ** 2, axis=1) * rows.shape[1]
    return np.sqrt(result)


def has_gaps(rows: Floats) -> bool:
    """Whether any value is NaN, found without making a mask."""
    return bool(np.isnan(rows.min(initial=0)))


def _scores(rows: Floats, weights: Floats) -> Iterator[tuple[slice, Floats]]:
    """Blocks of rows, each with its rows × units scores in a buffer that the next one reuses."""
    n_units, n_features = weights.shape
    # Single precision is enough only about the map's centre, and on the map's scale.
    centre = weights.mean(axis=0)
    spread = weights - centre
    scale = np.abs(spread).max() or np.float32(1)
    spread /= scale
    gaps = has_gaps(rows)
    halves = -0.5 * spread**2
    matrix = np.hstack([spread / scale, halves if gaps else halves.sum(axis=1, keepdims=True)])
    matrix = np.ascontiguousarray(matrix.T)

    step = max(_MIN_BLOCK_ROWS, _BLOCK_VALUES // (n_units + len(matrix)))
    padded = np.ones((min(step, len(rows)), len(matrix)), np.float32)
    scores = np.empty((len(padded), n_units), np.float32)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        count = len(rows[block])
        centred = np.subtract(rows[block], centre, out=padded[:count, :n_features])
        if gaps:
            missing = np.isnan(centred)
            centred[missing] = 0
            padded[:count, n_features:] = ~missing
        yield block, np.matmul(padded[:count], matrix, out=scores[:count])
