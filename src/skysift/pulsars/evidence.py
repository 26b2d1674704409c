"""What an astronomer looks for in the four panels, as numbers that suit any telescope.

Every row of both planes is first brought to zero mean and unit variance. That is all a .phcx
file keeps of them, and it removes the gains and units of every other format. Phases are in turns
or pulse widths, and the DM curve is rebuilt from the sub-bands, since no two pipelines draw the
same one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from skysift.pulsars.candidate import Array, Fold
from skysift.pulsars.folding import DISPERSION, dispersion_turns, scrunch

MAX_BINS, MAX_SUBINTS, MAX_SUBBANDS = 128, 32, 16
_TINY = 1e-6
_DRIFTS = np.array([0, 0.5, 1, 2, 4, 8, -0.5, -1, -2, -4, -8])  # pulse widths across a plane

_SPIN = ("period", "bins", "has_dm", "dm", "delay", "scattering")
_PROFILE = (
    *("snr", "off_pulse_snr", "width", "width_bins", "skew", "kurtosis", "dip", "second_peak"),
    *("off_pulse_structure", "strongest_harmonic", "strongest_share", "peaks"),
    *(f"power_{octave}" for octave in range(5)),
)
_PLANE = (
    *("present", "rows", "live", "snr", "width", "dip", "likeness"),
    *("amplitude", "steadiness", "positive", "median", "top_row", "top_quarter"),
    *("faintest_quarter", "brightest_quarter", "scatter", "persistence", "faintest_row"),
    *("stray_power", "stray_persistence", "red_noise", "fast_noise", "spike", "row_kurtosis"),
    *("in_phase", "on_pulse", "wander", "drift_gain", "drift", "drift_2", "drift_8"),
)
_DM_CURVE = ("sweep", "at_zero", "at_half", "at_double", "zero_deficit")
EVIDENCE = tuple(
    f"{panel}_{name}"
    for panel, names in {
        "spin": _SPIN,
        "profile": _PROFILE,
        "time": _PLANE,
        "band": _PLANE,
        "dm": _DM_CURVE,
    }.items()
    for name in names
)


@dataclass(frozen=True)
class Pulse:
    """The boxcar that best matches a profile.

    Attributes
    ----------
    width
        Turns.
    snr
        Against the noise of the bins outside the pulse.
    template
        The smoothed profile, with zero mean and unit variance.
    """

    width: float
    snr: float
    template: Array


def evidence(fold: Fold) -> Array:
    """Return the numbers named in `EVIDENCE`. Those of a plane that the fold lacks are zero."""
    profile = _standardise(scrunch(fold.profile, MAX_BINS)[None])[0][0]
    pulse, shape = _profile(profile)
    subints, live_times = _standardise(_shrink(fold.subints, MAX_SUBINTS))
    subbands, live_bands = _standardise(_shrink(fold.subbands, MAX_SUBBANDS))
    frequencies = scrunch(fold.frequencies, MAX_SUBBANDS)[live_bands]
    dispersed = len(frequencies) > 1 and np.ptp(frequencies) > 0
    lag = dispersion_turns(1.0, frequencies, fold.period) if dispersed else np.zeros(0)
    return np.array(
        [
            *_spin(fold, pulse, len(profile)),
            *shape,
            *_plane(subints[live_times], np.flatnonzero(live_times), len(subints), profile, pulse),
            *_plane(subbands[live_bands], lag, len(subbands), profile, pulse),
            *_dm_curve(subbands[live_bands], lag * fold.dm, pulse),
        ]
    )


def find_pulse(profile: Array) -> Pulse:
    """Return the pulse in a profile of any length and unit."""
    return _profile(_standardise(scrunch(profile, MAX_BINS)[None])[0][0])[0]


def scattering_time(dm: float, frequency: float) -> float:
    """Return seconds, at `frequency` in MHz, by the relation of Bhat et al. 2004 (ApJ 605, 759)."""
    log_dm = math.log10(max(dm, 1))
    log_ms = -6.46 + 0.154 * log_dm + 1.07 * log_dm**2 - 3.86 * math.log10(frequency / 1000)
    return float(10 ** (log_ms - 3))


@cache
def boxcars(bins: int) -> tuple[NDArray[np.intp], NDArray[np.complex128]]:
    """Return widths in bins, and the spectra that correlate with zero-mean, unit-length boxcars."""
    widths = np.unique(np.round(np.geomspace(1, bins // 2, 12)).astype(np.intp))
    boxes = (np.arange(bins) < widths[:, None]) - widths[:, None] / bins
    return widths, np.fft.rfft(boxes / np.linalg.norm(boxes, axis=1, keepdims=True)).conj()


def _shrink(plane: Array, rows: int) -> Array:
    return scrunch(scrunch(plane, rows).T, MAX_BINS).T


def _standardise(rows: Array) -> tuple[Array, NDArray[np.bool_]]:
    """Return rows with zero mean and unit variance, and which of them were not masked."""
    rows = rows / (abs(rows).max(axis=1, keepdims=True) + 1e-300)
    centred = rows - rows.mean(axis=1, keepdims=True)
    spread = np.sqrt((centred * centred).mean(axis=1, keepdims=True))
    return centred / np.maximum(spread, 1e-12), spread[:, 0] > 1e-12


def _log(value: float) -> float:
    return math.log(max(value, 1e-4))


def _ratio(part: float, whole: float) -> float:
    return min(max(part / max(whole, _TINY), -2.0), 4.0)


def _spin(fold: Fold, pulse: Pulse, bins: int) -> list[float]:
    """Return the period and DM, and whether so narrow a pulse could survive that DM."""
    frequency = float(fold.frequencies.mean())
    spin = [math.log(min(max(fold.period, 3e-4), 30)), math.log(bins)]
    if math.isnan(fold.dm):
        return [*spin, 0, 0, 0, 0]
    if not 0.1 < frequency < 1e7:
        frequency = 1400.0  # a time series may not record its band
    seconds = pulse.width * fold.period
    delay = math.asinh(DISPERSION * fold.dm / frequency**2 / seconds)
    scattering = min(max(math.log10(scattering_time(fold.dm, frequency) / seconds), -2), 4)
    return [*spin, 1, math.asinh(fold.dm), min(max(delay, -4), 10), scattering]


def _profile(profile: Array) -> tuple[Pulse, list[float]]:
    bins = len(profile)
    spectrum = np.fft.rfft(profile)
    widths, filters = boxcars(bins)
    response = np.fft.irfft(spectrum * filters, bins)
    best, start = divmod(int(response.argmax()), bins)
    width, peak = int(widths[best]), float(response[best, start])
    from_start = (np.arange(bins) - start + width // 2) % bins
    outside = from_start >= min(2 * width, bins - max(bins // 3, 3))
    off_pulse = float(profile[outside].std()) + _TINY
    # Differences of neighbours see through wide pulses and slow baselines to the noise.
    steps = np.sort(abs(profile - np.roll(profile, 1)))
    white = float(steps[: 3 * bins // 4].mean()) / 0.73 + 1e-3

    harmonic = np.arange(len(spectrum))
    smooth = np.fft.irfft(spectrum * np.exp(-((1.2 * harmonic * width / bins) ** 2)), bins)
    smooth /= smooth.std() + _TINY
    high = smooth > (smooth.max() + np.median(smooth)) / 2
    elsewhere = (from_start + width // 2) % bins >= 2 * width
    power = abs(spectrum[1:]) ** 2 / (np.sum(abs(spectrum[1:]) ** 2) + _TINY)
    cubes = profile**3
    shape = [
        math.asinh(peak / white),
        math.asinh(min(peak / off_pulse, 3000)),
        math.log(width / bins),
        math.log(width),
        math.asinh(cubes.mean()),
        _log(float(cubes @ profile) / bins),
        _ratio(-response.min(), peak),
        _ratio(response[best, elsewhere].max(initial=0), peak),
        _log(off_pulse / white),
        math.log(power.argmax() + 1),
        power.max(),
        _log(max(np.sum(high & ~np.roll(high, 1)), 1)),
        *(power[2**octave - 1 : 2 ** (octave + 1) - 1].sum() for octave in range(5)),
    ]
    return Pulse(width / bins, peak / (_quiet_spread(profile[outside]) + _TINY), smooth), shape


def _quiet_spread(values: Array) -> float:
    """Return the standard deviation, leaving out any other peaks."""
    middle = len(values) // 2
    distance = abs(values - np.sort(values)[middle])
    return float(values[distance <= 5 * np.sort(distance)[middle]].std())


def _plane(
    rows: Array, places: NDArray[np.generic], total: int, profile: Array, pulse: Pulse
) -> list[float]:
    """Measure whether the pulse is in every row, at one phase, with nothing else beside it."""
    if len(places) < 2:
        return [0.0] * len(_PLANE)
    spectra = np.fft.rfft(rows)
    # Each row's correlation with the template, at every lag.
    lagged = np.fft.irfft(spectra * np.fft.rfft(pulse.template).conj(), len(profile)) / len(profile)
    mean = rows.mean(axis=0)
    return [
        1,
        math.log(len(rows)),
        len(rows) / total,
        *_significance(spectra, len(profile)),
        float(mean @ profile) / len(profile) / (mean.std() + _TINY),
        *_amplitudes(lagged[:, 0], len(profile)),
        *_leftovers(rows, lagged[:, 0], pulse),
        *_phases(lagged, places.astype(float), pulse),
    ]


def _significance(spectra: NDArray[np.complex128], bins: int) -> list[float]:
    """S/N against the rows' disagreement, which counts red noise and interference as noise."""
    widths, filters = boxcars(bins)
    noise = spectra.var(axis=0, ddof=1) / len(spectra)
    sigma = np.sqrt(2 * (abs(filters) ** 2 @ noise)) / bins + 1e-3
    snr = np.fft.irfft(spectra.mean(axis=0) * filters, bins) / sigma[:, None]
    width = widths[snr.max(axis=1).argmax()] / bins
    return [math.asinh(snr.max()), math.log(width), _ratio(-snr.min(), snr.max())]


