"""The shipped models on real spectra, through Python and the command."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from skysift import stars
from skysift.spectra import SPEED_OF_LIGHT, Spectra, read_bundle, vacuum_to_air, write_bundle
from skysift.stars import flags


@pytest.fixture(scope="module")
def lamost(data_dir):
    return read_bundle(data_dir / "stars" / "lamost_dr10_test.npz")


@pytest.fixture(scope="module")
def bright(lamost):
    return lamost[(lamost.columns["snr_g"] > 50) & (lamost.columns["teff"] < 7000)][:12]


@pytest.fixture
def formats(data_dir):
    return data_dir / "stars" / "formats"


def test_lamost_test_stars_agree_with_the_pipeline(lamost):
    evaluation = stars.evaluate(lamost, jobs=1)
    cool = evaluation[evaluation.truth[:, 0] < 7000]
    assert np.all(np.median(np.abs(cool.residuals), axis=0) < [31, 0.043, 0.028])
    assert all(0.6 < each["within_1_sigma"] < 0.76 for each in evaluation.summary().values())
    assert np.mean(evaluation.estimates.flag != "") < 0.03
    velocity = evaluation.estimates.velocity - lamost.columns["z"] * SPEED_OF_LIGHT
    assert np.median(np.abs(velocity)) < 8


@pytest.mark.parametrize("upper_edge", [-1.0, -0.5, 0.0, 0.5])
def test_sdss_stacks_fall_inside_their_bins_of_metallicity(data_dir, upper_edge):
    stacks = read_bundle(data_dir / "stars" / "sdss_stacks.npz")
    chosen = (stacks.columns["feh"] == upper_edge) & np.isfinite(stacks.columns["teff"])
    assert -0.45 < np.median(stars.estimate(stacks[chosen], jobs=1).feh) - upper_edge < -0.07


@pytest.mark.parametrize("scale", [1e-17, 3.7, 1e12])
def test_the_unit_of_flux_changes_nothing(bright, scale):
    flux, ivar = bright.flux.astype(float) * scale, bright.ivar.astype(float) / scale**2
    plain, scaled = stars.estimate(bright), stars.estimate((bright.wavelength, flux, ivar))
    assert np.all(np.abs(scaled.values - plain.values) < 0.02 * plain.errors)


def test_order_company_and_medium_change_nothing(bright):
    together = stars.estimate(bright)
    in_air = Spectra.from_arrays(
        vacuum_to_air(bright.wavelength), bright.flux, bright.ivar, medium="air"
    )
    alone = stars.estimate([in_air[row] for row in reversed(range(len(bright)))])
    assert np.all(np.abs(alone.values[::-1] - together.values) < 0.02 * together.errors)


def test_velocity_reddening_spikes_and_gaps_change_less_than_the_error(bright):
    flux = bright.flux * (bright.wavelength / 5000).astype(np.float32) ** 2
    ivar = bright.ivar / (bright.wavelength / 5000) ** 4
    flux[:, 400::450] *= 2
    flux[:, 2000:2080] = np.nan
    plain = stars.estimate(bright)
    spoiled = stars.estimate((bright.wavelength * (1 + 320 / SPEED_OF_LIGHT), flux, ivar))
    assert np.all(np.median(np.abs(spoiled.values - plain.values) / plain.errors, axis=0) < 1)
    np.testing.assert_allclose(spoiled.velocity - plain.velocity, 320, atol=8)


def test_poor_spectra_say_why(bright):
    star = bright[0]
    pixels, noise = star.wavelength, np.random.default_rng(0).normal(size=star.flux.shape)
    cases = {
        flags.COVERAGE: (pixels[pixels < 4600], star.flux[:, pixels < 4600]),
        flags.NO_DATA: (pixels * 3, star.flux),
        flags.LOW_SNR: (pixels, star.flux + noise, np.ones_like(noise)),
        flags.RESOLUTION: (pixels[::8], star.flux[:, ::8]),
        flags.NOT_A_STAR: (pixels, 1 + noise / 50),
    }
    found = stars.estimate(list(cases.values()))
    assert list(found.flag) == list(cases)
    assert np.isnan(found.teff[1])
    assert not np.any(found.errors[:, 0] < 500)


@pytest.mark.parametrize("value", [0, -1, 1, np.nan, 1e30])
def test_a_blank_spectrum_is_flagged_without_harming_its_neighbours(bright, value):
    flux = bright.flux[:3].copy()
    flux[1] = value
    found = stars.estimate((bright.wavelength, flux, bright.ivar[:3]))
    assert list(found.flag != "") == [False, True, False]


def test_galaxies_quasars_and_white_dwarfs_are_flagged(data_dir):
    for name, least in [("sdss_real", 0.99), ("white_dwarfs_real", 0.97)]:
        spectra = read_bundle(data_dir / "rare" / f"{name}.npz")
        other = np.isin(spectra.columns["label"], ["galaxy", "quasar", "white_dwarf", "sky"])
        assert np.mean(stars.estimate(spectra[other], jobs=1).flag != "") >= least


def test_one_star_gives_one_answer_in_every_format(formats, data_dir):
    miles = read_bundle(data_dir / "stars" / "miles.npz")
    inputs = [
        formats / "wcs_miles" / "MILES_res2.50_star_m0265V.fits",
        formats / "text" / "m0265.txt",
    ]
    found = stars.estimate([*inputs, miles[miles.id == "m0265"]])
    assert len(found) == 3
    assert np.all(np.ptp(found.values, axis=0) < 0.3 * found.errors[0])


def test_rvs_spectra_go_to_the_rvs_model_which_says_how_it_was_calibrated(formats, cli):
    ran = cli("stars", "estimate", formats / "gaia_rvs" / "HD176650.csv", formats / "lamost_dr8")
    assert ran.status == 0
    assert "calibrated on synthetic spectra" in ran.out
    found = stars.estimate([formats / "lamost_dr1", formats / "gaia_rvs" / "HD176650.csv"])
    is_rvs = found.id == "HD176650.csv"
    np.testing.assert_array_equal(np.isfinite(found.values[:, 3]), is_rvs)
    np.testing.assert_array_equal(found.caveat != "", is_rvs)
    assert found.logg[is_rvs] < 3.5  # an evolved star


def test_one_table_holds_the_columns_of_both_models(lamost, formats, cli, tmp_path):
    write_bundle(tmp_path / "a.npz", lamost[np.arange(600) % len(lamost)])  # over one chunk
    shutil.copy(formats / "gaia_rvs" / "HD176650.csv", tmp_path / "z.csv")
    output = tmp_path / "both.ecsv"
    assert (
        cli("stars", "estimate", tmp_path / "a.npz", tmp_path / "z.csv", "-o", output).status == 0
    )
    table = Table.read(output)
    has_alpha = np.isfinite(np.ma.filled(table["alpha_fe"], np.nan))
    assert list(table["id"][has_alpha]) == ["z.csv"]


def test_the_command_writes_a_table_and_a_page_and_names_what_it_cannot_read(
    formats, cli, open_page, tmp_path
):
    folder = shutil.copytree(formats / "sdss_spec_lite", tmp_path / "night")
    folder.chmod(0o755)
    (folder / "broken.fits").write_bytes(b"SIMPLE  = nonsense")
    output, page = tmp_path / "stars.ecsv", tmp_path / "stars.html"
    ran = cli("stars", "estimate", folder, "-o", output, "--report", page)
    assert ran.status == 1
    assert "broken.fits" in ran.err
    table = Table.read(output)
    assert table.colnames[:7] == ["id", "teff", "teff_err", "logg", "logg_err", "feh", "feh_err"]
    assert table["teff"].unit == "K"
    assert len(table) == 6
    assert table[table["id"] == "4_1237671140944314399.fits"]["flag"][0] in {
        flags.NOT_A_STAR,
        flags.LOW_SNR,
    }
    shown = open_page(page)
    assert shown.locator("img").count() == 2  # the Kiel diagram and the flagged spectra
    assert "broken.fits" in shown.inner_text("body")


def test_evaluate_counts_what_has_no_label(bright, cli, tmp_path):
    teff = np.where(np.arange(len(bright)) < 2, -9999, bright.columns["teff"])
    write_bundle(tmp_path / "stars.npz", replace(bright, columns={"teff": teff}))
    ran = cli("stars", "evaluate", tmp_path / "stars.npz", "-o", tmp_path / "errors.csv")
    assert "2 of 12 spectra have no label" in ran.err
    assert list(Table.read(tmp_path / "errors.csv")["label", "subset", "n"][0]) == [
        "teff",
        "all",
        10,
    ]
    write_bundle(tmp_path / "bare.npz", replace(bright, columns={}))
    ran = cli("stars", "evaluate", tmp_path / "bare.npz")
    assert ran.status == 2
    assert "no spectrum has a label" in ran.err


def test_estimating_imports_no_training_library(formats):
    script = (
        "import sys; from skysift import stars; stars.estimate(sys.argv[1]);"
        "assert not {'jax', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, formats / "lamost_dr8"], check=True)


def test_errors_cover_the_labels_of_another_synthetic_grid(formats):
    found = stars.estimate(formats / "bosz" / "amm03cp00op00t5500g45v20modrt0b2000rs.fits")
    assert np.all(np.abs(found.values - [5500, 4.5, -0.25]) < 2 * found.errors)
