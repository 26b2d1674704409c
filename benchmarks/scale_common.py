"""A survey of any size for each job, made of links to real files."""

import argparse
import itertools
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from common import SKYSIFT, data_dir, measure


@dataclass(frozen=True)
class Job:
    """A command, the files that it is fed, and about how many take one second."""

    verb: str
    pattern: str
    files_per_second: float


JOBS = {
    "planets": Job("search", "rv/formats/UID_0000522_RVC_001.tbl", 20),
    "stars": Job("estimate", "stars/formats/sdss_spec_lite/*.fits", 1000),
    "rare": Job("find", "stars/formats/sdss_spec_lite/*.fits", 2500),
    "atlas": Job("place", "rare/xp_field.npz", 80),
    "pulsars": Job("rank", "pulsars/candidates/htru_one_beam_phcx/*.gz", 500),
}


@dataclass(frozen=True)
class Survey:
    """Inputs for one job in a temporary folder."""

    name: str
    folder: Path
    options: tuple

    @property
    def output(self):
        return self.folder / "table.csv"

    def files_for(self, seconds):
        return max(round(JOBS[self.name].files_per_second * seconds), 1)

    def command(self, files):
        """The command line that writes `output` from that many files."""
        inputs = self.folder / str(files)
        if not inputs.exists():
            originals = itertools.cycle(sorted(data_dir().glob(JOBS[self.name].pattern)))
            for number, original in zip(range(files), originals, strict=False):
                link = inputs / f"night {number // 1000}" / f"{number}-{original.name}"
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(original)
        return [*SKYSIFT, self.name, JOBS[self.name].verb, inputs, "-o", self.output, *self.options]

    def run(self, files, *options):
        """Run to the end, and return the cost and the table's bytes."""
        cost = measure(*self.command(files), *options)
        table = self.output.read_bytes()
        self.output.unlink()
        return cost, table


@contextmanager
def survey(name):
    """A job's survey, with its kernels already compiled."""
    with tempfile.TemporaryDirectory() as folder:
        options = ()
        if name == "atlas":
            options = ("--model", Path(folder, "map.safetensors"))
            measure(*SKYSIFT, "atlas", "train", data_dir() / JOBS[name].pattern, "-o", options[1])
        made = Survey(name, Path(folder), options)
        made.run(1)
        yield made


def parse_options(description, *, jobs, seconds):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", default=jobs, help=f"any of {', '.join(JOBS)}")
    parser.add_argument("--seconds", type=float, default=seconds, help="work in the largest run")
    return parser.parse_args()
