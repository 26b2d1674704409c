"""Teff, log g and [Fe/H], with calibrated errors, from stellar spectra."""

from skysift.stars.estimation import estimate, evaluate, plan_estimate
from skysift.stars.results import Estimates
from skysift.stars.scoring import Evaluation
from skysift.stars.trained import Training, train

__all__ = ["Estimates", "Evaluation", "Training", "estimate", "evaluate", "plan_estimate", "train"]
