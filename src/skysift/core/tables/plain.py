"""Read CSV, TSV, rdb and plain columns. Arrow splits the rows; ragged ones are mended first."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
from astropy.table import Table
from pyarrow import csv

from skysift.core.errors import InputError
from skysift.core.tables.cells import decimal_mark, is_measurement, is_number, typed_column
from skysift.core.tables.layout import (
    BLANK,
    COMMENT,
    RULE,
    SPACES,
    Layout,
    find_layout,
    split,
    without_remark,
)
from skysift.core.tables.units import parse_unit

MAX_COLUMNS = 100_000

_SAMPLE_ROWS = 24  # lines that look like data, after which the layout is clear
_MAX_OPENING_LINES = 5000
_DATA_LIKE = re.compile(r"(?:^|[,;|\t])\s*\"?[-+]?\.?\d")
# A line that is a comment, a rule or only delimiters.
_NO_ROW = re.compile(r'\n[ \t"]*(?:[#%]|//|[-=_]{3}|[,;|][,;| \t"]*(?=\n)|(?<=[ \t"])(?=\n))')
_TOTAL = re.compile(r'\n"?(?:Total|TOTAL)"?[,;\t ][^a-zA-Z\n]*\s*\Z')
_SPACED_DIGITS = re.compile(r"(?<![\d.])\d{1,3}(?:[\xa0\u202f]\d{3})+(?!\d)")
_WIDE_DIGITS = {ord(plain) + 0xFEE0: plain for plain in "0123456789.-"}
_BLOCK_BYTES = 1 << 20
_VIZIER_COLUMN = re.compile(r"#Column\s+(\S+)\s+\(\S*\)\s+(.*)")


def read_plain(text: str) -> Table:
    """Read a table whose layout is not declared. Lines end in a line feed."""
    if "sep=" in text[:5]:  # a hint for Excel
        text = re.sub(".*", "", text, count=1)
    if not text.isascii():
        text = _SPACED_DIGITS.sub(lambda digits: "".join(digits[0].split()), text)
        text = text.translate(_WIDE_DIGITS)
    lines = _opening(text)
    layout = find_layout(lines)
    if layout is None:
        raise InputError("the file is empty or holds only comments; give a file with rows of data")
    if layout.width > MAX_COLUMNS:
        raise InputError(f"{layout.width:,} columns is over the limit of {MAX_COLUMNS:,}")
    above = lines[: layout.start]
    names = _unique(layout.names or [""] * layout.width)
    sample = [cell for row in layout.rows[:8] for cell in row[:50]]
    mark = decimal_mark(sample)
    if not mark and layout.delimiter == ";" and any("," in c and is_number(c) for c in sample):
        mark = ","
    first = layout.rows[0] if layout.rows and mark == "." else []
    floats = {j for j, cell in enumerate(first[: len(names)]) if is_measurement(names[j], cell)}
    cells, skipped = _read_cells(text, sum(len(line) + 1 for line in above), layout, floats)
    table = Table(
        [
            typed_column(name, column.combine_chunks(), mark)
            for name, column in zip(names, cells.columns, strict=True)
        ],
        copy=False,
    )
    descriptions = {m[1]: m[2] for line in above if (m := _VIZIER_COLUMN.match(line))}
    for name, unit in zip(names, layout.units or (), strict=False):
        table[name].unit = parse_unit(unit)
        table[name].description = unit or None
    for name in descriptions.keys() & set(names):
        table[name].description = descriptions[name]
    table.meta["comments"] = [line.lstrip("#% \t").rstrip() for line in above if line.strip()]
    table.meta["headerless"] = layout.names is None
    table.meta["commented_header"] = layout.commented
    table.meta["skipped"] = skipped
    return table


def _opening(text: str) -> list[str]:
    """Enough lines to hold any title, the header and some rows."""
    lines: list[str] = []
    position, rows = 0, 0.0
    while position < len(text) and rows < _SAMPLE_ROWS and len(lines) < _MAX_OPENING_LINES:
        end = text.find("\n", position)
        line = text[position : end if end >= 0 else None]
        while line.count('"') % 2 and re.search(r'(^|[,;\t])"[^"]*$', line) and end >= 0:
            close = text.find('"', end, end + 1000)  # a quoted cell may hold a line break
            if close < 0:
                break
            end = text.find("\n", close)
            line = text[position : end if end >= 0 else None]
        lines.append(line)
        position += len(line) + 1
        if line.strip() and not COMMENT.match(line):
            rows += 1 if _DATA_LIKE.search(line) else 0.25
    return lines


def _unique(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for position, written in enumerate(names, start=1):
        name = " ".join(written.split()) or f"col{position}"
        while seen[name]:
            seen[name] += 1
            name = f"{name}_{seen[name]}"
        seen[name] += 1
        result.append(name)
    return result


def _read_cells(text: str, start: int, layout: Layout, floats: set[int]) -> tuple[pa.Table, int]:
    """Return the cells from character `start` on, and the number of lines that were no rows.

    They are text, but for the columns numbered in `floats` if these hold only plain numbers.
    """
    if _is_regular(text, start, layout):
        if layout.delimiter == SPACES:
            lines = ["\t".join(line.split()) for line in text[start:].split("\n")]
            data, delimiter = memoryview("\n".join(lines).encode()), "\t"
        else:
            data = memoryview(text.encode())[len(text[:start].encode()) :]
            delimiter = layout.delimiter
        for guess in (floats, set()):
            with suppress(pa.ArrowInvalid):  # a cell that is no number, or rows of unequal length
                return _arrow(data, delimiter, layout.width, guess, _BLOCK_BYTES), 0
    rows, skipped = _mended_rows(text[start:], layout)
    data = memoryview(("\n".join("\t".join(map(_quoted, row)) for row in rows) + "\n").encode())
    return _arrow(data, "\t", layout.width, set(), len(data)), skipped


def _is_regular(text: str, start: int, layout: Layout) -> bool:
    """Whether every line from `start` on is a row, quoted as the CSV standard asks."""
    if text.find("#", start) >= 0 or _NO_ROW.search(text, max(start - 1, 0)):
        return False
    if _TOTAL.search(text[-2000:]):
        return False
    spaced = layout.delimiter == SPACES
    if layout.names:
        header = layout.names[0] + " " if spaced else layout.delimiter.join(layout.names[:2])
        if text.find(f"\n{header}", start) >= 0:
            return False
    quotes = text.count('"', start)
    return not quotes or not (spaced or quotes % 2 or f'{layout.delimiter} "' in text)


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if '"' in cell or not cell.isprintable() else cell


def _arrow(data: memoryview, delimiter: str, width: int, floats: set[int], block: int) -> pa.Table:
    types = {str(j): pa.float64() if j in floats else pa.string() for j in range(width)}
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=list(types), use_threads=False, block_size=block),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    )


def _mended_rows(body: str, layout: Layout) -> tuple[list[list[str]], int]:
    """Rows of equal length, and the number of lines that were no rows."""
    spaced, width = layout.delimiter == SPACES, layout.width
    lines, skipped = _lines_with_rows(body, layout)
    if len(lines) * width > 10 * len(body) + MAX_COLUMNS:
        raise InputError(f"its rows are far shorter than its header of {width} names; mend it")
    spans = _spans([line for line, _ in lines.values()], width) if spaced else None
    lengths = Counter(len(cells) for _, cells in lines.values())
    rows = []
    for number, (line, cells) in lines.items():
        if spans and len(cells) != width:
            rows.append([line[span].strip() for span in spans])
        elif any(cells[width:]) and (not spaced or any(map(is_number, cells[width:]))):
            raise InputError(
                f"line {number} has {len(cells)} cells where the others have {width}; "
                "mend it, or quote any cell that holds the delimiter"
            )
        elif spaced and len(cells) < width and lengths[len(cells)] < 0.2 * len(lines):
            # Nothing shows which cell is absent, so the later ones cannot be placed.
            rows.append(cells[:1] + [""] * (width - 1))
        else:
            rows.append(cells[:width] + [""] * (width - len(cells)))
    return rows, skipped


def _lines_with_rows(body: str, layout: Layout) -> tuple[dict[int, tuple[str, list[str]]], int]:
    """Each row's line and cells by line number, less comments, repeated headers and footers."""
    spaced, width = layout.delimiter == SPACES, layout.width
    has_numbers = any(is_number(cell) for row in layout.rows[:3] for cell in row)
    body, skipped = _TOTAL.subn("", body)
    lines = {}
    for number, whole in enumerate(_records(body, spaced), start=layout.start + 1):
        if BLANK.fullmatch(whole) or RULE.fullmatch(whole):
            continue
        line = without_remark(whole, layout.delimiter)
        cells = split(line, layout.delimiter)
        if len(cells) < width and line is not whole:
            line, cells = whole, split(whole, layout.delimiter)
        footer = has_numbers and len(cells) != width and _is_sentence(cells)
        if COMMENT.match(line) or cells == layout.names or footer:
            skipped += 1
        else:
            lines[number] = line, cells
    return lines, skipped


def _records(body: str, spaced: bool) -> list[str]:
    if spaced or '"' not in body:
        return body.split("\n")
    return re.findall(r'((?:(?<![^,;\t\n|])"(?:[^"]|"")*+"(?![^,;\t\n|])|[^\n])*+)\n', body + "\n")


def _is_sentence(cells: list[str]) -> bool:
    figures = [cell for cell in cells if is_number(cell)]
    measured = is_number(cells[0]) or any("." in figure for figure in figures)
    return not measured and 2 * len(figures) <= len(cells)


def _spans(lines: list[str], width: int) -> list[slice] | None:
    """Return the columns' positions, if the lines are aligned: then a gap is a blank cell."""
    if not lines or max(map(len, lines)) > 4 * min(map(len, lines)):
        return None
    letters = np.array(lines).view(np.uint32).reshape(len(lines), -1)
    used = np.concatenate([[False], (letters > ord(" ")).any(axis=0), [False]])
    edges = np.flatnonzero(np.diff(used)).reshape(-1, 2)
    return [slice(*edge) for edge in edges] if len(edges) == width else None
