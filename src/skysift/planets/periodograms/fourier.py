"""Fourier sums of unevenly sampled series on a regular grid of frequencies."""

import math
import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache

import finufft
import numpy as np
from numpy.typing import NDArray

from skysift.core.compiled import kernel
from skysift.core.errors import InputError
from skysift.planets.series import Floats

Complexes = NDArray[np.complex128]

MAX_FREQUENCIES = 10_000_000
ACCURACY = 1e-9
"""Error of a sum, as a fraction of the total strength."""


@dataclass(frozen=True)
class FrequencyGrid:
    """Evenly spaced frequencies, in cycles per day."""

    first: float
    step: float
    count: int

    @classmethod
    def between(cls, low: float, high: float, step: float) -> "FrequencyGrid":
        """Cover the range with steps of at most `step`, refusing a grid past `MAX_FREQUENCIES`."""
        if not (high - low) / step < MAX_FREQUENCIES:
            raise InputError(
                f"{(high - low) / step:,.0f} frequencies is over the limit of "
                f"{MAX_FREQUENCIES:,}; raise --min-period"
            )
        steps = max(math.ceil((high - low) / step - 1e-6), 2)
        return cls(low, (high - low) / steps, steps + 1)

    @property
    def last(self) -> float:
        """The highest frequency."""
        return self.first + self.step * (self.count - 1)

    @cached_property
    def frequency(self) -> Floats:
        """Every frequency of the grid."""
        return self.first + self.step * np.arange(self.count, dtype=np.float64)


def fourier_sums(time: Floats, strengths: Floats, grid: FrequencyGrid) -> Complexes:
    """Sum ``strength * exp(2 pi i f t)`` over the points, for each row of strengths and each f.

    Velocity series have far fewer points than frequencies. So the grid is cut into blocks
    that fit the processor's cache, and all of them share one small non-uniform FFT.
    """
    size = _block_size(len(time), grid.count)
    blocks = -(-grid.count // size)
    angles, shifted = _shift_to_blocks(time, strengths, grid.first, grid.step, size, blocks)
    plan = _plan(size, len(shifted), threading.get_ident())
    plan.setpts(angles)
    sums: Complexes = plan.execute(shifted)
    return sums.reshape(len(strengths), -1)[:, : grid.count]


def _block_size(points: int, frequencies: int) -> int:
    """Make blocks long enough that spreading the points costs about as much as the FFT."""
    wanted = min(frequencies, max(3000, 3 * points))
    # FINUFFT pads by a quarter, and FFTW plans far better for a padded length of 2**n.
    padded = max(256, 1 << (wanted * 4 // 3).bit_length())
    return padded * 51 // 64


@lru_cache(maxsize=64)
def _plan(size: int, transforms: int, _thread: int) -> finufft.Plan:
    """Keep plans by thread, because a plan holds the points it was last given."""
    return finufft.Plan(
        1, (size,), transforms, eps=ACCURACY, isign=1, nthreads=1, upsampfac=1.25, spread_sort=0
    )


@kernel(fastmath=True)
def _shift_to_blocks(
    time: Floats, strengths: Floats, first: float, step: float, size: int, blocks: int
) -> tuple[Floats, Complexes]:
    """Turn the strengths so that each block's middle frequency becomes zero."""
    angles = np.empty(len(time))
    shifted = np.empty((len(strengths) * blocks, len(time)), dtype=np.complex128)
    for point, t in enumerate(time):
        angles[point] = _angle(step * t)
        turn = np.exp(1j * _angle((first + step * (size // 2)) * t))
        advance = np.exp(1j * _angle(step * size * t)) if blocks > 1 else 1.0 + 0j
        for block in range(blocks):
            for row in range(len(strengths)):
                shifted[row * blocks + block, point] = strengths[row, point] * turn
            turn *= advance
    return angles, shifted


@kernel
def _angle(cycles: float) -> float:
    return 2 * np.pi * (cycles - round(cycles))
