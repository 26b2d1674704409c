"""The two kinds of input, optical and Gaia BP/RP, and how each becomes a model's features."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.rare import binning
from skysift.rare.binning import Grid
from skysift.rare.features import optical_features, unit_flux
from skysift.rare.reading import AnySpectra
from skysift.spectra import Spectra
from skysift.spectra.xp import XpSpectra, sampled_wavelength


@dataclass(frozen=True)
class Optical:
    """Flux by wavelength, binned on `grid`.

    With `plain`, the features are the paper's. With `normalised`, the model learnt from spectra
    whose continuum was divided out, so such spectra are not flagged.
    """

    grid: Grid
    plain: bool = False
    normalised: bool = False

    def prepare(self, batches: Sequence[AnySpectra]) -> Spectra:
        """Bring any batches to the one form from which features are made."""
        optical = [batch for batch in batches if isinstance(batch, Spectra)]
        if len(optical) < len(batches):
            raise InputError(
                "these are Gaia BP/RP spectra, and the model is for optical ones: "
                "make one for them with 'skysift rare train'"
            )
        return self.grid.bin(optical)

    def features(self, spectra: Any) -> NDArray[np.float32]:
        """Return one row of features for each prepared spectrum."""
        return unit_flux(spectra) if self.plain else optical_features(spectra)

    def flags(self, spectra: Any) -> NDArray[np.str_]:
        """Return why each spectrum cannot be judged with confidence, or empty text."""
        flag = binning.flags(spectra)
        if self.normalised:
            return flag
        return np.where((flag == "") & binning.lacks_continuum(spectra), "no_continuum", flag)

    def snr(self, spectra: Any) -> NDArray[np.float32]:
        """Return the median S/N per pixel."""
        return binning.pixel_snr(spectra)

    def curves(self, spectra: Any) -> tuple[NDArray[np.float64] | None, NDArray[np.float32]]:
        """Return the wavelengths (Å) and the values to draw."""
        return spectra.wavelength, spectra.flux

    def describe(self) -> dict[str, Any]:
        """Return the preprocessing, for a model file."""
        return {"input": "optical", **asdict(self)}


@dataclass(frozen=True)
class Gaia:
    """BP/RP spectra of unit length, each value less its `centre` and over its `spread`.

    Their errors are never used: whether a catalogue kept them says nothing about a star.
    """

    release: str
    sampled: bool
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def fitted_to(cls, spectra: XpSpectra) -> Self:
        """Measure the centres and spreads on training spectra."""
        unit = _unit_length(spectra)
        if np.isnan(unit).all():
            raise InputError("no source has both BP and RP: train on sources that do")
        centre = np.nanmedian(unit, axis=0)
        spread = 1.48 * np.nanmedian(np.abs(unit - centre), axis=0) + 1e-9
        return cls(spectra.release, spectra.sampled, tuple(centre.tolist()), tuple(spread.tolist()))

    def prepare(self, batches: Sequence[AnySpectra]) -> XpSpectra:
        """Join batches, refusing any in another form than the model's."""
        form = (self.release, self.sampled)
        usable = [b for b in batches if isinstance(b, XpSpectra) and (b.release, b.sampled) == form]
        if len(usable) < len(batches):
            kind = "sampled BP/RP spectra" if self.sampled else "BP/RP coefficients"
            raise InputError(
                f"the model is for Gaia {self.release.upper()} {kind}, and these are not: "
                "give those, or train a model on spectra like these"
            )
        return XpSpectra.concatenate(usable)

    def features(self, spectra: Any) -> NDArray[np.float32]:
        """Return one row of features for each prepared spectrum."""
        spread = np.array(self.spread)
        scores = np.nan_to_num((_unit_length(spectra) - self.centre) / spread)
        # High orders are mostly noise, so they count for less than the ones that shape a spectrum.
        weight = np.sqrt(spread / spread.mean())
        return np.asarray(2 * np.arcsinh(scores / 2) * weight, dtype=np.float32)

    def flags(self, spectra: Any) -> NDArray[np.str_]:
        """Return why each spectrum cannot be judged with confidence, or empty text."""
        no_blue, no_red = (
            np.isnan(spectra.values[:, spectra.band(band)]).any(axis=1) for band in ("bp", "rp")
        )
        return np.select(
            [no_blue & no_red, no_blue, no_red], ["no_coverage", "no_blue", "no_red"], ""
        )

    def snr(self, spectra: Any) -> NDArray[np.float32]:
        """Return the length of each spectrum over that of its errors; NaN without them."""
        lengths = [
            np.linalg.norm(x.astype(float), axis=1) for x in (spectra.values, spectra.errors)
        ]
        return np.asarray(lengths[0] / lengths[1], dtype=np.float32)

    def curves(self, spectra: Any) -> tuple[NDArray[np.float64] | None, NDArray[np.float32]]:
        """Return the wavelengths (Å), None for coefficients, and the values to draw."""
        return sampled_wavelength(self.release) if self.sampled else None, spectra.values

    def describe(self) -> dict[str, Any]:
        """Return the preprocessing, for a model file."""
        return {"input": "gaia", **asdict(self)}


Encoder: TypeAlias = Optical | Gaia


def encoder_from(described: Mapping[str, Any]) -> Encoder:
    """Rebuild an encoder from its `describe`."""
    if described["input"] == "optical":
        options = {key: value for key, value in described.items() if key not in ("input", "grid")}
        return Optical(Grid(**described["grid"]), **options)
    centre, spread = tuple(described["centre"]), tuple(described["spread"])
    return Gaia(described["release"], described["sampled"], centre, spread)


def _unit_length(spectra: XpSpectra) -> NDArray[np.float64]:
    values = spectra.values.astype(np.float64)
    return np.asarray(values / np.linalg.norm(values, axis=1, keepdims=True))
