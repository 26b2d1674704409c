"""`Spectra`: many spectra on one wavelength grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.core import limits
from skysift.core.errors import InputError
from skysift.spectra.wavelengths import air_to_vacuum, pixel_edges

Rows = slice | Sequence[int] | NDArray[np.integer[Any]] | NDArray[np.bool_]

_PLACEHOLDERS = (-999.0, -9999.0, -99999.0)


@dataclass(frozen=True, eq=False)
class Spectra:
    """Spectra that share a wavelength grid. Build one with `Spectra.from_arrays`.

    Attributes
    ----------
    wavelength
        Å in vacuum, strictly increasing; shaped (pixels,).
    flux
        Flux per unit wavelength, in any unit; shaped (spectra, pixels). NaN where missing or bad.
    ivar
        Inverse variance of `flux`, 0 exactly where that is NaN. None if no errors were given.
    id
        The name of each spectrum.
    resolution
        λ/FWHM at each pixel, or None if unknown.
    columns
        Anything else known per spectrum: `object_id`, `ra`, `dec` (degrees), labels.
    """

    wavelength: NDArray[np.float64]
    flux: NDArray[np.float32]
    ivar: NDArray[np.float32] | None
    id: NDArray[np.str_]
    resolution: NDArray[np.float64] | None = None
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def from_arrays(
        cls,
        wavelength: ArrayLike,
        flux: ArrayLike,
        ivar: ArrayLike | None = None,
        *,
        id: ArrayLike | None = None,
        medium: str = "vacuum",
        resolution: ArrayLike | None = None,
        columns: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Check one spectrum or many, and bring them to the conventions above.

        `wavelength` is in Å, in any order, in `medium` ("air" or "vacuum"). A pixel is bad if it
        is masked, not finite or a placeholder such as -9999, or if its `ivar` is not positive.
        A spectrum whose flux is near the limits of single precision (in erg/s/cm²/Å, say) is
        multiplied by a power of ten.
        """
        grid = _numbers(wavelength, "wavelength").astype(np.float64).squeeze()
        values = without_placeholders(np.atleast_2d(_numbers(flux, "flux")))
        weights = None if ivar is None else np.atleast_2d(_numbers(ivar, "ivar"))
        _check_shapes(grid, values, weights)
        sharpness = None if resolution is None else _resolution(resolution, grid)

        order = _increasing(grid)
        grid = grid[order]
        if medium not in ("air", "vacuum"):
            raise InputError(f"the medium is {medium!r}: it must be 'air' or 'vacuum'")
        values, weights = _clean(values[:, order], None if weights is None else weights[:, order])

        names = np.arange(len(values)) if id is None else id
        extra = {
            name: _per_spectrum(column, name, len(values))
            for name, column in (columns or {}).items()
        }
        return cls(
            air_to_vacuum(grid) if medium == "air" else grid,
            values,
            weights,
            _per_spectrum(names, "id", len(values)).astype(np.str_),
            None if sharpness is None else sharpness[order],
            extra,
        )

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: int | Rows) -> Self:
        """The chosen spectra, as a batch."""
        chosen: Rows = [rows] if isinstance(rows, int | np.integer) else rows
        return replace(
            self,
            flux=self.flux[chosen],
            ivar=None if self.ivar is None else self.ivar[chosen],
            id=self.id[chosen],
            columns={name: column[chosen] for name, column in self.columns.items()},
        )

    def __repr__(self) -> str:
        first, last = self.wavelength[[0, -1]]
        return f"<{len(self)} spectra of {len(self.wavelength)} pixels, {first:.0f}-{last:.0f} Å>"

    def coverage(self, first: float, last: float) -> NDArray[np.float64]:
        """The share of the range `first` to `last` (Å) in which each spectrum has good pixels."""
        lower, upper = pixel_edges(self.wavelength)
        overlap = np.clip(np.minimum(upper, last) - np.maximum(lower, first), 0, None)
        inside = slice(np.searchsorted(upper, first), np.searchsorted(lower, last))
        good = np.isfinite(self.flux[:, inside]).astype(np.float32)
        return np.asarray(good @ overlap[inside].astype(np.float32), np.float64) / (last - first)

    @classmethod
    def concatenate(cls, batches: Sequence["Spectra"]) -> Self:
        """Join batches that have the same grid, as they do after `resample`.

        The result has errors if all batches do, and a resolution if all agree on it.
        A column that some batches lack is filled with NaN or empty text.
        """
        first = batches[0]
        if not all(np.array_equal(batch.wavelength, first.wavelength) for batch in batches):
            raise ValueError("only spectra on the same wavelength grid can be joined")
        ivars = [batch.ivar for batch in batches if batch.ivar is not None]
        agreed = all(np.array_equal(batch.resolution, first.resolution) for batch in batches)  # type: ignore[arg-type]
        return cls(
            first.wavelength,
            np.concatenate([batch.flux for batch in batches]),
            np.concatenate(ivars) if len(ivars) == len(batches) else None,
            np.concatenate([batch.id for batch in batches]),
            first.resolution if agreed else None,
            join_columns(batches),
        )


