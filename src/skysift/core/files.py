"""Writing a file so that it appears whole or not at all, and never over finished work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from skysift.core.errors import InputError, SkysiftError

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work is done, an output that exists or could not be written."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; give --overwrite to replace it, or choose another name")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} cannot be written in {folder}; choose another place")


def resume_path(output: PathLike) -> Path:
    """Return the hidden place beside an output that holds the unfinished work towards it."""
    output = Path(output)
    return output.with_name(f".{output.name}.resume")


@contextmanager
def whole_file(path: PathLike, *, overwrite: bool = False) -> Iterator[IO[bytes]]:
    """Open a binary file that takes the name `path` only once it is complete and on disk."""
    check_writable(path, overwrite=overwrite)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        check_writable(path, overwrite=overwrite)
        partial.replace(target)
    except OSError as error:
        raise SkysiftError(f"{path} could not be written: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)
