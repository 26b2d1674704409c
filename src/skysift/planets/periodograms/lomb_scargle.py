"""The public periodogram."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from skysift.core.compiled import kernel
from skysift.core.errors import InputError
from skysift.core.figures import BLUE, axes_or_new, plot_style
from skysift.planets.periodograms import gls
from skysift.planets.periodograms.false_alarm import baluev_log_fap, independent_frequencies
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.series import Floats, plain_numbers

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

_SHORTEST, _SPANS, _OVERSAMPLING = 0.5, 4, 10


@dataclass(frozen=True, eq=False)
class Periodogram:
    """The share of the variance (`power`) explained at each `frequency`, in cycles a day."""

    frequency: Floats
    power: Floats
    time: Floats = field(repr=False)
    weight: Floats = field(repr=False)

    @property
    def period(self) -> Floats:
        """Days."""
        with np.errstate(divide="ignore"):
            return 1 / self.frequency

    @property
    def best_period(self) -> float:
        """The period of the highest peak, in days."""
        return float(self.period[self.power.argmax()])

    @cached_property
    def window(self) -> Floats:
        """The window function: 1 at a frequency for which every point has the same phase."""
        if grid := _as_grid(self.frequency, np.ptp(self.time)):
            return gls.window(self.time, self.weight, grid)
        turns, share = 2j * np.pi * (self.time - self.time.mean()), self.weight / self.weight.sum()
        return np.minimum([abs(share @ np.exp(f * turns)) ** 2 for f in self.frequency], 1.0)

    def fap(self, power: Any = None) -> Any:
        """Baluev's probability that white noise reaches each power; by default, the highest."""
        bandwidth = independent_frequencies(self.time, self.weight, float(self.frequency.max()))
        heights = self.power.max() if power is None else power
        return np.exp(np.vectorize(baluev_log_fap)(heights, len(self.time) - 1, bandwidth))

    def to_table(self) -> Table:
        """Frequency, period, power and window."""
        from astropy.table import Table

        names = ["frequency", "period", "power", "window"]
        return Table(
            [getattr(self, name) for name in names], names=names, units=["1/d", "d", None, None]
        )

    @plot_style()
    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw power against period."""
        ax = axes_or_new(ax)
        ax.plot(self.period, self.power, color=BLUE, linewidth=0.7)
        ax.set(xscale="log", xlabel="Period (d)", ylabel="Power", ylim=(0, None))
        return ax


def periodogram(time: Any, rv: Any, rv_err: Any = None, frequency: Any = None) -> Periodogram:
    """The generalised Lomb-Scargle periodogram of Zechmeister & Kürster (2009, A&A 496, 577).

    Parameters
    ----------
    time
        Days, a `Quantity` or a `Time`, in any order.
    rv, rv_err
        Velocities and their errors. Rows with a missing value are left out.
    frequency
        Cycles per day; evenly spaced ones are much the fastest. By default, periods from half a
        day to four times the span.

    Examples
    --------
    >>> time = np.sort(np.random.default_rng(0).uniform(0, 300, 50))
    >>> round(periodogram(time, np.sin(2 * np.pi * time / 4.2), 0.1).best_period, 1)
    4.2
    """
    days, velocity = plain_numbers(time, "times", "d"), plain_numbers(rv, "velocities", "m/s")
    error = plain_numbers(1.0 if rv_err is None else rv_err, "errors", "m/s")
    if days.ndim != 1 or velocity.shape != days.shape or error.shape not in {(), days.shape}:
        raise InputError("give one velocity and one error for each time")
    days, velocity, weight, span = _usable(
        days, velocity, error if error.ndim else np.full(len(days), error)
    )
    if math.isnan(span):
        raise InputError("some errors are zero or negative; give each velocity a positive error")
    if len(days) < 4 or span == 0:
        raise InputError(f"too few points: {len(days)} usable; give 4 or more, at different times")
    if frequency is None:
        frequency = FrequencyGrid.between(
            1 / (_SPANS * span), 1 / min(_SHORTEST, span / 4), 1 / (_OVERSAMPLING * span)
        ).frequency
    elif type(frequency) is not np.ndarray or frequency.dtype != np.float64:
        frequency = np.atleast_1d(plain_numbers(frequency, "frequencies", "1/d"))
    if grid := _as_grid(frequency, span):
        return Periodogram(
            frequency, gls.grid_power(days, velocity[None], weight, grid)[0], days, weight
        )
    if frequency.ndim != 1 or not len(frequency) or not np.isfinite(frequency).all():
        raise InputError("give the frequencies as one list of numbers, in cycles per day")
    return Periodogram(frequency, gls.direct_power(days, velocity, weight, frequency), days, weight)


@kernel
def _usable(time: Floats, rv: Floats, rv_err: Floats) -> tuple[Floats, Floats, Floats, float]:
    """The complete rows' times, velocities and weights, and their span: NaN if an error is bad."""
    rows = np.flatnonzero(np.isfinite(time + rv + rv_err))
    if not len(rows):
        return time[rows], rv[rows], rv_err[rows], 0.0
    span = time[rows].max() - time[rows].min() if rv_err[rows].min() > 0 else np.nan
    return time[rows], rv[rows], 1 / rv_err[rows] ** 2, span


def _as_grid(frequency: Floats, span: float) -> FrequencyGrid | None:
    """The even grid that matches the frequencies to a negligible phase over the span, if any."""
    if frequency.ndim != 1 or len(frequency) < 16:
        return None
    first, step = float(frequency[0]), float(frequency[-1] - frequency[0]) / (len(frequency) - 1)
    if _misfits(frequency, first, step, 2e-8 / span):
        return None
    return FrequencyGrid(first, step, len(frequency))


@kernel
def _misfits(frequency: Floats, first: float, step: float, tolerance: float) -> int:
    count = 0
    for k in range(len(frequency)):
        count += not abs(frequency[k] - first - k * step) <= tolerance
    return count
