"""Binary against single hot subdwarfs in Gaia BP/RP: `rare train` beside LightGBM.

Five-fold cross-validation, repeated; every method sees the same folds. About two CPU minutes.
"""

import time

import numpy as np
from common import data_dir, print_table
from lightgbm import LGBMClassifier
from sklearn.model_selection import RepeatedStratifiedKFold

from skysift import rare
from skysift.learn.metrics import Ranking
from skysift.spectra.xp_files import read_xp

TARGET, REPEATS = "hot_subdwarf_binary", 3


def ours(train, test):
    model = rare.train(train, target=TARGET, jobs=1)
    return model.calibration.log_odds(model.scorer.judge(model.encoder.features(test))[0])


def lightgbm(scale, **settings):
    def score(train, test):
        trees = LGBMClassifier(verbose=-1, n_jobs=1, **settings)
        trees.fit(scale(train.values), train.columns["label"] == TARGET)
        return trees.predict(scale(test.values), raw_score=True)

    return score


def unit_length(values):
    return values / np.linalg.norm(values, axis=1, keepdims=True)


METHODS = {
    "skysift": ours,
    "LightGBM, coefficients of unit length": lightgbm(unit_length),
    "the same, slower and shallower": lightgbm(
        unit_length, n_estimators=300, learning_rate=0.03, num_leaves=8, colsample_bytree=0.5
    ),
    "LightGBM, raw coefficients": lightgbm(np.asarray),
}

if __name__ == "__main__":
    stars = read_xp(data_dir() / "rare/xp_labelled.npz")
    stars = stars[np.char.startswith(stars.columns["label"], "hot_subdwarf")]
    truth = stars.columns["label"] == TARGET
    splits = list(RepeatedStratifiedKFold(n_repeats=REPEATS, random_state=7).split(truth, truth))
    rows = []
    for name, method in METHODS.items():
        scores, start = np.zeros((REPEATS, len(stars))), time.process_time()
        for number, (train, test) in enumerate(splits):
            scores[number // 5, test] = method(stars[train], stars[test])
        precision = [Ranking.of(truth, score).average_precision for score in scores]
        each = (time.process_time() - start) / len(splits)
        rows.append([name, f"{np.mean(precision):.4f}", f"{np.std(precision, ddof=1):.4f}", each])
    print_table(["method", "average precision", "scatter of repeats", "CPU s a fit"], rows)
