"""PulsarHunter's XML candidates, as the HTRU 2 and the Medlat pipelines wrote them."""

from __future__ import annotations

import math
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from skysift.core.errors import InputError
from skysift.pulsars.candidate import Array, Candidate, Fold, Observation, Search

_CUT_SHORT = {
    expat.errors.codes[message]
    for message in (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)
}


def parse_phcx(data: bytes) -> Candidate:
    """Read the optimised fold of a .phcx file, which is stored already aligned."""
    root = _parse_xml(data)
    if root.tag != "phcf":
        raise InputError(f"it is XML with the root <{root.tag[:40]}>, not a .phcx candidate")
    folded = [part for part in root.iterfind("Section") if part.find("Profile") is not None]
    if not folded:
        raise InputError("it has no section with a folded profile: fold the candidate first")
    optimised = [part for part in folded if "pdmp" in part.get("name", "").lower()]
    best = (optimised or folded)[-1]
    observation = Observation(
        telescope=root.findtext("head/Telescope", "").strip(),
        ra=_number(root, "head/Coordinate/RA"),
        dec=_number(root, "head/Coordinate/Dec"),
        mjd=_number(root, "head/MjdStart"),
        duration=_number(root, "head/ObservationLength"),
        centre_frequency=_number(root, "head/CentreFreq"),
        bandwidth=abs(_number(root, "head/BandWidth")),
    )
    subbands = _plane(best, "SubBands")
    if _number(root, "head/BandWidth") < 0:
        subbands = subbands[::-1]
    across_band = (np.arange(len(subbands)) + 0.5) / len(subbands) - 0.5
    barycentric = _number(best, "BestValues/BaryPeriod")
    fold = Fold(
        period=barycentric if barycentric > 0 else _number(best, "BestValues/TopoPeriod"),
        dm=_number(best, "BestValues/Dm"),
        profile=_bytes(best, "Profile"),
        subints=_plane(best, "SubIntegrations"),
        subbands=subbands,
        frequencies=observation.centre_frequency + observation.bandwidth * across_band,
    )

    block = _bytes(best, "SnrBlock/DataBlock")
    dms = _decimals(best, "SnrBlock/DmIndex")
    if len(dms) == 0 or len(block) % len(dms):
        raise InputError("its S/N block does not fit its trial DMs: the file is damaged")
    scale = _child(best, "SnrBlock/DataBlock")
    low, high = (_to_float(scale.get(end, ""), "DataBlock") for end in ("min", "max"))
    # Only the HTRU 2 pipeline folds at the search's own values too, and keeps its DM curve there.
    searched = [part for part in folded if part is not best and part.get("name") == "FFT"]
    search = Search(
        definitions="htru2" if searched else "medlat",
        moment_profile=fold.profile,
        moment_curve=_bytes(searched[0], "SnrBlock/DataBlock") if searched else block,
        trial_dms=dms,
        dm_curve=low + block.reshape(len(dms), -1).max(axis=1) * (high - low) / 255,
        curve_unit="S/N",
        snr_block=block,
        snr=_number(best, "BestValues/Snr"),
        width=_number(best, "BestValues/Width"),
    )
    return Candidate(fold, observation, search)


def _parse_xml(data: bytes) -> Element:
    def refuse(*_: object) -> None:
        raise InputError(
            "it declares an XML document type, whose entities could exhaust memory or read "
            "other files; no .phcx has one, so remove the <!DOCTYPE>"
        )

    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        cause = "truncated" if getattr(error, "code", None) in _CUT_SHORT else "not sound XML"
        raise InputError(f"it is {cause} ({error}): copy it again") from None
    return builder.close()


def _child(parent: Element, path: str) -> Element:
    found = parent.find(path)
    if found is None:
        raise InputError(f"it has no <{path}>: it is not a complete .phcx file")
    return found


def _to_float(text: str, name: str) -> float:
    try:
        value = float(text) if text.strip() else math.nan
    except ValueError:
        raise InputError(f"its <{name}> holds {text[:20]!r}, which is not a number") from None
    return value if math.isfinite(value) else math.nan


def _number(parent: Element, path: str) -> float:
    return _to_float(parent.findtext(path, ""), path)


def _decimals(parent: Element, path: str) -> Array:
    return np.array([_to_float(word, path) for word in (_child(parent, path).text or "").split()])


def _bytes(parent: Element, path: str) -> Array:
    try:
        values = bytes.fromhex("".join((_child(parent, path).text or "").split()))
    except ValueError:
        values = b""
    if not values:
        raise InputError(f"its <{path}> is not pairs of hexadecimal digits: the file is damaged")
    return np.frombuffer(values, np.uint8).astype(float)


def _plane(section: Element, name: str) -> Array:
    values = _bytes(section, name)
    rows, bins = (_to_float(_child(section, name).get(key, ""), name) for key in ("nSub", "nBins"))
    if not (rows * bins == len(values) and rows >= 1 and rows % 1 == bins % 1 == 0):
        raise InputError(
            f"its <{name}> claims {rows:g} × {bins:g} values and holds {len(values)}: "
            "the file is damaged"
        )
    return values.reshape(int(rows), int(bins))
