"""Rebuild the shipped model of white dwarf + M dwarf binaries: about ten minutes of one core.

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
from skysift.rare.finding import PREVALENCE
from skysift.rare.model import Classifier
from skysift.rare.network import Network, train_network

ENCODER = Optical(GRID)
CLASSES = tuple(SHARES)
TRAINING, CALIBRATION, AT_ONCE = 1_600_000, 400_000, 4000
MEMBERS, HIDDEN = 4, (384, 192, 96)
SCHEDULE = Schedule(epochs=4, batch_size=512, learning_rate=2e-3, weight_decay=0.05, clip=1.0)
# A binary counts for a twentieth, so that the network spends its effort on what fools it.
TARGET_WEIGHT = 0.05


def simulate(survey, count, encoder=ENCODER):
    """Features and class numbers."""
    features, classes = [], []
    for _ in range(count // AT_ONCE):
        spectra = survey.draw(AT_ONCE)
        features.append(encoder.features(spectra).astype(np.float16))
        classes.append([CLASSES.index(label) for label in spectra.columns["label"]])
    return np.concatenate(features), np.concatenate(classes)


def calibrate(score, is_target):
    """Platt's line, fitted at the true rarity and where it matters: among the highest scores.

    Choosing rows by their score leaves the odds at each score as they were.
    """
    weight = np.where(
        is_target, PREVALENCE / is_target.mean(), (1 - PREVALENCE) / (~is_target).mean()
    )
    high = score > np.quantile(score[~is_target], 0.99)
    return replace(Platt.fit(score[high], is_target[high], weight[high]), prevalence=PREVALENCE)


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


def finish(network, basis):
    features, classes = simulate(Survey("validation", basis, seed=1), CALIBRATION)
    score = network.judge(features)[0]
    calibration = calibrate(score, classes == 0)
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
    model = finish(train_members(basis), basis)
    model.save(sys.argv[1] if sys.argv[1:] else SHIPPED / "rare-wdms.safetensors", overwrite=True)
    print(model.calibration, model.scores)
