"""Bring velocities and their errors to m/s, inferring the unit where a file states none."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.planets.read.names import METRES_PER_SECOND
from skysift.planets.series import Floats

# Limits of the real world, which tell the units apart.
_BEST_ERROR = 0.02  # m/s: no measurement is better, even a day's mean of the Sun
_USUAL_ERROR = 0.1  # m/s: nearly every measurement of a star is worse
_WORST_ERROR = 1.0  # km/s: with worse measurements, nobody looks for planets
_QUIETEST_STAR = 0.5  # m/s of scatter
_FASTEST_STAR = 1000.0  # km/s
_FASTEST_DISC_STAR = 150.0  # km/s
_NARROWEST_LINE = 1000.0  # m/s of FWHM

_SENTINELS = np.array([999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 999999, 9999999])


@dataclass(frozen=True)
class Evidence:
    """What a file says about its unit.

    Attributes
    ----------
    rv, rv_err
        The unit stated for each.
    hint
        A unit in the file's name.
    fwhm
        The typical width of the lines, in the file's numbers.
    has_indices
        Whether there are columns of activity indices, which come with precise velocities.
    """

    rv: str | None
    rv_err: str | None
    hint: str | None
    fwhm: float
    has_indices: bool


@dataclass(frozen=True)
class _Scale:
    """Typical sizes in a set of measurements, in the file's numbers."""

    level: float
    scatter: float
    error: float


def without_sentinels(rv: Floats, rv_err: Floats) -> tuple[Floats, Floats]:
    """Turn -9999999 and its kin into NaN, unless the other velocities lie around them."""
    nines = np.isin(np.abs(rv), _SENTINELS)
    others = rv[np.isfinite(rv) & ~nines]
    if nines.any() and len(others):
        reach = np.ptp(others)
        nines &= (rv < others.min() - reach) | (rv > others.max() + reach) | (np.abs(rv) > 9e5)
    lost = np.isin(np.abs(rv_err), _SENTINELS) | (rv_err == -99)
    return np.where(nines, np.nan, rv), np.where(lost, np.nan, rv_err)


def to_metres_per_second(
    rv: Floats, rv_err: Floats, group: NDArray[np.intp], evidence: Evidence, asked: str | None
) -> tuple[Floats, Floats, str]:
    """Velocities and errors in m/s, and a note on the unit taken.

    `group` numbers the sets of rows that share a star and an instrument.
    """
    rv, rv_err = (np.where(np.abs(values) < 1e15, values, np.nan) for values in (rv, rv_err))
    if asked:
        factor = METRES_PER_SECOND[asked]
        return rv * factor, rv_err * factor, f"velocities in {asked} (--rv-unit)"
    usable = np.isfinite(rv) & (rv_err > 0)
    if not usable.any():
        return rv, rv_err, "no velocities"
    level = _medians(rv[usable], group[usable], group.max() + 1)
    whole = _Scale(
        level=float(np.median(np.abs(rv[usable]))),
        scatter=1.4826 * float(np.median(np.abs(rv - level[group])[usable])),
        error=float(np.median(rv_err[usable])),
    )
    stated = evidence.rv or evidence.rv_err
    mixed = not (evidence.rv and evidence.rv_err) and _mixed(whole, int(usable.sum()))
    if mixed and evidence.rv != "m/s" and evidence.rv_err != "km/s":
        unit, error_unit = "km/s", "m/s"
    else:
        error_unit = evidence.rv_err or stated or _infer(whole, evidence)
        unit = evidence.rv or error_unit
        if stated and not mixed:
            _check_stated(whole, unit)

    note = f"velocities in {unit}" + (f", errors in {error_unit}" if error_unit != unit else "")
    note += " (stated in the file)" if stated else " (judged by their size; --rv-unit overrides)"
    factor, error_factor = METRES_PER_SECOND[unit], METRES_PER_SECOND[error_unit]
    if not stated and unit == error_unit:
        errors = _medians(rv_err[usable], group[usable], len(level))
        if (odd := _in_other_unit(level, errors, whole, unit)[group]).any():
            other = "m/s" if unit == "km/s" else "km/s"
            factors = np.where(odd, METRES_PER_SECOND[other], factor)
            return rv * factors, rv_err * factors, f"{note}, but {odd.sum()} rows in {other}"
    return rv * factor, rv_err * error_factor, note


def _infer(scale: _Scale, evidence: Evidence) -> str:
    if max(scale.level, scale.scatter) > _FASTEST_STAR:
        return "m/s"
    if scale.error < _BEST_ERROR and not evidence.fwhm > _NARROWEST_LINE:
        return "km/s"
    if evidence.hint:
        return evidence.hint
    if scale.error >= _WORST_ERROR or evidence.fwhm > _NARROWEST_LINE:
        return "m/s"
    # Far from zero, the level could be a systemic velocity in km/s.
    centred = scale.level < 5 * max(scale.scatter, 1)
    too_quiet = 0 < scale.scatter < _QUIETEST_STAR
    if scale.error >= 3 * _USUAL_ERROR:
        systemic = not centred and scale.level < _FASTEST_DISC_STAR
        if evidence.has_indices or not systemic or scale.scatter > 10 * scale.error:
            return "m/s"
    elif too_quiet:
        if scale.error < _USUAL_ERROR or scale.level > 2:
            return "km/s"
    elif centred and scale.error >= (1 if evidence.has_indices else 2) * _USUAL_ERROR:
        return "m/s"
    raise InputError(
        f"velocities of about {scale.level:.3g} with errors of {scale.error:.2g} and a scatter of "
        f"{scale.scatter:.2g} could be precise ones in m/s or rough ones in km/s; "
        "choose with --rv-unit m/s or --rv-unit km/s"
    )


def _mixed(scale: _Scale, n_points: int) -> bool:
    """Whether the velocities are in km/s and their errors in m/s: they scatter far too little."""
    return (
        n_points >= 5
        and 0 < scale.scatter < min(0.05 * scale.error, _QUIETEST_STAR)
        and scale.error >= _USUAL_ERROR
        and scale.level < _FASTEST_STAR
    )


def _check_stated(scale: _Scale, unit: str) -> None:
    too_fast = unit == "km/s" and scale.level > 3 * _FASTEST_STAR
    too_quiet = unit == "m/s" and scale.error < _BEST_ERROR and 0 < scale.scatter < _QUIETEST_STAR
    if too_fast or too_quiet:
        raise InputError(
            f"the file says {unit}, but no star has velocities of {scale.level:.3g} {unit} with "
            f"errors of {scale.error:.2g}; give the true unit with --rv-unit"
        )


def _in_other_unit(level: Floats, error: Floats, whole: _Scale, unit: str) -> NDArray[np.bool_]:
    """Return the stars or instruments that were pasted in from a file in the other unit."""
    if unit == "m/s":
        return (error < min(_BEST_ERROR, whole.error / 30)) & (np.abs(level) < _FASTEST_STAR)
    same_level = np.abs(np.abs(level) - whole.level) < 0.2 * whole.level
    return np.asarray((np.abs(level) > _FASTEST_STAR) | ((error >= 0.7) & ~same_level))


def _medians(values: Floats, group: NDArray[np.intp], n_groups: int) -> Floats:
    """Return the median of each group, NaN for an empty one."""
    ordered = np.append(values[np.lexsort((values, group))], np.nan)
    counts = np.bincount(group, minlength=n_groups)
    starts = np.cumsum(counts) - counts
    middle = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
    return np.where(counts > 0, middle, np.nan)
