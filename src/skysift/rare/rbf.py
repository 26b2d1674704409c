"""The radial-basis-function network of Wang et al. (2016).

Our copy of the paper has lost its equations, so both criteria are reconstructed from its prose.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.learn.metrics import Ranking

Array = NDArray[np.float32]

BETA = 1.0
COMPONENTS = (3, 6, 12, 18, 27, 40)
"""The numbers of principal components among which cross-validation chooses."""


@dataclass(frozen=True, eq=False)
class Rbf:
    """Principal components, Gaussian units on them, and the weights of one sigmoid output."""

    mean: Array
    components: Array
    centres: Array
    widths: Array
    weights: Array
    bias: Array

    def activations(self, features: Array) -> Array:
        """Return every unit's response to every spectrum."""
        return gaussians((features - self.mean) @ self.components.T, self.centres, self.widths)

    def judge(self, features: Array) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return the input of the sigmoid, and the other class, of which there is only one."""
        parts = np.array_split(features, len(features) // 1024 + 1)
        score = (
            np.concatenate([self.activations(part) @ self.weights for part in parts]) + self.bias
        )
        return score.astype(np.float64), np.ones(len(score), dtype=np.intp)

    def centre_spectra(self) -> Array:
        """Return each unit's centre as a normalised spectrum."""
        return np.asarray(self.mean + self.centres @ self.components)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays for a model file."""
        return asdict(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild a network from `to_arrays`."""
        return cls(**arrays)


def centre_criterion(samples: int, classes: int, dimension: int, beta: float = BETA) -> int:
    """Return the number of units, β √(n c / d).

    The paper names these four quantities, and raises β for more scattered data. With its 12,000
    spectra, two classes and 27 components, β = 1 gives its 30 units.
    """
    return max(round(beta * np.sqrt(samples * classes / dimension)), classes)


def width_criterion(points: Array, centres: Array) -> Array:
    """Return each width: the mean of the gap to the nearest centre and the cluster's radius."""
    between = np.sqrt(_squared_distances(centres, centres))
    np.fill_diagonal(between, np.inf)
    distances = np.sqrt(_squared_distances(points, centres))
    cluster = distances.argmin(axis=1)
    members = np.maximum(np.bincount(cluster, minlength=len(centres)), 1)
    radius = np.bincount(cluster, distances.min(axis=1), len(centres)) / members
    return np.asarray(np.maximum((between.min(axis=1) + radius) / 2, 1e-6), dtype=np.float32)


def train_rbf(
    features: Array,
    is_target: NDArray[np.bool_],
    components: int,
    *,
    units: int | None = None,
    beta: float = BETA,
    random_centres: bool = False,
    seed: int = 0,
) -> Rbf:
    """Fit a network. Without `units`, the centre criterion sets their number."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    components = min(components, *features.shape)
    pca = PCA(components, svd_solver="covariance_eigh").fit(features)
    points = pca.transform(features).astype(np.float32)
    units = min(units or centre_criterion(len(points), 2, components, beta), len(points))
    if random_centres:
        centres = np.random.default_rng(seed).choice(points, units, replace=False)
    else:
        centres = KMeans(units, n_init=1, random_state=seed).fit(points).cluster_centers_
    widths = width_criterion(points, centres)
    weights, bias = _descend(gaussians(points, centres, widths), is_target, seed)
    parts = (pca.mean_, pca.components_, centres, widths, weights, bias)
    return Rbf(*(np.asarray(part, dtype=np.float32) for part in parts))


def choose_components(
    features: Array, is_target: NDArray[np.bool_], folds: NDArray[np.intp], beta: float, seed: int
) -> dict[int, NDArray[np.float64]]:
    """Return the cross-validated scores with each number of `COMPONENTS`, the best first."""
    scores = {count: np.empty(len(features)) for count in COMPONENTS}
    for count, score in scores.items():
        for fold in np.unique(folds):
            held = folds == fold
            network = train_rbf(features[~held], is_target[~held], count, beta=beta, seed=seed)
            score[held] = network.judge(features[held])[0]
    ranked = sorted(scores, key=lambda n: -Ranking.of(is_target, scores[n]).average_precision)
    return {count: scores[count] for count in ranked}


def _squared_distances(points: Array, centres: Array) -> Array:
    lengths = np.sum(points**2, axis=1)[:, None] + np.sum(centres**2, axis=1)
    return np.asarray(np.maximum(lengths - 2 * points @ centres.T, 0))


def gaussians(points: Array, centres: Array, widths: Array) -> Array:
    """Return the response of each unit (column) to each point (row)."""
    return np.asarray(np.exp(-_squared_distances(points, centres) / (2 * widths**2)))


def _descend(activations: Array, is_target: NDArray[np.bool_], seed: int) -> tuple[Array, float]:
    """Fit the output by gradient descent on the cross-entropy."""
    import optax

    from skysift.learn.training import Schedule, fit

    # Neighbouring units respond almost alike. Descent on their whitened responses reaches the
    # same minimum in a hundredth of the steps.
    mean = activations.mean(axis=0)
    variance, axes = np.linalg.eigh(np.cov(activations, rowvar=False))
    whiten = axes / np.sqrt(np.maximum(variance, 0) + 1e-5 * variance.max() + 1e-12)

    def loss(line: Any, batch: Any, _: Any) -> Any:
        x, truth = batch
        return optax.sigmoid_binary_cross_entropy(x @ line[:-1] + line[-1], truth).mean()

    data = (((activations - mean) @ whiten).astype(np.float32), is_target.astype(np.float32))
    epochs = int(np.clip(500_000 / len(activations), 20, 200))
    schedule = Schedule(epochs=epochs, batch_size=256, learning_rate=0.1)
    line = fit(np.zeros(len(mean) + 1, dtype=np.float32), loss, data, schedule, seed=seed).model
    weights = whiten @ line[:-1]
    return weights, float(line[-1] - mean @ weights)
