"""Sort spectra on a self-organising map, name its regions, and find the odd ones."""

from skysift.atlas.evaluation import Evaluation, evaluate
from skysift.atlas.explorer import Exploration, explore
from skysift.atlas.model import Atlas
from skysift.atlas.placements import Placements
from skysift.atlas.placing import place, plan_place
from skysift.atlas.som import SOM
from skysift.atlas.training import train

__all__ = [
    "SOM",
    "Atlas",
    "Evaluation",
    "Exploration",
    "Placements",
    "evaluate",
    "explore",
    "place",
    "plan_place",
    "train",
]
