"""A table of labels, looked up by id as the sources stream past."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.feature_table import ID_COLUMNS
from skysift.atlas.sample import Sample, as_labels
from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.spectra.xp import exact_ids

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True, eq=False)
class Labels:
    """Sorted ids and their classes. `Gaia DR3 123` is 123, and `night/a.fits` may be `a`."""

    ids: NDArray[np.str_]
    labels: NDArray[np.str_]

    @classmethod
    def read(cls, given: PathLike | Table) -> Self:
        """Read a table with a column of ids and one of classes."""
        from astropy.table import Table

        from skysift.core.tables import find_column, read_table, strings, tidy
        from skysift.spectra.labels import SPELLINGS

        if isinstance(given, str | os.PathLike):
            table, origin = read_table(given), str(given)
        elif isinstance(given, Table | Mapping):
            table, origin = tidy(Table(given, copy=False)), "the labels"
        elif hasattr(given, "itertuples"):
            table, origin = tidy(Table.from_pandas(given)), "the labels"
        else:
            raise InputError(
                "labels are matched by id: give a table such as {'id': ids, 'label': labels}. "
                "The rows of an array have the ids 0, 1, 2, ..."
            )
        key = find_column(table, *ID_COLUMNS, "file", "filename")
        label = find_column(table, *SPELLINGS["label"], "main_type", "otype")
        if key is None or label is None:
            raise InputError(
                f"{origin}: its columns are {', '.join(table.colnames[:8])}: "
                "name one 'id' or 'source_id', and another 'label'"
            )
        labels = as_labels(strings(table[label]))
        usable = (labels != "") & ~np.ma.getmaskarray(table[key])
        rows, labels = table[key][usable], labels[usable]
        if len(labels) == 0:
            raise InputError(f"{origin}: no row has both an id and a label")
        ids = np.char.strip(exact_ids(np.asarray(rows)).astype(np.str_))
        ids = np.array(list(map(_without_release, ids.tolist())))
        order = np.lexsort((labels, ids))
        ids, labels = ids[order], labels[order]
        if (clash := np.flatnonzero((ids[1:] == ids[:-1]) & (labels[1:] != labels[:-1]))).size:
            raise InputError(f"{origin}: {ids[clash[0]]} has two different labels: keep one")
        first = np.unique(ids, return_index=True)[1]
        return cls(ids[first], labels[first])

    def applied_to(self, sample: Sample) -> Sample:
        """Return the sample with these labels in place of its own."""
        found = self._of(sample.id.astype(np.str_))
        if sample.id.dtype.kind == "U":
            for shorten in (_without_release, _file_name, _stem):
                if (unmatched := np.flatnonzero(found == "")).size:
                    found[unmatched] = self._of(np.array(list(map(shorten, sample.id[unmatched]))))
        return replace(sample, label=found)

    def _of(self, ids: NDArray[Any]) -> NDArray[np.str_]:
        rows = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        return np.where(self.ids[rows] == ids, self.labels[rows], "")


def _without_release(name: str) -> str:
    return re.sub(r"(?i)^gaia e?dr\d ", "", name)


def _file_name(name: str) -> str:
    return name.rpartition("/")[2]


def _stem(name: str) -> str:
    return re.sub(r"(?i)\.[a-z]{2,4}(\.gz)?$", "", _file_name(name))
