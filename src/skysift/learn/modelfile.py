"""Model files: arrays in safetensors, described in JSON. Loading one runs no code."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

import skysift
from skysift.core import limits
from skysift.core.errors import InputError
from skysift.core.files import PathLike, whole_file

FORMAT_VERSION = 1
SHIPPED = Path(skysift.__file__).parent / "models"

_DESCRIBED = ("job", "method", "settings", "preprocessing", "trained_on", "scores")


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelFile:
    """A trained model as it is stored. All but `arrays` must be JSON (or NumPy) values.

    Attributes
    ----------
    job, method
        Such as "stars" and "sae".
    arrays
        Weights and other numbers by name. A slash groups them, as in "network/weight0".
    settings
        What else is needed to rebuild the model: activations, class names, thresholds.
    preprocessing
        What is done to the input, so that training and use cannot differ.
    trained_on, scores
        The training data, and how the model did on data kept out of it.
    """

    job: str
    method: str
    arrays: Mapping[str, NDArray[Any]] = field(repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict)
    preprocessing: Mapping[str, Any] = field(default_factory=dict)
    trained_on: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def hash(self) -> str:
        """Sixteen hexadecimal digits that change with any number or setting in the model."""
        digest = hashlib.sha256(_to_json(self._description()).encode())
        for name, array in sorted(self._stored_arrays().items()):
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def group(self, name: str) -> dict[str, NDArray[Any]]:
        """Return the arrays whose names start with `name/`, without that prefix."""
        prefix = f"{name}/"
        items = self.arrays.items()
        return {key.removeprefix(prefix): array for key, array in items if key.startswith(prefix)}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model, whole or not at all."""
        stamp = {"format": FORMAT_VERSION, "version": skysift.__version__, "hash": self.hash}
        metadata = {"skysift": _to_json(self._description() | stamp)}
        with whole_file(path, overwrite=overwrite) as file:
            file.write(safetensors.numpy.save(self._stored_arrays(), metadata))

    def _description(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DESCRIBED}

    def _stored_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {name: np.asarray(array) for name, array in self.arrays.items()}
        return {
            name: array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
            for name, array in arrays.items()
        }


def grouped(name: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Put `name/` before the name of each array: the reverse of `ModelFile.group`."""
    return {f"{name}/{key}": array for key, array in arrays.items()}


def load_model(
    model: PathLike | ModelFile | None, *, job: str, shipped: str | None = None
) -> ModelFile:
    """Load a job's model, refusing a file that is damaged, foreign, newer or another job's.

    With no `model`, the shipped file `models/<job>-<shipped>.safetensors` is loaded.
    """
    if model is None:
        if shipped is None:
            raise InputError(f"give --model FILE, which 'skysift {job} train' makes")
        model = SHIPPED / f"{job}-{shipped}.safetensors"
    loaded = model if isinstance(model, ModelFile) else _read(Path(model))
    if loaded.job != job:
        name = "this" if isinstance(model, ModelFile) else f"{model}: this"
        raise InputError(f"{name} model is for 'skysift {loaded.job}', not 'skysift {job}'")
    return loaded


def _read(path: Path) -> ModelFile:
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file")
    limits.FILE_BYTES.check(path.stat().st_size)
    with _refusing_damage(path), safetensors.safe_open(path, framework="numpy") as file:
        metadata = file.metadata() or {}
        if "skysift" not in metadata:
            raise InputError(f"{path}: not a skysift model; 'skysift JOB train' makes one")
        described = json.loads(metadata["skysift"])
        if described["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: made by a newer skysift (model format {described['format']}, and this "
                f"one reads up to {FORMAT_VERSION}); upgrade skysift"
            )
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
        model = ModelFile(arrays=arrays, **{name: described[name] for name in _DESCRIBED})
        if model.hash != described["hash"]:
            raise InputError(f"{path}: the model is damaged (its checksum is wrong); copy it again")
    return model


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: not a skysift model, or one that is damaged or cut short; copy it again"
        ) from error


def _to_json(value: Any) -> str:
    """Return the same text for a value before and after a round trip through JSON."""
    plain = json.loads(json.dumps(value, default=lambda array: array.tolist()))
    return json.dumps(plain, sort_keys=True)
