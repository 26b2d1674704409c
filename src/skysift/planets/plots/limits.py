"""Completeness maps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from skysift.core.errors import InputError
from skysift.core.figures import INK, ORANGE, RED, axes_or_new, plot_style
from skysift.planets.model.kepler import EARTHS_PER_JUPITER, minimum_mass
from skysift.planets.plots.style import legend_above, period_axis, plain_log_labels
from skysift.planets.results import COMPANIONS
from skysift.planets.sensitivity.completeness import LEVEL
from skysift.planets.sensitivity.results import StarLimits
from skysift.planets.series import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS = 160
_LEVELS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
_SHADES = ("#FFFFFF", "#EAF3F9", "#D2E6F3", "#B5D6EC", "#92C3E2", "#6BADD6")


@plot_style()
def plot_completeness(star: StarLimits, ax: Axes | None = None, *, mass: bool = False) -> Axes:
    """Draw the share recovered, the injections behind it, the limit, and the star's companions."""
    stellar_mass = star.search.series.stellar_mass if mass else None
    if mass and not stellar_mass:
        raise InputError(f"the mass of {star.star} is not known; give stellar_mass")
    ax, done = axes_or_new(ax, 7.5, 4.4), star.injections
    period = star.period[: len(star.reached)]
    height = partial(_height, stellar_mass=stellar_mass)

    found = [s for s in star.search.signals if s.verdict in COMPANIONS and s.k > 0]
    found_at, found_k, found_ecc = np.reshape([(s.period, s.k, s.ecc) for s in found], (-1, 3)).T
    found_height = height(found_at, found_k, found_ecc)
    tried = height(done.period, done.k, star.ecc)
    shown = np.append(np.quantile(tried, [0, 0.97]), found_height[found_at < period[-1]])
    heights = np.geomspace(shown.min() / 1.8, shown.max() * 1.8, _ROWS)
    ladder = np.geomspace(1e-3, 1e5, 17)
    k = [np.interp(heights, height(days, ladder, star.ecc), ladder) for days in period]
    _draw_map(ax, period, heights, star.completeness.share(np.transpose(k)), "Share recovered")

    at, hit = done.period, done.recovered
    ax.plot(at[hit], tried[hit], "o", color=INK, ms=2, mew=0, alpha=0.6, label="recovered")
    ax.plot(at[~hit], tried[~hit], "x", color=RED, ms=3.2, mew=0.8, label="missed")
    limit = height(period, star.completeness.amplitude(LEVEL), star.ecc)
    ax.plot(period, np.where(star.reached, limit, np.nan), color=INK, lw=1.4, label="90% limit")
    if not star.reached.all():
        never = period[~star.reached]
        ax.vlines(never, heights[0], heights[-1], RED, ":", lw=1, label="never 90%")
    if found:
        ax.plot(found_at, found_height, "*", color=ORANGE, mec=INK, mew=0.5, ms=10, label="found")
    ax.set_ylabel("m sin i (Earth masses)" if mass else "Semi-amplitude K (m/s)")
    legend_above(ax)
    return ax


def _height(period: Floats, k: Floats, ecc: Floats | float, stellar_mass: float | None) -> Floats:
    """K itself or, given the star's mass, m sin i in Earth masses."""
    if stellar_mass is None:
        return k
    jupiters: Floats = np.vectorize(minimum_mass, otypes=[float])(period, k, ecc, stellar_mass)
    return jupiters * EARTHS_PER_JUPITER


@plot_style()
def plot_survey_completeness(stars: Sequence[StarLimits], ax: Axes | None = None) -> Axes:
    """Draw the share recovered, averaged over stars. Where a star has no limit, it counts as 0."""
    ax = axes_or_new(ax, 7.5, 4.4)
    within = [star.period[: len(star.reached)] for star in stars]
    period = np.geomspace(min(p[0] for p in within), max(p[-1] for p in within), _ROWS)
    typical = [np.median(star.completeness.amplitude(LEVEL)) for star in stars]
    k = np.geomspace(min(typical) / 4, max(typical) * 10, _ROWS)
    total = np.zeros((_ROWS, _ROWS))
    for star, own in zip(stars, within, strict=True):
        share = star.completeness.share(k[:, None]) * star.reached
        total += [np.interp(np.log(period), np.log(own), row, right=0) for row in share]
    _draw_map(ax, period, k, total / len(stars), f"Share recovered, mean of {len(stars):,} stars")
    found = [s for star in stars for s in star.search.signals if s.verdict in COMPANIONS]
    if found:
        x, y = [signal.period for signal in found], [signal.k for signal in found]
        ax.plot(x, y, "*", color=ORANGE, mec=INK, mew=0.5, ms=8, label="found")
        legend_above(ax)
    ax.set_ylabel("Semi-amplitude K (m/s)")
    return ax


def _draw_map(ax: Axes, period: Floats, height: Floats, share: Floats, name: str) -> None:
    # Half a step more on each side gives even a single period some width.
    edges = np.concatenate([[period[0] / 1.05], period, [period[-1] * 1.05]])
    padded = np.pad(share, ((0, 0), (1, 1)), mode="edge")
    filled = ax.contourf(edges, height, padded, levels=_LEVELS, colors=_SHADES)
    ax.figure.colorbar(filled, ax=ax, label=name, format="{x:.0%}", pad=0.015, aspect=28)
    period_axis(ax, edges[0], edges[-1])
    ax.set(yscale="log", ylim=(height[0], height[-1]))
    plain_log_labels(ax.yaxis, height[0], height[-1])
