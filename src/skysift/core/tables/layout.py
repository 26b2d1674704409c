"""Find the delimiter, the header and the first row of a plain text table."""

from __future__ import annotations

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from skysift.core.tables.cells import IDENTIFIERS, is_missing, is_number

SPACES = " "
"""The delimiter that stands for any run of spaces and tabs."""
ONE_COLUMN = "\x1f"
"""A delimiter that no line holds."""

COMMENT = re.compile(r'\s*"?(?:#(?!N/A|[A-Z/0]+!)|%|//)')
RULE = re.compile(r"[#\s|+;,:]*[-=_]{2}[-=_\s|+;,:]*")
BLANK = re.compile(r'[\s,;|"]*')

_DELIMITERS = ("\t", ";", ",", "|", SPACES, ONE_COLUMN)
_MAX_TITLE_ROWS = 4  # rows of a title that may look like data, such as "Exported,2024"
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?(?:[T ][\d:.,]+Z?)?|\d\d?[-/.]\d\d?[-/.]\d{4}.{0,13}")
_ROUGH_NUMBER = re.compile(r"(?:[a-z.]+ |[<>~≈≤≥=]+ ?)?[-+−]?\.?\d.*")  # about 1, <5, 2.5?
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_NAME = re.compile(r"[^\s(\[]+(?:\s*(?:\([^()]*\)|\[[^\[\]]*\])\S*)*|\S+")
_LONG_NAME = re.compile(
    r"[^\s(\[]+(?: (?:err(?:or)?|unc\w*|date|index|velocity|span)\b\.?)*"
    r"(?:\s*[(\[][^()\[\]]*[)\]])*",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[ck]?m ?/ ?s|[ck]?m[ .]?s\^?-1|d|days?|s|deg|mag|k|dex|nm|angstroms?|%|\d*[ns]",
    re.IGNORECASE,
)
_PROSE = re.compile(r"^[^(\[]*(?:^|\s)[=:](?:\s|$)|^(?:from|of|for|the|and|with|by|et)$|://")
_USUAL_NAMES = IDENTIFIERS | {
    *("label", "class", "file", "time", "jd", "bjd", "mjd", "rjd", "jdb", "rv", "vrad", "err"),
    *("error", "flux", "wave", "wavelength", "lambda", "ra", "dec", "teff", "period"),
}


@dataclass(frozen=True)
class Layout:
    """How a text table is arranged. `start` is the position of its first row among its lines."""

    delimiter: str
    width: int
    start: int
    names: list[str] | None
    units: list[str] | None
    commented: bool
    rows: list[list[str]]
    rank: tuple[bool, bool, bool, float]


def split(line: str, delimiter: str) -> list[str]:
    """Return the cells of a line, without quotes or padding."""
    if '"' not in line:
        return line.split() if delimiter == SPACES else [c.strip() for c in line.split(delimiter)]
    if delimiter == SPACES:
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell longer than the csv module takes
        cells = re.sub(r'"[^"]*"', "text", line).split(delimiter)
    return [cell.strip() for cell in cells]


def without_remark(line: str, delimiter: str) -> str:
    """Return a line without the comment that may follow its cells."""
    if "#" not in line or '"' in line:
        return line
    return re.sub(r"\s#(?!N/A).*" if delimiter == SPACES else r" #\s.*", "", line)


def find_layout(lines: list[str]) -> Layout | None:
    """Find the arrangement that best explains a table's opening lines; None if they hold none."""
    content = {
        i: line
        for i, line in enumerate(lines)
        if not (COMMENT.match(line) or BLANK.fullmatch(line) or RULE.fullmatch(line))
    }
    best = None
    for delimiter in _DELIMITERS if content else ():
        if delimiter in (SPACES, ONE_COLUMN) or any(delimiter in line for line in content.values()):
            layout = _try_delimiter(lines, content, delimiter)
            if best is None or layout.rank > best.rank:
                best = layout
            if all(best.rank):
                break
    return best


