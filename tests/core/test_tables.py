import gzip
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from astropy import units
from astropy.table import MaskedColumn, Table
from pyarrow import parquet

from skysift.core import tables
from skysift.core.errors import InputError
from skysift.core.limits import Limit
from skysift.core.tables import find_column, numbers, read_table, strings, tidy

CLEAN = "name,teff,feh\n007,5778.5,-0.25\n012,4400.25,0.5\n345,6100.75,1.125\n"
EXPECTED = {
    "name": ["007", "012", "345"],
    "teff": [5778.5, 4400.25, 6100.75],
    "feh": [-0.25, 0.5, 1.125],
}
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = CLEAN.replace(",", "  ")

AS_SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no final newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "decimal commas and spaces": EUROPEAN.replace(";", " "),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands points": EUROPEAN.replace("5778", "5.778").replace("4400", "4.400"),
    "thousands spaces": EUROPEAN.replace("5778", "5\xa0778").replace("4400", "4\u202f400"),
    "thousands commas": CLEAN.replace("5778.5", '"5,778.5"'),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "fortran": CLEAN.replace("5778.5", "5.7785D+03"),
    "capitals": CLEAN.upper(),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": CLEAN.replace(",", ", ").replace("0.5\n", '"0.5"\n'),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "My stars, 2024\n\n" + CLEAN,
    "padded title": "My stars,,\nExported,2024,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "comments": "# made by hand, once, in May\n" + CLEAN.replace("012", "# 011,1.0,2.0\n012"),
    "units row": f"{HEADER}\n,K,dex\n{BODY}",
    "units in names": f"Name,Teff (K),FeH [dex]\n{BODY}",
    "repeated header": CLEAN.replace("345", HEADER + "\n345"),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "footer": CLEAN + "(3 rows)\n",
    "total": CLEAN + "Total,16279.5,1.375\n",
    "spaces": SPACED,
    "commented header": "# From a paper of 2011\n# " + SPACED,
    "remark after a row": SPACED.replace("0.5\n", "0.5  # cloudy, 2 tries\n"),
    "rdb": f"{HEADER}\n----,----,---\n{BODY}".replace(",", "\t"),
    "typed rdb": f"{HEADER}\nS,N,N\n{BODY}".replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "arff": "% stars\n@relation r\n@attribute name string\n@attribute 'teff' numeric\n"
    "@ATTRIBUTE feh real\n@data\n" + BODY.replace("\n", " % remark\n"),
}

IPAC = (
    '\\STAR_ID = "A"\n|   a |    b |\n| int | real |\n|     |  m/s |\n    1    2.5\n    2    3.5\n'
)
MRT = f"""Title: Stars
Table: Two of them
{"=" * 80}
Byte-by-byte Description of file: t.txt
{"-" * 80}
   Bytes Format Units Label Explanations
{"-" * 80}
   1-  2 I2     ---   a     Number
   4-  6 F3.1   m/s   b     Speed
{"-" * 80}
 1 2.5
 2 3.5
"""
VIZIER = """#---Details of Columns:
    a       (I2)   Number [ucd=meta.id]
    b (m/s) (F3.1) Speed [ucd=phys.veloc]
-- ---
   b (
a  m/s)
-- ---
 1 2.5
 2 3.5
"""
VIZIER_TSV = (
    "#Column\ta\t(I2)\tNumber\n#Column\tb\t(F3.1)\tSpeed\na\tb\n \tm/s\n--\t---\n1\t2.5\n2\t3.5\n"
)


@pytest.fixture
def read(tmp_path):
    def read_saved(content):
        path = tmp_path / "a table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return read_saved


def as_lists(table):
    return {name: table[name].tolist() for name in table.colnames}


def saved(tmp_path, extension):
    table = Table({"Source_ID": [5853498713190525697, 2, 3], "name": ["007", "b c", "d"]})
    table["RV"] = MaskedColumn([1.5, 2.5, 3.5], mask=[False, True, False], unit="km/s")
    path = tmp_path / f"t.{extension}"
    table.write(path, format="votable" if extension == "vot" else None)
    return path.read_bytes()


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    filled = {name: cells for name, cells in as_lists(read(AS_SAVED[form])).items() if any(cells)}
    assert filled == EXPECTED


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("extension", ["ecsv", "fits", "parquet", "vot"])
def test_standard_formats_are_known_by_content(read, tmp_path, extension, compress):
    table = read(compress(saved(tmp_path, extension)))
    assert table["source_id"][0] == 5853498713190525697
    assert strings(table["name"]).tolist() == ["007", "b c", "d"]
    np.testing.assert_array_equal(numbers(table["rv"]), [1.5, np.nan, 3.5])
    assert table["rv"].unit == units.km / units.s
    assert table.meta["written"]["rv"] == "RV"


