"""What a map takes as input, and how each kind of input is brought to those columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.feature_table import FeatureTable
from skysift.atlas.reading import Raw
from skysift.atlas.sample import Sample, as_labels, hash_names
from skysift.atlas.search import Floats
from skysift.core.errors import InputError
from skysift.spectra import Spectra, finite_median, to_grid
from skysift.spectra.xp import XpSpectra, band_columns, sampled_wavelength
from skysift.spectra.xp_calibration import (
    PSEUDO_WAVELENGTH,
    calibrate,
    flux_matrix,
    photometer_matrix,
)

BANDS = ("both", "bp", "rp")
MAX_BINS = 512


@dataclass(frozen=True)
class View:
    """How to draw sources: normalised values × `matrix` is a curve over `x`."""

    x: NDArray[np.float64]
    matrix: Floats
    x_label: str


@dataclass(frozen=True)
class Domain:
    """The columns that a map was trained on.

    Attributes
    ----------
    kind
        For BP/RP, ``coefficients``, ``calibrated`` flux, or one ``photometer``'s own spectrum.
        Otherwise ``spectra`` or ``table``.
    release, band
        For BP/RP.
    bins
        For other spectra: the first and last wavelength (Å) of logarithmic bins, and their number.
    names
        For a table, its columns.
    """

    kind: str
    release: str = ""
    band: str = "both"
    bins: tuple[float, ...] = ()
    names: tuple[str, ...] = ()

    @classmethod
    def suiting(cls, examples: Sequence[Raw], representation: str | None, band: str) -> Self:
        """Return the domain of the commonest kind among some of the input."""
        if band not in BANDS:
            raise InputError(f"unknown band {band!r}: use bp, rp or both")
        counts: Counter[str] = Counter()
        for raw in examples:
            counts[_describe(raw)] += len(raw)
        alike = [raw for raw in examples if _describe(raw) == counts.most_common(1)[0][0]]
        first = alike[0]
        is_continuous = isinstance(first, XpSpectra) and not first.sampled
        if representation == "coefficients" and not is_continuous:
            raise InputError(f"{_describe(first)} have no coefficients: use flux or pca")
        if isinstance(first, XpSpectra):
            kind = "photometer" if is_continuous and band != "both" else "calibrated"
            if is_continuous and (representation or "pca").startswith(("pca", "coefficients")):
                kind = "coefficients"
            return cls(kind, first.release, band)
        if band != "both":
            raise InputError(f"{_describe(first)} have no BP or RP: leave out the band")
        if isinstance(first, FeatureTable):
            return cls("table", names=tuple(sorted(first.names)))
        return cls("spectra", bins=_common_bins([raw for raw in alike if isinstance(raw, Spectra)]))

    @classmethod
    def from_settings(cls, settings: dict[str, Any]) -> Self:
        """Return the reverse of `dataclasses.asdict`, after a trip through JSON."""
        stored = cls(**settings)
        return replace(stored, bins=tuple(stored.bins), names=tuple(stored.names))

    def __str__(self) -> str:
        if self.kind == "table":
            shown = self.names if len(self.names) <= 20 else (*self.names[:20], "...")
            return f"a table of {len(self.names)} features ({', '.join(shown)})"
        if self.kind == "spectra":
            return f"spectra from {self.bins[0]:,.0f} to {self.bins[1]:,.0f} Å"
        band = "BP/RP" if self.band == "both" else self.band.upper()
        form = "calibrated flux" if self.kind == "calibrated" else "coefficients"
        return f"Gaia {self.release.upper()} {band} {form}"

    def take(self, raw: Raw) -> Sample:
        """Return sources in this domain's columns. Input that the map is not for is refused."""
        if isinstance(raw, XpSpectra) and self._takes(raw):
            values, errors = self._from_xp(raw)
        elif isinstance(raw, Spectra) and self.kind == "spectra":
            values, errors = self._from_spectra(raw)
        elif isinstance(raw, FeatureTable) and self.kind == "table":
            values, errors = self._from_table(raw)
        else:
            raise InputError(
                f"the map is of {self}, but these are {_describe(raw)}: "
                "give data of the map's kind, or train a map on these"
            )
        if self.kind != "table" and (dark := ~(np.abs(values) > 0).any(axis=1)).any():
            values = np.where(np.reshape(dark, (-1, 1)), np.float32(np.nan), values)
        label = raw.columns.get("label")
        labels = np.full(len(raw), "") if label is None else as_labels(label)
        star = hash_names(raw.id)
        if (objects := raw.columns.get("object_id")) is not None:
            star = np.where(objects.astype(np.str_) == "", star, hash_names(objects))
        return Sample(raw.id, values, errors, labels, star)

    def view(self, points: int) -> View:
        """Return a way to draw this domain's sources with at most so many points."""
        x_label = "Wavelength (nm)"
        if self.kind == "table":
            count = len(self.names)
            return View(np.arange(count, dtype=float), np.eye(count, dtype=np.float32), "Feature")
        if self.kind == "spectra":
            x = self._wavelength / 10
            matrix = np.eye(len(x))
        elif self.band != "both" and self.kind != "calibrated":
            x, x_label = PSEUDO_WAVELENGTH, f"{self.band.upper()} pseudo-wavelength (pixels)"
            is_flux = self.kind == "photometer"
            matrix = np.eye(len(x)) if is_flux else photometer_matrix(self.release, self.band)
        else:
            columns = band_columns(self.release, self.band, sampled=True)
            x = sampled_wavelength(self.release)[columns] / 10
            matrix = np.eye(len(x)) if self.kind == "calibrated" else flux_matrix(self.release)
        groups = np.array_split(np.arange(len(x)), min(points, len(x)))
        binned = np.column_stack([matrix[:, group].mean(axis=1) for group in groups])
        centres = np.array([x[group].mean() for group in groups])
        return View(centres, (binned / np.abs(binned).max()).astype(np.float32), x_label)

    @property
    def _wavelength(self) -> NDArray[np.float64]:
        first, last, count = self.bins
        return np.geomspace(first, last, int(count))

    def _takes(self, spectra: XpSpectra) -> bool:
        return spectra.release == self.release and (
            self.kind == "calibrated" or not spectra.sampled
        )

    def _from_xp(self, spectra: XpSpectra) -> tuple[Floats, Floats]:
        if self.kind == "calibrated":
            spectra = calibrate(spectra)
        columns = band_columns(self.release, self.band, sampled=spectra.sampled)
        values, errors = spectra.values[:, columns], spectra.errors[:, columns]
        if self.kind == "photometer":
            matrix = photometer_matrix(self.release, self.band).astype(np.float32)
            return values @ matrix, np.sqrt(errors**2 @ matrix**2)
        return values, errors

    def _from_spectra(self, spectra: Spectra) -> tuple[Floats, Floats]:
        binned = to_grid([spectra], self._wavelength)
        assert binned.ivar is not None
        errors = np.where(binned.ivar > 0, binned.ivar, np.float32(np.nan)) ** np.float32(-0.5)
        # One wild bin at the end of a detector would otherwise set the spectrum's scale.
        wild = (errors > 8 * finite_median(errors)[:, None]) & (3 * errors > np.abs(binned.flux))
        return np.where(wild, np.float32(np.nan), binned.flux), errors

    def _from_table(self, table: FeatureTable) -> tuple[Floats, Floats]:
        position = {name: number for number, name in enumerate(table.names)}
        if absent := [name for name in self.names if name not in position]:
            raise InputError(
                f"the table lacks {len(absent)} of the map's {len(self.names)} features, such as "
                f"{absent[0]!r}: add them, or train a map on this table"
            )
        if "col1" in position and len(position) != len(self.names):
            raise InputError(
                f"the map has {len(self.names)} unnamed features, and this table {len(position)}"
            )
        columns = [position[name] for name in self.names]
        with np.errstate(over="ignore"):
            values, errors = (
                np.take(part, columns, axis=1).astype(np.float32)
                for part in (table.values, table.errors)
            )
        values[np.isinf(values)] = np.nan
        return values, errors


def _describe(raw: Raw) -> str:
    if isinstance(raw, XpSpectra):
        return f"Gaia {raw.release.upper()} {'sampled' if raw.sampled else 'continuous'} spectra"
    return "spectra by wavelength" if isinstance(raw, Spectra) else "rows of features"


def _common_bins(batches: Sequence[Spectra]) -> tuple[float, ...]:
    """Return the range that most spectra cover, in bins no finer than its pixels."""
    firsts, lasts, pixels = [], [], []
    for batch in batches:
        good = np.isfinite(batch.flux)
        good = good[good.sum(axis=1) > 1]
        firsts.append(batch.wavelength[good.argmax(axis=1)])
        lasts.append(batch.wavelength[::-1][good[:, ::-1].argmax(axis=1)])
        pixels.append(good.sum(axis=1))
    if not any(map(len, pixels)):
        raise InputError("the spectra hold no good pixels: check their flux and ivar")
    first, last, count = (
        float(np.quantile(np.concatenate(values), share))
        for values, share in ((firsts, 0.75), (lasts, 0.25), (pixels, 0.5))
    )
    if first >= last:
        raise InputError("the spectra share no range of wavelengths: give each kind its own map")
    return first, last, min(int(count), MAX_BINS)
