"""Bayes factors of "a signal here" against "none", summed over the bank of noise models.

Zero points, activity regressors and the other orbits are linear, or nearly so, and integrate out
exactly. So does the scale of the noise. Drifts and amplitudes have log-uniform priors.
"""

import math
from dataclasses import dataclass

import numpy as np

from skysift.core.compiled import kernel
from skysift.planets.model import priors
from skysift.planets.model.fit import Fit
from skysift.planets.model.kepler import AMPLITUDE, LONGITUDE, fill_derivatives
from skysift.planets.model.noise import PRIOR_POINTS, Weights
from skysift.planets.model.semiseparable import gram_matrices
from skysift.planets.series import Floats

DEGREES = 3  # no drift, a slope, a slope and a curvature
NO_SIGNAL = 0

_STRAIN_POWER = 3  # the prior falls as this power of a correlated variance beyond the usual
_POOR_SPECTROGRAPH = 100.0  # the floor, in (m/s)**2, from which the instrument itself drifts more


@dataclass(frozen=True, eq=False)
class Evidence:
    """Hypothesis 0 is no signal; each further one is a pair of waves.

    `log_posterior` and `chi_square` run over (hypothesis, degree of drift, noise model), and
    `amplitudes` over (hypothesis, degree of drift, noise model, wave), in m/s.
    """

    log_posterior: Floats
    log_total: Floats
    chi_square: Floats
    amplitudes: Floats
    freedom: float

    def log_bayes(self, hypothesis: int) -> float:
        """The log Bayes factor against no signal, per e-fold of prior amplitude."""
        return float(self.log_total[hypothesis] - self.log_total[NO_SIGNAL])

    def best(self, hypothesis: int) -> tuple[int, int]:
        """The likeliest degree of drift, and the likeliest noise model with it."""
        degree = int(self.posterior(hypothesis).sum(axis=1).argmax())
        return degree, int(self.log_posterior[hypothesis, degree].argmax())

    def posterior(self, hypothesis: int) -> Floats:
        """The probability of each degree of drift and noise model."""
        posterior: Floats = np.exp(self.log_posterior[hypothesis] - self.log_total[hypothesis])
        return posterior

    def power(self, hypothesis: int, degree: int, model: int) -> float:
        """The fraction of chi-square that the signal explains under one noise model."""
        chi_square = self.chi_square[:, degree, model]
        return float(1 - chi_square[hypothesis] / chi_square[NO_SIGNAL])

    def snr(self, hypothesis: int) -> float:
        """The signal's significance in standard deviations, under the noise that suits it."""
        power = self.power(hypothesis, *self.best(hypothesis))
        return math.sqrt(max(self.freedom * power / max(1 - power, 1e-12), 0.0))


def weigh(
    fit: Fit, waves: Floats, *, weights: Weights | None = None, without: int | None = None
) -> Evidence:
    """Weigh each pair of columns of `waves` as an addition to the fit.

    `without` first takes that orbit out of the fit, and `weights` replaces its white noise.
    """
    weights = weights or fit.noise.weights
    rv = fit.residual + fit.part(fit.activity_columns) + fit.part(fit.drift_columns)
    kept = np.diagonal(fit.covariance) > 0
    kept[fit.drift_columns] = False
    if without is not None:
        rv += fit.curve(without)
        kept[fit.orbit_columns(without)] = False
    columns = np.column_stack([fit.design[:, kept], fit.epochs.drift, waves, rv])
    ridge = fit.prior_precision * fit.scale
    ridge[fit.activity_columns] = 1.0
    used = fit.measured.copy()
    used[fit.activity_columns] = 0.0  # their priors scale with the noise, so they cost no freedom
    freedom = max(len(rv) - used[kept].sum(), 1.0)
    return weigh_columns(weights, columns, ridge[kept], freedom)


def weigh_columns(weights: Weights, columns: Floats, ridge: Floats, freedom: float) -> Evidence:
    """Weigh from columns: nuisances (one per `ridge`), two of drift, pairs of waves, velocities."""
    factors = weights.factors
    gram = gram_matrices(factors, columns)
    models = weights.bank.models
    log_prior = models.log_prior - 0.5 * factors.log_determinant
    strain = models.strain / (1 + weights.floor / _POOR_SPECTROGRAPH)
    marginal = _marginalise(gram, ridge, log_prior, strain, freedom + PRIOR_POINTS, weights.floor)
    return Evidence(*marginal, freedom)


def sinusoids(time: Floats, frequencies: Floats) -> Floats:
    """A cosine and a sine column for each frequency."""
    waves: Floats = np.exp(2j * np.pi * np.outer(time, frequencies)).view(np.float64)
    return waves


def orbit_waves(fit: Fit, number: int) -> Floats:
    """An orbit's curve, and its derivative by phase: the eccentric kin of a cosine and a sine."""
    derivatives = np.empty((len(fit.epochs), 5))
    orbit = fit.orbits[number].copy()
    orbit[AMPLITUDE] = 1.0
    fill_derivatives(fit.epochs.time, orbit, derivatives, 0)
    return derivatives[:, [AMPLITUDE, LONGITUDE]]


