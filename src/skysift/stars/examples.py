"""What goes into a method, and what comes out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skysift.stars.labels import Floats
from skysift.stars.preparation import Lines

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Examples:
    """Spectra with their scaled `labels`, shaped (spectra, labels).

    Attributes
    ----------
    library
        For each spectrum, the index of its source. Each source has its own spectrograph and its
        own scale of labels.
    star
        An index that all spectra of one star share.
    """

    lines: Lines
    labels: Floats
    library: NDArray[np.intp]
    star: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> "Examples":
        return Examples(self.lines[rows], self.labels[rows], self.library[rows], self.star[rows])

    @property
    def fold(self) -> NDArray[np.intp]:
        """The fifth of the stars to which each spectrum belongs."""
        return np.asarray(self.star % FOLDS)


@dataclass(frozen=True, eq=False)
class Guess:
    """A method's scaled `labels`, their `spread` (constant if unknown), and likest `library`."""

    labels: Floats
    spread: Floats
    library: NDArray[np.intp]

    @classmethod
    def plain(cls, labels: Floats) -> Self:
        """Return the guess of a method that knows neither errors nor libraries."""
        return cls(labels, np.full(labels.shape, 0.1), np.zeros(len(labels), np.intp))


@dataclass(frozen=True)
class Effort:
    """How long to train (1 is the default), from which seed, and where to keep checkpoints."""

    scale: float = 1.0
    seed: int = 0
    checkpoints: Path | None = field(default=None, repr=False)

    def of(self, usual: float, *, least: int = 1) -> int:
        """Scale a number of epochs or examples."""
        return max(round(usual * self.scale), least)

    def fitting(self, label: str) -> dict[str, Any]:
        """Return the options for the training loop."""
        return {"seed": self.seed, "checkpoints": self.checkpoints, "label": label}
