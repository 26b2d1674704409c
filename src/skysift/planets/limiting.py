"""`planets limits`: the planets that the search could have missed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from skysift.core.batch import Batch
from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler
from skysift.learn.modelfile import ModelFile
from skysift.planets.astronomer.examine import MIN_PERIOD
from skysift.planets.read import ReadOptions
from skysift.planets.searcher import Searcher
from skysift.planets.searching import JudgeName, Known, make_searcher
from skysift.planets.sensitivity.campaign import MAX_INJECTIONS, MIN_INJECTIONS, Campaign
from skysift.planets.sensitivity.results import Limits
from skysift.planets.series import Series
from skysift.planets.sources import StarReader

MAX_ECC = 0.9


def limits(
    inputs: Any,
    rv: Any = None,
    rv_err: Any = None,
    *,
    injections: int | None = None,
    ecc: float = 0.0,
    judge: JudgeName = "neural",
    min_period: float = MIN_PERIOD,
    max_period: float | None = None,
    known: Sequence[Known] = (),
    stellar_mass: float | None = None,
    max_fap: float | None = None,
    model: PathLike | ModelFile | None = None,
    combine: bool = False,
    rv_unit: str | None = None,
    time_offset: float | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Limits:
    """Find, at each period, the semi-amplitude at which `search` recovers 90% of planets.

    Planets are injected one at a time into each star's velocities. One is recovered if the search
    gives the verdict `planet` at its period. The other parameters are those of `search`.

    Parameters
    ----------
    injections
        How many planets to try on each star. Each costs one search. By default 280, and fewer
        where each search has orbits to fit.
    ecc
        Their eccentricity.
    max_period
        Days. By default the limits run to the span of the data.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> time, rv = np.sort(rng.uniform(0, 200, 60)), rng.normal(0, 2, 60)
    >>> star = limits(time, rv, 2.0, injections=50).stars[0]
    >>> bool(1 < np.nanmedian(star.k_limit) < 6)
    True
    """
    if (rv is None) != (rv_err is None):
        raise InputError("give times, velocities and their errors: limits(time, rv, rv_err)")
    searcher = make_searcher(
        judge=judge,
        min_period=min_period,
        max_period=max_period,
        known=known,
        stellar_mass=stellar_mass,
        max_fap=max_fap,
        model=model,
        seed=seed,
    )
    batch = plan_limits(
        inputs if rv is None else (inputs, rv, rv_err),
        searcher,
        ReadOptions(rv_unit, time_offset, columns),
        injections=injections,
        ecc=ecc,
        combine=combine,
    )
    outcome = batch.collect(jobs, scheduler)
    return Limits.join(outcome.results, outcome.failures, batch.settings)


def plan_limits(
    inputs: Any,
    searcher: Searcher,
    options: ReadOptions,
    *,
    injections: int | None = None,
    ecc: float = 0.0,
    combine: bool = False,
) -> Batch[Series, Limits]:
    """Describe the work of `limits`, to be collected in memory or streamed to a file."""
    if injections is not None and not MIN_INJECTIONS <= injections <= MAX_INJECTIONS:
        raise InputError(f"--injections must be from {MIN_INJECTIONS} to {MAX_INJECTIONS:,}")
    if not 0 <= ecc <= MAX_ECC:
        raise InputError(f"--ecc must be from 0 to {MAX_ECC}")
    reader = StarReader(options, one_star=bool(searcher.scope.known))
    campaign = Campaign(searcher, injections, ecc)
    return Batch(
        command="planets limits",
        sources=reader.sources(inputs, combine=combine),
        split=reader.split,
        compute=campaign,
        settings=campaign.settings() | asdict(options) | {"combine": combine},
    )
