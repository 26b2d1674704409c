"""Each fast piece of the model against dense linear algebra or a plain solver."""

import numpy as np
import pytest
from scipy.optimize import brentq, least_squares

from skysift.planets.astronomer import eccentric
from skysift.planets.model import kepler
from skysift.planets.model.bank import STELLAR, WHITE, Bank
from skysift.planets.model.epochs import bin_visits
from skysift.planets.model.evidence import NO_SIGNAL, sinusoids, weigh
from skysift.planets.model.fit import fit_orbits, upright
from skysift.planets.model.noise import first_guess
from skysift.planets.model.semiseparable import gram_matrices, leave_one_out, whiten
from skysift.planets.series import Series

TIME = np.sort(np.random.default_rng(0).uniform(-300, 300, 45))
WHITE_VARIANCE = np.random.default_rng(1).uniform(0.5, 2, 45)
NO_ORBITS = np.empty((0, 5)), np.empty(0, dtype=np.int64)


def plain_velocity(time, period, k, ecc, omega, time_periastron):
    def at(t):
        mean = 2 * np.pi * ((t - time_periastron) / period % 1)
        anomaly = brentq(lambda e: e - ecc * np.sin(e) - mean, -1e-9, 2 * np.pi + 1e-9, xtol=1e-14)
        true = 2 * np.arctan(np.sqrt((1 + ecc) / (1 - ecc)) * np.tan(anomaly / 2))
        return k * (np.cos(true + omega) + ecc * np.cos(omega))

    return np.array([at(t) for t in time])


def dense_covariance(time, white, model):
    lag, bank = np.abs(time[:, None] - time), STELLAR
    turn, share = 2 * np.pi * lag / bank.rotation_period[model], bank.harmonic_share[model]
    waves = (1 - share) * np.cos(turn) + share * np.cos(2 * turn)
    return (
        np.diag(white)
        + bank.rotation[model] ** 2 * waves * np.exp(-lag / bank.rotation_decay[model])
        + bank.nightly[model] ** 2 * np.exp(-lag / bank.nightly_decay[model])
        + bank.slow[model] ** 2 * np.exp(-lag / bank.slow_decay[model])
    )


@pytest.mark.parametrize("ecc", [0, 0.2, 0.31, 0.8, 0.98])
def test_velocity_matches_a_bracketing_solver(ecc):
    elements, time = (41.0, 7.0, ecc, 2.1, 3.0), np.append(TIME, np.linspace(2.9, 3.1, 21))
    fast = kepler.velocity(time, kepler.make_orbit(*elements))
    assert fast == pytest.approx(plain_velocity(time, *elements), abs=1e-6)


@pytest.mark.parametrize("ecc", [0, 0.1, 0.9])
def test_derivatives_match_finite_differences(ecc):
    orbit, derivatives = kepler.make_orbit(141, 7, ecc, -1, 3), np.empty((len(TIME), 5))
    kepler.fill_derivatives(TIME, orbit, derivatives, 0)
    for element, step in enumerate(np.diag([1e-8, 1e-5, 1e-5, 1e-5, 1e-5])):
        change = kepler.velocity(TIME, orbit + step) - kepler.velocity(TIME, orbit - step)
        assert derivatives[:, element] == pytest.approx(
            change / (2 * step.sum()), rel=1e-3, abs=1e-3
        )


@pytest.mark.parametrize("omega", np.linspace(-3, 3, 7))
def test_at_conjunction_the_star_starts_to_approach(omega):
    orbit = kepler.make_orbit(10, 5, 0.6, omega, 1.0)
    transit = (kepler.conjunction_longitude(*orbit[3:]) - orbit[2]) / (2 * np.pi * orbit[0])
    before, during, after = kepler.velocity(transit + np.array([-0.01, 0, 0.01]), orbit)
    assert during == pytest.approx(5 * 0.6 * np.cos(omega), abs=1e-6)
    assert before > during > after


def test_a_negative_amplitude_turns_upright():
    orbit = kepler.make_orbit(10, -5, 0.6, 1.0, 2.0)
    assert upright(orbit)[1] == 5
    assert kepler.velocity(TIME, upright(orbit)) == pytest.approx(kepler.velocity(TIME, orbit))


def test_minimum_mass_of_jupiter_and_of_a_twin_star():
    assert kepler.minimum_mass(4332.6, 12.47, 0.049, 1.0) == pytest.approx(1.0, rel=0.005)
    twin = kepler.minimum_mass(365.25, 29_785 / 4 ** (1 / 3), 0, 1.0)
    assert twin * kepler.JUPITER_MASS == pytest.approx(1.0, rel=0.002)


@pytest.mark.parametrize("model", [0, 1, 50, 101, 191])
def test_filters_match_the_dense_covariance(model):
    columns = np.random.default_rng(2).normal(size=(45, 4))
    covariance = dense_covariance(TIME, WHITE_VARIANCE, model)
    inverse = np.linalg.inv(covariance)
    expected = columns.T @ inverse @ columns

    everything = Bank(TIME).factorise(WHITE_VARIANCE)
    assert gram_matrices(everything, columns)[:, :, model] == pytest.approx(np.tril(expected))
    assert everything.log_determinant[model] == pytest.approx(np.linalg.slogdet(covariance)[1])

    one = Bank(TIME).factorise_one(WHITE_VARIANCE, model)
    assert whiten(one, columns).T @ whiten(one, columns) == pytest.approx(expected)
    miss, variance = leave_one_out(one, columns[:, 0].copy())
    assert variance == pytest.approx(1 / np.diag(inverse))
    assert miss == pytest.approx(inverse @ columns[:, 0] * variance)


