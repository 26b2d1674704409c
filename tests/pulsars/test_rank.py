import shutil
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from skysift import InputError, SkysiftWarning, pulsars
from skysift.core.figures import new_figure
from skysift.core.tables import numbers, read_table, strings
from skysift.pulsars.definitions import LYON
from skysift.pulsars.evidence import EVIDENCE, evidence
from skysift.pulsars.read import parse_candidate
from skysift.pulsars.simulate import MIXTURE, simulate_evidence


def test_planted_pulsars_come_first_in_every_format(cli, survey, tmp_path):
    ran = cli("pulsars", "rank", survey, "-o", tmp_path / "ranked.csv")
    assert ran.status == 0
    assert "4 of 16 selected" in ran.out
    table = read_table(tmp_path / "ranked.csv")
    assert table.colnames[:3] == ["id", "probability", "known_source"]
    best = {"pulsar_0.pfd", "beam 2/pulsar_1.phcx", "pulsar_2.ar", "beam 2/pulsar_3.pfd"}
    assert set(table["id"][:4]) == best
    assert table["probability"][3] > 0.9
    assert table["probability"][4] < 0.2
    assert not any(strings(table["flag"]))
    in_python = pulsars.rank(survey)
    assert in_python.id.tolist() == table["id"].tolist()
    assert in_python.probability == pytest.approx(numbers(table["probability"]))


def test_a_bad_file_costs_no_other_result(cli, survey, tmp_path):
    shutil.copy(survey / "pulsar_0.pfd", tmp_path)
    (tmp_path / "pulsar_0.pfd.bestprof").write_text("# Input file = beam.fil\n")
    (tmp_path / "cut.pfd").write_bytes((survey / "pulsar_0.pfd").read_bytes()[:5000])
    ran = cli("pulsars", "rank", *tmp_path.iterdir())
    assert ran.status == 1
    assert "pulsar_0.pfd" in ran.out
    assert "cut.pfd: it is truncated" in ran.err
    assert "bestprof" not in ran.err
    assert "bestprof" not in cli("pulsars", "rank", tmp_path).err
    with pytest.warns(SkysiftWarning, match="truncated"):
        assert len(pulsars.rank([tmp_path / "cut.pfd", tmp_path / "pulsar_0.pfd"]).failures) == 1


@pytest.mark.parametrize("suffix", ["csv", "fits"])
def test_known_sources_and_groups_reach_the_table(cli, observed, tmp_path, suffix):
    (tmp_path / "known.csv").write_text("name,ra,dec,p0,dm\nB0957-00,150,-0.5,0.25,120\n")
    (tmp_path / "a.pfd").write_bytes(observed(snr=9).pfd())
    (tmp_path / "b.pfd").write_bytes(observed(period=0.125, snr=40).pfd())
    (tmp_path / "c.pfd").write_bytes(observed(period=0.31, snr=0).pfd())
    output = tmp_path / f"out.{suffix}"
    cli("pulsars", "rank", tmp_path, "--catalogue", tmp_path / "known.csv", "-o", output)
    table = read_table(output)
    assert strings(table["id"]).tolist() == ["b.pfd", "a.pfd", "c.pfd"]
    assert strings(table["known_source"]).tolist() == ["B0957-00", "B0957-00", ""]
    assert strings(table["harmonic"]).tolist() == ["1/2", "1", ""]
    assert (table["group"].tolist(), table["group_size"].tolist()) == ([1, 1, 3], [2, 2, 1])


def test_workers_and_the_order_of_inputs_change_nothing(survey, monkeypatch):
    monkeypatch.setattr("skysift.pulsars.sources.CHUNK_FILES", 4)
    files = sorted(survey.rglob("*.*"))
    alone, shared = pulsars.rank(files, jobs=1), pulsars.rank(files[::-1], jobs=2)
    assert alone.id.tolist() == shared.id.tolist()
    assert alone.probability.tolist() == shared.probability.tolist()


@given(shift=st.integers(0, 63), scale=st.floats(1e-12, 1e12), offset=st.floats(-1e4, 1e4))
def test_phase_zero_gain_and_baseline_change_no_evidence(observed, shift, scale, offset):
    fold = parse_candidate(observed(snr=12).pfd()).fold
    parts = {
        name: scale * (np.roll(getattr(fold, name), shift, axis=-1) + offset)
        for name in ("profile", "subints", "subbands")
    }
    assert evidence(replace(fold, **parts)) == pytest.approx(evidence(fold), abs=1e-6)


