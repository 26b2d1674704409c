"""What every command prints and returns, seen through the toy job."""

import subprocess
import sys
import time

import pytest

import skysift
from skysift.core import progress


def test_summary_goes_to_stdout_and_notes_to_stderr(toy, folder, cli):
    (folder / "00.txt").write_text("doubtful")
    (folder / "[red]\x1b[2J.txt").write_text("1.5")
    ran = cli("toy", "score", folder)
    assert (ran.status, ran.err) == (0, "note: 00.txt: taken as zero\n")
    assert ran.out.splitlines()[-1].split() == ["[red]?[2J.txt", "3"]
    assert cli("toy", "score", folder, "--quiet").err == ""


def test_status_is_1_if_some_fail_and_2_if_all_do(toy, folder, cli, tmp_path):
    bad = folder / "01.txt"
    bad.write_text("nonsense")
    some = cli("toy", "score", folder, "-o", tmp_path / "some.csv", "-q")
    assert (some.status, some.err) == (1, f"failed: {bad}: not a number; write one\n")
    one = cli("toy", "score", bad, "-o", tmp_path / "none.csv")
    assert (one.status, one.err) == (2, f"error: {bad}: not a number; write one\n")
    both = cli("toy", "score", bad, folder / "missing")
    assert (both.status, both.err.count("failed: ")) == (2, 2)
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {folder.name, "some.csv", "some.csv.failures.csv"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "old.csv"], "--overwrite"),
        (["--report", "old.csv"], ".html"),
        (["-o", "new.xls"], ".parquet"),
        (["-o", "."], "is a folder"),
        (["--jobs", "0"], "--jobs"),
    ],
)
def test_bad_options_are_refused_before_any_work(
    toy, folder, cli, reads, monkeypatch, options, cause
):
    monkeypatch.chdir(folder)
    (folder / "old.csv").touch()
    ran = cli("toy", "score", "00.txt", *options)
    assert (ran.status, reads()) == (2, [])
    assert cause in ran.err


def test_a_run_stopped_during_its_report_continues(toy, folder, cli, reads, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    command = ("toy", "score", folder, "-o", tmp_path / "t.csv", "--report", tmp_path / "r.html")
    with monkeypatch.context() as patch:
        patch.setattr(toy, "make_report", interrupt)
        assert cli(*command).status == 130
    reads()
    assert (cli(*command).status, reads()) == (0, [])
    assert "11.txt" in (tmp_path / "t.csv").read_text()
    assert "11.txt" in (tmp_path / "r.html").read_text()


def test_ctrl_c_inside_a_finalizer_is_not_lost(toy, folder, cli, monkeypatch):
    class Interrupted:
        def __del__(self):
            raise KeyboardInterrupt

    def compute(*_):
        Interrupted()
        time.sleep(30)

    monkeypatch.setattr(toy, "compute", compute)
    assert cli("toy", "score", folder / "00.txt").status == 130


def test_long_work_shows_progress_only_when_asked(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    progress.Progress("Hidden", 4).advance()
    with progress.showing(), progress.Progress("Reading", 4000) as bar:
        bar.advance(1000)
        bar.advance(1000)
    assert capsys.readouterr().err == "Reading 1,000 of 4,000, 0:00:00 left\n"


def test_version(cli):
    assert cli("--version").out == f"skysift {skysift.__version__}\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "skysift", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "pulsars" in ran.stdout
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "astropy"}
