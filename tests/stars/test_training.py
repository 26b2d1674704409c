from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from skysift import InputError, SkysiftWarning, stars
from skysift.learn.modelfile import load_model
from skysift.spectra import write_bundle
from skysift.stars import routed
from skysift.stars.model import StarModel

GUESSING_THE_MEAN = np.array([625, 0.75, 0.45])


def errors(spectra, model):
    return np.abs(stars.evaluate(spectra, model=model, jobs=1).residuals).mean(axis=0)


def test_new_stars_are_recovered_with_errors_that_hold_the_truth(toy, training):
    spectra = toy(600, seed=2)
    evaluation = stars.evaluate(spectra, model=training.model, jobs=1)
    assert np.all(np.abs(evaluation.residuals).mean(axis=0) < GUESSING_THE_MEAN / 15)
    for measures in evaluation.summary().values():
        assert 0.6 < measures["within_1_sigma"] < 0.77
    assert np.std(evaluation.estimates.velocity - spectra.columns["rv"]) < 5
    assert np.mean(evaluation.estimates.flag != "") < 0.03


def test_errors_grow_with_noise_that_training_never_saw(toy, training):
    good, poor = (
        stars.evaluate(toy(400, seed=3, snr=snr), model=training.model, jobs=1) for snr in (60, 15)
    )
    assert np.all(np.median(poor.estimates.errors / good.estimates.errors, axis=0) > 2)
    assert 0.55 < poor.summary()["teff"]["within_1_sigma"] < 0.82


def test_the_wrong_label_is_doubted(training):
    doubts = training.validation.doubts()
    assert list(doubts["id", "label"][0]) == ["star-7", "teff"]
    assert doubts["given"][0] - doubts["estimate"][0] == pytest.approx(1500, abs=150)
    assert len(doubts) < 3


def test_stars_beyond_the_training_range_are_flagged(toy, training):
    found = stars.estimate(toy(40, seed=4, teff=(7800, 8200)), model=training.model, jobs=1)
    assert np.all(found.flag != "")
    assert np.all(found.errors[:, 0] > 500)


def test_a_saved_model_gives_the_same_answers(toy, training, tmp_path):
    training.save(tmp_path / "toy.safetensors")
    spectra = toy(5, seed=5)
    saved, held = (
        stars.estimate(spectra, model=m) for m in (tmp_path / "toy.safetensors", training.model)
    )
    np.testing.assert_array_equal(saved.values, held.values)


def test_fine_tuning_learns_a_new_scale_from_a_table_of_labels(toy, training, cli, tmp_path):
    spectra = toy(130, seed=6)
    table = Table({"ID": spectra.id, **{n: spectra.columns[n] for n in ("teff", "logg", "feh")}})
    table["feh"] += 0.3
    table["ID"][:2] = ["typo-1", "typo-2"]
    table.write(tmp_path / "labels.csv")
    write_bundle(tmp_path / "survey.npz", replace(spectra, columns={}))
    training.save(tmp_path / "base.safetensors")
    ran = cli(
        *("stars", "train", tmp_path / "survey.npz", "--labels", tmp_path / "labels.csv"),
        *("--model", tmp_path / "base.safetensors", "-o", tmp_path / "tuned.safetensors"),
        *("--effort", 0.02, "--report", tmp_path / "training.png"),
    )
    assert ran.status == 0
    assert "2 of 130 rows match no spectrum" in ran.err
    assert "2 of 130 spectra lack a label" in ran.err
    assert "Errors on stars kept out" in ran.out
    assert load_model(tmp_path / "tuned.safetensors", job="stars").trained_on["fine_tuned"]
    summary = stars.evaluate(toy(100, seed=7), model=tmp_path / "tuned.safetensors").summary()
    assert summary["feh"]["mean_error"] == pytest.approx(0.3, abs=0.04)
    assert summary["teff"]["mae"] < 50


def test_the_stacked_autoencoder_has_the_papers_shape_and_uses_unlabelled_spectra(toy):
    spectra = toy(400, seed=8)
    spectra.columns["teff"][300:] = np.nan
    with pytest.warns(SkysiftWarning, match="100 of 400 spectra lack a label, and join only"):
        model = stars.train(spectra, method="sae", effort=0.1, jobs=1).model
    networks = StarModel.from_file(model).method.networks
    assert networks.activation == "sigmoid"
    assert [weight.shape[::2] for weight in networks.weights] == [(3, n) for n in (500, 100, 50, 1)]
    assert np.all(errors(toy(100, seed=9), model) < GUESSING_THE_MEAN / 3)


def test_routing_picks_the_best_representation_for_each_range_and_label(toy, monkeypatch):
    monkeypatch.setattr(routed, "SNR_EDGES", (8.0, 30.0, 100.0))
    monkeypatch.setattr(routed, "representation_names", lambda *_, **__: ["wavelet-d1", "pca"])
    training = stars.train(toy(300, seed=10, snr=200), method="routed", effort=0.1, jobs=1)
    choices = training.choices
    assert list(choices["snr"]) == ["< 30"] * 3 + [">= 30"] * 3
    assert [name[:3] for name in choices["winner"]] == ["pca"] * 6
    assert np.all(choices["pca"] < choices["wavelet-d1"])
    for snr in (15, 80):
        assert np.all(errors(toy(100, seed=11, snr=snr), training.model) < GUESSING_THE_MEAN / 3)


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (20, {}, "only 20 spectra have teff, logg and feh, and training needs 50"),
        (60, {"method": "cannon"}, "no method 'cannon'"),
        (60, {"effort": 0}, "must be above 0"),
        (60, {"model": "optical", "method": "sae"}, "uses the method ensemble, not sae"),
        (60, {"model": "rvs"}, "also estimates alpha_fe"),
    ],
)
def test_training_that_cannot_work_is_refused(toy, count, options, message):
    with pytest.raises(InputError, match=message):
        stars.train(toy(count, seed=12), jobs=1, **options)


@pytest.mark.parametrize(
    ("given", "model", "why"),
    [(10, None, "nine in ten need it"), (20, "optical", "the model to fine-tune lacks it")],
)
def test_alpha_labels_that_go_unused_are_counted_aloud(toy, given, model, why):
    spectra = toy(20, seed=13)  # too few, so that it stops before training
    spectra.columns["alpha_fe"] = np.where(np.arange(20) < given, 0.1, np.nan)
    with (
        pytest.warns(SkysiftWarning, match=f"given for {given} of 20 spectra, is not used: {why}"),
        pytest.raises(InputError, match="training needs 50"),
    ):
        stars.train(spectra, model=model, jobs=1)
