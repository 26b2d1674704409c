"""Train the shipped judge of `planets search`. It needs no data, only `planets_calendars.py`."""

import tempfile
from pathlib import Path

from skysift import planets
from skysift.core.progress import showing
from skysift.learn.modelfile import SHIPPED

SEED = 1

if __name__ == "__main__":
    with showing():
        judge = planets.train(
            seed=SEED, checkpoints=Path(tempfile.gettempdir(), "skysift-planets-survey")
        )
    judge.save(SHIPPED / "planets-survey.safetensors", overwrite=True)
    print(judge.scores)
