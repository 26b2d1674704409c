"""The results' plots."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from skysift.core.figures import BLUE, INK, RED, axes_or_new, plot_style
from skysift.learn.metrics import Decisions, Ranking
from skysift.pulsars.candidate import Array

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes


@plot_style()
def plot_ranking(table: Table, ax: Axes | None = None) -> Axes:
    """Draw DM against period, where interference lines up; without those, the probabilities."""
    ax = axes_or_new(ax)
    if "period" not in table.colnames:
        ax.hist(table["probability"], bins=40, range=(0, 1), color=BLUE, log=True)
        ax.set(xlabel="probability of a pulsar", ylabel="candidates", xlim=(0, 1))
        return ax
    rising = table[::-1]
    period, dm = rising["period"], np.maximum(rising["dm"], 0)
    points = ax.scatter(
        period, dm, c=rising["probability"], s=16, vmin=0, vmax=1, cmap="viridis_r", linewidths=0
    )
    known = np.asarray(rising["known_source"] != "")
    if known.any():
        ax.scatter(period[known], dm[known], s=60, fc="none", ec=RED, lw=0.8, label="known pulsar")
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    ax.set_yscale("symlog", linthresh=2, linscale=0.4)
    ax.set(xscale="log", xlabel="period (s)", ylabel="DM (pc cm⁻³)")
    ax.set_ylim(bottom=-0.3)
    ax.figure.colorbar(points, ax=ax, label="probability of a pulsar", pad=0.02)
    return ax


@plot_style()
def plot_features(table: Table, ax: Axes | None = None) -> Axes:
    """Draw the profile's kurtosis against its mean: a narrow pulse lies to the upper left."""
    ax = axes_or_new(ax)
    ax.scatter(table["prof_mean"], table["prof_kurt"], s=12, color=BLUE, linewidths=0)
    ax.set_yscale("symlog", linthresh=2)
    ax.set(xlabel="mean of the profile (0-255)", ylabel="excess kurtosis of the profile")
    return ax


@plot_style()
def plot_precision_recall(
    is_pulsar: NDArray[np.bool_],
    probability: Array,
    selected: NDArray[np.bool_],
    ax: Axes | None = None,
) -> Axes:
    """Draw precision against recall at every threshold, with the model's own marked."""
    ax = axes_or_new(ax)
    ranked, decided = Ranking.of(is_pulsar, probability), Decisions.of(is_pulsar, selected)
    label = f"average precision {ranked.average_precision:.3f}"
    ax.step(ranked.recall, ranked.precision, where="pre", color=BLUE, label=label)
    ax.plot(decided.recall, decided.precision, "o", color=INK, ms=5, label="the model's threshold")
    ax.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02))
    ax.legend(loc="lower left")
    return ax
