"""`planets evaluate`."""

import numpy as np
import pytest
from astropy.table import Table

from skysift import planets
from skysift.planets.evaluation.results import Evaluation
from skysift.planets.evaluation.trials import Peaks, Trial

COLUMNS = ["judge", "recall", "precision", "false_positives", "average_precision"]
COLUMNS += ["seconds_per_peak"]


@pytest.fixture(scope="module")
def thesis():
    return planets.evaluate(preset="thesis", stars=400, jobs=1)


def trial_of(is_planet, score):
    count = len(score)
    ones = np.ones(count)
    peaks = Peaks(
        np.ones(count, int), ones, ones, np.array(is_planet, bool), np.array(score, float)
    )
    judged = {"neural": peaks}
    return Trial(judged, {"neural": ones}, judged, np.ones(count, int), np.array(is_planet))


def test_thresholds_come_from_the_separate_stars():
    tuning = trial_of([1, 1, 0, 1, 1], [9, 4, 3, 2, 1])
    test = trial_of([1, 0, 1, 0, 1, 0, 1, 0], [8, 7, 6, 5, 4, 3, 2, 1])
    (row,) = Evaluation(test, tuning, 0.5, {}).to_table()
    assert (row["recall"], row["false_positives"]) == (0.5, 1)
    assert row["precision"] == pytest.approx(2 / 3)
    assert row["average_precision"] == pytest.approx(np.mean([1, 2 / 3, 3 / 5, 4 / 7]))
    assert row["threshold"] == pytest.approx(1 / (1 + np.exp(-4)))
    assert (row["threshold_recall"], row["threshold_false_positives"]) == (0.75, 2)
    assert (row["planets_found"], row["search_precision"]) == (3, 0.6)


def test_the_shipped_judges_beat_the_fap_at_the_same_recall(thesis):
    table = thesis.to_table()
    assert table.colnames[:6] == COLUMNS
    assert table["judge"].tolist() == ["fap", "cnn", "neural"]
    assert set(table["recall"]) == {table["recall"][0]}
    assert table["recall"][0] == pytest.approx(0.62, abs=0.005)
    assert np.all(np.diff(table["average_precision"]) > 0.02)
    assert table["false_positives"][2] < 0.25 * table["false_positives"][0]


def test_the_virtual_astronomer_stops_at_its_first_rejection(thesis):
    counts = thesis.by_companions()
    assert counts["stars"].tolist() == [80] * 5
    assert counts["planets"].tolist() == [0, 80, 160, 240, 320]
    for judge, peaks in thesis.test.peaks.items():
        found = false = 0
        stars = zip(peaks.score.reshape(-1, 4), peaks.is_planet.reshape(-1, 4), strict=True)
        for scores, labels in stars:
            for score, real in zip(scores, labels, strict=True):
                if score < thesis.thresholds[judge]:
                    break
                found, false = found + real, false + (not real)
        assert (counts[f"{judge}_found"].sum(), counts[f"{judge}_false"].sum()) == (found, false)


def test_no_star_is_shared_between_training_tuning_and_test(thesis):
    training = planets.simulate(20, preset="thesis").peaks()["power"]
    test, tuning = thesis.test.peaks["fap"].power, thesis.tuning.peaks["fap"].power
    assert len({*training, *test, *tuning}) == len(training) + len(test) + len(tuning)


def test_the_page_shows_every_figure(thesis, tmp_path, open_page):
    thesis.report().save(tmp_path / "judges.html")
    page = open_page(tmp_path / "judges.html")
    assert page.locator("figure img").count() == 6
    assert page.locator("table").first.locator("tbody tr").count() == 3


def test_the_survey_preset_from_the_command(cli, tmp_path):
    output, page = tmp_path / "judges.ecsv", tmp_path / "judges.html"
    ran = cli("planets", "evaluate", "--stars", 40, "-o", output, "--report", page, "--jobs", 1)
    assert ran.status == 0, ran.err
    table = Table.read(output)
    assert table["judge"].tolist() == ["fap", "neural"]
    assert table["recall"][0] == table["recall"][1] > 0.5
    assert table["average_precision"].min() > 0.6
    assert page.read_text().count("<img") == 6
