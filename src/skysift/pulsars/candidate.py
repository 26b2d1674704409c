"""The one type that every candidate file is read into."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.core.limits import Limit

Array = NDArray[np.float64]

MIN_PHASE_BINS = 8
PHASE_BINS = Limit(16_384, "phase bins", "scrunch the fold, or check that it is not damaged")
CUBE_CELLS = Limit(2**27, "cells in the fold", "scrunch it, or check that it is not damaged")
PERIOD_RANGE = (1e-6, 1e6)
MAX_DM = 1e6


@dataclass(frozen=True)
class Observation:
    """Where, when and in which band a candidate was seen. Unknown numbers are NaN.

    Attributes
    ----------
    ra, dec
        The beam's centre, J2000 degrees.
    duration
        Seconds.
    centre_frequency, bandwidth
        MHz; the bandwidth is positive.
    """

    telescope: str = ""
    ra: float = math.nan
    dec: float = math.nan
    mjd: float = math.nan
    duration: float = math.nan
    centre_frequency: float = math.nan
    bandwidth: float = math.nan


@dataclass(frozen=True)
class Fold:
    """Data folded at the best period and dedispersed at the best DM.

    Attributes
    ----------
    period
        Seconds; barycentric where the file says what that is.
    dm
        pc cm⁻³; NaN for data that are not dispersed, such as X-ray events.
    profile
        Intensity in each phase bin.
    subints
        Sub-integrations × phase, earliest first.
    subbands
        Sub-bands × phase, lowest frequency first. A folded time series has one.
    frequencies
        The centre of each sub-band, MHz.
    """

    period: float
    dm: float
    profile: Array
    subints: Array
    subbands: Array
    frequencies: Array

    def __post_init__(self) -> None:
        check_period(self.period)
        check_shape(len(self.subints), len(self.subbands), len(self.profile))
        if abs(self.dm) > MAX_DM:
            raise InputError(f"its DM of {self.dm:g} is not physical: fold it again")
        if not self.subints.shape[1] == self.subbands.shape[1] == len(self.profile):
            raise InputError("its profile and planes differ in their number of phase bins")
        if not all(np.isfinite(part).all() for part in (self.profile, self.subints, self.subbands)):
            raise InputError("its folded data hold values that are not finite: fold it again")
        if len(self.subbands) > 1 and not (
            np.all((self.frequencies > 0.1) & (self.frequencies < 1e7)) and np.isfinite(self.dm)
        ):
            raise InputError("it has sub-bands but no usable frequencies or DM: fold it again")
        if self.profile.min() == self.profile.max():
            raise InputError("its profile is constant, so nothing was folded or all was masked")


@dataclass(frozen=True)
class Search:
    """What the search pipeline recorded, from which the published features are computed.

    Attributes
    ----------
    definitions
        Which meaning the features have for this kind of file; see `definitions`.
    moment_profile, moment_curve
        The values whose moments are Lyon's features 1-4 and 5-8.
    trial_dms, dm_curve
        The signal's strength at each trial DM; both empty for a folded time series.
    curve_unit
        What `dm_curve` measures.
    snr_block
        The bytes of a .phcx file's DM × period plane.
    snr, width, period_err
        The pipeline's S/N, pulse width in turns and period error in seconds, or NaN.
    """

    definitions: str
    moment_profile: Array
    moment_curve: Array
    trial_dms: Array
    dm_curve: Array
    curve_unit: str
    snr_block: Array | None = None
    snr: float = math.nan
    width: float = math.nan
    period_err: float = math.nan


@dataclass(frozen=True)
class Candidate:
    """A folded pulsar candidate, whatever file it came from."""

    fold: Fold
    observation: Observation
    search: Search


def check_period(period: float) -> None:
    """Refuse a period, in seconds, that no search gives."""
    if not PERIOD_RANGE[0] <= period <= PERIOD_RANGE[1]:
        raise InputError(f"its period of {period:g} s is not physical: the file is damaged")


def check_shape(subints: int, subbands: int, bins: int) -> None:
    """Refuse the sizes that a header claims, before anything of that size is made."""
    if min(subints, subbands) < 1 or bins < MIN_PHASE_BINS:
        raise InputError(
            f"it claims {subints} sub-integrations × {subbands} sub-bands × {bins} phase bins; "
            f"at least 1 × 1 × {MIN_PHASE_BINS} are needed"
        )
    PHASE_BINS.check(bins)
    CUBE_CELLS.check(subints * subbands * bins)
