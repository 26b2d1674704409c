"""Explain a candidate as the sum of a white dwarf and a cool dwarf.

Every pair on a grid of both stars is fitted at once, by linear least squares. Errors of flux
calibration, dust, and the ways in which real dwarfs differ from their type enter as correlated
noise. So the continuum counts only as far as it can be trusted, and the lines decide the rest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from skysift.rare.basis import ATMOSPHERES, LOGG_RANGE, RATIO_BINS, SUBTYPES, TEFF_RANGE, Basis
from skysift.rare.binning import BINS, Grid
from skysift.rare.features import relative, smoothed, tempered
from skysift.spectra import Spectra

Array = NDArray[Any]  # single precision throughout

# The dwarf's chromosphere fills in H-alpha to H-epsilon and Ca II K (Å, vacuum).
_EMISSION = (6564.6, 4862.7, 4341.7, 4102.9, 3971.2, 3934.8)
_CALIBRATION_ERRORS = (0.15, 0.07, 0.04, 0.025, 0.015, 0.01, 0.007, 0.005)  # by Legendre order
_WHITE_DWARF_ERROR, _DWARF_ERROR = 0.005, 0.03  # per bin, as shares of each star's flux
_SHIFT = 0.25  # bins: either star may move by 140 km/s
_UNDECIDED = 9.0  # The difference in chi-square within which a second solution is given.
_DB_PENALTY = 4.0  # In chi-square: one white dwarf in eight or so is not a DA.


@dataclass(frozen=True)
class Fit:
    """The two stars that best explain a spectrum.

    Attributes
    ----------
    atmosphere
        DA (hydrogen) or DB (helium; featureless when cool).
    teff, logg
        Of the white dwarf, in K and log cm/s², with their errors.
    teff_other, logg_other
        The solution on the other side of the temperature at which the Balmer lines peak, if it
        fits nearly as well; else NaN.
    subtype
        Of the companion: 0 for M0, 9 for M9, -1 for K7, -2 for K5.
    flux_ratio
        The white dwarf's flux over the companion's at 5,700 Å.
    chi2
        Per bin, for the two stars.
    delta_chi2
        How much worse the best single white dwarf or single K or M dwarf fits.
    flux, white_dwarf, dwarf
        The binned spectrum and its two parts, in units of its mean.
    """

    atmosphere: str
    teff: float
    teff_err: float
    logg: float
    logg_err: float
    teff_other: float
    logg_other: float
    subtype: float
    flux_ratio: float
    chi2: float
    delta_chi2: float
    flux: Array
    white_dwarf: Array
    dwarf: Array


@dataclass(frozen=True)
class _Pairs:
    """Fits of every white dwarf (rows) with every dwarf (columns), and of each star alone."""

    chi2: Array
    white_scale: Array
    dwarf_scale: Array
    single_chi2: float


@dataclass(frozen=True, eq=False)
class Decomposer:
    """Fits spectra that are binned on the default `Grid`."""

    basis: Basis

    @cached_property
    def _stars(self) -> NDArray[np.void]:
        temperatures = np.geomspace(*TEFF_RANGE, 70)
        rows = [
            (kind, teff, logg)
            for kind, gravities in zip(ATMOSPHERES, (9, 2), strict=True)
            for teff in temperatures
            for logg in np.linspace(*LOGG_RANGE[kind], gravities)
        ]
        return np.array(rows, dtype=[("atmosphere", "U2"), ("teff", "f8"), ("logg", "f8")])

    @cached_property
    def _white(self) -> Array:
        groups = ((kind, self._stars[self._stars["atmosphere"] == kind]) for kind in ATMOSPHERES)
        flux = np.concatenate([self.basis.white_dwarf(k, g["teff"], g["logg"]) for k, g in groups])
        return np.asarray(flux / flux[:, RATIO_BINS].mean(axis=1, keepdims=True))

    @cached_property
    def _prior(self) -> Array:
        """As chi-square. The white dwarfs of known binaries crowd around log g = 8 and 17,000 K."""
        gravity = ((self._stars["logg"] - 7.95) / 0.6) ** 2
        temperature = (np.log(self._stars["teff"] / 17_000) / 0.6) ** 2
        helium = self._stars["atmosphere"] == "DB"
        return np.asarray(gravity + temperature + _DB_PENALTY * helium, dtype=np.float32)[:, None]

    @cached_property
    def _is_hot(self) -> NDArray[np.bool_]:
        """Which stars are past the peak of the Balmer lines, which moves up with gravity."""
        peak = 13_500 * 10 ** (0.1 * (self._stars["logg"] - 8))
        return np.asarray(self._stars["teff"] > peak)

    @cached_property
    def _subtypes(self) -> NDArray[np.float64]:
        return np.arange(SUBTYPES[0], SUBTYPES[-1] + 0.1, 0.5)

    @cached_property
    def _dwarfs(self) -> Array:
        flux = self.basis.dwarf(self._subtypes)
        return np.asarray(flux / flux[:, RATIO_BINS].mean(axis=1, keepdims=True))

    @cached_property
    def _calibration(self) -> Array:
        shapes = legendre.legvander(np.linspace(-1, 1, BINS), len(_CALIBRATION_ERRORS)).T[1:]
        return np.asarray(np.array(_CALIBRATION_ERRORS)[:, None] * shapes, dtype=np.float32)

    @cached_property
    def _clear(self) -> NDArray[np.bool_]:
        distance = np.abs(np.log(Grid().wavelength[:, None] / np.array(_EMISSION)))
        return np.asarray(distance.min(axis=1) > 0.0017)

    def fit(self, binned: Spectra) -> list[Fit]:
        """Fit each spectrum."""
        flux, ivar = relative(binned)
        smooth = np.abs(smoothed(flux, tempered(ivar)))
        return [self._fit_one(*row) for row in zip(flux, ivar, smooth, strict=True)]

    def _fit_one(self, flux: Array, ivar: Array, smooth: Array) -> Fit:
        usable = ivar * self._clear
        # Before the first fit, all that is known of either star is that it is part of the light.
        white = dwarf = smooth / 2
        trust = np.ones(BINS, dtype=np.float32)
        for _ in range(3):
            misfit = (_WHITE_DWARF_ERROR * white) ** 2 + (_DWARF_ERROR * dwarf) ** 2
            full_weight = usable / (1 + usable * misfit)
            weight = trust * full_weight
            modes = np.r_[
                self._calibration * (white + dwarf),
                self.basis.dwarf_scatter * dwarf,
                _SHIFT * np.gradient([white, dwarf], axis=1),
            ]
            # The inverse covariance is diag(weight) - projector.T @ projector (Woodbury).
            inner = np.eye(len(modes)) + (modes * weight).astype(np.float64) @ modes.T
            unmix = np.linalg.inv(np.linalg.cholesky(inner)).astype(np.float32)
            projector = unmix @ (modes * weight)
            pairs = self._fit_pairs(flux, weight, projector)
            row, column = np.unravel_index(np.argmin(pairs.chi2 + self._prior), pairs.chi2.shape)

            white = pairs.white_scale[row, column] * self._white[row]
            dwarf = pairs.dwarf_scale[row, column] * self._dwarfs[column]
            amounts = unmix.T @ (projector @ (flux - white - dwarf))
            orders = len(self._calibration)
            response = np.clip(1 + amounts[:orders] @ self._calibration, 0.2, 5)
            own_shape = np.clip(1 + amounts[orders:-2] @ self.basis.dwarf_scatter, 0.2, 5)
            residual = (flux - white - dwarf - amounts @ modes) ** 2 * full_weight
            white, dwarf = white * response, dwarf * response * own_shape
            # Spikes and emission lines lose weight as they would under heavy-tailed noise.
            typical = max(float(np.mean(np.minimum(residual, 25))), 1.0)
            trust = 1 / np.maximum(residual / (9 * typical), 1, dtype=np.float32)

        parts = (np.where(ivar > 0, flux, np.float32(np.nan)), white, dwarf)
        return self._summarise(pairs, int(np.count_nonzero(usable)), parts)

    def _fit_pairs(self, flux: Array, weight: Array, projector: Array) -> _Pairs:
        white, others = self._white, np.r_[self._dwarfs, flux[None]]
        weighted = others * weight - (others @ projector.T) @ projector
        products, own = white @ np.r_[weighted, projector].T, others @ weighted.T
        count = len(self._dwarfs)
        cross, white_flux = products[:, :count], products[:, count : count + 1]
        white_norm = (self._white_squared @ weight - np.sum(products[:, count + 1 :] ** 2, 1))[
            :, None
        ]
        dwarf_norm, dwarf_flux, total = np.diag(own)[:count], own[count, :count], own[count, count]

        tiny = np.float32(1e-12)
        white_norm, dwarf_norm = np.maximum(white_norm, tiny), np.maximum(dwarf_norm, tiny)
        lone_white, lone_dwarf = np.maximum(white_flux / white_norm, 0), np.maximum(dwarf_flux, 0)
        # Neither star may have negative light.
        reach = np.maximum(white_norm - cross**2 / dwarf_norm, 1e-6 * white_norm)
        white_scale = np.clip((white_flux - cross * (dwarf_flux / dwarf_norm)) / reach, 0, None)
        dwarf_scale = np.maximum((dwarf_flux - white_scale * cross) / dwarf_norm, 0)
        white_scale = np.where(dwarf_scale > 0, white_scale, lone_white)
        chi2 = total - white_scale * white_flux - dwarf_scale * dwarf_flux
        single = total - max((lone_white * white_flux).max(), (lone_dwarf**2 / dwarf_norm).max())
        return _Pairs(chi2, white_scale, dwarf_scale, float(single))

    @cached_property
    def _white_squared(self) -> Array:
        return self._white**2

    def _summarise(self, pairs: _Pairs, bins: int, parts: tuple[Array, Array, Array]) -> Fit:
        lowest = float(pairs.chi2.min())
        reduced = lowest / max(bins - 5, 1)
        # A poor fit means that the errors are too small, and widens the posterior to match.
        cost = (pairs.chi2 - lowest) / max(reduced, 1) + self._prior
        cost -= cost.min()
        posterior = np.exp(-0.5 * np.minimum(cost, 100))
        star_cost, star_weight = cost.min(axis=1), posterior.sum(axis=1)
        best = int(np.argmin(star_cost))
        atmosphere = str(self._stars["atmosphere"][best])
        alike = self._stars["atmosphere"] == atmosphere

        other = np.where(alike & (self._is_hot != self._is_hot[best]), star_cost, np.inf)
        rival = int(np.argmin(other))
        # Next to the peak, the two solutions are one.
        separation = abs(np.log(self._stars["teff"][rival] / self._stars["teff"][best]))
        has_rival = atmosphere == "DA" and other[rival] < _UNDECIDED and separation > 0.15
        chosen = alike & (self._is_hot == self._is_hot[best]) if has_rival else alike
        log_teff, log_teff_err = _moments(np.log(self._stars["teff"]), star_weight * chosen, 0.012)
        logg, logg_err = _moments(self._stars["logg"], star_weight * chosen, 0.07)
        white, dwarf = (float(part[RATIO_BINS].mean()) for part in parts[1:])
        return Fit(
            atmosphere,
            np.exp(log_teff),
            np.exp(log_teff) * log_teff_err,
            logg,
            logg_err,
            self._stars["teff"][rival] if has_rival else np.nan,
            self._stars["logg"][rival] if has_rival else np.nan,
            round(_moments(self._subtypes, posterior[chosen].sum(axis=0), 0)[0]),
            white / dwarf if dwarf > 0 else np.nan,
            reduced,
            max(pairs.single_chi2 - lowest, 0) / max(reduced, 1),
            *parts,
        )


def _moments(values: NDArray[np.float64], weights: Array, floor: float) -> tuple[float, float]:
    """Return a weighted mean, and the scatter about it with a `floor` for the grid's spacing."""
    shares = weights / weights.sum()
    mean = float(shares @ values)
    return mean, float(np.sqrt(shares @ (values - mean) ** 2 + floor**2))
