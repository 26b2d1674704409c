"""Turning what the user named (files, folders, @lists, objects in memory) into sources."""

import gzip
import io
import os
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple, cast, overload

from skysift.core import limits
from skysift.core.errors import InputError, note

_GZIP_MAGIC = b"\x1f\x8b"
_PAPERWORK = frozenset(
    {"readme", "license", "licence", "copying", "changelog", "md5sum", "md5sums", "_md5sum"}
)
FAILURES_SUFFIX = ".failures.csv"


@dataclass(frozen=True, slots=True)
class Source:
    """One unit of work: a file, a piece of a file, or an object in memory.

    Attributes
    ----------
    id
        The file's path below the folder given, or its name if it was given directly.
    path
        The file, if there is one.
    data
        The object in memory, or whatever tells a piece from its file (a slice, a star's rows).
        A piece's slice, tuple, string or integer is among the things that a resumed run compares.
    size
        How much this counts towards `Batch.chunk_size`.
    """

    id: str
    path: Path | None = None
    data: Any = None
    size: int = 1

    def piece(self, data: Any, *, name: str | None = None, size: int = 1) -> "Source":
        """Return a part of this source, under another id if `name` is given."""
        return Source(self.id if name is None else name, self.path, data, size)

    def stamp(self) -> object:
        """Return a value that changes whenever the content does, without reading the file."""
        if self.path is None:
            return self.data
        try:
            status = self.path.stat()
        except OSError:
            return None
        times = (status.st_mtime_ns, status.st_ctime_ns)
        return os.path.abspath(self.path), status.st_size, times, self.data


class _File(NamedTuple):
    """A listed file, in a fifth of the memory that its `Source` takes."""

    id: str
    folder: str

    @property
    def absolute(self) -> str:
        return os.path.abspath(os.path.join(self.folder, self.id))


class _Listing(Sequence[Source]):
    """Sources, of which those that are files are made only when asked for."""

    def __init__(self, entries: list[_File | Source]) -> None:
        self._entries = entries

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> Source: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Source]: ...
    def __getitem__(self, index: int | slice) -> Source | Sequence[Source]:
        if isinstance(index, slice):
            return _Listing(self._entries[index])
        entry = self._entries[index]
        return Source(entry.id, Path(entry.folder, entry.id)) if isinstance(entry, _File) else entry


def find_sources(
    inputs: object, suffixes: Collection[str] | None = None, *, companions: Collection[str] = ()
) -> Sequence[Source]:
    """List the sources in a path, a folder, an `@list.txt`, an object, or a list of these.

    Files come first, each once and sorted, so that the order of the arguments changes nothing.
    Anything that is not a path becomes a source's `data`; a tuple of arrays is one such object.

    Parameters
    ----------
    suffixes
        The lower-case endings, such as `.fits`, of the files to take from folders, gzipped or not.
        Hidden files and READMEs are always left out; a file given by name is always taken.
    companions
        The endings of files in folders that are read along with another, and so are not missed.
    """
    walk = partial(_walk, suffixes=suffixes, companions=tuple(companions))
    files: list[_File] = []
    objects: list[Source] = []
    for given in _each(inputs):
        if isinstance(given, Source):
            objects.append(given)
        elif isinstance(given, str | os.PathLike):
            files += _expand(os.fspath(given), walk)
        else:
            objects.append(Source(str(len(objects)), data=given))
    if not files and not objects:
        raise InputError("there are no inputs; give a file, a folder or @list.txt")
    return _Listing([*_distinct(files), *objects])


def open_binary(path: Path) -> IO[bytes]:
    """Open a file for streaming, decompressing it if it is gzipped."""
    with path.open("rb") as file:
        compressed = file.read(2) == _GZIP_MAGIC
    return cast("IO[bytes]", gzip.open(path)) if compressed else path.open("rb")


