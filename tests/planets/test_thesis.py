"""The thesis's stars, its virtual astronomer, its FAP and the two judges' arithmetic."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from astropy.timeseries import LombScargle
from scipy import integrate, signal, stats

from skysift import planets
from skysift.planets.simulation.companions import Companion
from skysift.planets.thesis import astronomer, noise
from skysift.planets.thesis.astronomer import GRID, label_peaks, log_faps, run_rounds
from skysift.planets.thesis.bank import rotation_bank
from skysift.planets.thesis.clues import gather_clues
from skysift.planets.thesis.cnn import PeakNetwork
from skysift.planets.thesis.evidence import JointFit
from skysift.planets.thesis.judges import CnnJudge, NeuralJudge
from skysift.planets.thesis.stars import SEPARATION, ThesisSurvey

SURVEY = ThesisSurvey(seed=3)


@pytest.fixture(scope="module")
def stars():
    return [SURVEY.star(number) for number in range(600)]


def with_planets(*orbits, number=0):
    series = SURVEY.star(number).series
    return replace(series, rv=series.rv + sum(one.velocity(series.time) for one in orbits))


def test_stars_keep_to_the_priors(stars):
    assert [len(star.companions) for star in stars[:10]] == [0, 1, 2, 3, 4] * 2
    orbits = [orbit for star in stars for orbit in star.companions]
    assert all(10 <= orbit.period <= 100 and orbit.ecc == 0 for orbit in orbits)
    assert stats.kstest([np.log10(orbit.k) for orbit in orbits], "uniform", (-1, 2)).pvalue > 0.01
    rotation = [star.star.rotation for star in stars]
    assert stats.kstest(rotation, "gamma", (2, 0, 0.5)).pvalue > 0.01
    for star in stars:
        assert np.all(np.diff(sorted(1 / one.period for one in star.companions)) >= SEPARATION)
        assert len(star.series) == 200
        assert np.abs(np.diff(star.series.time) - 1).max() < 0.8


def test_the_saved_parameters_account_for_the_velocities(stars):
    chi_squares = []
    for star in stars[:40]:
        time, rv_err = star.series.time, star.series.rv_err
        left = star.series.rv - sum(orbit.velocity(time) for orbit in star.companions)
        chi_squares.append(left @ np.linalg.solve(star.star.covariance(time, rv_err), left))
    assert stats.kstest(chi_squares, "chi2", (200,)).pvalue > 0.01


@pytest.mark.parametrize("name", noise.SPECTRA)
@pytest.mark.parametrize("lag", [0.0, 0.25])
def test_granulation_has_the_covariance_of_its_spectrum(name, lag):
    microhertz = np.linspace(0, 1e6 / 120, 200_001)
    wave = np.cos(2 * np.pi * microhertz * 1e-6 * lag * 86400)
    expected = noise.POWER_SCALE * integrate.trapezoid(
        noise.SPECTRA[name](microhertz) * wave, microhertz
    )
    still = replace(SURVEY.star(0).star, spectrum=name, rotation=0.0)
    covariance = still.covariance(np.array([0.0, lag]), np.zeros(2))
    assert covariance[0, 1] == pytest.approx(expected, abs=1e-3)


def test_rotation_has_the_quasi_periodic_kernel():
    lag = np.array([0.0, 7.3, 30.0])
    expected = np.exp(-(lag**2) / (2 * 90**2) - 2 * np.sin(np.pi * lag / 30) ** 2 / 0.7**2)
    assert noise.quasi_periodic(1000 + lag, 30, 90, 0.7)[0] == pytest.approx(expected)


def test_the_priors_follow_the_published_tables(data_dir, stars):
    with (data_dir / "rv/priors/dumusque2011_psd.csv").open() as file:
        for name, *cells in list(csv.reader(file))[1:]:
            value, hertz = np.array(cells, float), np.geomspace(1e-6, 8e-3, 50)
            expected = value[12] + value[9] / (1 + ((1e3 * hertz - value[11]) / value[10]) ** 2)
            for (a, b, c), seconds in zip(value[:9].reshape(3, 3), (3600, 3600, 60), strict=True):
                expected += a / (1 + (b * seconds * hertz) ** c)
            assert noise.SPECTRA[name](1e6 * hertz) == pytest.approx(expected)
    harps = Table.read(data_dir / "rv/priors/harps_sample.csv")
    for column, drawn in {"mean_rv_err": "mean_error", "prot": "rotation_period"}.items():
        ours = [getattr(star.star, drawn) for star in stars]
        assert stats.ks_2samp(np.ma.compressed(harps[column]), ours).pvalue > 0.05


def test_the_peaks_resemble_the_published_ones(data_dir, stars):
    theirs = Table.read(data_dir / "rv/peers/exoplannet_test_peaks.parquet")
    rounds = [run_rounds(star.series) for star in stars]
    real = [label_peaks(one, star.companions) for one, star in zip(rounds, stars, strict=True)]
    assert np.mean(real) == pytest.approx(theirs["is_planet"].mean(), rel=0.12)
    first = theirs["peak_power"][::4][theirs["n_planets"][::4] == 0]
    assert stats.ks_2samp(first, [one.power[0] for one in rounds[::5]]).pvalue > 0.01


def test_each_round_is_astropys_periodogram_of_the_residuals():
    series = SURVEY.star(4).series
    rounds, time, rv = run_rounds(series), series.time - series.time[0], series.rv
    assert GRID.frequency == pytest.approx(np.arange(10, 1000) / 2000)
    for periodogram, frequency in zip(rounds.periodograms, rounds.frequency, strict=True):
        plain = LombScargle(time, rv, series.rv_err)
        assert periodogram == pytest.approx(plain.power(GRID.frequency, method="cython"), abs=1e-6)
        rv = rv - plain.model(time, frequency)


def test_a_planet_is_labelled_once():
    orbits = [Companion(20.0, 40.0), Companion(50.0, 20.0)]
    rounds = run_rounds(with_planets(*orbits))
    assert label_peaks(rounds, orbits).tolist() == [True, True, False, False]
    twice = replace(rounds, index=rounds.index[[0, 0, 1, 1]])
    assert label_peaks(twice, orbits).tolist() == [True, False, True, False]
    assert not label_peaks(rounds, [Companion(22.0, 40.0)]).any()


def test_monte_carlo_faps_of_noise_are_uniform(stars, monkeypatch):
    monkeypatch.setattr(astronomer, "_DOUBTFUL", 1e-300)
    faps = [10 ** log_faps(run_rounds(star.series), star)[0] for star in stars[::5]]
    assert stats.kstest(faps, "uniform").pvalue > 0.01


def test_only_doubtful_peaks_get_a_monte_carlo_fap(stars):
    rounds = run_rounds(with_planets(Companion(20.0, 15.0)))
    fap, baluev = 10 ** log_faps(rounds, stars[0]), 10 ** astronomer.baluev_log_faps(rounds)
    series, doubtful = rounds.series, baluev >= 0.01
    plain = LombScargle(series.time, series.rv, series.rv_err)
    expected = plain.false_alarm_probability(rounds.power[0], maximum_frequency=GRID.last)
    assert np.log(fap[0]) == pytest.approx(np.log(expected), abs=0.1)
    assert doubtful.any()
    assert fap[doubtful] * 300 == pytest.approx(np.rint(fap[doubtful] * 300))


@pytest.mark.parametrize("model", [2, 61, 124])
def test_the_bank_agrees_with_inverting_the_covariance(model):
    bank, white, time = rotation_bank(), 3.0, np.arange(200.0)
    columns = np.column_stack([np.sin(time / 5), np.cos(time / 3), SURVEY.star(1).series.rv])
    gram, log_determinant = bank.gram_matrices(columns, white)
    period, structure = bank.period[model], [0.58, 0.85][model // 5 % 2]
    rotation = noise.quasi_periodic(time, period, 3 * period, structure)
    covariance = np.eye(200) + (bank.amplitude[model] / white) ** 2 * rotation + 1e6  # the offset
    exact = columns.T @ np.linalg.solve(covariance, columns)
    scale = np.sqrt(np.outer(np.diag(exact), np.diag(exact)))
    assert np.all(np.abs(gram[..., model] - exact) < 0.04 * scale)  # the weakest modes are left out
    expected = np.linalg.slogdet(covariance)[1] - np.log(200e6)
    assert log_determinant[model] == pytest.approx(expected, rel=0.05)


def test_the_evidence_singles_out_the_planets():
    rounds = run_rounds(with_planets(Companion(17.3, 9.0), Companion(71.0, 7.0)))
    fit, odds = JointFit.of(rounds), gather_clues(rounds)["log_odds"]
    assert fit.frequency[:2] == pytest.approx([1 / 17.3, 1 / 71.0], abs=1e-3)
    assert fit.amplitude[:2] == pytest.approx([9.0, 7.0], abs=1.5)
    assert (odds > 0).tolist() == [True, True, False, False]


@pytest.mark.parametrize("kind", [CnnJudge, NeuralJudge])
def test_judges_ignore_the_origins_of_time_and_velocity(kind):
    judge, series = kind.load(), SURVEY.star(9).series
    moved = replace(series, time=series.time - 2_400_000.3, rv=series.rv + 31_000)
    before, after = (judge.log_odds(judge.inputs(run_rounds(one))) for one in (series, moved))
    assert after == pytest.approx(before, abs=0.02)


def test_the_network_is_figure_2_4():
    network = PeakNetwork.from_arrays(PeakNetwork.create(seed=1).to_arrays())
    periodogram = run_rounds(SURVEY.star(3).series).periodograms[0]
    x = ((np.sqrt(periodogram) - 0.12) / 0.08)[:, None]
    for width, layer in zip((2, 6, 8), network.convolutions, strict=True):
        filters = layer.weights[0].reshape(width, -1, 32).transpose(2, 0, 1)
        x = np.hstack([signal.correlate(x, one, "valid") for one in filters]).clip(0)
        x = x[: len(x) // 2 * 2].reshape(-1, 2, 32).max(axis=1)
    peak = np.log([periodogram.argmax() + 10, periodogram.max() + 1e-3]) + np.array([-4.3, 2])
    expected = network.dense(np.append(x / 16, 1.5 * peak)[None])
    assert x.shape == (118, 32)
    assert network.predict(periodogram[None]) == pytest.approx(expected.ravel(), abs=1e-4)


def test_simulate_writes_velocities_truth_and_peaks(cli, tmp_path):
    ran = cli("planets", "simulate", "--preset", "thesis", "--stars", 5, "-o", tmp_path / "s.fits")
    assert ran.status == 0, ran.err
    velocities, truth, peaks = (
        Table.read(tmp_path / f"s{part}.fits") for part in ("", ".truth", ".peaks")
    )
    same = planets.simulate(7, preset="thesis")
    assert np.array_equal(velocities["rv"], same.to_table()["rv"][:1000])
    assert np.array_equal(peaks["log_fap"], same.peaks()["log_fap"][:20])
    assert len(truth) == 11
    assert {"period", "k", "spectrum", "rotation_structure", "mean_error"} <= set(truth.colnames)
    assert peaks["periodogram"].shape == (20, 990)
    assert np.array_equal(peaks["periodogram"].argmax(axis=1), peaks["peak_index"])
    other = planets.simulate(5, preset="thesis", seed=1).to_table()
    assert not np.allclose(velocities["rv"], other["rv"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("simulate --preset thesis --calendars x.csv", "--calendars needs --preset survey"),
        ("simulate --peaks p.csv", "only --preset thesis"),
        ("simulate -o a.csv --truth a.csv", "different files"),
        ("train --judge cnn -o m.safetensors", "give --preset thesis"),
        ("train --preset thesis --judge cnn --stars 9999999 -o m.safetensors", "or fewer"),
        ("evaluate --stars 3", "--stars must be from 20"),
        ("evaluate --recall 62", "--recall must be"),
    ],
)
def test_senseless_options_are_refused(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    ran = cli("planets", *arguments.split())
    assert (ran.status, list(tmp_path.iterdir())) == (2, [])
    assert words in ran.err
