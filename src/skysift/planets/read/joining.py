"""Join several files of one star, each with zero points of its own."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.planets.read.header import file_stem
from skysift.planets.read.options import ReadOptions
from skysift.planets.read.stars import Source, read_velocities
from skysift.planets.series import UNNAMED_INSTRUMENT, Floats, Series


def read_combined(sources: Iterable[Source], options: ReadOptions | None = None) -> Series:
    """Read several files as one star's instruments, however few points each holds.

    If some of the files hide the origin of their times, the time offset is for those alone.
    """
    options, sources = options or ReadOptions(), list(sources)
    parts = [_one_star(source, replace(options, time_offset=None)) for source in sources]
    if options.time_offset is not None:
        all_known = all(part.time_offset is not None for part in parts)
        parts = [
            _one_star(source, options) if all_known or part.time_offset is None else part
            for source, part in zip(sources, parts, strict=True)
        ]
    return combine(parts)


def combine(series: Iterable[Series]) -> Series:
    """Join series of one star. No two share a zero point, and their order does not matter.

    Raises
    ------
    InputError
        If the origin of the times is known for only some of them.
    """
    parts = sorted(series, key=lambda part: (part.source, part.time[0], part.rv[0], len(part)))
    if not parts:
        raise InputError("there is nothing to combine; give one or more files")
    titles = _titles(parts)
    notes = [
        f"{title}: {note}" for title, part in zip(titles, parts, strict=True) for note in part.notes
    ]
    offsets = {part.time_offset for part in parts}
    if None in offsets and len(offsets) > 1:
        hidden = next(part for part in parts if part.time_offset is None)
        raise InputError(
            f"{hidden.source or hidden.star}: its times, from {hidden.time[0]:.10g}, have an "
            "unknown origin and cannot be joined to Julian dates; give it with --time-offset"
        )
    if offsets == {None} and len(parts) > 1:
        notes.append("the files are taken to count their times from the same origin")
    if len(stated := _stated_names(parts)) > 1:
        notes.append(f"the files name {' and '.join(stated)}, which are taken to be one star")

    time, rv, rv_err = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("time", "rv", "rv_err")
    )
    new = _first_seen(time, rv, rv_err, np.repeat(range(len(parts)), list(map(len, parts))))
    if not new.all():
        notes.append(f"dropped {(~new).sum()} of {len(new)} rows: already in another file")
    names = _distinct([part.instruments for part in parts], titles)
    instrument = np.concatenate(
        [np.array(n)[p.instrument] for n, p in zip(names, parts, strict=True)]
    )
    indices = {
        name: np.concatenate([p.indices.get(name, np.full(len(p), np.nan)) for p in parts])[new]
        for name in {name for part in parts for name in part.indices}
    }
    masses = [part.stellar_mass for part in parts if part.stellar_mass is not None]
    source = ", ".join(part.source for part in parts if part.source)
    try:
        joined = Series.from_arrays(
            time[new],
            rv[new],
            rv_err[new],
            instrument=instrument[new],
            indices=indices,
            star=_common_name(parts),
            stellar_mass=float(np.median(masses)) if masses else None,
            notes=notes,
            time_offset=offsets.pop() if len(offsets) == 1 else 0.0,
            source=source,
        )
    except InputError as error:
        raise InputError(f"{source}: {error}" if source else str(error)) from error
    labels = _distinct([part.labels for part in parts], titles)
    return replace(joined, labels=tuple(sorted(label for own in labels for label in own)))


def _one_star(source: Source, options: ReadOptions) -> Series:
    if isinstance(source, Series):
        return source
    read = read_velocities(source, options, partial=True)
    if (n_stars := len(read.series) + len(read.failures)) > 1:
        raise InputError(
            f"{read.series[0].source or 'a table'}: holds {n_stars} stars, and --combine is for "
            "one; if these are names of one star, add --columns star=none"
        )
    return read.series[0]


def _titles(parts: list[Series]) -> list[str]:
    """Return a different short name for each part."""
    stems = [file_stem(part.source) or "table" for part in parts]
    return [f"{s} {i}" if stems.count(s) > 1 else s for i, s in enumerate(stems, start=1)]


def _distinct(labels: list[tuple[str, ...]], titles: list[str]) -> list[list[str]]:
    """Each part's labels, with its title where they are missing or shared."""
    named = [
        [title if label == UNNAMED_INSTRUMENT else label for label in own]
        for own, title in zip(labels, titles, strict=True)
    ]
    uses = Counter(label for own in named for label in own)
    return [
        [f"{label} ({title})" if uses[label] > 1 else label for label in own]
        for own, title in zip(named, titles, strict=True)
    ]


def _first_seen(
    time: Floats, rv: Floats, rv_err: Floats, part: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Mark as False a measurement that an earlier part holds too, which would count twice."""
    rounded = np.column_stack([time.round(4), rv.round(3), rv_err.round(3)])
    _, first, same = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return np.asarray(part == part[first][same.ravel()])


def _stated_names(parts: list[Series]) -> list[str]:
    """Return the different names that the parts give their star, other than by a file's name."""
    names: dict[str, str] = {}
    for part in parts:
        if part.star != (file_stem(part.source) or "star"):
            names.setdefault(re.sub(r"[\W_]", "", part.star.lower()), part.star)
    return list(names.values())


def _common_name(parts: list[Series]) -> str:
    """Return a name that a file gives, else the words with which all the files' names begin."""
    names = [part.star for part in parts]
    if stated := _stated_names(parts):
        return stated[0]
    words = zip(*(re.findall(r"[\W_]*[^\W_]+", name) for name in names), strict=False)
    return "".join(same[0] for same in takewhile(lambda w: len(set(w)) == 1, words)) or names[0]
