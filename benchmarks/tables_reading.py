"""Time the table and velocity readers, and count how often an unstated unit is judged rightly."""

import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from common import cpu_seconds, data_dir, print_table

from skysift.core.errors import InputError
from skysift.core.tables import read_table
from skysift.planets.read import read_velocities
from skysift.planets.series import MIN_POINTS


def write_velocities(path, rows):
    rng = np.random.default_rng(0)
    columns = {
        "star": np.char.add("HD", (np.arange(rows) // 100).astype(str)),
        "time": rng.uniform(2450000, 2455000, rows).round(6),
        "rv": rng.normal(0, 9, rows).round(3),
        "rv_err": rng.uniform(1, 2, rows).round(3),
        "instrument": "APF",
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def speeds(folder):
    readers = [
        read_table,
        read_velocities,
        partial(Table.read, format="ascii.csv", guess=False),
        pd.read_csv,
    ]
    for rows in (100, 30_000, 1_000_000):
        path = folder / f"{rows}.csv"
        write_velocities(path, rows)
        yield rows, *(1000 * cpu_seconds(partial(read, path), repeats=2) for read in readers)


def judged_units():
    """Read each real series as three bare columns, in each unit."""
    survey = pd.read_parquet(data_dir() / "rv/survey/rvs.parquet")
    series = [rows for _, rows in survey.groupby("series") if len(rows) >= MIN_POINTS]
    for unit, factor in (("m/s", 1), ("km/s", 1000)):
        counts = Counter()
        for rows in series:
            bare = rows[["time", "rv", "rv_err"]].to_numpy() / [1, factor, factor]
            try:
                (read,) = read_velocities(bare).series
            except InputError:
                counts["refused"] += 1
                continue
            ratios = [
                read.rv.std() / rows.rv.std(ddof=0),
                np.median(read.rv_err) / rows.rv_err.median(),
            ]
            counts["right" if np.allclose(np.log10(ratios), 0, atol=1) else "wrong"] += 1
        yield unit, counts["right"], counts["refused"], counts["wrong"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        headings = ["rows", "read_table (ms)", "read_velocities", "Astropy", "pandas"]
        print_table(headings, speeds(Path(scratch)))
    print_table(["true unit", "right", "refused", "wrong"], judged_units())
