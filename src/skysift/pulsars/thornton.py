"""The 22 features of Bates et al. 2012 (MNRAS 427, 1052) and Thornton 2013.

They follow Pulsar Feature Lab's definitions, starting values included, because each fit keeps
whichever minimum it falls into. docs/pulsars.md lists where they differ on purpose.
"""

from __future__ import annotations

import math

import numpy as np

from skysift.pulsars.candidate import Array, Candidate
from skysift.pulsars.fitting import Curve, evaluate, fit
from skysift.pulsars.folding import byte_scale

_FWHM = 2.3548  # per sigma
_SMEARING = 8.3e3  # s MHz² cm³/pc
_SNR_BLOCK_RUN = 128
_MAX_HISTOGRAM_BINS = 4096


def thornton_features(candidate: Candidate) -> Array:
    """Return t01 to t22. Those of the DM curve and sub-bands are NaN for a folded time series."""
    fold, search = candidate.fold, candidate.search
    profile = byte_scale(fold.profile) if search.snr_block is None else fold.profile
    centred = np.roll(profile, len(profile) // 2 - int(profile.argmax()))
    snr = search.snr if math.isfinite(search.snr) else _profile_snr(profile)
    width = search.width if 0 < search.width <= 1 else _half_maximum_width(centred)
    with np.errstate(all="ignore"):
        histograms, commonest = _histograms(profile)
        return np.array(
            [
                *_sinusoids(profile),
                *histograms,
                *_gaussians(centred, commonest),
                1000 * fold.period,
                max(snr, 0),
                np.maximum(fold.dm, 0),
                width,
                snr / np.sqrt(np.float64(1 - width) / width) if width < 1 else np.nan,
                *_dm_curve(candidate, width),
                *_subbands(fold.subbands, profile, width),
            ]
        )


def _mean_square(residual: Array) -> float:
    return float(residual @ residual) / len(residual)


def _std(values: Array) -> float:
    return math.sqrt(_mean_square(values - values.sum() / len(values)))


def _sinusoids(profile: Array) -> tuple[float, float, float, float]:
    high = profile > profile.mean() + _std(profile)
    # Every fifth low bin ends a block, and a peak is a block with a high bin.
    peaks = len(set((np.cumsum(~high)[high] // 5).tolist()))
    amplitude = float(np.ptp(profile)) / 2
    x = np.arange(len(profile), dtype=float)
    count = max(peaks, 1)
    frequency = count / (len(profile) - 1)

    start = np.array([frequency, np.sign(profile[0] - amplitude) / (4 * frequency)])
    _, sine = fit(Curve.SINE, start, x, profile, (amplitude, amplitude))
    start = np.array([frequency / 2, -1 / (2 * frequency) if profile[0] else 0])
    # The published feature is fitted with the offset below zero and scored with it above.
    _, squared = fit(Curve.SINE_SQUARED, start, x, profile, (amplitude, -amplitude))
    return (
        _mean_square(profile - sine) / count,
        _mean_square(profile - squared - 2 * amplitude) / count,
        peaks - 1,
        float(np.sum(amplitude - profile)),
    )


def _histograms(profile: Array) -> tuple[tuple[float, float, float], float]:
    """Return t05 to t07, and the centre of the bell fitted to the profile's values."""
    edges, counts = _histogram(profile)
    _, centre, height = _fit_bell(edges, counts)
    _, difference_centre, _ = _fit_bell(*_histogram(profile[:-1] - profile[1:]))
    pinned = edges[len(edges) // 2 - 1]
    start = np.array([_std(counts), counts.max()])
    (_, pinned_height), _ = fit(Curve.PINNED_BELL, start, edges, counts, (pinned,))
    features = abs(pinned - centre), abs(pinned_height / height), abs(difference_centre - centre)
    return features, centre


def _histogram(values: Array) -> tuple[Array, Array]:
    """Return left edges and counts, in bins of Freedman and Diaconis's width."""
    ordered, size = np.sort(values), len(values)
    lower, upper = np.interp([0.25 * (size - 1), 0.75 * (size - 1)], np.arange(size), ordered)
    step = 2 * (upper - lower) * size**-0.3333333 or 60
    span = ordered[-1] - ordered[0]
    bins = math.ceil(min(max(span / step, 1), _MAX_HISTOGRAM_BINS))
    edges = ordered[0] + np.arange(bins) * (span / bins)
    starts = np.append(ordered.searchsorted(edges), size)
    return edges, (starts[1:] - starts[:-1]).astype(float)


def _fit_bell(edges: Array, counts: Array) -> Array:
    """Return sigma, centre and height; a poor and narrow fit is tried again from further along."""
    tallest = int(counts.argmax())
    sigma, centre, height = _std(counts), edges[tallest], counts[tallest]
    if len(edges) < 3:
        edges, counts = (np.pad(part, (0, 3 - len(part))) for part in (edges, counts))
    bins, remaining = len(edges), counts
    for retry in range(1, 7):
        found, model = fit(Curve.BELL, np.array([sigma, centre, height]), edges, counts)
        poor = _mean_square(counts - model) > counts.sum() ** 2 / bins and found[0] < 0.2 * bins
        if not poor or len(remaining) <= max(tallest, 1):
            break
        remaining = np.delete(remaining, tallest)
        centre = edges[min(int(remaining.argmax()) + retry, bins - 1)]
    return found


def _fit_pulse(x: Array, y: Array, background: float) -> tuple[Array, Array]:
    peak = y.argmax()
    return fit(Curve.PULSES, np.array([_std(y), x[peak], y[peak], background]), x, y)


def _gaussians(centred: Array, commonest: float) -> tuple[float, float, float, float]:
    """Return t08 to t11, from the profile with its peak in the middle."""
    x = np.arange(len(centred), dtype=float)
    baseline = min(commonest, float(centred.mean()))
    lowered = np.maximum(centred - baseline + _std(centred), 0) if baseline > 0 else centred
    (sigma, *_), single = _fit_pulse(x, lowered, 1.0)
    fwhm = _FWHM * abs(sigma)

    apart = _two_components(centred)
    models = [(apart, evaluate(Curve.PULSES, apart, x)), fit(Curve.PULSES, apart, x, centred)]
    scores = [_mean_square((centred - model) * (model >= 1)) for _, model in models]
    kept, model = models[scores[1] < scores[0]]
    narrower = _FWHM * min(abs(kept[0]), abs(kept[4]))
    alike = _std(model - single) < 3
    return fwhm, _mean_square(lowered - single), fwhm if alike else narrower, min(scores)


def _two_components(centred: Array) -> Array:
    """Fit one pulse at a time to what the last left over, starting without the main peak."""
    x = np.arange(len(centred), dtype=float)
    outside = abs(x - len(centred) // 2) > _main_peak_reach(centred.tolist())
    points, values = x[outside], centred[outside]
    rounds = []
    for _ in range(8):
        pulse, model = _fit_pulse(points, values, values.sum() / len(values))
        rounds.append(pulse)
        if len(points) < len(x):
            points, model = x, evaluate(Curve.PULSES, pulse, x)
        background = abs(pulse[3])
        near = abs(x - pulse[1]) <= 0.75 * _FWHM * abs(pulse[0])
        values = np.where(
            model <= centred, centred - model + background, np.where(near, background, centred)
        )
    return np.concatenate([rounds[7], rounds[6]])


def _main_peak_reach(centred: list[float]) -> int:
    """Return how many bins on each side belong to the main peak. Four are always left to fit."""
    peak = len(centred) // 2
    failures = reach = 0
    while 2 * reach + 3 <= len(centred) - 4:
        left_falls = centred[peak - reach - 1] < centred[peak - reach]
        right_falls = centred[peak + reach + 1] < centred[peak + reach]
        if left_falls and not right_falls and failures >= 5:
            break
        failures += not (left_falls and right_falls)
        reach += 1
    return reach


def _profile_snr(profile: Array) -> float:
    quiet = profile[abs(profile - profile.mean()) < 3 * _std(profile)]
    noise = _std(quiet)
    snr = float(np.sum(profile - quiet.mean())) / noise if noise else math.nan
    return 0.1 if snr < 0 else snr


def _half_maximum_width(centred: Array) -> float:
    bins = len(centred)
    low = np.flatnonzero(centred < centred.max() / 2)
    left, right = low[low < bins // 2].max(initial=0), low[low > bins // 2].min(initial=bins)
    return float(right - left - 1) / bins


def _dm_curve(candidate: Candidate, width: float) -> tuple[float, float, float]:
    """Return t17 to t19: how the DM curve departs from that of a dispersed pulse of this width."""
    fold, search, band = candidate.fold, candidate.search, candidate.observation
    dms, block = search.trial_dms, search.snr_block
    if len(dms) < 2 or (block is not None and len(block) < 3 * _SNR_BLOCK_RUN):
        return np.nan, np.nan, np.nan
    if block is None:
        y = search.dm_curve * (255 / search.dm_curve.max())
        x = dms[1] + np.arange(len(y)) * (dms[-1] - dms[1]) / len(y)
    else:
        runs = len(block) // _SNR_BLOCK_RUN
        y = block[: runs * _SNR_BLOCK_RUN].reshape(runs, -1)[:, :-1].max(axis=1)
        x = dms[0] + (_SNR_BLOCK_RUN * np.arange(runs) - 1) * (dms[-1] - dms[0]) / len(block)
    turns_per_dm = _SMEARING * band.bandwidth / np.float64(band.centre_frequency) ** 3 / fold.period
    constants = (fold.dm, width, float(turns_per_dm))
    start = np.array([1.0, 1, 0] if block is not None else [1.0, 1, 0, 0])
    theory = evaluate(Curve.SMEARING, start, x, constants)
    if not theory.max() > 0:
        return np.nan, np.nan, np.nan
    start[0] = 255 / theory.max()
    theory *= start[0]
    found, fitted = fit(Curve.SMEARING, start, x, y, constants)
    if block is None:
        misfit = float(np.mean((y - theory)[theory > 0] ** 2 / theory[theory > 0]))
    else:
        misfit = _mean_square((y - theory) * (fitted >= 1))
    return abs(1 - found[1]), abs(found[2]), misfit


def _subbands(subbands: Array, profile: Array, width: float) -> tuple[float, float, float]:
    """Return t20 to t22: how well the sub-bands agree on the pulse's phase and shape."""
    if len(subbands) < 2:
        return np.nan, np.nan, np.nan
    window = math.ceil(width * len(profile))
    running = np.zeros((len(subbands), len(profile) + 1))
    np.cumsum(subbands, axis=1, out=running[:, 1:])
    smoothed = running[:, window:] - running[:, :-window]
    offsets = smoothed.argmax(axis=1) - smoothed.argmax(axis=1).mean()
    close = offsets[abs(offsets) <= window]
    kept = close if len(close) > 1 else offsets
    scatter = math.sqrt(kept @ kept / (len(kept) - 1)) / window

    # The mean over pairs of unit vectors' products, without forming the pairs.
    shapes = _unit_rows(smoothed)
    total, count = shapes.sum(axis=0), len(shapes)
    agreement = (total @ total - count) / (count * (count - 1)) if count > 1 else np.nan
    likeness = abs(_unit_rows(subbands) @ _unit_rows(profile[None])[0])
    return scatter, agreement, float(likeness[likeness > 0.0055].sum())


def _unit_rows(rows: Array) -> Array:
    """Return the rows that vary, about their means and with unit length."""
    varying = rows[rows.max(axis=1) > rows.min(axis=1)]
    centred = varying - varying.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.sqrt(np.sum(centred * centred, axis=1, keepdims=True)))
