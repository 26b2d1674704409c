"""Give spectra their labels from a table, matching by whichever names the two have in common."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.core.errors import InputError, note
from skysift.core.files import PathLike
from skysift.core.tables import find_column, numbers, read_table, strings, tidy
from skysift.spectra.batch import Spectra
from skysift.spectra.xp import XpSpectra

Labelled = TypeVar("Labelled", Spectra, XpSpectra)

SPELLINGS = {
    "teff": ("teff", "temperature", "teff_adop", "teff_gspspec"),
    "logg": ("logg", "gravity", "logg_adop", "logg_gspspec"),
    "feh": ("feh", "metallicity", "mh", "feh_adop", "mh_gspspec"),
    "alpha_fe": ("alpha_fe", "afe", "alpha", "alpha_m", "alphafe_gspspec"),
    "label": ("label", "class", "type", "category", "classification"),
    "object_id": ("object_id", "star"),
}
_TEXT = ("label", "object_id")
_KEYS = ("id", "file", "filename", "path", "spectrum", "name", "obsid", "source_id", "targetid")
_OBJECT_KEYS = ("object_id", "star", "object", "designation")
_EXTENSION = re.compile(r"(\.(fits?|fts|npz|e?csv|tsv|txt|dat|asc|ascii|vot|xml))?(\.gz)?$")
_NULL_BELOW = -98.0  # Catalogues write -99, -999 or -9999 for "not measured".


def with_labels(
    batches: Sequence[Labelled], labels: PathLike | Table | None, names: Collection[str]
) -> list[Labelled]:
    """The batches, with those of `names` (keys of `SPELLINGS`) that the table has as `columns`.

    A row is matched by the spectrum's id, with or without its folder and extension, or by its
    `obsid` or `object_id`. The table's labels replace the spectra's own, and a spectrum without a
    row gets NaN or empty text. Whatever finds no match is counted in a note.
    """
    if labels is None:
        return list(batches)
    in_memory = isinstance(labels, Table)
    table = tidy(Table(labels, copy=False)) if in_memory else read_table(labels)
    origin = "the labels" if in_memory else str(labels)
    values = _label_columns(table, names, origin)
    rows = _match(batches, table, values, origin)

    if unused := len(table) - len(np.unique(rows[rows >= 0])):
        note(f"{origin}: {unused:,} of {len(table):,} rows match no spectrum, or repeat another")
    if unlabelled := int(np.sum(rows < 0)):
        note(f"{origin}: {unlabelled:,} of {len(rows):,} spectra have no row")
    # Row -1 picks the blank that is appended here.
    padded = {name: np.append(v, "" if name in _TEXT else np.nan) for name, v in values.items()}
    parts = np.split(rows, np.cumsum([len(batch) for batch in batches])[:-1])
    return [
        replace(batch, columns={**batch.columns, **{n: v[part] for n, v in padded.items()}})
        for batch, part in zip(batches, parts, strict=True)
    ]


def _label_columns(table: Table, names: Collection[str], origin: str) -> dict[str, NDArray[Any]]:
    values: dict[str, NDArray[Any]] = {}
    for name in names:
        column = find_column(table, *SPELLINGS[name])
        if column is not None and name in _TEXT:
            values[name] = strings(table[column])
        elif column is not None:
            read = numbers(table[column])
            values[name] = np.where((read > _NULL_BELOW) & (read < np.inf), read, np.nan)
    if not values:
        raise InputError(
            f"{origin}: no column of labels among {', '.join(table.colnames[:10])}: "
            f"name them {', '.join(names)}"
        )
    if (objects := find_column(table, *SPELLINGS["object_id"])) is not None:
        values["object_id"] = strings(table[objects])
    return values


def _stem(name: str) -> str:
    return _EXTENSION.sub("", name.replace("\\", "/").lower(), count=1)


def _bare(name: str) -> str:
    return _stem(name).rpartition("/")[2]


def _names_of(batches: Sequence[Labelled]) -> Iterator[tuple[list[str], Callable[[str], str]]]:
    """Each way to name the spectra, the most exact first, and how to simplify names to compare."""
    ids = [str(name) for batch in batches for name in batch.id]
    yield ids, str
    yield ids, _stem
    # Files of one name in different folders are different spectra.
    uses = Counter(map(_bare, ids))
    yield [name if uses[_bare(name)] == 1 else "" for name in ids], _bare
    yield [name.partition(":")[2] for name in ids], str
    for column in ("obsid", "object_id", "star"):
        known = [batch.columns.get(column, np.full(len(batch), "")) for batch in batches]
        yield [str(name) for part in known for name in part], str


def _match(
    batches: Sequence[Labelled], table: Table, values: dict[str, NDArray[Any]], origin: str
) -> NDArray[np.intp]:
    """Each spectrum's row in the table, or -1."""
    found = (find_column(table, name) for name in (*_KEYS, *_OBJECT_KEYS))
    columns = list(dict.fromkeys(filter(None, found))) or table.colnames[:1]
    rows = np.full(sum(map(len, batches)), -1, dtype=np.intp)
    for names, simplify in _names_of(batches):
        for column in columns:
            index: dict[str, list[int]] = {}
            for row, key in enumerate(strings(table[column]).tolist()):
                index.setdefault(simplify(key), []).append(row)
            for position in np.flatnonzero(rows < 0):
                name = names[position]
                if name and (matches := index.get(simplify(name))):
                    _check_agreement(values, matches, f"{origin}: the rows for {name!r}")
                    rows[position] = matches[0]
    if np.all(rows < 0):
        example = repr(str(strings(table[columns[0]])[0])) if len(table) else "missing"
        raise InputError(
            f"{origin}: no row matches a spectrum: the first '{columns[0]}' is {example}, "
            f"but the spectra have ids such as {str(batches[0].id[0])!r}"
        )
    return rows


def _check_agreement(values: dict[str, NDArray[Any]], rows: list[int], subject: str) -> None:
    for name, column in values.items() if len(rows) > 1 else ():
        if len(np.unique(column[rows])) > 1:
            raise InputError(f"{subject} disagree on {name}: keep one row for each spectrum")
