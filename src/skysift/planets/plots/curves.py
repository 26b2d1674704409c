"""What the plots show, as arrays. Velocities are in m/s and periods in days."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.planets.astronomer.examine import MAX_FAP
from skysift.planets.judging.signal import Signal, Verdict
from skysift.planets.model.epochs import Integers
from skysift.planets.model.kepler import ELEMENTS
from skysift.planets.periodograms import gls
from skysift.planets.periodograms.false_alarm import baluev_log_fap, independent_frequencies
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.results import COMPANIONS, Solution, StarResult, velocity_of
from skysift.planets.series import Floats

_JULIAN_ORIGIN = 2_450_000
_SAMPLES_PER_ORBIT = 40
_SPIKY = 0.5  # eccentricity
_ALIASING = 0.2  # the window's height from which its aliases are marked
_MARGIN = 0.07


@dataclass(frozen=True, eq=False)
class Points:
    """One point for each visit. `error` includes the jitter."""

    x: Floats
    y: Floats
    error: Floats
    instrument: Integers
    outlier: NDArray[np.bool_]

    @classmethod
    def of(cls, solution: Solution, x: Floats, y: Floats) -> "Points":
        """Give values at a solution's epochs their errors and instruments."""
        epochs = solution.epochs
        error = np.hypot(epochs.rv_err, solution.jitter[epochs.instrument])
        return cls(x, y, error, epochs.instrument, solution.outlier)

    def extent(self, *curves: Floats) -> tuple[float, float]:
        """A range for the curves and points, less any outliers that would flatten the rest."""
        reach = np.median(self.error)
        usual = self.y[~self.outlier] if not self.outlier.all() else self.y
        values = np.concatenate([usual - reach, usual + reach, *curves])
        low, high = values.min(), values.max()
        near = self.y[np.abs(self.y - (low + high) / 2) < 0.75 * (high - low)]
        low, high = near.min(initial=low), near.max(initial=high)
        return float(low - _MARGIN * (high - low)), float(high + _MARGIN * (high - low))


def clock(star: StarResult) -> tuple[float, str]:
    """What to add to the solution's times for the time axis, and that axis's name."""
    reference = star.solution.epochs.reference_time
    if star.series.time_offset is None:
        return reference, "Time (d, origin unknown)"
    return reference - _JULIAN_ORIGIN, "Julian date − 2 450 000"


def velocities(star: StarResult) -> Points:
    """The velocities, less the zero points and what follows the activity indices."""
    solution = star.solution
    rv = solution.epochs.rv - solution.zero_points - solution.activity
    return Points.of(solution, solution.epochs.time + clock(star)[0], rv)


def residuals(star: StarResult) -> Points:
    """What the orbits and drift leave of `velocities`: white and correlated noise."""
    solution = star.solution
    left = solution.residual + solution.correlated
    return Points.of(solution, solution.epochs.time + clock(star)[0], left)


def model(star: StarResult, samples: int) -> tuple[Floats, Floats, tuple[float, float] | None]:
    """Times, the model at them, and how far below and above it the orbits left out of it swing.

    Orbits are left out if one is too short to draw with this many samples; then so are all that
    would only make the band ragged.
    """
    epochs, coefficients = star.solution.epochs, star.solution.drift_coefficients
    turns = {s: epochs.span / s.period for s in star.signals if s.in_model and s.orbit is not None}
    most = samples / _SAMPLES_PER_ORBIT
    fast = (
        [s for s in turns if turns[s] > most / 5] if max(turns.values(), default=0) > most else []
    )
    slow = [signal for signal in turns if signal not in fast]
    time = np.linspace(-0.52, 0.52, samples) * epochs.span
    for signal in (signal for signal in slow if signal.ecc > _SPIKY):
        time = np.union1d(time, _turning_points(star, signal, time[-1]))
    scaled = 2 * time / epochs.span
    curve = np.column_stack([scaled, scaled**2 - 1 / 3])[:, : len(coefficients)] @ coefficients
    curve += sum(velocity_of(signal, time) for signal in slow)
    swings = [folded_model(star, signal)[1] for signal in fast]
    band = (sum(map(min, swings)), sum(map(max, swings))) if fast else None
    return time + clock(star)[0], curve, band


def _turning_points(star: StarResult, signal: Signal, reach: float) -> Floats:
    """The times of an orbit's highs and lows, which even samples would step over."""
    phase, curve = folded_model(star, signal)
    turns = math.ceil(reach / signal.period) + 1
    phases = np.add.outer(np.arange(-turns, turns + 1), phase[[curve.argmin(), curve.argmax()]])
    conjunction = signal.time_conjunction - star.solution.epochs.reference_time
    time: Floats = conjunction + signal.period * phases
    return time[np.abs(time) < reach]


def folded(star: StarResult, signal: Signal) -> Points:
    """A signal's velocities against its phase, from -0.5 to 0.5 with conjunction at 0."""
    assert signal.folded is not None
    epochs = star.solution.epochs
    turns = (epochs.time + (epochs.reference_time - signal.time_conjunction)) / signal.period
    return Points.of(star.solution, (turns + 0.5) % 1 - 0.5, signal.folded)


def folded_model(star: StarResult, signal: Signal) -> tuple[Floats, Floats]:
    """Phases and the orbit's velocity, finely enough for its periastron."""
    phase = np.linspace(-0.5, 0.5, round(100 / max(1 - signal.ecc, 0.05) ** 1.2))
    conjunction = signal.time_conjunction - star.solution.epochs.reference_time
    return phase, velocity_of(signal, conjunction + phase * signal.period)


