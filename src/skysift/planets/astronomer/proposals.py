"""Where the next signal might be, and the best fit that has it."""

import math
from dataclasses import dataclass

import numpy as np

from skysift.planets.astronomer import eccentric
from skysift.planets.model.evidence import Evidence, sinusoid_log_odds, sinusoids, weigh
from skysift.planets.model.fit import Fit, fit_orbits
from skysift.planets.model.kepler import AMPLITUDE, FREQUENCY, LONGITUDE, SHAPE_X
from skysift.planets.model.least_squares import FREE
from skysift.planets.model.noise import PRIOR_POINTS, Noise
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.periodograms.gls import grid_power, highest_peaks
from skysift.planets.series import Floats

# Two signals are the same one if they differ by less than either of these.
RESOLUTION = 0.7  # cycles over the span
CLOSEST_ORBITS = 0.04  # of the frequency

_PEAKS = 4  # taken from each periodogram
_LONG = 3.0  # cycles over the span, below which zero points and drift can hide a peak
_LOUD = 3.5  # scatter, over the quietest possible, at which a giant on a wild orbit could hide
_HOPELESS = 12.0  # log odds by which a sinusoid may trail, and an eccentric orbit still win
_WORTH_FITTING = 3.0  # log odds by which a seed may trail the best


@dataclass(frozen=True)
class Seed:
    """A starting orbit, and the degree of drift to fit with it."""

    orbit: Floats
    degree: int


def best_addition(fit: Fit, grid: FrequencyGrid) -> Fit | None:
    """The best fit with one more orbit, or None if there is no peak left to try."""
    weight = 1 / fit.noise.weights.relative
    # Short periods stand out once the correlated noise is gone; long ones go with it.
    series = [fit.residual, fit.noise.white_part(fit.residual)][: 2 if fit.noise.model else 1]
    power = grid_power(fit.epochs.time, np.stack(series), weight, grid)
    peaks = new_peaks(power[0], grid, fit.orbits, fit.epochs.span, 3 * _PEAKS)
    long_seeds = long_period_seeds(fit, fit.residual, fit.orbits, grid)
    shortlist = [
        *_likeliest(fit, power[-1], grid),
        *peaks[:_PEAKS],
        *(s.orbit[FREQUENCY] for s in long_seeds[:1]),
    ]
    frequencies = _distinct(shortlist, fit.epochs.span)
    if not frequencies:
        return None

    time = fit.epochs.time
    evidence = weigh(fit, sinusoids(time, np.array(frequencies)))
    odds = [sinusoid_log_odds(evidence, 1 + k, f, time) for k, f in enumerate(frequencies)]
    first, *others = np.argsort(odds)[::-1].tolist()
    degree, model = evidence.best(1 + first)
    close = [k for k in others[:2] if odds[k] > max(odds[first] - _WORTH_FITTING, -_WORTH_FITTING)]
    seeds = [circular_seed(evidence, 1 + k, frequencies[k]) for k in (first, *close)]

    # Red noise fills a periodogram with daily aliases, which the evidence has just seen through.
    hopeless = np.array(frequencies)[np.less(odds, min(odds[first], 10.0) - _HOPELESS)]
    peaks = peaks[(np.abs(peaks[:, None] - hopeless) * fit.epochs.span > 0.5).all(axis=1)]
    if odds[first] < _HOPELESS or frequencies[first] * fit.epochs.span < 2 * _LONG:
        seeds += long_seeds
    seeds += _eccentric_seeds(fit, peaks, grid, degree)

    noise, held = Noise(fit.noise.weights, model), np.append(fit.held, FREE)
    starts = [(np.vstack([fit.orbits, seed.orbit]), seed.degree) for seed in seeds]
    starts += [(orbits, degree) for orbits in _resonant_pairs(fit, frequencies[first])]
    best = best_of([fit_orbits(noise, orbits, held, degree) for orbits, degree in starts], grid)
    while best is None and others:  # every fit slid onto a signal that is already there
        runner_up = others.pop(0)
        seed = circular_seed(evidence, 1 + runner_up, frequencies[runner_up])
        orbits = np.vstack([fit.orbits, seed.orbit])
        best = best_of([fit_orbits(noise, orbits, held, seed.degree)], grid)
    return best


