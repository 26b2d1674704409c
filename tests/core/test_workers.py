"""Real processes: local pools, a Dask cluster on loopback, kills, Ctrl-C and a full disk."""

import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest
from astropy.table import Table

from skysift import InputError, SkysiftError, SkysiftWarning
from skysift.core import workers as workers_module
from skysift.core.errors import note
from skysift.core.files import resume_path
from skysift.core.workers import Workers

SCORES = list(range(0, 24, 2))
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(os.path.dirname(__file__))  # for the workers to find the toy job
        with LocalCluster(n_workers=1, threads_per_worker=2, **LOOPBACK) as cluster:
            yield cluster


def start(toy, *arguments, **options):
    command = [sys.executable, toy.__file__, "toy", "score", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("jobs", [1, None])
def test_small_work_stays_here_on_one_thread(jobs):
    from threadpoolctl import threadpool_info

    def look(_):
        return os.getpid(), max(pool["num_threads"] for pool in threadpool_info())

    with Workers(jobs) as workers:
        assert set(workers.map(look, range(3))) == {(os.getpid(), 1)}


def test_a_pool_keeps_order_passes_notes_and_serves_many_maps():
    def slow_first(number):
        time.sleep(0.3 * (number == 0))
        if number == 5:
            note("five")
        return number, os.getpid(), os.environ["OPENBLAS_NUM_THREADS"]

    with Workers(2) as workers:
        with pytest.warns(SkysiftWarning, match="five"):
            numbers, pids, threads = zip(*workers.map(slow_first, range(60)), strict=True)
        assert set(workers.map(lambda _: os.getpid(), range(9))) <= set(pids)
        with pytest.raises(ZeroDivisionError):
            list(workers.map(lambda number: 1 / number, [1, 0]))
    assert (numbers, set(threads)) == (tuple(range(60)), {"1"})
    assert len(set(pids) - {os.getpid()}) == 2
    assert not any(map(psutil.pid_exists, pids))


def test_work_moves_to_a_pool_once_it_is_worth_it(monkeypatch):
    monkeypatch.setattr(workers_module, "_POOL_COST_SECONDS", 0.01)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    with Workers() as workers:
        pids = list(workers.map(lambda _: time.sleep(0.02) or os.getpid(), range(6)))
    assert [pid == os.getpid() for pid in pids] == [True] * 2 + [False] * 4


def test_a_dying_worker_costs_only_the_file_that_kills_it(toy, folder):
    (folder / "00.txt").write_text("die once")
    (folder / "09.txt").write_text("die")
    with pytest.warns(SkysiftWarning):
        outcome = toy.plan(folder).run(jobs=2)
    assert outcome.table["score"].tolist() == [score for score in SCORES if score != 18]
    assert [str(failure) for failure in outcome.failures] == [
        f"{folder / '09.txt'}: its worker died each time, perhaps out of memory"
    ]


def test_dask_by_address_survives_a_killed_worker(toy, folder, cluster, tmp_path, monkeypatch):
    (folder / "00.txt").write_text("die once")
    monkeypatch.chdir(tmp_path)  # where the workers are not
    toy.plan(folder.name).run("out.csv", scheduler=cluster.scheduler_address)
    assert Table.read("out.csv")["score"].tolist() == SCORES
    assert (folder / ".00.txt.died").exists()


def test_dask_client_is_used_and_left_open(cluster):
    with cluster.get_client() as client:
        with Workers(scheduler=client) as workers:
            results = list(workers.map(lambda pair: (pair[0](pair[1]), os.getpid()), [(abs, -3)]))
        assert results == [(3, client.submit(os.getpid).result())]


def test_workers_with_another_version_are_refused(cluster, monkeypatch):
    monkeypatch.setattr("skysift.__version__", "0.0.0")
    with (
        Workers(scheduler=cluster.scheduler_address) as workers,
        pytest.raises(SkysiftError, match=r"need skysift 0\.0\.0"),
    ):
        list(workers.map(abs, [1]))


def test_a_scheduler_that_is_gone_is_named(monkeypatch):
    from distributed import LocalCluster

    with LocalCluster(n_workers=0, **LOOPBACK) as gone:
        address = gone.scheduler_address
    monkeypatch.setattr("skysift.core.pools._CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="no Dask scheduler"), Workers(None, address) as workers:
        list(workers.map(abs, [1]))


@pytest.mark.parametrize("how", ["kill", "pre-empt", "ctrl-c"])
def test_a_stopped_run_leaves_no_process_and_continues(toy, folder, tmp_path, reads, cli, how):
    for number in range(12, 60):
        (folder / f"{number}.txt").write_text(str(number))
    output = tmp_path / "out.csv"
    # A shell's background jobs ignore Ctrl-C, and the command would inherit that from pytest.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    run = start(toy, folder, "-o", output, "-j", 2, "--pause", 0.3, start_new_session=True)
    signal.signal(signal.SIGINT, inherited)
    wait_for(lambda: resume_path(output).exists() and resume_path(output).stat().st_size)
    children = psutil.Process(run.pid).children(recursive=True)
    if how == "ctrl-c":
        os.killpg(run.pid, signal.SIGINT)
    else:
        run.send_signal(signal.SIGKILL if how == "kill" else signal.SIGTERM)
    _, said = run.communicate(timeout=30)
    wait_for(lambda: all(map(has_ended, children)))
    assert not output.exists()
    if how != "kill":
        assert run.returncode == 130
        assert said.splitlines()[-1] == "Stopped. The same command continues from here."
        assert "Traceback" not in said
    reads()
    assert cli("toy", "score", folder, "-o", output, "-j", 1).status == 0
    assert len(reads()) < 60
    assert Table.read(output)["score"].tolist() == list(range(0, 120, 2))


def test_a_full_disk_costs_no_finished_work(toy, folder, tmp_path, reads, cli):
    def allow_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    output = tmp_path / "out.csv"
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = start(toy, folder, "-o", output, "-j", 1, preexec_fn=allow_little_room, env=environment)
    assert "make room and run the same command again" in run.communicate()[1]
    assert (run.returncode, output.exists()) == (2, False)
    reads()
    assert cli("toy", "score", folder, "-o", output).status == 0
    assert "00.txt" not in reads()
    assert Table.read(output)["score"].tolist() == SCORES
