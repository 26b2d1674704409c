"""`train`, and what it returns."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from skysift.core.errors import InputError
from skysift.core.files import PathLike
from skysift.core.workers import Scheduler
from skysift.learn.modelfile import ModelFile
from skysift.spectra.inputs import load_spectra
from skysift.stars.estimation import Labels, Model, open_model
from skysift.stars.examples import Effort
from skysift.stars.labels import NAMES
from skysift.stars.model import METHODS, StarModel
from skysift.stars.routed import Routed
from skysift.stars.scoring import Evaluation
from skysift.stars.training import train_model

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.axes import Axes

MOST_EFFORT = 30.0


@dataclass(frozen=True, eq=False)
class Training:
    """A new `model`, which `estimate` takes as it is or as a file.

    Attributes
    ----------
    validation
        The estimates for training stars, each from networks that were not trained on it.
        Its `doubts()` lists the labels that look wrong.
    choices
        For the routed method, the representation that won for each S/N and label.
    """

    model: ModelFile
    validation: Evaluation
    choices: Table | None = None

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model file."""
        self.model.save(path, overwrite=overwrite)

    def to_table(self) -> Table:
        """Return the errors on the stars that were kept out."""
        return self.validation.to_table()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the residuals in Teff of the stars that were kept out."""
        return self.validation.plot(ax)


def train(
    inputs: object,
    *,
    labels: Labels = None,
    method: str | None = None,
    model: Model = None,
    effort: float = 1.0,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    checkpoints: PathLike | None = None,
) -> Training:
    """Train a model on labelled spectra.

    Parameters
    ----------
    inputs
        As for `estimate`. Spectra without labels join the pre-training of "sae".
    labels
        A table with `id`, `teff` (K), `logg`, `feh` and optionally `alpha_fe`, unless the inputs
        are bundles that hold those.
    method
        "ensemble" (the default), "sae" (Pan & Li 2016) or "routed" (Arcay et al.).
    model
        A model to fine-tune: a file, "optical" or "rvs". Its grid and method are kept.
    effort
        Scales the time that training takes.
    checkpoints
        A folder from which an interrupted training continues.
    """
    from skysift.spectra.labels import with_labels

    if method is not None and method not in METHODS:
        raise InputError(f"there is no method {method!r}: choose from {', '.join(METHODS)}")
    if not 0 < effort <= MOST_EFFORT:
        raise InputError(f"the effort is {effort}: it must be above 0, and at most {MOST_EFFORT:g}")
    start = None if model is None else StarModel.from_file(open_model(model))
    if start is not None and method not in (None, start.method_name):
        raise InputError(
            f"the model to fine-tune uses the method {start.method_name}, not {method}: "
            "leave out --method or --model"
        )
    batches = with_labels(load_spectra(inputs, jobs=jobs, scheduler=scheduler), labels, NAMES)
    trained, validation = train_model(
        batches,
        method=start.method_name if start else method or "ensemble",
        effort=Effort(effort, seed, None if checkpoints is None else Path(checkpoints)),
        start=start,
    )
    choices = trained.method.choices() if isinstance(trained.method, Routed) else None
    return Training(trained.to_file(), validation, choices)
