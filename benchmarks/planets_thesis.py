"""The thesis's test, redone. Name parts to run only those: judges stars range speed survey.

`survey` runs only if named, since it searches 1,500 realistic stars twice.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from astropy.table import Table
from common import SKYSIFT, data_dir, measure, print_table

from skysift import planets
from skysift.learn.metrics import Ranking
from skysift.planets.thesis.astronomer import label_peaks, run_rounds
from skysift.planets.thesis.judges import RECALL, CnnJudge
from skysift.planets.thesis.stars import ThesisSurvey

THESIS_STARS = 11_000


def compare(preset, stars):
    evaluation = planets.evaluate(preset=preset, stars=stars, jobs=1)
    table = evaluation.to_table()
    table["fewer_false"] = 1 - table["false_positives"] / table["false_positives"][0]
    table["more_planets"] = table["planets_found"] / table["planets_found"][0] - 1
    for rows in (table, evaluation.by_companions()):
        print_table(rows.colnames, rows.as_array().tolist())


def false_positives(is_planet, score):
    ranking = Ranking.of(is_planet, score)
    return int(ranking.false_positives[ranking.recall.searchsorted(RECALL)])


def position_and_height(peaks):
    """Cross-validated scores of boosted trees that see nothing else."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import GroupKFold, cross_val_predict

    trees = HistGradientBoostingClassifier(max_depth=4, random_state=0)
    seen = np.column_stack([peaks["peak_index"], peaks["power"]])
    folds = GroupKFold(5).split(seen, groups=np.arange(len(seen)) // 4)
    return cross_val_predict(trees, seen, peaks["is_planet"], cv=folds, method="decision_function")


def statistics(peaks):
    real, first = np.asarray(peaks["is_planet"]), peaks[::4]
    alone = first[first["companions"] == 0]
    return {
        "no planets: median power of the first peak": float(np.median(alone["power"])),
        "no planets: its 95th percentile": float(np.percentile(alone["power"], 95)),
        "no planets: share of first peaks beyond 10 d": float(np.mean(alone["peak_index"] < 190)),
        **{
            f"planets among the peaks of 1,000 stars with {count}": round(
                4000 * real[peaks["companions"] == count].mean()
            )
            for count in range(1, 5)
        },
        "median power of the planets' peaks": float(np.median(peaks["power"][real])),
        "recall at a FAP of 0.05": float(np.mean(peaks["log_fap"][real] < -1.3)),
        "precision at a FAP of 0.05": float(np.mean(real[peaks["log_fap"] < -1.3])),
        "false positives: height alone": false_positives(real, peaks["power"]),
        "false positives: position and height": false_positives(real, position_and_height(peaks)),
    }


def published_stars():
    theirs = Table.read(data_dir() / "rv/peers/exoplannet_test_peaks.parquet")
    theirs.rename_columns(["n_planets", "peak_power"], ["companions", "power"])
    ours = planets.simulate(len(theirs) // 4, preset="thesis", seed=2, jobs=1).peaks()
    theirs, ours = statistics(theirs), statistics(ours)
    print_table(["", "published", "ours"], [(name, theirs[name], ours[name]) for name in ours])


def period_range(count=1000):
    """The network on strong planets inside its range, and on the like outside it."""
    judge, rows = CnnJudge.load(), []
    for periods in [(10.0, 100.0), (2.5, 8.0)]:
        survey, strong = ThesisSurvey(seed=2, periods=periods), []
        for star in map(survey.star, range(1, 5 * count, 5)):  # those with one planet
            rounds = run_rounds(star.series)
            if label_peaks(rounds, star.companions)[0] and rounds.power[0] > 0.3:
                strong.append(rounds.periodograms[0])
        accepted = judge.log_odds(np.array(strong)) >= judge.threshold
        rows.append(("{:g}-{:g} d".format(*periods), len(strong), float(accepted.mean())))
    print_table(["periods", "planets with power over 0.3", "share that cnn accepts"], rows)


def speed():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "stars.fits")
        command = ["planets", "simulate", "--preset", "thesis", "--stars", THESIS_STARS]
        cost = measure(*SKYSIFT, *command, "--jobs", 2, "-o", output)
        peaks = Table.read(output.with_suffix(".peaks.fits"), memmap=True)
        print_table(
            ["periodograms with FAPs", "CPU s", "wall s on two cores", "MB"],
            [(len(peaks), cost.cpu, cost.wall, cost.megabytes)],
        )


PARTS = {
    "judges": lambda: compare("thesis", 5000),
    "stars": published_stars,
    "range": period_range,
    "speed": speed,
    "survey": lambda: compare("survey", 1000),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or ["judges", "stars", "range", "speed"]:
        PARTS[part]()
