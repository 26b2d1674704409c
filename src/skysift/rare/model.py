"""`Classifier`: everything needed to give a spectrum its probability, and its model file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.learn.calibration import Platt
from skysift.learn.modelfile import ModelFile, grouped, load_model
from skysift.rare.basis import Basis
from skysift.rare.encoding import Encoder, encoder_from
from skysift.rare.network import Network
from skysift.rare.rbf import Rbf

METHODS: dict[str, type[Network] | type[Rbf]] = {"network": Network, "kernel": Rbf, "rbf": Rbf}


@dataclass(frozen=True, eq=False)
class Classifier:
    """A trained model of one rare class.

    Attributes
    ----------
    classes
        The labels that it knows. The first is the target.
    calibration
        From the scorer's output to log odds, fitted on spectra kept out of training.
    basis
        The two stars with which candidates are explained, if the target is a WDMS binary.
    """

    method: str
    classes: tuple[str, ...]
    encoder: Encoder
    scorer: Network | Rbf
    calibration: Platt
    basis: Basis | None = None
    trained_on: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any] = field(default_factory=dict)

    @property
    def target(self) -> str:
        """The class that is sought."""
        return self.classes[0]

    def to_file(self) -> ModelFile:
        """Return the model as it is stored."""
        basis = grouped("basis", asdict(self.basis)) if self.basis else {}
        return ModelFile(
            job="rare",
            method=self.method,
            arrays=grouped("scorer", self.scorer.to_arrays()) | basis,
            settings={"classes": list(self.classes), "calibration": asdict(self.calibration)},
            preprocessing=self.encoder.describe(),
            trained_on=self.trained_on,
            scores=self.scores,
        )

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model file."""
        self.to_file().save(path, overwrite=overwrite)

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        """Rebuild a model from `to_file`."""
        try:
            basis = stored.group("basis")
            return cls(
                stored.method,
                tuple(stored.settings["classes"]),
                encoder_from(stored.preprocessing),
                METHODS[stored.method].from_arrays(stored.group("scorer")),
                Platt(**stored.settings["calibration"]),
                Basis(**basis) if basis else None,
                stored.trained_on,
                stored.scores,
            )
        except (KeyError, TypeError) as error:
            raise InputError(
                f"the model (method {stored.method!r}) is not one that this skysift knows: "
                "upgrade skysift, or train it again"
            ) from error


AnyModel = Classifier | ModelFile | PathLike | None


def stored_model(model: AnyModel) -> ModelFile:
    """Return the file form of a model given in any way; None is the shipped one."""
    given = model.to_file() if isinstance(model, Classifier) else model
    return load_model(given, job="rare", shipped="wdms")
