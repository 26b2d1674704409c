import numpy as np
import pytest
from astropy.table import Table

from skysift import InputError, SkysiftWarning, pulsars
from skysift.core.tables import read_table
from skysift.pulsars.definitions import LYON
from skysift.pulsars.models import gmo_snn
from skysift.pulsars.models.encoding import Encoder
from skysift.pulsars.models.splits import assign_folds


@pytest.fixture(scope="module")
def model(feature_table):
    return pulsars.train(feature_table(3000), max_false_rate=0.02)


def test_the_default_is_calibrated_and_keeps_its_false_rate(model, feature_table):
    result = pulsars.evaluate(feature_table(12_000, seed=1), model=model)
    assert result.metrics["average_precision"] > 0.95
    assert result.metrics["false_positive_rate"] == pytest.approx(0.02, abs=0.008)
    doubtful = (result.probability > 0.1) & (result.probability < 0.9)
    claimed, found = result.probability[doubtful].mean(), result.is_pulsar[doubtful].mean()
    assert claimed == pytest.approx(found, abs=0.06)


def test_a_saved_model_scores_the_same(model, feature_table, tmp_path):
    model.save(tmp_path / "m.safetensors")
    table = feature_table(seed=2)
    before, after = (pulsars.rank(table, model=m) for m in (model, tmp_path / "m.safetensors"))
    assert before.probability.tolist() == after.probability.tolist()
    assert before.table["selected"].tolist() == after.table["selected"].tolist()


def test_a_model_refuses_other_definitions(model, feature_table, survey):
    with pytest.raises(InputError, match=r"presto .* trained on htru2"):
        pulsars.rank(survey / "pulsar_0.pfd", model=model)
    with pytest.raises(InputError, match=r"medlat .* trained on htru2"):
        pulsars.rank(feature_table(), model=model, definitions="medlat")
    with pytest.raises(InputError, match="not tables"):
        pulsars.rank(feature_table(), model=pulsars.Classifier.load())
    assert len(pulsars.rank(survey / "beam 2/pulsar_1.phcx", model=model)) == 1


def test_gmo_snn_from_the_command_line(cli, feature_table, tmp_path):
    feature_table(900).write(tmp_path / "train.csv")
    feature_table(3000, seed=1).write(tmp_path / "test.csv")
    model = tmp_path / "m.safetensors"
    options = ["--method", "gmo-snn", "--epochs", 8, "--min-recall", 0.9]
    assert cli("pulsars", "train", tmp_path / "train.csv", "-o", model, *options).status == 0
    trained = pulsars.Classifier.load(model)
    assert "prof_mean" in trained.features
    assert len(trained.features) < 8
    assert trained.network.activation == "selu"
    assert [w.shape[2] for w in trained.network.weights] == [128, 76, 45, 27, 16, 10, 6, 3, 1]

    output, page = tmp_path / "metrics.csv", tmp_path / "metrics.html"
    cli(
        "pulsars",
        "evaluate",
        tmp_path / "test.csv",
        "--model",
        model,
        "-o",
        output,
        "--report",
        page,
    )
    (metrics,) = read_table(output)
    assert (metrics["candidates"], metrics["pulsars"]) == (3000, 500)
    assert metrics["recall"] == pytest.approx(0.9, abs=0.1)
    assert metrics["average_precision"] > 0.9
    assert metrics["recall_fpr01"] < metrics["recall_fpr1"]
    assert "g_mean" in page.read_text()


def test_smote_never_sees_the_held_out_rows(feature_table, monkeypatch):
    seen = []

    def spy(inputs, is_pulsar, seed):
        seen.append(int(is_pulsar.sum()))
        raise InterruptedError

    monkeypatch.setattr(gmo_snn, "oversample", spy)
    with pytest.raises(InterruptedError):
        pulsars.train(feature_table(240)["prof_mean", "prof_skew", "label"], method="gmo-snn")
    assert seen == [30]


def test_folds_keep_observations_whole_and_share_out_the_pulsars():
    random = np.random.default_rng(0)
    is_pulsar, observations = random.random(2000) < 0.05, random.integers(300, size=2000)
    fold = assign_folds(is_pulsar, observations.astype(str), 5, seed=0)
    assert all(len(set(fold[observations == each])) == 1 for each in observations)
    assert np.ptp(np.bincount(fold[is_pulsar])) <= 3
    assert set(assign_folds(is_pulsar, np.full(2000, "one"), 5, seed=0)[is_pulsar]) == set(range(5))


def test_one_wild_value_does_not_flatten_a_feature():
    values = np.random.default_rng(0).normal(size=(4000, 1))
    values[0] = 1e9
    inputs = Encoder.fit(values, np.arange(4000) % 2 == 0)(values)
    assert inputs[1:].std() == pytest.approx(1, abs=0.05)


def test_a_few_labels_do_not_lift_the_noise(survey):
    names = [path.name for path in survey.rglob("*.*") if "noise" not in path.name]
    labels = Table({"id": names, "label": [int("pulsar" in name) for name in names]})
    ranked = pulsars.rank(survey, model=pulsars.train(survey, labels=labels))
    noise = np.char.find(ranked.id, "noise") >= 0
    assert np.median(ranked.probability[noise]) < 0.02
    assert ranked.probability[:4].min() > 0.95


def test_a_labelled_pulsar_that_cannot_be_read_is_a_miss(survey, tmp_path):
    (tmp_path / "cut.pfd").write_bytes(b"")
    files = [survey / "pulsar_0.pfd", survey / "noise_8.pfd", tmp_path / "cut.pfd"]
    labels = Table({"id": [file.name for file in files], "label": [1, 0, 1]})
    with pytest.warns(SkysiftWarning, match="empty"):
        metrics = pulsars.evaluate(files, labels=labels).metrics
    assert (metrics["recall"], metrics["precision"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "forest"}, "ensemble or gmo-snn"),
        ({"max_false_rate": 0.01, "min_recall": 0.9}, "both"),
        ({"min_recall": 95}, "fraction"),
        ({"epochs": 3}, "gmo-snn"),
        ({"definitions": "parkes"}, "choose from"),
    ],
)
def test_bad_settings_are_refused(feature_table, options, cause):
    with pytest.raises(InputError, match=cause):
        pulsars.train(feature_table(), **options)


def test_missing_labels_are_refused(feature_table, survey):
    with pytest.raises(InputError, match="--labels"):
        pulsars.train(survey)
    with pytest.raises(InputError, match="no row has a label"):
        pulsars.train(feature_table()[LYON])
    with pytest.raises(InputError, match="at least 3 of each"):
        pulsars.train(feature_table(12))
