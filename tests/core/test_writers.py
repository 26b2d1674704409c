import csv
import json
import warnings

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits, votable
from astropy.table import QTable, Table
from hypothesis import given
from hypothesis import strategies as st

from skysift import InputError
from skysift.core import rows as rows_module
from skysift.core.files import whole_file
from skysift.core.rows import Rows, encode_table, join_tables
from skysift.core.writers import write_table

FORMATS = ["csv", "ecsv", "fits", "parquet", "vot"]


@pytest.fixture
def table():
    table = Table(
        meta={"settings": {"model": "abc", "note": "long " * 40}, "long_keyword": "x" * 99}
    )
    table["id"] = ['a, "b"', "<c> & d", "#e;f"]
    table["k"] = [1 / 3, 1e-300, 5e20] * u.m / u.s
    table["single"] = np.float32([0.1, 2, -3])
    table["source"] = [6_917_528_997_577_384_321, 0, -1]
    table["count"] = np.ma.array([1, 2, 3], mask=[0, 1, 0], dtype=np.uint8)
    table["known"] = [True, False, True]
    return table


@pytest.mark.parametrize("kind", FORMATS)
def test_astropy_reads_back_every_value(table, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(rows_module, "_BLOCK_BYTES", 130)
    write_table(table, tmp_path / f"t.{kind}")
    back = Table.read(tmp_path / f"t.{kind}")
    assert back.colnames == table.colnames
    for name in ("id", "k", "source"):
        assert list(back[name]) == list(table[name])
    assert np.array_equal(np.float32(back["single"]), table["single"])
    assert [str(value) for value in back["known"]] == ["True", "False", "True"]
    counts = np.ma.filled(back["count"].astype(float), np.nan)
    np.testing.assert_array_equal(counts, [1, np.nan, 3])
    assert back["k"].unit == (None if kind == "csv" else u.m / u.s)


@pytest.mark.parametrize("kind", FORMATS[1:])
def test_settings_travel_with_the_table(table, kind, tmp_path):
    path = tmp_path / f"t.{kind}"
    write_table(table, path)
    if kind == "vot":
        infos = votable.parse_single_table(path, verify="exception").infos
        settings = json.loads({info.name: info.value for info in infos}["settings"])
    elif kind == "fits":
        with fits.open(path) as hdus:
            hdus.verify("exception")
            settings = json.loads(hdus[1].header["SETTINGS"])
    else:
        settings = Table.read(path).meta["settings"]
    assert settings == table.meta["settings"]


@pytest.mark.parametrize("kind", FORMATS)
def test_no_rows_and_other_alphabets(table, kind, tmp_path):
    write_table(table[:0], tmp_path / f"empty.{kind}")
    assert Table.read(tmp_path / f"empty.{kind}").colnames == table.colnames
    write_table(QTable({"id": ["τ Ceti\udce9"], "p": [1] * u.d}), tmp_path / f"greek.{kind}")
    expected = r"\u03c4 Ceti\ufffd" if kind == "fits" else "τ Ceti\ufffd"
    assert Table.read(tmp_path / f"greek.{kind}")["id"][0] == expected


@pytest.mark.parametrize("kind", FORMATS[1:])
def test_vector_columns(kind, tmp_path):
    write_table(Table({"v": [[1.0, 2.0], [3.0, 4.5]]}), tmp_path / f"t.{kind}")
    assert Table.read(tmp_path / f"t.{kind}")["v"].tolist() == [[1, 2], [3, 4.5]]


@pytest.mark.parametrize("kind", FORMATS[1:])
def test_units_outside_a_format_s_standard_survive(kind, tmp_path):
    units = [u.jupiterMass, u.earthMass, u.dex, u.percent, u.pc / u.cm**3]
    write_table(Table([[1.0]] * len(units), units=units), tmp_path / f"t.{kind}")
    with warnings.catch_warnings(action="ignore", category=u.UnitsWarning):
        back = Table.read(tmp_path / f"t.{kind}")
    for column, unit in zip(back.itercols(), units, strict=True):
        assert u.Unit(str(column.unit)).to(unit) == pytest.approx(1, rel=1e-5)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "@SUM(A1)", "+45 2688", "-1+2", " =2", "-12", "BD+20 2457", "a\nb", ""]
    write_table(Table({"=id": names}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=id"] + ["'" + name for name in names[:5]] + names[5:]


def test_an_existing_or_misnamed_output_is_refused(table, tmp_path):
    (tmp_path / "t.csv").write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        write_table(table, tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"must end in one of \.csv"):
        write_table(table, tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="cannot be written"):
        write_table(table, tmp_path / "t.csv" / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "precious"


def test_a_write_that_breaks_off_leaves_the_old_file(tmp_path):
    (tmp_path / "t").write_text("old")
    with pytest.raises(ZeroDivisionError), whole_file(tmp_path / "t", overwrite=True) as file:
        file.write(bytes(file.write(b"new") // 0))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_joining_widens_types_and_masks_absent_columns():
    empty = Table(names=["id", "x"])
    parts = [empty, Table({"id": ["a"], "x": [1]}), Table({"id": ["long"], "x": [0.5], "y": [7]})]
    rows = Rows.decode(lambda: map(encode_table, parts))
    for joined in (join_tables(parts), rows.table(next(iter(rows.blocks)))):
        assert [joined[name].tolist() for name in joined.colnames] == [
            ["a", "long"],
            [1.0, 0.5],
            [None, 7],
        ]


@given(st.lists(st.sampled_from([0.0, 0.5, 1.0, np.nan]) | st.floats(-9, 9), max_size=700))
def test_ranking_on_disk_agrees_with_a_stable_sort(tmp_path, monkeypatch, values):
    monkeypatch.setattr(rows_module, "_BLOCK_BYTES", 400)
    monkeypatch.setattr(rows_module, "_RUN_BYTES", 4096)
    scores = np.tile(np.array(values, float), 40)[:3000]
    table = Table({"row": np.arange(len(scores)), "score": scores})
    blocks = Rows.of(table).ranked("score", scratch=tmp_path).blocks
    order = np.concatenate([block["row"] for block in blocks])
    assert order.tolist() == np.argsort(-scores, kind="stable").tolist()
