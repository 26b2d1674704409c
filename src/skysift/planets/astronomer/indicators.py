"""What the activity indices say about a signal."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skysift.planets.model.epochs import Epochs, smooth
from skysift.planets.model.fit import Fit
from skysift.planets.model.kepler import FREQUENCY
from skysift.planets.periodograms.fourier import FrequencyGrid
from skysift.planets.periodograms.gls import grid_power
from skysift.planets.series import Floats

_CYCLE = 1 / 250  # cycles per day; below this an index's slow part matters, and above it the rest
_ROTATION_BAND = 0.05  # differential rotation and spot decay smear a period by about this fraction


_INDEX_NAMES = {
    "s_index": "the S index",
    "log_rhk": "log R'HK",
    "halpha": "H-alpha",
    "fwhm": "the line width (FWHM)",
    "bis": "the bisector span",
    "contrast": "the line contrast",
    "crx": "the chromatic index",
    "dlw": "the differential line width",
    "na_d": "the sodium D index",
    "ca_irt": "the calcium triplet",
}


def index_name(key: str) -> str:
    """What to call an activity index in a sentence."""
    return _INDEX_NAMES.get(key, key)


@dataclass(frozen=True)
class IndexClues:
    """Significances are minus the log of a single-frequency probability, for the best index."""

    index_count: float = 0.0
    index_coverage: float = 0.0
    index_peak: float = 0.0
    index_peak_over_highest: float = 0.0
    index_band: float = 0.0
    index_band_of_harmonics: float = 0.0
    index_highest: float = 0.0
    cycle_share: float = 0.0
    cycle_correlation: float = 0.0
    index_correlation: float = 0.0
    residual_correlation: float = 0.0
    absorbed_by_indices: float = 0.0


class Indicators:
    """One star's activity indices and their periodograms."""

    def __init__(self, epochs: Epochs, grid: FrequencyGrid) -> None:
        self.epochs, self.grid = epochs, grid
        self.values = np.array(list(epochs.indices.values())).reshape(-1, len(epochs))
        self.slow = np.array([smooth(epochs.time, index) for index in self.values])

    @cached_property
    def significance(self) -> Floats:
        """(index, frequency). Where the cycle would drown rotation, it is taken out first."""
        covered = (self.values != 0).any(axis=0)
        time, weight = self.epochs.time[covered], np.ones(covered.sum())
        fast = (self.values - self.slow) * (self.values != 0)
        power = grid_power(time, fast[:, covered], weight, self.grid)
        count = min(int((_CYCLE - self.grid.first) / self.grid.step), self.grid.count)
        if count > 0:
            low = FrequencyGrid(self.grid.first, self.grid.step, count)
            power[:, :count] = grid_power(time, self.values[:, covered], weight, low)
        return power * (len(time) - 3) / 2

    def closest(self, frequency: float) -> tuple[str, float]:
        """The index that varies most at this frequency, and its significance."""
        peaks = self.significance[:, self.grid.band(frequency, 0.4 / self.epochs.span)].max(
            axis=1, initial=0
        )
        return list(self.epochs.indices)[peaks.argmax()], float(peaks.max())

    def clues(self, fit: Fit, number: int) -> IndexClues:
        """Compare one orbit of a fit with the indices."""
        if not len(self.values):
            return IndexClues()
        frequency, span = float(fit.orbits[number, FREQUENCY]), self.epochs.span

        def band(middle: float) -> float:
            columns = self.significance[
                :, self.grid.band(middle, max(_ROTATION_BAND * middle, 0.5 / span))
            ]
            trials = math.log1p(2 * _ROTATION_BAND * middle * span)
            return float(columns.max(initial=0)) - trials

        weight = 1 / fit.noise.weights.relative
        activity = fit.part(fit.activity_columns)
        covered = self.values[0] != 0
        rows = np.array(
            [fit.curve(number), activity, fit.residual + activity, self.slow[0], *self.values]
        )
        zero_points = self.epochs.zero_points
        rows -= (rows * weight @ zero_points / (weight @ zero_points))[:, self.epochs.zero_point]
        absorbed = (rows[0] * weight) @ rows[1] / max((rows[0] * weight) @ rows[0], 1e-12)
        covariance = (rows * weight * covered) @ rows.T
        spread = np.sqrt(np.diagonal(covariance)) + 1e-9
        correlation = covariance / np.outer(spread, spread)
        peak, highest = self.closest(frequency)[1], float(self.significance.max())
        return IndexClues(
            index_count=len(self.values),
            index_coverage=float(covered.mean()),
            index_peak=peak,
            index_peak_over_highest=peak / max(highest, 1e-9),
            index_band=band(frequency),
            index_band_of_harmonics=max(
                band(frequency / 2), band(frequency / 3), band(2 * frequency)
            ),
            index_highest=highest,
            cycle_share=float(np.mean(self.slow[0][covered] ** 2)),
            cycle_correlation=correlation[0, 3],
            index_correlation=np.abs(correlation[0, 4:]).max(),
            residual_correlation=np.abs(correlation[2, 4:]).max(),
            absorbed_by_indices=absorbed,
        )
