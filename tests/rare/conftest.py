from dataclasses import replace

import numpy as np
import pytest

from skysift.rare.binning import Grid
from skysift.rare.model import Classifier, stored_model
from skysift.spectra import Spectra, log_grid


@pytest.fixture(scope="session")
def shipped():
    return Classifier.from_file(stored_model(None))


@pytest.fixture(scope="session")
def observe(shipped):
    """Noisy spectra of white dwarfs and M dwarfs, each scaled to its share at 5,700 Å."""
    pixels, bins = log_grid(3800, 9200), Grid().wavelength

    def make(white=1.0, dwarf=1.0, teff=17_000, subtype=3, snr=30, count=1, seed=0, **columns):
        teff, subtype = np.broadcast_to(teff, count), np.broadcast_to(subtype, count)
        stars = (
            shipped.basis.white_dwarf("DA", teff, np.full(count, 8)),
            shipped.basis.dwarf(subtype),
        )
        near = np.abs(bins - 5700) < 60
        flux = sum(
            np.reshape(share, (-1, 1)) * star / star[:, near].mean(axis=1, keepdims=True)
            for share, star in zip((white, dwarf), stars, strict=True)
        )
        flux = np.array([np.interp(pixels, bins, row) for row in flux])
        sigma = np.median(flux, axis=1, keepdims=True) / snr * np.ones(flux.shape)
        flux += sigma * np.random.default_rng(seed).normal(size=flux.shape)
        names = columns.pop("id", None)
        return Spectra.from_arrays(pixels, flux, sigma**-2, id=names, columns=columns)

    return make


@pytest.fixture(scope="session")
def blank():
    """Spectra with the wavelengths from `first` to `last` taken out."""

    def make(spectra, first, last):
        gone = (spectra.wavelength > first) & (spectra.wavelength < last)
        flux = np.where(gone, np.float32(np.nan), spectra.flux)
        return replace(spectra, flux=flux, ivar=np.where(gone, np.float32(0), spectra.ivar))

    return make
