"""Plant signals, search, and read the verdicts."""

from dataclasses import replace

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from astropy.time import Time

from skysift import planets
from skysift.core.errors import InputError
from skysift.core.tables import read_table
from skysift.planets import Series
from skysift.planets.model import kepler

START = 2_455_000.0
REQUIRED = "star period period_err k k_err ecc omega time_conjunction p_planet fap verdict reason"


def nights(count=90, span=2500, seed=0):
    """Seasons of eight months, and visits within a few hours of midnight."""
    rng = np.random.default_rng(seed)
    days = np.flatnonzero(np.arange(span) % 365.25 < 240)
    return START + np.sort(rng.choice(days, count, replace=False)) + rng.normal(0, 0.07, count)


def orbit(time, period, k, ecc=0.0, omega=1.0, periastron=300.0):
    return kepler.velocity(time - START, kepler.make_orbit(period, k, ecc, omega, periastron))


def noise(time, sigma=2.0, seed=1):
    return np.random.default_rng(seed).normal(0, sigma, len(time))


def periods(result, *verdicts):
    return sorted(s.period for s in result.signals if s.verdict in (verdicts or ["planet"]))


def test_three_planets_come_back_with_their_elements():
    time = nights(130)
    rv = orbit(time, 4.1, 9) + orbit(time, 37, 6) + orbit(time, 610, 45, 0.45, 2.0) + noise(time)
    result = planets.search(time, rv, 1.5, stellar_mass=0.8)
    assert periods(result) == pytest.approx([4.1, 37, 610], rel=0.005)
    giant = max(result.planets, key=lambda planet: planet.k)
    true = {"period": 610, "k": 45, "ecc": 0.45, "omega": np.degrees(2.0)}
    true["msini"] = kepler.minimum_mass(610, 45, 0.45, 0.8)
    for name, value in true.items():
        assert abs(getattr(giant, name) - value) < 3.5 * getattr(giant, f"{name}_err") < 0.2 * value
    at_conjunction = orbit(np.array([giant.time_conjunction]), 610, 45, 0.45, 2.0)
    assert at_conjunction == pytest.approx(45 * 0.45 * np.cos(2.0), abs=3)
    assert set(REQUIRED.split()) <= set(result.to_table().colnames)


@pytest.mark.parametrize("judge", ["neural", "fap"])
def test_pure_noise_gives_one_row_for_its_best_peak(judge):
    time = nights()
    (peak,) = planets.search(time, noise(time), 2.0, judge=judge).signals
    assert (peak.verdict, peak.in_model) == ("noise", False)
    assert peak.fap > 0.01


@pytest.mark.parametrize("judge", ["neural", "fap"])
def test_error_bars_far_too_small_make_no_false_alarm(judge):
    time = nights()
    result = planets.search(time, noise(time, 5), 0.02, judge=judge)
    assert min(signal.fap for signal in result.signals) > 0.01
    assert not result.planets


