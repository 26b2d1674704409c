import gzip
import os
import struct

import numpy as np
import pytest

from skysift import InputError
from skysift.pulsars import read_candidate
from skysift.pulsars.evidence import evidence, find_pulse
from skysift.pulsars.folding import advance, scrunch
from skysift.pulsars.lyon import lyon_features
from skysift.pulsars.read import parse_candidate
from skysift.pulsars.read.catalogues import read_catalogue
from skysift.pulsars.thornton import thornton_features

MUTATIONS = int(os.environ.get("SKYSIFT_MUTATIONS", "150"))
WRITERS = {
    "pfd": lambda signal: signal.pfd(),
    "big-endian pfd": lambda signal: signal.pfd(">"),
    "phcx": lambda signal: signal.phcx(),
    "medlat": lambda signal: signal.phcx(medlat=True),
    "psrfits": lambda signal: signal.psrfits(),
    "dedispersed psrfits": lambda signal: signal.psrfits(dedispersed=True),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_same_aligned_candidate(observed, kind):
    candidate = parse_candidate(WRITERS[kind](observed(snr=200)))
    fold, seen = candidate.fold, candidate.observation
    assert (fold.period, fold.dm) == pytest.approx((0.25, 120))
    assert (seen.ra, seen.dec, seen.mjd, seen.duration) == pytest.approx((150, -0.5, 59000, 600))
    assert (seen.centre_frequency, seen.bandwidth) == (1387.5, 400)
    assert fold.frequencies == pytest.approx(1200 + 25 * np.arange(16))
    assert fold.profile.argmax() == 16
    for plane in (fold.subints, fold.subbands):
        assert np.abs(plane.argmax(axis=1) - 16).max() <= 1
    truth = observed(snr=200).cube(dispersed=False).sum(axis=(0, 1))
    assert np.corrcoef(fold.profile, truth)[0, 1] > 0.995


def test_phcx_subbands_rise_in_frequency(observed):
    signal = observed(snr=0)
    lowest = signal.cube(dispersed=False).sum(axis=0)[0]
    assert np.corrcoef(parse_candidate(signal.phcx()).fold.subbands[0], lowest)[0, 1] > 0.999


@pytest.mark.parametrize("kind", ["pfd", "psrfits"])
@pytest.mark.parametrize("drift", [-0.3, 0.4])
def test_a_fold_at_the_wrong_period_is_corrected(observed, kind, drift):
    fold = parse_candidate(WRITERS[kind](observed(drift=drift, snr=100))).fold
    steady = parse_candidate(WRITERS[kind](observed(snr=100))).fold
    assert find_pulse(fold.profile).snr == pytest.approx(find_pulse(steady.profile).snr, rel=0.25)
    assert abs(1 / fold.period - 4) * 600 < 0.02


def test_a_time_series_has_no_dm_curve_and_an_old_pfd_no_position(observed):
    candidate = parse_candidate(observed().pfd(time_series=True, position=False))
    assert candidate.fold.subbands.shape == (1, 64)
    assert np.isnan(candidate.observation.ra)
    assert np.isnan(lyon_features(candidate)).tolist() == [False] * 4 + [True] * 4
    assert np.isnan(thornton_features(candidate)).tolist() == [False] * 16 + [True] * 6


def test_a_bestprof_gives_the_period_error_only_to_its_own_fold(observed, tmp_path):
    (tmp_path / "a.pfd.gz").write_bytes(gzip.compress(observed().pfd()))
    for milliseconds, expected in [(250, 2.5e-9), (251, np.nan)]:
        text = f"# P_topo (ms)      =  N/A\n# P_bary (ms)      =  {milliseconds}  +/- 2.5e-06\n"
        (tmp_path / "a.pfd.bestprof").write_text(text)
        error = read_candidate(tmp_path / "a.pfd.gz").search.period_err
        assert error == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 0.95])