def sinusoid_log_odds(evidence: Evidence, hypothesis: int, frequency: float, time: Floats) -> float:
    """The log posterior odds of a circular orbit somewhere in this peak."""
    width = 1 / (2 * math.pi * max(float(time.std()), 0.01) * max(evidence.snr(hypothesis), 1.0))
    return evidence.log_bayes(hypothesis) + float(priors.log_period_odds(frequency, width))


@kernel(fastmath=True)
def _marginalise(
    gram: Floats, ridge: Floats, log_prior: Floats, strain: Floats, freedom: float, floor: float
) -> tuple[Floats, Floats, Floats, Floats]:
    last, models = len(gram) - 1, len(log_prior)
    first_wave = len(ridge) + DEGREES - 1
    shape = (1 + (last - first_wave) // 2, DEGREES, models)
    log_posterior, chi_square = np.empty(shape), np.empty(shape)
    amplitudes = np.zeros((shape[0], DEGREES, models, 2))
    for column in range(last):
        for m in range(models):  # a trace of ridge keeps degenerate columns harmless
            gram[column, column, m] = gram[column, column, m] * (1 + 1e-10) + 1e-20
            gram[column, column, m] += ridge[column] if column < len(ridge) else 0.0
    log_weight, volume = log_prior.copy(), np.ones(models)
    for column in range(len(ridge)):
        _eliminate(gram, column)
        for m in range(models):
            volume[m] *= gram[column, column, m] / gram[column, column, 0]
    for m in range(models):
        log_weight[m] -= 0.5 * math.log(volume[m])

    for degree in range(DEGREES):
        if degree > 0:
            column = len(ridge) + degree - 1
            _eliminate(gram, column)
            for m in range(models):
                explained = gram[last, column, m] ** 2 / gram[column, column, m]
                noise = (max(gram[last, last, m], 0.0) + floor) / max(freedom - degree, 1.0)
                log_weight[m] += math.log(priors.DRIFT_ODDS / math.sqrt(1 + explained / noise))
        for m in range(models):
            total = chi_square[NO_SIGNAL, degree, m] = max(gram[last, last, m], 0.0) + floor
            price = _STRAIN_POWER * math.log(1 + strain[m] * total / max(freedom - degree, 1.0))
            log_posterior[NO_SIGNAL, degree, m] = (
                log_weight[m] - 0.5 * freedom * math.log(total) - price
            )
            for pair in range(1, shape[0]):
                a = first_wave + 2 * (pair - 1)
                aa, ab, bb = gram[a, a, m], gram[a + 1, a, m], gram[a + 1, a + 1, m]
                determinant = max(aa * bb - ab**2, 1e-12 * abs(aa * bb) + 1e-40)
                first = (bb * gram[last, a, m] - ab * gram[last, a + 1, m]) / determinant
                second = (aa * gram[last, a + 1, m] - ab * gram[last, a, m]) / determinant
                left = max(total - first * gram[last, a, m] - second * gram[last, a + 1, m], floor)
                noise = left / max(freedom - degree - 2, 1.0)
                reach = first**2 + second**2 + noise * (abs(aa) + abs(bb) + 1e-20) / determinant
                sharpness = max(math.sqrt(determinant) * reach / noise, priors.FAINTEST)
                occam = -math.log(sharpness * (1 + strain[m] * noise) ** _STRAIN_POWER)
                log_posterior[pair, degree, m] = (
                    log_weight[m] - 0.5 * freedom * math.log(left) + occam
                )
                chi_square[pair, degree, m] = left
                amplitudes[pair, degree, m, 0], amplitudes[pair, degree, m, 1] = first, second

    return log_posterior, _log_totals(log_posterior), chi_square, amplitudes


@kernel(fastmath=True)
def _log_totals(log_posterior: Floats) -> Floats:
    log_total = np.empty(len(log_posterior))
    for hypothesis in range(len(log_posterior)):
        top, total = log_posterior[hypothesis].max(), 0.0
        for value in log_posterior[hypothesis].ravel():
            total += math.exp(value - top) if value > top - 15 else 0.0
        log_total[hypothesis] = top + math.log(total)
    return log_total


@kernel(fastmath=True)
def _eliminate(gram: Floats, column: int) -> None:
    """Project one column out of all the later ones, in every model."""
    models = gram.shape[2]
    inverse, share = np.empty(models), np.empty(models)
    for m in range(models):
        gram[column, column, m] = max(gram[column, column, m], 1e-20)
        inverse[m] = 1 / gram[column, column, m]
    for row in range(column + 1, len(gram)):
        for m in range(models):
            share[m] = gram[row, column, m] * inverse[m]
        for other in range(column + 1, row + 1):
            for m in range(models):
                gram[row, other, m] -= share[m] * gram[other, column, m]