@pytest.mark.parametrize("judge", ["neural", "fap"])
@pytest.mark.parametrize("seed", range(4))
def test_a_binary_longer_than_the_data_is_found_once(seed, judge):
    time = nights(seed=seed)
    rv = orbit(time, 9000, 1500, 0.6, seed, 500 + 400 * seed) + noise(time)
    result = planets.search(time, rv, 2.0, judge=judge)
    assert [signal.verdict for signal in result.signals if signal.in_model and signal.k > 0] == [
        "binary"
    ]
    assert "longer than the data" in result.signals[0].reason


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_planet_near_the_span_is_not_traded_for_a_daily_alias(seed):
    time = nights(45, seed=seed)
    result = planets.search(time, orbit(time, 2150, 40, 0.15, seed) + noise(time, 3), 2.0)
    assert periods(result, "planet", "candidate") == pytest.approx([2150], rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_very_eccentric_planet_is_one_signal(seed):
    time = nights(110, seed=seed)
    result = planets.search(time, orbit(time, 83, 300, 0.88, 4.0) + noise(time), 2.0)
    assert periods(result, "planet", "candidate") == pytest.approx([83], rel=0.001)
    assert result.planets[0].ecc == pytest.approx(0.88, abs=0.02)


def test_two_planets_near_resonance_are_not_one_eccentric_one():
    time = nights(120)
    rv = orbit(time, 400, 50) + orbit(time, 209, 30, periastron=40) + noise(time, 3)
    assert periods(planets.search(time, rv, 2.0)) == pytest.approx([209, 400], rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_an_unlabelled_jump_is_no_planet(seed):
    time = nights(70, 1200 + 400 * seed, seed)
    rv = 40.0 * (time > time[15 + 8 * seed]) + noise(time, seed=seed)
    result = planets.search(time, rv, 2.0)
    assert not periods(result, "planet", "candidate")


def test_a_drift_is_a_trend():
    time = nights()
    result = planets.search(
        time, 12 * (time - START) / 365.25 + orbit(time, 11, 8) + noise(time), 2.0
    )
    (trend,) = (signal for signal in result.signals if signal.verdict == "trend")
    assert trend.slope == pytest.approx(12, abs=0.5)
    assert periods(result) == pytest.approx([11], rel=0.001)


def test_a_signal_that_the_s_index_shares_is_activity():
    time = nights(120, 4000)
    cycle = np.sin(2 * np.pi * time / 1900)
    indices = {"s_index": 0.2 + 0.02 * cycle + noise(time, 0.003, 2)}
    result = planets.search(Series.from_arrays(time, 5 * cycle + noise(time), 1.5, indices=indices))
    assert "follows the S index" in [s.reason for s in result.signals if s.verdict == "activity"]
    assert not periods(result, "planet", "candidate")


def test_a_yearly_signal_is_a_systematic():
    time = nights(150, 5000)
    result = planets.search(time, 3 * np.sin(2 * np.pi * time / 365.25) + noise(time), 1.5)
    assert ("systematic", "the period is one year") in [
        (s.verdict, s.reason) for s in result.signals
    ]
    assert not result.planets


def test_an_alias_that_fits_as_well_is_named():
    time = np.round(nights(60))
    result = planets.search(time, orbit(time, 2.1, 20) + noise(time), 2.0, min_period=1.2)
    signal = result.signals[0]
    assert signal.aliases[0].kind == "1-day"
    assert signal.verdict == "candidate"
    assert "1-day alias" in signal.reason
    assert sorted([signal.period, signal.aliases[0].period]) == pytest.approx(
        [2.1 / 1.1, 2.1], rel=0.001
    )


@pytest.mark.parametrize("seed", range(8))
def test_runs_a_year_apart_do_not_settle_a_short_period(seed):
    time = START + (365.0 * np.arange(3)[:, None] + np.arange(12)).ravel()
    time += noise(time, 0.05, seed)
    result = planets.search(time, orbit(time, 5.123, 5) + noise(time, seed=50 + seed), 2.0)
    assert result.signals[0].aliases
    assert all(period == pytest.approx(5.123, abs=0.02) for period in periods(result))


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "fits", "parquet", "vot"])
def test_every_format_holds_the_same_table(cli, star_file, suffix):
    output = star_file.with_name(f"signals.{suffix}")
    assert cli("planets", "search", star_file, "--stellar-mass", 1, "-o", output).status == 0
    expected = planets.search(star_file, stellar_mass=1).planets[0]
    assert read_table(output)["msini"][0] == pytest.approx(expected.msini, rel=1e-6)


def test_offsets_jitters_and_outliers_do_not_hide_a_planet():
    time = nights(120)
    old = np.arange(120) < 50
    rv = orbit(time, 23.4, 5) + noise(time) * np.where(old, 3, 0.8) + 31_000 * old
    rv[[60, 90]] += [150, -70]
    result = planets.search(
        Series.from_arrays(time, rv, 1.0, instrument=np.where(old, "old", "new"))
    )
    assert periods(result) == pytest.approx([23.4], rel=0.002)
    assert result.planets[0].k == pytest.approx(5, abs=0.8)


