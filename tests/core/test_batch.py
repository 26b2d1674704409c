import dataclasses
import tracemalloc

import numpy as np
import pytest
from astropy.table import Table

from skysift import InputError, SkysiftError, SkysiftWarning
from skysift.core import batch as batch_module
from skysift.core import rows as rows_module
from skysift.core.batch import Batch, failures_path
from skysift.core.files import resume_path
from skysift.core.inputs import Source


def stopped_after(batch, chunks, output):
    """Run a batch as far as a Ctrl-C that comes after some chunks."""
    remaining = iter(range(chunks))

    def compute(items):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        return batch.compute(items)

    with pytest.raises(KeyboardInterrupt):
        dataclasses.replace(batch, compute=compute).run(output, jobs=1)
    assert not output.exists()


def test_memory_and_file_give_the_same_table(toy, folder, tmp_path):
    batch = toy.plan(
        folder,
        rank_by="score",
        tally=lambda table: {"sum": table["score"].sum()},
        relate=lambda table: Table({"share": table["score"] / table["score"].sum()}),
        relate_on=["score"],
    )
    held, streamed = batch.run(), batch.run(tmp_path / "new/out.ecsv")
    written = Table.read(tmp_path / "new/out.ecsv")
    for table in (held.table, streamed.table, written):
        assert table["score"].tolist() == list(range(22, -1, -2))
        assert table["share"].tolist() == [score / 132 for score in range(22, -1, -2)]
        assert table.meta["settings"] == {"factor": 2.0}
    assert held.totals == streamed.totals == {"sum": 132}
    assert (len(held.results), len(streamed.results)) == (4, 0)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["out.ecsv"]


def test_a_bad_input_fails_alone(toy, folder, tmp_path):
    (folder / "01.txt").write_text("nonsense")
    (folder / "04.txt").write_text("-4")
    output = tmp_path / "out.csv"
    with pytest.warns(SkysiftWarning):
        outcome = toy.plan([folder, tmp_path / "gone.txt"]).run(output)
    assert outcome.rows == 10
    assert [tuple(row) for row in Table.read(failures_path(output))] == [
        ("01.txt", str(folder / "01.txt"), "not a number; write one"),
        ("04.txt", str(folder / "04.txt"), "negative; take its modulus"),
        ("gone.txt", str(tmp_path / "gone.txt"), "No such file or directory"),
    ]
    toy.plan(folder / "00.txt").run(output, overwrite=True)
    assert not failures_path(output).exists()


def test_collect_warns_of_failures_and_raises_if_all_fail(toy, folder):
    (folder / "01.txt").write_text("nonsense")
    with pytest.warns(SkysiftWarning, match="01.txt: not a number"):
        assert sum(map(len, toy.plan(folder).collect().results)) == 11
    with pytest.raises(InputError, match=r"^\S.*01.txt: not a number; write one$"):
        toy.plan(folder / "01.txt").collect()


def test_pieces_before_a_fault_in_splitting_are_kept():
    def split(source):
        yield from (source.piece(row, name=f"row {row}") for row in range(3))
        raise InputError("cut short; fetch it again")

    batch = Batch(command="x", sources=[Source("big")], split=split, compute=list, chunk_size=2)
    with pytest.warns(SkysiftWarning, match="big: cut short"):
        assert batch.collect().results == [[0, 1], [2]]


def test_resume_redoes_only_what_is_unfinished_or_changed(toy, folder, tmp_path, reads):
    output = tmp_path / "out.csv"
    (folder / "00.txt").write_text("doubtful")
    with pytest.warns(SkysiftWarning):
        stopped_after(toy.plan(folder), 3, output)
    (folder / "04.txt").write_text("9")
    reads()
    with pytest.warns(SkysiftWarning, match="00.txt: taken as zero"):
        outcome = toy.plan(folder).run(output, jobs=1)
    assert reads() == [f"{number:02}.txt" for number in (3, 4, 5, 9, 10, 11)]
    assert outcome.table["score"].tolist() == [0, 2, 4, 6, 18, *range(10, 24, 2)]
    assert not resume_path(output).exists()


