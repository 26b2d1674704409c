"""A small job with every part that a real one has, and files that make it misbehave on request."""

import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

from astropy.table import Table

from skysift.cli import common
from skysift.core import report
from skysift.core.batch import Batch
from skysift.core.errors import InputError, note
from skysift.core.inputs import find_sources, read_bytes


def read(source):
    word = read_bytes(source.path).decode().strip()
    if log := os.environ.get("TOY_LOG"):
        with Path(log).open("a") as file:
            print(source.id, file=file)
    marker = source.path.with_name(f".{source.path.name}.died")
    if word == "die" or (word == "die once" and not marker.exists()):
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    if word == "nonsense":
        raise InputError(f"{source.path}: not a number; write one")
    if word == "doubtful":
        note(f"{source.id}: taken as zero")
    return source.id, float(word) if word[-1].isdigit() else 0.0


def compute(factor, pause, items):
    time.sleep(pause)
    names, values = zip(*items, strict=True)
    if min(values) < 0:
        raise InputError("negative; take its modulus")
    return Table({"id": names, "score": [value * factor for value in values]})


def plan(inputs, *, factor=2.0, pause=0.0, **options):
    return Batch(
        command="toy score",
        sources=find_sources(inputs, {".txt"}),
        read=read,
        compute=partial(compute, factor, pause),
        chunk_size=3,
        settings={"factor": factor},
        **options,
    )


app = common.make_app("A toy.")


@app.command()
def score(
    inputs: common.Inputs,
    output: common.Output = None,
    report_path: common.ReportPath = None,
    jobs: common.Jobs = None,
    overwrite: common.Overwrite = False,
    quiet: common.Quiet = False,
    pause: float = 0.0,
):
    with common.Command(
        output=output, report=report_path, jobs=jobs, overwrite=overwrite, quiet=quiet
    ) as command:
        outcome = command.run(plan(inputs, pause=pause))
        command.show(outcome.table)
        command.save_report(lambda: make_report(outcome.table))


def make_report(table):
    return report.Report("Toy", [report.table(table)])


def install(setitem, set_attribute):
    """Make `skysift toy score` a command."""
    from skysift.cli import main

    set_attribute(main, "_COMMANDS", {"toy": "A toy."})
    setitem(sys.modules, "skysift.cli.toy", sys.modules[__name__])


if __name__ == "__main__":
    from skysift.cli.main import main

    install(dict.__setitem__, setattr)
    sys.exit(main())