@pytest.mark.parametrize("text", [IPAC, MRT, VIZIER, VIZIER.replace(" 2 3", "  2  3"), VIZIER_TSV])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_described_text_keeps_its_units(read, text, line_end):
    table = read(text.replace("\n", line_end))
    assert as_lists(table) == {"a": [1, 2], "b": [2.5, 3.5]}
    assert table["b"].unit == units.m / units.s


def test_parquet_of_other_tools(read, tmp_path):
    columns = {
        "id": pa.array([5853498713190525697, None]),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "flux": pa.array([[1.0, 2.0], [3.0]]),
    }
    parquet.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert table["id"].tolist() == [5853498713190525697, None]
    assert table["kind"].tolist() == ["a", "b"]
    assert [list(cell) for cell in table["flux"]] == [[1.0, 2.0], [3.0]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["5853498713190525697", "", "1"], [5853498713190525697, None, 1]),
        (["58534987131905256971234", "1"], ["58534987131905256971234", "1"]),
        (["5853498713190525697.0", "2.0"], [5853498713190525697, 2]),
        (["1234.10", "1234.01"], ["1234.10", "1234.01"]),
        (["1"] * 40 + ["007"], ["1"] * 40 + ["007"]),
        (["'=A1", "'-x", "'b'"], ["=A1", "-x", "'b'"]),
        (["0x1F", "2"], ["0x1F", "2"]),
        (["2E5", "1e3"], ["2E5", "1e3"]),
        (["HD 1", "NA", "None"], ["HD 1", "NA", "None"]),
    ],
)
def test_names_survive(read, cells, expected):
    table = read("id,x\n" + "".join(f"{cell},1.5\n" for cell in cells))
    assert table["id"].tolist() == expected


@pytest.mark.parametrize("missing", ["", "NaN", "n/a", "--", "undefined", "\\nodata", "#N/A", "?"])
def test_missing_cells(read, missing):
    table = read(f"a,b\n{missing},1\n2.5,{missing}\n3.5,3\n")
    np.testing.assert_array_equal(numbers(table["a"]), [np.nan, 2.5, 3.5])
    assert table["b"].tolist() == [1, None, 3]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id\nHD 1\nHD 2\n", {"id": ["HD 1", "HD 2"]}),
        ("Labels, May\nid,label\na b,WD\nc d,M\n", {"id": ["a b", "c d"], "label": ["WD", "M"]}),
        ("id,0,1,2\n7,0.5,1.5,2.5\n", {"id": [7], "0": [0.5], "1": [1.5], "2": [2.5]}),
        ("ra\tn\n12 34 56.7\t1\n", {"ra": ["12 34 56.7"], "n": [1]}),
        ('a,b\n"x,\ny",1\n"z ""w""",2\n', {"a": ["x,\ny", 'z "w"'], "b": [1, 2]}),
        ('a,b\n1,"x\n2,y\n', {"a": [1, 2], "b": ["x", "y"]}),
        ('star v\n"HD 1" 2.5\n"HD 2" 3.5\n', {"star": ["HD 1", "HD 2"], "v": [2.5, 3.5]}),
        ("name;g\na, b;4.250\nc;4.500\n", {"name": ["a, b", "c"], "g": [4.25, 4.5]}),
        (
            '"a" "b"\n"1" 5 6\n"2" 7 8\n"3" 9 0\n',
            {"col1": [1, 2, 3], "a": [5, 7, 9], "b": [6, 8, 0]},
        ),
        ("jd err rv\n1 2 3 4\n", {"jd": [1], "err": [2], "rv": [3], "col4": [4]}),
        ("r,R\n1,2\n", {"r": [1], "R": [2]}),
        ("a,a\n1,2\n", {"a": [1], "a_2": [2]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", {"a": [1, 4, 7], "b": [2, None, 8], "c": [3, 6, 9]}),
        ("Julian Date RV error\n1.5 2.5\n", {"julian_date": [1.5], "rv_error": [2.5]}),
    ],
)
def test_awkward_layouts(read, text, expected):
    assert as_lists(read(text)) == expected


@pytest.mark.parametrize("above", ["", "HD1234\n", "# taken from Smith\n", "# unit = m/s\n"])
@pytest.mark.parametrize("rows", ["1.5 2 3\n4.5 5 6\n", "1.5,2,3\r4.5,5,6", "1,5 2\t3\n4,5 5\t6\n"])
def test_a_file_without_a_header_loses_no_row(read, above, rows):
    table = read(above + rows)
    assert as_lists(table) == {"col1": [1.5, 4.5], "col2": [2, 5], "col3": [3, 6]}
    assert table.meta["headerless"]


@pytest.mark.parametrize("flaw", ["about 1", "<1", "1?", "", "n/a", "-", "unknown"])
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("title", ["", "My stars, 2024\n\n"])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,label", "c{}.pfd,{}"),
        ("psrj,raj,p0,dm", "J000{}+62,00:02:58,{},218.6"),
        ("name,a,b", "HD {0},{1},{1}"),
        ("kic,kind,x", "K{},star,{}"),
        ("name,teff\n,K", "HD {},{}"),
        ("jd,rv", "{}.5,{}"),
    ],
)
def test_a_flawed_first_row_is_a_row(read, header, row, title, count, flaw):
    cells = [flaw] * count + ["1"] * 6
    table = read(f"{title}{header}\n" + "\n".join(row.format(*pair) for pair in enumerate(cells)))
    assert table.colnames == header.split("\n")[0].split(",")
    assert len(table) == len(cells)


