"""`search --judge cnn`, and training the thesis's judges."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from skysift import planets
from skysift.core.errors import InputError
from skysift.learn.modelfile import SHIPPED
from skysift.planets.simulation.companions import Companion
from skysift.planets.thesis.stars import ThesisSurvey

QUIET = ThesisSurvey(seed=3).star(0).series


def with_planets(*orbits):
    return replace(QUIET, rv=QUIET.rv + sum(orbit.velocity(QUIET.time) for orbit in orbits))


def test_the_network_finds_planets_in_a_file(cli, tmp_path):
    series = with_planets(Companion(13.1, 9.0), Companion(77.0, 7.0))
    Table({"time": series.time, "rv": series.rv, "rv_err": series.rv_err}).write(tmp_path / "a.csv")
    output, page = tmp_path / "out.ecsv", tmp_path / "summary.png"
    ran = cli(
        "planets", "search", tmp_path / "a.csv", "--judge", "cnn", "-o", output, "--report", page
    )
    assert ran.status == 0, ran.err
    table = Table.read(output)
    assert table["verdict"].tolist() == ["planet", "planet", "noise"]
    assert np.all(np.abs(table["period"][:2] - [13.1, 77.0]) < 3 * table["period_err"][:2])
    assert np.all(np.abs(table["k"][:2] - [9.0, 7.0]) < 3 * table["k_err"][:2])
    assert table["p_planet"][2] < 0.5 < table["p_planet"][1]
    assert page.stat().st_size > 10_000


def test_a_star_without_planets_has_its_best_peak_listed():
    (signal,) = planets.search(QUIET, judge="cnn").signals
    assert signal.verdict == "noise"
    assert signal.period > 2


def test_a_giant_is_reported_once():
    found = planets.search(with_planets(Companion(23.4, 300.0)), judge="cnn").planets
    assert [round(planet.period, 1) for planet in found] == [23.4]


def test_a_weak_signal_outside_the_range_says_why_it_is_rejected():
    (signal,) = planets.search(with_planets(Companion(4.23, 4.0)), judge="cnn").signals
    assert signal.period == pytest.approx(4.23, abs=0.02)
    assert "outside 10 to 100 d" in signal.reason


def keeping(rows):
    return planets.Series.from_arrays(QUIET.time[rows], QUIET.rv[rows], QUIET.rv_err[rows])


@pytest.mark.parametrize(
    ("series", "words"),
    [
        (keeping(slice(0, 120)), "120 visits over 119 d"),
        (replace(QUIET, time=3 * QUIET.time), "200 visits over 59"),
        (keeping(np.r_[:90, 100:200]), "a gap of 11 d"),
        (replace(QUIET, instrument=np.arange(200) % 2, instruments=("a", "b")), "2 instruments"),
        (with_planets(Companion(4.23, 56.0)), "strong signal near 4.23 d"),
    ],
)
def test_other_data_are_refused(series, words):
    with pytest.raises(InputError, match=f"10 to 100 d.*{words}.*--judge neural"):
        planets.search(series, judge="cnn")


def test_other_ranges_and_models_are_refused():
    with pytest.raises(InputError, match="--min-period"):
        planets.search(QUIET, judge="cnn", min_period=2)
    with pytest.raises(InputError, match="--preset thesis --judge cnn"):
        planets.search(QUIET, judge="cnn", model=SHIPPED / "planets-survey.safetensors")
    with pytest.raises(InputError, match="not a judge for real data"):
        planets.search(QUIET, model=SHIPPED / "planets-thesis-neural.safetensors")


@pytest.mark.parametrize("judge", ["cnn", "neural"])
def test_a_trained_judge_replaces_the_shipped_one(cli, tmp_path, judge):
    path = tmp_path / "judge.safetensors"
    ran = cli(
        "planets", "train", "--preset", "thesis", "--judge", judge, "--stars", 150, "-o", path
    )
    assert ran.status == 0, ran.err
    ours, shipped = (
        planets.evaluate(preset="thesis", stars=30, model=model, jobs=1).to_table()
        for model in (path, None)
    )
    changed = ours["judge"][ours["threshold"] != shipped["threshold"]]
    assert changed.tolist() == [judge]
    assert ours["average_precision"].min() > 0.5  # chance is 0.2
