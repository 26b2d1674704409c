"""Levenberg-Marquardt fits of the small models behind the features of Bates and Thornton.

Those features are whichever minimum MINPACK reaches from a stated start, so this follows its
trust-region steps and stopping rules (Moré 1978). A candidate needs fifteen fits, and calling
back into Python from SciPy's MINPACK would cost many times more than the arithmetic.
"""

from __future__ import annotations

import math
from enum import IntEnum

import numpy as np

from skysift.core.compiled import kernel
from skysift.pulsars.candidate import Array

_TOLERANCE = 1.49012e-8


class Curve(IntEnum):
    """The models. Each comment lists the parameters, then the constants."""

    SINE = 0  # frequency, phase; amplitude, offset
    SINE_SQUARED = 1  # frequency, phase; amplitude, offset
    BELL = 2  # sigma, centre, |height|
    PINNED_BELL = 3  # sigma, |height|; centre
    PULSES = 4  # sigma, centre, |height|, |background|, for each of one or two pulses
    SMEARING = 5  # scale, smearing factor, DM offset, [background]; DM, width, turns per DM


# Compiled code takes plain integers: Numba is slow to recognise the type of an enum.
_SINE, _SINE_SQUARED, _BELL, _PINNED_BELL, _PULSES, _SMEARING = map(int, Curve)


def evaluate(curve: Curve, parameters: Array, x: Array, constants: tuple[float, ...] = ()) -> Array:
    """Return the model's values at `x`."""
    values, slopes = np.empty(len(x)), np.empty((len(parameters), len(x)))
    _model(int(curve), parameters, np.array(constants, dtype=float), x, values, slopes)
    return values


def fit(
    curve: Curve, start: Array, x: Array, y: Array, constants: tuple[float, ...] = ()
) -> tuple[Array, Array]:
    """Return the parameters reached, converged or not, and the model's values there."""
    return _minimise(int(curve), start.copy(), np.array(constants, dtype=float), x, y)


@kernel
def _model(curve: int, p: Array, constants: Array, x: Array, values: Array, slopes: Array) -> None:
    """Fill in the values, and their derivatives with respect to each parameter."""
    for i in range(len(x)):
        if curve <= _SINE_SQUARED:
            angle = 2 * math.pi * p[0] * x[i] + p[1]
            sine, slope = math.sin(angle), constants[0] * math.cos(angle)
            values[i] = constants[0] * (sine if curve == _SINE else sine * sine) + constants[1]
            slopes[1, i] = slope if curve == _SINE else 2 * sine * slope
            slopes[0, i] = slopes[1, i] * 2 * math.pi * x[i]
        elif curve == _BELL:
            values[i], slopes[0, i], slopes[1, i], slopes[2, i] = _bell(x[i], p[0], p[1], p[2])
        elif curve == _PINNED_BELL:
            values[i], slopes[0, i], _, slopes[1, i] = _bell(x[i], p[0], constants[0], p[1])
        elif curve == _PULSES:
            values[i] = 0.0
            share = 4 / len(p)
            for k in range(0, len(p), 4):
                pulse, slopes[k, i], slopes[k + 1, i], slopes[k + 2, i] = _bell(
                    x[i], p[k], p[k + 1], p[k + 2]
                )
                values[i] += pulse + share * abs(p[k + 3])
                slopes[k + 3, i] = math.copysign(share, p[k + 3])
        else:
            error = constants[2] * (constants[0] + p[2] - x[i])
            width = math.sqrt(constants[1] ** 2 + (p[1] * error) ** 2)
            shape = math.sqrt(1 / width - 1) if width < 1 else 0.0
            slope = -p[0] * p[1] * error / (2 * shape * width**3) if shape > 0 else 0.0
            values[i] = p[0] * shape
            slopes[0, i], slopes[1, i] = shape, slope * error
            slopes[2, i] = slope * p[1] * constants[2]
            if len(p) > 3:
                values[i] += p[3]
                slopes[3, i] = 1.0


@kernel(inline="always")
def _bell(
    x: float, sigma: float, centre: float, height: float
) -> tuple[float, float, float, float]:
    z = (x - centre) * (1 / sigma)
    if not z * z < 60:  # too small to change a sum, and slow to compute
        return 0.0, 0.0, 0.0, 0.0
    shape = math.exp(-z * z / 2)
    value = abs(height) * shape
    slope = value * z * (1 / sigma)
    return value, slope * z, slope, math.copysign(shape, height)


@kernel(fastmath={"reassoc", "contract"})
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _minimise(curve: int, p: Array, constants: Array, x: Array, y: Array) -> tuple[Array, Array]:
    n = len(p)
    values, residual, slopes = np.empty(len(x)), np.empty(len(x)), np.empty((n, len(x)))
    normal, factor = np.empty((n, n)), np.empty((n, n))
    gradient, step, work, scale, trial = np.zeros((5, n))
    _model(curve, p, constants, x, values, slopes)
    misfit = _misfit(y, values, residual)
    _linearise(slopes, residual, scale, normal, gradient)
    radius = 100 * _scaled_norm(scale, p) if _scaled_norm(scale, p) > 0 else 100.0
    damping = 0.0
    calls = n + 1  # MINPACK's budget counts n more for each set of numerical derivatives
    while calls < 200 * (n + 1) and _dot(gradient, gradient) > 0:
        damping = _trusted_step(normal, gradient, radius, damping, factor, step, work)
        if calls == n + 1:
            radius = min(radius, math.sqrt(_dot(step, step)))
        for k in range(n):
            trial[k] = p[k] + step[k] / scale[k]
        _model(curve, trial, constants, x, values, slopes)
        tried = _misfit(y, values, residual)
        accepted, settled, radius, damping = _judge(normal, step, misfit, tried, radius, damping)
        calls += 1 + n * accepted
        if accepted:
            p, trial, misfit = trial, p, tried
        if settled or not radius > _TOLERANCE * _scaled_norm(scale, p):
            break
        if accepted:
            _linearise(slopes, residual, scale, normal, gradient)
    _model(curve, p, constants, x, values, slopes)
    return p, values


