"""`XpSpectra`: Gaia BP/RP spectra, as coefficients or as sampled flux."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.core.errors import InputError
from skysift.spectra.batch import Rows

BP_COEFFICIENTS = {"dr3": 55, "dr4": 51}
RP_COEFFICIENTS = 55
SAMPLES = {"dr3": 343, "dr4": 685}
"""Length of the archive's sampled spectra, which run from 336 to 1,020 nm."""


def sampled_wavelength(release: str) -> NDArray[np.float64]:
    """Return the wavelengths (Å) of a release's sampled spectra."""
    return np.linspace(3360.0, 10200.0, SAMPLES[release])


def band_columns(release: str, band: str, *, sampled: bool) -> slice:
    """Return the coefficients, or the samples, that belong to ``bp``, ``rp`` or ``both``."""
    # The archive blends the photometers from 635 to 643 nm.
    blue_samples = int(np.searchsorted(sampled_wavelength(release), 6400.0))
    edge = blue_samples if sampled else BP_COEFFICIENTS[release]
    return {"bp": slice(edge), "rp": slice(edge, None), "both": slice(None)}[band]


@dataclass(frozen=True, eq=False)
class XpSpectra:
    """BP/RP spectra of one data release. Build them with `XpSpectra.from_arrays`.

    Attributes
    ----------
    values
        One row per source: the BP coefficients and then the RP ones, in the archive's units, or
        if `sampled` the flux in W/m²/nm. NaN where a photometer is missing.
    errors
        Standard errors of `values`. NaN where unknown.
    id
        The Gaia `source_id` as an integer, or a name.
    release
        ``dr3`` or ``dr4``.
    columns
        Anything else known per source, such as `label`.
    """

    values: NDArray[np.float32]
    errors: NDArray[np.float32]
    id: NDArray[Any]
    release: str = "dr3"
    sampled: bool = False
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def from_arrays(
        cls,
        values: ArrayLike,
        errors: ArrayLike | None = None,
        *,
        id: ArrayLike | None = None,
        release: str = "dr3",
        sampled: bool = False,
        columns: Mapping[str, NDArray[Any]] | None = None,
    ) -> Self:
        """Check the arrays against the release. A photometer that is all zeros is missing."""
        if release not in SAMPLES:
            raise InputError(f"unknown Gaia release {release!r}: use 'dr3' or 'dr4'")
        rows = _floats(values)
        n_bp = BP_COEFFICIENTS[release]
        width = SAMPLES[release] if sampled else n_bp + RP_COEFFICIENTS
        if rows.shape[1:] != (width,):
            raise InputError(
                f"Gaia {release.upper()} spectra have {width} "
                f"{'samples' if sampled else 'coefficients'} each, but these have the shape "
                f"{rows.shape}: check 'release' (DR3 has 55 + 55 coefficients, DR4 51 + 55)"
            )
        spread = np.full_like(rows, np.nan) if errors is None else _floats(errors)
        names = np.arange(len(rows)) if id is None else np.atleast_1d(id)
        if spread.shape != rows.shape or names.shape != rows.shape[:1]:
            raise InputError(
                f"spectra of shape {rows.shape} do not match errors of shape {spread.shape} "
                f"and ids of shape {names.shape}"
            )
        for band in [] if sampled else [rows[:, :n_bp], rows[:, n_bp:]]:
            band[~band.any(axis=1)] = np.nan
        spread[spread <= 0] = np.nan
        return cls(rows, spread, exact_ids(names), release, sampled, columns or {})

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        values, errors = self.values[rows], self.errors[rows]
        return replace(self, values=values, errors=errors, id=self.id[rows], columns=columns)

    def band(self, name: str) -> slice:
        """Return the columns of `values` that belong to ``bp`` or ``rp``."""
        return band_columns(self.release, name, sampled=self.sampled)

    @classmethod
    def concatenate(cls, batches: Sequence["XpSpectra"]) -> Self:
        """Join batches of one release and form, keeping the columns that all of them have."""
        first = batches[0]
        if len({(batch.release, batch.sampled) for batch in batches}) > 1:
            raise InputError(
                "the BP/RP spectra mix data releases, or continuous with sampled: give one kind"
            )
        shared = [name for name in first.columns if all(name in b.columns for b in batches)]
        return cls(
            np.concatenate([batch.values for batch in batches]),
            np.concatenate([batch.errors for batch in batches]),
            np.concatenate([batch.id for batch in batches]),
            first.release,
            first.sampled,
            {name: np.concatenate([batch.columns[name] for batch in batches]) for name in shared},
        )


def exact_ids(names: NDArray[Any]) -> NDArray[Any]:
    """Return ids as integers or text, refusing those that floating point has rounded."""
    if names.dtype.kind == "S":
        return np.char.decode(names, "utf-8", "replace")
    if names.dtype.kind not in "iuf":
        return names.astype(np.str_)
    if names.dtype.kind == "f":
        if not np.all(np.abs(names) < 2.0 ** (np.finfo(names.dtype).nmant + 1)):
            raise InputError(
                "the ids are missing or were rounded by being stored as floating-point numbers: "
                "save them again as integers or text"
            )
        if np.any(names % 1):
            return names.astype(np.str_)
    return names.astype(np.int64)


def _floats(values: ArrayLike) -> NDArray[np.float32]:
    array = np.asanyarray(values)
    if array.dtype.kind not in "fiu":
        raise InputError(f"BP/RP spectra must hold numbers, not values of type {array.dtype}")
    with np.errstate(over="ignore", invalid="ignore"):
        rows = np.atleast_2d(np.ma.filled(array.astype(np.float32, order="C"), np.nan))
    rows[np.isinf(rows)] = np.nan
    return np.asarray(rows)
