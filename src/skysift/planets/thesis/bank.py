"""A bank of the thesis's rotation models, diagonalised once on its calendar of daily points.

Every star shares that calendar to a tenth of a day, and its white noise is nearly the same on all
nights. So a model's covariance is white noise plus a few fixed modes, and is inverted by shrinking
them. This keeps the third and fourth harmonics, which the damped cosines of `model.bank` lack.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from skysift.planets.series import Floats
from skysift.planets.thesis import noise
from skysift.planets.thesis.stars import NIGHTS

_SHAPES = 48  # pairs of a period and a structure
_AMPLITUDES = np.array([0.45, 1.05, 1.8, 2.75, 4.0])  # m/s
_MODES = 32


@dataclass(frozen=True, eq=False)
class RotationBank:
    """Each shape of covariance at each of `_AMPLITUDES`; the first three fields run over both.

    `variances` (shape, mode) and `modes` (shape, mode, night) are for an amplitude of 1.
    """

    amplitude: Floats
    period: Floats
    log_prior: Floats
    variances: Floats
    modes: NDArray[np.float32]

    def gram_matrices(self, columns: Floats, white: float) -> tuple[Floats, Floats]:
        """``columns.T @ inverse(covariance) @ columns`` with the model last, and log determinants.

        The covariance is in units of the `white` noise (m/s), and a free offset is taken out.
        """
        columns, width = columns - columns.mean(axis=0), columns.shape[1]
        along = self.modes.reshape(-1, NIGHTS) @ columns.astype(np.float32)
        along = along.reshape(_SHAPES, _MODES, width)
        loudness = (_AMPLITUDES[:, None] / white) ** 2 * self.variances[:, None]
        shrinkage = (loudness / (1 + loudness)).astype(np.float32)
        shrunk = shrinkage[:, :, None] * np.ascontiguousarray(along.transpose(0, 2, 1))[:, None]
        explained = (shrunk.reshape(_SHAPES, -1, _MODES) @ along).reshape(-1, width, width)
        gram = np.subtract(
            (columns.T @ columns)[..., None], explained.transpose(1, 2, 0), order="C"
        )
        return gram, np.log((1 + loudness).prod(axis=2)).ravel()


@cache
def rotation_bank() -> RotationBank:
    """Spread the shapes most closely in frequency where rotation periods are commonest."""
    shortest, longest = noise.ROTATION_PERIODS
    rank = np.arange(_SHAPES) / (_SHAPES - 1)
    period = 1 / (1 / longest + (1 / shortest - 1 / longest) * rank * (0.4 + 0.6 * rank))
    structure = np.resize([0.58, 0.85], _SHAPES)
    variances, modes = np.empty((_SHAPES, _MODES)), np.empty((_SHAPES, _MODES, NIGHTS))
    for shape in range(_SHAPES):
        covariance = noise.quasi_periodic(
            np.arange(NIGHTS, dtype=np.float64), period[shape], 3 * period[shape], structure[shape]
        )
        covariance -= covariance.mean(axis=0)
        values, vectors = np.linalg.eigh(covariance - covariance.mean(axis=1, keepdims=True))
        variances[shape], modes[shape] = values[-_MODES:], vectors.T[-_MODES:]
    usual, scatter = noise.USUAL_ROTATION_PERIOD
    by_period = np.exp(-0.5 * ((period - usual) / scatter) ** 2) * -np.gradient(period)
    by_amplitude = _AMPLITUDES * np.exp(-2 * _AMPLITUDES) * np.gradient(_AMPLITUDES)
    prior = np.outer(by_period, by_amplitude).ravel()
    return RotationBank(
        amplitude=np.tile(_AMPLITUDES, _SHAPES),
        period=np.repeat(period, len(_AMPLITUDES)),
        log_prior=np.log(prior / prior.sum()),
        variances=variances.clip(0.0),
        modes=modes.astype(np.float32),
    )