def test_the_reported_snr_is_near_the_planted_one(observed):
    candidates = [parse_candidate(observed(snr=24, seed=seed).pfd()) for seed in range(20)]
    # A boxcar recovers about nine tenths of a Gaussian pulse's S/N.
    assert np.median(pulsars.rank(candidates).table["snr"]) == pytest.approx(0.9 * 24, rel=0.1)


def test_candidates_in_memory_and_a_lone_profile(observed):
    whole = parse_candidate(observed().pfd())
    series = parse_candidate(observed().pfd(time_series=True))
    lone = replace(series, fold=replace(series.fold, subints=series.fold.profile[None]))
    table = pulsars.rank([whole, series, lone]).to_table()
    table.sort("id")
    assert min(table["probability"][:2]) > 0.8
    assert table["flag"].tolist() == ["", "", "only a profile to judge"]


def test_the_shipped_model_is_calibrated_on_fresh_simulations():
    """Fails too if the evidence is changed and the model is not rebuilt."""
    values, kinds = simulate_evidence(seed=10**6, count=1200)
    model = pulsars.Classifier.load()
    assert model.features == EVIDENCE
    assert set(kinds) == set(MIXTURE)
    probability, truth = model.probability(values), kinds == "pulsar"
    assert np.mean((probability > 0.5) == truth) > 0.94
    assert probability.mean() == pytest.approx(truth.mean(), abs=0.02)
    assert np.mean(model.flags(values) != "") < 0.01


def test_tables_and_arrays_go_to_the_htru2_model(feature_table):
    table = feature_table()
    ranked = pulsars.rank(table)
    assert table["label"][ranked.id[:50].astype(int)].mean() > 0.8
    array = np.column_stack([table[name] for name in LYON])
    assert pulsars.rank(array).probability.tolist() == ranked.probability.tolist()
    reordered = pulsars.rank(table[table.colnames[::-1]][::-1])
    assert reordered.probability == pytest.approx(ranked.probability, abs=1e-5)
    with pytest.raises(InputError, match="needs columns that are not here: prof_std"):
        pulsars.rank(table[[name for name in LYON if name != "prof_std"]])


def test_rows_of_several_tables_say_which_they_are_from(feature_table, survey, tmp_path):
    for name in ("a.csv", "b.csv"):
        feature_table(3).write(tmp_path / name)
    table = pulsars.rank(tmp_path).to_table()
    assert sorted(zip(table["table"], table["id"], strict=True))[2:4] == [
        ("a.csv", "2"),
        ("b.csv", "0"),
    ]
    mixed = pulsars.rank([tmp_path / "a.csv", survey / "pulsar_0.pfd"])
    assert sorted(mixed.id) == ["0", "1", "2", "pulsar_0.pfd"]


def test_doubtful_rows_are_flagged_and_keep_their_score(feature_table):
    table = feature_table(12)
    table["prof_std"][0], table["prof_mean"][1] = np.nan, 1e30
    for name in LYON:
        table[name][2] = np.nan
    ranked = pulsars.rank(table).to_table()
    flags = dict(zip(ranked["id"], ranked["flag"], strict=True))
    assert flags["0"] == "no prof_std"
    assert flags["1"] == "prof_mean is far outside the training range"
    assert flags["3"] == ""
    assert ranked["id"][-1] == "2"
    assert np.isnan(ranked["probability"]).sum() == 1


def test_every_result_draws_its_own_numbers(survey, feature_table):
    first, second, third, fourth = new_figure().subplots(1, 4)
    ranked = pulsars.rank(survey)
    periods = ranked.plot(first).collections[0].get_offsets()[:, 0]
    assert sorted(periods) == sorted(ranked.table["period"])
    assert (
        sum(bar.get_height() for bar in pulsars.rank(feature_table()).plot(second).patches) == 600
    )
    assert len(pulsars.features(survey).plot(third).collections[0].get_offsets()) == 16
    assert pulsars.evaluate(feature_table()).plot(fourth).lines[0].get_xdata()[-1] == 1


def test_the_shipped_model_on_the_real_files(real, index):
    labels = Table({"id": index["file"], "label": numbers(index["label"])})
    files = [real / "candidates" / file for file in index["file"]]
    # Six of the 54 labelled pulsars look like noise; docs/benchmarks/pulsars.md has the evidence.
    assert pulsars.evaluate(files, labels=labels).metrics["recall"] >= 48 / 54
    one_beam = pulsars.rank(real / "candidates/htru_one_beam_phcx")
    assert len(one_beam) == 67
    assert np.sum(one_beam.probability > 0.5) <= 2
