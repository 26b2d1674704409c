"""Give each command damaged copies of real files, under a cap on memory and time.

A file may be read or refused. It is a fault if it raises an error that skysift did not mean to, or
if the command hangs or crashes. Files that show faults are kept in --keep.
"""

import argparse
import csv
import random
import re
import resource
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from common import SKYSIFT, data_dir, measure, print_table

from skysift.core.batch import failures_path
from skysift.core.inputs import read_bytes, suffix_of

MEMORY_BYTES = 4 * 2**30
SECONDS_PER_RUN = 600
FILES_PER_RUN = 2000

PLANETS = ("planets", "search", "--judge", "fap", "--min-period", "200")
SPECTRA = ("rare", "find", "--no-fit")
ATLAS = ("atlas", "place")
PULSARS = ("pulsars", "rank")
FORMATS = {
    "rdb": (PLANETS, "rv/formats/9826_Butler99_AFOE.rdb"),
    "ipac": (PLANETS, "rv/formats/UID_0000522_RVC_001.tbl"),
    "csv": (PLANETS, "rv/formats/epic203771098.csv"),
    "columns": (PLANETS, "rv/formats/hip5364.vels"),
    "sdss": (SPECTRA, "rare/formats/spec-1678-53433-0425.fits"),
    "lamost": (SPECTRA, "stars/formats/lamost_dr10/*"),
    "wcs": (SPECTRA, "stars/formats/wcs_miles/*"),
    "bundle": (SPECTRA, "rare/wdms_real.npz"),
    "xp-csv": (ATLAS, "rare/formats/XP_CONTINUOUS_RAW.csv"),
    "xp-fits": (ATLAS, "rare/formats/XP_CONTINUOUS_RAW.fits"),
    "phcx": (PULSARS, "pulsars/candidates/htru_one_beam_phcx/*"),
    "pfd": (PULSARS, "pulsars/candidates/*/*.pfd"),
}
NUMBER = re.compile(rb"-?\d+\.?\d*")
ODD_NUMBERS = [b"0", b"-1", b"nan", b"inf", b"1e308", b"1e-308", b"99999999999", b""]
ODD_WORDS = [b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\xff\xff\xff\xff", bytes(4)]


def mutate(content, draw):
    """Damage a file in one to three places, half of them near its start, where headers are."""
    data = bytearray(content)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(max(min(len(data), draw.choice([4000, len(data)])), 1))
        kind = draw.randrange(6)
        if kind == 0:
            data[at : at + 1] = draw.randbytes(1)
        elif kind == 1:
            data[at : at + 4] = draw.choice(ODD_WORDS)
        elif kind == 2:
            del data[at : at + draw.choice([1, 80, len(data)])]
        elif kind == 3:
            data[at:at] = data[at : at + draw.choice([1, 80, 2880])]
        elif number := NUMBER.search(data, at):
            # Padding keeps the rest of a FITS header or a fixed-width line in its place.
            odd = draw.choice(ODD_NUMBERS).rjust(number.end() - number.start())
            start = max(number.end() - len(odd), 0) if kind == 4 else number.start()
            data[start : number.end()] = odd
    return data


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


def fuzz(command, original, seeds, keep):
    """Run a command on one mutant for each seed, and count the outcomes."""
    content, counts = read_bytes(original), Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder, output = Path(scratch, "mutants"), Path(scratch, "table.csv")
        folder.mkdir()
        (folder / f"intact{suffix_of(original)}").write_bytes(content)
        for seed in seeds:
            mutant = folder / f"{seed}{suffix_of(original)}"
            mutant.write_bytes(mutate(content, random.Random(seed)))
        line = [*SKYSIFT, *command, folder, "-o", output, "--jobs", "1", "--quiet"]
        ran = subprocess.run(
            line, capture_output=True, timeout=SECONDS_PER_RUN, preexec_fn=cap_memory, check=False
        )
        if not output.exists() or b"Traceback" in ran.stderr:
            print(f"{original.name}: status {ran.returncode}: {ran.stderr[-300:]}")
            return Counter(crashes=1)
        if ran.returncode:
            with failures_path(output).open(newline="") as file:
                causes = {row["path"]: row["cause"] for row in csv.DictReader(file)}
            for path, cause in causes.items():
                is_fault = cause.startswith(("unexpected", "out of memory"))
                counts["faults" if is_fault else "refused"] += 1
                if is_fault and keep:
                    print(
                        f"{shutil.copy(path, keep / f'{original.stem}-{Path(path).name}')}: {cause}"
                    )
    return counts


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("formats", nargs="*", default=FORMATS, help=f"any of {', '.join(FORMATS)}")
parser.add_argument("--mutations", type=int, default=1000)
parser.add_argument("--keep", type=Path)
options = parser.parse_args()

rows = []
with tempfile.TemporaryDirectory() as models:
    atlas = Path(models, "map.safetensors")
    measure(*SKYSIFT, "atlas", "train", data_dir() / "rare/xp_field.npz", "-o", atlas)
    for name in options.formats:
        command, pattern = FORMATS[name]
        command += ("--model", atlas) if command is ATLAS else ()
        original = min(data_dir().glob(pattern), key=lambda path: (path.stat().st_size, path))
        counts = Counter()
        for first in range(0, options.mutations, FILES_PER_RUN):
            seeds = range(first, min(first + FILES_PER_RUN, options.mutations))
            counts += fuzz(command, original, seeds, options.keep)
        outcomes = [counts[outcome] for outcome in ("refused", "faults", "crashes")]
        rows.append([name, " ".join(command[:2]), options.mutations, *outcomes])
print_table(["format", "command", "mutants", "refused", "faults", "crashes"], rows)
