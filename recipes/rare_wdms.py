"""Rebuild the shipped model of white dwarf + M dwarf binaries: about seven minutes of one core.

Usage: SKYSIFT_DATA=... python recipes/rare_wdms.py [OUTPUT]
"""

import sys
from dataclasses import replace

import numpy as np
from rare_basis import GRID, fit_basis
from rare_simulation import SHARES, Survey

from skysift.learn.calibration import Platt
from skysift.learn.metrics import Ranking
from skysift.learn.modelfile import SHIPPED
from skysift.learn.perceptron import Perceptron
from skysift.learn.training import Schedule
from skysift.rare.encoding import Optical
from skysift.rare.model import Classifier
from skysift.rare.network import Network, train_network

ENCODER = Optical(GRID)
CLASSES = tuple(SHARES)
TRAINING, CALIBRATION, AT_ONCE = 1_600_000, 200_000, 4000
MEMBERS, HIDDEN = 4, (384, 192, 96)
SCHEDULE = Schedule(epochs=4, batch_size=512, learning_rate=2e-3, weight_decay=0.05, clip=1.0)
# A binary counts for a twentieth, so that the network spends its effort on what fools it.
TARGET_WEIGHT = 0.05
# Roughly the shares of SDSS's spectra, erring towards stars.
SURVEY = {
    "wdms": 0.001,
    "white_dwarf": 0.015,
    "m_star": 0.07,
    "other_star": 0.2,
    "cv": 0.0005,
    "quasar": 0.15,
    "galaxy": 0.48,
    "sky": 0.085,
}


def simulate(survey, count, encoder=ENCODER):
    """Features and class numbers."""
    features, classes = [], []
    for _ in range(count // AT_ONCE):
        spectra = survey.draw(AT_ONCE)
        features.append(encoder.features(spectra).astype(np.float16))
        classes.append([CLASSES.index(label) for label in spectra.columns["label"]])
    return np.concatenate(features), np.concatenate(classes)


def calibrate(score, classes):
    """Platt's line, fitted to a survey's mix and where it matters: among the highest scores.

    Choosing rows by their score leaves the odds at each score as they were.
    """
    shares = np.array([SURVEY[name] for name in CLASSES])
    weight = (shares / np.bincount(classes))[classes]
    high = score > np.quantile(score[classes != 0], 0.99)
    line = Platt.fit(score[high], classes[high] == 0, weight[high])
    return replace(line, prevalence=SURVEY["wdms"] / shares.sum())


def train_members(basis):
    features, classes = simulate(Survey("train", basis, seed=0), TRAINING)
    weights = np.where(classes == 0, TARGET_WEIGHT, 1)[:, None]
    sizes = [features.shape[1], *HIDDEN, len(CLASSES)]
    members = [
        train_network(
            Perceptron.create(sizes, seed=n), features, classes, weights, SCHEDULE, seed=n
        )
        for n in range(MEMBERS)
    ]
    # Calibrate the weights as they are stored, in half precision.
    return Network.from_arrays(Network.join(members).to_arrays())


def finish(network, basis, score, classes):
    calibration = calibrate(score, classes)
    accepted = calibration.probability(score) > 0.5
    trained_on = {
        "spectra": {name: round(share * TRAINING) for name, share in SHARES.items()},
        "source": "simulated from SDSS, LAMOST, MILES and STELIB spectra, templates and models",
    }
    scores = {
        "on": "simulated spectra made from objects kept out of training",
        "recall": accepted[classes == 0].mean(),
        "false_positive_rate": accepted[classes != 0].mean(),
        "auc": Ranking.of(classes == 0, score).auc,
    }
    return Classifier("network", CLASSES, ENCODER, network, calibration, basis, trained_on, scores)


if __name__ == "__main__":
    basis = fit_basis()
    network = train_members(basis)
    features, classes = simulate(Survey("validation", basis, seed=1), CALIBRATION)
    model = finish(network, basis, network.judge(features)[0], classes)
    model.save(sys.argv[1] if sys.argv[1:] else SHIPPED / "rare-wdms.safetensors", overwrite=True)
    print(model.calibration, model.scores)
