"""Train the shipped judges of the thesis's stars: `cnn`, `neural`, or by default both."""

import sys

from skysift import planets
from skysift.core.progress import showing
from skysift.learn.modelfile import SHIPPED

SEED = 1

if __name__ == "__main__":
    for name in sys.argv[1:] or ["cnn", "neural"]:
        with showing():
            judge = planets.train(preset="thesis", judge=name, seed=SEED, jobs=1)
        judge.save(SHIPPED / f"planets-thesis-{name}.safetensors", overwrite=True)
        print(name, judge.scores)