def phase_means(points: Points, bins: int = 10) -> tuple[Floats, Floats, Floats]:
    """The mean phase, mean velocity and its error, in each bin of three points or more."""
    where = np.minimum(((points.x + 0.5) * bins).astype(int), bins - 1)
    weight = ~points.outlier / points.error**2
    filled = np.bincount(where, ~points.outlier, bins) >= 3
    total, x, y = (np.bincount(where, weight * v, bins)[filled] for v in (1, points.x, points.y))
    return x / total, y / total, np.asarray(total**-0.5, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A periodogram's outline: the highest power near each period, so that no peak is lost."""

    period: Floats
    power: Floats

    @classmethod
    def of(
        cls, power_on: Callable[[FrequencyGrid], Floats], grid: FrequencyGrid, bins: int
    ) -> "Spectrum":
        """Thin the short periods to `bins`, even in log period, and fill in the long ones."""
        coarse = min(100, grid.count - 1)
        fine = FrequencyGrid(grid.first, grid.step / 8, 8 * coarse)
        frequency = np.append(
            fine.frequency, grid.first + grid.step * np.arange(coarse, grid.count)
        )
        power = np.append(power_on(fine), power_on(grid)[coarse:])
        edges = np.geomspace(grid.first, grid.last, bins + 1)[:-1]
        starts = np.unique(np.minimum(np.searchsorted(frequency, edges), len(frequency) - 1))
        middles = (starts + np.append(starts[1:], len(frequency)) - 1) // 2
        return cls(1 / frequency[middles], np.maximum.reduceat(power, starts))

    def height(self, period: float) -> float:
        """The outline's height at a period, or just beside it."""
        nearest = int(np.abs(np.log(self.period / period)).argmin())
        return float(self.power[max(nearest - 1, 0) : nearest + 2].max())


def step_spectrum(solution: Solution, step: int, bins: int) -> tuple[Spectrum, float]:
    """The periodogram of one step's residuals, and the power that is significant in it."""
    searched, epochs = solution.steps[step], solution.epochs
    used = epochs.zero_points.shape[1] + ELEMENTS * len(searched.periods)
    return _periodogram(epochs.time, searched.residual, searched.weight, used, solution.grid, bins)


def index_spectrum(solution: Solution, name: str, bins: int) -> tuple[Spectrum, float]:
    """The periodogram of an activity index, and the power that is significant in it."""
    index = solution.epochs.indices[name]
    time, values = solution.epochs.time[index != 0], index[index != 0]
    return _periodogram(time, values, np.ones(len(time)), 1, solution.grid, bins)


def _periodogram(
    time: Floats, values: Floats, weight: Floats, used: int, grid: FrequencyGrid, bins: int
) -> tuple[Spectrum, float]:
    spectrum = Spectrum.of(lambda on: gls.grid_power(time, values[None], weight, on)[0], grid, bins)
    bandwidth = independent_frequencies(time, weight, grid.last)
    low, high = 0.0, 1.0
    for _ in range(24):
        power = (low + high) / 2
        is_rare = baluev_log_fap(power, len(time) - used, bandwidth) < math.log(MAX_FAP)
        low, high = (low, power) if is_rare else (power, high)
    return spectrum, high


def window_spectrum(solution: Solution, bins: int) -> Spectrum:
    """The window function."""
    time, weight = solution.epochs.time, solution.error**-2
    return Spectrum.of(lambda on: gls.window(time, weight, on), solution.grid, bins)


def rhythms(solution: Solution) -> list[float]:
    """The frequencies of the window's highest peak above a cycle in three days, and below it."""
    grid, epochs = solution.grid, solution.epochs
    daily = 1 / 3
    found = []
    for low, high in ((2 / epochs.span, daily), (max(daily, 2 / epochs.span), 1.5)):
        if low < high:
            band = FrequencyGrid.between(low, high, grid.step / 2)
            window = gls.window(epochs.time, solution.error**-2, band)
            if window.max() > _ALIASING:
                found.append(band.first + band.step * int(window.argmax()))
    return found


def calendar_aliases(period: float, solution: Solution) -> list[float]:
    """The searched periods at which the window's highest peaks echo this one."""
    echoes = (abs(1 / period + sign * rhythm) for rhythm in rhythms(solution) for sign in (-1, 1))
    return [1 / echo for echo in echoes if solution.grid.first < echo < solution.grid.last]


def worth_folding(star: StarResult) -> list[Signal]:
    """The signals that a summary shows: the companions, and what else the model holds but noise."""
    return [
        signal
        for signal in star.signals
        if signal.orbit is not None
        and (signal.verdict in COMPANIONS or (signal.in_model and signal.verdict != Verdict.NOISE))
    ]


def taken_at(star: StarResult, step: int) -> list[tuple[float, Signal | None]]:
    """The peaks that a step took up, each with the signal it ended as, unless it was revised.

    The last step's are the peaks that were weighed and left out of the model.
    """
    steps, span = star.solution.steps, star.solution.epochs.span
    periodic = [signal for signal in star.signals if signal.orbit is not None]
    if step == len(steps) - 1:
        return [(signal.period, signal) for signal in periodic if not signal.in_model]
    taken = []
    for period in steps[step + 1].periods[len(steps[step].periods) :].tolist():
        turns = {s: abs(1 / s.period - 1 / period) * span for s in periodic if s.in_model}
        nearest = min(turns, key=lambda signal: turns[signal], default=None)
        taken.append((period, nearest if nearest and turns[nearest] < 1 else None))
    return taken