@kernel
def _misfit(y: Array, values: Array, residual: Array) -> float:
    for i in range(len(y)):
        residual[i] = y[i] - values[i]
    return _dot(residual, residual)


@kernel
def _linearise(
    slopes: Array, residual: Array, scale: Array, normal: Array, gradient: Array
) -> None:
    """Form the normal equations, in units of the largest slope that each parameter has had."""
    for k in range(len(scale)):
        scale[k] = max(scale[k], math.sqrt(_dot(slopes[k], slopes[k])))
        if scale[k] == 0:
            scale[k] = 1.0
        gradient[k] = _dot(slopes[k], residual) / scale[k]
        for j in range(k + 1):
            normal[k, j] = normal[j, k] = _dot(slopes[k], slopes[j]) / scale[k] / scale[j]


@kernel
def _judge(
    normal: Array, step: Array, misfit: float, tried: float, radius: float, damping: float
) -> tuple[bool, bool, float, float]:
    """Compare a step's gain with its promise: take it? stop? and the next radius and damping."""
    length = math.sqrt(_dot(step, step))
    actual = 1 - tried / misfit if tried < 100 * misfit else -1.0
    linear = 0.0
    for k in range(len(step)):
        linear += step[k] * _dot(normal[k], step) / misfit
    damped = damping * length**2 / misfit
    predicted = linear + 2 * damped
    ratio = actual / predicted if predicted != 0 else 0.0
    if ratio <= 0.25:
        shrink = 0.5 if actual >= 0 else 0.5 / (1 - 0.5 * actual / (linear + damped))
        if not (tried < 100 * misfit and shrink > 0.1):
            shrink = 0.1
        radius, damping = shrink * min(radius, 10 * length), damping / shrink
    elif damping == 0 or ratio >= 0.75:
        radius, damping = 2 * length, damping / 2
    settled = abs(actual) <= _TOLERANCE and predicted <= _TOLERANCE and ratio <= 2
    return ratio >= 1e-4, settled, radius, damping


@kernel
def _scaled_norm(scale: Array, p: Array) -> float:
    total = 0.0
    for k in range(len(p)):
        total += (scale[k] * p[k]) ** 2
    return math.sqrt(total)


@kernel
def _trusted_step(
    normal: Array,
    gradient: Array,
    radius: float,
    damping: float,
    factor: Array,
    step: Array,
    work: Array,
) -> float:
    """Find the damping whose `step` ends within a tenth of the trust region's edge."""
    length, curvature = _damped_step(normal, gradient, 0.0, factor, step, work)
    excess = length - radius
    if excess <= 0.1 * radius:
        return 0.0
    steepest = math.sqrt(_dot(gradient, gradient))
    low, high = excess / radius / curvature, steepest / radius
    damping = min(max(damping, low), high)
    if damping == 0:
        damping = steepest / length
    for attempt in range(10):
        if damping == 0:
            damping = 0.001 * high
        previous = excess
        length, curvature = _damped_step(normal, gradient, damping, factor, step, work)
        excess = length - radius
        if abs(excess) <= 0.1 * radius or (low == 0 and excess <= previous < 0) or attempt == 9:
            break
        if excess > 0:
            low = max(low, damping)
        else:
            high = min(high, damping)
        damping = max(low, damping + excess / radius / curvature)
    return damping


@kernel
def _damped_step(
    normal: Array, gradient: Array, damping: float, factor: Array, step: Array, work: Array
) -> tuple[float, float]:
    """Solve by Cholesky. Returns the step's length and -d(ln length)/d(damping)."""
    n = len(gradient)
    singular = False
    # The diagonal of `factor` holds reciprocals, with 0 for a direction the data leave free.
    for k in range(n):
        for j in range(k + 1):
            total = normal[k, j] + (damping if j == k else 0.0)
            for m in range(j):
                total -= factor[k, m] * factor[j, m]
            if j < k:
                factor[k, j] = total * factor[j, j]
            elif total > 1e-15 * normal[k, k]:
                factor[k, k] = 1 / math.sqrt(total)
            else:
                factor[k, k], singular = 0.0, True
    _forward_substitute(factor, gradient, step)
    for k in range(n - 1, -1, -1):
        for m in range(k + 1, n):
            step[k] -= factor[m, k] * step[m]
        step[k] *= factor[k, k]
    _forward_substitute(factor, step, work)
    squared = _dot(step, step)
    return math.sqrt(squared), math.inf if singular else _dot(work, work) / squared


@kernel
def _forward_substitute(factor: Array, right: Array, out: Array) -> None:
    for k in range(len(right)):
        total = right[k]
        for m in range(k):
            total -= factor[k, m] * out[m]
        out[k] = total * factor[k, k]
