"""What the three methods have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from numpy.typing import NDArray

from skysift.stars.basis import Basis
from skysift.stars.emulator import Emulator
from skysift.stars.examples import Effort, Examples, Guess
from skysift.stars.preparation import Lines
from skysift.stars.stored import Arrays


@dataclass(frozen=True, eq=False)
class Course:
    """All that a method may learn from.

    `emulators` has one for each fold that the method keeps out, fitted without that fold.
    """

    examples: Examples
    unlabelled: Lines
    basis: Basis
    emulators: Sequence[Emulator]
    effort: Effort


class Method(Protocol):
    """A way from lines to labels.

    Attributes
    ----------
    folds
        The method can guess each fold below this number without having trained on it.
    refined
        Whether the emulator's fit may move the guess. The papers' methods stand alone.
    """

    folds: ClassVar[int]
    refined: ClassVar[bool]

    @classmethod
    def train(cls, course: Course, start: Any = None) -> Self:
        """Train from nothing, or further from `start`."""

    def guess(self, lines: Lines, basis: Basis, fold: int | None = None) -> Guess:
        """Estimate labels; with `fold`, by networks that never saw those stars."""

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the arrays for a model file."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild the method from `to_arrays`."""
