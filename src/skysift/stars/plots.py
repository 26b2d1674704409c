"""The Kiel diagram, and residuals against labels and S/N."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from skysift.core.figures import BLUE, GREY, INK, ORANGE, RED, axes_or_new, plot_style
from skysift.stars.labels import LABELS, NAMES, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from skysift.spectra import Spectra
    from skysift.stars.scoring import Evaluation

_POINTS_PER_BIN = 25


@plot_style()
def plot_kiel(
    teff: Floats, logg: Floats, feh: Floats, flagged: NDArray[np.bool_], ax: Axes | None = None
) -> Axes:
    """Draw log g against Teff, hot stars to the left and giants on top."""
    ax = axes_or_new(ax, 7, 5)
    size = float(np.clip(600 / np.sqrt(len(teff) + 1), 3, 40))
    points = ax.scatter(
        teff[~flagged], logg[~flagged], size, feh[~flagged], vmin=-2, vmax=0.5, lw=0, zorder=3
    )
    if np.isfinite(teff[flagged]).any():
        ax.scatter(teff[flagged], logg[flagged], size, GREY, marker="x", lw=0.8, label="flagged")
        ax.legend(loc="upper left")
    ax.figure.colorbar(points, ax=ax, label="[Fe/H] (dex)", extend="both", aspect=30, pad=0.02)
    # Wild values of flagged spectra must not squeeze the others into a corner.
    _temperature_axis(ax, teff[~flagged].max(initial=7500) * 1.08, np.nanmin([*teff, 4000]) * 0.95)
    bottom, top = logg[~flagged].max(initial=4.8), logg[~flagged].min(initial=1.5)
    ax.set(ylim=(bottom + 0.3, top - 0.3), ylabel="log g (cgs)")
    return ax


@plot_style()
def plot_residuals(
    evaluation: Evaluation, name: str, ax: Axes | None = None, *, by_snr: bool = False
) -> Axes:
    """Draw estimate less label, with its running median and 68% band, and the stated error."""
    ax = axes_or_new(ax)
    column = NAMES.index(name)
    label, estimates = LABELS[column], evaluation.estimates
    known = np.isfinite(evaluation.residuals[:, column])
    x = (np.maximum(estimates.snr, 1) if by_snr else evaluation.truth[:, column])[known]
    miss, error = evaluation.residuals[known, column], estimates.errors[known, column]
    limit = 1.6 * float(np.quantile(np.abs(miss), 0.95)) + 1e-6
    inside = np.abs(miss) <= limit
    ax.axhline(0, color=INK, lw=0.6)
    ax.scatter(x[inside], miss[inside], 5, GREY, lw=0)
    ax.scatter(x[~inside], np.sign(miss[~inside]) * limit, 12, RED, marker="|", lw=0.8)
    if bins := min(len(x) // _POINTS_PER_BIN, 12):
        groups = np.array_split(np.argsort(x), bins)
        middle = [np.median(x[rows]) for rows in groups]
        low, median, high = np.transpose([np.quantile(miss[g], [0.16, 0.5, 0.84]) for g in groups])
        stated = np.array([np.median(error[rows]) for rows in groups])
        ax.fill_between(middle, low, high, color=BLUE, alpha=0.2, lw=0, label="68% of stars")
        ax.plot(middle, median, color=BLUE)
        ax.plot(middle, stated, "--", color=ORANGE, label="stated error")
        ax.plot(middle, -stated, "--", color=ORANGE)
    ax.set(ylim=(-1.05 * limit, 1.05 * limit), ylabel=f"Δ {label.title} ({label.unit})")
    if by_snr:
        ax.set(xscale="log", xlabel="S/N per pixel")
    else:
        ax.set_xlabel(f"{label.title} of the label ({label.unit})")
    return ax


@plot_style()
def plot_spectrum(spectrum: Spectra, title: str, ax: Axes) -> None:
    """Draw one spectrum, averaged into at most 1,000 points."""
    from skysift.spectra import resample

    first, last = spectrum.wavelength[[0, -1]]
    binned = resample(spectrum, np.linspace(first, last, min(len(spectrum.wavelength), 1000)))
    ax.plot(binned.wavelength, binned.flux[0], color=BLUE, lw=0.6)
    if np.isfinite(binned.flux).any():
        low, high = np.nanquantile(binned.flux, [0.005, 0.995])
        ax.set_ylim(low - 0.1 * (high - low), high + 0.25 * (high - low) + 1e-30)
    ax.set(title=title, xlabel="wavelength (Å)", yticks=[])


def _temperature_axis(ax: Axes, hottest: float, coolest: float) -> None:
    ticks = [3000, 4000, 5000, 6000, 7000, 8000, 10_000, 15_000, 20_000, 30_000, 50_000]
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    ax.set(xlim=(hottest, max(coolest, 2000)), xlabel="Teff (K)")
