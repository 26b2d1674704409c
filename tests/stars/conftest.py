"""A toy survey whose lines depend on the labels in known ways, and a model trained on it."""

import numpy as np
import pytest

from skysift import stars
from skysift.spectra import SPEED_OF_LIGHT, Spectra, log_grid

WAVELENGTH = log_grid(5000, 5480)
WRONG_STAR = "star-7"


def toy_spectra(count, *, seed, snr=60, speed=80, teff=(4500, 7000)):
    atoms = np.random.default_rng(0)
    centres = np.linspace(5010, 5470, 45) + atoms.uniform(-3, 3, 45)
    sensitivity = atoms.normal(0, [0.45, 0.25, 0.2], (45, 3)) + np.array([0, 0, 0.3])
    random = np.random.default_rng(seed)
    labels = random.uniform([teff[0], 2, -1.5], [teff[1], 5, 0.3], (count, 3))
    depth = 0.35 * np.exp((labels - [5750, 3.5, -0.6]) / [1250, 1.5, 0.9] @ sensitivity.T)
    velocity = random.normal(0, speed, count)
    at_rest = WAVELENGTH / (1 + velocity[:, None] / SPEED_OF_LIGHT)
    profiles = np.exp(-0.5 * ((at_rest[:, :, None] - centres) / 1.4) ** 2)
    level = (WAVELENGTH / 5240) ** (-labels[:, :1] / 3000)
    flux = level * np.exp(-np.einsum("spl,sl->sp", profiles, depth))
    noise = level / np.reshape(snr, (-1, 1))
    return Spectra.from_arrays(
        WAVELENGTH,
        flux + noise * random.standard_normal(flux.shape),
        noise**-2.0,
        id=[f"star-{row}" for row in range(count)],
        columns=dict(zip(["teff", "logg", "feh"], labels.T, strict=True)) | {"rv": velocity},
    )


@pytest.fixture(scope="session")
def toy():
    return toy_spectra


@pytest.fixture(scope="session")
def training():
    """Trained with one label 1,500 K too hot."""
    spectra = toy_spectra(500, seed=1)
    spectra.columns["teff"][spectra.id == WRONG_STAR] += 1500
    return stars.train(spectra, effort=0.05, jobs=1)
