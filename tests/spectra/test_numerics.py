import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysift import InputError
from skysift.spectra import (
    SPEED_OF_LIGHT,
    Spectra,
    air_to_vacuum,
    finite_median,
    log_grid,
    match_resolution,
    normalise,
    read_bundle,
    resample,
    running_mean,
    signal_to_noise,
    to_grid,
    vacuum_to_air,
    with_errors,
)
from skysift.spectra.velocity import radial_velocity
from skysift.spectra.wavelengths import pixel_edges

GRID = log_grid(4000, 6000)
CENTRES = np.random.default_rng(0).uniform(4100, 5900, 60)


def lines(wavelength, resolution=1500, centres=CENTRES):
    sigma = centres / resolution / 2.3548
    return 1 - (0.3 / sigma * np.exp(-0.5 * ((wavelength[:, None] - centres) / sigma) ** 2)).sum(1)


def test_air_and_vacuum_match_the_known_h_alpha():
    assert air_to_vacuum(6562.801) == pytest.approx(6564.614, abs=0.002)
    assert vacuum_to_air(air_to_vacuum(GRID)) == pytest.approx(GRID, abs=1e-7)


def test_bad_pixels_are_nan_with_no_weight():
    flux = np.ma.array([1, np.inf, 3, 4, 5, 6], mask=[0, 0, 1, 0, 0, 0])
    spectra = Spectra.from_arrays(np.arange(6) + 5000, flux, [1, 1, 1, -1, np.nan, 2])
    np.testing.assert_array_equal(spectra.flux, [[1, np.nan, np.nan, np.nan, np.nan, 6]])
    np.testing.assert_array_equal(spectra.ivar, [[1, 0, 0, 0, 0, 2]])


@given(st.integers(-40, 30), st.integers(0, 1000))
def test_units_and_pixel_order_change_nothing(exponent, seed):
    flux, order = lines(GRID), np.random.default_rng(seed).permutation(len(GRID))
    unit = 10.0**exponent
    plain = normalise(Spectra.from_arrays(GRID, flux, np.full(len(GRID), 400.0)))
    other = Spectra.from_arrays(GRID[order], unit * flux[order], np.full(len(GRID), 400 / unit**2))
    np.testing.assert_allclose(normalise(other).flux, plain.flux, rtol=1e-5)
    np.testing.assert_allclose(normalise(other).ivar, plain.ivar, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((GRID, np.ones(5)), "shape"),
        ((GRID, np.ones(len(GRID)), np.ones(3)), "ivar"),
        ((np.tile(GRID, 2), np.ones(2 * len(GRID))), "several spectra"),
        (([5000], [1]), "at least two"),
        ((GRID, ["a"] * len(GRID)), "numbers"),
        ((np.arange(3e6), np.ones(3_000_000)), "limit"),
    ],
)
def test_bad_arrays_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Spectra.from_arrays(*arguments)


def test_resampling_agrees_with_direct_integration():
    coarse = np.arange(4200, 5800, 3.7)
    lower, upper = pixel_edges(coarse)
    inside = lower[:, None] + (upper - lower)[:, None] * (np.arange(20) + 0.5) / 20
    expected = lines(inside.ravel()).reshape(inside.shape).mean(axis=1)
    fine = np.arange(4000, 6000, 0.2)
    found = resample(Spectra.from_arrays(fine, lines(fine)), coarse).flux[0]
    np.testing.assert_allclose(found, expected, atol=5e-4)


@given(st.floats(0.3, 6))
def test_resampling_conserves_flux_and_information(step):
    spectra = Spectra.from_arrays(GRID, lines(GRID), np.gradient(GRID))
    new = resample(spectra, np.arange(4020, 5980, step))
    assert np.sum(1 - new.flux) * step == pytest.approx(0.3 * 2.5066 * len(CENTRES), rel=1e-3)
    np.testing.assert_allclose(new.ivar, step, rtol=1e-3)


