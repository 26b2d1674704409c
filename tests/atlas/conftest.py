import numpy as np
import pytest

from skysift import atlas


def _simulate(count, seed=0):
    """A BP/RP bundle of three classes that vary in colour, over a wide range of brightness."""
    random = np.random.default_rng(seed)
    patterns = np.random.default_rng(99).normal(size=(5, 110)) / (1 + np.arange(110) % 55)
    kind = random.integers(3, size=count)
    shapes = 4 * patterns[3] + patterns[kind] + random.normal(0, 0.4, (count, 1)) * patterns[4]
    brightness = 10 ** random.uniform(1.5, 3.5, (count, 1))
    errors = np.broadcast_to(np.sqrt(brightness) / 5, shapes.shape)
    return {
        "id": 5853498713190525697 + 10**7 * seed + np.arange(count),
        "coefficients": random.normal(shapes * brightness, errors),
        "errors": errors.copy(),
        "label": np.array(["star", "quasar", "galaxy"])[kind],
    }


@pytest.fixture(scope="session")
def simulate():
    return _simulate


@pytest.fixture(scope="session")
def labelled_map():
    return atlas.train(_simulate(600), size=8)


@pytest.fixture(scope="session")
def plain_map():
    return atlas.train({key: v for key, v in _simulate(600).items() if key != "label"})
