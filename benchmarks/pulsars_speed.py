"""The speed of scoring rows, of reading files, of start-up, and of training gmo-snn."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
from common import SKYSIFT, cpu_seconds, data_dir, measure, print_table

from skysift import pulsars
from skysift.core.tables import read_table
from skysift.pulsars.read.tables import feature_rows

DATA = data_dir() / "pulsars"
HTRU2 = DATA / "tables/htru2_lyon8.csv.gz"
PHCX = sorted(DATA.glob("candidates/htru*/*.phcx.gz"))
PFD = sorted(DATA.glob("candidates/lotaas_pfd/*Cand_1.pfd"))


def score_rows():
    rows = feature_rows(read_table(HTRU2))
    values = np.tile(rows.values, (14, 1))
    trees = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1).fit(rows.values, rows.labels).booster_
    model = pulsars.Classifier.load(shipped="htru2")
    scorers = {
        "LightGBM, default settings": lambda: trees.predict(values, num_threads=1),
        "`Classifier.probability`": lambda: model.probability(values),
        "`pulsars.rank`, with its checks and sorted table": lambda: pulsars.rank(values, jobs=1),
    }
    rates = {name: len(values) / cpu_seconds(score) for name, score in scorers.items()}
    peer = next(iter(rates.values()))
    print_table(
        ["scoring 200,000 rows", "rows per CPU second", "against LightGBM"],
        [(name, rate, rate / peer) for name, rate in rates.items()],
    )


def read_files():
    def milliseconds(command, files):
        return 1000 * cpu_seconds(lambda: command(files, jobs=1)) / len(files)

    whole = [file for file in PFD if file.stat().st_size > 100_000]
    print_table(
        ["ms of CPU for each file", "`features`", "`rank`"],
        [
            (name, milliseconds(pulsars.features, files), milliseconds(pulsars.rank, files))
            for name, files in {"Parkes .phcx.gz": PHCX, "LOFAR .pfd": whole}.items()
        ],
    )


def commands(folder, few):
    for count in (few, 10 * few):
        (folder / str(count)).mkdir()
        for n in range(count):
            shutil.copy(PHCX[n % len(PHCX)], folder / f"{count}/{n}.phcx.gz")
    small, large = folder / str(few), folder / str(10 * few)
    written = ("-o", folder / "out.csv", "--overwrite")
    model = ("-o", folder / "model.safetensors", "--overwrite")
    lines = {
        "`rank`, one file": ("rank", PHCX[0]),
        "`features`, one file": ("features", PHCX[0]),
        f"`rank`, {few:,} files": ("rank", small, *written, "--jobs", 1),
        f"`rank`, {10 * few:,} files": ("rank", large, *written, "--jobs", 1),
        f"`rank --report`, {few:,} files": ("rank", small, "--report", folder / "page.html"),
        "`train` on HTRU 2": ("train", HTRU2, *model),
        "`train --method gmo-snn` on HTRU 2": ("train", HTRU2, *model, "--method", "gmo-snn"),
    }
    costs = {"`import astropy.table`": measure(sys.executable, "-c", "import astropy.table")}
    costs |= {name: measure(*SKYSIFT, "pulsars", *line) for name, line in lines.items()}
    print_table(
        ["command", "CPU seconds", "elapsed seconds", "MB"],
        [(name, cost.cpu, cost.wall, cost.megabytes) for name, cost in costs.items()],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=500, help="rank this many, and ten times more")
    options = parser.parse_args()
    score_rows()
    read_files()
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch), options.files)
