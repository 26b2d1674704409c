"""The five jobs behave alike: the same options, statuses, failures and tables."""

import gzip
import importlib
import shutil
import sys
from dataclasses import dataclass

import pytest
import typer
from astropy.table import Table

import skysift
from skysift.cli.main import main
from skysift.core.writers import write_table

VERBS = {
    "planets": "search",
    "stars": "estimate",
    "rare": "find",
    "atlas": "place",
    "pulsars": "rank",
}
SAMPLES = {
    "planets": "rv/formats/UID_0000522_RVC_001.tbl",
    "stars": "rare/formats/spec-1678-53433-0425.fits",
    "rare": "rare/formats/spec-1678-53433-0425.fits",
    "atlas": "rare/formats/XP_CONTINUOUS_RAW.csv",
    "pulsars": "pulsars/candidates/htru1_phcx/HTRU_1_PHCX_Candidate_1.phcx",
}
EVERYWHERE = {"--output", "--overwrite", "--quiet", "--jobs", "--scheduler"}


@dataclass(frozen=True)
class Job:
    name: str
    verb: str
    sample: object
    model: object

    def command(self, *arguments):
        return [self.name, self.verb, *arguments, *(["--model", self.model] if self.model else [])]


@pytest.fixture(scope="module", params=VERBS)
def job(request, data_dir, tmp_path_factory):
    name, model = request.param, None
    if name == "atlas":
        model = tmp_path_factory.mktemp("atlas") / "map.safetensors"
        field = data_dir / "rare/xp_field.npz"
        assert main(["atlas", "train", str(field), "-o", str(model), "--size", "5", "-q"]) == 0
    return Job(name, VERBS[name], data_dir / SAMPLES[name], model)


@pytest.mark.parametrize("name", VERBS)
def test_commands_share_their_options_and_have_functions(name):
    commands = typer.main.get_command(importlib.import_module(f"skysift.cli.{name}").app).commands
    assert {VERBS[name], "train", "evaluate"} <= set(commands)
    for verb, command in commands.items():
        options = {option for parameter in command.params for option in parameter.opts}
        assert options >= EVERYWHERE, verb
        assert verb != "train" or "--seed" in options
        assert verb != VERBS[name] or {"--model", "--report"} <= options
        assert callable(getattr(getattr(skysift, name), verb))


def test_a_messy_folder_gives_the_good_results_and_lists_the_rest(job, cli, tmp_path):
    folder, suffix = tmp_path / "my survey", job.sample.suffix
    (folder / "night 2").mkdir(parents=True)
    shutil.copy(job.sample, folder / f"a{suffix}")
    (folder / f"night 2/b{suffix}.gz").write_bytes(gzip.compress(job.sample.read_bytes()))
    (folder / "README.txt").write_text("About these files")
    bad = {
        f"cut{suffix}.gz": gzip.compress(job.sample.read_bytes())[:200],
        f"empty{suffix}": b"",
        f"page{suffix}": b"<!DOCTYPE html><html><body>404 Not Found</body></html>",
    }
    for name, content in bad.items():
        (folder / name).write_bytes(content)

    ran = cli(*job.command(folder, "-o", tmp_path / "out.ecsv"))
    assert (ran.status, ran.err.count("failed: ")) == (1, len(bad))
    assert list(Table.read(tmp_path / "out.ecsv.failures.csv")["id"]) == list(bad)
    assert cli(*job.command(job.sample, "-o", tmp_path / "one.ecsv")).status == 0
    table, one = Table.read(tmp_path / "out.ecsv"), Table.read(tmp_path / "one.ecsv")
    assert len(table) == 2 * len(one)
    assert table.meta["command"] == f"{job.name} {job.verb}"
    assert any("model" in setting for setting in table.meta["settings"])


def test_python_gives_the_command_s_table(job, cli, tmp_path):
    assert cli(*job.command(job.sample, "-o", tmp_path / "out.ecsv")).status == 0
    result = getattr(getattr(skysift, job.name), job.verb)(job.sample, model=job.model)
    write_table(result.to_table(), tmp_path / "python.ecsv")
    command, python = (Table.read(tmp_path / name) for name in ("out.ecsv", "python.ecsv"))
    assert python.pformat() == command.pformat()
    assert not result.failures


@pytest.mark.parametrize("kind", ["csv", "fits", "parquet", "vot"])
def test_every_format_holds_the_whole_table(job, cli, tmp_path, kind):
    paths = [tmp_path / "out.ecsv", tmp_path / f"out.{kind}"]
    assert [cli(*job.command(job.sample, "-o", path)).status for path in paths] == [0, 0]
    expected, found = map(Table.read, paths)
    assert (found.colnames, len(found)) == (expected.colnames, len(expected))


def test_nothing_usable_is_one_line_and_status_2(job, cli, tmp_path):
    missing = tmp_path / f"missing{job.sample.suffix}"
    for culprit, command in [
        (missing, job.command(missing)),
        (tmp_path, job.command(tmp_path)),
        (job.sample, [job.name, job.verb, job.sample, "--model", job.sample]),
    ]:
        ran = cli(*command)
        assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
        assert ran.err.startswith(f"error: {culprit}: ")


def test_the_guard_against_the_network_works(network_attempts):
    # Only the event that a look-up would raise: no socket is opened.
    with pytest.raises(OSError, match="must not use the network"):
        sys.audit("socket.getaddrinfo", "archive.invalid", 443, 0, 0, 0)
    assert network_attempts.pop() == "archive.invalid"
