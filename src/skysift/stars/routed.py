"""The routed perceptrons of Arcay et al.: one for each range of S/N and each label.

Each works on the representation of the spectrum that did best for it on validation stars.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from skysift.core.progress import Progress
from skysift.learn.modelfile import grouped
from skysift.spectra.representations import (
    Representation,
    fit_representation,
    representation_names,
)
from skysift.stars.augmentation import noisier
from skysift.stars.basis import Basis
from skysift.stars.examples import Effort, Examples, Guess
from skysift.stars.labels import NAMES, Floats, from_scaled
from skysift.stars.method import Course
from skysift.stars.preparation import Lines
from skysift.stars.specialist import Specialist
from skysift.stars.stored import Arrays, ungrouped

if TYPE_CHECKING:
    from astropy.table import Table

SNR_EDGES = (8.0, 25.0, 55.0, 115.0, 300.0)
"""Of the ranges, per pixel of the model's grid. The outer ranges take all beyond them too."""

_COPIES = 12_000
_TRIAL_EPOCHS = 5
_FINAL_EPOCHS = 40
_LEAST_SOURCES = 40


@dataclass(frozen=True, eq=False)
class Route:
    """A perceptron and the representation that it takes."""

    representation: Representation
    specialist: Specialist


@dataclass(frozen=True, eq=False)
class Routed:
    """A `Route` for each range and label.

    Attributes
    ----------
    candidates, trials
        The representations that were tried, and their mean absolute errors in K or dex, shaped
        (ranges, candidates, labels).
    """

    folds: ClassVar[int] = 1
    refined: ClassVar[bool] = False

    routes: Sequence[Sequence[Route]]
    candidates: Sequence[str]
    trials: Floats

    @classmethod
    def train(cls, course: Course, start: Routed | None = None) -> Self:
        """Try every representation in each range, and train on with the best for each label."""
        examples, effort = course.examples, course.effort
        random = np.random.default_rng(effort.seed)
        pixels = examples.lines.signal.shape[1]
        candidates = representation_names(pixels, labelled=True, levels=3)
        routes, trials = [], []
        with Progress("Routing", len(SNR_EDGES) - 1) as progress:
            for index, limits in enumerate(pairwise(SNR_EDGES)):
                count = effort.of(_COPIES, least=300)
                copies = _copies_in_range(examples[examples.fold != 0], limits, count, random)
                signal = course.basis.mend(copies.lines)
                if start is None:
                    chosen, errors = _choose(candidates, signal, copies, effort)
                else:
                    chosen, errors = list(start.routes[index]), start.trials[index]
                routes.append(
                    [
                        _trained(route, signal, copies.labels[:, [label]], effort)
                        for label, route in enumerate(chosen)
                    ]
                )
                trials.append(errors)
                progress.advance()
        return cls(routes, candidates, np.array(trials))

    def guess(self, lines: Lines, basis: Basis, fold: int | None = None) -> Guess:  # noqa: ARG002
        """Send each spectrum to the perceptrons of its S/N."""
        signal, ranges = basis.mend(lines), np.searchsorted(SNR_EDGES[1:-1], lines.snr)
        labels = np.empty((len(lines), len(self.routes[0])))
        for index in np.unique(ranges):
            rows = ranges == index
            for label, route in enumerate(self.routes[index]):
                features = route.representation.transform(signal[rows])
                labels[rows, label] = route.specialist(features)[:, 0]
        return Guess.plain(labels)

    def choices(self) -> Table:
        """Return the representation that won in each range, and every one's error in the trial."""
        from astropy.table import Table

        inner = [f"{low:.0f} to {high:.0f}" for low, high in pairwise(SNR_EDGES[1:-1])]
        ranges = [f"< {SNR_EDGES[1]:.0f}", *inner, f">= {SNR_EDGES[-2]:.0f}"]
        rows = [
            (snr, name, route.representation.name, *errors)
            for snr, routes, trials in zip(ranges, self.routes, self.trials, strict=True)
            for name, route, errors in zip(NAMES, routes, trials.T, strict=False)
        ]
        table = Table(rows=rows, names=["snr", "label", "winner", *self.candidates])
        for name in self.candidates:
            table[name].format = ".3g"
        return table

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays for a model file."""
        arrays = {"candidates": _encode(" ".join(self.candidates)), "trials": self.trials}
        for index, label in np.ndindex(len(self.routes), len(self.routes[0])):
            route = self.routes[index][label]
            shape = route.representation
            own = {"name": _encode(shape.name), "pixels": np.array([shape.n_pixels])}
            own |= grouped("representation", shape.arrays) | route.specialist.to_arrays()
            arrays |= grouped(f"{index}/{label}", own)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild the method from `to_arrays`."""

        def route(own: Arrays) -> Route:
            settings = {"name": own["name"].tobytes().decode(), "n_pixels": own["pixels"][0]}
            representation = Representation.restore(settings, ungrouped("representation", own))
            return Route(representation, Specialist.from_arrays(own))

        ranges, _, labels = arrays["trials"].shape
        routes = [
            [route(ungrouped(f"{index}/{label}", arrays)) for label in range(labels)]
            for index in range(ranges)
        ]
        return cls(routes, arrays["candidates"].tobytes().decode().split(), arrays["trials"])


def _copies_in_range(
    examples: Examples, limits: tuple[float, float], count: int, random: np.random.Generator
) -> Examples:
    """Draw spectra that are good enough, and add the noise that brings them into a range."""
    own = examples.lines.snr
    good_enough = own >= min(limits[0], np.sort(own)[-_LEAST_SOURCES:][0])
    rows = random.choice(np.flatnonzero(good_enough), count)
    wanted = np.exp(random.uniform(np.log(limits[0]), np.log(limits[1]), count))
    added = np.maximum(wanted**-2 - own[rows] ** -2.0, 1e-12) ** -0.5
    drawn = examples[rows]
    return Examples(noisier(drawn.lines, added, random), drawn.labels, drawn.library, drawn.star)


def _choose(
    candidates: Sequence[str], signal: Floats, copies: Examples, effort: Effort
) -> tuple[list[Route], Floats]:
    """Return the best start for each label, and each candidate's errors on the second fold."""
    judged = copies.fold == 1
    taught, labels = signal[~judged], copies.labels[~judged]
    tried, errors = [], []
    for name in candidates:
        representation = fit_representation(name, taught, labels=labels, seed=effort.seed)
        features = representation.transform(taught)
        specialist = Specialist.create(features, labels, effort.seed)
        specialist = specialist.trained(features, labels, _TRIAL_EPOCHS, effort)
        miss = specialist(representation.transform(signal[judged])) - copies.labels[judged]
        tried.append(Route(representation, specialist))
        errors.append(from_scaled(copies.labels[judged], np.abs(miss))[1].mean(axis=0))
    best = [tried[index] for index in np.argmin(errors, axis=0)]
    routes = [Route(r.representation, r.specialist.only(label)) for label, r in enumerate(best)]
    return routes, np.array(errors)


def _trained(route: Route, signal: Floats, labels: Floats, effort: Effort) -> Route:
    features = route.representation.transform(signal)
    specialist = route.specialist.trained(features, labels, _FINAL_EPOCHS, effort)
    return Route(route.representation, specialist)


def _encode(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)
