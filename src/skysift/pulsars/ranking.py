"""`rank`: each candidate's probability, known source and group."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from skysift.core.batch import Batch
from skysift.core.errors import Failure, InputError, note
from skysift.core.files import PathLike
from skysift.core.rows import join_tables
from skysift.core.workers import Scheduler
from skysift.pulsars import sources
from skysift.pulsars.candidate import Array, Observation
from skysift.pulsars.catalogue import Catalogue
from skysift.pulsars.definitions import FOLDS, check_name
from skysift.pulsars.groups import Detections, group
from skysift.pulsars.models.classifier import Classifier
from skysift.pulsars.rows import FeatureRows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ModelLike: TypeAlias = PathLike | Classifier | None

_DETECTION = tuple(part.name for part in fields(Detections))


@dataclass(frozen=True)
class Ranked:
    """Candidates, the likeliest pulsar first, and the inputs that could not be read."""

    table: Table = field(repr=False)
    failures: Sequence[Failure] = ()

    def __len__(self) -> int:
        return len(self.table)

    @property
    def id(self) -> NDArray[np.str_]:
        """Each candidate's path below the folder given, or its name or row number in a table."""
        return np.asarray(self.table["id"])

    @property
    def probability(self) -> Array:
        """Of being a pulsar."""
        return np.asarray(self.table["probability"])

    @property
    def known_source(self) -> NDArray[np.str_]:
        """The catalogue's name for each candidate; empty if it has none."""
        return np.asarray(self.table["known_source"])

    def to_table(self) -> Table:
        """Every column of the command's table."""
        return self.table.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw DM against period or, for rows that have neither, the probabilities' histogram."""
        from skysift.pulsars.plots import plot_ranking

        return plot_ranking(self.table, ax)


@dataclass(frozen=True)
class Judge:
    """The models that score candidate files and tables: the user's, or the two shipped ones."""

    files: Classifier
    tables: Classifier

    @classmethod
    def load(cls, model: ModelLike) -> Judge:
        """Use `model` for everything, if there is one."""
        if model is None:
            return cls(Classifier.load(shipped=FOLDS), Classifier.load(shipped="htru2"))
        given = model if isinstance(model, Classifier) else Classifier.load(model)
        return cls(given, given)

    def reader(self, definitions: str | None) -> sources.Reader:
        """Return the steps that make the rows that these models read."""
        return sources.Reader(self.files.measures, definitions and check_name(definitions))

    def score(self, rows: FeatureRows) -> Table:
        """Return the columns id, probability, selected and flag."""
        classifier = self.files if rows.definitions == FOLDS else self.tables
        values = classifier.inputs(rows)
        probability = classifier.probability(values)
        flags = classifier.flags(values)
        if rows.definitions == FOLDS:
            planes = rows.columns(["time_present", "band_present"]).any(axis=1)
            flags = np.where(planes, flags, "only a profile to judge")
        columns = [
            Column(rows.ids, "id"),
            Column(probability, "probability", format=".4f", description="Of being a pulsar"),
            Column(
                probability >= classifier.threshold, "selected", description="Passes the threshold"
            ),
            Column(flags, "flag", description="Why the probability is in doubt"),
        ]
        return Table(columns, copy=False)