@pytest.mark.parametrize("seed", range(5))
def test_origins_zero_points_units_and_order_change_no_answer(seed):
    (series,) = planets.simulate(1, seed=100 + seed).series
    order = np.random.default_rng(seed).permutation(len(series))
    changed = Series.from_arrays(
        (series.time[order] - 2_450_000.25) * 24 * u.h,
        (series.rv + 1000.0 * series.instrument - 25_000)[order] / 1000 * u.km / u.s,
        series.rv_err[order],
        instrument=series.instrument[order],
        indices={name: 3 * values[order] + 500 for name, values in series.indices.items()},
        stellar_mass=series.stellar_mass,
    )
    before, after = planets.search(series).to_table(), planets.search(changed).to_table()
    assert list(after["verdict"]) == list(before["verdict"])
    for name in ("period", "k", "p_planet"):
        assert np.array(after[name]) == pytest.approx(
            np.array(before[name]), rel=1e-3, abs=1e-4, nan_ok=True
        )


def test_no_signal_is_reported_twice():
    for star in planets.search(planets.simulate(40, seed=7).series, min_period=1.5, jobs=1).stars:
        found = np.sort([1 / s.period for s in star.signals if s.period > 0])
        assert (np.diff(found) * star.series.span > 0.5).all()
        assert all(0 <= signal.p_planet <= 1 and signal.reason for signal in star.signals)


@pytest.mark.parametrize("judge", ["neural", "fap"])
@pytest.mark.parametrize("count", [5, 6, 8, 12])
@pytest.mark.parametrize("instruments", [1, 3])
def test_a_handful_of_points_gives_a_row_and_no_planet(count, instruments, judge):
    time = nights(count, seed=count)
    series = Series.from_arrays(
        time, noise(time, 8), 2.0, instrument=np.arange(count) % instruments
    )
    result = planets.search(series, judge=judge)
    assert result.signals
    assert not result.planets


def test_a_known_planet_is_reported_however_weak():
    time = nights(60)
    transit = START + 100.0
    rv = -0.4 * np.sin(2 * np.pi * (time - transit) / 3.14159) + orbit(time, 52, 15) + noise(time)
    result = planets.search(time, rv, 2.0, known=[(3.14159 * u.d, Time(transit, format="jd"))])
    known, other = result.planets
    assert (known.period, known.period_err) == (pytest.approx(3.14159), 0)
    assert (known.time_conjunction - transit + 1) % 3.14159 == pytest.approx(1, abs=1e-5)
    assert 0.4 < known.k_upper < 2
    assert "K <" in known.reason
    assert other.period == pytest.approx(52, rel=0.005)


def test_a_known_eccentric_planet_keeps_its_transit():
    time, elements = nights(), kepler.make_orbit(12.345678, 50, 0.5, 0.3, 300)
    transit = START + (kepler.conjunction_longitude(*elements[3:]) - elements[2]) / (
        2 * np.pi * elements[0]
    )
    rv = orbit(time, 12.345678, 50, 0.5, 0.3) + noise(time)
    (known,) = planets.search(time, rv, 2.0, known=[f"12.345678,{transit}"]).planets
    assert known.reason.startswith("known planet; detected")
    assert (known.k, known.ecc) == pytest.approx((50, 0.5), rel=0.04)


def test_a_rounded_known_period_does_not_split_the_planet():
    time = nights()
    result = planets.search(time, orbit(time, 4.230785, 55) + noise(time), 2.0, known=[4.23])
    assert periods(result) == pytest.approx([4.230785], rel=1e-4)
    assert result.planets[0].reason.startswith("known planet")


def test_a_rounded_known_period_is_refined_once_a_giant_is_out_of_the_way():
    time = nights(120)
    rv = orbit(time, 0.736544, 6) + orbit(time, 14.65, 200) + noise(time)
    result = planets.search(time, rv, 2.0, known=0.7365 * u.d)
    assert periods(result, "planet", "candidate") == pytest.approx([0.736544, 14.65], rel=2e-5)
    assert result.planets[0].k == pytest.approx(6, abs=0.8)


def test_a_known_planet_in_antiphase_gets_no_limit():
    time = nights()
    rv = 12 * np.sin(2 * np.pi * (time - START) / 7.3) + noise(time)
    known = planets.search(time, rv, 2.0, known=[(7.3, START)]).signals[0]
    assert "antiphase" in known.reason
    assert np.isnan(known.k_upper)


