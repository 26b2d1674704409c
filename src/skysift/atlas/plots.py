"""Pictures of maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, to_hex
from matplotlib.patches import Patch
from matplotlib.ticker import LogFormatter
from numpy.typing import NDArray

from skysift.atlas.grid import Grid
from skysift.core.figures import INK, PALETTE, axes_or_new, literal, plot_style

EMPTY = "#E8ECF0"


def class_colours(count: int) -> list[str]:
    """Return a colour for each class."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    return [to_hex(colour) for colour in colormaps["turbo"](np.linspace(0.05, 0.95, count))]


@plot_style()
def plot_values(grid: Grid, values: NDArray[Any], name: str, ax: Axes | None = None) -> Axes:
    """Colour the units by positive values, on a logarithmic scale."""
    ax = axes_or_new(ax, 5.5, 4.5)
    shown = np.ma.masked_where(~(values > 0), values)
    low, high = (shown.min(), shown.max()) if shown.count() else (1, 1)
    colours = colormaps["viridis"].with_extremes(bad=EMPTY)
    cells = _draw_cells(ax, grid, array=shown, cmap=colours, norm=LogNorm(low, max(high, 2 * low)))
    bar = ax.figure.colorbar(cells, ax=ax, label=name, shrink=0.8, format="%g")
    bar.minorformatter = _PlainMinorTicks(minor_thresholds=(2, 0.5))
    return ax


@plot_style()
def plot_classes(
    grid: Grid, unit_class: NDArray[np.intp], classes: Sequence[str], ax: Axes | None = None
) -> Axes:
    """Colour the units by class; -1 is none."""
    ax = axes_or_new(ax, 6.5, 4.5)
    colours = class_colours(len(classes))
    _draw_cells(ax, grid, facecolors=np.array([*colours, EMPTY])[unit_class].tolist())
    patches = [Patch(color=colour) for colour in colours]
    names = list(map(literal, classes))
    columns = len(classes) // 25 + 1
    ax.legend(patches, names, loc="upper left", bbox_to_anchor=(1.01, 1), ncols=columns)
    return ax


@plot_style()
def plot_confusion(
    rows: Sequence[str], columns: Sequence[str], counts: NDArray[np.int64], ax: Axes | None = None
) -> Axes:
    """Draw each true class (a row) as percentages of the labels that it was given."""
    ax = axes_or_new(ax, 5.5, 4.5)
    percent = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    ax.set_xticks(range(len(columns)), map(literal, columns), rotation=30, ha="right")
    ax.set_yticks(range(len(rows)), map(literal, rows))
    ax.set(xlabel="Label of the unit (% of each true class)", ylabel="True class")
    for (row, column), value in np.ndenumerate(percent) if len(rows) <= 20 else ():
        colour = "white" if value > 55 else INK
        ax.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour)
    return ax


class _PlainMinorTicks(LogFormatter):
    """Labels the minor ticks that Matplotlib would, as plain numbers."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def _draw_cells(ax: Axes, grid: Grid, **colouring: Any) -> PolyCollection:
    sides = 6 if grid.is_hexagonal else 4
    angles = (2 * np.arange(sides) + 1) * np.pi / sides
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))
    height = np.sqrt(0.75) if grid.is_hexagonal else 1.0
    outlines = (grid.positions[:, None] + corners) / [1, height]  # so that the y axis counts rows
    cells = PolyCollection(list(outlines), edgecolors="face", linewidths=0.3, **colouring)
    ax.add_collection(cells)
    low, high = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), xlabel="col", ylabel="row")
    ax.set_aspect(height)
    ax.locator_params(integer=True)
    ax.spines[:].set_visible(False)
    return cells
