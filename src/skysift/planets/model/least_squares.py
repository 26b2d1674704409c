"""Levenberg-Marquardt for Keplerian orbits and linear terms, under noise of unknown scale.

The parameters are the linear coefficients and then each orbit's five elements. The cost is
``freedom / 2 * log(chi-square + floor)``, in which the scale of the noise has been integrated
out, plus the priors on the orbits.
"""

import math
from typing import NamedTuple

import numpy as np

from skysift.core.compiled import kernel
from skysift.planets.model import priors
from skysift.planets.model.epochs import Integers
from skysift.planets.model.kepler import (
    AMPLITUDE,
    ELEMENTS,
    FREQUENCY,
    LONGITUDE,
    SHAPE_X,
    SHAPE_Y,
    conjunction_gradient,
    conjunction_longitude,
    fill_derivatives,
)
from skysift.planets.model.semiseparable import Factor, whiten
from skysift.planets.series import Floats

FREE, PERIOD_ROUNDED, PERIOD_HELD, TRANSIT_HELD = range(4)
"""What is known of an orbit: nothing, its period roughly or exactly, or that and a transit."""

_MAX_STEPS = 80
_MAX_SHAPE = 5.0  # an eccentricity of 0.98
_CONVERGED = 0.004  # in log likelihood


class Problem(NamedTuple):
    """What stays fixed during a fit."""

    time: Floats
    rv: Floats
    linear: Floats  # one column per linear term
    ridge: Floats  # their prior precisions, relative to the noise
    held: Integers  # for each orbit
    freedom: float
    floor: float
    span: float


