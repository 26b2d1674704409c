"""The largest inputs that skysift accepts. Check a size before allocating anything for it."""

from dataclasses import dataclass

from skysift.core.errors import InputError


@dataclass(frozen=True)
class Limit:
    """A ceiling on how many of something there may be, well above real use."""

    maximum: int
    what: str
    remedy: str

    def check(self, count: float) -> None:
        """Refuse a count that is past the limit, negative or not a number."""
        if not 0 <= count <= self.maximum:
            shown = f"{count:,.0f}" if abs(count) < 1e18 else "an absurd number of"
            raise InputError(
                f"{shown} {self.what} is outside the limit of {self.maximum:,}; {self.remedy}"
            )


SERIES_POINTS = Limit(1_000_000, "points in a series", "bin the series or split it")
PIXELS = Limit(2_000_000, "pixels in a spectrum", "trim or rebin the spectrum")
FILE_BYTES = Limit(4 * 2**30, "bytes to hold in memory from one file", "split the file")
CLAIMED_VALUES = Limit(2**29, "values claimed by the header", "check that the file is not damaged")
