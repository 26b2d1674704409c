"""The atmospheric parameters, and the scale on which models see them.

On that scale, which is called *scaled* throughout, each parameter spans a few units.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Label:
    """One parameter: how it is printed, what values it can have, and how it is scaled."""

    name: str
    title: str
    unit: str
    decimals: int
    possible: tuple[float, float]
    centre: float
    step: float


LABELS = (
    Label("teff", "Teff", "K", 0, (500, 200_000), np.log(6000), 0.2),  # scaled in its logarithm
    Label("logg", "log g", "dex", 3, (-2, 10), 4.0, 1.0),
    Label("feh", "[Fe/H]", "dex", 3, (-8, 3), 0.0, 0.7),
    Label("alpha_fe", "[α/Fe]", "dex", 3, (-3, 3), 0.2, 0.3),
)
"""A model estimates the first three, or all four."""

NAMES = tuple(label.name for label in LABELS)

_CENTRE = np.array([label.centre for label in LABELS])
_STEP = np.array([label.step for label in LABELS])


def to_scaled(values: Floats) -> Floats:
    """Scale parameters in K and dex, shaped (stars, labels)."""
    count = values.shape[1]
    logarithmic = np.column_stack([np.log(values[:, 0]), values[:, 1:]])
    return np.asarray((logarithmic - _CENTRE[:count]) / _STEP[:count])


def from_scaled(scaled: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Return scaled parameters and their errors in K and dex."""
    count = scaled.shape[1]
    values, errors = scaled * _STEP[:count] + _CENTRE[:count], error * _STEP[:count]
    values[:, 0] = np.exp(values[:, 0])
    errors[:, 0] *= values[:, 0]
    return values, errors
