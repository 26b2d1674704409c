"""Bundles: `.npz` files of many spectra, read whole or a few rows at a time."""

import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, Self

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from skysift.core import limits
from skysift.core.errors import InputError
from skysift.spectra.batch import Spectra

_SHARED = ("wavelength", "medium", "resolution", "release")
_BEST_DEFLATE_RATIO = 1040
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    ValueError,
    SyntaxError,
    TokenError,
    TypeError,
    RuntimeError,
    OverflowError,
)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"not a whole .npz file ({error}): copy or save it again") from error


@dataclass(frozen=True)
class _Array:
    """One member of the archive, and where its values start in `stream`."""

    stream: IO[bytes]
    start: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    by_column: bool

    def read(self, first: int, count: int) -> NDArray[Any]:
        size = count * self.dtype.itemsize
        limits.FILE_BYTES.check(size)
        self.stream.seek(self.start + first * self.dtype.itemsize)
        return np.frombuffer(self.stream.read(size), self.dtype, count)


class Bundle:
    """An open `.npz` file, whose arrays can be read by rows without loading the rest.

    Reading a compressed bundle is quickest from start to end. Names are matched in lower case.
    """

    def __init__(self, path: str | PathLike[str], *, name: str | None = None) -> None:
        self.path = Path(path)
        self.name = name or self.path.name
        self._file = self.path.open("rb")
        try:
            with _refusing_damage():
                self._archive = zipfile.ZipFile(self._file)
                self._arrays = {
                    member.filename.removesuffix(".npy").lower(): self._locate(member)
                    for member in self._archive.infolist()
                    if member.filename.endswith(".npy")
                }
        except BaseException:
            self._file.close()
            raise

    def _locate(self, member: zipfile.ZipInfo) -> _Array:
        stream = self._archive.open(member)
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
        start = stream.tell()
        stored = member.compress_type == zipfile.ZIP_STORED
        room = self.path.stat().st_size * (1 if stored else _BEST_DEFLATE_RATIO)
        size = 0 if dtype.hasobject else math.prod(shape) * dtype.itemsize
        if min(shape, default=0) < 0 or size > min(member.file_size - start, room):
            raise ValueError(f"{member.filename} claims more values than it holds")
        if not stored:
            return _Array(stream, start, shape, dtype, by_column)
        # Going to the file itself saves a copy, and seeks at once on every version of Python.
        self._file.seek(member.header_offset + 26)
        name_length, extra_length = struct.unpack("<HH", self._file.read(4))
        start += member.header_offset + 30 + name_length + extra_length
        return _Array(self._file, start, shape, dtype, by_column)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the file."""
        self._archive.close()
        self._file.close()

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def shape(self, name: str) -> tuple[int, ...]:
        """The shape of an array, which is not read."""
        if name not in self:
            raise InputError(
                f"the bundle has no '{name}' array, only {sorted(self._arrays)}: save it with "
                "'wavelength' and 'flux', or with Gaia BP/RP 'coefficients'"
            )
        return self._arrays[name].shape

    def __len__(self) -> int:
        """The number of spectra."""
        shape = self.shape("coefficients" if "coefficients" in self else "flux")
        return shape[0] if len(shape) > 1 else 1

    def array(self, name: str, rows: slice | None = None) -> NDArray[Any]:
        """An array, or consecutive `rows` of it. The result is read-only."""
        shape = self.shape(name)
        array = self._arrays[name]
        if array.dtype.hasobject:
            raise InputError(
                f"'{name}' holds pickled Python objects, which are unsafe to load: "
                "save it with .astype(str) or .astype(float)"
            )
        with _refusing_damage():
            if rows is None or not shape:
                whole = array.read(0, math.prod(shape))
                return whole.reshape(shape, order="F" if array.by_column else "C")
            start, stop, _ = rows.indices(shape[0])
            count, width = max(stop - start, 0), math.prod(shape[1:])
            if array.by_column:
                strips = [array.read(j * shape[0] + start, count) for j in range(width)]
                return np.concatenate(strips).reshape((count, *shape[1:]), order="F")
            return array.read(start * width, count * width).reshape(count, *shape[1:])

    def text(self, name: str, default: str) -> str:
        """A setting such as `medium`, in lower case."""
        if name not in self:
            return default
        with _refusing_damage():
            values = np.unique(self.array(name).astype(np.str_))
        if len(values) != 1:
            raise InputError(f"'{name}' must be the same for the whole bundle: split the bundle")
        return str(values[0]).strip().lower()

    def ids(self, rows: slice = slice(None)) -> NDArray[Any]:
        """The `id` array, or else the file's name and the row, as in `plate.npz:17`."""
        if "id" not in self:
            return np.array([f"{self.name}:{row}" for row in range(len(self))[rows]], np.str_)
        if self.shape("id") != (len(self),) and (len(self), self.shape("id")) != (1, ()):
            raise InputError(f"'id' has the shape {self.shape('id')}, for {len(self)} spectra")
        return self.array("id", rows)

    def columns(self, rows: slice = slice(None)) -> dict[str, NDArray[Any]]:
        """Every array with one value per spectrum, other than `id`."""
        wanted = [(len(self),), ()] if len(self) == 1 else [(len(self),)]
        return {
            name: np.atleast_1d(self.array(name, rows))
            for name, array in self._arrays.items()
            if name not in (*_SHARED, "id", "flux", "ivar")
            and array.shape in wanted
            and array.dtype.kind in "biufUSO"
        }

    def spectra(self, rows: slice = slice(None)) -> Spectra:
        """The spectra in consecutive `rows`."""
        if "coefficients" in self and "flux" not in self:
            raise InputError("this bundle holds Gaia BP/RP coefficients, not flux by wavelength")
        shape = self.shape("flux")
        limits.PIXELS.check(max(math.prod(shape[1:]), math.prod(self.shape("wavelength")[-1:])))
        if "ivar" in self and self.shape("ivar") != shape:
            raise InputError(f"ivar has the shape {self.shape('ivar')}, but flux has {shape}")
        chosen = rows if len(shape) > 1 else None
        return Spectra.from_arrays(
            self.array("wavelength"),
            self.array("flux", chosen),
            self.array("ivar", chosen) if "ivar" in self else None,
            id=self.ids(rows),
            medium=self.text("medium", "vacuum"),
            resolution=self.array("resolution") if "resolution" in self else None,
            columns=self.columns(rows),
        )


def read_bundle(path: str | PathLike[str], rows: slice = slice(None)) -> Spectra:
    """The spectra of a bundle. Its labels and other per-spectrum arrays become `columns`."""
    with Bundle(path) as bundle:
        return bundle.spectra(rows)


def write_bundle(path: str | PathLike[str], spectra: Spectra) -> None:
    """Save spectra as an uncompressed bundle, the quickest input that a job can have."""
    optional = {"ivar": spectra.ivar, "resolution": spectra.resolution}
    arrays: dict[str, Any] = {name: value for name, value in optional.items() if value is not None}
    arrays |= spectra.columns
    np.savez(path, wavelength=spectra.wavelength, flux=spectra.flux, id=spectra.id, **arrays)
