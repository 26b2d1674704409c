"""Aligning the rows of a fold in frequency and in time."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skysift.core.errors import InputError
from skysift.pulsars.candidate import Array

DISPERSION = 1 / 0.000241  # s MHz² cm³/pc, by the convention of pulsar timing
CURVE_POINTS = 100


def dispersion_turns(dm: float | Array, frequencies: Array, period: float) -> Array:
    """Return each frequency's (MHz) delay behind the highest, in turns; a row for each DM."""
    delay = DISPERSION * (frequencies**-2.0 - frequencies.max() ** -2.0)
    return np.asarray(np.multiply.outer(dm, delay / period))


def advance(rows: Array, turns: Array) -> Array:
    """Move each row earlier in phase, to the nearest bin. `turns` broadcasts over the rows."""
    if not np.isfinite(turns).all():
        raise InputError("its DM, frequencies or period derivatives are damaged: fold it again")
    bins = rows.shape[-1]
    shift = np.floor(turns % 1 * bins + 0.5).astype(np.intp)
    rotations = sliding_window_view(np.concatenate([rows, rows], axis=-1), bins, axis=-1)
    return np.asarray(rotations[(*np.indices(rows.shape[:-1], sparse=True), shift)])


def chi_squared_curve(subbands: Array, turns: Array, variance: float) -> Array:
    """Return the summed profile's reduced χ² about its mean, for each row of delays in `turns`."""
    profiles = np.array([advance(subbands, delays).sum(axis=0) for delays in turns])
    return np.asarray(profiles.var(axis=1, ddof=1) / variance)


def best_drift(subints: Array, times: Array) -> float:
    """Return the phase drift, in turns per unit of `times`, that best aligns the sub-integrations.

    Drifts of up to half a turn from first to last are tried. The result is 0 unless one
    raises the power of the profile by half, which noise seldom does.
    """
    if np.ptp(times) == 0:
        return 0.0
    spectra = np.fft.rfft(subints)[:, 1:65]
    drifts = np.linspace(-0.5, 0.5, 129) / np.ptp(times)
    phase = 2j * np.pi * np.outer(times, np.arange(1, spectra.shape[1] + 1))
    power = np.array([np.sum(abs((spectra * np.exp(phase * d)).sum(axis=0)) ** 2) for d in drifts])
    return float(drifts[power.argmax()]) if power.max() > 1.5 * power[len(power) // 2] else 0.0


def scrunch(rows: Array, most: int) -> Array:
    """Average neighbours along the first axis, so that at most `most` rows remain."""
    if len(rows) <= most:
        return rows
    count = len(rows) // -(-len(rows) // most)
    edges = np.arange(count + 1) * len(rows) // count
    sizes = np.diff(edges).reshape(-1, *[1] * (rows.ndim - 1))
    return np.asarray(np.add.reduceat(rows, edges[:-1]) / sizes)


def byte_scale(values: Array) -> Array:
    """Map values linearly onto 0-255, without rounding."""
    return np.asarray((values - values.min()) * (255 / (np.ptp(values) or 1)))
