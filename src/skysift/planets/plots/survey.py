"""Many stars' signals in one plot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skysift.core.figures import axes_or_new, plot_style
from skysift.planets.judging.signal import Signal, Verdict
from skysift.planets.plots.style import (
    VERDICT_COLOURS,
    VERDICT_MARKERS,
    legend_above,
    period_axis,
    plain_log_labels,
)
from skysift.planets.results import COMPANIONS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@plot_style()
def plot_signals(signals: Sequence[Signal], ax: Axes | None = None) -> Axes:
    """Draw each signal's amplitude against its period, by verdict."""
    ax = axes_or_new(ax, 7, 4.2)
    periodic = [signal for signal in signals if signal.k > 0]
    for verdict in Verdict:
        own = [signal for signal in periodic if signal.verdict == verdict]
        is_companion = verdict in COMPANIONS
        if own:
            ax.plot(
                [signal.period for signal in own],
                [signal.k for signal in own],
                VERDICT_MARKERS[verdict],
                color=VERDICT_COLOURS[verdict],
                ms=4.5 if is_companion else 3.5,
                mew=0.3 * is_companion,
                mec="white",
                alpha=0.95 if is_companion else 0.55,
                zorder=3 if is_companion else 2,
                label=f"{verdict} ({len(own):,})",
            )
    periods = [signal.period for signal in periodic] or [1, 1000]
    period_axis(ax, min(periods) / 1.5, max(periods) * 1.5)
    ax.set(yscale="log", ylabel="Semi-amplitude K (m/s)")
    plain_log_labels(ax.yaxis, *ax.get_ylim())
    if periodic:
        legend_above(ax, columns=4)
    return ax
