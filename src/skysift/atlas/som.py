"""The self-organising map, in scikit-learn's style."""

# ruff: noqa: ARG002 (scikit-learn passes `y` and `deep` to every estimator)

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.atlas.batch_rule import final_width, moved, pulls, winner_pulls
from skysift.atlas.grid import Grid
from skysift.atlas.search import Floats, best_units, distances, has_gaps, rank_units
from skysift.core.errors import InputError

METHODS = ("batch", "online")

_COMPONENTS = 24  # an unfolding map is smooth, and lies almost wholly within this many
_PCA_ROWS = 1000
_SAMPLE_PER_UNIT = 30
_NARROWING = 1.25  # of the neighbourhood, at each step of unfolding
_SETTLING_STEPS = 4
_STEPS_PER_EPOCH = 4
_MAX_FORCE = 4.0
_MEMORY = 0.9  # the share of its inertia that a unit keeps from one step to the next


@dataclass(eq=False)
class SOM:
    """A self-organising map: a grid of prototypes, on which neighbours are alike.

    Parameters
    ----------
    rows, cols
        The size of the grid.
    seed
        From 0 to 4,294,967,295. Fixes the result.
    method
        ``batch``, or ``online`` for Kohonen's rule of one row at a time.
    topology
        ``rectangular`` or ``hexagonal``.
    epochs
        Passes over all rows. A batch map first unfolds on samples, and by default then takes one
        pass, or up to ten over few rows. An online map takes ten.

    Attributes
    ----------
    weights
        After `fit`, the prototypes, shaped (rows, cols, features).

    Examples
    --------
    >>> points = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> som = SOM(10, 10).fit(points)
    >>> som.weights.shape
    (10, 10, 2)
    >>> som.quantisation_error(points) < 0.06
    True
    """

    rows: int
    cols: int
    seed: int = 0
    method: str = field(default="batch", kw_only=True)
    topology: str = field(default="rectangular", kw_only=True)
    epochs: int | None = field(default=None, kw_only=True)
    weights: Floats = field(init=False, repr=False)

    @property
    def grid(self) -> Grid:
        """The lattice of units."""
        return Grid(self.rows, self.cols, self.topology)

    def fit(self, data: ArrayLike, y: object = None) -> Self:
        """Learn the prototypes from samples × features, with NaN where a value is missing."""
        grid, rows = self.grid, _checked(data)
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}: use batch or online")
        if self.epochs is not None and self.epochs < 1:
            raise InputError(f"a map needs at least one epoch, not {self.epochs}")
        check_seed(self.seed)
        grid.check_enough(len(rows))
        train = _train_batch if self.method == "batch" else _train_online
        weights = train(rows, grid, self.epochs, np.random.default_rng(self.seed))
        self.weights = weights.reshape(self.rows, self.cols, -1)
        return self

    def predict(self, data: ArrayLike) -> NDArray[np.intp]:
        """Each sample's best unit, numbered row by row: ``divmod(unit, cols)`` is its place."""
        return best_units(*self._rows_and_weights(data))

    def transform(self, data: ArrayLike) -> NDArray[np.intp]:
        """Each sample's (row, col)."""
        return np.column_stack(np.divmod(self.predict(data), self.cols))

    def fit_predict(self, data: ArrayLike, y: object = None) -> NDArray[np.intp]:
        """`fit`, then `predict`."""
        return self.fit(data).predict(data)

    def fit_transform(self, data: ArrayLike, y: object = None) -> NDArray[np.intp]:
        """`fit`, then `transform`."""
        return self.fit(data).transform(data)

    def quantisation_error(self, data: ArrayLike) -> float:
        """Return the mean distance from a sample to its best unit."""
        rows, weights = self._rows_and_weights(data)
        return float(distances(rows, weights, best_units(rows, weights)).mean())

    def topographic_error(self, data: ArrayLike) -> float:
        """Return the share of samples whose two best units do not touch, even at a corner."""
        return float(rank_units(*self._rows_and_weights(data), self.grid).torn.mean())

    def score(self, data: ArrayLike, y: object = None) -> float:
        """Minus the quantisation error, so that higher is better."""
        return -self.quantisation_error(data)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments."""
        return {item.name: getattr(self, item.name) for item in fields(self) if item.init}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"SOM has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights")

    def __sklearn_tags__(self) -> Any:
        # Inheriting these would make every command wait for scikit-learn to import.
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            "clusterer",
            TargetTags(required=False),
            TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(allow_nan=True),
        )

    def _rows_and_weights(self, data: ArrayLike) -> tuple[Floats, Floats]:
        if not self.__sklearn_is_fitted__():
            raise InputError("the map has no prototypes yet: call fit first")
        rows, n_features = _checked(data), self.weights.shape[2]
        if rows.shape[1] != n_features:
            raise InputError(f"the map was fitted on {n_features} features, not {rows.shape[1]}")
        return rows, self.weights.reshape(-1, n_features)


def check_seed(seed: object) -> None:
    """Refuse a seed that NumPy or scikit-learn would not take."""
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise InputError(f"the seed is {seed!r}: give a whole number from 0 to {2**32 - 1:,}")


def _checked(data: ArrayLike) -> Floats:
    with np.errstate(over="ignore"):
        rows = np.ma.filled(np.asanyarray(data, dtype=np.float32), np.nan)
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"a map needs an array of samples × features, not of shape {rows.shape}")
    if not np.isfinite([rows.min(), rows.max()]).all():
        if np.isinf(rows).any():
            raise InputError("the data hold infinite values: replace them with NaN, or rescale")
        if (empty := np.flatnonzero(np.isnan(rows).all(axis=1))).size:
            raise InputError(
                f"{empty.size:,} of the rows are all NaN (the first is row {empty[0]}): drop them"
            )
    return np.ascontiguousarray(rows)


def _train_batch(
    rows: Floats, grid: Grid, epochs: int | None, random: np.random.Generator
) -> Floats:
    weights, inertia = _unfold(rows, grid, random)
    held = inertia / _STEPS_PER_EPOCH
    steps = max(_STEPS_PER_EPOCH, len(rows) // max(6 * grid.size, 5000))
    force = min(steps / _STEPS_PER_EPOCH, _MAX_FORCE)
    for _ in range(epochs or int(np.clip(20_000 // len(rows), 1, 10))):
        # Moving the units several times an epoch settles them in fewer passes.
        for part in np.array_split(random.permutation(len(rows)), steps):
            chunks = np.array_split(part, len(part) // 8192 + 1)
            first, *rest = (
                pulls(rows.take(chunk, axis=0), weights, grid, force=force) for chunk in chunks
            )
            weights, held = moved(
                weights, sum(rest, first), grid, final_width(grid), _MEMORY * held
            )
    return weights


def _unfold(rows: Floats, grid: Grid, random: np.random.Generator) -> tuple[Floats, NDArray[Any]]:
    """Return an ordered map and its units' inertia, from samples of the rows in few dimensions.

    A wide neighbourhood averages many units, so a few rows to each neighbourhood place it well.
    """
    count = min(len(rows), max(_SAMPLE_PER_UNIT * grid.size, _PCA_ROWS))
    sample = rows.take(random.choice(len(rows), count, replace=False), axis=0)
    mean, axes, spread = _principal_axes(sample)
    weights = _plane(grid, spread)
    if has_gaps(sample):  # rows with gaps cannot be projected
        reduced, weights = sample, weights @ axes + mean
    else:
        reduced = (sample - mean) @ axes.T

    def draw(size: float) -> Floats:
        size = min(max(size, 500), max(count // 2, min(count, 5000)))
        start = random.integers(count - int(size) + 1)
        return reduced[start : start + int(size)]

    widest = max(grid.rows, grid.cols, 4) / 4
    for width in np.geomspace(widest, 1.0, 2 + int(np.log(widest) / np.log(_NARROWING))):
        asked = winner_pulls(draw(6 * grid.size / width**2), weights)
        weights, _ = moved(weights, asked, grid, width)
    for width in np.linspace(0.8, final_width(grid), _SETTLING_STEPS):
        weights, _ = moved(weights, pulls(draw(6 * grid.size), weights, grid), grid, width)
    asked = pulls(sample, weights, grid, seen_as=reduced)
    lifted = weights if reduced is sample else weights @ axes + mean
    return moved(lifted, asked, grid, final_width(grid))


def _train_online(
    rows: Floats, grid: Grid, epochs: int | None, random: np.random.Generator
) -> Floats:
    from skysift.atlas.online_rule import present_rows

    mean, axes, spread = _principal_axes(rows[random.permutation(len(rows))[:_PCA_ROWS]])
    scale = spread[0] or np.float32(1)  # keeps squares within single precision
    scaled, weights = (rows - mean) / scale, _plane(grid, spread / scale) @ axes
    epochs = epochs or 10
    widest = max(grid.rows, grid.cols, 4) / 2
    for epoch in range(epochs):
        progress = (epoch + np.arange(len(rows)) / len(rows)) / epochs
        # α falls from 0.5 to 0.02. θ falls until it takes in only the nearest units.
        rates, radii = 0.5 * 0.04**progress, widest * (1.1 / widest) ** progress
        present_rows(weights, grid.positions, scaled, random.permutation(len(rows)), rates, radii)
    return np.asarray(weights * scale + mean)


def _principal_axes(shuffled: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean, the leading axes (one a row) and the standard deviation on each."""
    rows = shuffled[:_PCA_ROWS]
    present = ~np.isnan(rows)
    mean = rows.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1).astype(np.float32)
    centred = np.where(present, rows - mean, np.float32(0))
    scale = np.abs(centred).max() or np.float32(1)
    centred /= scale
    # Two rounds of subspace iteration, from the rows themselves, find the axes well enough.
    basis = centred[: _COMPONENTS + 4].T
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    scores = centred @ basis
    variances, turn = np.linalg.eigh(scores.T @ scores / len(rows))
    spread = np.sqrt(np.maximum(variances[::-1][:_COMPONENTS], 0)) * scale
    return mean, np.ascontiguousarray((basis @ turn[:, ::-1][:, :_COMPONENTS]).T), spread


def _plane(grid: Grid, spread: Floats) -> Floats:
    """Units spread over the first two principal axes, with the longer side along the first."""
    places = grid.positions - grid.positions.mean(axis=0)
    places = places[:, np.argsort(-np.ptp(places, axis=0), kind="stable")]
    places /= np.maximum(places.std(axis=0), 1e-9)
    weights = np.zeros((grid.size, len(spread)), np.float32)
    weights[:, :2] = places[:, : len(spread)] * spread[:2]
    return weights
