"""Candidates as rows of numbers, which is how both files and tables reach a model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.pulsars import definitions
from skysift.pulsars.candidate import Array, Candidate
from skysift.pulsars.evidence import EVIDENCE, evidence, find_pulse
from skysift.pulsars.lyon import lyon_features

if TYPE_CHECKING:
    from astropy.table import Table

Measures = Literal["evidence", "lyon", "all"]

FACTS = {
    "period": ("s", ".9g", "The best period, barycentric where the file has it"),
    "period_err": ("s", ".2g", "The period's error, from a .bestprof file"),
    "dm": ("pc / cm3", ".2f", "The best dispersion measure"),
    "snr": (None, ".1f", "The pipeline's S/N, or else that of the best boxcar"),
    "width": (None, ".3f", "The best boxcar's width as a fraction of the period"),
    "telescope": (None, None, "As the file names it"),
    "ra": ("deg", ".4f", "The beam's right ascension, J2000"),
    "dec": ("deg", ".4f", "The beam's declination, J2000"),
    "mjd": ("d", ".5f", "The start of the observation"),
    "duration": ("s", ".0f", "The length of the observation"),
    "centre_frequency": ("MHz", ".1f", "The centre of the band"),
}
"""The unit, format and description of what is reported about a candidate beside its score."""

SIGNAL_FACTS = ("period", "period_err", "dm", "snr", "width")


@dataclass(frozen=True)
class FeatureRows:
    """Some candidates' features.

    Attributes
    ----------
    values
        Candidates × `names`, NaN where missing.
    definitions
        What the features mean: a key of `definitions.MEANINGS`.
    facts
        Whichever of `FACTS` are known, and the `path` of each candidate or its `table`.
    labels
        1 for a pulsar, 0 for anything else, NaN if unknown.
    observations
        Candidates with the same text here stay on one side of any split. Empty if unknown.
    """

    ids: NDArray[np.str_]
    names: tuple[str, ...]
    values: Array
    definitions: str
    facts: Mapping[str, NDArray[Any]]
    labels: Array
    observations: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> FeatureRows:
        return replace(
            self,
            ids=self.ids[rows],
            values=self.values[rows],
            facts={name: values[rows] for name, values in self.facts.items()},
            labels=self.labels[rows],
            observations=self.observations[rows],
        )

    def columns(self, names: Sequence[str]) -> Array:
        """Return the values of these features, refusing rows that lack any."""
        missing = [name for name in names if name not in self.names]
        if missing:
            listed = ", ".join(missing[:8]) + (", ..." if len(missing) > 8 else "")
            raise InputError(f"the model needs columns that are not here: {listed}")
        if tuple(names) == self.names:
            return self.values
        return self.values[:, [self.names.index(name) for name in names]]

    @classmethod
    def join(cls, parts: Sequence[FeatureRows]) -> FeatureRows:
        """Stack rows that share their definitions, keeping the features that all have."""
        kinds = sorted({part.definitions for part in parts})
        if len(kinds) > 1:
            raise InputError(
                "the inputs mix features that cannot be compared: "
                f"{' and '.join(map(definitions.describe, kinds))}; use one kind at a time"
            )
        if len(parts) == 1:
            return parts[0]
        layouts = {part.names for part in parts}
        names = tuple(name for name in parts[0].names if all(name in each for each in layouts))
        facts = [name for name in parts[0].facts if all(name in part.facts for part in parts)]
        return cls(
            ids=np.concatenate([part.ids for part in parts]),
            names=names,
            values=np.concatenate([part.columns(names) for part in parts]),
            definitions=kinds[0],
            facts={name: np.concatenate([part.facts[name] for part in parts]) for name in facts},
            labels=np.concatenate([part.labels for part in parts]),
            observations=np.concatenate([part.observations for part in parts]),
        )

    @classmethod
    def runs(cls, parts: Sequence[FeatureRows]) -> Iterator[FeatureRows]:
        """Stack each run of neighbours that have the same definitions and columns."""
        for _, alike in groupby(parts, lambda part: (part.definitions, part.names, [*part.facts])):
            yield cls.join(list(alike))

    def add_facts(self, table: Table, *, leave_out: Sequence[str] = ()) -> None:
        """Append the facts to a table of these rows, with their units."""
        from astropy.table import Column

        for name, values in self.facts.items():
            if name not in leave_out:
                unit, style, description = FACTS.get(name, (None, None, "The file it is from"))
                table[name] = Column(values, unit=unit, format=style, description=description)


def measure(candidate: Candidate, measures: Measures, name: str, path: str = "") -> FeatureRows:
    """Return one candidate's row: the shipped model's evidence, Lyon's 8 features, or all 30."""
    fold, seen = candidate.fold, candidate.observation
    names: tuple[str, ...]
    if measures == "evidence":
        names, values = EVIDENCE, evidence(fold)
    elif measures == "lyon":
        names, values = definitions.LYON, lyon_features(candidate)
    else:
        from skysift.pulsars.thornton import thornton_features

        names = definitions.LYON + definitions.THORNTON
        values = np.concatenate([lyon_features(candidate), thornton_features(candidate)])
    pulse = find_pulse(fold.profile)
    facts = {
        "period": fold.period,
        "period_err": candidate.search.period_err,
        "dm": fold.dm,
        "snr": candidate.search.snr if candidate.search.snr > 0 else pulse.snr,
        "width": pulse.width,
        **{fact: getattr(seen, fact) for fact in FACTS if fact not in SIGNAL_FACTS},
        "path": path,
    }
    return FeatureRows(
        ids=np.array([name]),
        names=names,
        values=np.where(np.isfinite(values), values, np.nan)[None],
        definitions=definitions.FOLDS if measures == "evidence" else candidate.search.definitions,
        facts={fact: np.array([value]) for fact, value in facts.items()},
        labels=np.array([np.nan]),
        observations=np.array([f"{seen.mjd:.3f}" if np.isfinite(seen.mjd) else ""]),
    )