def read_bytes(path: Path, limit: limits.Limit = limits.FILE_BYTES) -> bytes:
    """Return a whole file, decompressed if it is gzipped, refusing one past the limit."""
    with path.open("rb") as file:
        limit.check(os.fstat(file.fileno()).st_size)
        content = file.read()
    if not content.startswith(_GZIP_MAGIC):
        return content
    try:
        # Deflate expands at most 1,032 times. Where that could pass the limit, count first.
        if len(content) * 1032 > limit.maximum:
            with gzip.open(io.BytesIO(content)) as stream:
                while stream.read(2**20):
                    limit.check(stream.tell())
        return gzip.decompress(content)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError("the gzip data is damaged or cut short; fetch the file again") from error


def suffix_of(path: Path | str) -> str:
    """Return a file's extension in lower case, looking past `.gz`."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def _each(inputs: object) -> list[object]:
    if isinstance(inputs, list | set | Iterator | _Listing):
        return list(inputs)
    if isinstance(inputs, tuple) and all(isinstance(one, str | os.PathLike) for one in inputs):
        return list(inputs)
    return [inputs]


def _expand(name: str, walk: Callable[[Path], Iterator[_File]]) -> Iterator[_File]:
    is_list = name.startswith("@") and not os.path.exists(name)
    named = Path(os.path.expanduser(name[1:] if is_list else name))
    for path in _read_list(named) if is_list else [named]:
        if os.path.isdir(path):
            yield from walk(path)
        else:  # a missing file stays on the list, to fail with its cause while the others are done
            yield _File(path.name, sys.intern(str(path.parent)))


def _read_list(listing: Path) -> Iterator[Path]:
    """Yield the paths in a list, taken from the working folder or else from the list's own."""
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{listing}: not UTF-8 text; save it so, one path a line") from error
    except OSError as error:
        raise InputError(f"{listing}: {error.strerror}; check the name after @") from error
    for line in lines:
        name = line.strip().strip('"')
        if name and not name.startswith("#"):
            path = Path(os.path.expanduser(name))
            beside = listing.parent / path
            yield beside if not os.path.exists(path) and os.path.exists(beside) else path


def _walk(
    folder: Path, suffixes: Collection[str] | None, companions: tuple[str, ...]
) -> Iterator[_File]:
    endings = tuple(suffixes) if suffixes is not None else ("",)
    found = 0
    passed_over: Counter[str] = Counter()
    visited: set[str] = set()
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        below = Path(parent).relative_to(folder)
        prefix = f"{below.as_posix()}/" if below.parts else ""
        for name in names:
            plain = name.lower().removesuffix(".gz")
            if _is_stray(plain):
                continue
            if plain.endswith(endings):
                found += 1
                yield _File(prefix + name, str(folder))
            elif not plain.endswith(companions):
                passed_over[suffix_of(name) or "no extension"] += 1
    for error in unreadable:
        found += 1
        yield _File(os.path.relpath(error.filename, folder), str(folder))
    if not found:
        kinds = f" ({', '.join(sorted(endings))})" if suffixes else ""
        raise InputError(f"{folder}: no files to read{kinds}; name files of other kinds directly")
    if passed_over:
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in passed_over.most_common(5))
        note(f"{folder}: passed over files of other kinds: {kinds}")


def _is_stray(name: str) -> bool:
    return (
        name.startswith((".", "~$"))
        or name.partition(".")[0] in _PAPERWORK
        or name.endswith(FAILURES_SUFFIX)
    )


def _distinct(files: list[_File]) -> list[_File]:
    """Sort files and drop repeats. Those that share an id are named from a folder above them."""
    files.sort()
    if len({file.folder for file in files}) == 1:
        return [file for file, _ in groupby(files)]
    # A file that was reached in two ways keeps its longer name.
    by_path = {file.absolute: file for file in sorted(files, key=lambda file: len(file.id))}
    counts = Counter(file.id for file in by_path.values())
    if clashing := [path for path, file in by_path.items() if counts[file.id] > 1]:
        root = os.path.commonpath(clashing)
        by_path |= {path: _File(Path(path).relative_to(root).as_posix(), root) for path in clashing}
    return sorted(by_path.values())
