"""Rank the candidates of a pulsar search, from its files or from tables of their features."""

from skysift.pulsars.candidate import Candidate, Fold, Observation
from skysift.pulsars.measuring import Features, features, plan_features
from skysift.pulsars.models.classifier import Classifier
from skysift.pulsars.ranking import Ranked, plan_rank, rank
from skysift.pulsars.read import read_candidate
from skysift.pulsars.training import Evaluation, evaluate, train

__all__ = [
    "Candidate",
    "Classifier",
    "Evaluation",
    "Features",
    "Fold",
    "Observation",
    "Ranked",
    "evaluate",
    "features",
    "plan_features",
    "plan_rank",
    "rank",
    "read_candidate",
    "train",
]