@kernel
def minimise(
    problem: Problem, factor: Factor, start: Floats
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """Return the parameters, their covariance and prior precisions, the design, and chi-square.

    The design holds the model's derivatives, and the residuals as its last column.
    """
    best = start.copy()
    design, gram, chi_square, cost = _evaluate(problem, factor, best)
    damping = 1e-3
    for _ in range(_MAX_STEPS if len(problem.held) else 0):
        curvature, downhill, _ = _quadratic(problem, best, gram, chi_square)
        step = _solve(curvature, downhill, damping)
        if damping <= 1e-3 and _dot(_solve(curvature, downhill, 1e-9), downhill) < 2 * _CONVERGED:
            break
        trial = _moved(problem, best, step)
        tried = _evaluate(problem, factor, trial)
        if tried[3] < cost:
            stalled = cost - tried[3] < _CONVERGED / 4 and damping > 1e-3
            best, damping = trial, max(damping / 6, 1e-12)
            design, gram, chi_square, cost = tried
            if stalled:
                break
        elif damping > 1e4:
            break
        else:
            damping *= 8
    curvature, _, precision = _quadratic(problem, best, gram, chi_square)
    covariance = np.zeros(curvature.shape)
    lower = _cholesky(curvature, 1e-12)
    for column in range(len(best)):
        if gram[column, column] > 0 or precision[column] > 0:
            covariance[column, column] = 1.0
            _substitute(lower, covariance[column])
    return best, covariance, precision, design, chi_square


@kernel(fastmath=True)
def _evaluate(
    problem: Problem, factor: Factor, parameters: Floats
) -> tuple[Floats, Floats, float, float]:
    """Solve the linear parameters in place, which straightens the valleys of long orbits."""
    time, terms, size = problem.time, len(problem.ridge), len(parameters)
    design = np.zeros((len(time), size + 1))
    exact = np.arange(terms + len(problem.held))
    for number, held in enumerate(problem.held):
        at = terms + ELEMENTS * number
        exact[terms + number] = at + AMPLITUDE
        _fill_orbit(time, parameters[at : at + ELEMENTS].copy(), held, design, at)
    for i in range(len(time)):
        for term in range(terms):
            design[i, term] = problem.linear[i, term]
        design[i, size] = problem.rv[i]
        for column in exact:
            design[i, size] -= parameters[column] * design[i, column]
    gram = _gram(whiten(factor, design))

    _solve_exactly(exact, problem.ridge, parameters, design, gram)
    white = whiten(factor, design[:, size:].copy())[:, 0].copy()
    chi_square = _dot(white, white) + problem.floor
    for term in range(terms):
        chi_square += problem.ridge[term] * parameters[term] ** 2

    cost = 0.5 * problem.freedom * math.log(chi_square)
    for at in range(terms, size, ELEMENTS):
        frequency, k = parameters[at + FREQUENCY], parameters[at + AMPLITUDE]
        cost += 0.5 * priors.runaway(frequency, problem.span)[0] ** 2
        cost -= priors.log_shape_density(
            frequency, parameters[at + SHAPE_X], parameters[at + SHAPE_Y]
        )
        for element in (FREQUENCY, LONGITUDE, SHAPE_X, SHAPE_Y):  # these were for K = 1
            for i in range(len(time)):
                design[i, at + element] *= k
            for other in range(size + 1):
                gram[at + element, other] *= k
                gram[other, at + element] *= k
    return design, gram, chi_square, cost


@kernel(fastmath=True)
def _solve_exactly(
    exact: Integers, ridges: Floats, parameters: Floats, design: Floats, gram: Floats
) -> None:
    """Move the `exact` parameters to their best values, and update the residuals to match."""
    size = len(parameters)
    normal, target = np.empty((len(exact), len(exact))), np.empty(len(exact))
    for row, column in enumerate(exact):
        ridge = ridges[row] if row < len(ridges) else 0.0
        target[row] = gram[size, column] - ridge * parameters[column]
        for other in range(len(exact)):
            normal[row, other] = gram[column, exact[other]] + (ridge if other == row else 0.0)
    change = _solve(normal, target, 1e-12)
    for row, column in enumerate(exact):
        parameters[column] += change[row]
        for i in range(len(design)):
            design[i, size] -= change[row] * design[i, column]
        for other in range(size + 1):
            gram[size, other] -= change[row] * gram[column, other]


@kernel(fastmath=True)
def _fill_orbit(time: Floats, orbit: Floats, held: int, design: Floats, at: int) -> None:
    orbit[AMPLITUDE] = 1.0
    fill_derivatives(time, orbit, design, at)
    if held < PERIOD_HELD:
        return
    by_x, by_y = conjunction_gradient(orbit[SHAPE_X], orbit[SHAPE_Y])
    for i in range(len(time)):
        design[i, at + FREQUENCY] = 0.0
        if held == TRANSIT_HELD:
            design[i, at + SHAPE_X] += by_x * design[i, at + LONGITUDE]
            design[i, at + SHAPE_Y] += by_y * design[i, at + LONGITUDE]
            design[i, at + LONGITUDE] = 0.0


@kernel
def _moved(problem: Problem, parameters: Floats, step: Floats) -> Floats:
    moved: Floats = parameters + step
    for number, held in enumerate(problem.held):
        at = len(problem.ridge) + ELEMENTS * number
        old, new = parameters[at : at + ELEMENTS], moved[at : at + ELEMENTS]
        new[FREQUENCY] = max(new[FREQUENCY], old[FREQUENCY] / 2)
        shrink = _MAX_SHAPE / max(math.hypot(new[SHAPE_X], new[SHAPE_Y]), _MAX_SHAPE)
        new[SHAPE_X], new[SHAPE_Y] = new[SHAPE_X] * shrink, new[SHAPE_Y] * shrink
        if held == TRANSIT_HELD:
            new[LONGITUDE] += conjunction_longitude(new[SHAPE_X], new[SHAPE_Y])
            new[LONGITUDE] -= conjunction_longitude(old[SHAPE_X], old[SHAPE_Y])
    return moved


@kernel(fastmath=True)
def _quadratic(
    problem: Problem, parameters: Floats, gram: Floats, chi_square: float
) -> tuple[Floats, Floats, Floats]:
    """The cost's curvature and downhill slope, and the part of the curvature that priors give."""
    size, terms, scale = len(parameters), len(problem.ridge), problem.freedom / chi_square
    curvature, downhill = gram[:size, :size] * scale, gram[size, :size] * scale
    precision = np.zeros(size)
    for term in range(terms):
        precision[term] = problem.ridge[term] * scale
        downhill[term] -= precision[term] * parameters[term]
    for number, held in enumerate(problem.held):
        at = terms + ELEMENTS * number
        frequency = parameters[at + FREQUENCY]
        shape = parameters[at + SHAPE_X] ** 2 + parameters[at + SHAPE_Y] ** 2
        for column in (at + SHAPE_X, at + SHAPE_Y):
            precision[column] = 2 * priors.SHAPE_TAIL / (priors.shape_width(frequency) ** 2 + shape)
            downhill[column] -= precision[column] * parameters[column]
        if held == FREE:
            sigmas, slope = priors.runaway(frequency, problem.span)
            precision[at + FREQUENCY] = slope**2
            downhill[at + FREQUENCY] -= sigmas * slope
    for column in range(size):
        curvature[column, column] += precision[column]
    return curvature, downhill, precision


@kernel(fastmath=True)
def _gram(white: Floats) -> Floats:
    columns = white.T.copy()
    gram = np.empty((len(columns), len(columns)))
    for row in range(len(columns)):
        for other in range(row + 1):
            gram[row, other] = gram[other, row] = _dot(columns[row], columns[other])
    return gram


@kernel(fastmath=True)
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _solve(matrix: Floats, target: Floats, damping: float) -> Floats:
    solution = target.copy()
    _substitute(_cholesky(matrix, damping), solution)
    return solution


@kernel(fastmath=True)
def _cholesky(matrix: Floats, damping: float) -> Floats:
    """Unlike LAPACK's, this one accepts the empty columns of held elements, and degenerate ones."""
    lower = np.zeros(matrix.shape)
    for row in range(len(matrix)):
        for column in range(row + 1):
            left = matrix[row, column]
            for k in range(column):
                left -= lower[row, k] * lower[column, k]
            if column < row:
                lower[row, column] = left / lower[column, column]
            elif matrix[row, row] > 0:
                lower[row, row] = math.sqrt(max(left, 0.0) + damping * matrix[row, row])
            else:
                lower[row, row] = 1.0
    return lower


@kernel(fastmath=True)
def _substitute(lower: Floats, vector: Floats) -> None:
    for row in range(len(vector)):
        for k in range(row):
            vector[row] -= lower[row, k] * vector[k]
        vector[row] /= lower[row, row]
    for row in range(len(vector) - 1, -1, -1):
        vector[row] /= lower[row, row]
        for k in range(row):
            vector[k] -= lower[row, k] * vector[row]
