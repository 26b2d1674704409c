"""Pictures of candidates, and of how a model separates the classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from skysift.core.figures import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    axes_or_new,
    literal,
    new_figure,
    plot_style,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from skysift.rare.decomposition import Fit
    from skysift.rare.evaluation import Evaluation
    from skysift.rare.results import Evidence


def companion_type(fit: Fit) -> str:
    """Return the companion's spectral type, such as M3."""
    return f"M{fit.subtype:.0f}" if fit.subtype >= 0 else f"K{'3457'[int(fit.subtype)]}"


@plot_style()
def plot_spectrum(evidence: Evidence, ax: Axes | None = None) -> Axes:
    """Draw a spectrum, with its two stars if they were fitted."""
    ax = axes_or_new(ax, 9, 3.2)
    fit, wavelength = evidence.fit, evidence.wavelength
    ax.set_title(f"{literal(evidence.id)}: probability {evidence.probability:.3g}")
    if wavelength is None:
        ax.plot(evidence.flux, color=INK, linewidth=0.8)
        ax.set_yscale("symlog")
        ax.set(xlabel="coefficient (BP, then RP)", ylabel="value")
        return ax
    flux = evidence.flux if fit is None else fit.flux
    ax.plot(wavelength, flux, color=GREY if fit else INK, linewidth=0.9, label="spectrum")
    if fit:
        white = f"{fit.atmosphere} white dwarf, {round(fit.teff, -2):,.0f} K"
        ax.plot(wavelength, fit.white_dwarf + fit.dwarf, color=INK, linewidth=0.8, label="sum")
        ax.plot(wavelength, fit.white_dwarf, color=BLUE, linewidth=0.9, label=white)
        ax.plot(
            wavelength, fit.dwarf, color=RED, linewidth=0.9, label=f"{companion_type(fit)} dwarf"
        )
        ax.legend(ncols=4, loc="upper center")
    if np.isfinite(flux).any():
        low, high = np.nanpercentile(flux, [1, 99.5])
        ax.set_ylim(min(low, 0), 1.25 * high if high > 0 else None)
    ax.set(xlim=wavelength[[0, -1]], xlabel="wavelength (Å)", ylabel="flux per Å")
    return ax


@plot_style()
def candidate_figure(evidence: Evidence) -> Figure:
    """Draw the spectrum and its components, and below them the residual."""
    fit, wavelength = evidence.fit, evidence.wavelength
    figure = new_figure(9, 3.8 if fit else 2.8)
    if fit is None or wavelength is None:
        plot_spectrum(evidence, figure.subplots())
        return figure
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3.5, 1])
    plot_spectrum(evidence, top).set_xlabel("")
    residual = fit.flux - fit.white_dwarf - fit.dwarf
    bottom.axhline(0, color=GREY, linewidth=0.7)
    bottom.plot(wavelength, residual, color=INK, linewidth=0.7)
    reach = 1.5 * np.nanpercentile(np.abs(residual), 99) + 1e-3
    bottom.set(ylim=(-reach, reach), xlabel="wavelength (Å)", ylabel="residual")
    return figure


@plot_style()
def plot_classes(evaluation: Evaluation, ax: Axes | None = None) -> Axes:
    """Draw each spectrum's odds, in one row for each class."""
    names = list(evaluation.to_table()["label"][:25])
    ax = axes_or_new(ax, 7, 1.2 + 0.35 * len(names))
    spectra, jitter = evaluation.spectra, np.random.default_rng(0)
    for row, name in enumerate(names):
        odds = np.asarray(spectra["log_odds"])[spectra["label"] == name] / np.log(10)
        colour = ORANGE if name == evaluation.target else BLUE
        height = row + jitter.uniform(-0.3, 0.3, len(odds))
        ax.plot(odds, height, ".", color=colour, alpha=0.6, markeredgewidth=0, markersize=5)
    ax.axvline(0, color=INK, linewidth=0.8, linestyle="--")
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_xlabel(f"log₁₀ odds of {literal(evaluation.target)} (candidates lie right of the line)")
    return ax
