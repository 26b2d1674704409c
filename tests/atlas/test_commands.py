import gzip

import numpy as np
import pytest
from astropy.table import Table

from skysift import atlas
from skysift.atlas import passes, reading, training
from skysift.learn import checkpoint


@pytest.fixture
def folder(tmp_path, monkeypatch, simulate, labelled_map):
    monkeypatch.chdir(tmp_path)
    np.savez("seen.npz", **simulate(300))
    labelled_map.save("map.safetensors")
    return tmp_path


def test_train_place_and_evaluate(cli, folder, simulate):
    unseen = simulate(100, seed=1)
    np.savez("unseen.npz", **unseen)
    options = ["--size", "5x7", "--topology", "hexagonal", "--report", "map.html"]
    trained = cli("atlas", "train", "seen.npz", "-o", "own.safetensors", *options)
    assert (trained.status, "5 × 7, hexagonal" in trained.out) == (0, True)

    model = ["unseen.npz", "--model", "own.safetensors"]
    assert cli("atlas", "place", *model, "-o", "a.ecsv", "--report", "a.html").status == 0
    table = Table.read("a.ecsv")
    assert table.colnames[:6] == ["id", "row", "col", "distance", "outlier_score", "label"]
    assert table["id"].tolist() == unseen["id"].tolist()
    assert (table["row"].max(), table["col"].max()) == (4, 6)
    assert np.mean(table["label"] == unseen["label"]) > 0.95

    strangest = table["id"][table["outlier_score"].argmax()]
    assert str(strangest) in cli("atlas", "place", *model).out.splitlines()[3]
    evaluated = cli("atlas", "evaluate", *model, "--report", "b.html")
    assert "true class" in evaluated.out
    assert f"{table['distance'].mean():.3f}" in evaluated.out
    assert all("data:image/png" in (folder / f"{n}.html").read_text() for n in ("map", "a", "b"))


def test_evaluate_compares_representations(cli, folder):
    assert cli("atlas", "evaluate", "seen.npz", "-o", "compared.csv", "--jobs", "1").status == 0
    table = Table.read("compared.csv")
    expected = {"coefficients", "flux", "pca-25", "fourier", "wavelet-a1", "regions"}
    assert expected <= set(table["representation"])
    assert table["balanced_accuracy"][0] == table["balanced_accuracy"].max() > 0.9


def test_labels_come_from_a_table_as_people_save_it(cli, folder, simulate):
    bundle = simulate(300)
    lines = [
        f"Gaia DR3 {i};{name.upper()}"
        for i, name in zip(bundle["id"], bundle["label"], strict=True)
    ]
    text = "\r\n".join(["\ufeffSource_ID;Class", *lines[:200], "Gaia DR3 1;STAR"])
    (folder / "labels.csv").write_text(text, encoding="utf-8")
    result = cli("atlas", "train", "seen.npz", "--labels", "labels.csv", "-o", "own.safetensors")
    assert "1 of 201 labels match no source" in result.err
    assert "100 of 300 sources have no label" in result.err
    assert atlas.Atlas.load("own.safetensors").classes == ("GALAXY", "QUASAR", "STAR")


