"""`planets search`: find the signals in radial velocities, and judge each one."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from skysift.core.batch import Batch
from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler
from skysift.learn.modelfile import ModelFile
from skysift.planets.astronomer.examine import MAX_FAP, MIN_PERIOD, Scope
from skysift.planets.astronomer.known import KnownPlanet
from skysift.planets.judging.judge import Judge
from skysift.planets.read import ReadOptions
from skysift.planets.results import SearchResult
from skysift.planets.searcher import Searcher
from skysift.planets.series import Series
from skysift.planets.sources import POINTS_PER_CHUNK, StarReader

JudgeName = Literal["neural", "cnn", "fap"]
Known = KnownPlanet | float | tuple[float, float] | str

MAX_FAP_DRAWS = 10_000_000


def search(
    inputs: Any,
    rv: Any = None,
    rv_err: Any = None,
    *,
    judge: JudgeName = "neural",
    min_period: float = MIN_PERIOD,
    known: Sequence[Known] = (),
    stellar_mass: float | None = None,
    max_fap: float | None = None,
    fap_draws: int = 0,
    model: PathLike | ModelFile | None = None,
    combine: bool = False,
    rv_unit: str | None = None,
    time_offset: float | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> SearchResult:
    """Find the signals in one star's radial velocities, or in a survey's.

    Parameters
    ----------
    inputs
        A file, folder, table, data frame or `Series`, or a list of them. With `rv` and `rv_err`
        (m/s, or quantities), the times (days, or a `Time`).
    judge
        "neural", or "fap" for the classical rule: white noise, and a false-alarm probability
        below `max_fap` (0.001 by default). "cnn" is the network of Nieto (2020), which takes only
        about 200 nearly daily points, and finds only periods of 10 to 100 days.
    min_period
        Days. The search runs from there to four times the span.
    known
        Transiting planets to fit first: each a period, or (period, time of transit), in days.
    stellar_mass
        Solar masses, for m sin i. It overrides a column of masses.
    fap_draws
        Also estimate each false-alarm probability from this many shuffles, drawn with `seed`.
    combine
        Treat the inputs as one star's instruments.
    rv_unit, time_offset, columns
        Override what is recognised in a file; see `ReadOptions`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> time = np.sort(rng.uniform(0, 900, 60))
    >>> rv = 12 * np.sin(2 * np.pi * time / 7.3) + rng.normal(0, 2, 60)
    >>> [round(planet.period, 1) for planet in search(time, rv, 2.0).planets]
    [7.3]
    """
    if (rv is None) != (rv_err is None):
        raise InputError("give times, velocities and their errors: search(time, rv, rv_err)")
    searcher = make_searcher(
        judge=judge,
        min_period=min_period,
        known=known,
        stellar_mass=stellar_mass,
        max_fap=max_fap,
        fap_draws=fap_draws,
        model=model,
        seed=seed,
    )
    options = ReadOptions(rv_unit, time_offset, columns)
    given = inputs if rv is None else (inputs, rv, rv_err)
    batch = plan_search(given, searcher, options, combine=combine)
    outcome = batch.collect(jobs, scheduler)
    return SearchResult.join(outcome.results, outcome.failures, batch.settings)


def make_searcher(
    *,
    judge: JudgeName = "neural",
    min_period: float = MIN_PERIOD,
    max_period: float | None = None,
    known: Sequence[Known] = (),
    stellar_mass: float | None = None,
    max_fap: float | None = None,
    fap_draws: int = 0,
    model: PathLike | ModelFile | None = None,
    seed: int = 0,
) -> Searcher:
    """Check the options of `search`, and load the judge."""
    if judge not in {"neural", "cnn", "fap"}:
        raise InputError(f"there is no judge {judge!r}; give neural, cnn or fap")
    if max_fap is not None and judge != "fap":
        raise InputError("--max-fap is the threshold of --judge fap; give both")
    if model is not None and judge == "fap":
        raise InputError("--judge fap uses no model; leave out one of --judge and --model")
    mass = None if stellar_mass is None else _plain(stellar_mass, "solMass")
    if mass is not None and not 0.005 < mass < 200:
        raise InputError(f"--stellar-mass {mass:g} is not a star's; give it in solar masses")
    if not 0 <= fap_draws <= MAX_FAP_DRAWS:
        raise InputError(f"--fap-draws must be from 0 to {MAX_FAP_DRAWS:,}")
    scope = Scope(
        min_period=_plain(min_period, "d"),
        max_period=None if max_period in {None, math.inf} else _plain(max_period, "d"),
        known=_known_planets(known),
        max_fap=(MAX_FAP if max_fap is None else max_fap) if judge == "fap" else None,
    )
    if judge == "cnn":
        from skysift.planets.thesis.judges import CnnJudge
        from skysift.planets.thesis.searcher import SCOPE, CnnSearcher

        if scope != Scope():
            raise InputError(
                "the thesis's network knows one grid and periods of 10 to 100 d; "
                "--min-period and --known need --judge neural or fap"
            )
        return CnnSearcher(SCOPE, None, mass, fap_draws, seed, cnn=CnnJudge.load(model))
    return Searcher(scope, Judge.load(model) if judge == "neural" else None, mass, fap_draws, seed)


def plan_search(
    inputs: Any, searcher: Searcher, options: ReadOptions, *, combine: bool = False
) -> Batch[Series, SearchResult]:
    """Describe the work of `search`, to be collected in memory or streamed to a file."""
    reader = StarReader(options, one_star=bool(searcher.scope.known))
    return Batch(
        command="planets search",
        sources=reader.sources(inputs, combine=combine),
        split=reader.split,
        compute=searcher,
        chunk_size=POINTS_PER_CHUNK,
        settings=searcher.settings() | asdict(options) | {"combine": combine},
        tally=lambda table: Counter(np.asarray(table["verdict"]).astype(str).tolist()),
    )


def _plain(value: Any, unit: str) -> float:
    return float(value.to_value(unit) if hasattr(value, "to_value") else value)


def _known_planets(known: Any) -> tuple[KnownPlanet, ...]:
    if known is None:
        return ()
    if (
        isinstance(known, tuple)
        and len(known) == 2
        and not any(isinstance(one, tuple | KnownPlanet | str) for one in known)
    ):
        raise InputError(
            "known=(a, b) is ambiguous; give [a, b] for two periods, or [(period, transit)]"
        )
    several = isinstance(known, list | tuple) or np.ndim(known) > 0
    return tuple(map(_known_planet, known if several else [known]))


def _known_planet(given: Known) -> KnownPlanet:
    if isinstance(given, KnownPlanet):
        return given
    if isinstance(given, str):
        return KnownPlanet.parse(given)
    if isinstance(given, tuple | list):
        period, transit = given
        time = None if transit is None else _plain(getattr(transit, "jd", transit), "d")
        return KnownPlanet(_plain(period, "d"), time)
    return KnownPlanet(_plain(given, "d"))
