"""Rebuild the shipped optical model: python recipes/stars_optical.py [--effort X] [-o FILE].

Reads the training splits from the folder named by SKYSIFT_DATA.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from skysift.core.progress import showing
from skysift.learn.modelfile import SHIPPED
from skysift.spectra import Spectra, log_grid, read_bundle
from skysift.stars.examples import Effort
from skysift.stars.preparation import Preparation
from skysift.stars.training import train_model

EFFORT = 1.5
REAL = {"lamost_dr10_train": "LAMOST", "miles": "MILES", "stelib": "MILES", "sdss_stacks": "SDSS"}
TESTS = ("lamost_dr10_test", "lamost_dr1", "miles", "stelib", "sdss_stacks")
SYNTHETIC_SPECTRA = 500

# A spectrum that looks synthetic need not come from this grid: BOSZ models differ by this much.
SYSTEMATIC = {"synthetic": {"teff": 60.0, "logg": 0.3, "feh": 0.08}}
# The stacks are labelled with the upper edges of their bins of [Fe/H].
CAVEATS = {"SDSS": "On the SDSS scale, [Fe/H] above -0.5 is about 0.2 dex higher than on LAMOST's."}


def named(spectra: Spectra, library: str) -> Spectra:
    kept = {n: spectra.columns[n] for n in ("teff", "logg", "feh", "star") if n in spectra.columns}
    return replace(spectra, columns=kept | {"library": np.full(len(spectra), library)})


def training_spectra(folder: Path) -> list[Spectra]:
    """Return every labelled spectrum whose star is in no test split."""
    tested = set()
    for name in TESTS:
        with np.load(folder / f"{name}.npz") as bundle:
            tested |= set(bundle["star"][bundle["is_test"]])
    batches = []
    for name, library in REAL.items():
        spectra = read_bundle(folder / f"{name}.npz")
        labelled = np.isfinite([spectra.columns[n] for n in ("teff", "logg", "feh")]).all(axis=0)
        untested = ~np.isin(spectra.columns["star"], list(tested))
        batches.append(named(spectra[labelled & untested], library))
    grid = read_bundle(folder / "synthetic_optical.npz")
    batches.append(named(grid[~grid.columns["is_test"]][:SYNTHETIC_SPECTRA], "synthetic"))
    return batches


def preparation() -> Preparation:
    # What all of the libraries cover, short of the telluric B band.
    return Preparation.on_grid(log_grid(3830, 6800), resolution=2000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default=SHIPPED / "stars-optical.safetensors")
    parser.add_argument("--effort", type=float, default=EFFORT)
    options = parser.parse_args()
    batches = training_spectra(Path(os.environ["SKYSIFT_DATA"], "stars"))
    with showing():
        model, _ = train_model(batches, effort=Effort(options.effort), preparation=preparation())
    model = replace(model, systematic=SYSTEMATIC, caveats=CAVEATS)
    model.to_file().save(options.output, overwrite=True)
    print(model.scores)


if __name__ == "__main__":
    main()
