"""Reading candidate files, feature tables, labels and catalogues."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.inputs import read_bytes, suffix_of
from skysift.core.limits import Limit
from skysift.pulsars.candidate import Candidate
from skysift.pulsars.read.pfd import parse_pfd
from skysift.pulsars.read.phcx import parse_phcx
from skysift.pulsars.read.psrfits import parse_psrfits

ARCHIVE_SUFFIXES = (".ar", ".fits", ".psrfits", ".rf", ".cf", ".sf", ".zap")
CANDIDATE_SUFFIXES = (".pfd", ".phcx", *ARCHIVE_SUFFIXES)

_FOLD_BYTES = Limit(2**31, "bytes in one fold", "scrunch it first")
_TEXT_BYTES = Limit(2**25, "bytes of a .phcx or .bestprof file", "check that it is one")
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<[?!p]|\xff\xfe<\0|\xfe\xff\0<")


def read_candidate(path: PathLike) -> Candidate:
    """Read a PRESTO .pfd, a .phcx or a fold-mode PSRFITS file, gzipped or not.

    The fold comes back dedispersed and corrected to its best period. A .bestprof file beside
    a .pfd supplies the period's error.

    Raises
    ------
    InputError
        With the path, the cause and the remedy.
    """
    path = Path(path)
    suffix = suffix_of(path)
    try:
        data = read_bytes(path, _TEXT_BYTES if suffix == ".phcx" else _FOLD_BYTES)
        beside = bestprof_beside(path)
        return parse_candidate(data, suffix, read_bytes(beside, _TEXT_BYTES) if beside else b"")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(
            f"{path}: it cannot be opened ({error.strerror}); check the path"
        ) from None


def bestprof_beside(path: Path) -> Path | None:
    """Return the .bestprof file that belongs to a .pfd, if there is one."""
    if suffix_of(path) != ".pfd":
        return None
    bestprof = f"{os.fspath(path).removesuffix('.gz')}.bestprof"
    return Path(bestprof) if os.path.isfile(bestprof) else None


def parse_candidate(data: bytes, suffix: str = "", bestprof: bytes = b"") -> Candidate:
    """Read a candidate file's bytes, telling the format from the content where that shows it."""
    if not data:
        raise InputError("it is empty; copy or fold it again")
    if suffix == ".bestprof":
        raise InputError("a .bestprof holds only the profile; give its .pfd, which brings it along")
    # A damaged number may overflow on its way to being refused.
    with np.errstate(all="ignore"):
        if data.startswith(b"SIMPLE  ="):
            return parse_psrfits(data)
        if _XML.match(data):
            _TEXT_BYTES.check(len(data))
            return parse_phcx(data)
        if suffix in ARCHIVE_SUFFIXES:
            raise InputError(
                "it is not PSRFITS, so probably in PSRCHIVE's older Timer format; "
                "convert it with 'psrconv -o PSRFITS'"
            )
        return parse_pfd(data, bestprof)