@pytest.mark.parametrize(
    ("text", "first_column"),
    [
        ("# id label\na.pfd n/a\nb.pfd 0\nc.pfd 1\n", {"id": ["a.pfd", "b.pfd", "c.pfd"]}),
        ("id\nVega\n12\n13\n14\n", {"id": ["Vega", "12", "13", "14"]}),
        ("kic,kind,x\na,qso,1\nb,star,\nc,qso,2\nd,qso,3\n", {"kic": ["a", "b", "c", "d"]}),
        ("Exported by,Jane\nkic,x\na,1\nb,2\n", {"kic": ["a", "b"]}),
        ("Exported by,Jane\nname,band 1\na,1\nb,2\n", {"name": ["a", "b"]}),
        ("Exported by,Jane\nkic,K\na,1\nb,2\n", {"kic": ["a", "b"]}),
        ("RV time series data\nbjd vel e tel\n1.5 2 3 a\n2.5 3 4 a\n", {"bjd": [1.5, 2.5]}),
        ("wavelength,flux\nmicron,Jy\n1.5,2\n2.5,3\n", {"wavelength": [1.5, 2.5]}),
        ("bjd rv err\n-2450000 m/s m/s\n1.5 2 3\n2.5 3 4\n", {"bjd": [1.5, 2.5]}),
    ],
)
def test_where_the_header_ends(read, text, first_column):
    assert dict([next(iter(as_lists(read(text)).items()))]) == first_column


def test_a_short_row_does_not_shift_its_cells(read):
    table = read("t rv err s\n" + "1.5 -20.5 1.5 0.25\n" * 9 + "2.5 1.5 0.25\n3.5 2.5 1.5 0.25\n")
    assert np.isnan(numbers(table["rv"])).tolist() == [False] * 9 + [True, False]


@pytest.mark.parametrize(("late", "value"), [("n/a", np.nan), ('"2,5"', 2.5), ("oops", np.nan)])
def test_an_odd_cell_far_down_a_long_table(read, late, value):
    table = read("a,b\n" + "1.25,7\n" * 200_000 + f"{late},8\n")
    np.testing.assert_array_equal(numbers(table["a"])[-2:], [1.25, value])
    assert table["b"].sum() == 7 * 200_000 + 8


def test_numbers_read_back_exactly(read):
    values = np.random.default_rng(0).normal(size=(3000, 3)) * [1e-20, 1, 1e20]
    table = read("a,b,c\n" + "\n".join(",".join(map(repr, row)) for row in values.tolist()))
    np.testing.assert_array_equal(np.column_stack(list(table.itercols())), values)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("# only this\n", "only comments"),
        ("<!DOCTYPE html>\n<html><body>1,2,3</body></html>", "web page"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (b"PK\x03\x04...", "workbook"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (CLEAN + "1,2.5,3.5,4.5\n" + BODY, "line 5 has 4 cells"),
        ("a\tb\n1,234\t5\n2,345\t6\n", "decimals or thousands"),
        (b"PAR1 nothing", "not a valid Parquet"),
        ('<VOTABLE><STREAM href="rows.bin"/></VOTABLE>', "outside itself"),
        ('<VOTABLE><TABLE nrows="99999999999"/></VOTABLE>', "header claims"),
    ],
)
def test_bad_input_gets_one_line_with_path_and_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"\A.*a table\.csv: .*{cause}.*\Z"):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot be opened"):
        read_table(tmp_path / "absent.csv")


def test_a_fits_header_may_not_claim_more_than_the_file_holds(read, tmp_path):
    honest = b"NAXIS2  =                    3"
    with pytest.raises(InputError, match="header claims"):
        read(saved(tmp_path, "fits").replace(honest, honest[:-12] + b"9" * 12))


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_the_size_limit(read, monkeypatch, compress):
    monkeypatch.setattr(tables, "TABLE_BYTES", Limit(10_000, "bytes", "split it"))
    with pytest.raises(InputError, match="outside the limit"):
        read(compress(b"1,2\n" * 10_000))


def test_finding_columns():
    table = tidy(Table({"Source ID": [1], "[Fe/H]": [0.1], "Teff (K)": [5000]}))
    assert find_column(table, "id", "sourceid") == "source_id"
    assert find_column(table, "feh") == "[fe/h]"
    assert find_column(table, "logg") is None
    assert table["teff"].unit == units.K


def test_pandas_is_not_imported(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN + "9,,n/a\n")
    saved(tmp_path, "fits")
    script = "import sys, skysift.core.tables as t; t.read_table('t.csv'); t.read_table('t.fits')"
    script += "; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 0
