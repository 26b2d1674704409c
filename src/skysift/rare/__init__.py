"""Find white dwarf + M dwarf binaries, or any rare class, among a survey's spectra."""

from skysift.rare.decomposition import Fit
from skysift.rare.evaluation import Evaluation, evaluate
from skysift.rare.finding import find
from skysift.rare.model import Classifier
from skysift.rare.results import Evidence, Findings
from skysift.rare.training import train

__all__ = ["Classifier", "Evaluation", "Evidence", "Findings", "Fit", "evaluate", "find", "train"]
