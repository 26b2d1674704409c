"""Results for people to read: each value with its error, to the digits that it earns."""

import math

import numpy as np
from astropy.table import Column, Table

from skysift.core.cells import format_column, format_unit
from skysift.planets.astronomer.indicators import index_name
from skysift.planets.model.kepler import EARTHS_PER_JUPITER
from skysift.planets.series import UNNAMED_INSTRUMENT

_LIGHT = 0.5  # Jupiter masses; a table with nothing heavier is in Earth masses
_GAP, _NARROWEST_REASON = 2, 40  # characters


def with_error(value: float, error: float) -> str:
    """Round a value to its error's first two digits.

    Examples
    --------
    >>> with_error(4.230785, 0.000036), with_error(1198.46, 13.0)
    ('4.230785 ± 0.000036', '1198 ± 13')
    """
    if not math.isfinite(value):
        return ""
    if not 0 < error < math.inf:
        return f"{value:.10g}"
    decimals = min(max(1 - math.floor(math.log10(float(f"{error:.2g}"))), 0), 9)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def short_period(period: float) -> str:
    """Enough of a period to know it by.

    Examples
    --------
    >>> short_period(0.736544), short_period(12345.6)
    ('0.7365', '12346')
    """
    return f"{period:.4g}" if period < 1000 else f"{period:.0f}"


def counted(count: int, thing: str) -> str:
    """A count of things.

    Examples
    --------
    >>> counted(1, "planet"), counted(1200, "star"), counted(2, "binary")
    ('1 planet', '1,200 stars', '2 binaries')
    """
    return f"{count:,} {named(count, thing)}"


def named(count: int, thing: str) -> str:
    """The singular or plural that goes with a count."""
    if count == 1:
        return thing
    return f"{thing[:-1]}ies" if thing.endswith("y") else f"{thing}s"


def index_heading(key: str) -> str:
    """An activity index as a heading."""
    name = index_name(key).removeprefix("the ")
    return name if name.startswith("log") else name[0].upper() + name[1:]


def instrument_name(label: str) -> str:
    """An instrument as a legend names it."""
    if label == UNNAMED_INSTRUMENT:
        return "measured"
    return f"instrument {label}" if len(label) == 1 or not label[0].isalpha() else label


def measured(table: Table, name: str, *, scale: float = 1.0, unit: str | None = None) -> Column:
    """A column and the column of its errors, as one of text."""
    values, errors = (scale * _numbers(table[column]) for column in (name, f"{name}_err"))
    texts = [*map(with_error, values, errors)]
    return Column(
        texts, name, str, unit=unit or table[name].unit, description=table[name].description
    )


def mass_unit(jupiters: Column) -> tuple[float, str]:
    """The factor and unit in which some masses are best read."""
    if (_numbers(jupiters) > _LIGHT).any():
        return 1.0, "jupiterMass"
    return EARTHS_PER_JUPITER, "earthMass"


def is_known(column: Column) -> bool:
    """Whether a column of numbers has any."""
    return bool(np.isfinite(_numbers(column)).any())


def readable_table(signals: Table) -> Table:
    """The main columns of a search's table, as text."""
    columns = [signals["star"], measured(signals, "period"), measured(signals, "k"), signals["ecc"]]
    if is_known(signals["msini"]):
        scale, unit = mass_unit(signals["msini"])
        columns.append(measured(signals, "msini", scale=scale, unit=unit))
    columns += [signals["p_planet"], signals["fap"]]
    columns += [signals["fap_monte_carlo"]] if is_known(signals["fap_monte_carlo"]) else []
    return Table([*columns, signals["verdict"], signals["reason"]])


def columns_that_fit(readable: Table, width: int) -> list[str]:
    """The columns of a `readable_table` for a terminal this wide, the least needed going first."""

    def needed(name: str) -> int:
        column = readable[name]
        longest = max(map(len, [name, format_unit(column), *format_column(column)]))
        return _GAP + (min(longest, _NARROWEST_REASON) if name == "reason" else longest)

    names = list(readable.colnames)
    for spare in ("reason", "fap", "ecc", "fap_monte_carlo", "p_planet", "msini"):
        if spare in names and sum(map(needed, names)) > width + _GAP:
            names.remove(spare)
    return names


def readable_limits(limits: Table) -> Table:
    """The main columns of a table of limits."""
    columns = [limits[name] for name in ("star", "period", "k_limit", "k_limit_err", "k_half")]
    if is_known(limits["msini_limit"]):
        scale, unit = mass_unit(Column([np.nanmedian(_numbers(limits["msini_limit"]))]))
        masses = scale * _numbers(limits["msini_limit"])
        form = ".2f" if scale == 1 else ".1f"
        columns.append(Column(masses, "msini_limit", unit=unit, format=form))
    return Table([*columns, limits["flag"]] if any(limits["flag"]) else columns)


def _numbers(column: Column) -> np.typing.NDArray[np.float64]:
    return np.asarray(np.ma.filled(column, np.nan), dtype=np.float64)
