"""What astronomers call their columns. Letter case and punctuation never matter."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

METRES_PER_SECOND = {"m/s": 1.0, "km/s": 1e3, "cm/s": 1e-2}

INDEX_NAMES = {
    "s_index": r"s|s(index|ind|val|value|hk|mw|mwo|caii)|caiihk|cahk|cahkindex",
    "log_rhk": r"(log|lg)?(rp?hkp?|rprimehk)(index)?",
    "halpha": r"i?(ha|halpha|halp|hα)(index|ind|06|emission)?|hindex|hval(ue)?",
    "fwhm": r"fwhm(mod)?",
    "bis": r"bis(span|mod)?|bispan|bisector(span)?|bs|bvs|span",
    "contrast": r"contrast",
    "crx": r"crx",
    "dlw": r"dlw",
    "na_d": r"i?na(i|d|id)?[12]?(index)?",
    "ca_irt": r"cairt1?",
}
"""Activity indices by the key that they get in a series."""

STAR_NAMES = r"star(name|id)?|target(name|id)?|object(name|id)?|objidcatname|hostname|mainid.*"
POSSIBLE_STAR_NAMES = r"name|s?id|hd|hip|gj|tic|toi|koi|cps(id)?|karmn|sourceid|simbad(name)?"
MASS_NAMES = r"(st|star|stellar)?mass|m(star|s)"
INSTRUMENT_NAMES = (
    r"ins(t|tr|trume|trument)?(name|id|code)?|spectrograph",
    r"tel(escope)?(name|id)?|telvec",
)
POSSIBLE_INSTRUMENT_NAMES = (
    r"facility|observatory|spec|dataset|set|source|origin|ref(erence)?|dewar|offset|obs|code"
)
SETUP_NAMES = r"dataset|insmode|drsversion"
"""Columns that tell zero points apart within one instrument."""

# Best first. Barycentric times are what an orbit is a function of.
_TIME_NAMES = (
    r"(obs|drs|ccf|mid|time|t)?(bjd|jdb|btjd|bkjd|tbjd|rbjd|barycentricjuliand(ate|ay))",
    r"(obs|time|t)?(hjd|bmjd|heliocentricjuliand(ate|ay))",
    r"(obs|ccf|time|t)?(r?jd|(reduced)?juliand(ate|ay))",
    r"(obs|time|t)?(mjd|modifiedjuliand(ate|ay))",
    r"(obs|observation)?times?|timestamp",
    r"t|epoch|days?|tobs",
    r"(obs|ut|observation)?date(time)?|utc?|year|x",
)
_TIME = [
    re.compile(rf"(?:{name})(?:tdb|utc?|tt|mid|mod|obs|d|days?|\d{{5,}})*") for name in _TIME_NAMES
]

_VELOCITY_WORDS = (
    r"d?rvs?|vrad|vr|vel|velocity|velocities|mnvel|rvel|radvel|hrv|vhelio|vbary|rvc|avc"
)
_VELOCITY = re.compile(rf"(?:radial)?(?:{_VELOCITY_WORDS})")
_GLUED_VELOCITY = re.compile(r"(?:ccf|d)?(?:rv|vrad)[a-z0-9]+|[a-z]{1,5}rv")
_VAGUE_VELOCITY = re.compile(r"v|value|y")
_NOT_MEASURED = re.compile(
    r"berv|drift|model|resid|^res$|^oc$|planet|activity|guess|flag|^f$|^n$|^o$|correction|^fit$"
)
_ERROR_WORDS = r"err(?:or)?s?|sig(?:ma)?|σ|unc(?:ert(?:ainty|ainties)?)?|std(?:dev)?|e"
_ERROR = re.compile(_ERROR_WORDS)
_PIPELINE_WORDS = frozenset({"ccf", "drs", "serval"})
_UNIT = re.compile(
    r"(?<![a-z])([ck]?m)(?:\s*/\s*s(?:ec)?|[ ._*]?s\s*(?:\*\*|\^)?[{($]*[-−⁻][1¹]"
    r"|ps|_?s|_per_s)(?![a-z/])"
)


@dataclass(frozen=True)
class Name:
    """A column's name as words, less its unit and anything in brackets."""

    words: tuple[str, ...]

    @property
    def key(self) -> str:
        """The words run together."""
        return "".join(self.words)

    def matches(self, pattern: str) -> bool:
        """Whether the name, perhaps with that of a pipeline, is one of `pattern`."""
        bare = "".join(word for word in self.words if word not in _PIPELINE_WORDS)
        return re.fullmatch(pattern, bare) is not None


