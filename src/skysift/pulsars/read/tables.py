"""Tables of features, under the many names that copies of HTRU 2 give their columns."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.core.errors import InputError, note
from skysift.core.tables import find_column, numbers, strings
from skysift.pulsars import definitions
from skysift.pulsars.candidate import Array
from skysift.pulsars.definitions import LYON, THORNTON
from skysift.pulsars.read.labels import LABEL_COLUMNS, label_values
from skysift.pulsars.rows import FACTS, SIGNAL_FACTS, FeatureRows

_WHERE = tuple(name for name in FACTS if name not in SIGNAL_FACTS)
# These tell which candidate a row is, or what was made of it. Published tables are sorted by
# class and pulsars crowd the Galactic plane, so a model would learn the label from them.
_NEVER_FEATURES = re.compile(
    r"name|(.*_)?id|(obs|cand|candidate|beam|pointing|row)_?(id|no|num|number)?|observation"
    r"|index|idx|unnamed.*|level_0|path|file|definitions|(ra|dec?)_?(j|jd|j2000|deg)?|g[lb]"
    r"|gl(on|at)|(mjd|utc|date).*|p?epoch|probability|selected|rank|group|harmonic|separation|"
    + "|".join((*_WHERE, *LABEL_COLUMNS))
)
_MOMENTS = {"mean": "mean", "std": "std|stdev|standard|sd", "skew": "skew", "kurt": "kurt|ek"}
_CURVES = {"prof": "prof|ip|integrated", "dm": "dm|curve"}
_BY_COUNT = {8: LYON, 22: THORNTON, 30: LYON + THORNTON}


def feature_rows(table: Table, stated: str | None = None) -> FeatureRows:
    """Return the features, ids, labels and observations in a table from `read_table` or `tidy`.

    The features follow the `stated` definitions, else those in the table's own `definitions`
    column, else those that their values show.
    """
    if len(table) == 0:
        raise InputError("the table has no rows")
    named = {name: find_column(table, name) for name in _WHERE}
    label = find_column(table, *LABEL_COLUMNS)
    id_column = find_column(table, "name", "id")
    observation = find_column(table, "obs", "obs_id", "observation", "pointing_id")
    others = [name for name in table.colnames if name != label and _may_be_feature(table, name)]
    columns = {name: values for name in others if (values := _numeric(table[name])) is not None}
    if table.meta.get("headerless"):
        id_column = next((name for name in others if name not in columns), None)
        if len(columns) - 1 in _BY_COUNT:
            label = columns.popitem()[0]
    columns = _with_standard_names(columns, headerless=bool(table.meta.get("headerless")))

    facts: dict[str, NDArray[Any]] = {}
    if "t12" in columns and "t14" in columns and named["ra"] and named["dec"]:
        facts = {"period": columns["t12"] / 1000, "dm": columns["t14"]}
        for fact in _WHERE:
            convert = strings if fact == "telescope" else numbers
            facts[fact] = convert(
                table[named[fact]] if named[fact] else np.ma.masked_all(len(table))
            )
    values = np.column_stack(list(columns.values()))
    values[np.isinf(values)] = np.nan
    return FeatureRows(
        ids=_ids(table[id_column] if id_column else None, len(table)),
        names=tuple(columns),
        values=values,
        definitions=stated
        or _stated(table, find_column(table, "definitions"))
        or definitions.recognise(columns),
        facts=facts,
        labels=label_values(table[label]) if label else np.full(len(table), np.nan),
        observations=strings(table[observation]) if observation else np.full(len(table), ""),
    )


def _ids(column: Any, count: int) -> NDArray[np.str_]:
    names = np.full(count, "") if column is None else strings(column)
    if np.all(names != ""):
        return names
    return np.where(names == "", np.arange(count).astype(f"U{len(str(count))}"), names)


def _may_be_feature(table: Table, name: str) -> bool:
    """Tell whether a column measures the candidates, rather than naming or counting them."""
    column = table[name]
    if _standard_name(name) in LYON + THORNTON:
        return bool(column.ndim == 1)
    if column.ndim != 1 or _NEVER_FEATURES.fullmatch(re.sub(r"[\W_]+", "_", name).strip("_")):
        return False
    if np.ma.getmaskarray(column).all():
        return False
    if column.dtype.kind not in "iu" or len(column) <= 10:
        return True
    # A saved index has no heading and comes first; it need not rise, if the rows were shuffled.
    return not np.all(np.diff(np.sort(column) if name == "col1" else column) > 0)


def _numeric(column: Any) -> Array | None:
    """Return a column's values, unless it is text."""
    values = numbers(column)
    if column.dtype.kind in "US":
        written = strings(column)
        wrong = np.flatnonzero(np.isnan(values) & (written != ""))
        if 2 * len(wrong) >= np.sum(written != ""):
            return None
        if len(wrong):
            raise InputError(
                f"{column.name} holds {str(written[wrong[0]])[:30]!r} in row {wrong[0] + 1}, "
                "which is not a number; correct it or leave it empty"
            )
    return values


