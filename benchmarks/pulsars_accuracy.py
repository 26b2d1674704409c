"""Average precision of `pulsars train` beside LightGBM and a perceptron, on the same folds.

Three repeats of five folds, grouped by observation where a table has them. About 90 s of CPU.
"""

import argparse
import warnings

import numpy as np
from common import data_dir, print_table
from lightgbm import LGBMClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skysift import pulsars
from skysift.core.tables import read_table
from skysift.learn.metrics import Ranking, reliability
from skysift.pulsars.read.tables import feature_rows

TABLES = {
    "HTRU 2 (8)": "htru2_lyon8",
    "HTRU 2 (30, binned)": "htru2_binned30",
    "HTRU 1 (8, binned)": "htru1_binned8",
}
MODELS = ("skysift", "LightGBM", "perceptron")


def out_of_fold(table, rows, seed):
    """Return each model's probabilities, and each row's fold."""
    grouped = rows.observations[0] != ""
    splitter = (StratifiedGroupKFold if grouped else StratifiedKFold)(
        5, shuffle=True, random_state=seed
    )
    scores, fold = np.empty((len(MODELS), len(rows))), np.empty(len(rows), int)
    splits = splitter.split(rows.values, rows.labels, rows.observations if grouped else None)
    for number, (train, test) in enumerate(splits):
        fold[test] = number
        model = pulsars.train(table[train], seed=seed, jobs=1)
        scores[0, test] = model.probability(rows.values[test])
        epochs = round(1000 * 200 / len(train))  # a thousand steps of 200 rows
        perceptron = MLPClassifier((64, 32), max_iter=epochs, random_state=seed)
        peers = LGBMClassifier(verbose=-1, n_jobs=1), make_pipeline(StandardScaler(), perceptron)
        for place, peer in enumerate(peers, 1):
            peer.fit(rows.values[train], rows.labels[train])
            scores[place, test] = peer.predict_proba(rows.values[test])[:, 1]
    return scores, fold


def compare(title, name, repeats):
    table = read_table(data_dir() / f"pulsars/tables/{name}.csv.gz")
    rows = feature_rows(table)
    truth = rows.labels == 1
    runs = [out_of_fold(table, rows, seed) for seed in range(repeats)]
    by_fold = np.array(
        [
            [Ranking.of(truth[fold == n], each[fold == n]).average_precision for each in scores]
            for scores, fold in runs
            for n in range(5)
        ]
    )
    for place, model in enumerate(MODELS):
        rankings = [Ranking.of(truth, scores[place]) for scores, _ in runs]
        precision = [ranking.average_precision for ranking in rankings]
        claimed, found, count = reliability(truth, runs[0][0][place], bins=10)
        yield (
            title,
            model,
            f"{np.mean(precision):.4f} ± {np.std(precision, ddof=1):.4f}",
            f"{by_fold[:, place].std(ddof=1):.4f}",
            f"{np.sum(by_fold[:, 0] > by_fold[:, place])} of {len(by_fold)}" if place else "",
            *(np.mean([each.recall_at(rate) for each in rankings]) for rate in (0.01, 0.001)),
            f"{np.nansum(abs(claimed - found) * count) / count.sum():.4f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    warnings.simplefilter("ignore", ConvergenceWarning)
    headings = ["table", "model", "average precision", "sd over folds", "folds that skysift wins"]
    print_table(
        [*headings, "recall at 1%", "recall at 0.1%", "calibration error"],
        [row for title, name in TABLES.items() for row in compare(title, name, repeats)],
    )