def test_a_truncated_file_is_refused(observed, kind, share):
    whole = WRITERS[kind](observed())
    with pytest.raises(InputError, match="truncated"):
        parse_candidate(whole[: int(share * len(whole))])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_refused(observed, encoding, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    for entity in ['"aaaaaaaaaa"', f'SYSTEM "{(tmp_path / "other.txt").as_uri()}"']:
        text = observed().phcx().decode().replace("parkes", "&a;")
        text = text.replace("<phcf>", f"<!DOCTYPE phcf [<!ENTITY a {entity}>]><phcf>")
        with pytest.raises(InputError, match="entities"):
            parse_candidate(text.encode(encoding))


def test_other_unusable_files_are_refused_with_their_cause(observed, tmp_path):
    huge = bytearray(observed().pfd())
    struct.pack_into("<3i", huge, 12, 90_000, 90_000, 128)
    cases = {
        "huge.pfd": (huge, "limit"),
        "long.pfd": (observed().pfd() + b"more", "longer than its header"),
        "empty.pfd": (b"", "empty"),
        "text.pfd": (b"These are the notes of last night.", "not a PRESTO"),
        "old.ar": (b" " + bytes(999), "Timer"),
        "raw.sf": (observed().psrfits(mode="SEARCH"), "search-mode"),
        "list.phcx": (b"<?xml version='1.0'?><peasoup_search/>", "peasoup_search"),
        "a.pfd.bestprof": (b"# Input file", "give its .pfd"),
    }
    for name, (content, cause) in cases.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_candidate(tmp_path / name)


def mutated(content, random, *, text=False):
    """Damage a few bytes, mostly where the structure is, or cut or repeat a stretch."""
    data = bytearray(content)
    for _ in range(random.integers(1, 5)):
        place = int(random.integers(min(len(data), random.choice([60, 500, 12_000, 10**9]))))
        match random.integers(8):
            case 0:
                del data[place + 1 : place + int(random.integers(200))]
            case 1:
                data[place:place] = data[place : place + int(random.integers(200))]
            case 2:
                data[place : place + 8] = struct.pack("<d", random.choice([0, np.nan, 1e300, -1]))
            case _:
                data[place] = (
                    random.choice(list(b"0123456789-.e< ")) if text else random.integers(256)
                )
    return bytes(data)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", ["pfd", "phcx", "psrfits"])
def test_a_mutated_file_is_measured_or_refused(observed, kind):
    content, random = WRITERS[kind](observed()), np.random.default_rng(0)
    refused = 0
    for _ in range(MUTATIONS):
        try:
            candidate = parse_candidate(mutated(content, random, text=kind != "pfd"))
        except InputError:
            refused += 1
            continue
        assert np.isfinite(evidence(candidate.fold)).all()
        assert len(lyon_features(candidate)) + len(thornton_features(candidate)) == 30
    assert 0 < refused < MUTATIONS


@pytest.mark.filterwarnings("ignore::skysift.SkysiftWarning")
def test_a_mutated_psrcat_is_read_or_refused(tmp_path):
    content = b"#CATALOGUE\nPSRJ J0000+00\nRAJ 00:06:04.8 2\nDECJ +18:34\nP0 0.69\nDM 12\n@---\n"
    random, read = np.random.default_rng(0), 0
    for _ in range(MUTATIONS):
        (tmp_path / "psrcat.db").write_bytes(mutated(content * 2, random, text=True))
        try:
            catalogue = read_catalogue(tmp_path / "psrcat.db")
        except InputError:
            continue
        read += 1
        assert np.all(catalogue.frequency > 0)
    assert read > 0


def test_advance_is_a_roll_of_each_row():
    random = np.random.default_rng(0)
    rows, bins = random.random((5, 12)), random.integers(-40, 40, 5)
    expected = [np.roll(row, -shift) for row, shift in zip(rows, bins, strict=True)]
    assert np.array_equal(advance(rows, (bins + 0.3) / 12), expected)


def test_scrunch_averages_neighbours():
    assert scrunch(np.arange(6.0), 3).tolist() == [0.5, 2.5, 4.5]
    assert scrunch(np.arange(5.0), 3).tolist() == [0.5, 3]


def test_real_headers_agree_with_the_index(real, index):
    for row in index:
        candidate = read_candidate(real / "candidates" / row["file"])
        fold, seen = candidate.fold, candidate.observation
        assert fold.period == pytest.approx(row["period_s"], rel=1e-9)
        assert (seen.ra, seen.dec) == pytest.approx((row["ra_deg"], row["dec_deg"]), abs=1e-4)
        assert len(fold.subints) == row["nsubint"]
        assert fold.subbands.shape == (row["nsubband"], row["nbin"])


def test_real_folds_match_prepfolds_own_best_profiles(real):
    paths = sorted(real.glob("candidates/presto_pfd/*.pfd"))
    assert len(paths) == 6
    for path in paths:
        candidate = read_candidate(path)
        best = np.loadtxt(f"{path}.bestprof")[:, 1]
        assert np.corrcoef(candidate.fold.profile, best)[0, 1] > 0.995
        assert 0 < candidate.search.period_err < 1e-8


def test_real_archives(real):
    fold = read_candidate(real / "other/parkes_fold.psrfits.ar").fold
    assert (fold.period, fold.dm) == pytest.approx((4.862781, 19.4))
    assert fold.subbands.shape == (128, 256)
    template = read_candidate(real / "other/B1855+09_template.psrfits").fold
    assert template.period == pytest.approx(0.0053621, rel=1e-4)
    with pytest.raises(InputError, match="Timer"):
        read_candidate(real / "other/parkes_fold.timer.ar")
