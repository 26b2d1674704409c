"""Kernel ridge regression, the default for Gaia BP/RP spectra.

With 110 numbers a source, and labels that are themselves uncertain, its smooth boundary does
better than perceptrons or trees. The result is an `Rbf` with a unit on each of many examples.
"""

import numpy as np
from numpy.typing import NDArray

from skysift.rare.rbf import Array, Rbf, gaussians

MAX_UNITS = 1500
_WIDTHS = (0.7, 1.0, 1.4)  # In units of the spread of the features.
_PENALTIES = (0.1, 0.3, 1.0)
_ROWS_AT_ONCE = 5000


def train_kernel(
    features: Array, is_target: NDArray[np.bool_], folds: NDArray[np.intp], seed: int
) -> tuple[Rbf, NDArray[np.float64]]:
    """Return the model whose width and penalty cross-validate best, and its held-out scores."""
    from scipy.linalg import solve

    # The target's examples get up to half of the units.
    chance = np.where(is_target, 1 / is_target.sum(), 1 / (~is_target).sum()) / 2
    count = min(MAX_UNITS, len(features))
    centres = features[np.random.default_rng(seed).choice(len(features), count, False, chance)]
    spread = np.sqrt(features.var(axis=0).sum()) + 1e-6
    share = is_target.mean()

    trials = []
    for factor in _WIDTHS:
        widths = np.full(count, factor * spread, dtype=np.float32)
        blocks = [
            (fold, rows)
            for fold in range(folds.max() + 1)
            for rows in np.array_split(
                np.flatnonzero(folds == fold), len(folds) // _ROWS_AT_ONCE + 1
            )
        ]
        gram, moment = np.zeros((folds.max() + 1, count, count)), np.zeros((folds.max() + 1, count))
        for fold, rows in blocks:
            response = gaussians(features[rows], centres, widths).astype(np.float64)
            gram[fold] += response.T @ response
            moment[fold] += response.T @ (is_target[rows] - share)
        # The ridge is on the function's roughness. The diagonal covers rounding and twin rows.
        roughness = gaussians(centres, centres, widths) + 1e-3 * np.eye(count)
        whole_gram, whole_moment = gram.sum(axis=0), moment.sum(axis=0)
        for penalty in _PENALTIES:
            normal = whole_gram + penalty * roughness
            without = [
                solve(normal - own_gram, whole_moment - own_moment, assume_a="pos")
                for own_gram, own_moment in zip(gram, moment, strict=True)
            ]
            held_out = np.empty(len(features))
            for fold, rows in blocks:
                held_out[rows] = gaussians(features[rows], centres, widths) @ without[fold]
            weights = solve(normal, whole_moment, assume_a="pos").astype(np.float32)
            trials.append((np.mean((held_out + share - is_target) ** 2), widths, weights, held_out))

    _, widths, weights, held_out = min(trials, key=lambda trial: trial[0])
    as_given = np.zeros(features.shape[1], np.float32), np.eye(features.shape[1], dtype=np.float32)
    return Rbf(*as_given, centres, widths, weights, np.zeros((), np.float32)), held_out
