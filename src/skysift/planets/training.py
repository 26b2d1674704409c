"""`planets train`: simulate stars, search them, and teach a judge what was real."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler, Workers
from skysift.learn.checkpoint import Checkpoint
from skysift.learn.modelfile import ModelFile
from skysift.planets.judging.examples import Examples, make_examples
from skysift.planets.simulating import Preset, make_supply, star_ranges
from skysift.planets.simulation.survey import Survey
from skysift.planets.thesis import examples as thesis
from skysift.planets.thesis.judges import CnnJudge, NeuralJudge

DEFAULT_STARS = {
    ("survey", "neural"): 36_000,
    ("thesis", "neural"): 30_000,
    ("thesis", "cnn"): 10_000,
}
MIN_STARS = 100
MAX_CNN_STARS = 200_000  # their periodograms are held in memory, 16 kB for each
_STARS_PER_TASK = {"survey": 25, "thesis": 250}


def train(
    *,
    preset: Preset = "survey",
    judge: Literal["neural", "cnn"] = "neural",
    stars: int | None = None,
    calendars: Any = None,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> ModelFile:
    """Train a judge on simulated stars, and return it for `search(model=...)` or to `save`.

    Parameters
    ----------
    preset, judge
        "survey" gives a judge for real data. "thesis" gives one for the stars of Nieto (2020):
        ours, for `evaluate`, or with "cnn" the thesis's own network.
    stars
        How many to simulate; by default as many as for the shipped judge.
    calendars
        Velocity files or tables whose dates and errors the stars are given.
    checkpoints
        A folder with which the same call continues an interrupted one.
    """
    supply = make_supply(preset, calendars, seed)
    stars = _count_stars(preset, judge, stars)
    if isinstance(supply, Survey):
        from skysift.planets.judging.learning import learn_judge

        make, learn = partial(make_examples, supply), learn_judge
    else:
        from skysift.planets.thesis.learning import learn_cnn, learn_neural

        inputs = CnnJudge.inputs if judge == "cnn" else NeuralJudge.inputs
        make = partial(thesis.make_examples, supply, inputs)
        learn = learn_cnn if judge == "cnn" else learn_neural
    trained_on = {"preset": preset, "stars": stars, "seed": seed, "calendars": supply.fingerprint()}
    checkpoint = Checkpoint(checkpoints, "examples", judge, trained_on)
    with Workers(jobs, scheduler) as workers:
        examples = _gather(make, star_ranges(stars, _STARS_PER_TASK[preset]), workers, checkpoint)
    return learn(examples, trained_on, seed, checkpoints)


def _count_stars(preset: str, judge: str, stars: int | None) -> int:
    if judge not in {"neural", "cnn"}:
        raise InputError(f"there is no judge {judge!r} to train; give neural or cnn")
    if (preset, judge) not in DEFAULT_STARS:
        raise InputError("the thesis's network knows only the thesis's grid; give --preset thesis")
    stars = DEFAULT_STARS[preset, judge] if stars is None else stars
    if stars < MIN_STARS:
        raise InputError(
            f"{stars} stars are too few to learn from; give --stars {MIN_STARS} or more"
        )
    if judge == "cnn" and stars > MAX_CNN_STARS:
        raise InputError(f"--judge cnn trains in memory; give --stars {MAX_CNN_STARS:,} or fewer")
    return stars


def _gather(
    make: Callable[[range], Examples], tasks: list[range], workers: Workers, checkpoint: Checkpoint
) -> Examples:
    saved = dict(checkpoint.restore() or {})
    done = int(saved.pop("tasks", 0))
    parts = [Examples(**saved)] if done else []
    for part in workers.map(make, tasks[done:], label="Searching simulated stars"):
        parts.append(part)
        done += 1
        if checkpoint.due or done == len(tasks):
            parts = [Examples.join(parts)]
            checkpoint.save(vars(parts[0]) | {"tasks": np.array(done)})
    return Examples.join(parts)
