"""The fast paths against plain ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares

from skysift.spectra import Spectra, log_grid
from skysift.stars.augmentation import noisier
from skysift.stars.examples import Guess
from skysift.stars.inversion import WeightedGram, invert
from skysift.stars.labels import from_scaled, to_scaled
from skysift.stars.model import StarModel
from skysift.stars.preparation import Lines, Preparation
from skysift.stars.results import Estimates
from skysift.stars.scoring import Evaluation, known_labels


@pytest.fixture
def model(training):
    return StarModel.from_file(training.model)


def test_scaling_goes_there_and_back():
    values = np.array([[5772.0, 4.44, 0, 0], [4000, 1, -2, 0.4]])
    back, errors = from_scaled(to_scaled(values), np.full((2, 4), 0.01))
    np.testing.assert_allclose(back, values, atol=1e-9)
    moved = from_scaled(to_scaled(values) + 0.01, errors)[0]
    np.testing.assert_allclose(errors, moved - values, rtol=0.01)


def test_the_weighted_gram_matrix_is_the_plain_product():
    random = np.random.default_rng(0)
    rows, weight = random.normal(size=(5, 40)), random.random((3, 40))
    np.testing.assert_allclose(WeightedGram(rows)(weight), (rows * weight[:, None]) @ rows.T)


def test_the_emulators_slopes_are_its_finite_differences(model):
    labels, library = to_scaled(np.array([[5200, 3.0, -0.4], [6400, 4.4, -1.0]])), np.zeros(2, int)
    analytic = model.emulator.with_slopes(labels, 0)
    np.testing.assert_allclose(analytic[:, 0], model.emulator(labels, library), atol=1e-5)
    for label, step in enumerate(np.eye(3) * 0.01):
        change = model.emulator(labels + step, library) - model.emulator(labels - step, library)
        np.testing.assert_allclose(analytic[:, 1 + label], change / 0.02, atol=1e-3)


def test_the_fit_agrees_with_a_general_least_squares_solver(model, toy):
    spectra = toy(4, seed=20, speed=0)
    lines, truth = model.preparation([spectra]).lines, to_scaled(known_labels([spectra])[:, :3])
    emulator = replace(model.emulator, quirks=model.emulator.quirks * 0, blur=np.zeros(1))
    guess = Guess(truth + 0.15, np.ones((4, 3)), np.zeros(4, int))
    fit = invert(emulator, lines, guess, model.basis.departures)
    for row in range(4):

        def residuals(labels, row=row):
            expected = emulator(labels[None], np.zeros(1, int))[0]
            return (lines.signal[row] - expected) * np.sqrt(lines.ivar[row])

        plain = least_squares(
            residuals, truth[row] + 0.15, diff_step=None, x_scale=1, jac="3-point"
        )
        assert np.all(np.abs(fit.labels[row] - plain.x) < 0.7 * fit.error[row])


def test_mending_fills_gaps_and_removes_spikes(model, toy):
    clean = model.preparation([toy(10, seed=21, snr=200)]).lines
    signal, ivar = clean.signal.copy(), clean.ivar.copy()
    signal[:, 100:160] = ivar[:, 100:160] = 0
    signal[:, 300] = 2
    mended = model.basis.mend(Lines(signal, ivar, clean.continuum))
    assert np.std((mended - clean.signal)[:, 100:160]) < 0.2 * np.std(clean.signal[:, 100:160])
    assert np.all(np.abs(mended - clean.signal)[:, 300] < 0.05)


def test_added_noise_is_what_the_new_errors_say():
    quiet = Lines(*(np.full((50, 400), value, np.float32) for value in (0, 1e12, 1)))
    noisy = noisier(quiet, np.full(50, 20.0), np.random.default_rng(0), tilt=0.5)
    assert np.std(noisy.signal * np.sqrt(noisy.ivar)) == pytest.approx(1, abs=0.02)


def test_a_grid_is_chosen_where_the_spectra_have_data_and_no_finer_than_needed():
    wavelength = log_grid(8400, 8800, 2e-6)
    flux = np.where((wavelength > 8500) & (wavelength < 8700), 1.0, np.nan) * np.ones((3, 1))
    chosen = Preparation.suited_to([Spectra.from_arrays(wavelength, flux, resolution=10_000)])
    np.testing.assert_allclose(chosen.wavelength[[0, -1]], [8500, 8700], atol=0.5)
    assert np.median(np.diff(chosen.wavelength)) == pytest.approx(0.86 / 3, rel=0.02)


def test_the_measures_are_the_papers_and_count_flagged_rows():
    truth = np.array([[5000, 4, np.nan, np.nan]] * 4)
    values = np.column_stack([[5100, 4900, 5300, 5000], [4.0] * 4, [0.0] * 4])
    text = np.array(["", "", "S/N too low", ""])
    estimates = Estimates(
        id=np.array(list("abcd")),
        values=values,
        errors=np.full((4, 3), 150.0),
        velocity=np.zeros(4),
        snr=np.array([30, 30, 3, 200]),
        flag=text,
        library=text,
        caveat=text,
    )
    table = Evaluation(estimates, truth).to_table()
    assert "feh" not in table["label"]
    assert list(table[0]) == ["teff", "all", 4, 125, 75, pytest.approx(147.9, abs=0.1), 100, 0.75]
    assert list(table[table["subset"] == "snr < 10"][0]["n", "mae"]) == [1, 300]
