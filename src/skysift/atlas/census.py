"""What the training sources say about each unit: its members, its mean shape and its label."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skysift.atlas.grid import Grid
from skysift.atlas.search import Floats

_PRIOR_MEMBERS = 5.0
_FULL_VOTE = 20  # sources; one alone would otherwise outvote all its neighbours
_MIN_LABELLED_SHARE = 0.25  # of the share that is labelled on the whole map


def sum_by_unit(values: NDArray[Any], units: NDArray[Any], size: int) -> NDArray[np.float64]:
    """Return the sum of the rows of `values` that fall in each unit."""
    count = len(units)
    members = sparse.csc_array((np.ones(count), units, np.arange(count + 1)), shape=(size, count))
    return np.asarray(members @ values)


@dataclass(frozen=True)
class Census:
    """For each unit: its sources, those of each class, and the sum of their shapes."""

    members: NDArray[np.int64]
    votes: NDArray[np.int64]
    shapes: NDArray[np.float64]

    @classmethod
    def of(
        cls,
        units: NDArray[np.intp],
        shapes: Floats,
        labels: NDArray[np.str_],
        classes: NDArray[np.str_],
        size: int,
    ) -> Self:
        """Count some sources. The counts of separate chunks add up."""
        votes = np.zeros((size, len(classes)), np.int64)
        known = np.isin(labels, classes)
        np.add.at(votes, (units[known], np.searchsorted(classes, labels[known])), 1)
        return cls(np.bincount(units, minlength=size), votes, sum_by_unit(shapes, units, size))

    def prototypes(self, grid: Grid) -> tuple[Floats, NDArray[np.float64]]:
        """Each unit's mean shape, and the weight that one member has in it.

        A thinly populated unit leans on the region around it. Otherwise an oddity among the
        training sources would win a unit of its own, and look ordinary there.
        """
        sums = np.column_stack([self.shapes, self.members])
        near, region = grid.smooth(sums, 0.8), _spread(grid, sums, 2.5)
        weight = near[:, -1:] + _PRIOR_MEMBERS
        means = (near[:, :-1] + _PRIOR_MEMBERS * region[:, :-1] / region[:, -1:]) / weight
        own = (1 + _PRIOR_MEMBERS / region[:, -1]) / weight[:, 0]
        return means.astype(np.float32), np.minimum(own, 0.5)

    def elect(self, grid: Grid) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """Each unit's class, and the share of its own labelled members that have that class.

        Each class of twenty or more has the same vote in all, and neighbours vote too. A unit among
        unlabelled sources gets -1; purity is NaN where a unit has no labelled members.
        """
        labelled = self.votes.sum(axis=1)
        if not labelled.any():
            return np.full(grid.size, -1), np.full(grid.size, np.nan)
        width = max(0.5, 1.2 * np.sqrt(grid.size / labelled.sum()))
        ballots = self.votes / np.maximum(self.votes.sum(axis=0), _FULL_VOTE)
        winner = _spread(grid, ballots, width).argmax(axis=1)
        nearby, all_nearby = _spread(grid, np.column_stack([labelled, self.members]), width).T
        is_named = nearby / all_nearby >= _MIN_LABELLED_SHARE * labelled.sum() / self.members.sum()
        agreeing = self.votes[np.arange(grid.size), winner]
        purity = np.where(is_named & (labelled > 0), agreeing / np.maximum(labelled, 1), np.nan)
        return np.where(is_named, winner, -1), purity


def _spread(grid: Grid, values: NDArray[Any], width: float) -> NDArray[np.float64]:
    """Smooth with faint wings, so that the nearest members reach even an empty region."""
    wings = ((1.0, width), (1e-3, 2.5 * width), (1e-7, max(grid.rows, grid.cols)))
    values = values.astype(np.float64)
    return np.asarray(sum(height * grid.smooth(values, reach) for height, reach in wings))
