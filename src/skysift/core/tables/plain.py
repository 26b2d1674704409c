"""Read CSV, TSV, rdb and plain columns. Arrow splits the rows; ragged ones are mended first."""

from __future__ import annotations

import re
from collections import Counter

import numpy as np
import pyarrow as pa
from astropy.table import Table
from pyarrow import csv

from skysift.core.errors import InputError
from skysift.core.tables.cells import decimal_mark, is_number, typed_column
from skysift.core.tables.layout import BLANK, COMMENT, RULE, SPACES, Layout, find_layout, split
from skysift.core.tables.units import parse_unit

MAX_COLUMNS = 100_000

_SAMPLE_ROWS = 24  # lines that look like data, after which the layout is clear
_MAX_OPENING_LINES = 5000
_DATA_LIKE = re.compile(r"(?:^|[,;|\t])\s*\"?[-+]?\.?\d")
# A line that is a comment, a rule or only delimiters.
_NO_ROW = re.compile(r'\n[ \t"]*(?:[#%]|//|[-=_]{3}|[,;|][,;| \t"]*(?=\n)|(?<=[ \t"])(?=\n))')
_VIZIER_COLUMN = re.compile(r"#Column\s+(\S+)\s+\(\S*\)\s+(.*)")


def read_plain(text: str) -> Table:
    """Read a table whose layout is not declared. Lines end in a line feed."""
    text = re.sub(r'\A"?sep=.*', "", text, count=1) if text[:5].find("sep=") >= 0 else text
    lines = _opening(text)
    layout = find_layout(lines)
    if layout is None:
        raise InputError("the file is empty or holds only comments; give a file with rows of data")
    if layout.width > MAX_COLUMNS:
        raise InputError(f"{layout.width:,} columns is over the limit of {MAX_COLUMNS:,}")
    above = lines[: layout.start]
    body = text[sum(len(line) + 1 for line in above) :]
    names = _unique(layout.names or [""] * layout.width)
    cells, skipped = _read_cells(body, layout)

    sample = [cell for row in layout.rows[:8] for cell in row[:50]]
    mark = decimal_mark(sample) or ("," if layout.delimiter == ";" and "," in body else None)
    table = Table(
        [
            typed_column(name, column.combine_chunks(), mark)
            for name, column in zip(names, cells.columns, strict=True)
        ],
        copy=False,
    )
    descriptions = dict(match.groups() for line in above if (match := _VIZIER_COLUMN.match(line)))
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


def _read_cells(body: str, layout: Layout) -> tuple[pa.Table, int]:
    """Every cell as text, and the number of lines that were no rows."""
    spaced = layout.delimiter == SPACES
    header = next((name for name in layout.names or () if name), None)
    suspect = _NO_ROW.search(f"\n{body}\n") or (header and header in body)
    if not suspect and not (spaced and '"' in body):
        tabbed = "\n".join(["\t".join(line.split()) for line in body.split("\n")]) if spaced else ""
        try:
            return _arrow(tabbed or body, "\t" if spaced else layout.delimiter, layout.width), 0
        except pa.ArrowInvalid:
            pass
    rows, skipped = _mended_rows(body, layout)
    quoted = (
        "\t".join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in row)
        for row in rows
    )
    return _arrow("\n".join(quoted), "\t", layout.width), skipped


def _arrow(text: str, delimiter: str, width: int) -> pa.Table:
    names = [str(position) for position in range(width)]
    data = text.encode() + b"\n"
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )


def _mended_rows(body: str, layout: Layout) -> tuple[list[list[str]], int]:
    """Rows of equal length, without comments, blank rows, repeated headers and footers."""
    spaced, width = layout.delimiter == SPACES, layout.width
    lines, skipped = {}, 0
    has_numbers = any(is_number(cell) for row in layout.rows[:3] for cell in row)
    for number, line in enumerate(_records(body, spaced), start=layout.start + 1):
        if COMMENT.match(line) or BLANK.fullmatch(line) or RULE.fullmatch(line):
            continue
        if "#" in line and '"' not in line:
            bare = re.sub(r"\s+#(\s.*|$)" if not spaced else r"\s+#(?!N/A).*", "", line)
            line = bare if len(split(bare, layout.delimiter)) >= width else line
        cells = split(line, layout.delimiter)
        remark = has_numbers and len(cells) != width and not is_number(cells[0])
        if cells == layout.names or (remark and (len(cells) == 1 or _is_sentence(cells))):
            skipped += 1
        else:
            lines[number] = line, cells

    spans = _spans([line for line, _ in lines.values()], width) if spaced else None
    rows = []
    for number, (line, cells) in lines.items():
        if spans and len(cells) != width:
            rows.append([line[span].strip() for span in spans])
        elif any(cells[width:]) and not (spaced and not any(map(is_number, cells[width:]))):
            raise InputError(
                f"line {number} has {len(cells)} cells where the others have {width}; "
                "mend it, or quote any cell that holds the delimiter"
            )
        else:
            rows.append(cells[:width] + [""] * (width - len(cells)))
    return rows, skipped


def _records(body: str, spaced: bool) -> list[str]:
    if spaced or '"' not in body:
        return body.split("\n")
    return re.findall(r'((?:(?<![^,;\t\n|])"(?:[^"]|"")*+"(?![^,;\t\n|])|[^\n])*+)\n', body + "\n")


def _is_sentence(cells: list[str]) -> bool:
    return 3 * sum(map(is_number, cells)) <= len(cells) and not any(
        is_number(cell) and "." in cell for cell in cells
    )


def _spans(lines: list[str], width: int) -> list[slice] | None:
    """The columns' positions, if the lines are aligned: then a gap is a blank cell."""
    if not lines or max(map(len, lines)) > 4 * min(map(len, lines)):
        return None
    letters = np.array(lines).view(np.uint32).reshape(len(lines), -1)
    used = np.concatenate([[False], (letters > ord(" ")).any(axis=0), [False]])
    edges = np.flatnonzero(np.diff(used)).reshape(-1, 2)
    return [slice(*edge) for edge in edges] if len(edges) == width else None
