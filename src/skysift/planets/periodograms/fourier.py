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
"""Error of a sum by FFT, as a fraction of the total strength."""

# What the FFT costs, in terms summed directly: for each frequency, and once for each call.
_FEW_POINTS, _FFT_SET_UP = 110, 30_000
_MANY_POINTS, _ONE_CALL = 500, 4000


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

    def band(self, middle: float, half_width: float) -> slice:
        """The indices of the frequencies within `half_width` of `middle`; none, off the grid."""
        low, high = ((middle + side * half_width - self.first) / self.step for side in (-1, 1))
        return slice(max(round(low), 0), max(round(high) + 1, 0))

    @cached_property
    def frequency(self) -> Floats:
        """Every frequency of the grid."""
        return self.first + self.step * np.arange(self.count, dtype=np.float64)


def fourier_sums(time: Floats, strengths: Floats, grid: FrequencyGrid) -> Complexes:
    """Sum ``strength * exp(2 pi i f t)`` over the points, for each row of strengths and each f.

    Velocity series have far fewer points than frequencies. So the grid is cut into blocks that
    fit the processor's cache, and all of them share one table of sines or one small FFT.
    """
    if (len(time) - _FEW_POINTS) * grid.count < _FFT_SET_UP:
        return _tabled_sums(time, strengths, grid)
    size = _block_size(len(time), grid.count)
    blocks = -(-grid.count // size)
    angles, shifted = _shift_to_blocks(time, strengths, grid.first, grid.step, size, blocks)
    return _transform(angles, shifted, size).reshape(len(strengths), -1)[:, : grid.count]


def sums_and_doubled(
    time: Floats, strengths: Floats, grid: FrequencyGrid
) -> tuple[Complexes, Complexes]:
    """The `fourier_sums`, and those of the first row at twice each frequency."""
    if len(time) <= _FEW_POINTS or grid.count * len(strengths) > _ONE_CALL:
        return fourier_sums(time, strengths, grid), fourier_sums(2 * time, strengths[:1], grid)[0]
    # On a short grid the set-up costs more than the FFT, so one call does both: the doubled
    # frequencies are every other one of a grid that is twice as long.
    size = (grid.count + 63) // 64 * 64
    angles, shifted = _shift_to_blocks(time, strengths, grid.first, grid.step, size, 1)
    _, doubled = _shift_to_blocks(time, strengths[:1], 2 * grid.first, grid.step, size, 2)
    sums = _transform(angles, np.concatenate([shifted, doubled]), size)
    return sums[:-2, : grid.count], sums[-2:].ravel()[: 2 * grid.count : 2].copy()


def _transform(angles: Floats, shifted: Complexes, size: int) -> Complexes:
    plan = _plan(size, len(shifted), threading.get_ident())
    plan.setpts(angles)
    sums: Complexes = plan.execute(shifted)
    return sums


def _block_size(points: int, frequencies: int) -> int:
    """Make blocks long enough that spreading the points costs about as much as the FFT."""
    wanted = min(frequencies, max(3000, 3 * points))
    # FINUFFT pads by a quarter, and FFTW plans far better for lengths of 2**n or 3 * 2**n.
    padded = max(256, 1 << (wanted * 4 // 3).bit_length())
    if points > _MANY_POINTS and frequencies > padded:
        padded += padded // 2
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


def _tabled_sums(time: Floats, strengths: Floats, grid: FrequencyGrid) -> Complexes:
    """One matrix product of the blocks' strengths with a table of sines and cosines."""
    half = (math.isqrt(grid.count // 2) // 4 + 1) * 4  # BLAS works in eights
    blocks = -(-grid.count // (2 * half))
    middle = grid.first + (half - 0.5) * grid.step
    shifted = _phasors(time, strengths, middle, 2 * half * grid.step, blocks)
    table = _phasors(time, np.ones((1, len(time))), 0.5 * grid.step, grid.step, half)
    return _unfold(shifted @ table.T).reshape(len(strengths), -1)[:, : grid.count]


@kernel(fastmath=True)
def _phasors(time: Floats, strengths: Floats, first: float, step: float, count: int) -> Floats:
    """``strength * exp(2 pi i f t)``, in rows by series, frequency, and real or imaginary part."""
    rows = np.empty((len(strengths), count, 2, len(time)))
    turn = np.empty((2, len(time)))
    for i, t in enumerate(time):
        start, stride = _angle(first * t), _angle(step * t)
        turn[0, i], turn[1, i] = math.cos(stride), math.sin(stride)
        for row in range(len(strengths)):
            rows[row, 0, 0, i] = strengths[row, i] * math.cos(start)
            rows[row, 0, 1, i] = strengths[row, i] * math.sin(start)
    for series in rows:
        for k in range(count - 1):
            for i in range(len(time)):
                series[k + 1, 0, i] = series[k, 0, i] * turn[0, i] - series[k, 1, i] * turn[1, i]
            for i in range(len(time)):
                series[k + 1, 1, i] = series[k, 0, i] * turn[1, i] + series[k, 1, i] * turn[0, i]
    return rows.reshape(-1, len(time))


@kernel(fastmath=True)
def _unfold(products: Floats) -> Complexes:
    """The same four products give the sums as far above a block's middle and as far below it."""
    half = products.shape[1] // 2
    sums = np.empty((len(products) // 2, 2 * half), dtype=np.complex128)
    for block in range(len(sums)):
        for k in range(half):
            real_cos, real_sin = products[2 * block, 2 * k], products[2 * block, 2 * k + 1]
            imag_cos, imag_sin = products[2 * block + 1, 2 * k], products[2 * block + 1, 2 * k + 1]
            sums[block, np.uint64(half + k)] = complex(real_cos - imag_sin, imag_cos + real_sin)
            sums[block, np.uint64(half - 1 - k)] = complex(real_cos + imag_sin, imag_cos - real_sin)
    return sums


@kernel
def _angle(cycles: float) -> float:
    return 2 * np.pi * (cycles - round(cycles))
