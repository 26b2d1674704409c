"""A trained classifier: what it reads, how it scores, and its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.learn.calibration import Platt
from skysift.learn.modelfile import ModelFile, grouped, load_model
from skysift.learn.perceptron import Perceptron
from skysift.pulsars.candidate import Array
from skysift.pulsars.definitions import FOLDS, LYON, describe
from skysift.pulsars.models.encoding import Encoder
from skysift.pulsars.rows import FeatureRows, Measures

_ROWS_AT_ONCE = 512  # keeps the encoded rows in the processor's cache


@dataclass(frozen=True, kw_only=True)
class Classifier:
    """Networks that turn features into the probability of a pulsar.

    Attributes
    ----------
    definitions
        What the features meant in training. Rows with other definitions are refused.
    threshold
        The probability from which a candidate is selected.
    trained_on, scores
        The training rows, and the metrics on rows that each network had not seen.
    """

    method: str
    definitions: str
    features: tuple[str, ...]
    encoder: Encoder = field(repr=False)
    network: Perceptron = field(repr=False)
    calibration: Platt = field(default_factory=Platt)
    threshold: float = 0.5
    trained_on: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)

    @property
    def measures(self) -> Measures:
        """What has to be computed from a candidate file."""
        if self.definitions == FOLDS:
            return "evidence"
        return "lyon" if set(self.features) <= set(LYON) else "all"

    def probability(self, values: Array) -> Array:
        """Return the probability for rows of `features`; NaN where every feature is missing."""
        logits = np.empty(len(values))
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            logits[rows] = self.network(self.encoder(values[rows]))[..., 0].mean(axis=0)
        logits[np.isnan(values).all(axis=1)] = np.nan
        return self.calibration.probability(logits)

    def inputs(self, rows: FeatureRows) -> Array:
        """Return the columns that the networks read, refusing rows of another kind."""
        if rows.definitions == self.definitions:
            return rows.columns(self.features)
        if self.definitions == FOLDS:
            raise InputError("this model judges candidate files, not tables of their features")
        remedy = (
            "leave out --model to use the one for files from any telescope"
            if "path" in rows.facts
            else "train one on such rows or, if they were mistaken, give --definitions"
        )
        raise InputError(
            f"its features follow the definitions {describe(rows.definitions)}, but "
            f"the model was trained on {describe(self.definitions)}; {remedy}"
        )

    def flags(self, values: Array) -> NDArray[np.str_]:
        """Return why each row's probability is in doubt; empty where it is not."""
        missing, outside = np.isnan(values), self.encoder.outside(values)
        reasons = [f"no {name}" for name in self.features]
        reasons += [f"{name} is far outside the training range" for name in self.features]
        doubted = np.flatnonzero((missing | outside).any(axis=1))
        texts = np.array(reasons)[np.hstack([missing[doubted], outside[doubted]]).argmax(axis=1)]
        flags = np.zeros(len(values), dtype=texts.dtype if len(doubted) else "U1")
        flags[doubted] = texts
        return flags

    def to_file(self) -> ModelFile:
        """Return the model as it is stored."""
        return ModelFile(
            job="pulsars",
            method=self.method,
            arrays=grouped("encoder", asdict(self.encoder))
            | grouped("network", self.network.to_arrays()),
            settings={"calibration": asdict(self.calibration), "threshold": self.threshold},
            preprocessing={"definitions": self.definitions, "features": self.features},
            trained_on=self.trained_on,
            scores=self.scores,
        )

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model as a .safetensors file."""
        self.to_file().save(path, overwrite=overwrite)

    @classmethod
    def load(cls, model: PathLike | None = None, *, shipped: str = FOLDS) -> Classifier:
        """Read a model file or, without one, the `shipped` model: "folds" or "htru2"."""
        stored = load_model(model, job="pulsars", shipped=shipped)
        try:
            return cls(
                method=stored.method,
                definitions=stored.preprocessing["definitions"],
                features=tuple(stored.preprocessing["features"]),
                encoder=Encoder(**stored.group("encoder")),
                network=Perceptron.from_arrays(stored.group("network")),
                calibration=Platt(**stored.settings["calibration"]),
                threshold=stored.settings["threshold"],
                trained_on=stored.trained_on,
                scores=stored.scores,
            )
        except (KeyError, TypeError):
            raise InputError(f"{model}: parts of the model are missing; train it again") from None
