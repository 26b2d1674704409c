"""Rebuild the shipped Gaia RVS model: python recipes/stars_rvs.py [--effort X] [-o FILE].

Reads the training split of the synthetic grid from the folder named by SKYSIFT_DATA. Beside the
grid as computed, the model trains on flawed copies, which differ from it in the ways that real
stars do.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from skysift.core.progress import showing
from skysift.learn.modelfile import SHIPPED
from skysift.spectra import Spectra, log_grid, read_bundle
from skysift.stars.examples import Effort
from skysift.stars.labels import NAMES
from skysift.stars.preparation import Preparation
from skysift.stars.training import train_model

EFFORT = 4.0
RESOLUTION = 11_500
PIXEL = 0.1  # Å
GAIA_PIXELS = 2401
CALCIUM_TRIPLET = np.array([8500.36, 8544.44, 8664.52])
FLAWED_COPIES = 3000
IDEAL, FLAWED = "ideal models", "flawed models"

# An allowance, not a measurement, for errors that all of the copies share with the grid.
SYSTEMATIC = {FLAWED: {"teff": 75.0, "logg": 0.15, "feh": 0.1, "alpha_fe": 0.05}}
CAVEAT = "The Gaia RVS model was trained and calibrated on synthetic spectra only."


def gaia_grid(folder: Path) -> Spectra:
    """Return the synthetic spectra on Gaia's pixels, with errors that say they are noiseless."""
    grid = read_bundle(folder / "synthetic_rvs.npz")
    flux = grid.flux[:, :GAIA_PIXELS]
    return Spectra.from_arrays(
        grid.wavelength[:GAIA_PIXELS],
        flux,
        np.full(flux.shape, 1000.0**2),
        id=grid.id,
        resolution=RESOLUTION,
        columns={name: grid.columns[name] for name in (*NAMES, "is_test")} | {"star": grid.id},
    )


def like_the_galaxy(grid: Spectra, count: int, random: np.random.Generator) -> Spectra:
    """Draw spectra, mostly those whose [α/Fe] goes with their [Fe/H] as in the Milky Way."""
    feh, alpha = grid.columns["feh"], grid.columns["alpha_fe"]
    usual = np.clip(-0.35 * feh, 0, 0.35)
    chance = (np.exp(-0.5 * ((alpha - usual) / 0.15) ** 2) + 0.05) * np.where(feh > -1, 2, 1)
    return grid[random.choice(len(grid), count, p=chance / chance.sum())]


def flawed(spectra: Spectra, random: np.random.Generator) -> Spectra:
    """Give each spectrum its own wrong line strengths, broadening and continuum."""
    count, pixels = spectra.flux.shape
    teff, logg = spectra.columns["teff"][:, None], spectra.columns["logg"][:, None]

    def each(draw, *arguments):
        return draw(*arguments, (count, 1))

    def field(width):
        """Return noise of unit variance that is smooth over `width` Å."""
        noise = gaussian_filter1d(random.normal(size=(count, pixels)), width / PIXEL, mode="wrap")
        return noise / noise.std()

    # Optical depth, split into the wings of calcium and hydrogen, and the narrow lines on them.
    depth = -np.log(np.clip(spectra.flux, 0.01, 1))
    from_calcium = np.abs(spectra.wavelength[:, None] - CALCIUM_TRIPLET).min(axis=1)
    broad = depth
    for _ in range(6):
        broad = np.minimum(broad, gaussian_filter1d(broad, 0.8 / PIXEL))
    broad = broad + (depth - broad) * np.exp(-((from_calcium / 3) ** 4))
    narrow = depth - broad

    # The grid has a microturbulence of 2 km/s, which is twice that of cool dwarfs.
    cool_dwarf = np.clip((logg - 2.5) / 2, 0, 1) * np.clip((7000 - teff) / 1200, 0, 1)
    narrow = narrow * np.exp(
        -(0.25 * cool_dwarf + each(random.normal, 0, 0.1)) * np.tanh(narrow / 0.2)
    )
    # Oscillator strengths are uncertain, and weak lines are missing.
    narrow = narrow * np.exp(each(random.uniform, 0.1, 0.4) * field(0.5))
    missing = np.maximum(field(0.25), 0) ** 2 * narrow.mean(axis=1, keepdims=True)
    narrow = narrow + each(random.uniform, 0, 0.8) * missing

    # LAMOST's training stars have a calcium triplet stronger than the grid's: by 4% in G dwarfs,
    # 13% in F dwarfs and 25% in giants. Chromospheres deepen or fill its cores.
    stronger = np.minimum(0.03 + 0.1 * (4.5 - logg) + 0.1 * np.clip((teff - 5700) / 700, 0, 1), 0.3)
    broad = broad * np.exp(stronger + each(random.normal, 0, 0.08))
    broad = broad * (1 + each(random.normal, 0.15, 0.2) * np.exp(-0.5 * (from_calcium / 0.6) ** 2))

    # Rotation and a wider instrumental profile, in km/s; hot stars rotate faster.
    flux = np.exp(-broad - narrow)
    speed = np.hypot(random.normal(0, 5, count), random.exponential(2 + 12 * (teff[:, 0] > 6300)))
    sigma = speed / 3e5 * spectra.wavelength.mean() / PIXEL + 0.01
    flux = np.array([gaussian_filter1d(*row) for row in zip(flux, sigma, strict=True)])
    flux *= 1 + each(random.uniform, 0, 0.006) * field(12)
    return replace(spectra, flux=flux.astype(np.float32))


def training_spectra(folder: Path) -> list[Spectra]:
    grid = gaia_grid(folder)
    grid = grid[~grid.columns["is_test"]]
    random = np.random.default_rng(0)
    libraries = {IDEAL: grid, FLAWED: flawed(like_the_galaxy(grid, FLAWED_COPIES, random), random)}
    return [
        replace(spectra, columns={**spectra.columns, "library": np.full(len(spectra), name)})
        for name, spectra in libraries.items()
    ]


def preparation() -> Preparation:
    return Preparation.on_grid(log_grid(8461, 8699, 1.25e-5), RESOLUTION)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default=SHIPPED / "stars-rvs.safetensors")
    parser.add_argument("--effort", type=float, default=EFFORT)
    options = parser.parse_args()
    batches = training_spectra(Path(os.environ["SKYSIFT_DATA"], "stars"))
    with showing():
        model, _ = train_model(batches, effort=Effort(options.effort), preparation=preparation())
    model = replace(model, systematic=SYSTEMATIC, caveats=dict.fromkeys(model.libraries, CAVEAT))
    model.to_file().save(options.output, overwrite=True)
    print(model.scores)


if __name__ == "__main__":
    main()