def _try_delimiter(lines: list[str], content: dict[int, str], delimiter: str) -> Layout:
    rows = {i: split(without_remark(line, delimiter), delimiter) for i, line in content.items()}
    lower = list(rows.values())[len(rows) // 2 :]  # clear of any title
    width, count = max(Counter(map(len, lower)).items(), key=lambda item: item[::-1])
    typical = [row for row in lower if len(row) == width][:6]
    numeric = [
        j
        for j, cells in enumerate(zip(*typical, strict=True))
        if sum(map(_is_value, cells)) > sum(not (_is_value(c) or is_missing(c)) for c in cells)
    ]
    if numeric:
        start = _first_row(rows, numeric, width)
        start = _first_flawed_row(lines, rows, start, numeric, width, delimiter)
    else:
        start = _first_text_row(rows, width)
    names, units, commented = _header(lines[:start], delimiter, width)
    body = [row for i, row in rows.items() if i >= start]
    if names is None and body:
        previous = [row for i, row in rows.items() if i < start]
        if numeric and _mixed_header(body[0], numeric):
            names, start = body.pop(0), min(i for i in rows if i >= start) + 1
        elif previous:
            names = _short_header(previous[-1], body, width)
    elif names and delimiter == SPACES and len(names) > max(map(len, body), default=width):
        names = units = None  # some names are of several words, and nothing shows which

    named = names is not None
    # Cells such as "1.5 2.5" mean that the true delimiter is another.
    unsplit = (
        delimiter != SPACES
        and not (named and delimiter in ";,|")
        and any(
            len(words := cell.split()) > 1 and sum(map(is_number, words)) > 1 for cell in typical[0]
        )
    )
    if delimiter == ONE_COLUMN:
        delimited = any(re.search("[,;|\t]", row[0]) for row in (typical[0], names or [""]))
        regular = not (unsplit or delimited) and (names is None or len(names[0].split()) == 1)
        named = named and start <= 1 + min(rows)
    else:
        ragged = named and sum(len(row) > 1 for row in lower) > 0.9 * len(lower)
        regular = width > 1 and (count >= 0.6 * len(lower) or ragged)
    rank = (regular, named and regular, not unsplit, 1.0 if regular else count / len(lower) - 1)
    width = len(names) if names else width
    return Layout(delimiter, width, start, names, units, commented, body, rank)


def _short_header(names: list[str], body: list[list[str]], width: int) -> list[str] | None:
    """Return a header that leaves the row numbers unnamed, as R does, or else the last columns."""
    if len(names) >= width or len(names) < 2 or _is_prose(names):
        return None
    if len(names) == width - 1 and [row[0] for row in body[:3]] == ["1", "2", "3"] and body[0][-1]:
        return ["", *names]
    rest_is_empty = not any(cell for row in body for cell in row[len(names) :])
    if rest_is_empty or (_has_usual_name(names[:1]) and _has_usual_name(names[1:])):
        return names + [""] * (width - len(names))
    return None


@lru_cache(maxsize=1024)
def _is_value(cell: str) -> bool:
    return is_number(cell) or _DATE.fullmatch(cell) is not None


def _first_row(rows: dict[int, list[str]], numeric: list[int], width: int) -> int:
    """Return the first line with numbers where the table has them, unless a header follows it."""
    first, seen = None, 0
    for i, row in rows.items():
        cells = [row[j] for j in numeric if j < len(row) and not is_missing(row[j])]
        values = sum(map(_is_value, cells))
        if 2 * values > len(cells) and 2 * len(row) > width:
            first = i if first is None else first
            seen += 1
            if seen > _MAX_TITLE_ROWS:
                break
        elif not values and len(row) >= width and _has_usual_name(row):
            if first is not None and any(_has_usual_name(rows[k]) for k in rows if k < first):
                break
            first = None
    return max(rows) + 1 if first is None else first


def _first_flawed_row(
    lines: list[str],
    rows: dict[int, list[str]],
    start: int,
    numeric: list[int],
    width: int,
    delimiter: str,
) -> int:
    """Move `start` up to any row below the header whose numbers are missing or mistyped."""
    above = {
        i: row
        for i, row in rows.items()
        if i < start and len(row) >= width and not any(row[width:])
        if _has_usual_name(row) or not _is_row_of_units(row, numeric)
    }
    if not above:
        return start
    words = [j for j in range(width) if j not in numeric]
    body = [
        r for i, r in rows.items() if i >= start and len(r) >= width and r not in above.values()
    ]
    labels = {(j, row[j]) for row in body for j in words if row[j]}

    def like_a_header(i: int) -> tuple[bool, bool, bool]:
        row, cells = above[i], [above[i][j] for j in numeric]
        is_row = any(map(_is_value, cells)) or all(map(is_missing, cells))
        is_row |= any((j, row[j]) in labels for j in words)
        return not is_row, _has_usual_name(row), not any(map(_ROUGH_NUMBER.fullmatch, cells))

    header = max(reversed(above), key=like_a_header)
    could_name, usual, wordy = like_a_header(header)
    if not (could_name and (usual or wordy)):
        first = min(above)
        commented, *_ = _header(lines[:first], delimiter, width)
        return first if commented and _has_usual_name(commented) and not usual else start
    named = [*words, *(j for j in numeric if above[header][j].lower() in IDENTIFIERS)]
    flawed = (
        i
        for i, row in above.items()
        if any(_ROUGH_NUMBER.fullmatch(row[j]) for j in numeric)
        or not all(is_missing(row[j]) for j in named)
    )
    return next((i for i in flawed if i > header), start)


def _first_text_row(rows: dict[int, list[str]], width: int) -> int:
    """In a table with no numbers, the line after the header."""
    full = [i for i, row in rows.items() if len(row) == width and all(row[1:])][:8] or list(rows)
    return 1 + next((i for i in full if _has_usual_name(rows[i])), full[0])


def _mixed_header(row: list[str], numeric: list[int]) -> bool:
    """Whether a row is a header with numbers for names, such as ``id,0,1,2``."""
    words = [row[j] for j in numeric if j < len(row)]
    counted = row[1:4] == ["0", "1", "2"] and not row[0]
    return (
        counted
        or _has_usual_name(row)
        or any(w.isidentifier() and not is_missing(w) for w in words)
    )


def _has_usual_name(row: list[str]) -> bool:
    return any(re.split(r"[\s(\[]", cell.lower())[0] in _USUAL_NAMES for cell in row)


def _header(
    above: list[str], delimiter: str, width: int
) -> tuple[list[str] | None, list[str] | None, bool]:
    """Return the names and units of the columns, and whether the names stand in a comment."""
    units = None
    candidates: list[tuple[int, list[str], bool]] = []
    for line in reversed(above):
        if BLANK.fullmatch(line) or RULE.fullmatch(line):
            continue
        commented = COMMENT.match(line) is not None
        cells = _names(line.lstrip("#%/ \t") if commented else line, delimiter, width)
        filled = [cell for cell in cells if cell]
        if not candidates and len(cells) == width and _are_units(filled) and len(above) > 1:
            units = cells
            candidates.append((-1, cells, commented))
        elif len(cells) >= width and 2 * len(filled) >= min(width, 4) and not _is_prose(filled):
            exact = len(cells) == width
            usual = _has_usual_name(filled)
            if exact or (usual and not commented):
                candidates.append((2 * usual + 2 * (not commented) + exact, cells, commented))
        elif (
            commented and delimiter != SPACES and len(cells) == width - 1 and line[1:2] == delimiter
        ):
            candidates.append((0, ["#", *cells], False))
    if not candidates:
        return None, None, False
    _, names, commented = max(candidates, key=lambda candidate: candidate[0])
    return names, None if units is names else units, commented


def _names(line: str, delimiter: str, width: int) -> list[str]:
    """Split a header, which people do not always type with the delimiter of their rows."""
    own = split(line, delimiter)
    if len(own) == width and (delimiter != SPACES or not re.search(r"\w,? [(\[]|, ", line)):
        return own
    if delimiter in (SPACES, "\t"):
        options = [split(line, "\t"), split(line, ","), _NAME.findall(line), line.split()]
        options += [re.split(r"\s{2,}", line.strip()), _LONG_NAME.findall(line)]
        return next((cells for cells in options if len(cells) == width), own)
    return own


def _are_units(cells: list[str]) -> bool:
    known = sum(_UNIT.fullmatch(cell) is not None or is_missing(cell) for cell in cells)
    return bool(cells) and 2 * known > len(cells)


def _is_row_of_units(row: list[str], numeric: list[int]) -> bool:
    units = [cell for cell in row if _UNIT.fullmatch(cell)]
    return any(row[j] in units for j in numeric) and _are_units(list(filter(None, row)))


def _is_prose(cells: list[str]) -> bool:
    """Whether these words are a sentence, a setting or a row that was commented out."""
    return (
        not cells
        or any(_PROSE.search(cell) for cell in cells[:12])
        or cells[0].endswith(":")
        or (not _has_usual_name(cells) and 2 * sum(map(is_number, cells)) >= len(cells))
    )
