"""The shipped judge on real files whose planets are published."""

import pytest

from skysift import planets

PLANETS = {
    "51Peg.rv": [4.2308],
    "HD69830_2006.dat": [8.66945, 31.6134, 197],  # these 826 days give the last to 3 d only
    "164922_fixed.txt": [12.4584, 41.7626, 75.8167, 1198.46],
    "vst80606.csv": [111.436],
    "GJ581_1_3.6M.vels": [3.149, 5.36879, 12.9144],
    "55 Cnc_HIRES_Pub-2017.rdb": [0.736544, 14.6517, 44.3827, 260.978],
    "HD40307_1_3.6M.vels": [4.3115, 9.6207, 20.4185],
    "HD10180.kms.rv": [5.75969, 16.357, 49.748, 122.744],
    "corot7.txt": [3.698],
}


@pytest.mark.parametrize("name", PLANETS)
def test_published_planets_are_found(data_dir, name):
    result = planets.search(data_dir / "rv" / "formats" / name)
    found = [s.period for s in result.signals if s.verdict in {"planet", "candidate"}]
    for period in PLANETS[name]:
        assert pytest.approx(period, rel=0.05 if period > 1000 else 0.01) in found


def test_the_activity_of_gj_581_is_seen_but_is_no_planet(data_dir):
    result = planets.search(data_dir / "rv" / "formats" / "GJ581_1_3.6M.vels")
    (signal,) = (signal for signal in result.signals if 60 < signal.period < 75)
    assert signal.verdict != "planet"


def test_the_sun_has_no_planet(data_dir):
    assert not planets.search(data_dir / "rv" / "sun" / "harpsn_daily.csv").planets
