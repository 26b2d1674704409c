import numpy as np
import pytest
from astropy.table import Table

from skysift import InputError, SkysiftWarning, pulsars
from skysift.core.tables import read_table
from skysift.pulsars.definitions import LYON
from skysift.pulsars.read.labels import as_table, label_values, look_up, read_labels
from skysift.pulsars.read.tables import feature_rows

KAGGLE = [
    f" {moment} of the {curve}"
    for curve in ("integrated profile", "DM-SNR curve")
    for moment in ("Mean", "Standard deviation", "Excess kurtosis", "Skewness")
]
WEKA = [f"{c}_{m}" for c in ("Profile", "DM") for m in ("mean", "stdev", "skewness", "kurtosis")]


def body(table, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in table.iterrows())


def with_shuffled_index(table):
    return Table({"index": np.random.default_rng(0).permutation(len(table)), **table.columns})


def arff(names):
    attributes = "".join(f"@attribute {name} numeric\n" for name in names)
    return f"@relation HTRU_2\n{attributes}@attribute class {{0,1}}\n@data\n"


@pytest.mark.filterwarnings("ignore:the columns headed skewness")
@pytest.mark.parametrize(
    "write",
    [
        lambda table: body(table, end="\r"),
        lambda table: ",".join([*KAGGLE, "target_class"]) + "\n" + body(table),
        lambda table: arff(WEKA) + body(table),
        lambda table: ",".join(table.colnames) + ",\n" + body(table, end=",\n"),
        lambda table: body(table, end=",\n"),
        lambda table: ",".join(["", *table.colnames]) + "\n" + body(with_shuffled_index(table)),
        lambda table: body(with_shuffled_index(table)),
        lambda table: arff([f"Feature_{n}" for n in range(1, 9)]) + body(table),
        lambda table: (
            "\ufeff"
            + ";".join(table.colnames).upper()
            + "\r\n"
            + body(table, ";", "\r\n").replace(".", ",")
        ),
    ],
    ids=[
        *("as published", "swapped headers", "arff", "last comma", "last comma and no header"),
        *("saved index", "saved index and no header", "numbered arff", "spreadsheet"),
    ],
)
def test_every_copy_of_htru2_reads_the_same(feature_table, tmp_path, write):
    table = feature_table(60)
    (tmp_path / "t.csv").write_bytes(write(table).encode())
    rows = feature_rows(read_table(tmp_path / "t.csv"))
    assert rows.definitions == "htru2"
    assert rows.columns(LYON) == pytest.approx(np.column_stack([table[name] for name in LYON]))
    assert rows.labels.tolist() == table["label"].tolist()
    assert rows.ids.tolist() == [str(n) for n in range(60)]


def test_names_observations_and_row_counters_are_never_features(feature_table):
    table = feature_table(60)
    table["id"], table["obs"] = np.arange(60)[::-1], np.arange(60) % 7
    table["name"], table["unnamed: 0"] = np.arange(60) % 50 * 1.5, np.arange(60)
    table["snr"] = np.ones(60)
    rows = feature_rows(table)
    assert rows.names == (*LYON, "snr")
    assert (rows.ids[1], rows.observations[8]) == ("1.5", "1")


def test_nothing_that_gives_the_label_away_is_a_feature(feature_table):
    table = feature_table(60)
    for name in ("class", "Unnamed: 0", "cand_id", "RA_deg", "decj", "gb", "mjd_start", "selected"):
        table[name] = table["label"]
    table["obs_id"] = np.arange(60) % 7
    table["decay"] = table["snr_ratio"] = table["prof_std"]
    rows = feature_rows(as_table(table))
    assert rows.names == (*LYON, "decay", "snr_ratio")
    assert rows.observations[8] == "1"


def test_unusable_tables_name_the_cause(tmp_path):
    cases = {
        "1.5,2.5,3.5\n4.5,5.5,6.5\n": "no header and 3 numeric",
        "a,b\n1,2\n3,4\nfive,6\n": "'five' in row 3",
        "a,label\n1.5,maybe\n": "'maybe' is not understood",
        "a,definitions\n1.5,htru2\n2.5,presto\n": "mix the definitions",
    }
    for text, cause in cases.items():
        (tmp_path / "t.csv").write_text(text)
        with pytest.raises(InputError, match=cause):
            pulsars.rank(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["Pulsar", "RFI", "", "noise"], [1, 0, np.nan, 0]),
        ([1, -1], [1, 0]),
        ([1, -1, 0], [1, np.nan, 0]),
        ([True, False], [1, 0]),
        ([1.0, np.nan, 0.0], [1, np.nan, 0]),
    ],
)
def test_labels_as_people_write_them(written, meant):
    assert label_values(Table([written]).columns[0]) == pytest.approx(meant, nan_ok=True)


def test_a_label_follows_its_file_from_another_folder_but_not_to_a_namesake():
    labels = {"night/a.pfd": 1.0, "b.pfd": 0.0, "beam1/c.pfd": 1.0}
    with pytest.warns(SkysiftWarning, match="beam1/c.pfd"):
        found = look_up(labels, ["a.pfd", "night/b.pfd", "beam2/c.pfd"])
    assert found == pytest.approx([1, 0, np.nan], nan_ok=True)
    with pytest.raises(InputError, match="no label matches"):
        look_up(labels, ["x/b.pfd", "y/b.pfd"])
    with pytest.raises(InputError, match="both 0 and 1"):
        read_labels(Table({"id": ["a", "a"], "label": [0, 1]}))


@pytest.mark.parametrize(
    ("name", "definitions"),
    [
        ("htru2_lyon8.csv.gz", "htru2"),
        ("htru2_lyon8.arff.gz", "htru2"),
        ("htru1_lyon8_sample.csv.gz", "medlat"),
        ("lotaas1_30.csv.gz", "lotaas1"),
        ("htru2_binned30.csv.gz", "binned"),
        ("htru1_binned8.csv.gz", "binned"),
    ],
)
def test_real_tables_show_their_definitions_even_in_a_few_rows(real, name, definitions):
    table, random = read_table(real / "tables" / name), np.random.default_rng(0)
    samples = [table[random.choice(len(table), 10)] for _ in range(20)]
    for part in [table, table[table[table.colnames[-1]] == 1], *samples]:
        assert feature_rows(part).definitions == definitions


def test_the_shipped_model_refuses_another_surveys_table(cli, real):
    ran = cli("pulsars", "rank", real / "tables/htru1_lyon8_sample.csv.gz")
    assert ran.status == 2
    assert "medlat" in ran.err
    assert "trained on htru2" in ran.err
