"""Fitting the thesis's network, and ours, to the labelled peaks of simulated stars."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import optax
from numpy.typing import NDArray

from skysift.core.files import PathLike
from skysift.learn.calibration import threshold_for_recall
from skysift.learn.metrics import Decisions, Ranking
from skysift.learn.modelfile import ModelFile, grouped
from skysift.learn.perceptron import Perceptron
from skysift.learn.training import Schedule, fit
from skysift.planets.judging.examples import Examples
from skysift.planets.judging.judge import Cause
from skysift.planets.series import Floats
from skysift.planets.thesis.cnn import PeakNetwork
from skysift.planets.thesis.judges import RECALL, CnnJudge, NeuralJudge
from skysift.planets.thesis.stars import MAX_PLANETS

_HELD_OUT = 10  # one star in this many
_HIDDEN = (64, 32)
_MEMBERS = 4
_CNN_SCHEDULE = Schedule(epochs=3, batch_size=32, learning_rate=2e-3, clip=1.0)
_NEURAL_SCHEDULE = Schedule(epochs=14, batch_size=256, learning_rate=4e-3, weight_decay=0.1)


def learn_cnn(
    examples: Examples, trained_on: dict[str, Any], seed: int, checkpoints: PathLike | None = None
) -> ModelFile:
    """Train the thesis's network on periodograms, and set its threshold on held-out stars."""

    def loss(network: PeakNetwork, batch: Any, key: Any) -> Any:
        return optax.sigmoid_binary_cross_entropy(network(batch[0], key), batch[1]).mean()

    real, held_out = _labels(examples)
    # As in the thesis, the training set is nearer to balance than the test is: here, by leaving
    # out most of the lowest peaks, of which nearly none is a planet.
    low = examples.clues.max(axis=1) < np.median(examples.clues.max(axis=1))
    seen = ~held_out & ~(low & (np.random.default_rng(seed).random(len(low)) < 0.85))
    data = examples.clues[seen].astype(np.float32), real[seen].astype(np.float32)
    trained = fit(
        PeakNetwork.create(seed), loss, data, _CNN_SCHEDULE, seed=seed, checkpoints=checkpoints
    )
    return _described(
        CnnJudge.METHOD,
        grouped("network", trained.model.to_arrays()),
        trained_on | {"peaks": int(seen.sum())},
        CnnJudge(trained.model).log_odds,
        examples,
    )


def learn_neural(
    examples: Examples, trained_on: dict[str, Any], seed: int, checkpoints: PathLike | None = None
) -> ModelFile:
    """Train our judge on clues, and choose its epoch on held-out stars."""

    def loss(network: Perceptron, batch: Any, _key: Any) -> Any:
        return optax.sigmoid_binary_cross_entropy(network(batch[0])[..., 0], batch[1]).mean()

    real, held_out = _labels(examples)
    seen = examples.clues[~held_out]
    untrained = Perceptron.create([seen.shape[1], *_HIDDEN, 1], members=_MEMBERS, seed=seed)
    judge = NeuralJudge(untrained, seen.mean(axis=0), seen.std(axis=0) + 1e-3)
    clues, target = judge.standardise(examples.clues).astype(np.float32), real.astype(np.float32)
    trained = fit(
        untrained,
        loss,
        (clues[~held_out], target[~held_out]),
        _NEURAL_SCHEDULE,
        validation=(clues[held_out], target[held_out]),
        seed=seed,
        checkpoints=checkpoints,
    )
    scaling = {"mean": judge.mean, "scatter": judge.scatter}
    return _described(
        NeuralJudge.METHOD,
        grouped("network", trained.model.to_arrays()) | scaling,
        trained_on | {"peaks": len(seen)},
        replace(judge, network=trained.model).log_odds,
        examples,
    )


def _labels(examples: Examples) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which peaks are planets, and which are held out: whole runs of 0 to 4 planets."""
    held_out = examples.star // (MAX_PLANETS + 1) % _HELD_OUT == 0
    return examples.cause == Cause.COMPANION, held_out


def _described(
    method: str,
    arrays: dict[str, NDArray[Any]],
    trained_on: dict[str, Any],
    judge: Callable[[Floats], Floats],
    examples: Examples,
) -> ModelFile:
    real, held_out = _labels(examples)
    real, log_odds = real[held_out], judge(examples.clues[held_out])
    threshold = threshold_for_recall(log_odds, real, RECALL)
    return ModelFile(
        job="planets",
        method=method,
        arrays=arrays,
        settings={"threshold": threshold, "recall": RECALL},
        trained_on=trained_on,
        scores={
            "average_precision": Ranking.of(real, log_odds).average_precision,
            "precision_at_threshold": Decisions.of(real, log_odds >= threshold).precision,
        },
    )