def test_gaps_stay_gaps():
    kept = (GRID < 4500) | (GRID > 5000)
    new = resample(Spectra.from_arrays(GRID[kept], lines(GRID[kept])), log_grid(3900, 6000))
    missing = (new.wavelength < 4000) | (new.wavelength >= 4500) & (new.wavelength <= 5000)
    np.testing.assert_array_equal(np.isnan(new.flux[0]), missing)
    assert new.coverage(4000, 6000)[0] == pytest.approx(0.75, abs=0.002)


@pytest.mark.parametrize("target", [1400, 1000, 500])
def test_blurring_gives_the_wanted_line_width(target):
    sharp = Spectra.from_arrays(GRID, lines(GRID), resolution=1500)
    np.testing.assert_allclose(
        match_resolution(sharp, target).flux[0], lines(GRID, target), atol=6e-3
    )
    assert match_resolution(sharp, 3000) is sharp


def test_running_mean_and_median_agree_with_numpy():
    values = np.random.default_rng(1).normal(size=(3, 50)).astype(np.float32)
    values[:, ::7] = np.nan
    plain = [[np.nanmean(row[max(j - 3, 0) : j + 4]) for j in range(50)] for row in values]
    np.testing.assert_allclose(running_mean(values, 7), plain, atol=1e-6)
    np.testing.assert_allclose(finite_median(values), np.nanmedian(values, axis=1))


def test_noise_is_measured_where_no_errors_are_given():
    noise = np.where(GRID < 5000, 0.02, 0.1)
    flux = 1 + noise * np.random.default_rng(2).normal(size=(20, len(GRID)))
    spectra = Spectra.from_arrays(GRID, flux)
    assert signal_to_noise(spectra, 4000, 4700).mean() == pytest.approx(50, rel=0.07)
    assert signal_to_noise(spectra, 5300).mean() == pytest.approx(10, rel=0.07)
    assert np.isfinite(with_errors(Spectra.from_arrays(GRID, np.ones(len(GRID)))).ivar).all()


def test_batches_on_different_grids_are_joined():
    one = Spectra.from_arrays(GRID, lines(GRID), columns={"teff": [5000.0]})
    other = Spectra.from_arrays(GRID[::2], lines(GRID[::2]), id=["b"], columns={"label": ["x"]})
    both = to_grid([one, other], GRID[100:-100])
    assert both.id.tolist() == ["0", "b"]
    assert both.columns["label"].tolist() == ["", "x"]
    np.testing.assert_array_equal(both.columns["teff"], [5000, np.nan])


def test_velocities_are_recovered_with_honest_errors():
    rng = np.random.default_rng(3)
    truth = rng.uniform(-900, 900, 200)
    flux = np.array([lines(GRID / (1 + v / SPEED_OF_LIGHT)) for v in truth])
    flux += 0.03 * rng.normal(size=flux.shape)
    spectra = normalise(Spectra.from_arrays(GRID, flux, np.full(flux.shape, 0.03**-2)))
    templates = [lines(GRID, centres=CENTRES[::-1] * 0.99 + 13), lines(GRID)]
    found = radial_velocity(spectra, normalise(Spectra.from_arrays(GRID, templates)).flux)
    assert np.all(found.template == 1)
    assert np.std((found.velocity - truth) / found.error) == pytest.approx(1, abs=0.25)
    at_rest = resample(spectra, GRID, velocity=found.velocity)
    assert np.abs(radial_velocity(at_rest, np.array(templates[1:])).velocity).mean() < 2


def test_a_blank_spectrum_has_no_velocity():
    found = radial_velocity(Spectra.from_arrays(GRID, np.full(len(GRID), np.nan)), lines(GRID))
    assert (found.velocity[0], found.error[0]) == (0, np.inf)


def test_velocities_agree_with_lamost(data_dir):
    grid = log_grid(3900, 8800)
    stars = read_bundle(data_dir / "stars/lamost_dr10_test.npz")
    models = read_bundle(data_dir / "stars/synthetic_optical.npz", slice(200))
    templates = normalise(resample(models[::10], grid), 51).flux
    found = radial_velocity(normalise(resample(stars, grid), 51), templates)
    assert np.nanmedian(np.abs(found.velocity - stars.columns["z"] * SPEED_OF_LIGHT)) < 5


def test_the_numerical_modules_need_no_astropy():
    code = "import sys, skysift.spectra.velocity; sys.exit('astropy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
