"""Just enough of FITS to take arrays from survey files, fifty times faster than a full parser.

A survey's header has hundreds of cards, of which a reader needs ten, so cards are looked up in
the bytes on demand. That also lets through the invalid cards of old archives.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError

_BLOCK, _CARD = 2880, 80
_IMAGE_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_COLUMN_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_COLUMN_BYTES = {"L": 1, "B": 1, "A": 1, "I": 2, "J": 4, "E": 4, "K": 8, "D": 8, "C": 8, "P": 8}
_COLUMN_BYTES |= {"M": 16, "Q": 16}
_FORM = re.compile(r"(\d{0,9})([LXBAIJEKDCPMQ])")
_STRING = re.compile(r"'((?:[^']|'')*)'?")


def _damaged(cause: str) -> InputError:
    return InputError(f"the FITS file is damaged or cut short ({cause}): fetch it again")


def _find_card(data: bytes, opening: bytes, start: int) -> int:
    position = data.find(opening, start)
    while position >= 0 and position % _CARD:
        position = data.find(opening, position + _CARD - position % _CARD)
    return position


class Unit:
    """One header and its data."""

    def __init__(self, data: bytes, start: int) -> None:
        end = _find_card(data, b"END     ", start)
        if end < 0:
            raise _damaged("a header has no end")
        self._header = data[start:end]
        self.shape = tuple(self._size(f"NAXIS{n}") for n in range(self._size("NAXIS", 999), 0, -1))
        self._bits = int(self.number("BITPIX", 0))
        if self._bits not in _IMAGE_TYPES:
            raise _damaged(f"BITPIX is {self._bits}")
        values = math.prod(self.shape) if self.shape else 0
        size = (values + max(int(self.number("PCOUNT", 0)), 0)) * abs(self._bits) // 8
        first = (end // _BLOCK + 1) * _BLOCK
        if size and first + size > len(data):
            raise _damaged("a header claims more data than the file holds")
        self._data = memoryview(data)[first : first + size]
        self.stop = first + -(-size // _BLOCK) * _BLOCK

    def text(self, keyword: str) -> str:
        """A card's value as text; empty if there is no such card."""
        position = _find_card(self._header, f"{keyword:8}=".encode(), 0)
        if position < 0:
            return ""
        value = self._header[position + 9 : position + _CARD].decode("latin-1").strip()
        quoted = _STRING.match(value)
        return (quoted[1] if quoted else value.partition("/")[0]).strip()

    def number(self, keyword: str, default: float = math.nan) -> float:
        """A card's value as a finite number, or else `default`."""
        try:
            value = float(self.text(keyword).replace("D", "E"))
        except ValueError:
            return default
        return value if math.isfinite(value) else default

    def _size(self, keyword: str, limit: int = 2**40) -> int:
        size = self.number(keyword)
        if not 0 <= size <= limit:
            raise _damaged(f"{keyword} is {self.text(keyword)!r}")
        return int(size)

    @property
    def name(self) -> str:
        """EXTNAME, in upper case."""
        return self.text("EXTNAME").upper()

    @property
    def is_table(self) -> bool:
        """Whether this is a binary table."""
        return self.text("XTENSION") == "BINTABLE" and len(self.shape) == 2 and self._bits == 8

    def image(self) -> NDArray[Any]:
        """The data as an array, with its scaling applied."""
        if not self._data or len(self.shape) > 8:
            raise _damaged("an image is missing")
        values = np.frombuffer(self._data, _IMAGE_TYPES[self._bits], math.prod(self.shape))
        return self._scaled(values.reshape(self.shape), "BSCALE", "BZERO")

    def _scaled(self, values: NDArray[Any], scale_card: str, zero_card: str) -> NDArray[Any]:
        scale, zero = self.number(scale_card, 1.0), self.number(zero_card, 0.0)
        return values if (scale, zero) == (1, 0) else values * scale + zero

    @cached_property
    def columns(self) -> dict[str, tuple[int, int, int, str]]:
        """A table's columns by upper-case name: number, byte offset, repeat count and type."""
        columns, offset = {}, 0
        for number in range(1, self._size("TFIELDS", 999) + 1 if self.is_table else 0):
            form = _FORM.match(self.text(f"TFORM{number}"))
            if form is None:
                raise _damaged(f"column {number} has no valid format")
            repeat, kind = int(form[1] or 1), form[2]
            columns[self.text(f"TTYPE{number}").upper()] = (number, offset, repeat, kind)
            offset += -(-repeat // 8) if kind == "X" else repeat * _COLUMN_BYTES[kind]
        if columns and offset != self.shape[1]:
            raise _damaged("the columns do not add up to a row")
        return columns

    def column(self, name: str) -> NDArray[Any]:
        """Every value in a numeric column, row after row, as one flat array."""
        number, offset, repeat, kind = self.columns.get(name, (0, 0, 0, ""))
        if kind not in _COLUMN_TYPES or not repeat or not self.shape[0]:
            raise InputError(f"the table has no numbers in a column {name}: is it a spectrum?")
        dtype = np.dtype(_COLUMN_TYPES[kind])
        rows, row_bytes = self.shape
        cells = np.ndarray((rows, repeat), dtype, self._data, offset, (row_bytes, dtype.itemsize))
        return self._scaled(cells.ravel(), f"TSCAL{number}", f"TZERO{number}")


class Fits:
    """The units of a FITS file, found as they are asked for."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.primary = Unit(data, 0)
        self._units = [self.primary]

    def get(self, number: int) -> Unit | None:
        """The unit with this number, if the file has so many."""
        while len(self._units) <= number:
            start = self._units[-1].stop
            if not self._data.startswith(b"XTENSION", start):
                return None
            self._units.append(Unit(self._data, start))
        return self._units[number]

    def __iter__(self) -> Iterator[Unit]:
        number = 0
        while (unit := self.get(number)) is not None:
            yield unit
            number += 1