def test_every_archive_format_lands_on_one_unit_and_bad_files_are_listed(cli, folder, data_dir):
    formats = data_dir / "rare/formats"
    plain = (formats / "XP_CONTINUOUS_RAW.ecsv").read_bytes()
    (folder / "bulk.csv.gz").write_bytes(gzip.compress(plain))
    (folder / "cut.csv.gz").write_bytes(gzip.compress(plain)[:9000])
    inputs = [formats, "bulk.csv.gz", "cut.csv.gz", "absent.fits"]
    result = cli("atlas", "place", *inputs, "--model", "map.safetensors", "-o", "a.csv")
    assert result.status == 1
    table, failures = Table.read("a.csv"), Table.read("a.csv.failures.csv")
    proxima = table[table["id"] == 5853498713190525696]
    assert (len(proxima), len(set(proxima["row", "col"].iterrows()))) == (8, 1)
    assert len(failures) == 3 + 4 + 2  # sampled, optical, and the two bad files
    assert not any("unexpected" in cause for cause in failures["cause"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train seen.npz -o new --size 30", "too few sources (300)"),
        ("train seen.npz -o new --size 100000", "at most 200 a side"),
        ("train seen.npz -o new --size big", "write 30, or 20x30"),
        ("train seen.npz -o new --representation wavelets", "unknown representation"),
        ("train seen.npz -o new --labels others.csv", "no label matches a source"),
        ("train seen.npz -o new --labels spelt.csv", "'Star' and 'star' look alike"),
        ("train mixed.csv -o new", "2 cells of 'b' are no numbers, such as '(4)'"),
        ("train empty.npz -o new", "NaN throughout"),
        ("train absent.npz -o new", "absent.npz"),
        ("train seen.npz -o map.safetensors", "--overwrite"),
        ("place seen.npz --model seen.npz", "not a skysift model"),
        ("explore seen.npz --model map.safetensors -o new.png", "end its name in .html"),
    ],
)
def test_bad_requests_get_one_line(cli, folder, arguments, message):
    np.savez("empty.npz", coefficients=np.full((200, 110), np.nan))
    (folder / "others.csv").write_text("id,label\n1,star\n2,galaxy\n")
    (folder / "spelt.csv").write_text(
        "id,label\n5853498713190525697,star\n5853498713190525698,Star"
    )
    (folder / "mixed.csv").write_text("a,b\n1,2\n3,(4)\n5,6\n7,(8)\n")
    result = cli("atlas", *arguments.split(), "--quiet")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert not list(folder.glob("new*"))


class TestMoreThanFitsInMemory:
    @pytest.fixture(autouse=True)
    def survey(self, folder, simulate, monkeypatch):
        monkeypatch.setattr(training, "SAMPLE_ROWS", 300)
        monkeypatch.setattr(reading, "CHUNK_ROWS", 400)
        (folder / "survey").mkdir()
        np.savez("survey/a.npz", **simulate(900, seed=1))
        np.savez_compressed("survey/b.npz", **simulate(900, seed=2))

    def test_every_source_counts(self, simulate):
        trained, unseen = atlas.train("survey", size=6, jobs=1), simulate(200, seed=3)
        assert trained.members.sum() == trained.votes.sum() == 1800
        np.testing.assert_array_equal(atlas.place("survey", trained).counts, trained.members)
        assert np.mean(atlas.place(unseen, trained).label == unseen["label"]) > 0.97

    def test_a_cluster_gives_the_same_map(self):
        from distributed import Client

        alone = atlas.train("survey", size=6, jobs=1)
        options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, **options) as client:
            shared = atlas.train("survey", size=6, scheduler=client.scheduler.address)
        assert shared.to_file().hash == alone.to_file().hash

    @pytest.mark.parametrize("stop_at", [2, 5, 10])
    def test_training_resumes(self, monkeypatch, stop_at):
        monkeypatch.setattr(checkpoint, "SAVE_SECONDS", 0)
        process, chunks, limit = passes._process, [], None

        def counted(work, chunk):
            if len(chunks) == limit:
                raise KeyboardInterrupt
            chunks.append(chunk.index)
            return process(work, chunk)

        def train(**options):
            chunks.clear()
            return atlas.train("survey", size=6, supervised=False, jobs=1, **options)

        monkeypatch.setattr(passes, "_process", counted)
        whole, total = train(), len(chunks)
        limit = stop_at
        with pytest.raises(KeyboardInterrupt):
            train(checkpoints="saved")
        limit = None
        assert train(checkpoints="saved").to_file().hash == whole.to_file().hash
        assert len(chunks) == total - stop_at
