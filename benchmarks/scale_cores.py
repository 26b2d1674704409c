"""Two cores against one, locally and on Dask. This measures wall time: use an idle machine."""

import logging

from common import print_table
from distributed import LocalCluster
from scale_common import parse_options, survey


def two_workers():
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )


def main():
    options = parse_options(__doc__, jobs=["pulsars"], seconds=60)
    rows = []
    for name in options.jobs:
        with survey(name) as job:
            files = job.files_for(options.seconds)
            one, table = job.run(files, "--jobs", 1)
            two, local_table = job.run(files, "--jobs", 2)
            with two_workers() as cluster:
                dask, dask_table = job.run(files, "--scheduler", cluster.scheduler_address)
        same = "yes" if table == local_table == dask_table else "NO"
        rows.append([name, files, one.wall, one.wall / two.wall, one.wall / dask.wall, same])
    headings = ["job", "files", "one core (s)", "two cores: speed-up", "Dask: speed-up"]
    print_table([*headings, "same table"], rows)


if __name__ == "__main__":
    main()