def join_columns(batches: Sequence[Spectra]) -> dict[str, NDArray[Any]]:
    """The columns of several batches end to end, with NaN or empty text where one lacks them."""
    joined = {}
    for name in dict.fromkeys(name for batch in batches for name in batch.columns):
        is_text = any(b.columns[name].dtype.kind == "U" for b in batches if name in b.columns)
        blank = "" if is_text else np.nan
        parts = [
            batch.columns[name] if name in batch.columns else np.full(len(batch), blank)
            for batch in batches
        ]
        joined[name] = np.concatenate(
            [part.astype(np.str_) for part in parts] if is_text else parts
        )
    return joined


def without_placeholders(flux: NDArray[Any]) -> NDArray[Any]:
    """NaN in place of -999, -9999 and -99999. They can be told only before flux is rescaled."""
    if not np.any(flux <= max(_PLACEHOLDERS)):
        return flux
    blanked = flux.astype(np.float64)
    blanked[np.isin(np.asarray(flux), _PLACEHOLDERS)] = np.nan
    return blanked


def _numbers(values: ArrayLike, name: str) -> NDArray[Any]:
    array = np.asanyarray(values)
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold numbers, not values of type {array.dtype}")
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(np.float64), np.nan)
    return np.asarray(array)


def _check_shapes(grid: NDArray[Any], flux: NDArray[Any], ivar: NDArray[Any] | None) -> None:
    if grid.ndim > 1:
        raise InputError(
            f"wavelength has the shape {grid.shape}: resample the spectra to one shared grid"
        )
    limits.PIXELS.check(grid.size)
    if flux.ndim != 2 or flux.shape[1] != grid.size:
        raise InputError(
            f"flux has the shape {flux.shape}, but {grid.size} wavelengths call for "
            f"(spectra, {grid.size})"
        )
    if ivar is not None and ivar.shape != flux.shape:
        raise InputError(f"ivar has the shape {ivar.shape}, but flux has {flux.shape}")


def _resolution(resolution: ArrayLike, grid: NDArray[np.float64]) -> NDArray[np.float64]:
    values = _numbers(resolution, "resolution").astype(np.float64).ravel()
    if values.size not in (1, grid.size) or not np.all((values > 0) & np.isfinite(values)):
        raise InputError("resolution must be one positive number (λ/Δλ), or one for each pixel")
    return np.broadcast_to(values, grid.size)


def _increasing(grid: NDArray[np.float64]) -> slice | NDArray[np.intp]:
    """Select the pixels that have a wavelength, in increasing order."""
    if grid.size > 1 and grid[0] > 0 and grid[-1] < np.inf and np.all(grid[1:] > grid[:-1]):
        return slice(None)
    usable = np.flatnonzero(np.isfinite(grid) & (grid > 0))
    distinct, first = np.unique(grid.ravel()[usable], return_index=True)
    if len(distinct) < 2:
        raise InputError("a spectrum needs at least two different, positive wavelengths")
    if len(distinct) < 0.75 * len(usable):
        raise InputError(
            "the wavelengths repeat, so this is several spectra, or one whose wavelengths were "
            "rounded: give each spectrum its own file, or its own row in a bundle"
        )
    return usable[first]


def _clean(
    flux: NDArray[Any], ivar: NDArray[Any] | None
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    with np.errstate(all="ignore"):
        sample = np.abs(flux[:, :: max(1, flux.shape[1] // 64)], dtype=np.float64)
        exponents = np.log10(sample)
        known = np.isfinite(exponents)
        level = np.round(np.sum(exponents, axis=1, where=known) / np.maximum(known.sum(axis=1), 1))
        if np.any(np.abs(level) > 9):
            unit = 10 ** np.where(np.abs(level) > 9, level, 0)[:, None]
            flux, ivar = flux / unit, None if ivar is None else ivar * unit**2
        values = np.array(flux, dtype=np.float32, order="C")
        weights = None if ivar is None else np.array(ivar, dtype=np.float32, order="C")
    good = np.isfinite(values)
    if weights is not None:
        good &= (weights > 0) & (weights < np.inf)
        np.copyto(weights, 0, where=~good)
    np.copyto(values, np.nan, where=~good)
    return values, weights


def _per_spectrum(values: ArrayLike, name: str, count: int) -> NDArray[Any]:
    column = np.atleast_1d(values)
    if column.shape != (count,):
        raise InputError(f"{name} has the shape {column.shape}, but there are {count} spectra")
    if column.dtype.kind == "S":
        return np.char.decode(column, "utf-8", "replace")
    return column.astype(column.dtype.newbyteorder("="), copy=False)