def test_a_known_heavy_companion_is_a_binary():
    time = nights()
    result = planets.search(time, orbit(time, 7.3, 2e4) + noise(time), 2.0, known=[(7.3, None)])
    assert result.signals[0].verdict == "binary"


def test_known_is_for_one_star():
    with pytest.raises(InputError, match="one star"):
        planets.search(planets.simulate(2).to_table(), known=[3.0])


def test_bare_velocities_beside_times_with_a_unit_are_metres_per_second():
    time = nights()
    rv = (orbit(time, 7.3, 12) + noise(time)) / 100
    assert planets.search(time * u.d, rv, 0.02).signals[0].k < 1


def test_files_of_one_name_in_different_folders_are_different_stars(star_file, tmp_path):
    for folder in "xy":
        (tmp_path / "survey" / folder).mkdir(parents=True)
        (tmp_path / "survey" / folder / "rv.csv").write_bytes(star_file.read_bytes())
    assert [star.star for star in planets.search(tmp_path / "survey").stars] == ["x/rv", "y/rv"]


def test_the_classical_threshold_and_shuffled_fap():
    time = nights(60)
    rv = orbit(time, 13, 2.6) + noise(time)
    loose = planets.search(time, rv, 2.0, judge="fap", max_fap=0.2, fap_draws=300, min_period=2)
    planet = loose.planets[0]
    assert planet.fap_monte_carlo == pytest.approx(planet.fap, abs=0.03)
    assert not planets.search(
        time, rv, 2.0, judge="fap", max_fap=planet.fap / 100, min_period=2
    ).planets


def test_a_heavy_companion_is_a_binary_depending_on_its_host():
    time = nights()
    series = Series.from_arrays(time, orbit(time, 365.25 * 2, 560) + noise(time), 2.0)
    assert planets.search(series).signals[0].verdict == "planet"
    assert planets.search(replace(series, stellar_mass=2.0)).signals[0].verdict == "binary"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_period": 0}, "--min-period"),
        ({"known": (3.0, START)}, "ambiguous"),
        ({"min_period": 1e-5}, "over the limit"),
        ({"judge": "oracle"}, "no judge"),
        ({"max_fap": 0.01}, "--judge fap"),
        ({"stellar_mass": 2e30}, "solar masses"),
        ({"known": ["3,4,5"]}, "PERIOD"),
        ({"known": [(3.0, 2100.0)]}, "same clock"),
        ({"known": [3.0, 3.0]}, "twice"),
    ],
)
def test_bad_options_name_their_remedy(options, cause):
    time = nights()
    with pytest.raises(InputError, match=cause):
        planets.search(time, noise(time), 2.0, **options)


@pytest.fixture
def star_file(tmp_path):
    time = nights()
    table = Table(
        {"bjd": time, "rv": orbit(time, 8.5, 20) + noise(time), "rv_err": np.full(90, 2.0)}
    )
    table.write(tmp_path / "star.csv")
    return tmp_path / "star.csv"


def test_the_command_prints_what_it_read_and_found(cli, star_file):
    ran = cli("planets", "search", star_file, "--stellar-mass", 1)
    assert ran.status == 0
    assert "time = bjd" in ran.err
    assert "8.50" in ran.out or "8.49" in ran.out
    assert "1 planet" in ran.out


def test_the_command_keeps_the_good_stars_beside_a_bad_one(cli, star_file, tmp_path):
    (tmp_path / "page.csv").write_text("<!DOCTYPE html><html><body>Not found</body></html>")
    ran = cli("planets", "search", star_file, tmp_path / "page.csv", "-o", tmp_path / "out.ecsv")
    assert ran.status == 1
    assert "page.csv" in ran.err
    table = Table.read(tmp_path / "out.ecsv")
    assert table["period"].unit == u.d
    assert list(table["star"][table["verdict"] == "planet"]) == ["star"]


def test_combining_files_gives_one_star(cli, star_file, tmp_path):
    whole = Table.read(star_file)
    whole[:45].write(tmp_path / "a.csv")
    whole["rv"] += 500
    whole[45:].write(tmp_path / "b.csv")
    result = planets.search([tmp_path / "a.csv", tmp_path / "b.csv"], combine=True)
    assert len(result.stars) == 1
    assert periods(result) == pytest.approx([8.5], rel=1e-3)
