"""Velocities against time and against phase."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from skysift.core.figures import GREY, INK, axes_or_new, literal, plot_style
from skysift.planets.judging.signal import Signal
from skysift.planets.plots import curves
from skysift.planets.plots.style import SLATE, instrument_style, legend_above
from skysift.planets.results import StarResult
from skysift.planets.wording import instrument_name, short_period

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SAMPLES = 4000
_NAMED_INSTRUMENTS = 10
_POINTS_TO_AVERAGE = 60


@plot_style()
def plot_velocities(star: StarResult, ax: Axes | None = None) -> Axes:
    """Draw the velocities by instrument, and the orbits and drift that were fitted."""
    ax = axes_or_new(ax, 8, 3.2)
    points, (time, curve, band) = curves.velocities(star), curves.model(star, _SAMPLES)
    low, high = (curve + swing for swing in band or (0, 0))
    names = star.series.instruments if len(star.series.instruments) <= _NAMED_INSTRUMENTS else ()
    _draw_points(ax, points, points.extent(low, high), [*map(instrument_name, names)])
    ax.plot(time, curve, color=SLATE, lw=0.7, alpha=0.8, zorder=1, label="model")
    if band:
        ax.fill_between(time, low, high, color=GREY, alpha=0.22, lw=0, label="± short orbits")
    ax.set(xlim=(time[0], time[-1]), xlabel=curves.clock(star)[1], ylabel="Velocity (m/s)")
    legend_above(ax)
    return ax


@plot_style()
def plot_residuals(star: StarResult, ax: Axes | None = None) -> Axes:
    """Draw the velocities less the model. The correlated noise is still in them."""
    ax = axes_or_new(ax, 8, 2.4)
    points = curves.residuals(star)
    reach = max(map(abs, points.extent()))
    ax.axhline(0, color=SLATE, lw=0.7, zorder=1)
    _draw_points(ax, points, (-reach, reach))
    ax.set(xlabel=curves.clock(star)[1], ylabel="Residual (m/s)")
    return ax


@plot_style()
def plot_folded(star: StarResult, signal: Signal, ax: Axes | None = None) -> Axes:
    """Draw a signal against its phase, with means in bins where it is faint among the points."""
    ax = axes_or_new(ax, 4.5, 3.2)
    points, (phase, curve) = curves.folded(star, signal), curves.folded_model(star, signal)
    is_crowded = len(points.x) >= _POINTS_TO_AVERAGE
    _draw_points(ax, points, points.extent(curve), alpha=0.5 if is_crowded else 0.85)
    ax.plot(phase, curve, color=INK, lw=1.1, ls="-" if signal.in_model else (0, (3, 2)), zorder=3)
    if is_crowded and signal.k < 5 * np.median(points.error):
        x, y, error = curves.phase_means(points)
        ax.errorbar(x, y, error, fmt="o", color=INK, mfc="white", ms=4, mew=1, lw=1, zorder=4)
    ax.set(xlim=(-0.5, 0.5), xlabel="Phase from conjunction", ylabel="Velocity (m/s)")
    ax.set_xticks([-0.5, -0.25, 0, 0.25, 0.5], ["−0.5", "", "0", "", "0.5"])
    ax.set_title(f"{short_period(signal.period)} d, {signal.verdict}", fontsize=9)
    return ax


def _draw_points(
    ax: Axes,
    points: curves.Points,
    extent: tuple[float, float],
    names: list[str] | None = None,
    alpha: float = 0.85,
) -> None:
    """Outliers are hollow, and those off the scale are arrows at its edge."""
    size = float(np.clip(9 / len(points.x) ** 0.2, 1.5, 4))
    for code in np.unique(points.instrument).tolist():
        colour, marker = instrument_style(code)
        own = points.instrument == code
        x, y, error, outlier = (v[own] for v in (points.x, points.y, points.error, points.outlier))
        # One broken line draws far faster than a collection of error bars.
        ends = np.column_stack([y - error, y + error, np.full(len(y), np.nan)])
        ax.plot(np.repeat(x, 3), ends.ravel(), color=colour, lw=0.6, alpha=0.45 * alpha)
        label = literal(names[code]) if names else None
        ax.plot(
            x[~outlier], y[~outlier], marker, color=colour, ms=size, mew=0, alpha=alpha, label=label
        )
        if outlier.any():
            ax.plot(x[outlier], y[outlier], marker, color=colour, ms=size, mfc="white", mew=0.7)
        for off, edge, arrow in ((y < extent[0], extent[0], 7), (y > extent[1], extent[1], 6)):
            if off.any():
                edges = np.full(off.sum(), edge)
                ax.plot(x[off], edges, marker=arrow, ls="", color=colour, ms=5, clip_on=False)
    if names and points.outlier.any():
        ax.plot([], [], "o", color=SLATE, ms=size, mfc="white", mew=0.7, label="outlier")
    ax.set_ylim(extent)
    ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
