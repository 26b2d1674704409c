import struct
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

from skysift import pulsars
from skysift.core.tables import numbers, read_table
from skysift.pulsars.definitions import LYON, THORNTON
from skysift.pulsars.fitting import Curve, evaluate, fit
from skysift.pulsars.lyon import moments
from skysift.pulsars.read import parse_candidate, pfd
from skysift.pulsars.thornton import thornton_features

X = np.arange(64.0)
FITS = [
    (Curve.SINE, [0.05, 1], [0.052, 0.5], (10, 10)),
    (Curve.SINE_SQUARED, [0.02, 1], [0.021, 0.5], (10, -10)),
    (Curve.BELL, [5, 30, 20], [12, 25, 9], ()),
    (Curve.PINNED_BELL, [5, 20], [12, 9], (30,)),
    (Curve.PULSES, [3, 30, 20, 4], [20, 33, 25, 1], ()),
    (Curve.PULSES, [3, 20, 20, 4, 5, 44, 9, 4], [5, 22, 15, 1, 3, 41, 5, 6], ()),
    (Curve.SMEARING, [9, 1.4, 2], [8, 1, 0], (30, 0.05, 0.01)),
    (Curve.SMEARING, [9, 1.4, 2, 3], [8, 1, 0, 0], (30, 0.05, 0.01)),
]


@pytest.mark.parametrize(("curve", "truth", "start", "constants"), FITS)
def test_fits_end_where_minpack_does(curve, truth, start, constants):
    noise = np.random.default_rng(0).normal(0, 0.5, len(X))
    y = evaluate(curve, np.array(truth, float), X, constants) + noise
    start = np.array(start, float)
    expected, _ = optimize.leastsq(lambda p: y - evaluate(curve, p, X, constants), start)
    found, model = fit(curve, start, X, y, constants)
    assert model == pytest.approx(evaluate(curve, expected, X, constants), abs=1e-3)
    assert found[0] == pytest.approx(expected[0], rel=1e-4)


def test_moments_agree_with_scipy():
    values = np.random.default_rng(0).gamma(2, size=128)
    expected = values.mean(), values.std(), stats.skew(values), stats.kurtosis(values)
    assert moments(values) == pytest.approx(expected)


def named(candidate):
    return dict(zip(THORNTON, thornton_features(candidate), strict=True))


@pytest.mark.parametrize("shift", [0, 16, 47, 48])
def test_the_fitted_width_is_the_pulses_wherever_it_lies(observed, shift):
    candidate = parse_candidate(observed(snr=300).pfd())
    moved = replace(candidate.fold, profile=np.roll(candidate.fold.profile, shift))
    features = named(replace(candidate, fold=moved))
    assert features["t08"] == pytest.approx(2.3548 * 0.02 * 64, rel=0.05)
    assert (features["t12"], features["t14"], features["t15"]) == (250, 120, 3 / 64)


def test_the_dm_curve_is_judged_in_the_files_own_band(observed):
    candidate = parse_candidate(observed().pfd())
    # t17 is |1 - g|, and the same curve from a band claimed to be narrower needs a larger g.
    factors = [
        1
        + named(replace(candidate, observation=replace(candidate.observation, bandwidth=b)))["t17"]
        for b in (100, 50)
    ]
    assert factors[1] == pytest.approx(2 * factors[0], rel=0.01)


def test_the_command_writes_thirty_features_and_their_definitions(cli, survey, tmp_path):
    assert cli("pulsars", "features", survey, "-o", tmp_path / "f.csv").status == 0
    table, result = read_table(tmp_path / "f.csv"), pulsars.features(survey)
    assert table.colnames[:32] == ["id", *LYON, *THORNTON, "definitions"]
    assert set(table["definitions"]) == {"presto", "htru2", "psrfits"}
    assert numbers(table["prof_kurt"]) == pytest.approx(result.values[:, 3])
    assert "prof_kurt" in cli("pulsars", "features", survey).out
    assert "it is a table" in cli("pulsars", "features", tmp_path / "f.csv").err


@pytest.fixture(scope="module")
def expected(real):
    return read_table(real / "candidates/expected_features.csv")


def test_lyons_features_match_the_published_and_pulsar_feature_lab(real, expected):
    def is_reference(row):
        return row["origin"] == ("published" if row["file"].endswith(".gz") else "pfl")

    rows = [row for row in expected if is_reference(row)]
    assert len(rows) == 51
    for row in rows:
        found = pulsars.features(real / "candidates" / row["file"]).values[0, :8]
        assert found == pytest.approx([row[name] for name in LYON], rel=1e-4, abs=1e-4)


def test_thorntons_features_match_pulsar_feature_lab_given_its_slips(real, expected, monkeypatch):
    """The slips are put back: the fixed bands, and no period or Doppler correction."""
    monkeypatch.setattr(pfd, "_phase_error", lambda times, *_: 0 * times)
    agree = []
    for row in expected[expected["origin"] == "pfl"]:
        path = real / "candidates" / row["file"]
        if path.suffix == ".pfd":
            data, place = bytearray(path.read_bytes()), 48
            for _ in range(4):
                place += 4 + struct.unpack_from("<i", data, place)[0]
            struct.pack_into("<d", data, place + 72, 0)
            candidate, (centre, width) = parse_candidate(bytes(data)), (135, 32)
        else:
            candidate, (centre, width) = pulsars.read_candidate(path), (1374, 400)
        band = replace(candidate.observation, centre_frequency=centre, bandwidth=width)
        found = thornton_features(replace(candidate, observation=band))
        agree.append(np.isclose(found, [row[name] for name in THORNTON], rtol=1e-3, atol=1e-3))
    share = dict(zip(THORNTON, np.mean(agree, axis=0), strict=True))
    for number in (3, 4, 12, 14, 15, 20, 21, 22):
        assert share[f"t{number:02}"] == 1
    # Fits without a clear minimum stop in different places.
    for number in (1, 2, 5, 6, 7, 13, 16, 17, 18, 19):
        assert share[f"t{number:02}"] > 0.9
