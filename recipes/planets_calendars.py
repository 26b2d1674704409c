"""Fit the calendar generator of the `survey` preset to the dates and error bars of real surveys."""

import os
from dataclasses import asdict
from pathlib import Path

from astropy.table import Table

from skysift.learn.modelfile import SHIPPED, ModelFile
from skysift.planets.series import Series
from skysift.planets.simulation.calendars import CalendarGenerator

MIN_NIGHTS = 15


def main():
    survey = Path(os.environ["SKYSIFT_DATA"], "rv", "survey")
    index = Table.read(survey / "series.csv")
    wanted = set(index["series"][index["n_nights"] >= MIN_NIGHTS])
    real = [
        Series.from_arrays(rows["time"], rows["rv"], rows["rv_err"])
        for rows in Table.read(survey / "rvs.parquet").group_by("series").groups
        if rows["series"][0] in wanted
    ]
    ModelFile(
        job="planets",
        method="calendars",
        arrays=asdict(CalendarGenerator.fit(real)),
        trained_on={"series": len(real), "of": "HIRES, APF, Lick, HARPS, NASA Exoplanet Archive"},
    ).save(SHIPPED / "planets-calendars.safetensors", overwrite=True)


if __name__ == "__main__":
    main()
