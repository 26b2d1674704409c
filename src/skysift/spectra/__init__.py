"""Spectra in batches: reading, resampling, continua, noise and radial velocities."""

from skysift.spectra.batch import Spectra
from skysift.spectra.bundle import Bundle, read_bundle, write_bundle
from skysift.spectra.continua import continuum, divide, normalise, running_mean
from skysift.spectra.noise import finite_median, signal_to_noise, with_errors
from skysift.spectra.resampling import match_resolution, resample, to_grid
from skysift.spectra.wavelengths import SPEED_OF_LIGHT, air_to_vacuum, log_grid, vacuum_to_air

__all__ = [
    "SPEED_OF_LIGHT",
    "Bundle",
    "Spectra",
    "air_to_vacuum",
    "continuum",
    "divide",
    "finite_median",
    "log_grid",
    "match_resolution",
    "normalise",
    "read_bundle",
    "resample",
    "running_mean",
    "signal_to_noise",
    "to_grid",
    "vacuum_to_air",
    "with_errors",
    "write_bundle",
]
