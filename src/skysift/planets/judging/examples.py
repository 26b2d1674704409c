"""Labelled clues, from searching simulated stars just as real ones are searched."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from skysift.planets.astronomer.clues import CLUE_NAMES
from skysift.planets.astronomer.examine import MIN_PERIOD, Scope, examine
from skysift.planets.judging.truth import true_causes
from skysift.planets.model.epochs import Integers
from skysift.planets.series import Floats
from skysift.planets.simulation.survey import Survey

_MIN_PERIODS = (MIN_PERIOD, MIN_PERIOD, 1.1, 1.5)  # users choose, and aliases depend on it


@dataclass(frozen=True, eq=False)
class Examples:
    """One row for each signal: its clues, its true `Cause`, and the number of its star."""

    clues: Floats
    cause: Integers
    star: Integers

    @classmethod
    def join(cls, parts: Iterable["Examples"]) -> "Examples":
        """Put chunks together."""
        columns = zip(*((part.clues, part.cause, part.star) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def make_examples(survey: Survey, numbers: range) -> Examples:
    """Simulate and search these stars of a survey."""
    clues, causes, stars = [], [], []
    for number in numbers:
        simulated = survey.star(number)
        scope = Scope(min_period=_MIN_PERIODS[number % len(_MIN_PERIODS)])
        examination = examine(simulated.series, scope)
        clues += [suspect.clues.vector() for suspect in examination.suspects]
        causes += true_causes(examination, simulated)
        stars += [number] * len(examination.suspects)
    return Examples(
        np.reshape(clues, (-1, len(CLUE_NAMES))),
        np.array(causes, np.int64),
        np.array(stars, np.int64),
    )
