"""Whole figures: those of a star's page, and the summaries for a paper."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from skysift.core.figures import literal, new_figure, plot_style
from skysift.planets.judging.signal import Signal
from skysift.planets.plots.curves import worth_folding
from skysift.planets.plots.periodograms import (
    draw_step,
    mark_signals,
    plot_index,
    plot_step,
    plot_window,
)
from skysift.planets.plots.style import LEGEND_COLUMNS
from skysift.planets.plots.velocities import plot_folded, plot_residuals, plot_velocities
from skysift.planets.results import StarResult
from skysift.planets.wording import short_period, with_error

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PAGE_WIDTH = 9.3
PAPER_WIDTH = 7.1
"""Inches: the width of a page's pictures, and of two columns of a journal."""

_SPECTRUM_HEIGHT = 1.2
_COLUMNS = 3


@plot_style()
def single_figure(plot: Callable[[Axes], object], width: float, height: float) -> Figure:
    """A figure of one plot, sized in inches."""
    figure = new_figure(width, height)
    plot(figure.subplots())
    return figure


@plot_style()
def velocity_figure(star: StarResult) -> Figure:
    """The velocities and the model, over the residuals."""
    figure = new_figure(PAGE_WIDTH, 4.2)
    upper, lower = figure.subplots(2, height_ratios=[2.3, 1])
    _draw_velocities(upper, lower, star)
    figure.align_ylabels()
    return figure


@plot_style()
def folded_figure(star: StarResult, signals: Sequence[Signal]) -> Figure:
    """Each of these signals against its phase."""
    rows, columns = _folded_grid(len(signals))
    figure = new_figure(PAGE_WIDTH * min(columns / 1.6, 1), rows * (2.4 if columns > 2 else 2.9))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(signals))]
    _draw_folded(axes, star, signals)
    return figure


@plot_style()
def step_figure(star: StarResult) -> Figure:
    """The window function, over each step's periodogram."""
    steps = [partial(plot_step, star, step) for step in range(len(star.solution.steps))]
    return _stack([partial(plot_window, star), *steps])


@plot_style()
def index_figure(star: StarResult) -> Figure:
    """Each activity index's periodogram."""
    return _stack([partial(plot_index, star, name) for name in star.solution.epochs.indices])


@plot_style()
def summary_figure(star: StarResult) -> Figure:
    """The velocities, their periodogram before and after, and the main signals folded."""
    signals = worth_folding(star)
    steps = sorted({0, len(star.solution.steps) - 1})
    rows, columns = _folded_grid(len(signals))
    heights = [1.7, 0.7, *[0.75] * len(steps), *[1.05 if columns > 2 else 1.5] * rows]
    figure = new_figure(PAPER_WIDTH, sum(heights) + 0.9 + 0.3 * len(steps) + 0.65 * rows)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    upper, lower, *spectra = (figure.add_subplot(grid[row, :]) for row in range(2 + len(steps)))
    _draw_velocities(upper, lower, star)
    heading(upper, star.star)
    for ax, step in zip(spectra, steps, strict=True):
        draw_step(ax, star, step)
    mark_signals(spectra[0], star, signals)
    _share_period_axis(spectra)
    first = (2 + len(steps)) * columns
    _draw_folded([figure.add_subplot(grid[first + n]) for n in range(len(signals))], star, signals)
    figure.align_ylabels()
    return figure


def heading(ax: Axes, name: str) -> None:
    """Name a figure's star, above its legend."""
    legend = ax.get_legend()
    rows = math.ceil(len(legend.get_texts()) / LEGEND_COLUMNS) if legend else 0
    ax.set_title(literal(name), fontweight="bold", pad=4 + 13 * rows)


def _draw_velocities(upper: Axes, lower: Axes, star: StarResult) -> None:
    plot_velocities(star, upper).set_xlabel("")
    plot_residuals(star, lower).set(xlim=upper.get_xlim(), ylabel="Residual")
    upper.tick_params(labelbottom=False)
    lower.locator_params(axis="y", nbins=4)


def _folded_grid(count: int) -> tuple[int, int]:
    columns = 2 if count == 4 else min(max(count, 1), _COLUMNS)
    return math.ceil(count / columns), columns


def _draw_folded(axes: Sequence[Axes], star: StarResult, signals: Sequence[Signal]) -> None:
    columns = _folded_grid(len(signals))[1]
    for place, (ax, signal) in enumerate(zip(axes, signals, strict=True)):
        plot_folded(star, signal, ax)
        number = star.signals.index(signal) + 1
        size = f"K = {with_error(signal.k, signal.k_err)} m/s, e = {signal.ecc:.2f}"
        title = rf"$\mathbf{{{number}}}$  {short_period(signal.period)} d, {signal.verdict}"
        ax.set_title(title, fontsize=9, pad=13)
        ax.text(0, 1.02, size, va="bottom", fontsize=7.5, transform=ax.transAxes)
        if place % columns:
            ax.set_ylabel("")
        if place + columns < len(signals):
            ax.set_xlabel("")


def _stack(plots: Sequence[Callable[[Axes], object]]) -> Figure:
    figure = new_figure(PAGE_WIDTH, 0.45 + _SPECTRUM_HEIGHT * len(plots))
    axes = list(figure.subplots(len(plots), squeeze=False).flat)
    for plot, ax in zip(plots, axes, strict=True):
        plot(ax)
    _share_period_axis(axes)
    figure.align_ylabels()
    return figure


def _share_period_axis(axes: Sequence[Axes]) -> None:
    for ax in axes[:-1]:
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
        ax.minorticks_off()  # laying them out takes as long as all the rest
