"""Find planets in radial velocities."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skysift.planets.astronomer.known import KnownPlanet
    from skysift.planets.demonstrating import Demo, demo
    from skysift.planets.evaluating import evaluate
    from skysift.planets.evaluation.results import Evaluation
    from skysift.planets.judging.signal import Signal, Verdict
    from skysift.planets.limiting import limits
    from skysift.planets.periodograms.lomb_scargle import Periodogram, periodogram
    from skysift.planets.read import ReadOptions, read_velocities
    from skysift.planets.results import SearchResult, StarResult
    from skysift.planets.searching import search
    from skysift.planets.sensitivity.results import Limits, StarLimits
    from skysift.planets.series import Series
    from skysift.planets.simulating import Simulation, simulate
    from skysift.planets.training import train

# Each name is imported when first used, so that a periodogram does not wait for the readers.
_HOMES = {
    "Demo": "demonstrating",
    "Evaluation": "evaluation.results",
    "KnownPlanet": "astronomer.known",
    "Limits": "sensitivity.results",
    "Periodogram": "periodograms.lomb_scargle",
    "ReadOptions": "read",
    "SearchResult": "results",
    "Series": "series",
    "Signal": "judging.signal",
    "Simulation": "simulating",
    "StarLimits": "sensitivity.results",
    "StarResult": "results",
    "Verdict": "judging.signal",
    "demo": "demonstrating",
    "evaluate": "evaluating",
    "limits": "limiting",
    "periodogram": "periodograms.lomb_scargle",
    "read_velocities": "read",
    "search": "searching",
    "simulate": "simulating",
    "train": "training",
}
__all__ = [
    "Demo",
    "Evaluation",
    "KnownPlanet",
    "Limits",
    "Periodogram",
    "ReadOptions",
    "SearchResult",
    "Series",
    "Signal",
    "Simulation",
    "StarLimits",
    "StarResult",
    "Verdict",
    "demo",
    "evaluate",
    "limits",
    "periodogram",
    "read_velocities",
    "search",
    "simulate",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
