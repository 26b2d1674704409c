"""Tables of any length, passed from workers to a file a block at a time."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from astropy.table import Table

Block: TypeAlias = dict[str, NDArray[Any]]
"""Some rows, as one array for each column. An array is masked only if it lacks values."""

_BLOCK_BYTES = 2**20
_RUN_BYTES = 2**22


@dataclass(frozen=True)
class Field:
    """A column's name and type, and whether any of its values are missing."""

    name: str
    dtype: str
    shape: tuple[int, ...] = ()
    masked: bool = False
    unit: str | None = None
    description: str | None = None
    format: str | None = None
    text_bytes: int = 0  # of the longest text, with other characters than ASCII as escapes

    def holding(self, other: Field) -> Field:
        """Return a field wide enough for the values of both."""
        dtype = np.promote_types(self.dtype, other.dtype).str
        text_bytes = max(self.text_bytes, other.text_bytes)
        if dtype != self.dtype and np.dtype(dtype).kind == "U":
            text_bytes = max(text_bytes, np.dtype(dtype).itemsize // 4)
        return replace(self, dtype=dtype, masked=self.masked or other.masked, text_bytes=text_bytes)


@dataclass(frozen=True)
class Rows:
    """A table whose columns and length are known, and whose rows come in blocks, at least one."""

    fields: list[Field]
    length: int
    blocks: Iterable[Block]

    @classmethod
    def of(cls, table: Table) -> Rows:
        """Return the rows of a table in memory."""
        fields, block = _take_apart(table)
        step = _rows_in(_BLOCK_BYTES, fields)
        starts = range(0, max(len(table), 1), step)
        blocks = (_select(block, slice(start, start + step)) for start in starts)
        return cls(fields, len(table), blocks)

    @classmethod
    def decode(cls, encoded: Callable[[], Iterable[bytes]]) -> Rows:
        """Join encoded tables, which are gone through twice: for their types, then their rows."""
        fields, length = _common_fields(map(_decode_header, encoded()))
        return cls(fields, length, _regroup(map(_decode_block, encoded()), fields, _BLOCK_BYTES))

    def ranked(self, column: str | None, *, scratch: Path) -> Rows:
        """Sort by a column, highest first and missing last, on disk in the folder `scratch`."""
        if column is None:
            return self
        return replace(self, blocks=_merge_sort(self, column, scratch))

    def columns(self, names: Sequence[str]) -> Table:
        """Return all the rows of a few columns, in memory."""
        few = replace(self, fields=[field for field in self.fields if field.name in names])
        blocks = [{name: block[name] for name in names} for block in self.blocks]
        return few.table(_concatenate(blocks, few.fields))

    def extended(self, extra: Table) -> Rows:
        """Add the columns of a table of the same length."""
        fields, added = _take_apart(extra)

        def blocks() -> Iterator[Block]:
            start = 0
            for block in self.blocks:
                yield block | _select(added, slice(start, start := start + _length(block)))

        return Rows([*self.fields, *fields], self.length, blocks())

    def watched(self, see: Callable[[Table], None]) -> Rows:
        """Show each block, as a table, to `see` on its way past."""

        def blocks() -> Iterator[Block]:
            for block in self.blocks:
                see(self.table(block))
                yield block

        return replace(self, blocks=blocks())

    def table(self, block: Block) -> Table:
        """Return one block as an Astropy table."""
        from astropy.table import Column, MaskedColumn, Table

        columns = [
            (MaskedColumn if field.masked else Column)(
                block[field.name],
                name=field.name,
                unit=field.unit,
                description=field.description,
                format=field.format,
                copy=False,
            )
            for field in self.fields
        ]
        return Table(columns, copy=False)


def as_table(result: Any) -> Table:
    """Return a result's table, or the result itself if it is one."""
    return result.to_table() if hasattr(result, "to_table") else result


def join_tables(tables: Sequence[Table], *, rank_by: str | None = None) -> Table:
    """Stack tables quickly, masking the columns that some lack; then rank by one, highest first."""
    parts = [_take_apart(table) for table in tables]
    headers = ((fields, len(table)) for (fields, _), table in zip(parts, tables, strict=True))
    fields, length = _common_fields(headers)
    block = _concatenate([block for _, block in parts], fields)
    if rank_by is not None:
        block = _select(block, np.argsort(_sort_key(block[rank_by]), kind="stable"))
    return Rows(fields, length, [block]).table(block)


def encode_table(table: Table) -> bytes:
    """Pack a table as a line of JSON and its raw columns, which can be read back safely."""
    return _encode(*_take_apart(table))


def holding_top_rows(
    tables: Iterable[tuple[int, bytes]], count: int, rank_by: str | None
) -> set[int]:
    """Tell which of some numbered, encoded tables hold the first `count` rows of them all."""
    keys, numbers = np.empty(0), np.empty(0, int)
    for number, encoded in tables:
        block = _decode_block(encoded)
        keys = np.append(keys, _sort_key(block[rank_by]) if rank_by else np.zeros(_length(block)))
        numbers = np.append(numbers, np.full(_length(block), number))
        top = np.argsort(keys, kind="stable")[:count]
        keys, numbers = keys[top], numbers[top]
    return set(numbers.tolist())


def _take_apart(table: Table) -> tuple[list[Field], Block]:
    fields, block = [], {}
    for name, column in table.columns.items():
        values = np.asarray(np.ma.getdata(column))
        if values.dtype.kind not in "biufU":
            values = np.array(values.tolist(), dtype=str)
        text_bytes = 0
        if values.dtype.kind == "U":
            text_bytes = int(np.char.str_len(values).max(initial=1))
            values = values.astype(f"U{text_bytes}", order="C")
            if (codes := values.view(np.uint32)).max(initial=0) > 127:
                # A file name that is not UTF-8 holds surrogates, which no format can store.
                codes[(codes >= 0xD800) & (codes <= 0xDFFF)] = 0xFFFD
                text_bytes = np.char.encode(values, "ascii", "backslashreplace").itemsize
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        masked = bool(np.any(getattr(column, "mask", False)))
        block[name] = np.ma.array(values, mask=column.mask) if masked else values
        info = column.info
        unit = None if info.unit is None else str(info.unit)
        style = info.format if isinstance(info.format, str) else None
        layout = (name, values.dtype.str, values.shape[1:], masked)
        fields.append(Field(*layout, unit, info.description, style, text_bytes))
    return fields, block


def _length(block: Block) -> int:
    return len(next(iter(block.values()), ()))


def _select(block: Block, rows: Any) -> Block:
    return {name: values[rows] for name, values in block.items()}


def _rows_in(size: int, fields: list[Field]) -> int:
    row = sum(np.dtype((field.dtype, field.shape)).itemsize for field in fields)
    return max(size // max(row, 1), 1)


def _encode(fields: list[Field], block: Block) -> bytes:
    parts = [json.dumps([[asdict(field) for field in fields], _length(block)]).encode(), b"\n"]
    for field in fields:
        parts.append(np.ma.getdata(block[field.name]).tobytes())
        if field.masked:
            parts.append(np.ma.getmaskarray(block[field.name]).tobytes())
    return b"".join(parts)


def _decode_header(encoded: bytes) -> tuple[list[Field], int]:
    fields, length = json.loads(encoded[: encoded.index(b"\n")])
    return [Field(**field | {"shape": tuple(field["shape"])}) for field in fields], length


def _decode_block(encoded: bytes) -> Block:
    fields, length = _decode_header(encoded)
    offset = encoded.index(b"\n") + 1
    block: Block = {}
    for field in fields:
        shape = (length, *field.shape)
        values = np.ndarray(shape, field.dtype, encoded, offset)
        offset += values.nbytes
        if field.masked:
            values = np.ma.array(values, mask=np.ndarray(shape, bool, encoded, offset))
            offset += values.size
        block[field.name] = values
    return block


def _common_fields(headers: Iterable[tuple[list[Field], int]]) -> tuple[list[Field], int]:
    """Return the fields that can hold all of some tables, and their total length."""
    common: dict[str, Field] = {}
    total = 0
    first: list[Field] = []
    for fields, length in headers:
        first = first or fields
        if not length:  # an empty table's types are guesses
            continue
        for name in common.keys() - {field.name for field in fields}:
            common[name] = replace(common[name], masked=True)
        for field in fields:
            if field.name not in common:
                common[field.name] = replace(field, masked=field.masked or total > 0)
            elif field != common[field.name]:
                common[field.name] = common[field.name].holding(field)
        total += length
    return list(common.values()) or first, total


def _concatenate(blocks: list[Block], fields: list[Field]) -> Block:
    length = sum(map(_length, blocks))
    joined: Block = {}
    for field in fields:
        values = np.zeros((length, *field.shape), field.dtype)
        mask = np.ones(values.shape, bool) if field.masked else None
        start = 0
        for block in blocks:
            rows = slice(start, start + _length(block))
            start = rows.stop
            if field.name in block and rows.stop > rows.start:
                values[rows] = np.ma.getdata(block[field.name])
                if mask is not None:
                    mask[rows] = np.ma.getmask(block[field.name])
        joined[field.name] = values if mask is None else np.ma.array(values, mask=mask)
    return joined


def _regroup(blocks: Iterable[Block], fields: list[Field], size: int) -> Iterator[Block]:
    """Yield the same rows in blocks of about `size` bytes, each with all the fields."""
    wanted = _rows_in(size, fields)
    waiting: list[Block] = []
    length = 0
    for block in blocks:
        if length >= wanted:
            yield _concatenate(waiting, fields)
            waiting, length = [], 0
        waiting.append(block)
        length += _length(block)
    yield _concatenate(waiting, fields)


def _sort_key(values: NDArray[Any]) -> NDArray[np.float64]:
    key = -np.ma.filled(values.astype(np.float64), np.nan)
    return np.where(np.isnan(key), np.inf, key)


def _merge_sort(rows: Rows, column: str, scratch: Path) -> Iterator[Block]:
    """Sort runs that fit in memory, park them on disk in pages, and merge those pages."""
    page_rows = _rows_in(_RUN_BYTES // 64, rows.fields)
    with tempfile.TemporaryFile(dir=scratch) as file:
        runs = []
        for run in _regroup(rows.blocks, rows.fields, _RUN_BYTES):
            order = np.argsort(_sort_key(run[column]), kind="stable")
            pages = []
            for start in range(0, len(order), page_rows):
                page = _encode(rows.fields, _select(run, order[start : start + page_rows]))
                pages.append((file.tell(), file.write(page)))
            runs.append(_read_pages(file, pages))
        yield from _regroup(_merge(runs, rows.fields, column), rows.fields, _BLOCK_BYTES)


def _read_pages(file: IO[bytes], pages: list[tuple[int, int]]) -> Iterator[Block]:
    for offset, size in pages:
        file.seek(offset)
        yield _decode_block(file.read(size))


def _merge(runs: list[Iterator[Block]], fields: list[Field], column: str) -> Iterator[Block]:
    """Merge sorted runs in pairs, and pairs of pairs. Ties keep their order."""
    if len(runs) == 1:
        yield from runs[0]
        return
    middle = len(runs) // 2
    lefts, rights = _merge(runs[:middle], fields, column), _merge(runs[middle:], fields, column)
    left, right = next(lefts, None), next(rights, None)
    while left is not None and right is not None:
        left_key, right_key = _sort_key(left[column]), _sort_key(right[column])
        # Take one page whole, and from the other the rows that must come before that page's end.
        if left_key[-1] <= right_key[-1]:
            cut = int(np.searchsorted(right_key, left_key[-1], side="left"))
            ready = [left, _select(right, slice(cut))]
            left, right = next(lefts, None), _select(right, slice(cut, None))
        else:
            cut = int(np.searchsorted(left_key, right_key[-1], side="right"))
            ready = [_select(left, slice(cut)), right]
            left, right = _select(left, slice(cut, None)), next(rights, None)
        both = _concatenate(ready, fields)
        yield _select(both, np.argsort(_sort_key(both[column]), kind="stable"))
    yield from (page for page in (left, right) if page is not None)
    yield from lefts
    yield from rights