def _amplitudes(correlation: Array, bins: int) -> list[float]:
    """Return how the pulse's strength is shared between the rows."""
    count = len(correlation)
    snr = correlation * np.sqrt(bins / (1.001 - correlation**2))
    mean, spread = float(snr.mean()), float(snr.std()) + _TINY
    ordered = np.sort(snr)
    bright = np.maximum(ordered, 0)
    quarters = scrunch(snr, 4)
    return [
        math.asinh(mean * count**0.5),
        math.asinh(min(mean / spread, 30) * count**0.5),
        float(np.mean(snr > 0)),
        math.asinh(ordered[(count - 1) // 2] * count**0.5),
        _ratio(bright[-1], bright.sum()),
        _ratio(bright[-max(count // 4, 1) :].sum(), bright.sum()),
        _ratio(quarters.min(), mean),
        _ratio(quarters.max(), mean),
        _log(spread),
        float((snr[1:] - mean) @ (snr[:-1] - mean)) / count / spread**2,
        math.asinh(ordered[0]),
    ]


def _leftovers(rows: Array, correlation: Array, pulse: Pulse) -> list[float]:
    """Measure what remains of each row without the pulse: noise, for a pulsar."""
    residual = rows - correlation[:, None] * pulse.template
    variance = float(np.mean(residual * residual)) + _TINY
    power = np.mean(abs(np.fft.rfft(residual)[:, 1:]) ** 2, axis=0) / (variance * rows.shape[1])
    weights = abs(np.fft.rfft(pulse.template)[1:]) ** 2
    neighbours = np.sum(residual[1:] * residual[:-1]) / variance / residual[1:].size ** 0.5
    squares = rows * rows
    return [
        _log(power @ weights / (weights.sum() + _TINY)),
        math.asinh(neighbours / 2),
        _log(power[:2].mean()),
        _log(power[len(power) // 2 :].mean()),
        _log(abs(residual).max() / variance**0.5),
        _log(np.mean(squares * squares, axis=1).max()),
    ]


def _phases(lagged: Array, places: Array, pulse: Pulse) -> list[float]:
    """Measure whether the rows would add up better if each were moved, freely or along a slope."""
    bins = lagged.shape[1]
    peaks, aligned = lagged.max(axis=1), float(lagged[:, 0].sum())
    offsets = abs((lagged.argmax(axis=1) / bins + 0.5) % 1 - 0.5) / pulse.width
    weights = peaks**4 + _TINY
    across = (places - places @ weights / weights.sum()) / np.ptp(places)
    shifts = np.rint(np.outer(_DRIFTS * pulse.width * bins, across)).astype(np.intp) % bins
    curve = lagged[np.arange(len(lagged)), shifts].sum(axis=1)
    return [
        _ratio(aligned, peaks.sum()),
        np.mean(offsets <= 0.5 + 1e-9),
        math.log1p(offsets @ weights / weights.sum()),
        _ratio(curve.max(), aligned),
        math.asinh(_DRIFTS[curve.argmax()]),
        _ratio(curve[abs(_DRIFTS) == 2].mean(), aligned),
        _ratio(curve[abs(_DRIFTS) == 8].mean(), aligned),
    ]


def _dm_curve(subbands: Array, delays: Array, pulse: Pulse) -> list[float]:
    """Return how much of the signal survives at no DM, half the DM and twice the DM."""
    if len(delays) < 2:
        return [0.0] * len(_DM_CURVE)
    bins = subbands.shape[1]
    # The sub-bands are shifted to a fraction of a bin, since a slow pulsar's whole sweep may be.
    turns = np.multiply.outer([0, -1, -0.5, 1], delays)
    phasors = np.exp(2j * np.pi * turns[..., None] * np.arange(bins // 2 + 1))
    spectra = (np.fft.rfft(subbands) * phasors).sum(axis=1)
    strength = np.fft.irfft(spectra[:, None] * boxcars(bins)[1], bins).max(axis=(1, 2))
    noise = math.sqrt(subbands.var(axis=0).mean() * len(subbands)) + 1e-3
    return [
        math.asinh(min(3 * np.ptp(delays) / pulse.width, 3000)),
        *(_ratio(other, strength[0]) for other in strength[1:]),
        math.asinh((strength[0] - strength[1]) / noise),
    ]
