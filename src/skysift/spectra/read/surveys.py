"""The FITS layouts of SDSS, LAMOST and DESI. All give wavelengths in vacuum."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.spectra.batch import Spectra
from skysift.spectra.read.conventions import inverse_variance
from skysift.spectra.read.fits import Fits, Unit

_SDSS_RESOLUTION, _LAMOST_RESOLUTION, _LAMOST_MEDIUM_RESOLUTION = 2000, 1800, 7500
_DESI_RESOLUTION = {3600: 2000, 5800: 3300, 7600: 4100, 9800: 5100}
# FULLREJECT, NODATA and COMBINEREJ. Other bits are warnings that cover much good data.
_SDSS_BAD_PIXEL = 1 << 18 | 1 << 24 | 1 << 25

Arm = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


def read_survey(fits: Fits, name: str) -> Spectra | None:
    """The spectra in a survey's file, or None if its layout is not a survey's."""
    header = fits.primary
    telescope = header.text("TELESCOP").upper()
    if len(header.shape) == 2 and header.text("COEFF0"):
        if "LAMOST" in telescope:
            return _lamost_image(header, name)
        if header.text("ARRAY1") == "SPECTRUM":
            return _sdss_spspec(header, name)
        if "SDSS" in telescope:
            return _sdss_plate(fits, name)
    first = fits.get(1)
    if first is None or not first.is_table:
        return None
    if "LAMOST" in telescope and "IVAR" in first.columns:
        return _lamost_tables(fits, name)
    if {"LOGLAM", "FLUX", "IVAR", "AND_MASK"} <= first.columns.keys():
        return _sdss_spec(header, first, name)
    if any(unit.name == "FIBERMAP" for unit in fits):
        return _desi(fits, name)
    return None


def _position(header: Unit, ra: str, dec: str) -> dict[str, Any]:
    return {"ra": header.number(ra), "dec": header.number(dec)}


def _log_wavelength(header: Unit) -> NDArray[np.float64]:
    pixel = np.arange(header.shape[-1])
    return np.asarray(10 ** (header.number("COEFF0") + header.number("COEFF1") * pixel))


def _exact(log_wavelength: NDArray[Any]) -> NDArray[np.float64]:
    """Wavelengths from single-precision logarithms, less the rounding if they lie on a lattice."""
    steps = log_wavelength.astype(np.float64) * 1e4
    whole = np.round(steps)
    return np.asarray(10 ** ((whole if np.all(np.abs(steps - whole) < 0.02) else steps) / 1e4))


def _masked(ivar: NDArray[Any], mask: NDArray[Any], bits: int = -1) -> NDArray[Any]:
    if mask.shape != ivar.shape:
        raise InputError("the mask and the spectrum differ in length: fetch the file again")
    return np.where(mask.astype(np.int64) & bits, 0, ivar)


def _sdss_spec(header: Unit, coadd: Unit, name: str) -> Spectra:
    return Spectra.from_arrays(
        _exact(coadd.column("LOGLAM")),
        coadd.column("FLUX"),
        _masked(coadd.column("IVAR"), coadd.column("AND_MASK"), _SDSS_BAD_PIXEL),
        id=name,
        resolution=_SDSS_RESOLUTION,
        # RA and DEC in this header are the centre of the plate.
        columns=_position(header, "PLUG_RA", "PLUG_DEC"),
    )


def _sdss_spspec(header: Unit, name: str) -> Spectra:
    flux, _, sigma, mask = _rows(header, 4)
    ivar = inverse_variance(sigma)
    return Spectra.from_arrays(
        _log_wavelength(header),
        flux,
        _masked(np.zeros(len(flux)) if ivar is None else ivar, mask, _SDSS_BAD_PIXEL),
        id=name,
        resolution=_SDSS_RESOLUTION,
        columns=_position(header, "RAOBJ", "DECOBJ"),
    )


def _sdss_plate(fits: Fits, name: str) -> Spectra | None:
    ivar, mask, plugmap = fits.get(1), fits.get(2), fits.get(5)
    if ivar is None or mask is None or plugmap is None:
        return None
    return Spectra.from_arrays(
        _log_wavelength(fits.primary),
        fits.primary.image(),
        _masked(ivar.image(), mask.image(), _SDSS_BAD_PIXEL),
        id=[f"{name}:{fibre}" for fibre in plugmap.column("FIBERID")],
        resolution=_SDSS_RESOLUTION,
        columns={"ra": plugmap.column("RA"), "dec": plugmap.column("DEC")},
    )


def _rows(header: Unit, count: int) -> NDArray[Any]:
    if header.shape[0] < count:
        raise InputError(f"the image has {header.shape[0]} rows, not the survey's {count} or more")
    return header.image()[:count]


def _lamost(header: Unit, arm: Arm, name: str, resolution: int) -> Spectra:
    columns = _position(header, "RA", "DEC")
    columns |= {"object_id": header.text("DESIG"), "obsid": header.text("OBSID")}
    return Spectra.from_arrays(*arm, id=name, resolution=resolution, columns=columns)


def _lamost_image(header: Unit, name: str) -> Spectra:
    # The third row holds wavelengths only from DR2 on, so the header is used throughout.
    flux, ivar, _, mask = _rows(header, 4)
    arm = _log_wavelength(header), flux, _masked(ivar, mask)
    return _lamost(header, arm, name, _LAMOST_RESOLUTION)


def _lamost_tables(fits: Fits, name: str) -> Spectra:
    tables = [unit for unit in fits if unit.is_table]
    coadds = [unit for unit in tables if unit.name.startswith("COADD")]
    if len(tables) == 1 and coadds and coadds[0].name == "COADD":
        return _lamost(fits.primary, _lamost_arm(tables[0]), name, _LAMOST_RESOLUTION)
    # Medium resolution: each arm's co-add, or its best exposure if the pipeline made none.
    arms = []
    for colour in "BR":
        exposures = [unit for unit in tables if unit.name.startswith(f"{colour}-")]
        choices = [unit for unit in coadds if unit.name == f"COADD_{colour}"] or exposures
        if choices:
            arms.append(_lamost_arm(max(choices, key=lambda unit: unit.number("SNR", 0))))
    if not arms:
        return _lamost(fits.primary, _lamost_arm(tables[0]), name, _LAMOST_RESOLUTION)
    return _lamost(fits.primary, _join(arms), name, _LAMOST_MEDIUM_RESOLUTION)


def _lamost_arm(table: Unit) -> Arm:
    has_logarithm = "LOGLAM" in table.columns
    logarithm = table.column("LOGLAM") if has_logarithm else np.log10(table.column("WAVELENGTH"))
    mask = table.column("ANDMASK" if "ANDMASK" in table.columns else "PIXMASK")
    return _exact(logarithm), table.column("FLUX"), _masked(table.column("IVAR"), mask)


def _desi(fits: Fits, name: str) -> Spectra | None:
    units = {unit.name: unit for unit in fits}
    arms = []
    for band in ("B", "R", "Z", "BRZ"):
        if all(f"{band}_{part}" in units for part in ("WAVELENGTH", "FLUX", "IVAR")):
            ivar = units[f"{band}_IVAR"].image()
            mask = units.get(f"{band}_MASK")
            if mask is not None and not mask.is_table:  # A compressed mask only repeats ivar = 0.
                ivar = _masked(ivar, mask.image())
            arms.append((units[f"{band}_WAVELENGTH"].image(), units[f"{band}_FLUX"].image(), ivar))
    if not arms:
        return None
    wavelength, flux, ivar = _join(arms)
    fibres = units["FIBERMAP"]
    targets = fibres.column("TARGETID")
    return Spectra.from_arrays(
        wavelength,
        flux,
        ivar,
        id=[f"{name}:{target}" for target in targets],
        resolution=np.interp(wavelength, list(_DESI_RESOLUTION), list(_DESI_RESOLUTION.values())),
        columns={
            "object_id": targets.astype(np.str_),
            "ra": fibres.column("TARGET_RA"),
            "dec": fibres.column("TARGET_DEC"),
        },
    )


def _join(arms: Sequence[Arm]) -> Arm:
    """One spectrum from several arms, weighted by inverse variance where they share pixels."""
    leading = arms[0][1].shape[:-1]
    if any(w.ndim != 1 or not f.shape == i.shape == (*leading, len(w)) for w, f, i in arms):
        raise InputError("the arms' arrays do not match in shape: fetch the file again")
    grids = [np.round(wavelength.astype(np.float64), 4) for wavelength, _, _ in arms]
    grid = np.unique(np.concatenate(grids))
    total, weight = np.zeros((2, *leading, len(grid)))
    for own, (_, flux, ivar) in zip(grids, arms, strict=True):
        pixels = np.searchsorted(grid, own)
        good = (ivar > 0) & np.isfinite(flux)
        total[..., pixels] += np.where(good, flux * ivar, 0)
        weight[..., pixels] += np.where(good, ivar, 0)
    return grid, total / weight, weight
