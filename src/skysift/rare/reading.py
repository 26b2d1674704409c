"""Inputs of either kind, optical or Gaia BP/RP, in pieces for the batch runner."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from skysift.core.errors import InputError
from skysift.core.inputs import Source
from skysift.spectra import Spectra, inputs
from skysift.spectra.xp import XpSpectra
from skysift.spectra.xp_files import is_xp, iter_xp, xp_from_table

AnySpectra: TypeAlias = Spectra | XpSpectra

_XP_ROWS = 20_000


def split_source(source: Source) -> Iterator[Source]:
    """Cut a source of either kind into pieces for the batch runner."""
    in_memory = None if source.path else _xp_in_memory(source.data)
    if in_memory is not None:
        batches: Iterable[XpSpectra] = [in_memory]
    elif source.path and _is_long_xp_file(source.path):
        batches = iter_xp(source.path)
    else:
        yield from inputs.split_source(source)
        return
    for batch in batches:
        for start in range(0, len(batch), _XP_ROWS):
            yield source.piece(batch[start : start + _XP_ROWS], size=inputs.CHUNK_SPECTRA)


def read_source(source: Source, *, expect_xp: bool = False) -> AnySpectra:
    """Read a piece as whichever kind it is, trying the expected one first."""
    if isinstance(source.data, XpSpectra):
        return source.data
    path = source.path
    if not (expect_xp and path and is_xp(path)):
        try:
            return inputs.read_source(source)
        except InputError:
            if not (path and path.is_file() and is_xp(path)):
                raise
    assert path is not None
    return XpSpectra.concatenate(list(iter_xp(path, source.data or slice(None))))


def _is_long_xp_file(path: Path) -> bool:
    return path.suffix.lower() != ".npz" and path.stat().st_size > 2**24 and is_xp(path)


def _xp_in_memory(data: Any) -> XpSpectra | None:
    if isinstance(data, XpSpectra):
        return data
    if isinstance(data, Mapping) and "coefficients" in data:
        labels = {key: np.asarray(data[key]) for key in ("label", "object_id") if key in data}
        release = str(data.get("release", "dr3"))
        return XpSpectra.from_arrays(
            data["coefficients"],
            data.get("errors"),
            id=data.get("id"),
            release=release,
            columns=labels,
        )
    is_table = "bp_coefficients" in getattr(data, "colnames", ())
    return xp_from_table(data) if is_table else None
