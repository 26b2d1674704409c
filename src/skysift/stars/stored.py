"""The parts of a model, as arrays for its file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from skysift.learn.modelfile import grouped
from skysift.learn.perceptron import Perceptron

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Stored:
    """A dataclass whose fields are arrays, numbers or networks."""

    precision: ClassVar[DTypeLike] = np.float32
    """In which the networks' weights are kept."""

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return every field as arrays."""
        arrays: dict[str, NDArray[Any]] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is Perceptron:
                arrays |= grouped(field.name, value.to_arrays(self.precision))
            else:
                arrays[field.name] = np.atleast_1d(value)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild the object from `to_arrays`."""
        values: dict[str, Any] = {}
        for field in fields(cls):
            name = field.name
            if field.type is Perceptron:
                values[name] = Perceptron.from_arrays(ungrouped(name, arrays))
            else:
                values[name] = arrays[name].item() if field.type in (int, float) else arrays[name]
        return cls(**values)


def ungrouped(name: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Return the arrays whose names start with `name/`, without that prefix."""
    prefix = f"{name}/"
    return {key[len(prefix) :]: array for key, array in arrays.items() if key.startswith(prefix)}
