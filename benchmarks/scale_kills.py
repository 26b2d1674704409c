"""Kill a run 20 times at random moments, then one of its workers, and compare the tables."""

import random
import subprocess
import time

import psutil
from common import print_table
from scale_common import parse_options, survey

from skysift.core.files import resume_path

KILLS = 20


def start(job, files, cores):
    command = [*map(str, job.command(files)), "--jobs", str(cores), "--quiet"]
    return psutil.Popen(command, stderr=subprocess.DEVNULL)


def kill_at_random(job, files, expected, start_up, work):
    """Rerun one command until 20 kills have landed. Return how many tables came, and matched."""
    draw = random.Random(0)
    kills = tables = same = 0
    while kills < KILLS or not job.output.exists():
        run = start(job, files, 1)
        # CPU time stands for the moment, so that a busy machine spreads the kills just as well.
        moment = draw.uniform(start_up / 2, start_up + work / 2) if kills < KILLS else float("inf")
        while run.poll() is None and sum(run.cpu_times()[:2]) < moment:
            time.sleep(0.005)
        if run.poll() is None:
            run.kill()
            kills += 1
        elif run.returncode:
            raise SystemExit(f"a resumed run exited with {run.returncode}")
        run.wait()
        if job.output.exists():
            tables += 1
            same += job.output.read_bytes() == expected
            if kills < KILLS:
                job.output.unlink()
    job.output.unlink()
    return f"{same} of {tables}"


def kill_a_worker(job, files, expected):
    run = start(job, files, 2)
    journal = resume_path(job.output)
    while run.poll() is None and not (journal.exists() and journal.stat().st_size):
        time.sleep(0.005)
    max(run.children(), key=lambda child: child.memory_info().rss).kill()
    return "yes" if run.wait() == 0 and job.output.read_bytes() == expected else "NO"


options = parse_options(__doc__, jobs=["pulsars"], seconds=4)
rows = []
for name in options.jobs:
    with survey(name) as job:
        files = job.files_for(options.seconds)
        start_up = job.run(1, "--jobs", 1)[0].cpu
        whole, expected = job.run(files, "--jobs", 1)
        killed = kill_at_random(job, files, expected, start_up, whole.cpu - start_up)
        rows.append([name, files, killed, kill_a_worker(job, files, expected)])
print_table(["job", "files", f"identical tables over {KILLS} kills", "after a killed worker"], rows)
