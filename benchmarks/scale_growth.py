"""CPU and memory of each job at ten times the inputs, and the cost of one more input."""

from common import SKYSIFT, measure, print_table
from scale_common import JOBS, parse_options, survey

options = parse_options(__doc__, jobs=list(JOBS), seconds=10)
rows = []
for name in options.jobs:
    with survey(name) as job:
        few = job.files_for(options.seconds / 10)
        one, small, large = (job.run(files, "--jobs", 1)[0] for files in (1, few, 10 * few))
    rows.append(
        [
            f"{name} {JOBS[name].verb}",
            one.cpu,
            f"{few:,} → {10 * few:,}",
            f"{small.cpu:.1f} → {large.cpu:.1f}",
            large.cpu / small.cpu,
            f"{small.megabytes:.0f} → {large.megabytes:.0f}",
            large.megabytes / small.megabytes,
            1000 * (large.cpu - small.cpu) / (9 * few),
        ]
    )
headings = ["command", "one file (CPU s)", "files", "CPU (s)", "ratio", "memory (MB)", "ratio"]
print_table([*headings, "each further file (CPU ms)"], rows)

astropy = min(measure(SKYSIFT[0], "-c", "import astropy.table").cpu for _ in range(3))
helping = min(measure(*SKYSIFT, "--help").cpu for _ in range(3))
print_table(["start-up", "CPU (s)"], [["import astropy.table", astropy], ["--help", helping]])
