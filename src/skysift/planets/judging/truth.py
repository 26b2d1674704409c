"""What a signal found in a simulated star really is."""

from collections.abc import Sequence

import numpy as np

from skysift.planets.astronomer.examine import Examination, Suspect, restates_the_drift
from skysift.planets.judging.judge import Cause
from skysift.planets.model.kepler import FREQUENCY
from skysift.planets.series import Floats
from skysift.planets.simulation.companions import Companion
from skysift.planets.simulation.survey import SimulatedStar

_MAIN_CAUSE = 0.4  # the share of a signal that one source must supply to be called its cause


def same_period(found: float, true: float, span: float) -> bool:
    """Whether two periods drift apart by under half a turn over the span (all in days)."""
    both_unfinished = min(found, true) > span
    return both_unfinished or abs(1 / found - 1 / true) * span < 0.5


def match(
    periods: Sequence[float],
    amplitudes: Sequence[float],
    companions: Sequence[Companion],
    span: float,
) -> list[Companion | None]:
    """The companion behind each signal. Each excuses one signal, of up to three times its K."""
    left, matches = list(companions), list[Companion | None]()
    for period, k in zip(periods, amplitudes, strict=True):
        near = [
            c
            for c in left
            if same_period(period, c.period, span) and (3 * c.k > k or period > span)
        ]
        matches.append(max(near, key=lambda companion: companion.k, default=None))
        left = [companion for companion in left if companion is not matches[-1]]
    return matches


def true_causes(examination: Examination, simulated: SimulatedStar) -> list[Cause]:
    """Label each suspect of a simulated star."""
    suspects, time = examination.suspects, simulated.series.time
    periods = [1 / one.fit.orbits[one.number, FREQUENCY] for one in suspects]
    amplitudes = [np.sqrt(2) * one.fit.curve(one.number).std() for one in suspects]
    span = examination.fit.epochs.span
    matches = match(periods, amplitudes, simulated.companions, span)
    missed = [c.velocity(time) for c in simulated.companions if c not in matches]
    sources = {
        Cause.ALIAS: sum(missed, np.zeros(len(time))),
        Cause.ACTIVITY: simulated.activity,
        Cause.SYSTEMATIC: simulated.systematics,
    }
    return [
        Cause.COMPANION
        if companion and not restates_the_drift(suspect, examination)
        else _main_cause(suspect, time, sources)
        for suspect, companion in zip(suspects, matches, strict=True)
    ]


def _main_cause(suspect: Suspect, time: Floats, sources: dict[Cause, Floats]) -> Cause:
    fit = suspect.fit
    nearest = np.rint(
        np.interp(fit.epochs.time + fit.epochs.reference_time, time, np.arange(len(time)))
    )
    columns = np.column_stack(
        [fit.curve(suspect.number), *(rv[nearest.astype(int)] for rv in sources.values())]
    )
    nuisance = np.hstack([fit.epochs.zero_points, fit.epochs.drift[:, : fit.degree]])
    scale = fit.noise.weights.relative[:, None] ** -0.5
    columns, nuisance = columns * scale, nuisance * scale
    columns -= nuisance @ np.linalg.lstsq(nuisance, columns)[0]
    shares = columns[:, 0] @ columns[:, 1:] / max(columns[:, 0] @ columns[:, 0], 1e-12)
    return list(sources)[shares.argmax()] if shares.max() > _MAIN_CAUSE else Cause.NOISE
