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
from skysift.stars.emulator import Emulator
from skysift.stars.examples import Effort, Examples, Guess
from skysift.stars.inversion import invert
from skysift.stars.labels import from_scaled, to_scaled
from skysift.stars.preparation import Preparation
from skysift.stars.scoring import known_labels
from skysift.stars.training import train_model

EFFORT = 6.0
REAL = {"lamost_dr10_train": "LAMOST", "miles": "MILES", "stelib": "MILES", "sdss_stacks": "SDSS"}
TESTS = ("lamost_dr10_test", "lamost_dr1", "miles", "stelib", "sdss_stacks")
SYNTHETIC_SPECTRA = 500
BIN_WIDTH = 0.5  # of the SDSS stacks in [Fe/H]

SYSTEMATIC = {
    # A spectrum that looks synthetic need not come from this grid: BOSZ models differ by this much.
    "synthetic": {"teff": 60.0, "logg": 0.3, "feh": 0.08},
    # The stacks' [Fe/H] is fitted here, so it cannot be surer than a typical MILES label.
    "SDSS": {"feh": 0.08},
}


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


def with_measured_stacks(batches: list[Spectra]) -> list[Spectra]:
    """Give each SDSS stack the [Fe/H] that it has on the MILES scale, kept inside its bin.

    The stacks come labelled with the upper edge of the bin, which would make every SDSS star too
    metal-rich. The middle would be too low for metal-poor bins, whose stars crowd the upper half.
    """
    labels = known_labels(batches)[:, :3]
    lines = preparation().with_templates(batches, labels[:, 0])(batches).lines
    source = np.concatenate([batch.columns["library"] for batch in batches])
    stack = source == "SDSS"
    names, library = np.unique(source[~stack], return_inverse=True)
    others = Examples(lines[~stack], to_scaled(labels[~stack]), library, np.arange(len(library)))
    emulator = Emulator.fit(others, len(names))

    start, edge = to_scaled(labels[stack]), labels[stack, 2]
    miles = np.full(len(start), names.tolist().index("MILES"))
    guess = Guess(start, np.full(start.shape, 0.3), miles)
    fit = invert(emulator, lines[stack], guess, emulator.quirks[0])
    lowest = np.where(edge == edge.min(), -np.inf, edge - BIN_WIDTH)  # the last bin is open
    labels[stack, 2] = np.clip(from_scaled(fit.labels, fit.error)[0][:, 2], lowest, edge)
    parts = np.split(labels[:, 2], np.cumsum([len(batch) for batch in batches])[:-1])
    return [replace(b, columns=b.columns | {"feh": f}) for b, f in zip(batches, parts, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default=SHIPPED / "stars-optical.safetensors")
    parser.add_argument("--effort", type=float, default=EFFORT)
    options = parser.parse_args()
    batches = with_measured_stacks(training_spectra(Path(os.environ["SKYSIFT_DATA"], "stars")))
    with showing():
        model, _ = train_model(batches, effort=Effort(options.effort), preparation=preparation())
    model = replace(model, systematic=SYSTEMATIC)
    model.to_file().save(options.output, overwrite=True)
    print(model.scores)


if __name__ == "__main__":
    main()
