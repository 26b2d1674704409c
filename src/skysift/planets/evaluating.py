"""`planets evaluate`: compare the judges on fresh simulated stars."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler, Workers
from skysift.learn.modelfile import ModelFile, load_model
from skysift.planets.astronomer.examine import MAX_FAP
from skysift.planets.evaluation.results import Evaluation
from skysift.planets.evaluation.trials import Trial, try_survey, try_thesis
from skysift.planets.searching import make_searcher
from skysift.planets.simulating import MAX_STARS, Preset, make_supply, star_ranges
from skysift.planets.simulation.survey import Survey
from skysift.planets.thesis.judges import RECALL, CnnJudge, NeuralJudge
from skysift.planets.thesis.stars import ThesisSurvey

DEFAULT_STARS = 5000
STARS_RANGE = (20, 1_000_000)
_STARS_PER_TASK = {"survey": 10, "thesis": 125}
_LAX_FAP = 0.05  # how far the classical search goes on, so that any usual threshold can be read off
# Training numbers its stars from 0, so these are fresh whatever the seed.
_FIRST_TUNING, _FIRST_TEST = MAX_STARS, 2 * MAX_STARS


def evaluate(
    *,
    preset: Preset = "survey",
    stars: int = DEFAULT_STARS,
    recall: float | None = None,
    calendars: Any = None,
    model: PathLike | ModelFile | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Evaluation:
    """Compare the judges on simulated `stars`, with thresholds from half as many others.

    Parameters
    ----------
    preset
        "survey" compares `fap` and `neural` on realistic stars. "thesis" adds `cnn`, on the
        stars of Nieto (2020).
    recall
        Where to compare them. By default the thesis's 0.62, or for "survey" the recall of a FAP
        of 0.001.
    calendars
        Velocity files or tables whose dates and errors the stars are given.
    model
        A judge made by `train`, in place of the shipped one of its kind.
    """
    if not STARS_RANGE[0] <= stars <= STARS_RANGE[1]:
        raise InputError("--stars must be from {:,} to {:,}".format(*STARS_RANGE))
    if recall is not None and not 0 < recall <= 1:
        raise InputError("--recall must be above 0 and at most 1")
    supply = make_supply(preset, calendars, seed)
    run, hashes = (
        _survey_trial(supply, model) if isinstance(supply, Survey) else _thesis_trial(supply, model)
    )

    def trial(first: int, count: int, label: str) -> Trial:
        runs = star_ranges(count, _STARS_PER_TASK[preset])
        tasks = [range(first + numbers.start, first + numbers.stop) for numbers in runs]
        done = Trial.join(workers.map(run, tasks, label=label))
        if not done.peaks["fap"].is_planet.any():
            raise InputError(f"no planet was found in {count} stars; give more with --stars")
        return done

    with Workers(jobs, scheduler) as workers:
        tuning = trial(_FIRST_TUNING, stars // 2, "Setting thresholds")
        test = trial(_FIRST_TEST, stars, "Testing")
    recall = recall or (RECALL if preset == "thesis" else _classical_recall(tuning))
    settings = {"preset": preset, "stars": stars, "seed": seed, "calendars": supply.fingerprint()}
    return Evaluation(test, tuning, recall, settings | hashes)


def _survey_trial(
    survey: Survey, model: PathLike | ModelFile | None
) -> tuple[Callable[[range], Trial], dict[str, Any]]:
    neural, classical = make_searcher(model=model), make_searcher(judge="fap", max_fap=_LAX_FAP)
    return partial(try_survey, survey, neural, classical), {"model": neural.settings()["model"]}


def _thesis_trial(
    survey: ThesisSurvey, model: PathLike | ModelFile | None
) -> tuple[Callable[[range], Trial], dict[str, Any]]:
    given = None if model is None else load_model(model, job="planets")
    is_cnn = given is not None and given.method == CnnJudge.METHOD
    judges: dict[str, CnnJudge | NeuralJudge] = {
        "cnn": CnnJudge.load(given if is_cnn else None),
        "neural": NeuralJudge.load(None if is_cnn else given),
    }
    hashes = {f"{name}_model": judge.hash for name, judge in judges.items()}
    return partial(try_thesis, survey, judges), hashes


def _classical_recall(tuning: Trial) -> float:
    peaks = tuning.peaks["fap"]
    kept = peaks.score[peaks.is_planet] >= -np.log10(MAX_FAP)
    return max(int(kept.sum()), 1) / len(kept)
