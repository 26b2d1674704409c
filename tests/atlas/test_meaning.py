"""Labels, outlier scores and invariances, through the Python interface."""

import numpy as np
import pytest
from astropy.table import Table
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score
from threadpoolctl import threadpool_limits

from skysift import atlas
from skysift.atlas.census import Census
from skysift.atlas.grid import Grid
from skysift.core.errors import InputError, SkysiftWarning
from skysift.spectra.xp import XpSpectra
from skysift.spectra.xp_calibration import calibrate


def without(bundle, *names):
    return {key: values for key, values in bundle.items() if key not in names}


def rows(bundle, chosen):
    return {key: values[chosen] for key, values in bundle.items()}


def test_evaluate_agrees_with_place(labelled_map, simulate):
    unseen = simulate(300, seed=1)
    unseen["label"][:30] = "star"
    placed, found = atlas.place(unseen, labelled_map), atlas.evaluate(unseen, labelled_map).best
    assert np.mean(placed.label[30:] == unseen["label"][30:]) > 0.97
    expected = confusion_matrix(unseen["label"], placed.label)
    np.testing.assert_array_equal(found.named_confusion()[2], expected)
    assert found.balanced_accuracy == pytest.approx(
        balanced_accuracy_score(unseen["label"], placed.label)
    )
    assert found.quantisation_error == pytest.approx(placed.quantisation_error)
    assert found.topographic_error == pytest.approx(placed.topographic_error)


def test_rare_classes_win_units_and_unlabelled_regions_stay_unnamed():
    votes = np.zeros((12, 2), int)
    votes[:4] = [[300, 0], [300, 0], [20, 5], [0, 5]]
    members = np.where(votes.any(axis=1), votes.sum(axis=1), 100)
    winner, purity = Census(members, votes, np.zeros((12, 1))).elect(Grid(1, 12))
    assert winner[:4].tolist() == [0, 0, 1, 1]
    assert set(winner[5:]) == {-1}
    np.testing.assert_allclose(purity[:5], [1, 1, 0.2, 1, np.nan])


@pytest.mark.parametrize("errors", [True, False])
def test_bright_oddities_outrank_faint_ordinary_sources(simulate, errors):
    seen, unseen = simulate(1000), simulate(1000, seed=1)
    brightness = np.linalg.norm(unseen["coefficients"], axis=1)
    odd = np.argsort(-brightness)[:10]
    unseen["coefficients"][odd, 20:24] += 0.01 * brightness[odd, None]
    dropped = ["label"] if errors else ["label", "errors"]
    placed = atlas.place(without(unseen, *dropped), atlas.train(without(seen, *dropped)))
    is_odd = np.isin(np.arange(1000), odd)
    assert roc_auc_score(is_odd, placed.outlier_score) > 0.99
    assert np.mean(placed.flag[~is_odd] != "") < 0.03
    faint = brightness < np.quantile(brightness, 0.1)
    assert 0.8 < np.median(placed.outlier_score[faint]) < 1.3


def test_an_oddity_among_the_training_sources_is_still_odd(simulate):
    bundle = without(simulate(600), "label")
    bundle["coefficients"][:3] = 1000 * np.cos(np.arange(110))
    strangest = atlas.place(bundle, atlas.train(bundle)).strangest(3)
    assert set(strangest.id) == set(bundle["id"][:3])


@pytest.mark.parametrize("errors", [True, False])
def test_brightness_changes_no_answer(labelled_map, simulate, errors):
    bundle = without(simulate(200, seed=1), *([] if errors else ["errors"]))
    factor = 10 ** np.random.default_rng(0).uniform(-18, 12, (200, 1))
    scaled = {
        key: values * factor if values.ndim == 2 else values for key, values in bundle.items()
    }
    first, second = atlas.place(bundle, labelled_map), atlas.place(scaled, labelled_map)
    np.testing.assert_array_equal(first.unit, second.unit)
    np.testing.assert_allclose(first.outlier_score, second.outlier_score, rtol=1e-3)


def test_errors_never_decide_a_label(labelled_map, simulate):
    bundle = simulate(600)
    blind = atlas.train(without(bundle, "errors"), size=8)
    np.testing.assert_array_equal(blind.chart.weights, labelled_map.chart.weights)
    np.testing.assert_array_equal(blind.unit_label, labelled_map.unit_label)


def test_the_order_of_the_rows_changes_no_map(labelled_map, simulate):
    shuffled = rows(simulate(600), np.random.default_rng(0).permutation(600))
    assert atlas.train(shuffled, size=8).to_file().hash == labelled_map.to_file().hash


def test_a_source_without_bp_is_placed_by_its_rp(labelled_map, simulate):
    bundle = simulate(200, seed=1)
    bundle["coefficients"][:, :55] = np.nan
    bundle["coefficients"][0] = np.nan
    with pytest.warns(SkysiftWarning, match="1 of 200 sources have no data"):
        table = atlas.place(bundle, labelled_map).to_table()
    assert table["flag"].tolist() == ["no data"] + ["partial"] * 199
    assert table["row"].mask.tolist() == [True] + [False] * 199
    assert np.mean(table["label"][1:] == bundle["label"][1:]) > 0.95


@pytest.mark.parametrize("name", ["pca-5", "flux", "fourier", "wavelet-a1", "regions"])
@pytest.mark.parametrize("band", ["both", "bp"])
def test_each_representation_survives_its_file(simulate, tmp_path, name, band):
    unseen = simulate(100, seed=1)
    trained = atlas.train(simulate(150), size=(5, 6), representation=name, band=band)
    trained.save(tmp_path / "map.safetensors")
    before, after = (atlas.place(unseen, m) for m in (trained, tmp_path / "map.safetensors"))
    np.testing.assert_array_equal(before.outlier_score, after.outlier_score)
    assert np.mean(after.label == unseen["label"]) > 0.8


