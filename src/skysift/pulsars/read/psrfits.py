"""Fold-mode PSRFITS archives, as PSRCHIVE, DSPSR and PulsarX write them."""

from __future__ import annotations

import io
import math
import warnings
from typing import Any

import numpy as np

from skysift.core.errors import InputError
from skysift.pulsars import folding
from skysift.pulsars.candidate import (
    Array,
    Candidate,
    Fold,
    Observation,
    Search,
    check_period,
    check_shape,
)
from skysift.pulsars.sky import sexagesimal

_MAX_TABLES = 32


def parse_psrfits(data: bytes) -> Candidate:
    """Read an archive as total intensity, dedispersed and with any clear period error removed."""
    from astropy.io import fits

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with fits.open(io.BytesIO(data), lazy_load_hdus=True) as file:
                tables = {hdu.name: hdu for _, hdu in zip(range(_MAX_TABLES), file, strict=False)}
                for table in tables.values():
                    if table.fileinfo()["datLoc"] + table.size > len(data):
                        raise InputError(
                            f"it is truncated in its {table.name} table: copy it again"
                        )
                return _candidate(file[0].header, tables)
    except InputError:
        raise
    except Exception as error:  # Astropy raises a dozen kinds of error for a damaged header.
        cause = " ".join(str(error).split())[:100]
        raise InputError(f"it is a truncated or damaged PSRFITS file ({cause})") from None


def _candidate(header: Any, tables: dict[str, Any]) -> Candidate:
    if str(header.get("OBS_MODE", "")).strip() == "SEARCH":
        raise InputError("it is search-mode PSRFITS: fold it first, with prepfold or dspsr")
    if "SUBINT" not in tables:
        raise InputError("it has no SUBINT table: it is truncated, or not fold-mode PSRFITS")
    subint = tables["SUBINT"]
    cube = _intensity(subint)
    frequencies = np.array(subint.data["DAT_FREQ"][0], dtype=float).reshape(cube.shape[1])
    order = np.argsort(frequencies)
    cube, frequencies = cube[:, order], frequencies[order]
    lengths = np.array(subint.data["TSUBINT"], dtype=float)
    times = np.cumsum(lengths) - lengths / 2 - lengths.sum() / 2
    mjd = _number(header, "STT_IMJD") + _number(header, "STT_SMJD") / 86400
    period = _period(tables, mjd + lengths.sum() / 2 / 86400)
    check_period(period)
    dm = _number(subint.header, "DM")
    if math.isnan(dm):
        dm = _number(header, "CHAN_DM")

    history: Any = tables["HISTORY"].data if "HISTORY" in tables else ()
    if len(frequencies) > 1 and not (len(history) and history["DEDISP"][-1]):
        cube = folding.advance(cube, folding.dispersion_turns(dm, frequencies, period))
    # An archive records the period that it was folded at, not the best one.
    drift = folding.best_drift(cube.sum(axis=1), times)
    cube = folding.advance(cube, drift * times[:, None])
    fold = Fold(
        period=1 / (1 / period - drift),
        dm=dm,
        profile=cube.sum(axis=(0, 1)),
        subints=cube.sum(axis=1),
        subbands=cube.sum(axis=0),
        frequencies=frequencies,
    )
    observation = Observation(
        telescope=str(header.get("TELESCOP", "")).strip(),
        ra=15 * sexagesimal(str(header.get("RA", ""))),
        dec=sexagesimal(str(header.get("DEC", ""))),
        mjd=mjd,
        duration=float(lengths.sum()),
        centre_frequency=_number(header, "OBSFREQ"),
        bandwidth=abs(_number(header, "OBSBW")),
    )
    return Candidate(fold, observation, _search(fold))


def _intensity(subint: Any) -> Array:
    """Return weighted total intensity about its mean: sub-integrations × channels × phase."""
    parts, polarisations, channels, bins = (
        int(subint.header[key]) for key in ("NAXIS2", "NPOL", "NCHAN", "NBIN")
    )
    check_shape(parts, channels, bins)
    rows = subint.data
    summed = 2 if str(subint.header.get("POL_TYPE", "")).startswith(("AABB", "LLRR", "XXYY")) else 1
    counts = rows["DATA"].reshape(parts, polarisations, channels, bins)[:, :summed]
    scales = rows["DAT_SCL"].reshape(parts, -1, channels, 1)[:, :summed].astype(float)
    weights = rows["DAT_WTS"].reshape(parts, channels, 1)
    # DAT_OFFS is constant in phase, so it goes with the mean. A masked channel may hold NaN.
    cube = np.where(weights > 0, (counts * scales).sum(axis=1) * weights, 0)
    return np.asarray(cube - cube.mean(axis=-1, keepdims=True))


def _period(tables: dict[str, Any], mjd: float) -> float:
    """Return the topocentric folding period in seconds, from wherever the writer put it."""
    subint = tables["SUBINT"]
    if "PERIOD" in subint.columns.names and np.all(subint.data["PERIOD"] > 0):
        return float(np.mean(subint.data["PERIOD"]))
    if "POLYCO" in tables:
        sets = tables["POLYCO"].data
        nearest = sets[np.argmin(abs(sets["REF_MJD"] - mjd))]
        minutes = (mjd - nearest["REF_MJD"]) * 1440
        phase = np.polynomial.Polynomial(np.ravel(nearest["COEFF"])[: nearest["NCOEF"]])
        within_span = abs(minutes) <= nearest["NSPAN"]
        return float(1 / (nearest["REF_F0"] + phase.deriv()(minutes if within_span else 0) / 60))
    if "HISTORY" in tables:
        last = tables["HISTORY"].data[-1]
        return float(last["TBIN"]) * int(last["NBIN"])
    raise InputError("it has no PERIOD column, POLYCO table or HISTORY to give the period")


def _search(fold: Fold) -> Search:
    """Make the DM curve that an archive lacks as prepfold would: two turns of sweep each way."""
    trials = curve = np.empty(0)
    if np.ptp(fold.frequencies) > 0:
        sweep = folding.dispersion_turns(1.0, fold.frequencies, fold.period)
        reach = 2 / sweep.max()
        trials = np.linspace(max(fold.dm - reach, 0), fold.dm + reach, folding.CURVE_POINTS)
        variance = np.diff(fold.subbands).var(axis=1).sum() / 2
        curve = folding.chi_squared_curve(
            fold.subbands, np.outer(trials - fold.dm, sweep), variance
        )
    return Search("psrfits", folding.byte_scale(fold.profile), curve, trials, curve, "reduced χ²")


def _number(header: Any, key: str) -> float:
    value = header.get(key)
    return float(value) if isinstance(value, int | float) else math.nan
