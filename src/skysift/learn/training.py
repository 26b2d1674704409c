"""The training loop, for any JAX pytree (a `Perceptron`, an Equinox module, a dict) and any loss.

Importing this module imports JAX. It runs on a GPU if JAX finds one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from skysift.core.errors import InputError, SkysiftError
from skysift.core.files import PathLike
from skysift.core.progress import Progress, say
from skysift.learn.checkpoint import Checkpoint
from skysift.learn.perceptron import Perceptron

Model = TypeVar("Model")

jax.tree_util.register_dataclass(
    Perceptron, data_fields=["weights", "biases"], meta_fields=["activation"]
)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How long and how fast to train, with AdamW.

    Attributes
    ----------
    anneal
        Warm the learning rate up over the first twentieth of the steps, then lower it along a
        cosine. Otherwise it is constant.
    weight_decay
        Decoupled, as in AdamW.
    clip
        The largest norm of a gradient.
    patience
        Stop after this many epochs without a better validation loss.
    """

    epochs: int
    batch_size: int = 128
    learning_rate: float = 1e-3
    anneal: bool = True
    weight_decay: float = 0.0
    clip: float | None = None
    patience: int | None = None

    def optimizer(self, steps_per_epoch: int) -> Any:
        """Return the Optax optimizer that follows this schedule."""
        rate: Any = self.learning_rate
        if self.anneal:
            steps = max(self.epochs * steps_per_epoch, 2)
            warm_up = max(steps // 20, 1)
            rate = optax.warmup_cosine_decay_schedule(rate / 25, rate, warm_up, steps, rate / 100)
        adam = optax.adamw(rate, weight_decay=self.weight_decay)
        return optax.chain(optax.clip_by_global_norm(self.clip), adam) if self.clip else adam


@dataclass(frozen=True)
class Trained(Generic[Model]):
    """A model with NumPy weights from its best epoch (its last, without validation data).

    The losses have one value for each epoch that was run.
    """

    model: Model
    train_loss: NDArray[np.float64]
    validation_loss: NDArray[np.float64]
    best_epoch: int


class _State(NamedTuple):
    """All that a checkpoint holds. Losses are NaN for the epochs still to come."""

    weights: Any
    optimizer: Any
    best_weights: Any
    losses: NDArray[np.float64]  # (training or validation, epoch)

    @property
    def epochs_done(self) -> int:
        return int(np.isfinite(self.losses[0]).sum())


def fit(
    model: Model,
    loss: Callable[[Model, Any, Any], Any],
    data: Any,
    schedule: Schedule,
    *,
    validation: Any = None,
    validation_loss: Callable[[Model, Any, Any], Any] | None = None,
    augment: Callable[[Any, Any], Any] | None = None,
    optimizer: Any = None,
    seed: int = 0,
    checkpoints: PathLike | None = None,
    label: str = "Training",
) -> Trained[Model]:
    """Train every floating-point array in `model` by minibatch gradient descent.

    Parameters
    ----------
    loss
        `loss(model, batch, key)` returns the batch's mean loss. The key is for dropout, and is
        None on validation data.
    data, validation
        An array, or a tuple or dict of arrays, with one row per example. A batch has the same form.
    validation_loss
        Judges the epochs in place of `loss`, and is called in the same way.
    augment
        `augment(batch, key)` returns what the loss sees of each training batch.
    optimizer
        An Optax optimizer, in place of the schedule's AdamW.
    checkpoints
        A folder in which long training saves its state. A call with the same model, data, loss and
        schedule continues from there, to the same result. Many calls may share one folder.
    """
    data, validation = jax.tree.map(jnp.asarray, (data, validation))
    rows = _count_rows(data)
    if not rows or schedule.epochs < 1:
        raise InputError("there is nothing to train on: no examples, or no epochs")
    batch_size = min(schedule.batch_size, rows)
    steps = -(-rows // batch_size)
    optimizer = optimizer or schedule.optimizer(steps)
    weights, fixed = eqx.partition(model, eqx.is_inexact_array)
    weights = jax.tree.map(jnp.asarray, weights)

    def run_epoch(weights: Any, moments: Any, epoch: Any, data: Any, validation: Any) -> Any:
        def step(carry: Any, drawn: Any) -> Any:
            (weights, moments), (chosen, key) = carry, drawn
            augment_key, loss_key = jax.random.split(key)
            batch = jax.tree.map(lambda array: array[chosen], data)
            batch = augment(batch, augment_key) if augment else batch
            value, gradient = jax.value_and_grad(
                lambda weights: loss(eqx.combine(weights, fixed), batch, loss_key)
            )(weights)
            updates, moments = optimizer.update(gradient, moments, weights)
            return (optax.apply_updates(weights, updates), moments), value

        number, order = epoch
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), steps)
        (weights, moments), values = jax.lax.scan(step, (weights, moments), (order, keys))
        judged = _mean_loss(validation_loss or loss, eqx.combine(weights, fixed), validation)
        return weights, moments, jnp.stack([values.mean(), judged])

    def shuffle(epoch: int) -> tuple[int, NDArray[np.int32]]:
        # The last batch is filled up with rows from the first, so that all have one shape.
        order = np.random.default_rng([seed, epoch]).permutation(rows).astype(np.int32)
        return epoch, np.resize(order, (steps, batch_size))

    losses = np.full((2, schedule.epochs), np.nan)
    state = _State(weights, jax.jit(optimizer.init)(weights), weights, losses)
    program = jax.jit(run_epoch).lower(weights, state.optimizer, shuffle(0), data, validation)
    # The program's text stands for the loss, the augmentation, the optimizer and the seed.
    recipe = (program.as_text(), schedule) if checkpoints else ()
    checkpoint = Checkpoint(checkpoints, *recipe, *jax.tree.leaves((weights, data, validation)))
    if saved := checkpoint.restore():
        state = tree_from_arrays(state, saved)
        say(f"Continuing from a checkpoint after epoch {state.epochs_done}.")

    compiled = None
    with Progress(label, schedule.epochs - state.epochs_done) as progress:
        while not _is_finished(state, schedule):
            compiled = compiled or program.compile()
            epoch = state.epochs_done
            weights, moments, values = compiled(
                state.weights, state.optimizer, shuffle(epoch), data, validation
            )
            state.losses[:, epoch] = np.asarray(values)
            if not np.isfinite(state.losses[0, epoch]):
                raise SkysiftError(
                    f"training diverged in epoch {epoch + 1}; "
                    "look for extreme values in the data, or lower the learning rate"
                )
            best = weights if _best_epoch(state.losses, epoch + 1) == epoch else state.best_weights
            state = _State(weights, moments, best, state.losses)
            progress.advance(detail=f"(loss {state.losses[0, epoch]:.4g})")
            if checkpoint.due or _is_finished(state, schedule):
                checkpoint.save(tree_to_arrays(state))

    train, judged = state.losses[:, : state.epochs_done]
    best_model = eqx.combine(jax.tree.map(np.asarray, state.best_weights), fixed)
    return Trained(best_model, train, judged, _best_epoch(state.losses, state.epochs_done))