@pytest.mark.parametrize(
    ("options", "kept", "files_read"),
    [
        ({}, [0, 6, 12, 18], 12),
        ({"kept_rows": 4}, [0, 6], 9),
        ({"kept_rows": 4, "rank_by": "score"}, [12, 18], 6),
    ],
)
def test_a_report_gets_the_results_behind_the_top_rows(
    toy, folder, tmp_path, reads, options, kept, files_read
):
    batch = toy.plan(folder, **options)
    stopped_after(batch, 3, tmp_path / "out.csv")
    reads()
    outcome = batch.run(tmp_path / "out.csv", keep=True, jobs=1)
    assert [result["score"][0] for result in outcome.results] == kept
    assert len(reads()) == files_read


def test_a_run_in_which_all_fails_spares_earlier_work(toy, folder, tmp_path, reads):
    stopped_after(toy.plan(folder), 3, tmp_path / "out.csv")
    with pytest.raises(InputError):
        toy.plan(tmp_path / "mistyped").run(tmp_path / "out.csv")
    reads()
    toy.plan(folder).run(tmp_path / "out.csv", jobs=1)
    assert len(reads()) == 3


def test_other_settings_reuse_nothing(toy, folder, tmp_path):
    stopped_after(toy.plan(folder), 3, tmp_path / "out.csv")
    outcome = toy.plan(folder, factor=3.0).run(tmp_path / "out.csv")
    assert outcome.table["score"].tolist() == list(range(0, 36, 3))


def test_a_journal_cut_or_damaged_anywhere_gives_the_same_table(toy, folder, tmp_path):
    output = tmp_path / "out.csv"
    stopped_after(toy.plan(folder), 3, output)
    journal = resume_path(output).read_bytes()
    random = np.random.default_rng(0)
    for place in random.integers(len(journal), size=20):
        for damaged in (journal[:place], journal[:place] + b"\xff" + journal[place + 1 :]):
            resume_path(output).write_bytes(damaged)
            outcome = toy.plan(folder).run(output, overwrite=True, jobs=1)
            assert outcome.table["score"].tolist() == list(range(0, 24, 2))


def test_an_input_is_never_the_output(toy, tmp_path):
    (tmp_path / "a.csv").write_text("1")
    with pytest.raises(InputError, match="one of the inputs"):
        toy.plan(tmp_path / "a.csv").run(tmp_path / "a.csv", overwrite=True)


def test_two_runs_cannot_share_an_output(toy, folder, tmp_path):
    options = {"overwrite": False, "keep": False, "jobs": 1, "scheduler": None}
    with (
        toy.plan(folder).running(tmp_path / "out.csv", **options),
        pytest.raises(SkysiftError, match="another run"),
    ):
        toy.plan(folder).run(tmp_path / "out.csv")
    assert len(Table.read(tmp_path / "out.csv")) == 12


def test_memory_does_not_grow_with_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(rows_module, "_BLOCK_BYTES", 2**17)
    monkeypatch.setattr(rows_module, "_RUN_BYTES", 2**20)
    monkeypatch.setattr(batch_module, "HEAD_ROWS", 10)

    def peak(chunks):
        batch = Batch(
            command="x",
            sources=[Source(str(seed), data=seed) for seed in range(chunks)],
            compute=lambda seeds: Table({"x": np.random.default_rng(seeds).random(20_000)}),
            rank_by="x",
        )
        tracemalloc.start()
        outcome = batch.run(tmp_path / "out.fits", overwrite=True, jobs=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (outcome.rows, len(outcome.table)) == (20_000 * chunks, 10)
        return most

    peak(1)  # imports
    assert peak(150) < 1.3 * peak(15)
