from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.polynomial import legendre
from scipy.ndimage import maximum_filter1d

from skysift import InputError, rare
from skysift.rare.binning import BINS, Grid, _trend
from skysift.rare.decomposition import Decomposer
from skysift.rare.identity import Catalogue, directions, group_repeats
from skysift.spectra import Spectra, normalise, read_bundle, resample, running_mean, write_bundle
from skysift.spectra.continua import divide


@pytest.fixture
def field(observe, tmp_path):
    """Two spectra of one binary, another binary, a lone white dwarf and a lone M dwarf."""
    spectra = observe(
        white=[1, 1, 2, 1, 0],
        dwarf=[1, 1, 1, 0, 1],
        count=5,
        id=["a1", "a2", "<b>=b", "white", "red"],
        ra=[359.9999, 0.0001, 20, 30, 40],
        dec=[5.0, 5, -0.5, 0, 0],
        label=["WDMS", "wdms", "wdms", "white_dwarf", "m_star"],
    )
    write_bundle(tmp_path / "field.npz", spectra)
    return tmp_path / "field.npz"


def test_the_command_ranks_groups_and_matches(cli, field, tmp_path):
    (tmp_path / "known.csv").write_text("Name;RA;Dec\nJ0120;01:20:00,1;-00:30:01\n")
    ran = cli(
        "rare", "find", field, "-o", tmp_path / "out.ecsv", "--catalogue", tmp_path / "known.csv"
    )
    table = Table.read(tmp_path / "out.ecsv")
    rows = {row["id"]: row for row in table}
    assert ran.status == 0
    assert "Candidates for wdms: 3 (2 not in the catalogue)" in ran.out
    assert np.all(np.diff(table["probability"]) <= 0)
    assert (rows["white"]["otherwise"], rows["red"]["otherwise"]) == ("white_dwarf", "m_star")
    assert max(rows["white"]["probability"], rows["red"]["probability"]) < 0.01
    assert rows["a1"]["group"] == rows["a2"]["group"] != rows["<b>=b"]["group"]
    assert (rows["<b>=b"]["known_as"], rows["a1"]["status"]) == ("J0120", "new")
    assert rows["<b>=b"]["separation"] == pytest.approx(np.hypot(1.5, 1), abs=0.01)
    assert rows["<b>=b"]["flux_ratio"] == pytest.approx(2, rel=0.1)


def test_the_report_draws_each_candidate(cli, field, tmp_path, open_page):
    (tmp_path / "known.csv").write_text("ra,dec\n20,-0.5\n")
    options = ("--report", tmp_path / "page.html", "--catalogue", tmp_path / "known.csv")
    assert cli("rare", "find", field, *options).status == 0
    page = open_page(tmp_path / "page.html")
    assert page.locator("img").count() == 3
    assert page.get_by_role("cell", name="new", exact=True).count() == 2
    page.get_by_role("link", name="<b>=b").click()
    assert "M3" in page.locator(":target").inner_text()


def test_candidates_without_a_position_do_not_pass_as_known(cli, observe, tmp_path):
    write_bundle(tmp_path / "one.npz", observe())
    (tmp_path / "known.csv").write_text("ra,dec\n20,-0.5\n")
    ran = cli("rare", "find", tmp_path / "one.npz", "--catalogue", tmp_path / "known.csv")
    assert "and 1 with no position to check" in " ".join(ran.out.split())


def test_evaluate_counts_each_class(cli, field, tmp_path):
    ran = cli("rare", "evaluate", field, "-o", tmp_path / "e.csv", "--report", tmp_path / "e.png")
    table = Table.read(tmp_path / "e.csv")
    assert "recall 1.0000, false positive rate 0.0000" in ran.out
    assert (table["spectra"].tolist(), table["accepted"].tolist()) == ([3, 1, 1], [3, 0, 0])


def test_a_bad_file_is_named_and_the_rest_are_done(cli, field, tmp_path):
    (tmp_path / "cut.fits").write_bytes(b"SIMPLE  =" + b" " * 100)
    np.savez(tmp_path / "gaia.npz", coefficients=np.ones((2, 110)))
    ran = cli("rare", "find", tmp_path)
    assert ran.status == 1
    assert "cut.fits: the FITS file is damaged" in ran.err
    assert "gaia.npz: these are Gaia BP/RP spectra" in ran.err
    assert "Spectra: 5." in ran.out


@pytest.mark.parametrize("option", [("--prevalence", 1), ("--prevalence", "nan"), ("--radius", 0)])
def test_impossible_settings_are_refused(cli, field, option):
    ran = cli("rare", "find", field, *option)
    assert ran.status == 2
    assert option[0][2:] in ran.err


