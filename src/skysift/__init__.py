"""Sift astronomical surveys with neural networks.

Each job is a subpackage, imported when first used: `planets`, `stars`, `rare`, `atlas`, `pulsars`.
"""

import importlib
from types import ModuleType

from skysift.core.errors import InputError, SkysiftError, SkysiftWarning

__all__ = ["InputError", "SkysiftError", "SkysiftWarning", "__version__"]
__version__ = "0.1.0"

_SUBPACKAGES = ("planets", "stars", "rare", "atlas", "pulsars", "spectra", "learn")


def __getattr__(name: str) -> ModuleType:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
