import numpy as np
import pytest
from astropy import units
from astropy.table import Table

from skysift import InputError, SkysiftWarning
from skysift.spectra import Spectra, log_grid
from skysift.spectra.inputs import CHUNK_SPECTRA, as_spectra, load_spectra
from skysift.spectra.labels import with_labels

GRID = log_grid(4000, 4020)


def named(*ids, **columns):
    return Spectra.from_arrays(GRID, np.ones((len(ids), len(GRID))), id=ids, columns=columns)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_big_bundle_comes_in_pieces(tmp_path, save):
    rows = np.arange(1.0, 1301)
    for scale in (1, 2):  # The second file replaces the first, and nothing of that may linger.
        save(tmp_path / "a.npz", wavelength=GRID, flux=scale * rows[:, None] + 0 * GRID, teff=rows)
        batches = load_spectra(tmp_path, jobs=1)
        whole = Spectra.concatenate(batches)
        assert max(map(len, batches)) == CHUNK_SPECTRA
        np.testing.assert_array_equal(whole.flux[:, 0], scale * rows)
        np.testing.assert_array_equal(whole.columns["teff"], rows)


def test_a_bad_file_costs_no_other(tmp_path):
    (tmp_path / "night 1").mkdir()
    np.savetxt(tmp_path / "night 1/good.txt", np.c_[GRID, GRID])
    (tmp_path / "bad.npz").write_text("not an archive")
    with pytest.warns(SkysiftWarning, match="bad.npz: not a whole .npz"):
        (batch,) = load_spectra(tmp_path, jobs=1)
    assert batch.id.tolist() == ["night 1/good.txt"]


@pytest.mark.parametrize(
    "given",
    [
        (GRID, GRID),
        (GRID / 10 * units.nm, GRID * units.Unit("erg/(s cm2 AA)")),
        {"wavelength": GRID, "flux": [GRID]},
        Table({"WAVE": GRID, "FLUX": GRID}),
    ],
)
def test_objects_in_memory(given):
    spectra = as_spectra(given)
    np.testing.assert_allclose([spectra.wavelength, spectra.flux[0]], [GRID, GRID], rtol=1e-6)


def test_flux_alone_is_refused():
    with pytest.raises(InputError, match="wavelength, flux"):
        as_spectra(np.ones((3, 100)))


def test_labels_are_matched_by_any_name_and_the_rest_are_counted(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "File;Teff (K);[Fe/H]\r\nB;5000,5;-9999\r\na.fits;4000;-0,5\r\n77;6000;0\r\nnone;1;1\r\n"
    )
    batches = [named("x/a.fits.gz", "b.fits"), named("c", "d", obsid=[77, 78])]
    with pytest.warns(SkysiftWarning) as notes:
        first, second = with_labels(batches, tmp_path / "labels.csv", ["teff", "feh"])
    np.testing.assert_array_equal(first.columns["teff"], [4000, 5000.5])
    np.testing.assert_array_equal(first.columns["feh"], [-0.5, np.nan])
    np.testing.assert_array_equal(second.columns["teff"], [6000, np.nan])
    assert "1 of 4 rows" in str(notes[0].message)
    assert "1 of 4 spectra" in str(notes[1].message)


def test_a_label_never_goes_to_a_namesake_in_another_folder():
    labels = Table({"id": ["one/a"], "label": ["wd"]})
    with pytest.warns(SkysiftWarning):
        (batch,) = with_labels([named("one/a.fits", "two/a.fits")], labels, ["label"])
    assert batch.columns["label"].tolist() == ["wd", ""]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"id": ["a", "a"], "teff": [1, 2]}, "disagree on teff"),
        ({"id": ["z"], "teff": [1]}, "no row matches"),
        ({"id": ["a"], "mass": [1]}, "no column of labels"),
    ],
)
def test_unusable_labels_are_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        with_labels([named("a")], Table(columns), ["teff"])
