"""The joint fit of a star's orbits, zero points, activity regressors and drift."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skysift.planets.model import priors
from skysift.planets.model.epochs import Epochs, Integers
from skysift.planets.model.kepler import AMPLITUDE, ELEMENTS, FREQUENCY, LONGITUDE, SHAPE_X, SHAPE_Y
from skysift.planets.model.least_squares import FREE, Problem, minimise
from skysift.planets.model.noise import PRIOR_POINTS, Noise
from skysift.planets.series import Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """The best parameters under one noise model.

    The parameters, and the columns of `design`, are in this order: zero points, activity
    regressors, `degree` terms of drift, and the five elements of each orbit.
    """

    noise: Noise
    degree: int
    held: Integers
    parameters: Floats
    covariance: Floats
    prior_precision: Floats
    design: Floats
    residual: Floats
    chi_square: float

    @property
    def epochs(self) -> Epochs:
        """The data that were fitted."""
        return self.noise.weights.epochs

    @property
    def orbits(self) -> Floats:
        """One row of elements for each orbit."""
        return self.parameters[self.drift_columns.stop :].reshape(-1, ELEMENTS)

    @property
    def activity_columns(self) -> slice:
        """Where the activity regressors' coefficients are."""
        first = self.epochs.zero_points.shape[1]
        return slice(first, first + self.epochs.regressors.shape[1])

    @property
    def drift_columns(self) -> slice:
        """Where the slope and curvature are."""
        return slice(self.activity_columns.stop, self.activity_columns.stop + self.degree)

    def orbit_columns(self, number: int) -> slice:
        """Where one orbit's elements are."""
        first = self.drift_columns.stop + ELEMENTS * number
        return slice(first, first + ELEMENTS)

    def part(self, columns: slice) -> Floats:
        """The velocities that some linear terms account for."""
        return self.design[:, columns] @ self.parameters[columns]

    def curve(self, number: int) -> Floats:
        """The velocities that one orbit accounts for."""
        column = self.orbit_columns(number).start + AMPLITUDE
        curve: Floats = self.design[:, column] * self.parameters[column]
        return curve

    def with_orbit(self, orbit: Floats, held: int = FREE) -> "Fit":
        """Refit with one more orbit."""
        orbits = np.vstack([self.orbits, orbit])
        return fit_orbits(self.noise, orbits, np.append(self.held, held), self.degree)

    def orbit_covariance(self, number: int) -> Floats:
        """The covariance of one orbit's elements."""
        return self.covariance[self.orbit_columns(number), self.orbit_columns(number)]

    @cached_property
    def measured(self) -> Floats:
        """For each parameter, the share of it that the data decide rather than its prior."""
        variance = np.diagonal(self.covariance)
        return np.clip((variance > 0) - self.prior_precision * variance, 0.0, 1.0)

    @cached_property
    def freedom(self) -> float:
        """The number of epochs, less what the parameters use up."""
        return max(len(self.epochs) - float(self.measured.sum()), 1.0)

    @property
    def scale(self) -> float:
        """The white variance of a typical epoch, in (m/s)**2, as the residuals show it."""
        return self.chi_square / (self.freedom + PRIOR_POINTS)

    def log_occam(self, number: int) -> float:
        """The log prior odds of an orbit with this period and shape, within their errors."""
        if self.held[number] != FREE:
            return 0.0
        frequency, _, _, shape_x, shape_y = self.orbits[number].tolist()
        covariance = self.orbit_covariance(number)
        area = covariance[SHAPE_X, SHAPE_X] * covariance[SHAPE_Y, SHAPE_Y]
        area -= covariance[SHAPE_X, SHAPE_Y] ** 2
        shape = priors.log_shape_density(frequency, shape_x, shape_y)
        shape += math.log(2 * math.pi) + 0.5 * math.log(max(area, 1e-300))
        period = priors.log_period_odds(frequency, math.sqrt(covariance[FREQUENCY, FREQUENCY]))
        return float(
            min(shape, 0.0) + period - 0.5 * priors.runaway(frequency, self.epochs.span)[0] ** 2
        )

    @cached_property
    def score(self) -> float:
        """The log posterior, by Laplace's method, for comparing fits under the same noise."""
        freedom = len(self.epochs) - self.activity_columns.start + PRIOR_POINTS
        score = -0.5 * freedom * math.log(self.chi_square)
        variance = np.diagonal(self.covariance)
        sharpness = np.log(
            np.maximum(1 + self.parameters**2 / np.maximum(variance, 1e-200), priors.FAINTEST)
        )
        score += (math.log(priors.DRIFT_ODDS) - 0.5 * sharpness[self.drift_columns]).sum()
        for number in range(len(self.held)):
            score += self.log_occam(number) - sharpness[self.orbit_columns(number)][AMPLITUDE]
        return float(score)


def fit_orbits(noise: Noise, orbits: Floats, held: Integers, degree: int) -> Fit:
    """Fit everything jointly, from `orbits` of which only the amplitudes may be far off."""
    epochs = noise.weights.epochs
    instruments, regressors = epochs.zero_points.shape[1], epochs.regressors.shape[1]
    linear = np.concatenate(
        [epochs.zero_points, epochs.regressors, epochs.drift[:, :degree]], axis=1
    )
    ridge = np.zeros(linear.shape[1])
    ridge[instruments : instruments + regressors] = 1.0
    freedom = max(len(epochs) - instruments - degree - 3.5 * len(held), 0.5) + PRIOR_POINTS
    problem = Problem(
        epochs.time, epochs.rv, linear, ridge, held, freedom, noise.weights.floor, epochs.span
    )
    start = np.concatenate([np.zeros(len(ridge)), orbits.ravel()])
    parameters, covariance, precision, design, chi_square = minimise(problem, noise.factor, start)
    residual = design[:, -1].copy()
    return Fit(
        noise, degree, held, parameters, covariance, precision, design[:, :-1], residual, chi_square
    )


def fit_no_orbits(noise: Noise) -> Fit:
    """Fit the zero points and activity regressors alone: where a search starts."""
    return fit_orbits(noise, np.empty((0, ELEMENTS)), np.empty(0, dtype=np.int64), 0)


def upright(orbit: Floats) -> Floats:
    """The same curve with a positive amplitude."""
    turned = orbit.copy()
    if orbit[AMPLITUDE] < 0:
        turned[[AMPLITUDE, SHAPE_X, SHAPE_Y]] *= -1
        turned[LONGITUDE] += math.pi
    return turned
