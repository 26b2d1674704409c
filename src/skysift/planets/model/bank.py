"""A fixed bank of stellar noise models. Summing over it stands in for fitting one."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from skysift.core.compiled import kernel
from skysift.planets.model.semiseparable import Factor, factorise
from skysift.planets.series import Floats

_MODELS = 192
_WHITE_PRIOR = 0.08
_USUAL_CORRELATED = 4.0  # m/s


@dataclass(frozen=True, eq=False)
class NoiseModels:
    """Each field has one entry per model; the first model is white noise alone.

    Amplitudes are in units of the star's white noise, and periods and timescales are in days.
    Rotation is a damped cosine and its harmonic. "Nightly" is supergranulation and a run's zero
    point; "slow" is the magnetic cycle and instrumental drift. Both decay exponentially.
    """

    rotation: Floats
    rotation_period: Floats
    rotation_decay: Floats
    harmonic_share: Floats
    nightly: Floats
    nightly_decay: Floats
    slow: Floats
    slow_decay: Floats
    log_prior: Floats

    @cached_property
    def strain(self) -> Floats:
        """Each model's correlated variance over what stars commonly show, if white noise is 1 m/s.

        Without a price on this, the bank would explain a giant planet as a very noisy star.
        """
        usual_rotation = _USUAL_CORRELATED * np.sqrt(1 + (25 / self.rotation_period) ** 2)
        return (self.rotation / usual_rotation) ** 2 + (
            self.slow**2 + self.nightly**2 / 4
        ) / _USUAL_CORRELATED**2


def _stellar_models() -> NoiseModels:
    """Spread the models evenly over the prior, with a Kronecker sequence."""
    steps = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])
    quantile = np.outer(steps, np.arange(_MODELS)) % 1
    quantile[1] = np.arange(_MODELS) / _MODELS  # the likelihood is sharpest in the rotation period

    def log_uniform(row: int, knots: list[float], values: list[float]) -> Floats:
        """Log-uniform between the knots, and zero below the first."""
        drawn = np.exp(np.interp(quantile[row], knots, np.log(values)))
        return np.where(quantile[row] < knots[0], 0.0, drawn)

    period = log_uniform(1, [0, 0.22, 0.88, 1], [2, 12, 55, 140])
    prior = np.full(_MODELS, (1 - _WHITE_PRIOR) / (_MODELS - 1))
    prior[0] = _WHITE_PRIOR
    return NoiseModels(
        rotation=log_uniform(0, [0.2, 0.8, 1], [0.35, 1.8, 5]),
        rotation_period=period,
        rotation_decay=period * log_uniform(2, [0, 1], [0.7, 6]),
        harmonic_share=0.15 + 0.6 * quantile[3],
        nightly=log_uniform(4, [0.5, 1], [0.35, 2]),
        nightly_decay=log_uniform(5, [0, 1], [0.3, 12]),
        slow=log_uniform(6, [0.35, 0.85, 1], [0.25, 1.5, 4]),
        slow_decay=log_uniform(7, [0, 1], [60, 3000]),
        log_prior=np.log(prior),
    )


STELLAR = _stellar_models()
WHITE = NoiseModels(*(getattr(STELLAR, field.name)[:1] for field in fields(STELLAR)))
"""The classical assumption: a bank of one."""


class Bank:
    """Noise models laid out on one star's times (sorted, in days)."""

    def __init__(self, time: Floats, models: NoiseModels = STELLAR) -> None:
        self.models = models
        fundamental = models.rotation**2 * (1 - models.harmonic_share)
        harmonic = models.rotation**2 * models.harmonic_share
        variances = [
            fundamental,
            fundamental,
            harmonic,
            harmonic,
            models.nightly**2,
            models.slow**2,
        ]
        timescales = np.stack([models.rotation_decay, models.nightly_decay, models.slow_decay])
        self._basis, self._decay = _lay_out(time, models.rotation_period, timescales)
        self._loaded = self._basis * np.stack(variances)
        self._latest: tuple[Floats, Factor] | None = None

    def factorise(self, white: Floats) -> Factor:
        """Factorise every model, given the white variances relative to a typical one."""
        # Only the latest is kept: a search tries dozens, of ten kilobytes a point each.
        if self._latest is None or self._latest[0] is not white:
            self._latest = white, factorise(self._basis, self._loaded, self._decay, white)
        return self._latest[1]

    def factorise_one(self, white: Floats, model: int) -> Factor:
        """Factorise a single model."""
        basis, loaded, decay = (
            np.ascontiguousarray(array[:, :, model : model + 1])
            for array in (self._basis, self._loaded, self._decay)
        )
        return factorise(basis, loaded, decay, white)


@kernel(fastmath=True)
def _lay_out(time: Floats, period: Floats, timescales: Floats) -> tuple[Floats, Floats]:
    basis = np.ones((len(time), 6, len(period)))
    decay = np.empty(basis.shape)
    for i in range(len(time)):
        gap = time[i] - time[max(i - 1, 0)]
        for m in range(len(period)):
            angle = 2 * np.pi * time[i] / period[m]
            cos, sin = np.cos(angle), np.sin(angle)
            basis[i, 0, m], basis[i, 1, m] = cos, sin
            basis[i, 2, m], basis[i, 3, m] = cos**2 - sin**2, 2 * cos * sin
            decay[i, 0, m] = decay[i, 1, m] = _fade(gap / timescales[0, m])
            decay[i, 2, m] = decay[i, 3, m] = decay[i, 0, m]
            decay[i, 4, m] = _fade(gap / timescales[1, m])
            decay[i, 5, m] = _fade(gap / timescales[2, m])
    return basis, decay


@kernel(fastmath=True)
def _fade(lifetimes: float) -> float:
    """Cutting the exponential off keeps slow subnormal numbers out of the filters."""
    return float(np.exp(-lifetimes)) if lifetimes < 30 else 0.0
