"""What the benchmarks share: the data folder, clocks, and a Markdown table of results."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SKYSIFT = (sys.executable, "-m", "skysift")


def data_dir():
    """Return the folder of real data, named by SKYSIFT_DATA."""
    if not os.environ.get("SKYSIFT_DATA"):
        sys.exit("Set SKYSIFT_DATA to the folder of real data.")
    return Path(os.environ["SKYSIFT_DATA"]).resolve()


def cpu_seconds(function, *, repeats=3, warm_up=True, at_least=0.05):
    """Return the CPU seconds of one call on one thread: the best of some timed runs.

    A run repeats a quick function until `at_least` seconds have passed.
    """
    from threadpoolctl import threadpool_limits

    if warm_up:
        function()
    best = float("inf")
    with threadpool_limits(1):
        for _ in range(repeats):
            start, calls = time.process_time(), 0
            while not calls or time.process_time() - start < at_least:
                function()
                calls += 1
            best = min(best, (time.process_time() - start) / calls)
    return best


@dataclass(frozen=True)
class Cost:
    """What a process and its children took. `megabytes` is the peak of the largest of them."""

    cpu: float
    wall: float
    megabytes: float
    stdout: str


# A child's peak memory starts from its parent's, so a small process stands between them.
_MEASURE = """
import os, sys
_, status, used = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
with open(sys.argv[1], "w") as file:
    print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(*command, statuses=(0,)):
    """Run a command, such as `*SKYSIFT, "stars", "estimate", path`, and return its cost."""
    with tempfile.NamedTemporaryFile("r") as record:
        start = time.perf_counter()
        arguments = [sys.executable, "-S", "-c", _MEASURE, record.name, *map(str, command)]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        wall = time.perf_counter() - start
        if done.returncode not in statuses:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stderr}")
        cpu, peak = map(float, record.read().split())
    return Cost(cpu, wall, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout)


def print_table(headings, rows):
    """Print rows as a Markdown table, with floats to three significant digits."""

    def text(cell):
        if isinstance(cell, float):
            return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
        return f"{cell:,}" if isinstance(cell, int) else str(cell)

    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(map(text, row)) + " |", flush=True)
    print()
