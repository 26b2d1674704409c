"""Rebuild pulsars-folds, the model for candidate files from any telescope.

    python recipes/pulsars_folds.py

It learns from simulated folds and the real HTRU 2 profiles. The real candidate files are its test,
so the profiles of their observations are left out. About five minutes of CPU.
"""

import argparse
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from skysift.core.progress import showing
from skysift.core.tables import read_table, strings
from skysift.core.workers import Workers
from skysift.learn.modelfile import SHIPPED
from skysift.learn.training import Schedule
from skysift.pulsars.definitions import FOLDS
from skysift.pulsars.evidence import EVIDENCE
from skysift.pulsars.models.decisions import calibrated
from skysift.pulsars.models.encoding import Encoder
from skysift.pulsars.models.ensemble import refine, untrained
from skysift.pulsars.rows import FeatureRows
from skysift.pulsars.simulate import RealProfiles, simulate_evidence

PER_SEED = 1000


def real_profiles(data):
    profiles = read_table(data / "tables/htru2_profiles.csv.gz")
    # A Parkes file's name starts with the time of its observation.
    tested = [name[:19] for name in strings(read_table(data / "candidates/index.csv")["name"])]
    profiles = profiles[~np.isin(strings(profiles["obs"]), tested)]
    values = np.column_stack([profiles[f"b{number:03}"] for number in range(128)]).astype(float)
    return RealProfiles.from_profiles(values, np.asarray(profiles["label"])), len(profiles)


def simulate(count, real, jobs):
    with Workers(jobs) as workers:
        work = partial(simulate_evidence, count=PER_SEED, real=real)
        parts = list(workers.map(work, range(count // PER_SEED), label="Simulating"))
    values, kinds = map(np.concatenate, zip(*parts, strict=True))
    blank = np.full(len(kinds), "")
    return FeatureRows(blank, EVIDENCE, values, FOLDS, {}, 1.0 * (kinds == "pulsar"), blank), kinds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=SHIPPED / "pulsars-folds.safetensors")
    parser.add_argument("--count", type=int, default=150_000)
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()

    real, borrowed = real_profiles(Path(os.environ["SKYSIFT_DATA"], "pulsars"))
    rows, kinds = simulate(options.count, real, options.jobs)
    start = untrained(rows, Encoder.fit(rows.values, rows.labels == 1), width=96, seed=0)
    schedule = Schedule(epochs=20, batch_size=256, learning_rate=0.003, weight_decay=0.3)
    model, held_out = refine(start, rows, schedule, seed=0)
    model = calibrated(model, rows.labels, held_out)
    source = f"simulated folds, with {borrowed} HTRU 2 profiles (Lyon et al. 2016)"
    replace(model, trained_on={**model.trained_on, "source": source}).save(
        options.output, overwrite=True
    )
    print(source, model.trained_on, model.scores, sep="\n")
    selected = model.calibration.probability(held_out) >= model.threshold
    for kind in np.unique(kinds):
        print(f"{kind}: {selected[kinds == kind].mean():.1%} selected")


if __name__ == "__main__":
    with showing():
        main()
