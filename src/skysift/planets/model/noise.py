"""One star's noise: a jitter per instrument, outliers, and a choice from the bank."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skysift.core.compiled import kernel
from skysift.planets.model.bank import Bank
from skysift.planets.model.epochs import Epochs, Integers, median
from skysift.planets.model.semiseparable import Factor, leave_one_out, whiten
from skysift.planets.series import Floats

PRIOR_POINTS = 2.0
"""The overall scale of the noise is left free, but for this many imagined points at its floor."""

_QUIETEST_STAR = 1.0  # m/s that granulation and the spectrograph add to any error bar
_OUTLIER = 2.7  # standard deviations beyond which a point starts to lose weight
_MOST_OUTLIERS = 0.06
_TAIL = 6.0  # degrees of freedom of the Student distribution that jitters are fitted with
_JITTER_SPREAD = 0.6  # how much the log jitter differs between instruments


@dataclass(frozen=True, eq=False)
class Weights:
    """White noise: each instrument's `jitter` in m/s, and the `inflation` of outliers' variance."""

    epochs: Epochs
    bank: Bank
    jitter: Floats
    inflation: Floats

    @cached_property
    def variance(self) -> Floats:
        """Each epoch's white variance, in (m/s)**2."""
        return (self.epochs.rv_err**2 + self.jitter[self.epochs.instrument] ** 2) * self.inflation

    @cached_property
    def typical(self) -> float:
        """The variance of one of the better points, in (m/s)**2: the unit of the bank's models."""
        return float(np.sort(self.variance)[len(self.variance) // 3])

    @cached_property
    def relative(self) -> Floats:
        """Each epoch's white variance over the typical one."""
        return self.variance / self.typical

    @cached_property
    def floor(self) -> float:
        """The chi-square of the `PRIOR_POINTS`, which stops a perfect fit from proving anything."""
        return PRIOR_POINTS * median((self.epochs.rv_err**2 + _QUIETEST_STAR**2) / self.relative)

    @property
    def factors(self) -> Factor:
        """Every model of the bank, factorised."""
        return self.bank.factorise(self.relative)


@dataclass(frozen=True, eq=False)
class Noise:
    """White noise and one model of the bank: a covariance, up to an overall scale."""

    weights: Weights
    model: int = 0

    @cached_property
    def factor(self) -> Factor:
        """The covariance, factorised."""
        return self.weights.bank.factorise_one(self.weights.relative, self.model)

    def whiten(self, columns: Floats) -> Floats:
        """Decorrelate a vector, or each column of a matrix."""
        matrix = np.ascontiguousarray(columns).reshape(len(columns), -1)
        white: Floats = whiten(self.factor, matrix)
        return white.reshape(columns.shape)

    def unexplained(self, columns: Floats, by: Floats) -> Floats:
        """Whiten each column, and take out whatever the columns of `by` can fit."""
        basis, white = np.linalg.qr(self.whiten(by))[0], self.whiten(columns)
        left: Floats = white - basis @ (basis.T @ white)
        return left

    def white_part(self, residual: Floats) -> Floats:
        """What is left of residuals once the correlated noise is taken out."""
        miss, variance = leave_one_out(self.factor, residual)
        left: Floats = miss / variance * self.weights.relative
        return left

    def retuned(self, residual: Floats, freedom: float) -> "Noise":
        """Fit the jitters and find the outliers, from how well each point is predicted."""
        epochs = self.weights.epochs
        miss, variance = leave_one_out(self.factor, residual)
        miss *= np.sqrt(len(epochs) / freedom)  # fitted residuals are smaller than the noise
        jitter, inflation = _tune(
            miss,
            variance,
            self.weights.relative,
            self.weights.inflation,
            epochs.rv_err,
            epochs.instrument,
        )
        return Noise(replace(self.weights, jitter=jitter, inflation=inflation), self.model)


def first_guess(epochs: Epochs, bank: Bank) -> Noise:
    """White noise that accounts for all of the scatter about each instrument's median."""
    instruments = range(epochs.instrument.max() + 1)
    middle = np.array([median(epochs.rv[epochs.instrument == code]) for code in instruments])
    plain = Noise(Weights(epochs, bank, np.ones(len(middle)), np.ones(len(epochs))))
    return plain.retuned(epochs.rv - middle[epochs.instrument], max(len(epochs) - len(middle), 1))


@kernel(fastmath=True)
def _tune(
    miss: Floats,
    variance: Floats,
    white: Floats,
    inflated: Floats,
    rv_err: Floats,
    instrument: Integers,
) -> tuple[Floats, Floats]:
    """Search a grid of jitters, first for one shared by all instruments and then near that one."""
    usual = variance - white + white / inflated
    scale = max(median(miss**2 / usual) / 0.455, median(rv_err**2 / usual) / 4)
    for _ in range(3):  # the median is safe but noisy; Student's weights sharpen it
        squares = miss**2 / usual
        scale = max(float(np.mean((_TAIL + 1.8) * squares / (_TAIL + squares / scale))), scale / 2)
    known = scale * np.maximum(variance - white, 0.0) + rv_err**2
    jitters = np.sqrt(scale) * np.exp(np.linspace(-2.0, 2.0, 41))
    cost = np.zeros((instrument.max() + 1, len(jitters)))
    for i in range(len(miss)):
        for g in range(len(jitters)):
            total = known[i] + jitters[g] ** 2
            excess = 1 + miss[i] ** 2 / (0.82 * _TAIL * total)
            cost[instrument[i], g] += 0.5 * np.log(total * excess ** int(_TAIL + 1))
    shared = np.argmin(cost.sum(axis=0) + 0.5 * (0.3 * _QUIETEST_STAR / jitters) ** 2)
    apart = 2 * np.log1p((np.log(jitters / jitters[shared]) / _JITTER_SPREAD) ** 2 / 3)
    jitter = np.empty(len(cost))
    for code in range(len(cost)):
        jitter[code] = jitters[np.argmin(cost[code] + apart)]
    inflation, sigmas = np.empty(len(miss)), np.empty(len(miss))
    for i in range(len(miss)):
        sigmas[i] = abs(miss[i]) / np.sqrt(known[i] + jitter[instrument[i]] ** 2)
    # More far points than this are no outliers but a signal, such as a comet's periastron.
    most = min(2 + int(_MOST_OUTLIERS * len(miss)), len(miss) - 1)
    threshold = max(_OUTLIER, np.sort(sigmas)[-1 - most] / 1.2)
    for i in range(len(miss)):
        own = rv_err[i] ** 2 + jitter[instrument[i]] ** 2
        total = known[i] + jitter[instrument[i]] ** 2
        beyond = max(sigmas[i] / threshold, 1.0)
        inflation[i] = 1 + (min(beyond**3, (_OUTLIER * beyond) ** 2) - 1) * total / own
    return jitter, inflation
