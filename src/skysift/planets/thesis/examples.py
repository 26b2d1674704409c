"""Labelled peaks of the thesis's stars, as a judge sees them."""

from collections.abc import Callable

import numpy as np

from skysift.planets.judging.examples import Examples
from skysift.planets.judging.judge import Cause
from skysift.planets.series import Floats
from skysift.planets.thesis.astronomer import ROUNDS, Rounds, label_peaks, run_rounds
from skysift.planets.thesis.stars import ThesisSurvey


def make_examples(
    survey: ThesisSurvey, inputs: Callable[[Rounds], Floats], numbers: range
) -> Examples:
    """Simulate these stars, and give the `inputs` of their peaks, in single precision."""
    rows, real = [], []
    for star in map(survey.star, numbers):
        rounds = run_rounds(star.series)
        rows.append(inputs(rounds))
        real.append(label_peaks(rounds, star.companions))
    cause = np.where(np.concatenate(real), Cause.COMPANION, Cause.NOISE)
    return Examples(np.concatenate(rows, dtype=np.float32), cause, np.repeat(numbers, ROUNDS))
