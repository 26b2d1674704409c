"""One look for every plot, in colours that stay distinct with any kind of colour blindness."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The palette of Okabe and Ito.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#F0E442"
INK = "#1F2933"
GREY = "#9AA5B1"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, YELLOW)

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": "#52606D",
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": "#52606D",
    "ytick.color": "#52606D",
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "image.cmap": "viridis",
    "figure.facecolor": "white",
    "pdf.fonttype": 42,  # journals ask for embedded TrueType
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw in skysift's style inside the block, or inside a function decorated with this."""
    import matplotlib as mpl
    from cycler import cycler

    with mpl.rc_context(_STYLE | {"axes.prop_cycle": cycler(color=PALETTE)}):
        yield


def new_figure(width: float = 9.0, height: float = 3.2) -> Figure:
    """Return an empty figure, sized in inches, that needs no display and no closing."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None, width: float = 7.0, height: float = 4.0) -> Axes:
    """Return the caller's axes, or else new ones that `pyplot.show` will display."""
    if ax is not None:
        return ax
    from matplotlib import pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def literal(text: object) -> str:
    """Return a name from a user's file as a label that Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")
