"""Positions on the sky, without the cost of importing astropy.coordinates."""

from __future__ import annotations

import math
import re

import numpy as np
from numpy.typing import ArrayLike

from skysift.pulsars.candidate import Array

_SEXAGESIMAL = re.compile(r"([+-]?)(\d{1,3}(?:\.\d*)?)(?::(\d+(?:\.\d*)?))?(?::(\d+(?:\.\d*)?))?")


def sexagesimal(text: str) -> float:
    """``-dd:mm:ss.s`` or ``-12d30m05s``, or their first fields, as a number; else NaN."""
    fields_only = re.sub(r"[\shdms°'\"′″]+", ":", text.replace("−", "-")).strip(":")
    found = _SEXAGESIMAL.fullmatch(fields_only)
    if found is None:
        return math.nan
    sign, *fields = found.groups()
    size = sum(float(field or 0) / 60.0**place for place, field in enumerate(fields))
    return -size if sign == "-" else size


def unit_vectors(ra: ArrayLike, dec: ArrayLike) -> Array:
    """Return cartesian directions, in the last axis, of positions in degrees."""
    ra, dec = np.radians(ra), np.radians(dec)
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def separation(directions: Array, direction: Array) -> Array:
    """Return the angles between unit vectors, in degrees."""
    chord = np.linalg.norm(directions - direction, axis=-1)
    return np.asarray(np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1))))
