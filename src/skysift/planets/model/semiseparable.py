"""Gaussian processes made of damped cosines, solved in a time linear in the number of points.

The covariance of points i > j is ``sum over terms of loaded[i] * basis[j] * decay[j+1 .. i]``
(Foreman-Mackey et al. 2017, AJ 154, 220). Arrays run over (point, term, model) with the model
innermost, so that one pass through the data serves a whole bank of models in vector instructions.
"""

from typing import NamedTuple

import numpy as np

from skysift.core.compiled import kernel
from skysift.planets.series import Floats


class Factor(NamedTuple):
    """The Cholesky factors of one or more covariances, as a filter that predicts each point."""

    loaded: Floats  # the basis times each term's variance
    decay: Floats  # how much of each term is left since the previous point
    gain: Floats
    precision: Floats  # (point, model): the inverse variance of what cannot be predicted
    log_determinant: Floats


def factorise(basis: Floats, loaded: Floats, decay: Floats, white: Floats) -> Factor:
    """Factorise each model's covariance, with the variances `white` added to its diagonal."""
    return Factor(loaded, decay, *_factorise(basis, loaded, decay, white))


@kernel(fastmath=True)
def _factorise(
    basis: Floats, loaded: Floats, decay: Floats, white: Floats
) -> tuple[Floats, Floats, Floats]:
    points, terms, models = basis.shape
    gain, precision = np.empty(basis.shape), np.empty((points, models))
    learned = np.zeros((terms, terms, models))  # the covariance that earlier points explain
    left, variance = np.zeros((terms, models)), np.empty(models)
    log_determinant, product = np.zeros(models), np.ones(models)
    for i in range(points):
        if i > 0:
            _learn(learned, left, gain[i - 1], decay[i])
        variance[:] = white[i]
        for j in range(terms):
            for m in range(models):
                left[j, m] = basis[i, j, m]
            for k in range(terms):
                high, low = max(j, k), min(j, k)
                for m in range(models):
                    left[j, m] -= learned[high, low, m] * loaded[i, k, m]
            for m in range(models):
                variance[m] += loaded[i, j, m] * left[j, m]
        for m in range(models):
            precision[i, m] = 1 / variance[m]
            product[m] *= variance[m]
        for j in range(terms):
            for m in range(models):
                gain[i, j, m] = left[j, m] * precision[i, m]
        if i % 8 == 7 or i == points - 1:  # a logarithm costs more than all the rest
            log_determinant += np.log(product)
            product[:] = 1.0
    return gain, precision, log_determinant


@kernel(fastmath=True)
def _learn(learned: Floats, left: Floats, gain: Floats, decay: Floats) -> None:
    """Add what the last point taught, and let it all fade until the next."""
    for j in range(len(gain)):
        for k in range(j + 1):
            for m in range(gain.shape[1]):
                learned[j, k, m] = (
                    (learned[j, k, m] + left[j, m] * gain[k, m]) * decay[j, m] * decay[k, m]
                )


@kernel(fastmath=True)
def gram_matrices(factor: Factor, columns: Floats) -> Floats:
    """``columns.T @ inverse(covariance) @ columns`` for each model; the lower triangles only."""
    loaded, decay, gain, precision, _ = factor
    points, terms, models = gain.shape
    width = columns.shape[1]
    gram = np.zeros((width, width, models))
    state = np.zeros((width, terms, models))
    surprise, weighted = np.zeros((width, models)), np.empty(models)
    now = np.empty(models)
    for i in range(points):
        before = max(i - 1, 0)
        for c in range(width):
            for m in range(models):
                now[m] = columns[i, c]
            for j in range(terms):
                for m in range(models):
                    moved = (state[c, j, m] + gain[before, j, m] * surprise[c, m]) * decay[i, j, m]
                    state[c, j, m] = moved
                    now[m] -= loaded[i, j, m] * moved
            for m in range(models):
                surprise[c, m] = now[m]
                weighted[m] = now[m] * precision[i, m]
            for other in range(c + 1):
                for m in range(models):
                    gram[c, other, m] += weighted[m] * surprise[other, m]
    return gram


@kernel(fastmath=True)
def whiten(factor: Factor, columns: Floats) -> Floats:
    """Make the noise in each column white, under the factor's first model."""
    loaded, decay, gain, precision, _ = factor
    points, width = columns.shape
    state = np.zeros((gain.shape[1], width))
    white, surprise = np.empty((points, width)), np.empty(width)
    for i in range(points):
        for c in range(width):
            surprise[c] = columns[i, c]
        for j in range(len(state)):
            fade, load = decay[i, j, 0], loaded[i, j, 0]
            for c in range(width):
                state[j, c] *= fade
                surprise[c] -= load * state[j, c]
        for j in range(len(state)):
            pull = gain[i, j, 0]
            for c in range(width):
                state[j, c] += pull * surprise[c]
        scale = np.sqrt(precision[i, 0])
        for c in range(width):
            white[i, c] = surprise[c] * scale
    return white


@kernel(fastmath=True)
def leave_one_out(factor: Factor, residual: Floats) -> tuple[Floats, Floats]:
    """How far each point lies from what all the others predict, and the variance of that.

    This is the disturbance smoother of de Jong (1989), under the factor's first model.
    """
    loaded, decay, gain, precision, _ = factor
    points, terms, _ = gain.shape
    white = whiten(factor, residual.reshape(points, 1))
    miss, variance = np.empty(points), np.empty(points)
    later, information = np.zeros(terms), np.zeros((terms, terms))
    pulled = np.empty(terms)
    for i in range(points - 1, -1, -1):
        solved, inverse = white[i, 0] * np.sqrt(precision[i, 0]), precision[i, 0]
        for j in range(terms):
            pulled[j] = 0.0
            for k in range(terms):
                pulled[j] += information[j, k] * gain[i, k, 0]
            solved -= gain[i, j, 0] * later[j]
            inverse += gain[i, j, 0] * pulled[j]
        miss[i], variance[i] = solved / inverse, 1 / inverse
        for j in range(terms):
            later[j] = (later[j] + loaded[i, j, 0] * solved) * decay[i, j, 0]
            for k in range(terms):
                added = loaded[i, j, 0] * (inverse * loaded[i, k, 0] - pulled[k])
                added -= pulled[j] * loaded[i, k, 0]
                information[j, k] = (information[j, k] + added) * decay[i, j, 0] * decay[i, k, 0]
    return miss, variance
