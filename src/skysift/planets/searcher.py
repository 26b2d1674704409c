"""The whole search of one star: examine it, then judge what was found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from skysift.planets.astronomer.examine import Examination, Scope, Suspect, examine
from skysift.planets.astronomer.proposals import coincide
from skysift.planets.judging.judge import Judge
from skysift.planets.judging.signal import Signal, measure
from skysift.planets.judging.verdicts import classical_verdict, drift, neural_verdict
from skysift.planets.model.kepler import FREQUENCY
from skysift.planets.periodograms.false_alarm import shuffled_fap
from skysift.planets.periodograms.gls import direct_power
from skysift.planets.results import SearchResult, Solution, StarResult
from skysift.planets.series import Series


@dataclass(frozen=True)
class Searcher:
    """A search's settings and its judge. Without a judge, `scope.max_fap` decides."""

    scope: Scope
    judge: Judge | None
    stellar_mass: float | None = None
    fap_draws: int = 0
    seed: int = 0

    def __call__(self, stars: Sequence[Series]) -> SearchResult:
        """Search each star."""
        return SearchResult(tuple(map(self.search_star, stars)))

    def settings(self) -> dict[str, Any]:
        """Everything that decides the result, to be saved with it."""
        judge = {"judge": "neural", "model": self.judge.hash} if self.judge else {"judge": "fap"}
        own = {"stellar_mass": self.stellar_mass, "fap_draws": self.fap_draws, "seed": self.seed}
        return judge | asdict(self.scope) | own

    def search_star(self, series: Series) -> StarResult:
        """Search one star."""
        series = replace(series, stellar_mass=self.stellar_mass or series.stellar_mass)
        examination = examine(series, self.scope)
        signals = [
            self._rule(suspect, examination)
            for suspect in examination.suspects
            if not _repeats(suspect, examination)
        ]
        if examination.fit.degree:
            signals.insert(len(examination.fit.held), drift(examination.fit))
        if not signals:
            signals.append(Signal(reason="too few nights for any peak to stand out"))
        return StarResult(series, tuple(signals), Solution.of(examination))

    def _rule(self, suspect: Suspect, examination: Examination) -> Signal:
        signal = measure(suspect, examination.series.stellar_mass)
        if self.fap_draws:
            fit = suspect.fit
            time, weight = fit.epochs.time, 1 / fit.noise.weights.variance
            rv = fit.residual + fit.curve(suspect.number)
            power = float(direct_power(time, rv, weight, np.array([1 / signal.period]))[0])
            fap = shuffled_fap(time, rv, weight, examination.grid, power, self.fap_draws, self.seed)
            signal = replace(signal, fap_monte_carlo=fap)
        if self.judge is None:
            return classical_verdict(signal, suspect, examination)
        causes = self.judge.probabilities(suspect.clues.vector()[None])[0]
        return neural_verdict(signal, suspect, examination, causes)


def _repeats(suspect: Suspect, examination: Examination) -> bool:
    """Whether a rejected peak's trial fit pushed a signal aside, and took its place."""
    fit, frequency = examination.fit, suspect.fit.orbits[[suspect.number], FREQUENCY]
    return not suspect.was_added and bool(coincide(frequency, fit.orbits, fit.epochs.span).any())
