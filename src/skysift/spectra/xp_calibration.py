"""From BP/RP coefficients to flux, by GaiaXPy.

GaiaXPy works source by source, at about a millisecond each. Its calibration is linear, so it is
asked once for the spectrum of each basis function, and a batch is then one matrix product.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.spectra.xp import BP_COEFFICIENTS, RP_COEFFICIENTS, XpSpectra

PSEUDO_WAVELENGTH = np.linspace(0, 60, 120)
"""Where each photometer's own spectrum is sampled, in detector pixels."""

_SOLUTION = {"dr3": 4545469030156206080, "dr4": 4545785689505005568}


def calibrate(spectra: XpSpectra) -> XpSpectra:
    """Return the sampled form of the spectra: W/m²/nm at `sampled_wavelength`.

    Flux is NaN where a missing photometer would have contributed. Errors neglect the correlations
    between coefficients.
    """
    if spectra.sampled:
        return spectra
    matrix = flux_matrix(spectra.release)
    coefficients = _corrected(spectra)
    flux = np.zeros((len(spectra), matrix.shape[1]))
    variance = np.zeros_like(flux)
    for band in (spectra.band("bp"), spectra.band("rp")):
        reached = matrix[band].any(axis=0)
        part = matrix[band][:, reached]
        flux[:, reached] += coefficients[:, band] @ part
        variance[:, reached] += spectra.errors[:, band].astype(np.float64) ** 2 @ part**2
    errors = np.sqrt(variance).astype(np.float32)
    return replace(spectra, values=flux.astype(np.float32), errors=errors, sampled=True)


@cache
def flux_matrix(release: str) -> NDArray[np.float64]:
    """Coefficients × this matrix is flux in W/m²/nm at `sampled_wavelength`."""
    import gaiaxpy

    table, _ = gaiaxpy.calibrate(
        _basis_functions(release), input_correction=False, save_file=False, disable_info=True
    )
    return np.array(table["flux"].tolist())


@cache
def photometer_matrix(release: str, band: str) -> NDArray[np.float64]:
    """One photometer's coefficients × this matrix is its e⁻/s at `PSEUDO_WAVELENGTH`."""
    import gaiaxpy

    table, _ = gaiaxpy.convert(
        _basis_functions(release),
        PSEUDO_WAVELENGTH,
        input_correction=False,
        save_file=False,
        disable_info=True,
    )
    matrix = np.array(table["flux"][table["xp"].str.lower() == band].tolist())
    n_bp = BP_COEFFICIENTS[release]
    return matrix[:n_bp] if band == "bp" else matrix[n_bp:]


def _basis_functions(release: str) -> Any:
    """Make a table of the archive's form whose sources each have one coefficient, of 1."""
    import pandas as pd

    n_bp = BP_COEFFICIENTS[release]
    identity = np.eye(n_bp + RP_COEFFICIENTS)
    columns: dict[str, Any] = {"source_id": range(len(identity)), "solution_id": _SOLUTION[release]}
    for band, rows in (("bp", identity[:, :n_bp]), ("rp", identity[:, n_bp:])):
        count = rows.shape[1]
        columns |= {
            f"{band}_n_parameters": count,
            f"{band}_standard_deviation": 1.0,
            f"{band}_coefficients": list(rows),
            f"{band}_coefficient_errors": list(np.ones_like(rows)),
            f"{band}_coefficient_correlations": [np.zeros(count * (count - 1) // 2)] * len(rows),
        }
    return pd.DataFrame(columns)


def _corrected(spectra: XpSpectra) -> NDArray[np.float64]:
    """Return the coefficients, with the offsets by brightness that GaiaXPy adds to those of DR4."""
    coefficients = spectra.values.astype(np.float64)
    if spectra.release == "dr4":
        from gaiaxpy.input_reader.input_correction import correct_coefficients, prepare_corrections

        for band, corrections in prepare_corrections().items():
            for row in coefficients[:, spectra.band(band)]:
                if np.isfinite(row[0]):
                    row[:] = correct_coefficients(row, corrections, band)
    return coefficients
