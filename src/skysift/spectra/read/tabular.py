"""Spectra held as tables: text columns, Gaia RVS downloads, and FITS or VOTable tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.core.tables import find_column, numbers, strings, tidy
from skysift.spectra.batch import Spectra
from skysift.spectra.combined import has_several_tables, tables_in
from skysift.spectra.noise import with_errors
from skysift.spectra.read import conventions

_WAVELENGTH = (
    *("wavelength", "wave", "lambda", "wavelengths", "lam", "wl", "wav", "wvl", "waveobs"),
    *("wave_vac", "wavelength_vac", "wavelength_vacuum", "wave_air", "wavelength_air"),
    *("wavelength_nm", "wave_nm", "wavelength_a", "wavelength_angstrom", "spectral_axis", "loglam"),
)
_FLUX = (
    *("flux", "flam", "f_lambda", "flux_density", "fnu", "norm_flux", "normalised_flux"),
    *("normalized_flux", "flux_norm", "specificintensity", "intensity", "spectrum", "counts"),
)
_SIGMA = (
    *("flux_error", "flux_err", "error", "err", "sigma", "e_flux", "err_flux", "uncertainty"),
    *("flux_unc", "flux_sigma", "noise", "stddev", "std", "unc"),
)
_RVS_GRID = np.linspace(8460, 8700, 2401)
_RVS_RESOLUTION = 11_500


def from_table_file(path: Path, first: Table, name: str) -> Spectra:
    """The spectra of a file whose `first` table has been read.

    Only in Gaia's RVS downloads are further tables further sources. Elsewhere they hold such things
    as the sky, single exposures or a log.
    """
    spectra = from_table(first, name)
    if not (conventions.is_rvs_grid(spectra.wavelength) and has_several_tables(path)):
        return spectra
    tables = [table for table in map(tidy, tables_in(path)) if _is_like(table, first)]
    if len(tables) < 2:
        return spectra
    batches = [_named_by_source(table, name, number) for number, table in enumerate(tables)]
    if not all(np.array_equal(batch.wavelength, spectra.wavelength) for batch in batches):
        raise InputError("the tables differ in their wavelengths: give each its own file")
    if any(batch.ivar is not None for batch in batches):  # or one without errors would drop all
        batches = [with_errors(batch) for batch in batches]
    return Spectra.concatenate(batches)


def _source_id(table: Table) -> str:
    """The source that a table's header names, or empty text."""
    header = {str(key).lower().replace("_", ""): value for key, value in table.meta.items()}
    return str(header.get("sourceid", ""))


def _is_like(table: Table, first: Table) -> bool:
    """Whether a table has the columns of the `first`, or is the spectrum of a named source."""
    is_spectrum = find_column(table, *_WAVELENGTH) and find_column(table, *_FLUX)
    return set(table.colnames) == set(first.colnames) or bool(is_spectrum and _source_id(table))


def _named_by_source(table: Table, name: str, number: int) -> Spectra:
    spectra = from_table(table, name)
    columns = {"object_id": np.full(len(spectra), _source_id(table)), **spectra.columns}
    names = [f"{name}:{source or number}" for source in columns["object_id"]]
    return replace(spectra, id=np.array(names), columns=columns)


