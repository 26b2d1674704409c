"""A trained model: its parts, its file, and the way from spectra to estimates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from skysift.core.errors import InputError
from skysift.learn.modelfile import ModelFile, grouped
from skysift.spectra import Spectra
from skysift.stars import flags
from skysift.stars.basis import Basis
from skysift.stars.emulator import Emulator
from skysift.stars.ensemble import Ensemble
from skysift.stars.flags import Domain
from skysift.stars.inversion import invert
from skysift.stars.labels import NAMES, from_scaled
from skysift.stars.method import Method
from skysift.stars.preparation import Preparation, resolution_of
from skysift.stars.referee import Evidence, Referee
from skysift.stars.results import Estimates
from skysift.stars.routed import Routed
from skysift.stars.sae import StackedAutoencoder

METHODS: dict[str, type[Method]] = {
    "ensemble": Ensemble,
    "sae": StackedAutoencoder,
    "routed": Routed,
}

_PARTS = ("preparation", "emulator", "basis", "method", "referee", "domain")


@dataclass(frozen=True, eq=False, kw_only=True)
class StarModel:
    """Everything between a spectrum and its parameters.

    Attributes
    ----------
    libraries
        The names of the sources of the training spectra.
    systematic
        By library and label, an error in K or dex, added in quadrature to the calibrated one.
    caveats
        By library, a sentence that is written beside the estimates on its scale.
    """

    preparation: Preparation
    emulator: Emulator
    basis: Basis
    method: Method
    referee: Referee
    domain: Domain
    libraries: Sequence[str]
    systematic: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    caveats: Mapping[str, str] = field(default_factory=dict)
    trained_on: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The labels that the model estimates."""
        return NAMES[: self.domain.landmarks.shape[1]]

    @property
    def method_name(self) -> str:
        """The method, as `--method` spells it."""
        return next(name for name, kind in METHODS.items() if isinstance(self.method, kind))

    def suitability(self, spectra: Spectra) -> float:
        """Return the share of the model's range that a batch's grid spans, less if too blurred."""
        first, last = self.preparation.wavelength[[0, -1]]
        overlap = min(last, spectra.wavelength[-1]) - max(first, spectra.wavelength[0])
        sharpness = resolution_of(spectra, first, last) / self.preparation.resolution
        return float(max(overlap, 0) / (last - first) * min(sharpness / 0.6, 1) ** 2)

    def estimate(self, batches: Sequence[Spectra]) -> Estimates:
        """Estimate the parameters of some hundreds of spectra."""
        prepared = self.preparation(batches)
        lines = prepared.lines
        guess = self.method.guess(lines, self.basis)
        fit = invert(self.emulator, lines, guess, self.basis.departures)
        labels, error = self.referee(Evidence.of(lines, guess, fit, len(self.libraries)))
        flag = self.domain.flags(prepared, self.preparation.resolution, fit, labels, error)

        # Errors were calibrated on none of what is flagged, so it gets the training set's spread.
        known = self.domain.landmarks
        vague = np.maximum(error, known.std(axis=0))
        error = np.where((flag != "")[:, None], vague, error)
        plausible = np.clip(labels, known.min(axis=0) - 1, known.max(axis=0) + 1)
        values, errors = from_scaled(plausible, error)
        systematic = [
            [self.systematic.get(library, {}).get(name, 0) for name in self.names]
            for library in self.libraries
        ]
        errors = np.hypot(errors, np.array(systematic)[guess.library])
        caveats = np.array([self.caveats.get(library, "") for library in self.libraries])
        empty = flag == flags.NO_DATA
        values[empty] = errors[empty] = np.nan
        return Estimates(
            id=np.concatenate([batch.id for batch in batches]),
            values=values,
            errors=errors,
            velocity=np.where(empty, np.nan, prepared.velocity),
            snr=prepared.snr,
            flag=flag,
            library=np.where(empty, "", np.array(self.libraries)[guess.library]),
            caveat=np.where(empty, "", caveats[guess.library]),
        )

    def to_file(self) -> ModelFile:
        """Return the model as it is stored."""
        arrays: dict[str, Any] = {}
        for part in _PARTS:
            arrays |= grouped(part, getattr(self, part).to_arrays())
        wavelength = self.preparation.wavelength
        return ModelFile(
            job="stars",
            method=self.method_name,
            arrays=arrays,
            settings={
                "labels": self.names,
                "libraries": list(self.libraries),
                "systematic": dict(self.systematic),
                "caveats": dict(self.caveats),
            },
            preprocessing={
                "range": [round(wavelength[0], 2), round(wavelength[-1], 2)],
                "pixels": len(wavelength),
                "resolution": round(self.preparation.resolution),
                "continuum_pixels": self.preparation.continuum_pixels,
            },
            trained_on=self.trained_on,
            scores=self.scores,
        )

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        """Rebuild a model from its file."""
        try:
            return cls(
                preparation=Preparation.from_arrays(stored.group("preparation")),
                emulator=Emulator.from_arrays(stored.group("emulator")),
                basis=Basis.from_arrays(stored.group("basis")),
                method=METHODS[stored.method].from_arrays(stored.group("method")),
                referee=Referee.from_arrays(stored.group("referee")),
                domain=Domain.from_arrays(stored.group("domain")),
                libraries=stored.settings["libraries"],
                systematic=stored.settings["systematic"],
                caveats=stored.settings["caveats"],
                trained_on=stored.trained_on,
                scores=stored.scores,
            )
        except KeyError as error:
            raise InputError(
                f"this version of skysift cannot use the model (it knows no {error}); "
                "upgrade skysift, or train the model again"
            ) from error
