"""A linear basis of stellar spectra, which mends a spectrum's flaws and compresses it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.stars.emulator import Emulator, principal_axes
from skysift.stars.examples import Examples
from skysift.stars.inversion import WeightedGram
from skysift.stars.labels import Floats
from skysift.stars.preparation import Lines
from skysift.stars.stored import Stored

_AXES = 128
_MENDING_AXES = 20
_DEPARTURE_AXES = 24
_NOISE_BANDS = 12
_SCATTER = 0.03  # of a spectrum about the mending axes
_HALF_TRUSTED_NOISE = 0.15


@dataclass(frozen=True, eq=False)
class Basis(Stored):
    """Principal components of noiseless spectra.

    Attributes
    ----------
    mean, axes, amplitudes
        The mean spectrum, the components (axes, pixels) and the rms along each.
    departures
        The main directions in which spectra depart from the emulator's.
    """

    mean: NDArray[np.float32]
    axes: NDArray[np.float32]
    amplitudes: NDArray[np.float32]
    departures: NDArray[np.float32]

    @classmethod
    def fit(cls, examples: Examples, emulator: Emulator) -> Self:
        """Find the axes of emulated spectra with their quirks, so that none is spent on noise."""
        spectra = emulator(examples.labels, examples.library)
        mean = spectra.mean(axis=0)
        counts = np.bincount(examples.library, minlength=len(emulator.quirks))
        quirks = np.concatenate(emulator.quirks * np.sqrt(counts, dtype=np.float32)[:, None, None])
        axes, amplitudes = principal_axes(np.vstack([spectra - mean, quirks]), _AXES)
        return cls(mean, axes, amplitudes + 1e-6, principal_axes(quirks, _DEPARTURE_AXES)[0])

    def mend(self, lines: Lines) -> NDArray[np.float32]:
        """Return the signal with gaps, spikes and very noisy pixels replaced by a smooth fit."""
        weight = lines.ivar / (1 + lines.ivar * _SCATTER**2)
        centred = lines.signal - self.mean
        axes, gram = self._mending
        gradient = (weight * np.clip(centred, -1, 1)) @ axes.T
        amounts = np.linalg.solve(gram(weight) + np.eye(len(axes)), gradient[..., None])[..., 0]
        residual = centred - amounts.astype(np.float32) @ axes
        outlying = (residual**2 * weight / 25) ** 2
        trust = lines.ivar / ((lines.ivar + _HALF_TRUSTED_NOISE**-2) * (1 + outlying))
        return np.asarray(lines.signal - residual * (1 - trust), np.float32)

    def compress(self, lines: Lines) -> NDArray[np.float32]:
        """Return each spectrum's place along the axes, and its noise in some bands."""
        pixels = lines.ivar.shape[1]
        edges = np.arange(_NOISE_BANDS) * pixels // _NOISE_BANDS
        ivar = np.add.reduceat(np.minimum(lines.ivar, 300**2), edges, axis=1) * len(edges) / pixels
        return np.hstack([(self.mend(lines) - self.mean) @ self.axes.T, np.log(ivar + 4)])

    @cached_property
    def _mending(self) -> tuple[Floats, WeightedGram]:
        axes = (self.axes * self.amplitudes[:, None])[:_MENDING_AXES]
        return axes, WeightedGram(axes)
