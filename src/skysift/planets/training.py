"""`planets train`: simulate stars, search them, and teach a judge what was real."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler, Workers
from skysift.learn.checkpoint import Checkpoint
from skysift.learn.modelfile import ModelFile
from skysift.planets.judging.examples import Examples, make_examples
from skysift.planets.simulating import Preset, make_survey, star_ranges
from skysift.planets.simulation.survey import Survey

DEFAULT_STARS = 60_000
MIN_STARS = 100
_STARS_PER_TASK = 25


def train(
    *,
    preset: Preset = "survey",
    stars: int = DEFAULT_STARS,
    calendars: Any = None,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> ModelFile:
    """Train a judge on simulated stars, and return it for `search(model=...)` or to `save`.

    `calendars` are velocity files or tables whose dates and errors the stars are given. With a
    folder of `checkpoints`, the same call continues an interrupted one.
    """
    from skysift.planets.judging.learning import learn_judge

    if stars < MIN_STARS:
        raise InputError(
            f"{stars} stars are too few to learn from; give --stars {MIN_STARS} or more"
        )
    survey = make_survey(calendars, seed)
    with Workers(jobs, scheduler) as workers:
        examples = _gather(survey, stars, workers, checkpoints)
    trained_on = {"preset": preset, "stars": stars, "seed": seed, "calendars": survey.fingerprint()}
    return learn_judge(examples, trained_on, seed, checkpoints)


def _gather(survey: Survey, stars: int, workers: Workers, checkpoints: PathLike | None) -> Examples:
    checkpoint = Checkpoint(checkpoints, "examples", survey.fingerprint(), survey.seed, stars)
    saved = dict(checkpoint.restore() or {})
    done = int(saved.pop("tasks", 0))
    parts = [Examples(**saved)] if done else []
    tasks = star_ranges(stars, _STARS_PER_TASK)
    for part in workers.map(
        partial(make_examples, survey), tasks[done:], label="Searching simulated stars"
    ):
        parts.append(part)
        done += 1
        if checkpoint.due or done == len(tasks):
            parts = [Examples.join(parts)]
            checkpoint.save(asdict(parts[0]) | {"tasks": np.array(done)})
    return Examples.join(parts)
