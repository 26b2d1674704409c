"""Simulated stars put before each judge, and what each one made of their peaks."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from skysift.learn.calibration import logit
from skysift.planets.judging.signal import Signal
from skysift.planets.judging.truth import match
from skysift.planets.model.epochs import Integers
from skysift.planets.periodograms.gls import direct_power
from skysift.planets.results import StarResult
from skysift.planets.searcher import Searcher
from skysift.planets.series import Floats
from skysift.planets.simulation.survey import SimulatedStar, Survey
from skysift.planets.thesis.astronomer import ROUNDS, label_peaks, log_faps, run_rounds
from skysift.planets.thesis.judges import CnnJudge, NeuralJudge
from skysift.planets.thesis.stars import ThesisSurvey

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Peaks:
    """One entry for each peak. `companions` is how many its star has, and `period` is in days.

    A higher `score` is a likelier planet: log odds from a network, or -log10 of a FAP.
    """

    companions: Integers
    period: Floats
    power: Floats
    is_planet: NDArray[np.bool_]
    score: Floats

    def __len__(self) -> int:
        return len(self.score)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put chunks together."""
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True, eq=False)
class Trial:
    """What the judges made of some stars. The mappings are by the judge's name.

    Attributes
    ----------
    peaks, seconds
        The same peaks as each judge scored them, and the CPU time that it took for each.
    searches
        The peaks of each judge's whole search, scored so that it reports those above a threshold.
    companions, reachable
        For each star, how many it has, and how many the search would find with a perfect judge.
    """

    peaks: Mapping[str, Peaks]
    seconds: Mapping[str, Floats]
    searches: Mapping[str, Peaks]
    companions: Integers
    reachable: Integers

    @classmethod
    def join(cls, trials: Iterable[Self]) -> Self:
        """Put chunks together."""
        parts = list(trials)
        judges = parts[0].peaks
        return cls(
            {name: Peaks.join([part.peaks[name] for part in parts]) for name in judges},
            {name: np.concatenate([part.seconds[name] for part in parts]) for name in judges},
            {name: Peaks.join([part.searches[name] for part in parts]) for name in judges},
            np.concatenate([part.companions for part in parts]),
            np.concatenate([part.reachable for part in parts]),
        )


def try_thesis(
    survey: ThesisSurvey, judges: Mapping[str, CnnJudge | NeuralJudge], numbers: range
) -> Trial:
    """Score the four peaks of each star by the thesis's FAP and by these judges."""
    stars = [survey.star(number) for number in numbers]
    rounds = [run_rounds(star.series) for star in stars]
    pairs = list(zip(rounds, stars, strict=True))
    is_planet = np.array([label_peaks(one, star.companions) for one, star in pairs])
    companions = np.array([len(star.companions) for star in stars])
    unscored = Peaks(
        companions=np.repeat(companions, ROUNDS),
        period=1 / np.concatenate([one.frequency for one in rounds]),
        power=np.concatenate([one.power for one in rounds]),
        is_planet=is_planet.ravel(),
        score=np.zeros(is_planet.size),
    )

    def score(name: str, count: int) -> Floats:
        if name == "fap":
            return -np.concatenate([log_faps(one, star) for one, star in pairs[:count]])
        judge = judges[name]
        return judge.log_odds(np.concatenate([judge.inputs(one) for one in rounds[:count]]))

    peaks, seconds, searches = {}, {}, {}
    for name in ["fap", *judges]:
        score(name, 1)  # what is loaded or compiled once is no part of the time per peak
        scores, spent = _timed(score, name, len(stars))
        peaks[name] = replace(unscored, score=scores)
        seconds[name] = np.full(len(scores), spent / len(scores))
        # The virtual astronomer stops at the first peak that it rejects.
        weakest_so_far = np.minimum.accumulate(scores.reshape(-1, ROUNDS), axis=1)
        searches[name] = replace(unscored, score=weakest_so_far.ravel())
    return Trial(peaks, seconds, searches, companions, is_planet.cumprod(axis=1).sum(axis=1))


def try_survey(survey: Survey, neural: Searcher, classical: Searcher, numbers: range) -> Trial:
    """Search each star both ways. The peaks that both judges score are the default search's."""
    return Trial.join(_try_star(survey.star(number), neural, classical) for number in numbers)


def _try_star(star: SimulatedStar, neural: Searcher, classical: Searcher) -> Trial:
    ours, our_seconds = _timed(neural.search_star, star.series)
    theirs, their_seconds = _timed(classical.search_star, star.series)
    by_network = _label(ours, star, lambda signal: float(logit(signal.p_planet)))
    by_fap = replace(by_network, score=np.array([*map(_significance, _periodic(ours))]))
    classical_peaks = _label(theirs, star, _significance)
    return Trial(
        peaks={"fap": by_fap, "neural": by_network},
        seconds={
            "fap": np.full(len(classical_peaks), their_seconds / max(len(classical_peaks), 1)),
            "neural": np.full(len(by_network), our_seconds / max(len(by_network), 1)),
        },
        searches={"fap": classical_peaks, "neural": by_network},
        companions=np.array([len(star.companions)]),
        reachable=np.array([by_network.is_planet.sum()]),
    )


def _periodic(result: StarResult) -> list[Signal]:
    return [signal for signal in result.signals if signal.folded is not None]


def _significance(signal: Signal) -> float:
    return -math.log10(max(signal.fap, 1e-300))


def _label(result: StarResult, star: SimulatedStar, score: Callable[[Signal], float]) -> Peaks:
    signals, solution = _periodic(result), result.solution
    periods, amplitudes = [one.period for one in signals], [one.k for one in signals]
    behind = match(periods, amplitudes, star.companions, solution.epochs.span)
    powers = [
        direct_power(solution.epochs.time, one.folded, solution.error**-2, 1 / np.array([period]))
        for one, period in zip(signals, periods, strict=True)
        if one.folded is not None
    ]
    return Peaks(
        companions=np.full(len(signals), len(star.companions)),
        period=np.array(periods),
        power=np.ravel(powers),
        is_planet=np.array([companion is not None for companion in behind], bool),
        score=np.array([*map(score, signals)]),
    )


def _timed(function: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    """The result, and this thread's CPU seconds, which other workers in the process leave alone."""
    start = time.thread_time()
    return function(*arguments), time.thread_time() - start