def epochs_of(rv, **options):
    return bin_visits(Series.from_arrays(TIME, rv, np.sqrt(WHITE_VARIANCE), **options), 0.01)


def test_evidence_is_generalised_least_squares_under_each_model():
    rv = (
        3 * np.sin(2 * np.pi * TIME / 9)
        + np.random.default_rng(3).normal(size=45)
        + 100 * (TIME > 0)
    )
    epochs = epochs_of(rv, instrument=TIME > 0)
    fit = fit_orbits(first_guess(epochs, Bank(epochs.time)), *NO_ORBITS, 0)
    waves = sinusoids(epochs.time, np.array([1 / 9, 1 / 5]))
    evidence = weigh(fit, waves)

    for model, degree in [(0, 0), (77, 1), (150, 2)]:
        root = np.linalg.cholesky(dense_covariance(epochs.time, fit.noise.weights.relative, model))
        design = np.column_stack([epochs.zero_points, epochs.drift[:, :degree], waves[:, :2]])
        solved, misfit = np.linalg.lstsq(np.linalg.solve(root, design), np.linalg.solve(root, rv))[
            :2
        ]
        assert evidence.chi_square[1, degree, model] == pytest.approx(
            misfit[0] + fit.noise.weights.floor
        )
        assert evidence.amplitudes[1, degree, model] == pytest.approx(solved[-2:])
    assert evidence.log_bayes(1) > 10 > 0 > evidence.log_bayes(2)
    assert evidence.posterior(NO_SIGNAL).sum() == pytest.approx(1, abs=1e-3)


def test_the_fit_matches_scipy_in_value_and_error():
    true = kepler.make_orbit(71, 60, 0.5, 1.0, 10)
    rv = 5 + kepler.velocity(TIME, true) + np.random.default_rng(4).normal(0, 1.5, 45)
    epochs = epochs_of(rv)
    start = kepler.make_orbit(70.5, 1, 0.3, 0.8, 9 - epochs.reference_time)
    fit = fit_orbits(
        first_guess(epochs, Bank(epochs.time, WHITE)), start[None], np.zeros(1, np.int64), 0
    )

    sigma = np.sqrt(fit.noise.weights.relative * fit.scale)
    plain = least_squares(
        lambda p: (p[0] + kepler.velocity(epochs.time, p[1:]) - rv) / sigma,
        fit.parameters * 1.001,
        x_scale="jac",
    )
    errors = np.sqrt(np.diag(np.linalg.inv(plain.jac.T @ plain.jac)))
    assert np.abs((fit.parameters - plain.x) / errors).max() < 0.2
    assert np.sqrt(np.diag(fit.covariance)) == pytest.approx(errors, rel=0.05)


def test_the_keplerian_scan_matches_least_squares():
    rv = kepler.velocity(TIME, kepler.make_orbit(50, 30, 0.6, 1.0, 7)) + 40 * (TIME > 0)
    epochs = epochs_of(rv, instrument=TIME > 0)
    frequencies = np.array([1 / 31, 1 / 50])
    odds, angles = eccentric.scan(epochs, rv, np.ones(45), frequencies, 40)
    assert np.unravel_index(odds.argmax(), odds.shape) == (1, eccentric.ECCENTRICITIES.index(0.6))
    curve = kepler.velocity(epochs.time, eccentric.seed(1 / 50, 2, angles[1, 2]))
    fitted = np.linalg.lstsq(np.column_stack([epochs.zero_points, curve]), rv)[0]
    assert fitted[-1] == pytest.approx(30, rel=0.05)


def test_binning_keeps_short_periods_and_drops_a_failed_exposure():
    time = (np.arange(6)[:, None] + np.linspace(0, 0.35, 60)).ravel()
    rv = 10 * np.sin(2 * np.pi * time / 0.55)
    rv[17] += 500
    epochs = bin_visits(Series.from_arrays(time, rv, 1.0), 0.5)
    assert len(epochs) < len(time) / 8
    expected = 10 * np.sin(2 * np.pi * (epochs.time + epochs.reference_time) / 0.55)
    assert epochs.rv == pytest.approx(expected, abs=0.3)


def test_each_instrument_gets_its_jitter_and_outliers_lose_their_weight():
    rng = np.random.default_rng(5)
    time, noisy = np.arange(400.0), np.arange(400) % 2
    rv = rng.normal(0, np.hypot(1, np.where(noisy, 6, 2)))
    rv[10] += 60
    epochs = bin_visits(Series.from_arrays(time, rv, 1.0, instrument=noisy), 0.5)
    weights = first_guess(epochs, Bank(epochs.time, WHITE)).weights
    assert weights.jitter == pytest.approx([2, 6], rel=0.2)
    assert weights.inflation.argmax() == 10
    assert weights.inflation[10] > 100
