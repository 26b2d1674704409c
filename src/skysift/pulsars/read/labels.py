"""Labels, in a feature table's own column or in a table of their own."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from astropy.table import Table

from skysift.core.errors import InputError, note
from skysift.core.files import PathLike
from skysift.core.tables import find_column, read_table, strings, tidy
from skysift.pulsars.candidate import Array

LABEL_COLUMNS = ("label", "class", "target_class", "target", "is_pulsar", "pulsar", "y")

_WORDS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "pulsar", "psr", "known", "positive"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "no", "rfi", "noise", "negative", "other"), 0.0),
    **dict.fromkeys(("non-pulsar", "nonpulsar", "non_pulsar", "not pulsar", "interference"), 0.0),
    **dict.fromkeys(("", "nan", "unknown", "unsure"), math.nan),
}


def as_table(given: PathLike | Table) -> Table:
    """Return a table from its path, or a user's own with its names tidied in the same way."""
    return tidy(Table(given, copy=False)) if isinstance(given, Table) else read_table(given)


def label_values(column: Any) -> Array:
    """Return 1 for a pulsar, 0 for anything else and NaN for no label."""
    if column.dtype.kind in "biu" and not np.ma.is_masked(column):
        distinct, which = np.unique(np.asarray(column, dtype=int), return_inverse=True)
    else:
        distinct, which = np.unique(strings(column), return_inverse=True)
    words = [str(word).lower() for word in distinct]
    # -1 is "not a pulsar" in a column of ±1, and "not looked at" beside 0 and 1.
    minus_one = math.nan if 0.0 in map(_WORDS.get, words) else 0.0
    meanings = _WORDS | {"-1": minus_one, "-1.0": minus_one}
    for word in words:
        if word not in meanings:
            raise InputError(f"the label {word[:30]!r} is not understood; use 1 for a pulsar, or 0")
    return np.array([meanings[word] for word in words])[which]


def read_labels(given: PathLike | Table) -> dict[str, float]:
    """Return the label of each id that has one."""
    table = as_table(given)
    try:
        return _labels_by_id(table)
    except InputError as error:
        raise InputError(f"{'labels' if isinstance(given, Table) else given}: {error}") from None


def look_up(labels: Mapping[str, float], ids: Sequence[str]) -> Array:
    """Return the labels of these ids. A uniquely named file may be given from another folder."""
    name_of = {key: PurePosixPath(key.replace("\\", "/")).name for key in (*labels, *ids)}
    in_labels, in_ids = (Counter(name_of[key] for key in keys) for keys in (labels, set(ids)))
    by_name = {
        name_of[key]: key for key in labels if in_labels[name_of[key]] == in_ids[name_of[key]] == 1
    }

    def key_of(given: str) -> str | None:
        if given in labels:
            return given
        other = by_name.get(name_of[given])
        # beam1/cand_1.pfd is not beam2/cand_1.pfd.
        shorter, longer = sorted((given, (other or "").replace("\\", "/")), key=len)
        return other if other and longer.endswith(f"/{shorter}") else None

    keys = [key_of(given) for given in ids]
    unused = labels.keys() - set(keys)
    if len(unused) == len(labels):
        raise InputError(
            f"no label matches an input: the labels have ids like {min(unused)!r}, "
            f"and the inputs like {ids[0]!r}"
        )
    if unused:
        note(f"{len(unused):,} labels match no input, such as {min(unused)}")
    return np.array([math.nan if key is None else labels[key] for key in keys])


def _labels_by_id(table: Table) -> dict[str, float]:
    id_column = find_column(table, "id", "file", "name", "filename", "path")
    label_column = find_column(table, *LABEL_COLUMNS)
    if table.meta.get("headerless") and len(table.colnames) == 2:
        id_column, label_column = table.colnames
    if id_column is None or label_column is None:
        raise InputError("a table of labels needs the columns id and label")
    labels: dict[str, float] = {}
    names, values = strings(table[id_column]).tolist(), label_values(table[label_column])
    for written, label in zip(names, values.tolist(), strict=True):
        # A CSV leads a name with an apostrophe where a spreadsheet would run it.
        name = written[1:] if written.startswith(("'=", "'+", "'-", "'@")) else written
        if not math.isnan(label) and labels.setdefault(name, label) != label:
            raise InputError(f"{name} is labelled both 0 and 1; keep one of its rows")
    if not labels:
        raise InputError("no row has a label")
    return labels
