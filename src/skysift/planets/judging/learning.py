"""Fitting the neural judge to labelled clues."""

from dataclasses import replace
from typing import Any

import numpy as np
import optax

from skysift.core.files import PathLike
from skysift.learn.metrics import Ranking, reliability
from skysift.learn.modelfile import ModelFile, grouped
from skysift.learn.perceptron import Perceptron
from skysift.learn.training import Schedule, fit
from skysift.planets.astronomer.clues import CLUE_NAMES
from skysift.planets.judging.examples import Examples
from skysift.planets.judging.judge import METHOD, Cause, Judge

_HIDDEN = (96, 64)
_MEMBERS = 5
_HELD_OUT = 10  # one star in this many
_SCHEDULE = Schedule(epochs=30, batch_size=256, learning_rate=4e-3, weight_decay=0.1)
# Real stars differ from simulated ones, so no decision may hang on one clue's exact value.
_BLUR, _DROPOUT = 0.08, 0.1


def _loss(network: Perceptron, batch: Any, key: Any) -> Any:
    clues, cause = batch
    logits = network(clues, dropout=_DROPOUT, key=key)
    return optax.softmax_cross_entropy(logits, cause).mean()


def _blurred(batch: Any, key: Any) -> Any:
    import jax

    clues, cause = batch
    return clues + _BLUR * jax.random.normal(key, clues.shape), cause


def learn_judge(
    examples: Examples, trained_on: dict[str, Any], seed: int, checkpoints: PathLike | None = None
) -> ModelFile:
    """Train on nine stars in ten, and choose the epoch and measure the scores on the tenth."""
    held_out = examples.star % _HELD_OUT == 0
    seen = examples.clues[~held_out]
    untrained = Perceptron.create(
        [len(CLUE_NAMES), *_HIDDEN, len(Cause)], members=_MEMBERS, seed=seed
    )
    judge = Judge(untrained, seen.mean(axis=0), seen.std(axis=0) + 1e-3)
    clues = judge.standardise(examples.clues).astype(np.float32)
    cause = np.eye(len(Cause), dtype=np.float32)[examples.cause]
    trained = fit(
        untrained,
        _loss,
        (clues[~held_out], cause[~held_out]),
        _SCHEDULE,
        validation=(clues[held_out], cause[held_out]),
        augment=_blurred,
        seed=seed,
        checkpoints=checkpoints,
    )
    judge = replace(judge, network=trained.model)
    p_planet = judge.probabilities(examples.clues[held_out])[:, Cause.COMPANION]
    real = examples.cause[held_out] == Cause.COMPANION
    claimed, true, _ = reliability(real, p_planet)
    return ModelFile(
        job="planets",
        method=METHOD,
        arrays=grouped("network", trained.model.to_arrays())
        | {"mean": judge.mean, "scatter": judge.scatter},
        settings={"classes": [cause.name.lower() for cause in Cause]},
        preprocessing={"clues": CLUE_NAMES},
        trained_on=trained_on | {"signals": len(seen)},
        scores={
            "average_precision": Ranking.of(real, p_planet).average_precision,
            "worst_calibration_error": float(np.nanmax(np.abs(claimed - true))),
            "validation_loss": float(trained.validation_loss[trained.best_epoch]),
        },
    )
