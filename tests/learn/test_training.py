import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from skysift import SkysiftError
from skysift.core.progress import Progress
from skysift.learn import checkpoint
from skysift.learn.perceptron import Perceptron
from skysift.learn.training import Schedule, fit, tree_from_arrays, tree_to_arrays

X = np.random.default_rng(0).normal(size=(203, 2)).astype(np.float32)
Y = X @ np.float32([2, -1])
LINE = {"slope": np.zeros(2, np.float32)}


def line_loss(line, batch, key):
    return jnp.mean((batch[0] @ line["slope"] - batch[1]) ** 2)


@pytest.mark.parametrize("activation", ["relu", "silu", "gelu", "selu", "sigmoid", "tanh"])
def test_numpy_forward_pass_agrees_with_jax_own_activations(activation):
    network = Perceptron.create([2, 5, 3], activation=activation, members=2)
    x = np.tile(30 * X, (6, 1))
    stored = Perceptron.from_arrays(network.to_arrays())
    for member, output in enumerate(stored.predict(x)):
        hidden = getattr(jax.nn, activation)(x @ network.weights[0][member])
        np.testing.assert_allclose(output, hidden @ network.weights[1][member], atol=1e-4)


def test_an_ensemble_learns_with_dropout():
    def loss(network, batch, key):
        return jnp.mean((network(batch[0], dropout=0.05, key=key)[..., 0] - batch[1]) ** 2)

    target = X[:, 0] * X[:, 1]
    schedule = Schedule(epochs=80, batch_size=32, learning_rate=0.02, clip=1, weight_decay=1e-4)
    trained = fit(Perceptron.create([2, 32, 1], members=3), loss, (X, target), schedule)
    members = trained.model.predict(X)[..., 0]
    assert np.abs(members - target).mean(axis=1).max() < 0.15
    assert not np.allclose(members[0], members[1])
    assert isinstance(trained.model.weights[0], np.ndarray)


def test_best_weights_are_kept_and_patience_ends_training():
    # Validation prefers half the slope, which training passes on its way.
    schedule = Schedule(epochs=200, learning_rate=0.02, anneal=False, patience=5)
    trained = fit(LINE, line_loss, (X, Y), schedule, validation=(X, Y / 2))
    assert len(trained.train_loss) == trained.best_epoch + 6 < 200
    judged = line_loss(trained.model, (X, Y / 2), None)
    assert judged == pytest.approx(trained.validation_loss.min(), rel=1e-5)


def test_augmentation_reaches_the_loss():
    def add_noise(batch, key):
        return batch[0] + jax.random.normal(key, batch[0].shape), batch[1]

    trained = fit(
        LINE, line_loss, (X, Y), Schedule(epochs=150, learning_rate=0.05), augment=add_noise
    )
    ridge = np.linalg.solve(X.T @ X + len(X) * np.eye(2), X.T @ Y)
    np.testing.assert_allclose(trained.model["slope"], ridge, atol=0.05)


def test_resumed_training_gives_the_same_weights_and_other_work_starts_afresh(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(checkpoint, "SAVE_SECONDS", 0)
    epochs = []

    def count_epoch(*_, **__):
        epochs.append(None)
        if len(epochs) == 13:
            raise KeyboardInterrupt

    def train(loss=line_loss, y=Y, **options):
        return fit(LINE, loss, (X, y), Schedule(epochs=8, learning_rate=0.1), **options)

    monkeypatch.setattr(Progress, "advance", count_epoch)
    straight = train()
    with pytest.raises(KeyboardInterrupt):
        train(checkpoints=tmp_path)
    resumed = train(checkpoints=tmp_path)
    assert len(epochs) == 8 + 5 + 4
    np.testing.assert_array_equal(resumed.model["slope"], straight.model["slope"])
    np.testing.assert_array_equal(resumed.train_loss, straight.train_loss)
    train(y=-Y, checkpoints=tmp_path)
    train(lambda *arguments: 2 * line_loss(*arguments), checkpoints=tmp_path)
    assert len(epochs) == 17 + 8 + 8


def test_equinox_module_trains_and_is_stored():
    def loss(module, batch, key):
        return jnp.mean((jax.vmap(module)(batch["x"]) - batch["y"]) ** 2)

    def new(seed):
        return eqx.nn.MLP(2, "scalar", 8, 1, key=jax.random.key(seed))

    trained = fit(new(0), loss, {"x": X, "y": Y}, Schedule(epochs=100, learning_rate=0.05))
    restored = tree_from_arrays(new(1), tree_to_arrays(trained.model))
    assert loss(restored, {"x": X, "y": Y}, None) < 0.02


def test_divergence_is_reported():
    with pytest.raises(SkysiftError, match="diverged in epoch 1"):
        fit(LINE, line_loss, (X, Y * np.inf), Schedule(epochs=2))
