"""The two trained judges of the thesis's peaks: its own network, and ours."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.learn.modelfile import ModelFile, load_model
from skysift.learn.perceptron import Perceptron
from skysift.planets.series import Floats
from skysift.planets.thesis.astronomer import Rounds
from skysift.planets.thesis.clues import gather_clues
from skysift.planets.thesis.cnn import PeakNetwork

RECALL = 0.62
"""The recall of the thesis's FAP, at which it compares judges and sets their thresholds."""


@dataclass(frozen=True, eq=False)
class CnnJudge:
    """The thesis's network, and the log odds from which it keeps `RECALL` of the planets."""

    METHOD: ClassVar[str] = "cnn-thesis"

    network: PeakNetwork
    threshold: float = 0.0
    hash: str = ""

    @classmethod
    def load(cls, model: PathLike | ModelFile | None = None) -> Self:
        """Open a network made by `train`, or the shipped one."""
        stored = _open(model, "cnn", cls.METHOD)
        network = PeakNetwork.from_arrays(stored.group("network"))
        return cls(network, stored.settings["threshold"], stored.hash)

    @staticmethod
    def inputs(rounds: Rounds) -> Floats:
        """What the network sees of each peak: its periodogram."""
        return rounds.periodograms

    def log_odds(self, inputs: Floats) -> Floats:
        """The log odds that each peak is a planet."""
        return self.network.predict(inputs)


@dataclass(frozen=True, eq=False)
class NeuralJudge:
    """An ensemble on the clues, and the mean and scatter by which they are standardised for it."""

    METHOD: ClassVar[str] = "neural-thesis"

    network: Perceptron
    mean: Floats
    scatter: Floats
    hash: str = ""

    @classmethod
    def load(cls, model: PathLike | ModelFile | None = None) -> Self:
        """Open a judge made by `train`, or the shipped one."""
        stored = _open(model, "neural", cls.METHOD)
        network = Perceptron.from_arrays(stored.group("network"))
        return cls(network, stored.arrays["mean"], stored.arrays["scatter"], stored.hash)

    @staticmethod
    def inputs(rounds: Rounds) -> Floats:
        """What the network sees of each peak: its clues."""
        return np.column_stack(list(gather_clues(rounds).values()))

    def standardise(self, inputs: Floats) -> Floats:
        """Scale rows of clues as in training."""
        return np.clip((inputs - self.mean) / self.scatter, -6, 6)

    def log_odds(self, inputs: Floats) -> Floats:
        """The log odds that each peak is a planet."""
        members = self.network.predict(self.standardise(inputs))[..., 0]
        log_odds: Floats = members.mean(axis=0, dtype=float)
        return log_odds


def _open(model: PathLike | ModelFile | None, judge: str, method: str) -> ModelFile:
    stored = load_model(model, job="planets", shipped=f"thesis-{judge}")
    if stored.method != method:
        raise InputError(
            f"this is a {stored.method} model, not a {method} one; "
            f"make one with 'skysift planets train --preset thesis --judge {judge}'"
        )
    return stored
