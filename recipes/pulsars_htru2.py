"""Rebuild pulsars-htru2, the model for tables of Lyon's 8 features as HTRU 2 defines them.

python recipes/pulsars_htru2.py
"""

import os
from dataclasses import replace
from pathlib import Path

from skysift import pulsars
from skysift.learn.modelfile import SHIPPED

if __name__ == "__main__":
    model = pulsars.train(Path(os.environ["SKYSIFT_DATA"], "pulsars/tables/htru2_lyon8.csv.gz"))
    model = replace(model, trained_on={**model.trained_on, "source": "HTRU 2 (Lyon et al. 2016)"})
    model.save(SHIPPED / "pulsars-htru2.safetensors", overwrite=True)
    print(model.trained_on, model.scores, sep="\n")
