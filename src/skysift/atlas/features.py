"""The space in which a map measures distance: a representation, shaped by any labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.search import Floats
from skysift.atlas.shapes import RobustScale
from skysift.spectra.representations import Representation, fit_representation

MIN_CLASS_SIZE = 5
"""A class with fewer sources names units, but does not shape the map."""

_FITTED_ROWS = 10_000
_LANDMARKS = 400
_BROAD_COMPONENTS = 10
_FEATURE_SPREAD = 1.5  # of the weighted features together, where a class score's is 1


@dataclass(frozen=True)
class Scorer:
    """Weights features by how well they tell classes apart, and scores each class.

    The scores are a logistic regression on the similarity to some labelled sources.
    """

    scale: RobustScale
    weights: Floats
    landmarks: Floats
    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, rows: Floats, labels: NDArray[np.str_], seed: int) -> Self:
        """Learn from labelled rows."""
        from sklearn.ensemble import ExtraTreesClassifier
        from sklearn.linear_model import LogisticRegression

        _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        scale = RobustScale.fit(rows)
        scaled = scale(rows)
        forest = ExtraTreesClassifier(
            60, class_weight="balanced", min_samples_leaf=3, random_state=seed
        ).fit(scaled, classes)
        importance = forest.feature_importances_ + 1e-9
        weights = np.sqrt(importance / importance.sum()) / np.maximum(scaled.std(axis=0), 1e-6)
        weights = weights.astype(np.float32)
        weighted = scaled * weights

        chance = counts[classes] ** -0.5
        chosen = np.random.default_rng(seed).choice(
            len(rows), min(len(rows), _LANDMARKS), replace=False, p=chance / chance.sum()
        )
        landmarks = weighted[chosen]
        # Nyström's method: in these coordinates a ridge penalty is that of the full kernel.
        strengths, axes = np.linalg.eigh(_similarity(landmarks, landmarks).astype(np.float64))
        whitening = axes[:, strengths > 1e-4] / np.sqrt(strengths[strengths > 1e-4])
        design = _similarity(weighted, landmarks) @ whitening
        regression = LogisticRegression(C=10, class_weight="balanced", max_iter=1000, tol=1e-3)
        spread = regression.fit(design, classes).decision_function(design).std() or 1.0
        slopes, intercepts = whitening @ regression.coef_.T, regression.intercept_
        scoring = ((part / spread).astype(np.float32) for part in (slopes, intercepts))
        return cls(scale, weights, landmarks, *scoring)

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return the class scores, and the weighted features."""
        weighted = self.scale(rows) * self.weights
        return _similarity(weighted, self.landmarks) @ self.slopes + self.intercepts, weighted


@dataclass(frozen=True)
class ClassMetric:
    """Class scores, which part the classes on a map, and features, which order each class.

    The scores are the mean of two that err differently: from every feature, and from the leading
    principal components, along `axes`.
    """

    fine: Scorer
    broad: Scorer
    axes: Floats

    @classmethod
    def fit(cls, rows: Floats, labels: NDArray[np.str_], seed: int) -> Self:
        """Learn from labelled rows."""
        pca = fit_representation(f"pca-{_BROAD_COMPONENTS}", rows, seed=seed)
        axes = np.ascontiguousarray(pca.arrays["components"].T)
        return cls(Scorer.fit(rows, labels, seed), Scorer.fit(rows @ axes, labels, seed), axes)

    def __call__(self, rows: Floats) -> Floats:
        """Return the class scores, then the weighted features."""
        fine, weighted = self.fine(rows)
        broad, _ = self.broad(rows @ self.axes)
        return np.hstack([(fine + broad) / 2, np.float32(_FEATURE_SPREAD) * weighted])


@dataclass(frozen=True)
class Features:
    """Turns shapes into the rows that a map is trained on."""

    representation: Representation
    weights: Floats
    metric: ClassMetric | None = None

    @classmethod
    def fit(cls, name: str, shapes: Floats, labels: NDArray[np.str_], seed: int) -> Self:
        """Fit on shuffled training shapes. An empty label is none."""
        teaching = teaching_rows(labels)
        is_regions = name == "regions"
        representation = fit_representation(
            "flux" if name == "coefficients" else name,
            shapes[teaching] if is_regions and teaching.size else shapes[:_FITTED_ROWS],
            labels=labels[teaching] if teaching.size else None,
            seed=seed,
        )
        spread = representation.transform(shapes[:_FITTED_ROWS]).std(axis=0)
        weights = np.ones_like(spread)
        if name.startswith("pca"):
            # Unweighted, a map follows colour alone; fully whitened, it follows the noise.
            weights = np.maximum(spread, 1e-6 * spread.max() + 1e-30) ** -0.5
        weights /= np.linalg.norm(weights * spread) or 1
        if not teaching.size:
            return cls(representation, weights)
        # Sources without a label form a class here, so that they keep a region of their own.
        others = np.flatnonzero(labels == "")[: len(teaching)]
        if len(others) >= MIN_CLASS_SIZE:
            teaching = np.concatenate([teaching, others])
        rows = representation.transform(shapes[teaching]) * weights
        return cls(representation, weights, ClassMetric.fit(rows, labels[teaching], seed))

    def __call__(self, shapes: Floats) -> Floats:
        """Return the features of some shapes."""
        rows = self.representation.transform(shapes) * self.weights
        return rows if self.metric is None else self.metric(rows)


def teaching_rows(labels: NDArray[np.str_]) -> NDArray[np.intp]:
    """Return the rows whose labels can shape a map: none, unless two classes have enough."""
    names, counts = np.unique(labels, return_counts=True)
    names = names[(names != "") & (counts >= MIN_CLASS_SIZE)]
    if len(names) < 2:
        return np.empty(0, np.intp)
    rows = [np.flatnonzero(labels == name)[: _FITTED_ROWS // len(names)] for name in names]
    return np.concatenate(rows)


def _similarity(rows: Floats, landmarks: Floats) -> Floats:
    """Return a Gaussian of the distance, in standardised features and in their magnitudes.

    The magnitudes let strong lines count alike, whichever way they swing a coefficient.
    """
    left, right = (np.hstack([part, np.abs(part)]) for part in (rows, landmarks))
    exponent = left @ right.T
    exponent -= 0.5 * np.einsum("ij,ij->i", left, left)[:, None]
    exponent -= 0.5 * np.einsum("ij,ij->i", right, right)
    exponent *= 1.2
    return np.asarray(np.exp(np.maximum(exponent, -60, out=exponent), out=exponent))
