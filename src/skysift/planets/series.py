"""One star's radial velocities: cleaned, in one order, and checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.core import limits
from skysift.core.errors import InputError

Floats = NDArray[np.float64]

MIN_POINTS = 5  # one more than a sinusoid and a zero point take
MAX_SPAN_DAYS = 200 * 365.25
SPEED_OF_LIGHT = 299_792_458.0  # m/s
UNNAMED_INSTRUMENT = "unnamed"

# Beyond this share of rows, bad error bars mean a wrong column and not a few failed exposures.
_MAX_SHARE_OF_BAD_ERRORS = 0.25
_SMALLEST_ERROR = 1e-9  # m/s; its inverse square is still a usable weight
_SIGNED_INDICES = frozenset({"bis", "crx", "dlw"})
_NINES = np.array([99.0, 99.9, 99.99, 99.999, 999.0, 999.9, 999.99, 999.999, 9999.0, 9999.9])


@dataclass(frozen=True, eq=False)
class Series:
    """The radial velocities of one star. Build one with `from_arrays`.

    Attributes
    ----------
    star
        The star's name.
    time
        Days, sorted. Full Julian dates unless `time_offset` is None.
    rv, rv_err
        Velocities and their errors, in m/s.
    instrument
        For each point, its position in `instruments`.
    instruments
        One name for each zero point, sorted.
    indices
        Activity indices (``s_index``, ``log_rhk``, ``halpha``, ``fwhm``, ``bis``, ...), NaN where
        missing, on the scale of their source.
    stellar_mass
        Solar masses, if the source gives it.
    notes
        What was read, assumed and dropped.
    time_offset
        Days added to the source's times to make Julian dates; None if their origin is unknown.
    source
        The file that the velocities came from.
    labels
        The instruments as the source labels them, before any was split at an upgrade.
    """

    star: str
    time: Floats
    rv: Floats
    rv_err: Floats
    instrument: NDArray[np.int64]
    instruments: tuple[str, ...]
    indices: dict[str, Floats] = field(default_factory=dict)
    stellar_mass: float | None = None
    notes: tuple[str, ...] = ()
    time_offset: float | None = None
    source: str = ""
    labels: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.time)

    @property
    def span(self) -> float:
        """Days from the first point to the last."""
        return float(self.time[-1] - self.time[0])

    @classmethod
    def from_arrays(
        cls,
        time: ArrayLike,
        rv: ArrayLike,
        rv_err: ArrayLike,
        *,
        instrument: ArrayLike | None = None,
        indices: Mapping[str, ArrayLike] | None = None,
        star: str = "star",
        stellar_mass: float | None = None,
        notes: Sequence[str] = (),
        time_offset: float | None = None,
        source: str = "",
        partial: bool = False,
    ) -> Series:
        """Drop the unusable rows, sort the others, and check that they can be searched.

        Parameters
        ----------
        time
            Days, a `Quantity` or a `Time`.
        rv, rv_err
            m/s, or a `Quantity`. One error may stand for all.
        instrument
            A label for each point, or one for all.
        time_offset
            What has already been added to `time`. Full Julian dates are recognised without it.
        partial
            These are only some of the star's points, so they may be few.

        Raises
        ------
        InputError
            If no search is possible. The message gives the cause and the remedy.

        Examples
        --------
        >>> series = Series.from_arrays([5, 1, 2, 3, 4, 6], [2, 0, 1, 3, 1, float("nan")], 1.0)
        >>> len(series), series.notes
        (5, ('dropped 1 of 6 rows: no time, velocity or error',))
        """
        days = plain_numbers(time, "times", "d")
        if days.ndim != 1:
            raise InputError(f"times have shape {days.shape}; give one time for each velocity")
        limits.SERIES_POINTS.check(len(days))
        velocity = _one_per_time(plain_numbers(rv, "velocities", "m/s"), "velocities", days)
        error = _one_per_time(plain_numbers(rv_err, "errors", "m/s"), "errors", days)
        label = _one_per_time(_labels(instrument), "instruments", days)

        rows, dropped = _usable_rows(days, velocity, error)
        rows = rows[np.lexsort((label[rows], error[rows], velocity[rows], days[rows]))]
        names, codes = np.unique(label[rows], return_inverse=True)
        instruments = tuple(str(name) for name in names)
        activity = {
            name: _without_sentinels(
                name, _one_per_time(plain_numbers(values, name), name, days)[rows]
            )
            for name, values in sorted((indices or {}).items())
        }
        if time_offset is None and 2_400_000 < days[rows[0]] < 2_500_000:
            time_offset = 0.0
        series = cls(
            star=star,
            time=days[rows],
            rv=velocity[rows],
            rv_err=error[rows],
            instrument=codes.astype(np.int64),
            instruments=instruments,
            indices={name: values for name, values in activity.items() if _varies(values)},
            stellar_mass=stellar_mass,
            notes=(*notes, *dropped),
            time_offset=time_offset,
            source=source,
            labels=instruments,
        )
        if not partial:
            _check_searchable(series)
        return series


def plain_numbers(values: Any, what: str, unit: str | None = None) -> Floats:
    """Return bare numbers in `unit`, NaN where masked. Duck typing spares importing Astropy."""
    try:
        if hasattr(values, "jd"):
            values = values.jd
        elif np.asarray(values).dtype.kind == "M":
            values = (np.asarray(values) - np.datetime64(0, "s")) / np.timedelta64(1, "D")
            values = values + 2440587.5
        own_unit = getattr(values, "unit", None)
        scale = own_unit.to(unit) if unit and own_unit is not None else 1.0
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} cannot be used as numbers: {error}") from error
    mask = getattr(values, "mask", None)
    if isinstance(mask, np.ndarray):
        numbers[mask] = np.nan
    return np.asarray(numbers * scale)


def _labels(instrument: ArrayLike | None) -> NDArray[np.str_]:
    labels = np.asarray("" if instrument is None else instrument).astype(str)
    return np.where(labels == "", UNNAMED_INSTRUMENT, labels)


def _one_per_time(values: NDArray[Any], what: str, time: Floats) -> NDArray[Any]:
    if values.ndim == 0:
        return np.full(time.shape, values)
    if values.shape != time.shape:
        raise InputError(f"{len(time)} times but {values.size} {what}; give one for each time")
    return values


def _usable_rows(time: Floats, rv: Floats, rv_err: Floats) -> tuple[NDArray[np.intp], list[str]]:
    """Return the rows to keep, and a note for each reason to drop others."""
    complete = np.isfinite(time) & (np.abs(rv) < SPEED_OF_LIGHT) & (np.abs(rv_err) < SPEED_OF_LIGHT)
    rows = np.flatnonzero(complete & (rv_err > _SMALLEST_ERROR))
    n_complete = int(complete.sum())
    n_bad_errors = n_complete - len(rows)
    if n_complete == 0:
        raise InputError(
            f"no usable rows among {len(time)}; each needs a time, a velocity and an error"
        )
    if n_bad_errors > _MAX_SHARE_OF_BAD_ERRORS * n_complete:
        raise InputError(
            f"{n_bad_errors} of {n_complete} errors are zero or negative; give each velocity "
            "a positive error, or name the right column with --columns"
        )
    reasons = {
        "no time, velocity or error": len(time) - n_complete,
        "zero or negative error": n_bad_errors,
    }
    return rows, [f"dropped {n} of {len(time)} rows: {why}" for why, n in reasons.items() if n]


def _without_sentinels(name: str, values: Floats) -> Floats:
    """Turn into NaN the numbers that pipelines write for "not measured"."""
    missing = ~(np.abs(values) < 99_998)
    if name == "log_rhk":
        missing |= (values > -2) | (values < -8)
    else:
        missing |= (np.abs(values)[:, None] == _NINES).any(axis=1)
        # A sentinel of 0 or -1 stands apart; in an index centred on zero it is a measurement.
        suspect = (values == 0) | (values == -1)
        if name not in _SIGNED_INDICES and suspect.any():
            others = values[~(missing | suspect)]
            if (others < 0).sum() <= 0.1 * len(others):
                missing |= suspect
    return np.where(missing, np.nan, values)


def _varies(values: Floats) -> bool:
    return bool(np.fmax.reduce(values) > np.fmin.reduce(values))


def _check_searchable(series: Series) -> None:
    if len(series) < MIN_POINTS:
        raise InputError(
            f"too few points: {len(series)} usable, and a search needs {MIN_POINTS} or more; "
            "add measurements, or join this star's files with --combine"
        )
    if series.span == 0:
        raise InputError("all times are the same; name the column of times with --columns")
    if series.span > MAX_SPAN_DAYS:
        raise InputError(
            f"the times run from {series.time[0]:.10g} to {series.time[-1]:.10g}, over 200 years; "
            "give them all in days from one origin"
        )
    zero_points = np.empty(len(series.instruments))
    zero_points[series.instrument] = series.rv
    if (series.rv == zero_points[series.instrument]).all():
        raise InputError(
            "the velocities are constant within each instrument, so there is nothing to search; "
            "name the right columns with --columns"
        )
