"""`Atlas`: a trained map, with all that is needed to place a source on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.census import Census
from skysift.atlas.domain import Domain
from skysift.atlas.features import ClassMetric, Features, Scorer, teaching_rows
from skysift.atlas.grid import Grid
from skysift.atlas.placements import Placements
from skysift.atlas.sample import Sample
from skysift.atlas.search import Floats, best_units, distances, rank_units
from skysift.atlas.shapes import Normaliser, RobustScale, Shapes
from skysift.atlas.som import SOM, check_seed
from skysift.atlas.strangeness import Strangeness
from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.learn.modelfile import ModelFile, grouped, load_model
from skysift.spectra.representations import Representation

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

_CALIBRATION_ROWS = 8000
_BLOCK_ROWS = 2048  # whose every intermediate array stays in the cache
_MIN_COVERAGE = 0.7


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The choices that make a map. `skysift.atlas.train` explains them."""

    size: tuple[int, int] | None = None
    topology: str = "rectangular"
    method: str = "batch"
    representation: str | None = None
    band: str = "both"
    supervised: bool = True
    epochs: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_seed(self.seed)

    def size_for(self, sources: int, *, taught: bool = False) -> tuple[int, int]:
        """Return the size asked for, or 5 √sources units, and twice that to part classes."""
        side = np.clip(round(np.sqrt((10 if taught else 5) * np.sqrt(sources))), 10, 100)
        side = int(min(side, max(3, np.sqrt(sources / 2))))
        return self.size or (side, side)

    def representation_for(self, domain: Domain, *, taught: bool) -> str:
        """Return the representation asked for, or the one that measures best on such data."""
        if self.representation is not None:
            return self.representation
        if domain.kind == "table":
            return "flux"
        if not taught:
            return "pca-10"
        return "coefficients" if domain.kind == "coefficients" else "pca"