def _standard_name(name: str) -> str:
    words = re.sub(r"[\W_]+", " ", name)
    if found := re.fullmatch(r"t ?(\d\d?)", words):
        return f"t{int(found[1]):02}"
    curves, moments = (
        [key for key, pattern in patterns.items() if re.search(rf"\b(?:{pattern})", words)]
        for patterns in (_CURVES, _MOMENTS)
    )
    return f"{curves[0]}_{moments[0]}" if len(curves) == len(moments) == 1 else name


def _with_standard_names(columns: dict[str, Array], *, headerless: bool) -> dict[str, Array]:
    renamed = {_standard_name(name): values for name, values in columns.items()}
    if len(renamed) < len(columns):
        renamed = columns
    numbered = all(
        re.fullmatch(r"(?:col|feature|attribute|[fvx]|)[ _]?\d+", name) for name in columns
    )
    if numbered and len(columns) in _BY_COUNT:
        in_order = dict(zip(_BY_COUNT[len(columns)], columns.values(), strict=True))
        if headerless or ("dm_kurt" in in_order and _are_moments(in_order, "skew", "kurt")):
            renamed = in_order
    elif headerless:
        raise InputError(
            f"it has no header and {len(columns)} numeric columns, not the 8, 22 or 30 features "
            "with or without a label; add a header"
        )
    if not renamed:
        raise InputError("the table has no numeric columns to use as features")
    if {*LYON} <= {*renamed} and not definitions.is_binned(renamed):
        return _unswapped(renamed)
    return renamed


def _are_moments(columns: dict[str, Array], third: str, fourth: str) -> bool:
    return all(
        definitions.could_be_moments(columns[f"{curve}_{third}"], columns[f"{curve}_{fourth}"])
        for curve in _CURVES
    )


def _unswapped(columns: dict[str, Array]) -> dict[str, Array]:
    """Undo the exchange of skewness and kurtosis in the headers of many copies of HTRU 2."""
    if _are_moments(columns, "skew", "kurt") or not _are_moments(columns, "kurt", "skew"):
        return columns
    note("the columns headed skewness hold kurtosis, and the reverse; read the right way round")
    other = {"skew": "kurt", "kurt": "skew"}
    return {
        name[:-4] + other.get(name[-4:], name[-4:]) if name in LYON else name: values
        for name, values in columns.items()
    }


def _stated(table: Table, column: str | None) -> str | None:
    if column is None:
        return None
    names = sorted(
        {definitions.check_name(str(name)) for name in np.unique(strings(table[column]))}
    )
    if len(names) > 1:
        raise InputError(
            f"its rows mix the definitions {' and '.join(names)}, which cannot be compared; "
            "split it by that column, or give the candidate files themselves"
        )
    return names[0]
