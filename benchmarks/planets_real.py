"""The planet search on real stars: the California Legacy Survey, the sample files, and the Sun.

The survey's scorer and the peer are the scripts in the `tools` folder beside SKYSIFT_DATA.
"""

import argparse
import csv
import json
import sys
import tempfile
from pathlib import Path

from common import SKYSIFT, data_dir, measure, print_table

from skysift import planets

# file: how many of its listed planets, from the inside, are looked for; and how many must be found
WANTED = {
    "51Peg.rv": (1, 1),
    "HD69830_2006.dat": (3, 3),
    "164922_fixed.txt": (4, 4),
    "vst80606.csv": (1, 1),
    "GJ581_1_3.6M.vels": (3, 3),
    "55 Cnc_HIRES_Pub-2017.rdb": (5, 5),
    "HD40307_1_3.6M.vels": (3, 3),
    "HD10180.kms.rv": (6, 5),
    "GJ551_HARPS_TERRA.dat": (2, 1),
}


def legacy_survey(with_peer):
    survey, tools = data_dir() / "rv" / "survey", data_dir().parent / "tools"
    scorer = (sys.executable, tools / "score_planets.py")
    with tempfile.TemporaryDirectory() as folder:
        velocities, signals = Path(folder, "velocities.csv"), Path(folder, "signals.csv")
        measure(*scorer, "export", survey, velocities)
        search = (
            *SKYSIFT,
            "planets",
            "search",
            velocities,
            "-o",
            signals,
            "--overwrite",
            "--jobs",
            1,
        )
        commands = {
            "skysift": search,
            "skysift --min-period 1.2": (*search, "--min-period", 1.2),
            "skysift --min-period 1.2 --judge fap": (
                *search,
                "--min-period",
                1.2,
                "--judge",
                "fap",
            ),
        }
        if with_peer:
            commands["kepmodel"] = (
                sys.executable,
                tools / "kepmodel_search.py",
                velocities,
                signals,
            )
        measure(*SKYSIFT, "planets", "search", data_dir() / "rv" / "formats" / "164922_fixed.txt")
        for name, command in commands.items():
            cost = measure(*command)
            score = json.loads(measure(*scorer, "score", survey, signals).stdout)
            yield (
                name,
                f"{score['found']} of {score['wanted']}",
                score["false"],
                cost.cpu,
                cost.megabytes,
            )


def sample_files():
    folder = data_dir() / "rv" / "formats"
    with (folder / "expected.csv").open() as file:
        listed = {row["file"]: row["known_periods"].split() for row in csv.DictReader(file)}
    for name, (inner, needed) in WANTED.items():
        signals = planets.search(folder / name).signals
        found = [s.period for s in signals if s.verdict in {"planet", "candidate"}]
        periods = sorted(map(float, listed[name]))[:inner]
        missed = [
            p
            for p in periods
            if not any(abs(f / p - 1) < (0.05 if p > 1000 else 0.01) for f in found)
        ]
        yield name, len(periods) - len(missed), needed, " ".join(f"{p:g}" for p in missed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peer", action="store_true", help="leave out kepmodel's five minutes")
    with_peer = not parser.parse_args().no_peer
    print_table(["search", "found", "false", "CPU (s)", "memory (MB)"], legacy_survey(with_peer))
    print_table(["file", "found", "target", "missed (d)"], sample_files())
    sun = planets.search(data_dir() / "rv" / "sun" / "harpsn_daily.csv").signals
    print_table(
        ["the Sun's signals (d)", "p_planet", "verdict"],
        [(s.period, s.p_planet, s.verdict) for s in sun],
    )


if __name__ == "__main__":
    main()