def test_prevalence_shifts_the_odds_and_the_expected_false_count(field):
    rarer, usual = (rare.find(field, prevalence=share, fit=False) for share in (1e-4, 1e-3))
    shift = np.log(1e-3 / 0.999) - np.log(1e-4 / 0.9999)
    np.testing.assert_allclose(usual.table["log_odds"] - rarer.table["log_odds"], shift)
    assert usual.expected_false == pytest.approx(np.sum(1 - usual.candidates["probability"]))
    assert rarer.expected_false > usual.expected_false


@settings(max_examples=6, phases=[Phase.generate])
@given(st.floats(-25, 25), st.permutations(range(3)), st.booleans())
def test_scale_and_order_change_nothing(observe, exponent, order, has_errors):
    spectra = observe(white=[1, 0, 1], dwarf=[1, 1, 0], count=3)
    spectra = spectra if has_errors else replace(spectra, ivar=None)
    moved, unit = spectra[list(order)], 10**exponent
    ivar = moved.ivar.astype(float) / unit**2 if has_errors else None
    scaled = Spectra.from_arrays(
        moved.wavelength, moved.flux.astype(float) * unit, ivar, id=moved.id
    )
    first, second = rare.find(spectra).table, rare.find(scaled).table
    assert first["id"].tolist() == second["id"].tolist()
    np.testing.assert_allclose(first["log_odds"], second["log_odds"], atol=0.02)
    assert first["teff"][0] == pytest.approx(second["teff"][0], rel=5e-3)


def test_a_coarse_spectrum_without_errors_is_found(observe):
    coarse = resample(observe(), np.arange(3900, 9000, 5.0))
    assert len(rare.find((coarse.wavelength, coarse.flux)).candidates) == 1


@pytest.mark.parametrize(
    ("gone", "snr", "flag"),
    [
        ((0, 5700), 30, "no_blue"),
        ((6500, 1e5), 30, "no_red"),
        ((0, 1e5), 30, "no_coverage"),
        ((0, 0), 0.5, "low_snr"),
        ((5600, 5900), 5, ""),
    ],
)
def test_flags(observe, blank, gone, snr, flag):
    found = rare.find(blank(observe(snr=snr), *gone))
    assert found.table["flag"][0] == flag
    assert len(found.candidates) == (flag == "")
    assert np.isnan(found.table["probability"][0]) == (flag == "no_coverage")


@pytest.mark.parametrize(("height", "width"), [(100, 3), (-100, 2), (1e4, 1)])
@pytest.mark.parametrize("has_errors", [True, False])
def test_a_spike_never_hides_a_binary_silently(observe, height, width, has_errors):
    spectra = observe(count=12)
    for row, start in enumerate(range(200, 3700, 301)):
        spectra.flux[row, start : start + width] *= height
    table = rare.find(spectra if has_errors else replace(spectra, ivar=None), fit=False).table
    hidden = table["probability"] <= 0.5
    assert hidden.any()
    assert table["flag"].tolist() == np.where(hidden, "spike", "").tolist()


def test_lines_and_spikes_that_hide_nothing_raise_no_flag(observe):
    spectra = observe(white=[1, 0, 1], dwarf=[1, 1, 0], count=3)
    spectra.flux[:2] *= 1 + 8 * np.exp(-0.5 * ((spectra.wavelength - 6564.6) / 2.5) ** 2)
    spectra.flux[2, 1500] *= 100
    found = rare.find(spectra, fit=False)
    assert found.table["flag"].tolist() == [""] * 3
    assert found.candidates["id"].tolist() == ["0"]


def by_polynomial(spectra):
    position = np.linspace(-1, 1, len(spectra.wavelength))
    return divide(spectra, legendre.legval(position, legendre.legfit(position, spectra.flux.T, 7)))


def by_envelope(spectra):
    peaks = maximum_filter1d(running_mean(spectra.flux, 15), 101, axis=1)
    return divide(spectra, running_mean(peaks, 101))


@pytest.mark.parametrize("flatten", [normalise, by_polynomial, by_envelope])
def test_spectra_whose_continuum_was_divided_out_are_flagged(observe, flatten):
    found = rare.find(flatten(observe(white=[1, 0, 1], dwarf=[1, 1, 0], subtype=1, count=3)))
    assert found.table["flag"].tolist() == ["no_continuum"] * 3
    assert len(found.candidates) == 0