@dataclass(frozen=True, kw_only=True, eq=False)
class Chart:
    """Where sources go: the part of an atlas that is fixed before its units are described."""

    domain: Domain
    normaliser: Normaliser
    features: Features
    grid: Grid
    weights: Floats

    @classmethod
    def fit(cls, sample: Sample, domain: Domain, recipe: Recipe, sources: int) -> Self:
        """Train on a shuffled sample of so many sources."""
        labels = sample.label if recipe.supervised else np.full(len(sample), "")
        taught = teaching_rows(labels).size > 0
        rows, cols = recipe.size_for(sources, taught=taught)
        grid = Grid(rows, cols, recipe.topology)
        grid.check_enough(len(sample))
        name = recipe.representation_for(domain, taught=taught)
        normaliser = Normaliser.fit(sample, is_table=domain.kind == "table")
        shapes = normaliser(sample).values
        features = Features.fit(name, shapes, labels, recipe.seed)
        som = SOM(
            rows,
            cols,
            recipe.seed,
            method=recipe.method,
            topology=grid.topology,
            epochs=recipe.epochs,
        )
        blocks = np.array_split(shapes, len(shapes) // _BLOCK_ROWS + 1)
        weights = som.fit(np.vstack(list(map(features, blocks)))).weights.reshape(grid.size, -1)
        return cls(
            domain=domain, normaliser=normaliser, features=features, grid=grid, weights=weights
        )

    def census(self, sample: Sample, classes: NDArray[np.str_]) -> Census:
        """Count some training sources into the units."""
        shapes = self.normaliser(sample).values
        units = best_units(self.features(shapes), self.weights)
        return Census.of(units, shapes, sample.label, classes, self.grid.size)


@dataclass(frozen=True, kw_only=True, eq=False)
class Atlas:
    """A trained map. `skysift.atlas.train` makes one, and `Atlas.load` opens one.

    Attributes
    ----------
    prototypes
        Each unit's mean normalised spectrum, or row of features.
    members, votes
        The training sources in each unit, and those of each of `classes`.
    unit_class, purity
        Each unit's index in `classes` (-1 for none), and the share of its labelled members that
        have that class.
    outlier_threshold
        The score that 1 in 200 training sources exceed.
    """

    chart: Chart
    strangeness: Strangeness = field(repr=False)
    prototypes: Floats = field(repr=False)
    members: NDArray[np.int64] = field(repr=False)
    votes: NDArray[np.int64] = field(repr=False)
    unit_class: NDArray[np.intp] = field(repr=False)
    purity: NDArray[np.float64] = field(repr=False)
    classes: tuple[str, ...]
    outlier_threshold: float
    method: str
    seed: int
    scores: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, sample: Sample, domain: Domain, recipe: Recipe) -> Self:
        """Train on sources that are all in memory."""
        sample = sample[np.argsort(sample.lots(recipe.seed), kind="stable")]
        chart = Chart.fit(sample, domain, recipe, len(sample))
        return cls.describe(chart, chart.census(sample, sample.classes), sample, recipe)

    @classmethod
    def describe(cls, chart: Chart, census: Census, sample: Sample, recipe: Recipe) -> Self:
        """Give the units their meaning, from a census of all sources and a shuffled sample."""
        prototypes, own_weight = census.prototypes(chart.grid)
        shapes = chart.normaliser(sample[:_CALIBRATION_ROWS])
        units = best_units(chart.features(shapes.values), chart.weights)
        # As if each source had been left out of its unit's mean, as a new source is.
        others_weight = (1 - own_weight[units, None]).astype(np.float32)
        residuals = (shapes.values - prototypes[units]) / others_weight
        strangeness = Strangeness.fit(residuals, shapes)
        unit_class, purity = census.elect(chart.grid)
        return cls(
            chart=chart,
            strangeness=strangeness,
            prototypes=prototypes,
            members=census.members,
            votes=census.votes,
            unit_class=unit_class,
            purity=purity,
            classes=tuple(sample.classes.tolist()),
            outlier_threshold=float(np.quantile(strangeness(residuals, shapes), 0.995)),
            method=recipe.method,
            seed=recipe.seed,
        )

    @property
    def grid(self) -> Grid:
        """The lattice of units."""
        return self.chart.grid

    @property
    def representation(self) -> str:
        """The name of the representation, as `train` takes it."""
        name = self.chart.features.representation.name
        return (
            "coefficients" if (name, self.chart.domain.kind) == ("flux", "coefficients") else name
        )

    @property
    def facts(self) -> dict[str, str]:
        """What the map is, in words."""
        grid = self.grid
        return {
            "map": f"{grid.rows} × {grid.cols}, {grid.topology}, {self.method} rule",
            "input": str(self.chart.domain),
            "representation": self.representation,
            "trained on": f"{self.members.sum():,} sources, {self.votes.sum():,} labelled",
        }

    @cached_property
    def unit_label(self) -> NDArray[np.str_]:
        """Each unit's class, or empty text."""
        return np.array([*self.classes, ""])[self.unit_class]

    def place(self, sample: Sample) -> Placements:
        """Find each source's unit, label and outlier score."""
        starts = range(0, max(len(sample), 1), _BLOCK_ROWS)
        blocks = (sample[start : start + _BLOCK_ROWS] for start in starts)
        parts = [self.place_shapes(block.id, self.chart.normaliser(block)) for block in blocks]
        return Placements.join(parts)

    def place_shapes(self, ids: NDArray[Any], shapes: Shapes) -> Placements:
        """As `place`, for sources that have been normalised."""
        rows = self.chart.features(shapes.values)
        ranking = rank_units(rows, self.chart.weights, self.grid)
        units, coverage = ranking.best, shapes.coverage
        score = self.strangeness(shapes.values - self.prototypes[units], shapes)
        empty = coverage == 0
        flags = [empty, coverage < _MIN_COVERAGE, score > self.outlier_threshold]
        distance = distances(rows, self.chart.weights, units).astype(np.float32)
        return Placements(
            grid=self.grid,
            id=ids,
            unit=np.where(empty, -1, units).astype(np.int32),
            distance=np.where(empty, np.float32(np.nan), distance),
            outlier_score=np.where(empty, np.float32(np.nan), score),
            torn=ranking.torn & ~empty,
            flag_code=np.select(flags, [1, 2, 3], 0).astype(np.int8),
            unit_label=self.unit_label,
            unit_purity=self.purity,
        )

    def to_table(self) -> Table:
        """One row for each unit."""
        from astropy.table import Table

        row, col = np.divmod(np.arange(self.grid.size), self.grid.cols)
        columns = {"row": row, "col": col, "members": self.members, "label": self.unit_label}
        spacing = self.grid.neighbour_distance(self.chart.weights)
        return Table(columns | {"purity": self.purity, "neighbour_distance": spacing})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the units by class or, on a map without labels, by their number of members."""
        from skysift.atlas.plots import plot_classes, plot_values

        if self.classes:
            return plot_classes(self.grid, self.unit_class, self.classes, ax)
        return plot_values(self.grid, self.members, "Sources", ax)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model file."""
        self.to_file().save(path, overwrite=overwrite)

    def to_file(self) -> ModelFile:
        """Return the atlas as it is stored."""
        chart = self.chart
        arrays = {name: getattr(self, name) for name in _UNIT_ARRAYS}
        arrays |= {"weights": chart.weights, "feature_weights": chart.features.weights}
        arrays |= grouped("representation", chart.features.representation.arrays)
        arrays |= _arrays_of("normaliser", chart.normaliser)
        arrays |= _arrays_of("metric", chart.features.metric)
        arrays |= _arrays_of("strangeness", self.strangeness)
        return ModelFile(
            job="atlas",
            method=self.method,
            arrays=arrays,
            settings={
                "grid": asdict(self.grid),
                "classes": self.classes,
                "outlier_threshold": self.outlier_threshold,
                "seed": self.seed,
            },
            preprocessing={
                "domain": asdict(chart.domain),
                "representation": chart.features.representation.settings,
            },
            trained_on={"sources": int(self.members.sum()), "labelled": int(self.votes.sum())},
            scores=self.scores,
        )

    @classmethod
    def load(cls, model: PathLike | ModelFile | Self | None) -> Self:
        """Open a model file. An `Atlas` is returned as it is."""
        if isinstance(model, Atlas):
            return model
        stored = load_model(model, job="atlas")
        try:
            return cls._from_file(stored)
        except (KeyError, TypeError) as error:
            raise InputError(f"the model lacks parts of a map ({error}): train it again") from error

    @classmethod
    def _from_file(cls, stored: ModelFile) -> Self:
        def scale(owner: str) -> Any:
            arrays = stored.group(f"{owner}_scale")
            return RobustScale(**arrays) if arrays else None

        def scorer(name: str) -> Scorer:
            return Scorer(scale(name), **stored.group(name))

        metric = None
        if (axes := stored.arrays.get("metric/axes")) is not None:
            metric = ClassMetric(scorer("metric_fine"), scorer("metric_broad"), axes)
        features = Features(
            Representation.restore(
                stored.preprocessing["representation"], stored.group("representation")
            ),
            stored.arrays["feature_weights"],
            metric,
        )
        chart = Chart(
            domain=Domain.from_settings(stored.preprocessing["domain"]),
            normaliser=Normaliser(stored.arrays["normaliser/components"], scale("normaliser")),
            features=features,
            grid=Grid(**stored.settings["grid"]),
            weights=stored.arrays["weights"],
        )
        return cls(
            chart=chart,
            strangeness=Strangeness(**stored.group("strangeness")),
            classes=tuple(stored.settings["classes"]),
            outlier_threshold=stored.settings["outlier_threshold"],
            method=stored.method,
            seed=stored.settings["seed"],
            scores=stored.scores,
            **{name: stored.arrays[name] for name in _UNIT_ARRAYS},
        )


_UNIT_ARRAYS = ("prototypes", "members", "votes", "unit_class", "purity")


def _arrays_of(name: str, part: Any) -> dict[str, NDArray[Any]]:
    """Return the arrays of a dataclass by group, with those of a dataclass inside it in another."""
    arrays: dict[str, NDArray[Any]] = {}
    for item in fields(part) if part is not None else ():
        if isinstance(value := getattr(part, item.name), np.ndarray):
            arrays[f"{name}/{item.name}"] = value
        else:
            arrays |= _arrays_of(f"{name}_{item.name}", value)
    return arrays
