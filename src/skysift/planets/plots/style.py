"""The colours, markers and axes that the planet plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skysift.core.figures import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, SKY
from skysift.planets.judging.signal import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

LEGEND_COLUMNS = 6
SLATE = "#52606D"
VERDICT_COLOURS = {
    Verdict.PLANET: GREEN,
    Verdict.CANDIDATE: ORANGE,
    Verdict.BINARY: PURPLE,
    Verdict.TREND: BLUE,
    Verdict.ACTIVITY: RED,
    Verdict.SYSTEMATIC: INK,
    Verdict.NOISE: GREY,
}
VERDICT_MARKERS = dict(zip(Verdict, "osD>^vP", strict=True))

_INSTRUMENT_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
_INSTRUMENT_MARKERS = "osD^v"


def instrument_style(code: int) -> tuple[str, str]:
    """An instrument's colour and marker, which together tell thirty apart."""
    colours, markers = _INSTRUMENT_COLOURS, _INSTRUMENT_MARKERS
    return colours[code % len(colours)], markers[code % len(markers)]


def plain_log_labels(axis: Axis, low: float, high: float) -> None:
    """Label a logarithmic axis 1, 10, 100; or more closely, if it has few decades."""
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    steps = (1.0,) if high / low > 300 else (1.0, 2.0, 5.0)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def period_axis(ax: Axes, shortest: float, longest: float) -> None:
    """Make the horizontal axis one of periods, in days."""
    ax.set(xscale="log", xlim=(shortest, longest), xlabel="Period (d)")
    plain_log_labels(ax.xaxis, shortest, longest)


def legend_above(ax: Axes, columns: int = LEGEND_COLUMNS) -> None:
    """Put the legend over the right end of the axes, where it hides no data."""
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        borderaxespad=0.1,
        handletextpad=0.4,
        handlelength=1.4,
        columnspacing=1.1,
    )
