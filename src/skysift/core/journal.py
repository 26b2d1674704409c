"""The record of a run's finished chunks, from which it resumes and its table is written.

The journal is one file that only grows. Each record holds a key, which is the hash of the settings
and of the chunk's sources as they stood; a length; a checksum; and the chunk's result. A record cut
short by a kill fails its checksum and is dropped. One whose key no longer turns up is never read.
"""

import hashlib
import json
import os
import struct
import sys
import zlib
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any, Self

from skysift.core.chunks import Chunk, ChunkResult
from skysift.core.errors import Failure, SkysiftError
from skysift.core.rows import Rows

_HEADER = struct.Struct("<16sQI")


class Journal:
    """The saved chunks of one output. Only one run may hold it at a time."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self._path = path
        self._salt = json.dumps(settings, sort_keys=True).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        self._lock()
        self._earlier = dict(self._scan())
        self._offsets = array("q")  # of this run's records, by chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._file.closed and not self._file.seek(0, os.SEEK_END):
            self.discard()
        self._file.close()

    @property
    def resumed(self) -> bool:
        """Whether it holds work from an earlier run."""
        return bool(self._earlier)

    def recall(self, chunk: Chunk) -> ChunkResult | None:
        """Return a chunk's result from an earlier run, if nothing about it has changed."""
        offset = self._earlier.get(self._key(chunk)) if self._earlier else None
        if offset is None:
            return None
        done = self._read(offset)
        if done.failures:  # the cause may have passed, as with a disk that was not mounted
            return None
        self._place(chunk, offset)
        return done

    def save(self, chunk: Chunk, done: ChunkResult) -> None:
        """Add a finished chunk."""
        failures = [astuple(failure) for failure in done.failures]
        summary = [done.succeeded, failures, done.notes, [len(table) for table in done.tables]]
        body = b"".join([json.dumps(summary).encode(), b"\n", *done.tables])
        record = memoryview(_HEADER.pack(self._key(chunk), len(body), zlib.crc32(body)) + body)
        self._place(chunk, self._file.seek(0, os.SEEK_END))
        try:
            while record:
                record = record[self._file.write(record) :]
        except OSError as error:
            raise SkysiftError(
                f"results cannot be saved in {self._path.parent}: {error.strerror}; "
                "make room and run the same command again to continue"
            ) from error

    def tables(self) -> Iterator[tuple[int, bytes]]:
        """Yield the encoded tables of this run in order, each with the index of its chunk."""
        for index, offset in enumerate(self._offsets):
            yield from ((index, table) for table in self._read(offset).tables)

    def rows(self) -> Rows:
        """Return the rows of this run, in order."""
        return Rows.decode(lambda: (table for _, table in self.tables()))

    def discard(self) -> None:
        """Delete the journal."""
        self._file.close()
        self._path.unlink(missing_ok=True)

    def _key(self, chunk: Chunk) -> bytes:
        return hashlib.blake2b(self._salt + chunk.stamp, digest_size=16).digest()

    def _place(self, chunk: Chunk, offset: int) -> None:
        self._offsets.extend([-1] * (chunk.index + 1 - len(self._offsets)))
        self._offsets[chunk.index] = offset

    def _read(self, offset: int) -> ChunkResult:
        self._file.seek(offset)
        _, length, _ = _HEADER.unpack(self._file.read(_HEADER.size))
        summary, _, rest = self._file.read(length).partition(b"\n")
        succeeded, failures, notes, lengths = json.loads(summary)
        tables, start = [], 0
        for size in lengths:
            tables.append(rest[start : start + size])
            start += size
        failed = [Failure(*failure) for failure in failures]
        return ChunkResult(succeeded, tables=tables, failures=failed, notes=notes)

    def _scan(self) -> Iterator[tuple[bytes, int]]:
        """Yield the key and offset of each whole record, and cut off whatever follows them."""
        end = self._file.seek(0, os.SEEK_END)
        offset = self._file.seek(0)
        while offset + _HEADER.size <= end:
            key, length, checksum = _HEADER.unpack(self._file.read(_HEADER.size))
            if not 0 < length <= end - offset or zlib.crc32(self._file.read(length)) != checksum:
                break
            yield key, offset
            offset += _HEADER.size + length
        self._file.truncate(offset)

    def _lock(self) -> None:
        if sys.platform != "win32":
            import fcntl

            # Some cluster file systems have no locks, which is no reason to stop.
            with suppress(OSError):
                try:
                    fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError as error:
                    self._file.close()
                    raise SkysiftError(
                        "another run is writing the same output; wait for it or choose another name"
                    ) from error
