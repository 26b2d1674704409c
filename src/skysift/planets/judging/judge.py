"""The neural judge: a small ensemble that tells from a signal's clues what causes it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.learn.modelfile import ModelFile, load_model
from skysift.learn.perceptron import Perceptron
from skysift.planets.astronomer.clues import CLUE_NAMES
from skysift.planets.series import Floats

METHOD = "neural-survey"


class Cause(IntEnum):
    """The judge's classes. An alias is a real companion at the wrong period."""

    COMPANION = 0
    ALIAS = 1
    ACTIVITY = 2
    SYSTEMATIC = 3
    NOISE = 4


@dataclass(frozen=True, eq=False)
class Judge:
    """The networks, and the mean and scatter by which clues are standardised for them."""

    network: Perceptron
    mean: Floats
    scatter: Floats
    hash: str = ""

    @classmethod
    def load(cls, model: PathLike | ModelFile | None = None) -> "Judge":
        """Open a judge made by `train`, or the shipped one."""
        stored = load_model(model, job="planets", shipped="survey")
        if stored.method != METHOD:
            raise InputError(
                f"this {stored.method} model is not a judge for real data; "
                "make one with 'skysift planets train --preset survey'"
            )
        if list(stored.preprocessing["clues"]) != CLUE_NAMES:
            raise InputError("this judge was trained on other clues than this version gives")
        network = Perceptron.from_arrays(stored.group("network"))
        return cls(network, stored.arrays["mean"], stored.arrays["scatter"], stored.hash)

    def standardise(self, clues: Floats) -> Floats:
        """Scale rows of clues as in training; far beyond what was seen, a network only guesses."""
        return np.clip((clues - self.mean) / self.scatter, -6, 6)

    def probabilities(self, clues: Floats) -> Floats:
        """The probability of each `Cause`, for each row of clues."""
        logits = self.network.predict(self.standardise(clues)).astype(np.float64)
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        probabilities: Floats = (odds / odds.sum(axis=-1, keepdims=True)).mean(axis=0)
        return probabilities
