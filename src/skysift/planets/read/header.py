"""What a file says about itself outside its columns."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import PurePath

from astropy.table import Table

from skysift.planets.read.instruments import spectrograph_in
from skysift.planets.read.names import velocity_unit

_SETTING = re.compile(r"\s*([A-Za-z][\w -]{0,30}?)\s*[=:]\s*(.+)")
_VELOCITY_AND_UNIT = re.compile(
    r"\b(?:rvs?|vrad|velocit(?:y|ies))(?: and errors)?(?: are)?(?: in | ?[(\[])([\w/^ -]{3,9})",
    re.IGNORECASE,
)
_BOOKKEEPING = frozenset({"written", "comments", "headerless", "commented_header", "skipped"})


@dataclass(frozen=True)
class Header:
    """A table's comments, its keywords (lower case, no punctuation) and its file's stem."""

    comments: list[str]
    keywords: dict[str, str]
    stem: str

    @classmethod
    def of(cls, table: Table, source: str) -> Header:
        """Gather what `table`, read from the path `source`, says."""
        listed = table.meta.get("comments")
        comments = [str(line)[:500] for line in listed] if isinstance(listed, list) else []
        pairs = [match.groups() for line in comments if (match := _SETTING.fullmatch(line))]
        pairs += [item for item in table.meta.items() if item[0] not in _BOOKKEEPING]
        if isinstance(ipac := table.meta.get("keywords"), dict):
            pairs += [(k, v.get("value")) for k, v in ipac.items() if isinstance(v, dict)]
        keywords = {
            re.sub(r"[\W_]", "", str(key).lower()): str(value).strip("\"' ,;\t")
            for key, value in pairs
            if isinstance(value, str | int | float)
        }
        return cls(comments, keywords, file_stem(source))

    def get(self, *keys: str) -> str:
        """Return the value of the first of `keys` that is set; empty if none is."""
        return next((self.keywords[key] for key in keys if self.keywords.get(key)), "")

    @property
    def star(self) -> str:
        """The star of a file that has no column for it."""
        return self.get("starid", "star", "starname", "target", "object") or self.stem or "star"

    @property
    def unit(self) -> str | None:
        """The unit of the velocities, from a keyword or a comment such as "RVs in km/s"."""
        keyword = self.get("valueunits", "rvunits", "rvunit", "units", "unit")
        phrases = _VELOCITY_AND_UNIT.findall("\n".join(self.comments))
        return velocity_unit(keyword) or velocity_unit(" ".join(phrases))

    @property
    def time_remarks(self) -> list[str]:
        """The lines that could give the origin of the times."""
        keys = ("timereferenceframe", "dateunits", "columnjd", "columnbjd", "columnhjd")
        return [*self.comments, *(self.get(key) for key in keys)]

    @property
    def instrument(self) -> str:
        """The instrument of a file that has no column for it; empty if nothing names it."""
        stated = self.get("instrument", "instrume", "spectrograph")
        return (
            stated or spectrograph_in(self.stem) or spectrograph_in(" ".join(self.comments)) or ""
        )


def file_stem(source: str) -> str:
    """Return a file's name without its folder and extension."""
    return re.sub(r"(?i)(\.[a-z][a-z0-9]{0,7})?(\.gz)?$", "", PurePath(source).name, count=1)