def test_a_map_refuses_other_data(plain_map, simulate):
    coefficients = simulate(5)["coefficients"]
    for other, named in [
        ({"coefficients": coefficients[:, 4:], "release": "dr4"}, "DR4 continuous"),
        (calibrate(XpSpectra.from_arrays(coefficients)), "DR3 sampled"),
        ((np.linspace(4000, 9000, 110), coefficients), "spectra by wavelength"),
        (coefficients, "rows of features"),
    ]:
        with pytest.raises(InputError, match=f"DR3 BP/RP coefficients, but these are .*{named}"):
            atlas.place(other, plain_map)


def test_a_table_of_features_with_gaps_and_any_units(simulate):
    random = np.random.default_rng(0)
    kind = random.integers(2, size=400)
    table = Table(random.normal(size=(400, 4)) + 4 * kind[:, None], names=list("abcd"))
    table["a"] *= 1e9
    table["b"][::7] = np.nan
    table["a_err"], table["ra"], table["remark"] = 1e7, random.uniform(0, 360, 400), "none"
    table["Name"], table["Class"] = [f"s{row}" for row in range(400)], kind
    trained = atlas.train(table[:300])
    assert trained.chart.domain.names == ("a", "b", "c", "d")
    placed = atlas.place(table["Name", "d", "c", "b", "a"][300:], trained)
    assert placed.id[0] == "s300"
    assert np.mean(placed.label == kind[300:].astype(str)) >= 0.98
    with pytest.raises(InputError, match="lacks 1 of the map's 4 features, such as 'c'"):
        atlas.place(table["a", "b", "d"], trained)


def test_real_classes_and_real_outliers(data_dir):
    labelled, field = (dict(np.load(data_dir / f"rare/xp_{n}.npz")) for n in ("labelled", "field"))
    blind = without(labelled, "errors")
    trained = atlas.train(rows(blind, ~blind["is_test"]))
    assert atlas.evaluate(rows(blind, blind["is_test"]), trained).best.balanced_accuracy > 0.85

    of_field = atlas.train(rows(field, ~field["is_test"]))
    emitting = rows(labelled, np.isin(labelled["label"], ["planetary_nebula", "symbiotic"]))
    scores = atlas.place([rows(field, field["is_test"]), emitting], of_field).outlier_score
    assert roc_auc_score(np.arange(len(scores)) >= field["is_test"].sum(), scores) > 0.985


def test_optical_spectra_of_two_surveys_share_a_map(data_dir):
    bundle = dict(np.load(data_dir / "rare/lamost_real.npz"))
    trained = atlas.train([bundle, data_dir / "rare/star_templates.npz"], supervised=False)
    placed = atlas.place(data_dir / "rare/sdss_real.npz", trained)
    sdss = np.load(data_dir / "rare/sdss_real.npz")
    clear = (sdss["snr"] > 5) & np.isin(sdss["label"], ["m_star", "other_star"])
    quasars = (sdss["snr"] > 5) & (sdss["label"] == "quasar")
    assert np.median(placed.outlier_score[quasars]) > np.median(placed.outlier_score[clear])


def test_an_archive_table_brings_its_own_labels(simulate):
    bundle = simulate(100)
    blue, red = np.hsplit(bundle["coefficients"], 2)
    names = ["source_id", "bp_coefficients", "rp_coefficients", "label"]
    table = Table([bundle["id"], blue, red, bundle["label"]], names=names)
    assert atlas.train(table, supervised=False).votes.sum() == 100


def test_a_table_with_a_row_per_wavelength_holds_many_sources(simulate):
    bundle = without(simulate(100), "label")
    trained = atlas.train(bundle, representation="flux")
    sampled = calibrate(XpSpectra.from_arrays(bundle["coefficients"][:3], id=bundle["id"][:3]))
    table = Table({"source_id": np.repeat(sampled.id, 343), "flux": sampled.values.ravel()})
    table["wavelength"] = np.tile(np.arange(336.0, 1021, 2), 3)
    placed = atlas.place(table, trained)
    assert placed.id.tolist() == bundle["id"][:3].tolist()
    np.testing.assert_array_equal(placed.unit, atlas.place(bundle, trained).unit[:3])


def test_positions_and_running_numbers_are_no_features():
    others = ["l", "b", "ecl_lon", "GLAT", "_RAJ2000", "random_index", "recno", "ref_epoch"]
    values = np.random.default_rng(0).normal(size=(60, 10))
    catalogue = Table(values, names=["bp_rp", "parallax", *others])
    assert atlas.train(catalogue).chart.domain.names == ("bp_rp", "parallax")
    assert atlas.train(Table(values[:, :2], names=["B", "L"])).chart.domain.names == ("b", "l")


def test_labels_in_memory_match_designations(simulate, plain_map):
    bundle = simulate(100)
    bundle["id"] = np.char.add("Gaia DR3 ", bundle["id"].astype(str))
    labels = {"id": bundle["id"], "label": bundle.pop("label")}
    for given in (labels, Table(labels).to_pandas()):
        assert atlas.train(bundle, labels=given, supervised=False).votes.sum() == 100
    with pytest.raises(InputError, match="matched by id"):
        atlas.train(bundle, labels=labels["label"])
    with pytest.raises(InputError, match="trained without labels"):
        atlas.evaluate(bundle, plain_map, labels=labels)


def test_the_number_of_threads_changes_no_map(simulate):
    hashes = set()
    for threads in (1, 2):
        with threadpool_limits(threads):
            hashes.add(atlas.train(simulate(600), size=8).to_file().hash)
    assert len(hashes) == 1
