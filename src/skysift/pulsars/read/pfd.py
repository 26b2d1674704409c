"""PRESTO's .pfd folds, and the .bestprof text that prepfold writes beside them."""

from __future__ import annotations

import math
import re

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

_LARGEST_COUNT = 100_000
_STATISTICS = 7
_SAMPLES, _PROFILE_VARIANCE = 0, 5
_PERIOD_ERROR = re.compile(
    rb"# P_(?:topo|bary) \(ms\) *= *(\d+\.?\d*) *\+/- *(\d+\.?\d*(?:e-\d+)?)"
)


class _Cursor:
    """Reads consecutive fields, and refuses to pass the end."""

    def __init__(self, data: bytes, order: str) -> None:
        self.data, self.order, self.position = data, order, 0

    def take(self, size: int) -> bytes:
        end = self.position + size
        if size < 0:
            raise InputError("its header gives a negative size: it is not a sound .pfd file")
        if end > len(self.data):
            raise InputError(
                f"it is truncated: the header needs at least {end:,} bytes and the file has "
                f"{len(self.data):,}; copy or fold it again"
            )
        field, self.position = self.data[self.position : end], end
        return field

    def integers(self, count: int) -> list[int]:
        return [int(value) for value in np.frombuffer(self.take(4 * count), f"{self.order}i4")]

    def doubles(self, count: int) -> Array:
        return np.frombuffer(self.take(8 * count), f"{self.order}f8").astype(float, copy=False)

    def text(self, size: int) -> str:
        return self.take(size).partition(b"\0")[0].decode("latin-1")

    def spin(self) -> tuple[float, Array]:
        """Return a flag or power, then a period or frequency with its two derivatives."""
        flag = np.frombuffer(self.take(8), f"{self.order}f4")[0]
        return float(flag), self.doubles(3)


def parse_pfd(data: bytes, bestprof: bytes = b"") -> Candidate:
    """Read a .pfd file of either byte order, dedispersed and corrected to its best period."""
    file = _Cursor(data, _byte_order(data))
    n_dms, n_periods, n_pdots, n_bands, n_parts, bins, channels = file.integers(12)[:7]
    check_shape(n_parts, n_bands, bins)
    _, _, telescope, _ = (file.text(file.integers(1)[0]) for _ in range(4))
    ra, dec = _position(file)
    sample_time, _, _, topo_mjd, bary_mjd, doppler, lowest, channel_width, dm = file.doubles(9)
    (_, topo), (_, bary), (barycentred, folded_at) = file.spin(), file.spin(), file.spin()
    file.doubles(7)  # the orbit, which the fold has already applied
    dms, _, _ = (file.doubles(count) for count in (n_dms, n_periods, n_pdots))
    cube = file.doubles(n_parts * n_bands * bins).reshape(n_parts, n_bands, bins)
    statistics = file.doubles(n_parts * n_bands * _STATISTICS).reshape(n_parts, n_bands, -1)
    if file.position != len(data):
        raise InputError("it is longer than its header says: it is not a sound .pfd file")

    best = bary if barycentred == 1 or not topo[0] > 0 else topo
    period = float(bary[0] if bary[0] > 0 else topo[0])
    check_period(period)
    per_band = max(channels // n_bands, 1)
    # prepfold dedisperses each sub-band to its top channel.
    tops = lowest + (np.arange(n_bands) * per_band + per_band - 1) * channel_width

    def delays(at: float | Array, velocity: float) -> Array:
        if n_bands == 1:
            return np.zeros((*np.shape(at), 1))
        return folding.dispersion_turns(at, tops * (1 + velocity), 1 / folded_at[0])

    lengths = sample_time * statistics[:, 0, _SAMPLES]
    drift = _phase_error(np.cumsum(lengths) - lengths, best, folded_at)
    steady = folding.advance(cube, -drift[:, None])
    aligned = folding.advance(steady, delays(dm, doppler))
    radio = lowest > 0
    fold = Fold(
        period=period,
        dm=float(dm) if radio or dm > 0 else math.nan,
        profile=aligned.sum(axis=(0, 1)),
        subints=aligned.sum(axis=1),
        subbands=aligned.sum(axis=0),
        frequencies=tops - (per_band - 1) / 2 * channel_width,
    )

    # Lyon's features are defined on the fold as stored: no period or Doppler correction.
    stored = cube.sum(axis=0)
    trials = curve = stored_curve = np.empty(0)
    if n_bands > 1 and n_dms > 0:
        variance = statistics[..., _PROFILE_VARIANCE].sum()
        trials = np.linspace(dms[0], dms[-1], folding.CURVE_POINTS)
        stored_curve = folding.chi_squared_curve(stored, delays(trials, 0), variance)
        curve = folding.chi_squared_curve(steady.sum(axis=0), delays(trials, doppler), variance)
    search = Search(
        definitions="presto",
        moment_profile=folding.byte_scale(folding.advance(stored, delays(dm, 0)).sum(axis=0)),
        moment_curve=stored_curve,
        trial_dms=trials,
        dm_curve=curve,
        curve_unit="reduced χ²",
        period_err=_period_error(bestprof, period),
    )
    observation = Observation(
        telescope=telescope,
        ra=ra,
        dec=dec,
        mjd=float(topo_mjd or bary_mjd or math.nan),
        duration=float(lengths.sum()),
        centre_frequency=float(lowest + (channels - 1) / 2 * channel_width) if radio else math.nan,
        bandwidth=float(abs(channels * channel_width)) if radio else math.nan,
    )
    return Candidate(fold, observation, search)


def _byte_order(data: bytes) -> str:
    first = _Cursor(data, "<").take(20)
    for order in "<>":
        if np.frombuffer(first, f"{order}u4").max() <= _LARGEST_COUNT:
            return order
    raise InputError("it is not a PRESTO .pfd, a .phcx or a PSRFITS file")


def _position(file: _Cursor) -> tuple[float, float]:
    """Read RA and Dec in degrees, which early versions of PRESTO left out."""
    if not re.match(rb"Unknown\0|\d\d?:\d\d?:", file.data[file.position : file.position + 16]):
        return math.nan, math.nan
    return 15 * sexagesimal(file.text(16)), sexagesimal(file.text(16))


def _phase_error(times: Array, best: Array, folded_at: Array) -> Array:
    """Return the turns by which the best spin has run ahead of the folding one at `times`."""
    period, pdot, pddot = best
    frequency, fdot, fddot = folded_at
    # prepfold leaves P̈ at zero when it has not been searched.
    fddot_error = 2 * fdot**2 / frequency - pddot * frequency**2 - fddot if pddot else 0.0
    return np.asarray(
        (1 / period - frequency) * times
        + (-pdot * frequency**2 - fdot) * times**2 / 2
        + fddot_error * times**3 / 6
    )


def _period_error(bestprof: bytes, period: float) -> float:
    """Return the error of `period` in seconds, if the .bestprof text is of the same fold."""
    for value, error in _PERIOD_ERROR.findall(bestprof):
        if math.isclose(float(value) / 1000, period, rel_tol=1e-9):
            return float(error) / 1000
    return math.nan
