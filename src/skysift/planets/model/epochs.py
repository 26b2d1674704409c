"""A series as the search sees it: one point per visit, and the activity indices as regressors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skysift.core.compiled import kernel
from skysift.core.errors import InputError
from skysift.planets.series import Floats, Series

Integers = NDArray[np.int64]

MAX_EPOCHS = 20_000
MAX_INSTRUMENTS = 100
LONGEST_VISIT = 0.08
"""Days. Exposures this close together share the star's oscillations and granulation."""

_INDEX_ORDER = ("s_index", "log_rhk", "halpha", "fwhm", "bis")
_MAX_INDICES = 4
_MIN_INDEX_VALUES = 8
_CYCLE_SMOOTHING = 150.0  # days: longer than a rotation, shorter than a magnetic cycle
# Prior widths of the regressors' coefficients, in units of the star's white noise.
_INDEX_WIDTH, _CYCLE_WIDTH, _STEP_WIDTH = 0.7, 2.0, 1.5
# A file that lists both as one instrument has them on one zero point, but for a step of a few m/s.
# Leaving that step wholly free would cost the orbits that are as long as the data.
_HIRES_ERAS = ("HIRES-pre", "HIRES-post")


@dataclass(frozen=True, eq=False)
class Epochs:
    """Binned velocities in m/s, at times in days from `reference_time`.

    `indices` are in robust standard deviations within each instrument, and 0 where missing.
    `regressors` are made from them, scaled so that each coefficient has a prior of width 1.
    Each `instrument` has its own jitter, and nearly always its own `zero_point`.
    """

    time: Floats
    rv: Floats
    rv_err: Floats
    instrument: Integers
    zero_point: Integers
    reference_time: float
    indices: dict[str, Floats]
    regressors: Floats

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def span(self) -> float:
        """Days from the first visit to the last; no less than a visit lasts."""
        return max(float(self.time[-1] - self.time[0]), LONGEST_VISIT)

    @cached_property
    def zero_points(self) -> Floats:
        """One column for each zero point, 1 on its rows."""
        return np.eye(self.zero_point.max() + 1)[self.zero_point]

    @cached_property
    def drift(self) -> Floats:
        """The columns of a slope and a curvature, for time scaled to run from -1 to 1."""
        scaled = 2 * self.time / self.span
        return np.column_stack([scaled, scaled**2 - 1 / 3])


def bin_visits(series: Series, min_period: float, *, use_indices: bool = True) -> Epochs:
    """Average each visit, over at most an eighth of `min_period` (days) so that it survives."""
    if len(series.instruments) > MAX_INSTRUMENTS:
        raise InputError(
            f"{len(series.instruments)} instruments is over the limit of {MAX_INSTRUMENTS}; "
            "name the right column with --columns"
        )
    reference_time = float(series.time[0] + series.time[-1]) / 2
    names = _chosen_indices(series) if use_indices else []
    columns = [series.time - reference_time, series.rv, series.rv_err]
    table = np.column_stack(columns + [series.indices[name] for name in names])
    order = np.argsort(series.instrument, kind="stable")
    width = min(LONGEST_VISIT, min_period / 8)
    binned, instrument = _average(table[order], series.instrument[order], width)
    if len(binned) > MAX_EPOCHS:
        raise InputError(f"{len(binned):,} visits is over the limit of {MAX_EPOCHS:,}; bin them")
    order = np.argsort(binned[:, 0], kind="stable")
    time, rv, rv_err, *values = np.ascontiguousarray(binned[order].T)
    instrument = instrument[order]
    indices = {name: _standardise(v, instrument) for name, v in zip(names, values, strict=True)}
    indices = {name: index for name, index in indices.items() if index.any()}
    regressors = _regressors(time, instrument, indices)
    zero_point = instrument
    if all(era in series.instruments and era not in series.labels for era in _HIRES_ERAS):
        before, after = (series.instruments.index(era) for era in _HIRES_ERAS)
        regressors = np.column_stack([regressors, _STEP_WIDTH * (instrument == before)])
        zero_point = np.unique(
            np.where(instrument == before, after, instrument), return_inverse=True
        )[1]
    return Epochs(time, rv, rv_err, instrument, zero_point, reference_time, indices, regressors)