def _likeliest(fit: Fit, power: Floats, grid: FrequencyGrid) -> Floats:
    """Rank the top peaks of each octave exactly, under the fit's noise and the prior on periods.

    A periodogram cannot do that itself: how much correlated noise matters depends on frequency.
    """
    starts = [start for n in range(1, 20) if (start := grid.count >> n) > 15]
    octaves = zip([*starts, 0], [grid.count, *starts], strict=True)
    places = np.concatenate([low + highest_peaks(power[low:high], _PEAKS) for low, high in octaves])
    frequencies = grid.first + grid.step * places
    frequencies = frequencies[_is_new(frequencies, fit.orbits, fit.epochs.span)]
    columns = np.column_stack([sinusoids(fit.epochs.time, frequencies), fit.residual])
    rest = fit.noise.unexplained(columns, by=fit.design[:, : fit.drift_columns.stop])
    cos, sin, rv = rest[:, :-1:2], rest[:, 1::2], rest[:, -1]
    cos_norm = (cos**2).sum(axis=0) + 1e-12
    sin = sin - cos * (cos * sin).sum(axis=0) / cos_norm
    gain = (rv @ cos) ** 2 / cos_norm + (rv @ sin) ** 2 / ((sin**2).sum(axis=0) + 1e-12)
    odds = gain / (2 * fit.scale) - np.log(frequencies * (1 + frequencies) + 3 / fit.epochs.span)
    return frequencies[np.argsort(-odds)[:_PEAKS]]


def best_of(fits: list[Fit], grid: FrequencyGrid) -> Fit | None:
    """The likeliest of fits made under one noise model, but for those that hold a signal twice."""
    sound = (fit for fit in fits if _is_sound(fit, grid))
    return max(sound, key=lambda fit: fit.score, default=None)


def _is_sound(fit: Fit, grid: FrequencyGrid) -> bool:
    free = fit.orbits[fit.held == FREE, FREQUENCY]
    return bool(
        math.isfinite(fit.score)
        and coincide(free, fit.orbits, fit.epochs.span).sum() == len(free)
        and (free * fit.epochs.span < 1).sum() <= 1
        and (free < grid.last + 1 / fit.epochs.span).all()
    )


def new_peaks(
    power: Floats, grid: FrequencyGrid, orbits: Floats, span: float, count: int
) -> Floats:
    """The frequencies of the highest peaks, apart from those of `orbits`."""
    peaks = grid.first + grid.step * highest_peaks(power, count + 3 * len(orbits))
    return peaks[_is_new(peaks, orbits, span)][:count]


def _is_new(frequencies: Floats, orbits: Floats, span: float) -> np.typing.NDArray[np.bool_]:
    return np.asarray(~coincide(frequencies, orbits, span).any(axis=1))


def coincide(frequencies: Floats, orbits: Floats, span: float) -> np.typing.NDArray[np.bool_]:
    """Whether each frequency (rows) is too close to each orbit's (columns) to be another signal."""
    taken = orbits[:, FREQUENCY]
    reach = np.maximum(RESOLUTION / span, CLOSEST_ORBITS * taken)
    return np.abs(frequencies[:, None] - taken) < reach


def _distinct(frequencies: list[float], span: float) -> list[float]:
    kept: list[float] = []
    for frequency in map(float, frequencies):
        if all(abs(frequency - other) * span > 0.3 for other in kept):
            kept.append(frequency)
    return kept


def circular_seed(evidence: Evidence, hypothesis: int, frequency: float) -> Seed:
    """The sinusoid that a hypothesis of the evidence found."""
    degree, model = evidence.best(hypothesis)
    cos, sin = evidence.amplitudes[hypothesis, degree, model]
    return Seed(np.array([frequency, 1.0, math.atan2(-sin, cos), 0.0, 0.0]), degree)


def with_sinusoid(fit: Fit, frequency: float) -> Fit:
    """Refit with one more orbit, started from the best sinusoid at this frequency."""
    evidence = weigh(fit, sinusoids(fit.epochs.time, np.array([frequency])))
    return fit.with_orbit(circular_seed(evidence, 1, frequency).orbit)


def long_period_seeds(fit: Fit, rv: Floats, others: Floats, grid: FrequencyGrid) -> list[Seed]:
    """Orbits of a few cycles or fewer in `rv`: in place of the fit's drift, and beside it."""
    span = fit.epochs.span
    frequencies = np.arange(0.2, _LONG, 0.12) / span
    frequencies = frequencies[_is_new(frequencies, others, span) & (frequencies < grid.last)]
    weight = 1 / fit.noise.weights.relative
    seeds = _scanned_seeds(fit, rv + fit.part(fit.drift_columns), weight, frequencies, 0)
    if fit.degree:
        seeds += _scanned_seeds(fit, rv, weight, frequencies, fit.degree)
    return seeds


def is_loud(fit: Fit) -> bool:
    """Whether the residuals scatter so much that giant planets could still hide in them."""
    weights = fit.noise.weights
    scatter = np.mean(fit.residual**2 * weights.inflation / weights.relative)
    return bool(scatter > _LOUD**2 * weights.floor / PRIOR_POINTS)


