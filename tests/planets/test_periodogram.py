import astropy.units as u
import numpy as np
import pytest
from astropy.time import Time
from astropy.timeseries import LombScargle

from skysift.core.errors import InputError
from skysift.planets import periodogram
from skysift.planets.periodograms.false_alarm import shuffled_fap
from skysift.planets.periodograms.fourier import FrequencyGrid, fourier_sums
from skysift.planets.periodograms.gls import highest_peaks


def noisy_sine(points, seed=0, span=2000.0):
    rng = np.random.default_rng(seed)
    time = 2_455_000 + np.sort(np.floor(rng.uniform(0, span, points)) + rng.normal(0, 0.05, points))
    error = rng.uniform(0.5, 3, points)
    return time, 30 + 2 * np.sin(2 * np.pi * time / 17.3) + error * rng.normal(size=points), error


def least_squares_power(time, rv, error, frequency):
    def chi_square(*columns):
        design = np.column_stack([np.ones(len(time)), *columns]) / error[:, None]
        return np.sum((rv / error - design @ np.linalg.lstsq(design, rv / error)[0]) ** 2)

    angles = 2 * np.pi * np.outer(frequency, time - time[0])
    return 1 - np.array([chi_square(np.cos(a), np.sin(a)) for a in angles]) / chi_square()


@pytest.mark.parametrize("points", [7, 300])
@pytest.mark.parametrize("count", [3, 990, 3264, 3265, 12_000])
def test_fourier_sums_match_a_plain_sum(count, points):
    rng = np.random.default_rng(count)
    time, strengths = rng.uniform(-900, 900, points), rng.normal(size=(2, points)) / points
    grid = FrequencyGrid(0.003, 1.1e-4, count)
    plain = strengths @ np.exp(2j * np.pi * np.outer(time, grid.frequency))
    assert np.abs(fourier_sums(time, strengths, grid) - plain).max() < 3e-9


@pytest.mark.parametrize(("points", "count"), [(8, 3000), (200, 990), (60, 20_000), (1200, 9000)])
def test_power_matches_astropy(points, count):
    time, rv, error = noisy_sine(points)
    frequency = np.linspace(1e-4, 2.01, count)
    some = slice(None, None, count // 300)
    exact = LombScargle(time - time[0], rv, error).power(frequency[some], method="slow")
    assert periodogram(time, rv, error, frequency).power[some] == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize(
    "frequency", [np.geomspace(1e-3, 2, 50), np.linspace(2e-6, 1e-3, 50), np.linspace(1, 0.1, 50)]
)
def test_power_is_a_least_squares_fit_on_any_grid(frequency):
    time, rv, error = noisy_sine(40)
    exact = least_squares_power(time, rv, error, frequency)
    assert periodogram(time, rv, error, frequency).power == pytest.approx(exact, abs=1e-7)


def test_power_and_window_stay_in_range_where_the_sinusoid_is_a_constant():
    time = np.arange(100.0)
    found = periodogram(time, np.sin(time) + 1e6, 1.0, np.linspace(0, 2, 2001))
    assert ((found.power >= 0) & (found.power <= 1)).all()
    assert found.power[[0, 1000, 2000]] == pytest.approx(0, abs=1e-6)
    assert np.isfinite(found.window).all()
    assert found.window[[0, 500, 1000]] == pytest.approx([1, 0, 1], abs=1e-6)


def test_window_is_the_same_on_even_and_uneven_grids():
    time, rv, error = noisy_sine(50)
    even = np.linspace(0.9, 1.1, 400)
    picked = [0, 7, 200, 399]
    uneven = periodogram(time, rv, error, even[picked]).window
    assert periodogram(time, rv, error, even).window[picked] == pytest.approx(uneven, abs=1e-7)


def test_constant_velocities_have_no_power():
    time, _, error = noisy_sine(30)
    assert not periodogram(time, np.full(30, 0.1), error).power.any()


def test_units_order_and_missing_values_change_nothing():
    time, rv, error = noisy_sine(60)
    frequency = np.linspace(0.001, 1, 500)
    dressed = periodogram(
        Time(np.append(time, time[0])[::-1], format="jd"),
        np.append(rv, np.nan)[::-1] / 1000 * u.km / u.s,
        np.append(error, 1)[::-1] * u.m / u.s,
        (frequency / u.d).to(u.uHz),
    )
    assert dressed.power == pytest.approx(periodogram(time, rv, error, frequency).power, abs=1e-6)


def test_default_grid_runs_from_half_a_day_past_the_span():
    found = periodogram(*noisy_sine(150))
    assert found.period.min() == pytest.approx(0.5)
    assert found.period.max() > 2000
    assert found.best_period == pytest.approx(17.3, abs=0.02)
    assert len(found.to_table()) == len(found.power)


def test_fap_matches_astropy_and_ignores_the_scale_of_the_errors():
    time, rv, error = noisy_sine(60)
    frequency = np.linspace(1e-3, 1, 2000)
    theirs = LombScargle(time, rv, error)
    for power in (0.25, 0.4, 0.9):
        expected = theirs.false_alarm_probability(
            power, minimum_frequency=1e-3, maximum_frequency=1
        )
        ours = periodogram(time, rv, error / 100, frequency).fap(power)
        assert ours == pytest.approx(expected, rel=0.03, abs=0)


def test_false_alarms_come_at_the_stated_rate():
    rng = np.random.default_rng(1)
    time, frequency = np.sort(rng.uniform(0, 100, 50)), np.linspace(0.002, 1, 1000)
    faps = [periodogram(time, rng.normal(size=50), 1.0, frequency).fap() for _ in range(1500)]
    assert 0.03 < np.mean(np.less(faps, 0.05)) < 0.06


def test_shuffling_agrees_with_baluev():
    rng = np.random.default_rng(2)
    time, rv = np.sort(rng.uniform(0, 100, 80)), rng.normal(size=80)
    grid = FrequencyGrid(0.002, 0.001, 1000)
    analytic = periodogram(time, rv, 1.0, grid.frequency).fap(0.2)
    assert shuffled_fap(time, rv, np.ones(80), grid, 0.2, 3000, 0) == pytest.approx(
        analytic, rel=0.3
    )


def test_peaks_are_found_between_the_samples():
    place = np.arange(100)
    power = sum(h * np.exp(-(((place - at) / 3) ** 2)) for h, at in [(1, 20.3), (3, 50.5), (2, 99)])
    assert highest_peaks(power, 5) == pytest.approx([50.5, 99, 20.3], abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 2, 3], [1, 2, 1], 1), "too few"),
        (([1, 2, 3, 4], [1, 2, 1], 1), "one velocity"),
        (([1, 2, 3, 4], [1, 2, 1, 3], 0), "zero or negative"),
        (([1, 2, 3, 4], [1, 2, 1, 3], 1, [np.nan]), "frequencies"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        periodogram(*arguments)
