"""Dividing labelled rows without parting the candidates of one observation."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def assign_folds(
    is_pulsar: NDArray[np.bool_], observations: NDArray[np.str_], folds: int, seed: int
) -> NDArray[np.intp]:
    """Return a fold for each row, with the pulsars shared out evenly.

    The rows of an observation stay together, unless either class has too few observations to
    reach every fold. A row whose observation is empty stands alone.
    """
    alone = np.arange(len(is_pulsar))
    shared = np.unique(observations, return_inverse=True)[1]
    groups = np.where(observations == "", len(alone) + alone, shared)
    groups = np.unique(groups, return_inverse=True)[1]
    if min(len(set(groups[is_pulsar])), len(set(groups[~is_pulsar]))) < folds:
        groups = alone
    pulsars, sizes = np.bincount(groups, is_pulsar), np.bincount(groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    order = np.lexsort((shuffled, -sizes, -pulsars))
    fold = np.empty(len(sizes), dtype=np.intp)
    fold[order] = np.arange(len(sizes)) % folds
    return fold[groups]
