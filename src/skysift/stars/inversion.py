"""The labels at which the emulator fits a spectrum best, by Gauss-Newton steps on chi-square."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from skysift.stars.emulator import Emulator
from skysift.stars.examples import Guess
from skysift.stars.labels import Floats
from skysift.stars.preparation import Lines

BANDS = 24

_STEPS = 3
_PRIOR_SPREADS = 2.5  # the guess decides only what the spectrum leaves open
_LONGEST_STEP = 0.7  # in scaled labels
_OUTLIER_SIGMA = 5.0
_ROWS_AT_ONCE = 32  # keeps the derivatives in the processor's cache
_BIN_PIXELS = 8


@dataclass(frozen=True, eq=False)
class Fit:
    """The best fit to each spectrum.

    Attributes
    ----------
    labels, error
        Scaled, with the formal error.
    pulls
        How far each band of wavelength pulls each label; shaped (spectra, labels, bands).
    departures
        The spectrum less the emulator's, along each of some given directions.
    chi_square
        Per pixel with data.
    residual
        The rms of the residuals, weighted.
    misfit
        The rms, beyond the noise, by which the binned spectrum departs from the emulator's.
    contrast
        The rms of the emulator's binned spectrum, weighted in the same way.
    significance
        Of the emulator's lines in the spectrum, in sigma.
    sharpness
        An upper limit (2σ) on the depth of narrow lines, relative to the emulator's.
    """

    labels: Floats
    error: Floats
    pulls: Floats
    departures: Floats
    chi_square: Floats
    residual: Floats
    misfit: Floats
    contrast: Floats
    significance: Floats
    sharpness: Floats

    @classmethod
    def concatenate(cls, parts: list["Fit"], order: NDArray[np.intp] | slice) -> "Fit":
        """Join fits, and take their rows in some order."""
        columns = (np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls))
        return cls(*(column[order] for column in columns))


def invert(emulator: Emulator, lines: Lines, guess: Guess, directions: Floats) -> Fit:
    """Fit labels near a guess, marginalising over velocity, line width and the library's quirks."""
    parts, library = [], guess.library
    for index in np.unique(library):
        rows = np.flatnonzero(library == index)
        fitter = _Fitter(emulator, int(index), directions)
        for some in np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE)):
            prior = guess.labels[some], guess.spread[some] * _PRIOR_SPREADS
            parts.append(fitter.fit(lines.signal[some], lines.ivar[some], *prior))
    return Fit.concatenate(parts, np.argsort(np.argsort(library, kind="stable")))


class WeightedGram:
    """The matrices `rows · diag(weight) · rowsᵀ` for many weights, as one matrix product."""

    def __init__(self, rows: Floats) -> None:
        first, second = np.triu_indices(len(rows))
        self._products = rows[first] * rows[second]
        self._place = np.empty((len(rows), len(rows)), np.intp)
        self._place[first, second] = self._place[second, first] = np.arange(len(first))

    def __call__(self, weight: Floats) -> Floats:
        """Return one matrix for each row of `weight`."""
        return np.asarray((weight @ self._products.T)[:, self._place], np.float64)