def from_table(table: Table, name: str) -> Spectra:
    """The spectra in a table that has a row per pixel, or a row per spectrum with array cells."""
    if table.meta.get("headerless") and len(table.colnames) >= 2:
        table = _name_columns(table)
    axis, flux_name = find_column(table, *_WAVELENGTH), find_column(table, *_FLUX)
    source = find_column(table, "source_id")
    if flux_name is None or (axis is None and source is None) or len(table) == 0:
        raise InputError(
            f"no spectrum in a table of {len(table)} rows with the columns "
            f"{', '.join(table.colnames[:8])}: name two of them 'wavelength' and 'flux'"
        )
    flux = _values(table[flux_name])
    ivar = _inverse_variance(table, flux.shape)
    wavelength = _RVS_GRID if axis is None else _wavelength(table[axis])
    if flux.ndim == 2:
        first_rows = np.arange(len(table))
    else:
        first_rows = np.zeros(1, dtype=np.intp) if source is None else _run_starts(table[source])
        if len(flux) % len(first_rows):
            raise InputError("the sources differ in their wavelengths: give each its own file")
        flux = flux.reshape(len(first_rows), -1)
        ivar = None if ivar is None else ivar.reshape(flux.shape)
    wavelength = _shared(wavelength, flux.shape)
    if ivar is None:
        flux = conventions.without_padding(flux)
    written = table.meta.get("written", {})
    flux_unit = f"{written.get(flux_name, flux_name)} {table[flux_name].unit}"
    flux, ivar = conventions.per_wavelength(wavelength, flux, ivar, flux_unit)

    columns: dict[str, NDArray[Any]] = {
        key: _values(table[key])[first_rows] for key in ("ra", "dec") if key in table.columns
    }
    if source is not None:
        columns["object_id"] = strings(table[source])[first_rows]
    keys = columns.get("object_id", first_rows)
    notes = " ".join([str(written.get(axis, axis)), *map(str, table.meta.get("comments", []))])
    return Spectra.from_arrays(
        wavelength,
        flux,
        ivar,
        id=name if len(flux) == 1 else [f"{name}:{key}" for key in keys],
        medium=conventions.guess_medium(wavelength, notes),
        resolution=_RVS_RESOLUTION if conventions.is_rvs_grid(wavelength) else None,
        columns=columns,
    )


def _name_columns(table: Table) -> Table:
    """Wavelength, flux and, if its size agrees with the scatter, an error or inverse variance."""
    named = Table(
        [table.columns[0], table.columns[1]], names=["wavelength", "flux"], meta=table.meta
    )
    if len(table.colnames) > 2 and len(table) > 20:
        flux, third = numbers(table.columns[1]), numbers(table.columns[2])
        steps = np.abs(2 * flux[2:-2] - flux[:-4] - flux[4:])
        if np.any(steps > 0) and np.any(third > 0) and not np.any(third < 0):
            scatter, typical = 0.6 * np.median(steps[steps > 0]), np.median(third[third > 0])
            misfit = {"error": typical / scatter, "ivar": typical**-0.5 / scatter}
            best = min(misfit, key=lambda meaning: abs(np.log(misfit[meaning])))
            if 0.1 < misfit[best] < 3:
                named[best] = third
    return named


def _values(column: Column) -> NDArray[np.float64]:
    """A column's numbers, with a second axis if its cells are arrays, or arrays written as text."""
    if column.dtype.kind in "fiu":
        return np.asarray(np.ma.filled(np.ma.asarray(column).astype(np.float64), np.nan))
    cells: list[Any] = list(column)
    if isinstance(cells[0], str) and cells[0].startswith(("(", "[")):
        cells = [str(cell).strip("()[]").replace("null", "nan").split(",") for cell in cells]
    elif np.ndim(cells[0]) == 0:
        return numbers(column)
    try:
        return np.array([np.ma.filled(np.ma.asarray(cell, np.float64), np.nan) for cell in cells])
    except (ValueError, TypeError) as error:
        raise InputError(f"the cells of '{column.name}' are not equal rows of numbers") from error


def _wavelength(column: Column) -> NDArray[np.float64]:
    values = _values(column)
    if column.name == "loglam":
        return np.asarray(10**values)
    return conventions.in_angstrom(values, str(column.unit or ""))


def _inverse_variance(table: Table, shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    for names, power in (
        (("ivar", "invvar", "flux_ivar"), -0.5),
        (_SIGMA, 1),
        (("variance", "var"), 0.5),
    ):
        name = find_column(table, *names)
        if name is not None and (values := _values(table[name])).shape == shape:
            return conventions.inverse_variance(values**power)
    return None


def _run_starts(source: Column) -> NDArray[np.intp]:
    return np.sort(np.unique(strings(source), return_index=True)[1])


def _shared(wavelength: NDArray[np.float64], shape: tuple[int, ...]) -> NDArray[np.float64]:
    """The one grid of all the spectra."""
    if len(shape) != 2 or not shape[1] or wavelength.size not in (shape[1], shape[0] * shape[1]):
        raise InputError("the flux does not match the wavelengths: give one flux for each")
    grids = wavelength.reshape(-1, shape[1])
    if not all(np.array_equal(grid, grids[0], equal_nan=True) for grid in grids[1:]):
        raise InputError("the spectra differ in their wavelengths: give each its own file")
    return np.asarray(grids[0])
