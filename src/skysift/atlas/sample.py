"""`Sample`: sources of any kind, once they share their columns."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.atlas.search import Floats

_NO_LABEL = frozenset({"", "unlabelled", "unlabeled", "nan", "--"})


@dataclass(frozen=True, eq=False)
class Sample:
    """Sources × columns, with NaN for a missing value or an unknown error.

    Attributes
    ----------
    label
        Each source's class, or empty text.
    star
        A hash of the object, or else of the id. It draws subsets and splits that keep the
        spectra of one object together, and do not depend on the order of the rows.
    """

    id: NDArray[Any]
    values: Floats
    errors: Floats
    label: NDArray[np.str_]
    star: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, item.name)[rows] for item in fields(self)))

    @classmethod
    def concatenate(cls, samples: Sequence[Self]) -> Self:
        """Join samples end to end."""
        if len(samples) == 1:
            return samples[0]
        parts = ([getattr(sample, item.name) for sample in samples] for item in fields(cls))
        return cls(*map(np.concatenate, parts))

    @property
    def classes(self) -> NDArray[np.str_]:
        """The labels that occur, sorted."""
        return np.unique(self.label[self.label != ""])

    def usable(self) -> Self:
        """Return the sources that have any data."""
        has_data = ~np.isnan(self.values).all(axis=1)
        return self if has_data.all() else self[has_data]

    def lots(self, seed: int) -> NDArray[np.float64]:
        """Return a number from 0 to 1 for each source, fixed by its object and the seed."""
        return np.asarray(_scramble(self.star ^ _scramble(np.array([seed], np.uint64))) / 2.0**64)

    def split(self, seed: int, held_out: float = 0.3) -> tuple[Self, Self]:
        """Split into sources to train on and to test on, sharing each class in proportion."""
        lots, is_test = self.lots(seed), np.zeros(len(self), bool)
        for name in np.unique(self.label):
            own = np.unique(lots[self.label == name])
            is_test |= np.isin(lots, own[: round(held_out * len(own))])
        return self[~is_test], self[is_test]


def as_labels(values: NDArray[Any]) -> NDArray[np.str_]:
    """Class names as text, empty for the usual ways to say that there is none."""
    distinct, inverse = np.unique(values, return_inverse=True)
    names = [
        unicodedata.normalize("NFKC", text).strip() for text in distinct.astype(np.str_).tolist()
    ]
    if distinct.dtype.kind == "f":
        names = [name.removesuffix(".0") for name in names]
    return np.array(["" if name.lower() in _NO_LABEL else name for name in names], np.str_)[inverse]


def hash_names(names: NDArray[Any]) -> NDArray[np.uint64]:
    """Return the same 64 bits for the same name, in every process."""
    if names.dtype.kind in "iu":
        return _scramble(names.astype(np.uint64))
    text = np.ascontiguousarray(names, np.str_)
    letters = text.view(np.uint32).reshape(len(text), text.itemsize // 4)
    return _scramble(letters @ _scramble(np.arange(letters.shape[1], dtype=np.uint64)))


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64 (Steele et al. 2014)."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
