"""Genetic selection of a boolean mask: which features, or which spectral regions, to keep."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Selection:
    """The fittest mask that a genetic search met.

    Attributes
    ----------
    mask
        True for each item kept. At least one is.
    fitness
        The fitness of `mask`.
    history
        The best fitness in the first population, then after each generation.
    evaluations
        How many distinct masks were scored.
    """

    mask: Mask
    fitness: float
    history: tuple[float, ...]
    evaluations: int


def select(
    fitness: Callable[[Mask], float],
    size: int,
    *,
    population: int = 20,
    generations: int = 10,
    density: float = 0.5,
    mutation_rate: float | None = None,
    seed: int = 0,
) -> Selection:
    """Search for the mask of `size` items with the highest fitness.

    Parents are drawn by roulette wheel, exchange one segment of their bits, and have single bits
    flipped. The best individual always survives. Of equally fit masks the smallest is returned.

    Parameters
    ----------
    fitness
        Scores a mask: higher is better, and any finite value will do, such as minus an error.
        It is called once per distinct mask, and never with an empty one.
    size
        The length of the mask.
    population, generations
        The search scores at most ``population * (generations + 1)`` masks.
    density
        The share of items that the first population keeps.
    mutation_rate
        The chance that each bit of a child flips; by default one bit per child.
    seed
        Fixes the result. Global random state is neither read nor changed.

    Examples
    --------
    >>> wanted = np.array([True, False, False, True, False, False])
    >>> select(lambda mask: -np.sum(mask != wanted), 6).mask.nonzero()[0].tolist()
    [0, 3]
    """
    import pygad

    if size < 1 or population < 2 or generations < 1:
        raise InputError(
            "genetic selection needs at least 1 item, 2 individuals and 1 generation, "
            f"not {size}, {population} and {generations}"
        )
    random = np.random.default_rng(seed)
    flip_chance = 1 / size if mutation_rate is None else mutation_rate
    scores: dict[bytes, float] = {}

    def score(_search: Any, genes: NDArray[np.int8], _index: int) -> float:
        key = genes.astype(bool).tobytes()
        if key not in scores:
            scores[key] = float(fitness(genes.astype(bool)))
            if not np.isfinite(scores[key]):
                raise InputError(f"genetic selection needs a finite fitness, not {scores[key]}")
        return scores[key]

    def never_empty(masks: Mask) -> NDArray[np.int8]:
        empty = np.flatnonzero(~masks.any(axis=1))
        masks[empty, random.integers(size, size=empty.size)] = True
        return masks.astype(np.int8)

    def mutate(children: NDArray[np.int8], _search: Any) -> NDArray[np.int8]:
        return never_empty(children.astype(bool) ^ (random.random(children.shape) < flip_chance))

    def spin_wheel(values: NDArray[np.float64], parents: int, search: Any) -> Any:
        # Scores such as 0.92 and 0.93 would get equal slices: measure them from the worst.
        excess = values - values.min()
        slices = excess if excess.any() else np.ones(len(excess))
        return search.roulette_wheel_selection(slices, parents)

    # PyGAD logs a traceback before it raises, where the caller should decide what is shown.
    silent = logging.getLogger(__name__)
    silent.disabled = True
    search = pygad.GA(
        num_generations=generations,
        num_parents_mating=population,
        initial_population=never_empty(random.random((population, size)) < density),
        gene_type=np.int8,
        fitness_func=score,
        parent_selection_type=spin_wheel,
        crossover_type="two_points",
        mutation_type=mutate,
        keep_elitism=1,
        random_seed=int(random.integers(2**32)),
        suppress_warnings=True,
        logger=silent,
    )
    search.run()
    best = max(scores, key=lambda key: (scores[key], -sum(key)))
    return Selection(
        mask=np.frombuffer(best, dtype=bool).copy(),
        fitness=scores[best],
        history=tuple(float(value) for value in search.best_solutions_fitness),
        evaluations=len(scores),
    )
