"""Periodograms of each step, of the activity indices, and of the calendar itself."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from skysift.core.figures import GREY, INK, PURPLE, axes_or_new, literal, plot_style
from skysift.planets.judging.signal import Signal
from skysift.planets.plots import curves
from skysift.planets.plots.style import SLATE, VERDICT_COLOURS, period_axis
from skysift.planets.results import Solution, StarResult
from skysift.planets.wording import counted, index_heading, short_period

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 1400
_HEADROOM = 1.45  # over the highest peak, for its label
_LABEL_WIDTH = 0.17  # of the axes
_NUMBER_WIDTH = 0.02


@plot_style()
def plot_step(star: StarResult, step: int, ax: Axes | None = None) -> Axes:
    """Draw one step's periodogram, with the peak that it took and that peak's aliases."""
    ax, solution = axes_or_new(ax, 8, 2.6), star.solution
    spectrum = draw_step(ax, star, step)
    taken = curves.taken_at(star, step)
    for period, signal in taken[:1]:
        echoes = curves.calendar_aliases(period, solution)
        rivals = [alias.period for alias in signal.aliases] if signal else []
        for aliases, fill in ((echoes, "white"), (rivals, PURPLE)):
            heights = [spectrum.height(alias) + 0.05 * ax.get_ylim()[1] for alias in aliases]
            ax.plot(aliases, heights, "D", color=PURPLE, mfc=fill, ms=3.4, mew=0.8)
    for order, (period, signal) in enumerate(taken):
        _label_peak(ax, spectrum, period, signal, order)
    return ax


def draw_step(ax: Axes, star: StarResult, step: int) -> curves.Spectrum:
    """Draw one step's periodogram with no marks, titled by what had been taken out."""
    solution = star.solution
    spectrum, significant = curves.step_spectrum(solution, step, _BINS)
    _draw(ax, solution, spectrum, significant)
    count = len(solution.steps[step].periods)
    ax.set_title(f"After {counted(count, 'signal')}" if count else "The velocities", fontsize=9)
    return spectrum


@plot_style()
def plot_window(star: StarResult, ax: Axes | None = None) -> Axes:
    """Draw the window function, naming the peaks whose aliases the other plots mark."""
    ax = axes_or_new(ax, 8, 2.6)
    spectrum = curves.window_spectrum(star.solution, _BINS)
    _draw(ax, star.solution, spectrum, colour=PURPLE)
    for rhythm in curves.rhythms(star.solution):
        ax.annotate(
            f"{short_period(1 / rhythm)} d",
            (1 / rhythm, spectrum.height(1 / rhythm)),
            xytext=(4, -3),
            textcoords="offset points",
            fontsize=8,
        )
    ax.set_ylim(0, 1.05)
    ax.set_title("Window function", fontsize=9)
    return ax


@plot_style()
def plot_index(star: StarResult, name: str, ax: Axes | None = None) -> Axes:
    """Draw an activity index's periodogram, with a line at each signal of the velocities."""
    ax = axes_or_new(ax, 8, 2.6)
    _draw(ax, star.solution, *curves.index_spectrum(star.solution, name, _BINS))
    mark_signals(ax, star, [signal for signal in star.signals if signal.orbit is not None])
    ax.set_title(literal(index_heading(name)), fontsize=9)
    return ax


def mark_signals(ax: Axes, star: StarResult, signals: Sequence[Signal]) -> None:
    """Draw a line at each of some signals, numbered as in the star's table."""
    marks = sorted((_share_across(ax, s.period), star.signals.index(s) + 1) for s in signals)
    previous = -1.0
    for across, number in marks:
        colour = VERDICT_COLOURS[star.signals[number - 1].verdict]
        ax.plot(
            [across] * 2, [0, 1], color=colour, lw=1.6, alpha=0.45, transform=ax.transAxes, zorder=0
        )
        previous = max(across + 0.004, previous + _NUMBER_WIDTH)
        ax.text(previous, 0.99, str(number), va="top", fontsize=8, transform=ax.transAxes)


def _draw(
    ax: Axes,
    solution: Solution,
    spectrum: curves.Spectrum,
    significant: float | None = None,
    colour: str = SLATE,
) -> None:
    ax.fill_between(spectrum.period, spectrum.power, color=colour, alpha=0.22, lw=0)
    ax.plot(spectrum.period, spectrum.power, color=colour, lw=0.55)
    longest = 1 / solution.grid.first
    if solution.epochs.span < longest:
        ax.axvspan(solution.epochs.span, longest, color=GREY, alpha=0.13, lw=0, zorder=0)
    if significant is not None and significant < 1:
        ax.axhline(significant, color=GREY, lw=0.7, ls=(0, (4, 3)))
    period_axis(ax, 1 / solution.grid.last, longest)
    ax.set(ylim=(0, _HEADROOM * max(spectrum.power.max(), significant or 0)), ylabel="Power")
    ax.locator_params(axis="y", nbins=3)


def _label_peak(
    ax: Axes, spectrum: curves.Spectrum, period: float, signal: Signal | None, order: int
) -> None:
    """Point at a peak from the top of the axes. Later labels sit lower, so that none collide."""
    across, level = _share_across(ax, period), 0.93 - 0.16 * order
    colour = VERDICT_COLOURS[signal.verdict] if signal else GREY
    peak = min(spectrum.height(period) / ax.get_ylim()[1] + 0.03, level)
    ax.plot([across] * 2, [peak, level], color=colour, lw=0.8, transform=ax.transAxes)
    ax.plot(across, level, "v", color=colour, ms=6, mew=0, transform=ax.transAxes, clip_on=False)
    words = (
        f"{short_period(signal.period)} d, {signal.verdict}"
        if signal
        else f"{short_period(period)} d, later revised"
    )
    side = -1 if across > 1 - _LABEL_WIDTH else 1
    ax.text(
        across + 0.008 * side,
        level,
        words,
        ha="right" if side < 0 else "left",
        va="center",
        color=INK,
        fontsize=8,
        transform=ax.transAxes,
    )


def _share_across(ax: Axes, period: float) -> float:
    """Where a period lies, from 0 to 1. One beyond the axis stays at its end."""
    shortest, longest = ax.get_xlim()
    return min(max(math.log(period / shortest) / math.log(longest / shortest), 0.0), 1.0)