def test_binaries_scaled_to_a_level_of_one_keep_their_continuum(observe):
    binaries = observe(white=np.geomspace(0.3, 5, 20), count=20)
    scaled = divide(binaries, np.median(binaries.flux, axis=1, keepdims=True))
    assert len(rare.find(scaled, fit=False).candidates) == 20


def test_the_trend_is_that_of_a_plain_cubic_fit():
    position = np.linspace(-1, 1, BINS)
    excess = np.random.default_rng(0).normal(0.1 * position, 0.2).astype(np.float32)
    excess[40:130] = np.nan
    good = np.isfinite(excess)
    plain = np.polyval(np.polyfit(position[good], excess[good], 3), position[good])
    assert _trend(excess[None])[0] == pytest.approx(np.sqrt(np.mean(plain**2)), rel=1e-4)


def test_pure_noise_gives_no_candidate():
    noise = np.random.default_rng(0).normal(size=(500, len(Grid().pixels)))
    assert rare.find((Grid().pixels, noise + 3)).table["probability"].max() < 0.1


def test_binning_is_a_weighted_mean(observe):
    spectra = resample(observe(), Grid().pixels)
    ivar = spectra.ivar * np.random.default_rng(0).uniform(0.1, 2, spectra.ivar.shape)
    binned = Grid().bin([replace(spectra, ivar=ivar.astype(np.float32))])
    plain = np.average(spectra.flux.reshape(BINS, -1), axis=1, weights=ivar.reshape(BINS, -1))
    np.testing.assert_allclose(binned.flux[0], plain, rtol=1e-4)


def test_both_stars_are_recovered_despite_a_tilt_and_spikes(shipped, observe):
    teff, subtype = np.array([8500, 11_000, 22_000, 36_000]), np.array([5, 1, 3, 6])
    spectra = observe(teff=teff, subtype=subtype, count=4)
    flux = spectra.flux * (spectra.wavelength / 5700).astype(np.float32) ** 0.15
    flux[:, [700, 2373]] += 15
    fits = Decomposer(shipped.basis).fit(Grid().bin([replace(spectra, flux=flux)]))
    np.testing.assert_allclose([fit.teff for fit in fits], teff, rtol=0.08)
    np.testing.assert_allclose([fit.subtype for fit in fits], subtype, atol=1)
    assert min(fit.delta_chi2 for fit in fits) > 100


def test_one_star_gains_nothing_from_a_second(shipped, observe):
    single = Grid().bin([observe(white=[1, 0], dwarf=[0, 1], count=2)])
    assert max(fit.delta_chi2 for fit in Decomposer(shipped.basis).fit(single)) < 15


def test_both_balmer_solutions_are_given_when_the_data_allow_both(shipped, observe):
    poor, good = (
        Decomposer(shipped.basis).fit(Grid().bin([observe(0.4, teff=19_000, snr=snr, count=12)]))
        for snr in (4, 100)
    )
    pairs = np.sort([(fit.teff, fit.teff_other) for fit in poor if np.isfinite(fit.teff_other)])
    assert len(pairs) >= 6
    assert np.median(pairs[:, 0]) < 13_500 < np.median(pairs[:, 1])
    assert all(np.isnan(fit.teff_other) for fit in good)


def test_repeats_are_joined_by_name_or_place_but_not_by_placeholders():
    names = np.array(["a", "a", "", "", "", "", ""])
    ra, dec = np.array([[1, 5, 5.0003, 0, 0, np.nan, 9], [1, 5, 5, 0, 0, np.nan, 9]])
    assert group_repeats(names, directions(ra, dec)).tolist() == [0, 0, 0, 1, 2, 3, 4]


def test_a_catalogue_without_positions_is_refused():
    with pytest.raises(InputError, match="no positions"):
        Catalogue.read(Table({"name": ["a"], "l": [1.0], "b": [2.0]}))


def test_a_sign_is_never_dropped_from_a_declination():
    with pytest.raises(InputError, match="is no angle"):
        Catalogue.read(Table({"ra": [1.0, 2.0], "dec": ["0.5", "(0.5)"]}))


def test_the_real_binaries_are_found_and_real_others_are_not(data_dir):
    assert len(rare.find(data_dir / "rare/wdms_real.npz").candidates) == 2
    names = (
        "rare/sdss_real",
        "rare/lamost_real",
        "rare/white_dwarfs_real",
        "stars/lamost_dr10_test",
    )
    others = rare.find([read_bundle(data_dir / f"{name}.npz") for name in names], jobs=1)
    assert np.sum(others.table["probability"] > 0.5) <= 1
