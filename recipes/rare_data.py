"""The real spectra and models behind the shipped `rare` model, split by object.

Every object falls in "train", "validation" or "test" by a hash of its name, so that all its
spectra stay together. The two real binaries are in none: they are only ever scored.
"""

import os
import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from skysift.spectra import Spectra, read_bundle

DATA = Path(os.environ.get("SKYSIFT_DATA", "../shared/data"))

# Each bundle, with the share of its objects that is kept for the test. A few hundred ordinary
# stars are plenty to train on, and measuring one false positive in a thousand takes thousands.
REAL = {
    "rare/sdss_real": 0.3,
    "rare/lamost_real": 0.3,
    "rare/mdwarf_longslit_real": 0.3,
    "rare/white_dwarfs_real": 0.3,
    "stars/lamost_dr10_train": 0.65,
    "stars/lamost_dr10_test": 1.0,
    "stars/lamost_dr8_repeats": 0.3,
    "stars/miles": 0.3,
    "stars/stelib": 0.3,
}
VALIDATION_SHARE = 0.12
CLASS_OF_LABEL = {
    "m_dwarf": "m_star",
    "m_subdwarf": "m_star",
    "l_dwarf": "m_star",
    "carbon": "other_star",
    "unknown": "sky",
}


@cache
def bundle(name: str) -> Spectra:
    return read_bundle(DATA / f"{name}.npz")


def split_of(names: np.ndarray, test_share: float) -> np.ndarray:
    draw = np.array([zlib.crc32(str(name).encode()) % 1000 / 1000 for name in names])
    return np.select(
        [draw < test_share, draw > 1 - VALIDATION_SHARE], ["test", "validation"], "train"
    )


def real(name: str, split: str) -> Spectra:
    """One split of a real bundle, with the columns `label`, `subclass` and `object_id`."""
    spectra = bundle(name)
    known = spectra.columns
    objects = known.get("object_id", known.get("star"))
    if "label" in known:
        label = np.array([CLASS_OF_LABEL.get(label, label) for label in known["label"]])
    else:
        cool = known.get("teff", np.full(len(spectra), np.nan)) < 3900
        label = np.where(cool, "m_star", "other_star")
    subclass = known.get("subclass", np.full(len(spectra), ""))
    columns = {"label": label, "subclass": subclass, "object_id": objects}
    return replace(spectra, columns=columns)[split_of(objects, REAL[name]) == split]


def templates(split: str) -> Spectra:
    """Stacked stellar templates, with the type in `subclass`. None is kept for the test."""
    spectra = bundle("rare/star_templates")
    label = np.array([CLASS_OF_LABEL.get(label, label) for label in spectra.columns["label"]])
    chosen = (split_of(spectra.id, 0) == split) | (label == "cv") & (split != "test")
    columns = {"label": label, "subclass": spectra.id, "object_id": spectra.id}
    return replace(spectra, columns=columns)[chosen]


def white_dwarf_models(split: str) -> Spectra:
    """The model atmospheres: a fifth, scattered inside the grid, for "test", and else the rest."""
    models = bundle("rare/wd_models")
    teff = np.unique(models.columns["teff"], return_inverse=True)[1]
    gravity = np.unique(models.columns["logg"], return_inverse=True)[1]
    is_test = ((teff + 2 * gravity) % 5 == 0) & (teff > 0) & (teff < teff.max())
    return models[is_test == (split == "test")]


def subtype(spectra: Spectra) -> np.ndarray:
    """Dwarf types as numbers: M0 is 0, K7 is -1, K5 is -2, and NaN is anything earlier."""
    sequence = {"K3": -4, "K4": -3, "K5": -2, "K7": -1} | {f"M{n}": n for n in range(10)}
    types = [name.removeprefix("d")[:2] for name in spectra.columns["subclass"]]
    is_giant = np.char.find(spectra.columns["subclass"], "III") >= 0
    return np.where(is_giant, np.nan, [sequence.get(name, np.nan) for name in types])
