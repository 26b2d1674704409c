"""The saved state of long work, which only exactly the same work can pick up again."""

import hashlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.learn.modelfile import ModelFile, load_model

SAVE_SECONDS = 20.0


class Checkpoint:
    """Arrays in a folder, under a name made from everything that decides the work's result.

    Parameters
    ----------
    folder
        Many checkpoints may share it. With None, nothing is saved or restored.
    *deciding
        Arrays, and values whose `repr` says all about them, such as settings and file stamps.
    """

    def __init__(self, folder: PathLike | None, *deciding: object) -> None:
        self._path = None if folder is None else Path(folder, f"{_digest(deciding)}.safetensors")
        self._saved_at = time.monotonic()

    def restore(self) -> Mapping[str, NDArray[Any]] | None:
        """Return the arrays that were last saved, if there are any and they are undamaged."""
        try:
            return load_model(self._path, job="checkpoint").arrays
        except InputError:
            return None

    @property
    def due(self) -> bool:
        """Whether enough work has been done since the last save to be worth another."""
        return self._path is not None and time.monotonic() - self._saved_at >= SAVE_SECONDS

    def save(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Replace the saved arrays."""
        if self._path is not None:
            ModelFile(job="checkpoint", method="", arrays=arrays).save(self._path, overwrite=True)
            self._saved_at = time.monotonic()


def _digest(values: tuple[object, ...]) -> str:
    digest = hashlib.sha256()
    for value in values:
        if hasattr(value, "__array__"):
            array = np.ascontiguousarray(value)
            digest.update(f"{array.dtype} {array.shape}".encode())
            digest.update(array.data)
        else:
            digest.update(repr(value).encode())
    return digest.hexdigest()[:24]