class _Fitter:
    def __init__(self, emulator: Emulator, library: int, directions: Floats) -> None:
        self._emulator, self._library, self._directions = emulator, library, directions
        self._quirks = emulator.quirks[library]
        self._scatter = emulator.scatter[library]
        self._blur = 3 * float(emulator.blur[library]) + 0.01
        self._gram = WeightedGram(self._quirks)

    def fit(self, signal: Floats, ivar: Floats, guess: Floats, width: Floats) -> Fit:
        labels, count = guess, guess.shape[1]
        pixels = np.maximum(np.count_nonzero(ivar, axis=1), 1)
        precision = np.ones((len(guess), count + 2 + len(self._quirks)))
        precision[:, :count], precision[:, count + 1] = width**-2.0, self._blur**-2
        plain_weight = ivar / (1 + ivar * self._scatter)
        for step in range(_STEPS):
            expected, slopes = self._linearised(labels)
            residual = signal - expected
            # The weights, and so the costliest part of the matrix, settle after one step.
            if step < 2:
                weight = plain_weight / (1 + residual**2 * plain_weight / _OUTLIER_SIGMA**2)
                among_quirks = self._gram(weight)
            weighted = slopes * weight[:, None]
            across = _times(weighted, self._quirks.T)
            matrix = np.block(
                [[weighted @ slopes.mT, across], [across.mT, among_quirks]],
            )
            # Where the errors are overstated, the priors give way in proportion.
            chi_square = np.sum(weight * residual**2, axis=1) / pixels
            prior = precision * np.clip(chi_square, 1e-5, 1)[:, None]
            covariance = np.linalg.inv(matrix + prior[:, None] * np.eye(prior.shape[1]))
            covariance = covariance.astype(np.float32)
            gradient = np.hstack(
                [(weighted @ residual[..., None])[..., 0], (weight * residual) @ self._quirks.T]
            )
            gradient[:, :count] += prior[:, :count] * (guess - labels)
            change = (covariance @ gradient[..., None])[..., 0]
            longest = np.abs(change[:, :count]).max(axis=1, keepdims=True)
            change *= _LONGEST_STEP / np.maximum(longest, _LONGEST_STEP)
            labels = labels + change[:, :count]

        terms = slopes.shape[1]
        departure = residual - (change[:, None, :terms] @ slopes)[:, 0]
        left = departure - change[:, terms:] @ self._quirks
        gain = covariance[:, :count, :terms] @ slopes
        gain += _times(covariance[:, :count, terms:], self._quirks)
        edges = np.arange(BANDS) * signal.shape[1] // BANDS
        squares = np.sum(weight * left**2, axis=1)
        trust = weight / (plain_weight + 1e-12) * ivar / (ivar + 50)
        return Fit(
            labels,
            np.sqrt(np.abs(np.diagonal(covariance, axis1=1, axis2=2)[:, :count])),
            np.add.reduceat(gain * (weight * left)[:, None], edges, axis=2),
            np.column_stack([change[:, count:terms], (trust * departure) @ self._directions.T]),
            squares / pixels,
            np.sqrt(squares / (weight.sum(axis=1) + 1e-6)),
            *_likeness(signal, expected, ivar),
        )

    def _linearised(self, labels: Floats) -> tuple[Floats, Floats]:
        """Return spectra, and their slopes by each label, by a shift and by blurring (pixels)."""
        emulated = self._emulator.with_slopes(labels, self._library)
        expected = emulated[:, 0]
        slopes = np.zeros((len(labels), labels.shape[1] + 2, expected.shape[1]), np.float32)
        slopes[:, :-2] = emulated[:, 1:]
        rise = np.diff(expected) / 2
        slopes[:, -2, 1:-1], slopes[:, -1, 1:-1] = rise[:, 1:] + rise[:, :-1], np.diff(rise)
        return expected, slopes


def _times(stack: Floats, matrix: Floats) -> Floats:
    """Return `stack @ matrix` as one product, which is faster than one for each spectrum."""
    return (stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], -1)


def _likeness(signal: Floats, expected: Floats, ivar: Floats) -> tuple[Floats, ...]:
    """Return the misfit, contrast, significance and sharpness of `Fit`."""
    whole = signal.shape[1] // _BIN_PIXELS * _BIN_PIXELS
    signal, expected, ivar = (
        values[:, :whole].reshape(len(values), -1, _BIN_PIXELS)
        for values in (signal, expected, ivar)
    )
    ones = np.ones(_BIN_PIXELS, np.float32)
    information = ivar @ ones + 1e-6
    seen, model = (ivar * signal) @ ones / information, (ivar * expected) @ ones / information
    weight = information / (1 + information * 0.02**2)
    total = weight.sum(axis=1)
    excess = np.sum(weight * ((seen - model) ** 2 - (information > 1) / information), axis=1)
    power = np.sum(weight * model**2, axis=1) + 1e-12
    significance = np.sum(weight * seen * model, axis=1) / np.sqrt(power)

    narrow = expected - model[..., None]
    weighted = ivar * narrow
    narrow_power = np.sum(weighted * narrow, axis=(1, 2)) + 1e-12
    depth = np.sum(weighted * signal, axis=(1, 2)) / narrow_power
    misfit, contrast = np.sqrt(np.maximum(excess, 0) / total), np.sqrt(power / total)
    return misfit, contrast, significance, depth + 2 / np.sqrt(narrow_power)
