"""Radial velocities by noise-weighted template fitting."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.spectra.batch import Spectra
from skysift.spectra.noise import finite_median, with_errors
from skysift.spectra.wavelengths import SPEED_OF_LIGHT

_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Velocities:
    """The `velocity` of each spectrum and its formal `error` (km/s); 0 ± infinity with no match.

    `template` is the index of the best template, and `significance` that of its match, in sigma.
    """

    velocity: NDArray[np.float64]
    error: NDArray[np.float64]
    template: NDArray[np.intp]
    significance: NDArray[np.float64]


def radial_velocity(
    normalised: Spectra, templates: NDArray[np.floating], *, max_speed: float = 1000.0
) -> Velocities:
    """Measure velocities, such that `resample(..., velocity=...)` brings the spectra to rest.

    Every template is fitted, with a free line depth, at every whole-pixel shift up to `max_speed`
    (km/s), and the best fit is refined between pixels.

    Parameters
    ----------
    normalised
        Spectra divided by their continuum, on a grid evenly spaced in log wavelength.
    templates
        Shaped (templates, pixels): spectra at rest on that grid, normalised in the same way.
    """
    steps = np.diff(np.log(normalised.wavelength))
    step = float(steps.mean())
    if np.ptp(steps) > 0.01 * step:
        raise ValueError("velocities need a grid that is evenly spaced in log wavelength")
    reach = int(np.ceil(max_speed / SPEED_OF_LIGHT / step)) + 1
    shifted = _shifted(np.nan_to_num(np.atleast_2d(templates) - 1).astype(np.float32), reach)
    squared = shifted**2
    fits = [
        _significance(normalised[start : start + _ROWS_AT_ONCE], shifted, squared)
        for start in range(0, max(len(normalised), 1), _ROWS_AT_ONCE)
    ]
    shifts = 2 * reach + 1
    significance = np.concatenate(fits).reshape(-1, len(shifted) // shifts, shifts)

    # The outermost shifts serve only as neighbours of the peak.
    inner = significance[:, :, 1:-1]
    template = inner.max(axis=2).argmax(axis=1)
    rows = np.arange(len(normalised))
    peak = inner[rows, template].argmax(axis=1) + 1
    before, top, after = (significance[rows, template, peak + side] for side in (-1, 0, 1))
    curvature = 2 * top - before - after
    found = (top > 0) & (curvature > 0)
    with np.errstate(all="ignore"):
        offset = peak - reach + np.clip((after - before) / (2 * curvature), -1, 1)
        # Chi-square falls by the square of the significance.
        error = SPEED_OF_LIGHT * step / np.sqrt(top * curvature)
    velocity = np.where(found, SPEED_OF_LIGHT * np.expm1(offset * step), 0.0)
    return Velocities(velocity, np.where(found, error, np.inf), template, top)


def _shifted(lines: NDArray[np.float32], reach: int) -> NDArray[np.float32]:
    """Every template at every shift from -reach to reach pixels, one per row."""
    padded = np.pad(lines, ((0, 0), (reach, reach)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, lines.shape[1], axis=1)
    return np.ascontiguousarray(windows[:, ::-1]).reshape(-1, lines.shape[1])


def _significance(
    spectra: Spectra, shifted: NDArray[np.float32], squared: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Each fitted line depth over its error, shaped (spectra, templates x shifts)."""
    ivar = with_errors(spectra).ivar
    assert ivar is not None
    # Cosmic rays and emission lines would outweigh the absorption lines, and so would a few
    # pixels whose errors are far too small.
    sample = ivar[:, :: max(1, ivar.shape[1] // 256)]
    typical = np.nan_to_num(finite_median(np.where(sample > 0, sample, np.nan)), nan=1)[:, None]
    weight = np.minimum(ivar, 5 * typical)
    noise = typical**-0.5
    lines = np.fmin(np.maximum(spectra.flux - 1, -1 - 3 * noise), 0.3 + 3 * noise)
    information = (weight @ squared.T).astype(np.float64)
    return np.asarray((weight * lines) @ shifted.T / np.sqrt(np.maximum(information, 1e-30)))
