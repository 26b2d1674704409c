import subprocess
import sys

import numpy as np
import pytest
from astropy import units
from astropy.time import Time

from skysift.core.errors import InputError
from skysift.core.limits import SERIES_POINTS
from skysift.planets.series import Series

TIME = 2455000.0 + np.array([0, 1, 1, 2, 5, 8, 9, 12])
RV = np.array([1.0, 3, -2, 4, 0, -5, 2, 7])
ERROR = np.linspace(1, 2, 8)


def test_row_order_changes_nothing():
    labels, index = np.array(list("babababa")), np.linspace(0.1, 0.2, 8)
    for seed in range(5):
        rows = np.random.default_rng(seed).permutation(8)
        series = Series.from_arrays(
            TIME[rows], RV[rows], ERROR[rows], instrument=labels[rows], indices={"s": index[rows]}
        )
        order = [0, 2, 1, 3, 4, 5, 6, 7]
        assert series.rv.tolist() == RV[order].tolist()
        assert series.indices["s"].tolist() == index[order].tolist()
        assert [series.instruments[code] for code in series.instrument] == labels[order].tolist()


def test_astropy_objects_are_converted():
    speed = units.km / units.s
    series = Series.from_arrays(Time(TIME, format="jd"), RV / 1000 * speed, 50 * units.cm / units.s)
    np.testing.assert_allclose(series.time, TIME, rtol=0, atol=1e-8)
    np.testing.assert_allclose(np.sort(series.rv), np.sort(RV))
    assert series.rv_err.tolist() == [0.5] * 8
    assert series.time_offset == 0
    in_hours = Series.from_arrays((TIME - TIME[0]) * 24 * units.hour, RV, ERROR)
    assert in_hours.span == pytest.approx(12)
    assert in_hours.time_offset is None


def test_dropped_rows_are_counted():
    rv = np.ma.array(RV, mask=np.arange(8) == 0)
    series = Series.from_arrays(TIME, rv, np.where(np.arange(8) == 3, 0, ERROR))
    assert len(series) == 6
    assert series.notes == (
        "dropped 1 of 8 rows: no time, velocity or error",
        "dropped 1 of 8 rows: zero or negative error",
    )


def test_sentinels_become_nan_only_where_they_are_no_measurement():
    indices = {
        "s_index": [0.2, -1, 0.3, 0, 0.2, -9999999, 999, 0.4],
        "log_rhk": [-5.0, 0, -4.9, -99, -5, -5, -5, -5],
        "fwhm": [-1.0, 0, 2, -3, 1, -2, 1, 3],
        "halpha": [-1.0] * 8,
    }
    series = Series.from_arrays(np.arange(8), RV, ERROR, indices=indices)
    missing = {name: np.isnan(values).sum() for name, values in series.indices.items()}
    assert missing == {"s_index": 4, "log_rhk": 2, "fwhm": 0}


@pytest.mark.parametrize(
    ("time", "rv", "rv_err", "cause"),
    [
        ([], [], [], "no usable rows"),
        (TIME, RV * np.nan, ERROR, "no usable rows"),
        (TIME[:4], RV[:4], 1, "too few points"),
        (TIME, RV * 0 + 3, ERROR, "constant"),
        (TIME, RV, 0, "zero or negative"),
        (TIME, RV, -ERROR, "zero or negative"),
        (TIME * 0, RV, ERROR, "times are the same"),
        (np.append(TIME[1:], 55000), RV, ERROR, "one origin"),
        (TIME, RV[1:], ERROR, "8 times but 7 velocities"),
        (TIME, RV * units.kg, ERROR, "velocities cannot be used"),
        (np.zeros(SERIES_POINTS.maximum + 1), 1, 1, "outside the limit"),
    ],
)
def test_unsearchable_series_are_refused(time, rv, rv_err, cause):
    with pytest.raises(InputError, match=cause):
        Series.from_arrays(time, rv, rv_err)


def test_astropy_is_not_imported():
    script = "import sys, skysift.planets.series; sys.exit('astropy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