def harmonic_seeds(fit: Fit, number: int, grid: FrequencyGrid) -> list[Seed]:
    """Sparse sampling can make an eccentric orbit look like one of a multiple of its period."""
    span, others = fit.epochs.span, np.delete(fit.orbits, number, axis=0)
    multiples = fit.orbits[number, FREQUENCY] * np.array([1 / 3, 1 / 2, 2 / 3, 1, 2, 3])
    frequencies = (multiples[:, None] + 0.04 * np.arange(-2, 3) / span).ravel()
    inside = (frequencies > grid.first) & (frequencies < grid.last)
    frequencies = frequencies[inside & _is_new(frequencies, others, span)]
    rv, weight = fit.residual + fit.curve(number), 1 / fit.noise.weights.relative
    return _scanned_seeds(fit, rv, weight, frequencies, fit.degree)


def _eccentric_seeds(fit: Fit, peaks: Floats, grid: FrequencyGrid, degree: int) -> list[Seed]:
    weights, span = fit.noise.weights, fit.epochs.span
    loud = is_loud(fit)
    if loud:  # the highest peak of a very eccentric orbit may be one of its harmonics
        centres, steps = np.concatenate([peaks, peaks[:4] / 2, peaks[:4] / 3]), np.arange(-2, 3)
    else:
        centres, steps = peaks[:2], np.arange(-1, 2)
    frequencies = (centres[:, None] + 0.1 * steps / span).ravel()
    inside = frequencies > max(_LONG / span, grid.first)
    frequencies = frequencies[inside & _is_new(frequencies, fit.orbits, span)]
    seeds = _scanned_seeds(
        fit, fit.residual, 1 / weights.relative, frequencies, degree, first_shape=1
    )
    if loud and weights.inflation.max() > 3:  # and its periastron passages look like outliers
        weight = weights.inflation / weights.relative
        seeds += _scanned_seeds(fit, fit.residual, weight, frequencies, degree, first_shape=2)
    return seeds


def _scanned_seeds(
    fit: Fit, rv: Floats, weight: Floats, frequencies: Floats, degree: int, first_shape: int = 0
) -> list[Seed]:
    """The scan's best orbit if it is promising; for a strong one, also the best of another kind."""
    if not len(frequencies):
        return []
    cycles = frequencies * fit.epochs.span
    odds, angles = eccentric.scan(fit.epochs, rv, weight, frequencies, fit.freedom)
    odds -= np.log(300 * np.maximum(cycles, 1))[:, None]
    threshold = max(-_WORTH_FITTING, odds[:, 0].max() - _WORTH_FITTING / 2)
    odds[:, :first_shape] = -np.inf
    seeds = []
    for _ in range(2):
        trial, shape = divmod(int(odds.argmax()), odds.shape[1])
        if odds[trial, shape] > threshold:
            seeds.append(
                Seed(eccentric.seed(frequencies[trial], shape, angles[trial, shape]), degree)
            )
        threshold = max(0.6 * odds[trial, shape], _WORTH_FITTING)
        odds[np.abs(cycles - cycles[trial]) < 0.35, max(shape - 1, 0) : shape + 2] = -np.inf
    return seeds


def _resonant_pairs(fit: Fit, frequency: float) -> list[Floats]:
    """Two planets near 2:1 mimic one eccentric orbit, and leave a din or its harmonics behind."""
    time, span, weight = fit.epochs.time, fit.epochs.span, 1 / fit.noise.weights.relative
    starts = []
    for number, orbit in enumerate(fit.orbits):
        if fit.held[number] != FREE or not 0.15 < math.hypot(*orbit[SHAPE_X:]) < 1:
            continue
        outer = orbit[FREQUENCY]
        harmonic = np.abs(frequency - np.arange(2, 5) * outer).min() * span < 1.5
        if outer * span > 1.5 and (harmonic or is_loud(fit)):
            circle = orbit[AMPLITUDE] * np.cos(2 * np.pi * outer * time + orbit[LONGITUDE])
            rest = fit.residual + fit.curve(number) - circle
            near = 2 * outer + np.linspace(-1.5, 1.5, 19) / span
            sums = np.exp(-2j * np.pi * np.outer(near, time)) @ (weight * rest)
            best = np.abs(sums).argmax()
            orbits = np.vstack([fit.orbits, [near[best], 1.0, np.angle(sums[best]), 0.0, 0.0]])
            orbits[number, SHAPE_X:] = 0.0
            starts.append(orbits)
    return starts
