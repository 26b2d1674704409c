"""A simulation that shares nothing with the one that the judge learns from.

Calendars and error bars are real. Activity comes from spots that cross a differentially rotating
star, grow and decay. White noise has Student's heavy tails. Planets are drawn evenly in the
logarithms of period and amplitude.
"""

from functools import cache

import numpy as np
import pandas as pd
from common import data_dir

from skysift.planets import Series
from skysift.planets.simulation.companions import Companion

MIN_NIGHTS, MAX_NIGHTS = 30, 250


@cache
def real_calendars():
    survey = data_dir() / "rv" / "survey"
    index = pd.read_csv(survey / "series.csv")
    chosen = index.dataset.isin(["hires", "harps"]) & index.n_nights.between(MIN_NIGHTS, MAX_NIGHTS)
    rows = pd.read_parquet(survey / "rvs.parquet")
    rows = rows[rows.series.isin(index.series[chosen])]
    nightly = rows.assign(night=np.floor(rows.time - 0.4)).drop_duplicates(["series", "night"])
    return [calendar.sort_values("time") for _, calendar in nightly.groupby("series")]


def spots(time, rng):
    """Velocities of unit variance, and the spots' visible area."""
    period, span = rng.uniform(10, 45), np.ptp(time)
    lifetime = period * rng.uniform(0.5, 3)
    count = int(rng.uniform(2, 10) * (span + 6 * lifetime) / lifetime)
    birth = rng.uniform(time[0] - 5 * lifetime, time[-1] + lifetime, count)
    cycle = 1 + rng.uniform(0, 0.9) * np.sin(
        2 * np.pi * (birth / rng.uniform(2500, 5000) + rng.random())
    )
    age = (time[:, None] - birth) / lifetime
    area = cycle * rng.lognormal(0, 0.7, count) * np.exp(-np.where(age < 0, -5 * age, age))
    latitude, tilt = rng.normal(0, 0.35, count), np.arccos(rng.uniform(0, 0.85))
    longitude = (
        2
        * np.pi
        * (age * lifetime / period * (1 - 0.2 * np.sin(latitude) ** 2) + rng.random(count))
    )
    facing = np.sin(tilt) * np.cos(latitude) * np.cos(longitude) + np.cos(tilt) * np.sin(latitude)
    facing = np.maximum(facing, 0)
    darkening = -(area * facing * np.cos(latitude) * np.sin(longitude)).sum(axis=1)
    lost_blueshift = (area * facing**2).sum(axis=1)
    rv = darkening + rng.uniform(0.2, 1.2) * lost_blueshift
    return rv / rv.std(), (area * facing).sum(axis=1)


def spotted_star(number, *, with_planets=True):
    """A series and its planets."""
    rng = np.random.default_rng([2020, number])
    calendar = real_calendars()[rng.integers(len(real_calendars()))]
    time, rv_err = calendar.time.to_numpy(), calendar.rv_err.to_numpy()
    activity, area = spots(time, rng)
    rv = rng.lognormal(0.6, 0.6) * activity
    rv += np.hypot(rv_err, rng.uniform(0.5, 2)) * 0.8 * rng.standard_t(3, len(time))
    index = area / area.std() + rng.lognormal(0, 0.6) * rng.standard_t(3, len(time))
    indices = {"s_index": 0.2 + 0.005 * index} if rng.random() < 0.5 else {}

    companions = []
    for _ in range(rng.choice(4, p=[0.35, 0.35, 0.2, 0.1]) * with_planets):
        period, k = np.exp(rng.uniform(np.log([2, 1]), np.log([min(2000, np.ptp(time)), 30])))
        if all(abs(np.log(period / other.period)) > 0.4 for other in companions):
            ecc = min(rng.rayleigh(0.12), 0.6) * (period > 6)
            passage = time[0] + period * rng.random()
            companions.append(Companion(period, k, ecc, rng.uniform(0, 2 * np.pi), passage))
    rv += sum(companion.velocity(time) for companion in companions)
    series = Series.from_arrays(
        time, rv, rv_err, instrument=calendar.instrument, indices=indices, star=f"spotted-{number}"
    )
    return series, companions
