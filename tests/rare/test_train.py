from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from skysift import InputError, rare
from skysift.learn.metrics import Ranking
from skysift.rare import training
from skysift.rare.examples import read_examples
from skysift.rare.kernel import train_kernel
from skysift.rare.rbf import centre_criterion, gaussians, train_rbf, width_criterion
from skysift.spectra import normalise, write_bundle
from skysift.spectra.xp_files import read_xp


def with_lithium(observe, seed):
    """M dwarfs, of which the first 24 have a deep line that the shipped model never saw."""
    rng = np.random.default_rng(seed)
    stars = observe(0, subtype=rng.uniform(0, 6, 150), count=150, seed=seed)
    has_line = np.arange(150) < 24
    line = 1 - 0.4 * has_line[:, None] * np.exp(-0.5 * ((stars.wavelength - 6710) / 15) ** 2)
    columns = {"label": np.where(has_line, "lithium", "plain")}
    return replace(stars, flux=(stars.flux * line).astype(np.float32), columns=columns)


def gaia(seed, count=300):
    rng = np.random.default_rng(seed)
    odd = np.arange(count) < count // 8
    shape = 1000 / (1 + np.arange(110) % 55) ** 2 * (1 + 0.1 * rng.normal(size=(count, 110)))
    shape[odd, 56] *= 1.6
    coefficients = shape * 10 ** rng.uniform(-2, 2, (count, 1))
    return {"coefficients": coefficients, "label": np.where(odd, "odd", "usual")}


def test_a_new_class_from_a_list_of_two_dozen(cli, observe, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_COPIES", 4000)
    write_bundle(tmp_path / "stars.npz", replace(with_lithium(observe, 0), columns={}))
    Table({"id": range(24), "class": ["Lithium"] * 24}).write(tmp_path / "labels.csv")
    model = tmp_path / "model.safetensors"
    options = ("--target", "lithium", "--labels", tmp_path / "labels.csv", "-o", model)
    ran = cli("rare", "train", tmp_path / "stars.npz", *options)
    assert ran.status == 0
    assert "unlabelled spectra stand for everything else" in ran.err
    scores = rare.evaluate(with_lithium(observe, 1), model=model, prevalence=0.16).scores
    assert scores["average_precision"] > 0.98
    assert scores["recall"] > 0.8  # Calibration on so few is cautious.
    assert scores["false_positive_rate"] < 0.02


def test_gaia_bundles_train_and_refuse_other_input(cli, observe, tmp_path):
    np.savez(tmp_path / "train.npz", **gaia(0))
    model = tmp_path / "model.safetensors"
    assert cli("rare", "train", tmp_path / "train.npz", "--target", "odd", "-o", model).status == 0
    fresh = gaia(1)
    assert rare.evaluate(fresh, model=model).scores["average_precision"] > 0.9

    fresh["coefficients"][0, :55] = np.nan
    with_errors = rare.find(fresh | {"errors": np.ones((300, 110))}, model=model).table
    np.testing.assert_array_equal(
        rare.find(fresh, model=model).table["log_odds"], with_errors["log_odds"]
    )
    assert with_errors["id"][with_errors["flag"] == "no_blue"].tolist() == [0]
    for other in (observe(), {"coefficients": np.ones((1, 106)), "release": "dr4"}):
        with pytest.raises(InputError, match="the model is for Gaia DR3"):
            rare.find(other, model=model)


def test_the_papers_method_survives_its_model_file(observe, tmp_path, monkeypatch):
    monkeypatch.setattr("skysift.rare.rbf.COMPONENTS", (3,))
    monkeypatch.setattr(training, "FOLDS", 2)
    kind = np.arange(150) % 3
    stars = observe(kind != 1, kind != 2, count=150, label=np.array(["wdms", "m", "wd"])[kind])
    model = rare.train(stars, method="rbf")
    model.save(tmp_path / "rbf.safetensors")
    found = rare.find(stars, model=tmp_path / "rbf.safetensors", prevalence=0.3)
    assert sorted(found.candidates["id"].astype(int)) == list(range(0, 150, 3))
    assert np.all(found.candidates["subtype"] == 3)


def test_a_model_of_normalised_spectra_does_not_flag_them(observe, tmp_path):
    stars = normalise(with_lithium(observe, 0))
    rare.train(stars, target="lithium", method="kernel").save(tmp_path / "model.safetensors")
    assert set(rare.find(stars, model=tmp_path / "model.safetensors").table["flag"]) == {""}


def test_the_criteria():
    assert centre_criterion(12_000, 2, 27, beta=1) == 30
    assert centre_criterion(12_000, 2, 27, beta=0.5) == 15
    points, centres = np.array([[-1.0], [1], [7], [13], [30]]), np.array([[0.0], [10], [30]])
    assert width_criterion(points, centres).tolist() == [5.5, 6.5, 10]


def test_gradient_descent_reaches_the_logistic_fit():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    points = rng.normal(size=(800, 3)).astype(np.float32)
    inside = np.linalg.norm(points, axis=1) + 0.3 * rng.normal(size=800) < 1.2
    network = train_rbf(points, inside, 3, units=6)
    plain = LogisticRegression(C=1e6, tol=1e-8, max_iter=2000).fit(
        network.activations(points), inside
    )
    expected = plain.decision_function(network.activations(points))
    np.testing.assert_allclose(network.judge(points)[0], expected, atol=0.15)


def test_kernel_scores_are_those_of_plain_ridge_regression(monkeypatch):
    monkeypatch.setattr("skysift.rare.kernel._PENALTIES", (1.0,))
    points = np.random.default_rng(0).normal(size=(100, 8)).astype(np.float32)
    truth, folds = points[:, 0] > 0.5, np.arange(100) % 5
    model, held_out = train_kernel(points, truth, folds, 0)
    similar, kept = gaussians(points, points, model.widths), folds != 0
    weights = np.linalg.solve(similar[kept][:, kept] + np.eye(80), truth[kept] - truth.mean())
    np.testing.assert_allclose(held_out[~kept], similar[~kept][:, kept] @ weights, atol=0.01)


def test_shuffled_labels_score_no_better_than_chance():
    data = gaia(0, 600)
    data["label"] = np.random.default_rng(1).permutation(data["label"])
    assert rare.train(data, target="odd").scores["auc"] < 0.6


def test_an_objects_spectra_share_a_fold(observe):
    objects = np.arange(60) // 2
    stars = observe(count=60, object_id=objects, label=np.where(objects < 5, "a", "b"))
    folds = read_examples(stars, "a", None, jobs=1, scheduler=None).folds(5, 0)
    np.testing.assert_array_equal(folds[::2], folds[1::2])
    assert sorted(folds[:10:2]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({}, {}, "no labels"),
        ({"label": ["a", "b"] * 5}, {}, "the labels are 'a', 'b'"),
        ({"label": ["wdms"] + ["b"] * 9}, {}, "at least 5"),
        ({}, {"method": "forest"}, "no method"),
    ],
)
def test_training_that_cannot_work_is_refused(observe, columns, options, cause):
    with pytest.raises(InputError, match=cause):
        rare.train(observe(count=10, **columns), **options)


def test_real_hot_subdwarf_binaries(data_dir):
    stars = read_xp(data_dir / "rare/xp_labelled.npz")
    stars = stars[np.char.startswith(stars.columns["label"], "hot_subdwarf")]
    held = stars.columns["is_test"]
    model = rare.train(stars[~held][::2], target="hot_subdwarf_binary")
    result = rare.evaluate(stars[held], model=model)
    assert Ranking.of(result.is_target, result.spectra["log_odds"]).average_precision > 0.8