def rank(
    inputs: object,
    *,
    model: ModelLike = None,
    catalogue: PathLike | Table | None = None,
    radius: float | None = None,
    definitions: str | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Ranked:
    """Rank candidates by their probability of being a pulsar.

    Parameters
    ----------
    inputs
        Candidate files, folders of them, feature tables or ``@list.txt``; `Candidate` objects,
        an Astropy table, or an array of candidates × features; or a list of these.
    model
        From `train`, or its file. By default files go to the shipped model for any telescope,
        and tables to the one for HTRU 2's features.
    catalogue
        Known pulsars: ATNF's psrcat.db, or a table.
    radius
        Degrees from the beam within which to look for them. By default it follows the telescope.
    definitions
        What a table's features mean, such as "htru2". By default the table shows it.
    """
    batch = plan_rank(
        inputs, model=model, catalogue=catalogue, radius=radius, definitions=definitions
    )
    outcome = batch.run(jobs=jobs, scheduler=scheduler)
    return Ranked(outcome.table, outcome.failures)


def plan_rank(
    inputs: object,
    *,
    model: ModelLike = None,
    catalogue: PathLike | Table | None = None,
    radius: float | None = None,
    definitions: str | None = None,
) -> Batch[FeatureRows, Table]:
    """Return the work of `rank`, for running to a file."""
    if radius is not None and not radius > 0:
        raise InputError(f"the radius must be above 0 degrees, not {radius}")
    if radius is not None and catalogue is None:
        raise InputError("a radius needs a catalogue to search; give --catalogue too")
    judge = Judge.load(model)
    reader = judge.reader(definitions)
    settings: dict[str, Any] = {
        "model": judge.files.to_file().hash,
        "table_model": judge.tables.to_file().hash,
        "definitions": reader.definitions,
        "radius": radius,
    }
    known = None
    if catalogue is not None:
        from skysift.pulsars.read.catalogues import read_catalogue

        known = read_catalogue(catalogue)
        content = b"".join(array.tobytes() for array in astuple(known))
        settings["catalogue"] = hashlib.sha256(content).hexdigest()[:16]
    found = sources.find(inputs)
    reader = replace(reader, name_tables=len(found) > 1)
    return Batch(
        command="pulsars rank",
        sources=found,
        split=reader.split,
        read=reader.read,
        compute=partial(_rank_chunk, judge, known, radius),
        chunk_size=sources.CHUNK_FILES,
        settings=settings,
        relate=_groups,
        relate_on=("probability", *_DETECTION),
        rank_by="probability",
        tally=tally,
    )


def tally(table: Table) -> Mapping[str, float]:
    """Count the selected, known and flagged candidates."""
    known = table["known_source"] != ""
    return {
        "selected": int(np.sum(table["selected"])),
        "known": int(np.sum(known & table["selected"])),
        "flagged": int(np.sum(table["flag"] != "")),
    }


def _rank_chunk(
    judge: Judge, catalogue: Catalogue | None, radius: float | None, parts: list[FeatureRows]
) -> Table:
    tables = []
    for rows in FeatureRows.runs(parts):
        table = judge.score(rows)
        table.add_column(np.full(len(rows), ""), index=2, name="known_source")
        if catalogue is not None and "period" in rows.facts:
            _name_known_sources(table, rows, catalogue, radius)
        elif catalogue is not None:
            note("a table needs the columns t12, t14, ra and dec to be matched with a catalogue")
        rows.add_facts(table)
        tables.append(table)
    return tables[0] if len(tables) == 1 else join_tables(tables)


def _name_known_sources(
    table: Table, rows: FeatureRows, catalogue: Catalogue, radius: float | None
) -> None:
    where = [part.name for part in fields(Observation) if part.name in rows.facts]
    matches = [
        catalogue.match(
            rows.facts["period"][row],
            rows.facts["dm"][row],
            Observation(**{name: rows.facts[name][row] for name in where}),
            radius,
        )
        for row in range(len(rows))
    ]
    table["known_source"] = [match.name if match else "" for match in matches]
    table["harmonic"] = Column(
        [str(match.harmonic) if match else "" for match in matches],
        description="The candidate's period divided by the known pulsar's",
    )
    table["separation"] = Column(
        [match.separation if match else math.nan for match in matches],
        unit="deg",
        format=".3f",
        description="From the beam's centre to the known pulsar",
    )


def _groups(table: Table) -> Table:
    """Return the columns group, group_size and beams, for rows in any order."""
    values = {name: np.ma.filled(table[name].data, np.nan) for name in table.colnames}
    order = np.argsort(-values["probability"], kind="stable")
    groups = group(Detections(**{name: values[name][order] for name in _DETECTION}))
    place = np.argsort(order)
    return Table(
        [
            Column(groups.leader[place] + 1, "group", description="The rank of its best member"),
            Column(groups.size[place], "group_size", description="Candidates in the group"),
            Column(groups.beams[place], "beams", description="Beams in which the group is seen"),
        ]
    )