def tree_to_arrays(model: Any) -> dict[str, NDArray[Any]]:
    """Return the arrays of any pytree, such as an Equinox module, for a model file."""
    leaves = jax.tree.leaves(eqx.filter(model, eqx.is_array))
    return {str(number): np.asarray(leaf) for number, leaf in enumerate(leaves)}


def tree_from_arrays(like: Model, arrays: Mapping[str, NDArray[Any]]) -> Model:
    """Return a pytree built as `like` is, holding the arrays from `tree_to_arrays`."""
    weights, fixed = eqx.partition(like, eqx.is_array)
    leaves, structure = jax.tree.flatten(weights)
    stored = [arrays.get(str(number)) for number in range(len(arrays))]
    if [np.shape(array) for array in stored] != [leaf.shape for leaf in leaves]:  # type: ignore[arg-type]
        raise InputError("the model's weights do not fit its network; train it again")
    restored = [np.array(array, leaf.dtype) for array, leaf in zip(stored, leaves, strict=True)]
    model: Model = eqx.combine(jax.tree.unflatten(structure, restored), fixed)
    return model


def _count_rows(data: Any) -> int:
    lengths = {len(array) for array in jax.tree.leaves(data)}
    if len(lengths) > 1:
        raise ValueError(f"the arrays have different numbers of rows: {sorted(lengths)}")
    return lengths.pop() if lengths else 0


def _mean_loss(loss: Callable[[Any, Any, Any], Any], model: Any, data: Any) -> Any:
    """Return the loss on all of the validation data, or NaN if there is none."""
    return loss(model, data, None) if _count_rows(data) else jnp.nan


def _best_epoch(losses: NDArray[np.float64], epochs_done: int) -> int:
    judged = losses[1, :epochs_done]
    return epochs_done - 1 if np.isnan(judged).all() else int(np.nanargmin(judged))


def _is_finished(state: _State, schedule: Schedule) -> bool:
    stale = state.epochs_done - 1 - _best_epoch(state.losses, state.epochs_done)
    return state.epochs_done == schedule.epochs or stale >= (schedule.patience or schedule.epochs)