def _chosen_indices(series: Series) -> list[str]:
    names = [name for name in _INDEX_ORDER if name in series.indices]
    names += [name for name in series.indices if name not in _INDEX_ORDER]
    if {"s_index", "log_rhk"} <= set(names):  # the same measurement, twice
        names.remove(max("log_rhk", "s_index", key=lambda n: np.isnan(series.indices[n]).sum()))
    return names[:_MAX_INDICES]


@kernel
def _average(table: Floats, instrument: Integers, width: float) -> tuple[Floats, Integers]:
    """Bin rows of time, velocity, error and indices, which are sorted by instrument and time."""
    binned = np.zeros(table.shape)
    owner = np.empty(len(table), dtype=np.int64)
    count = start = 0
    while start < len(table):
        stop = start + 1
        while (
            stop < len(table)
            and instrument[stop] == instrument[start]
            and table[stop, 0] - table[start, 0] < width
        ):
            stop += 1
        rv = table[start:stop, 1].copy()
        away = np.abs(rv - median(rv))
        scatter = 1.5 * median(away)
        weights = np.zeros(table.shape[1])
        for row in range(start, stop):
            if away[row - start] > 5 * np.hypot(scatter, table[row, 2]):
                continue  # a failed exposure among good ones
            for column in range(table.shape[1]):
                if np.isfinite(table[row, column]):
                    weights[column] += table[row, 2] ** -2
                    binned[count, column] += table[row, column] * table[row, 2] ** -2
        for column in range(table.shape[1]):
            known = weights[column] > 0
            binned[count, column] = binned[count, column] / weights[column] if known else np.nan
        binned[count, 2] = weights[2] ** -0.5
        owner[count] = instrument[start]
        count, start = count + 1, stop
    return binned[:count], owner[:count]


@kernel
def median(values: Floats) -> float:
    """The median, without the overhead of NumPy's on short arrays."""
    return float(np.median(values))


def _standardise(index: Floats, instrument: Integers) -> Floats:
    standard = np.zeros(len(index))
    for code in range(instrument.max() + 1):
        rows = (instrument == code) & np.isfinite(index)
        if rows.sum() >= _MIN_INDEX_VALUES:
            centred = index[rows] - median(index[rows])
            # Flares and twilight throw an index far out without moving the velocity in step.
            reach = 5 * median(np.abs(centred))
            centred = np.clip(centred, -reach, reach)
            if reach > 0:
                standard[rows] = (centred - centred.mean()) / centred.std()
    return standard


def _regressors(time: Floats, instrument: Integers, indices: dict[str, Floats]) -> Floats:
    """Each index by instrument, since their scales differ; and the first one's slow part."""
    columns = [np.empty((len(time), 0))]
    for rank, index in enumerate(indices.values()):
        for code in np.unique(instrument[index != 0]):
            own = np.where(instrument == code, index, 0.0)
            columns.append(_INDEX_WIDTH * own)
            if rank == 0:
                columns.append(_CYCLE_WIDTH * smooth(time, own) * (instrument == code))
    return np.column_stack(columns)


@kernel
def smooth(time: Floats, index: Floats) -> Floats:
    """A running mean that leaves the magnetic cycle, and shrinks to 0 where values are few."""
    total, weight = -index, 1.0 - (index != 0)
    for direction in (1, -1):
        running = count = 0.0
        previous = time[0] if direction == 1 else time[-1]
        for point in np.arange(len(time))[::direction]:
            fade = np.exp(-abs(time[point] - previous) / _CYCLE_SMOOTHING)
            running, count = fade * running + index[point], fade * count + (index[point] != 0)
            total[point] += running
            weight[point] += count
            previous = time[point]
    mean: Floats = total / weight
    return mean