@lru_cache(maxsize=4096)
def parse_name(written: str) -> Name:
    """Split a column's name, as its file spells it, into words."""
    text = re.sub(r"(?<=.)(\([^()]*\)|\[[^\[\]]*\])$", "", written.lower().strip())
    words = re.findall(r"[^\W_]+", _UNIT.sub(" ", text)) or re.findall(r"[^\W_]+", text)
    return Name(tuple(words))


def velocity_unit(text: str) -> str | None:
    """Return the one unit of velocity that `text` mentions.

    >>> [velocity_unit(text) for text in ("RV (KM/S)", "m s-1", "rv_kms", "rms")]
    ['km/s', 'm/s', 'km/s', None]
    """
    found = set(_UNIT.findall(text.lower()))
    return f"{found.pop()}/s" if len(found) == 1 else None


def time_rank(name: Name) -> int | None:
    """How good a column of times this is, 0 being best; None if it is none."""
    return next((rank for rank, pattern in enumerate(_TIME) if pattern.fullmatch(name.key)), None)


def velocity_rank(name: Name) -> tuple[int, int] | None:
    """How good a column of velocities this is, lowest being best; None if it is none.

    Velocities corrected for nightly zero points come first, then those corrected for drift.
    Between reductions, template matching comes before cross-correlation.
    """
    key = name.key
    if is_error(name) or any(_NOT_MEASURED.search(word) for word in name.words):
        return None
    if _VAGUE_VELOCITY.fullmatch(key):
        return 5, 0
    if not any(_VELOCITY.fullmatch(w) or _GLUED_VELOCITY.fullmatch(w) for w in name.words):
        return None
    reduction = 0 if re.search("mlc|cbc|terra|serval|lbl", key) else 1
    if key == "avc" or (key.endswith("nzp") and key != "rvnzp") or "corrected" in name.words:
        return 0, reduction
    if key == "rvc":
        return 1, 0
    if _VELOCITY.fullmatch(key):
        return 2, key == "drv"
    return (4 if "raw" in key else 3), reduction


def is_error(name: Name) -> bool:
    """Whether this is the error of anything."""
    return any(_ERROR.fullmatch(word) for word in name.words) or is_velocity_error(name)


def is_velocity_error(name: Name) -> bool:
    """Whether this names the error of a velocity without saying of which."""
    velocity = rf"(?:radial)?(?:{_VELOCITY_WORDS}|v|y)"
    return name.matches(
        rf"(?:{_ERROR_WORDS}|s){velocity}|{velocity}(?:{_ERROR_WORDS}|precision)|dvrms"
    )


def is_bare_error(name: Name) -> bool:
    """Whether this names an error without saying of what."""
    return name.matches(rf"(?:1|internal|formal)?(?:{_ERROR_WORDS})\d?|d(?:rv|vrad|vel|v|y)|noise")


def is_error_of(name: Name, velocity: Name) -> bool:
    """Whether `name` is `velocity` with a mark of error: e_RV, svrad, CCF RV Err."""
    others = tuple(word for word in name.words if not _ERROR.fullmatch(word))
    if others != name.words and others == velocity.words:
        return True
    before, found, after = name.key.partition(velocity.key)
    return bool(found) and bool(
        (not after and (before == "s" or _ERROR.fullmatch(before)))
        or (not before and _ERROR.fullmatch(after))
    )
