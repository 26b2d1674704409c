"""Whether a spectrum is one that the model can be trusted on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.stars.inversion import Fit
from skysift.stars.labels import Floats
from skysift.stars.preparation import Prepared
from skysift.stars.stored import Stored

NO_DATA = "no data in the model's range"
COVERAGE = "too little coverage"
RESOLUTION = "resolution too low"
LOW_SNR = "S/N too low"
NOT_A_STAR = "not a normal star (galaxy, quasar, white dwarf?)"
OUT_OF_RANGE = "outside the training range"

LEAST_COVERAGE = 0.6
LEAST_SNR = 5.0
"""Per pixel of the model's grid."""

_LEAST_DATA = 0.05
_LEAST_RESOLUTION = 0.55  # as a share of the model's
_LEAST_SIGNIFICANCE = 5.0
_LEAST_SHARPNESS = 0.65  # white dwarfs and galaxies lack narrow lines
_NEIGHBOUR = 3
_MOST_LANDMARKS = 4000
_CLOSENESS = np.array([2.0, 1.0, 1.0, 0.5], np.float32)  # weights of the scaled labels


@dataclass(frozen=True, eq=False)
class Domain(Stored):
    """The stars that a model knows.

    Attributes
    ----------
    landmarks
        The scaled labels of training stars.
    reach
        How far a star may be from the third nearest of them.
    worst_misfit
        The largest `strangeness` of a normal star.
    """

    landmarks: NDArray[np.float32]
    reach: float
    worst_misfit: float

    @classmethod
    def fit(cls, labels: Floats, strange: Floats) -> Self:
        """Set the limits from training labels, and the `strangeness` of stars kept out."""
        distinct = np.unique(labels.astype(np.float32), axis=0)
        landmarks = np.random.default_rng(0).permutation(distinct)[:_MOST_LANDMARKS]
        apart = _distance_to_neighbour(landmarks, landmarks, _NEIGHBOUR + 1)
        reach = max(float(np.quantile(apart, 0.99)), 0.5)
        return cls(landmarks, reach, max(float(np.quantile(strange, 0.99)) * 1.25, 0.7))

    def flags(
        self, prepared: Prepared, resolution: float, fit: Fit, labels: Floats, error: Floats
    ) -> NDArray[np.str_]:
        """Return the foremost reason to doubt each result, or empty text."""
        lines = prepared.lines
        lowest, highest = self.landmarks.min(axis=0), self.landmarks.max(axis=0)
        beyond = np.maximum(lowest - labels, labels - highest) > error + 0.05
        remote = _distance_to_neighbour(labels, self.landmarks, _NEIGHBOUR) > self.reach
        lineless = (fit.significance < _LEAST_SIGNIFICANCE) | (fit.sharpness < _LEAST_SHARPNESS)
        reasons = {
            NO_DATA: lines.coverage < _LEAST_DATA,
            COVERAGE: lines.coverage < LEAST_COVERAGE,
            RESOLUTION: prepared.resolution < _LEAST_RESOLUTION * resolution,
            LOW_SNR: lines.snr < LEAST_SNR,
            NOT_A_STAR: lineless | (strangeness(fit) > self.worst_misfit),
            OUT_OF_RANGE: beyond[:, :3].any(axis=1) | remote,
        }
        return np.select(list(reasons.values()), list(reasons), "")


def strangeness(fit: Fit) -> Floats:
    """Return the misfit of each spectrum, relative to the strength of a star's own lines."""
    return fit.misfit / (fit.contrast + 0.01)


def _distance_to_neighbour(labels: Floats, landmarks: Floats, rank: int) -> Floats:
    weights = _CLOSENESS[: labels.shape[1]]
    here, there = labels.astype(np.float32) * weights, landmarks * weights
    rank = min(rank, len(there)) - 1
    partial = np.partition(np.sum(there**2, axis=1) - 2 * here @ there.T, rank, axis=1)[:, rank]
    return np.asarray(np.sqrt(np.maximum(partial + np.sum(here**2, axis=1), 0)))
