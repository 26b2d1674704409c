"""A table of signals for people to read: each value with its error, to the digits that it earns."""

import math

import numpy as np
from astropy.table import Column, Table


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
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 9)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def readable_table(signals: Table) -> Table:
    """The main columns of a search's table, as text."""

    def measured(name: str) -> Column:
        values, errors = (np.ma.filled(signals[column], np.nan) for column in (name, f"{name}_err"))
        return Column([*map(with_error, values, errors)], name, str, unit=signals[name].unit)

    def is_known(name: str) -> bool:
        return bool(np.isfinite(np.ma.filled(signals[name], np.nan)).any())

    columns = [signals["star"], measured("period"), measured("k"), signals["ecc"]]
    columns += [measured("msini")] if is_known("msini") else []
    columns += [signals["p_planet"], signals["fap"]]
    columns += [signals["fap_monte_carlo"]] if is_known("fap_monte_carlo") else []
    return Table([*columns, signals["verdict"], signals["reason"]])
