import csv
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import QTable, Table
from astropy.time import Time

from skysift.core.errors import InputError
from skysift.planets.read import ReadOptions, combine, read_combined, read_velocities

N = 24
JD = 2458700.625 + 11.25 * np.arange(N)
RV = np.random.default_rng(1).normal(0, 8, N).round(2)
ERROR = np.random.default_rng(2).uniform(1, 2, N).round(2)
OTHER = np.random.default_rng(3).uniform(0.1, 0.3, N).round(3)
PAIR = np.arange(N) % 2


@pytest.fixture
def save(tmp_path):
    def save_columns(header, *columns, name="star.csv", delimiter=","):
        cells = np.broadcast_arrays(*(np.asarray(column).astype(str) for column in columns))
        rows = [delimiter.join(row) for row in zip(*cells, strict=True)]
        (tmp_path / name).write_text("\n".join([header, *rows]))
        return tmp_path / name

    return save_columns


def one(source, **options):
    (series,) = read_velocities(source, ReadOptions(**options)).series
    return series


def assert_measurements(series, time=JD, rv=RV, rv_err=ERROR):
    np.testing.assert_allclose(series.time, time, rtol=0, atol=1e-6)
    np.testing.assert_allclose(series.rv, rv, atol=1e-6)
    np.testing.assert_allclose(series.rv_err, rv_err)


@pytest.mark.parametrize(
    "header",
    [
        "time,mnvel,errvel",
        "BJD_TDB,RV,RV_ERR",
        "jdb,vrad,svrad",
        "HJD,RVel,e_RVel",
        "t,vel,err",
        "Julian Date,Radial Velocity (m/s),Uncertainty (m/s)",
        "CCFJDMOD,CCFRVMOD,DVRMS",
        "drs_bjd,drs_ccf_rvc,drs_dvrms",
        "BJD,DRVmlcnzp,e_DRVmlcnzp",
        "bjd,rv,drv",
        "JD,RV,sigRV",
        "jd,rv_ms,rv_err_ms",
        "Time [BJD],RV [m s-1],\N{GREEK SMALL LETTER SIGMA}RV [m s-1]",
        "time,rvs,errs",
        "x,y,yerr",
        "# HARPS_RVs, final, version",
        "",
    ],
)
def test_usual_names(save, header):
    assert_measurements(one(save(header, JD, RV, ERROR)))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("e_fwhm,fwhm,e_rv,berv,exptime,rv,bjd", (OTHER, OTHER, ERROR, OTHER, OTHER, RV, JD)),
        ("mjd,bjd,rv,err", (JD - 2400000.51, JD, RV, ERROR)),
        ("bjd,rv,e_rv,rvc,e_rvc", (JD, OTHER, OTHER, RV, ERROR)),
        ("bjd,avc,e_avc,rvc,e_rvc", (JD, "", "", RV, ERROR)),
        ("bjd,s,err,rv,err", (JD, OTHER, OTHER, RV, ERROR)),
        ("bjd,rv_model,rv_obs,rv_err", (JD, OTHER, RV, ERROR)),
        (
            "Time [MJD],CCF RV [m/s],CCF RV Err. [m/s],CBC RV [m/s],CBC RV Err. [m/s]",
            (JD - 2400000.5, OTHER, OTHER, RV, ERROR),
        ),
        ("", (np.arange(N), JD - 2400000, RV, ERROR)),
        ("", ("HD1", JD, RV, "+/-", ERROR)),
    ],
)
def test_the_right_columns_among_others(save, header, columns):
    assert_measurements(one(save(header, *columns)))


@pytest.mark.parametrize(
    ("header", "offset"),
    [
        ("rjd", 2400000),
        ("time", 2400000),
        ("MJD", 2400000.5),
        ("BTJD", 2457000),
        ("bkjd", 2454833),
        ("BJD-2457000", 2457000),
        ("BJD_2458000", 2458000),
        ('"Time (BJD - 2,458,500)"', 2458500),
        ("# times are BJD - 2457000\ntime", 2457000),
        ("# times are MJD\ntime", 2400000.5),
        ("jd", 2450000),
        ("jd", 2440000),
        ("MJD", 0),
    ],
)
def test_time_origins(save, header, offset):
    series = one(save(f"{header},rv,err", JD - offset, RV, ERROR))
    assert_measurements(series)
    assert series.time_offset == offset


@pytest.mark.parametrize(("name", "origin"), [("t", 2457000), ("date", 2415018.5)])
def test_a_hidden_origin_stops_nothing(save, name, origin):
    path = save(f"{name},rv,err", JD - origin, RV, ERROR)
    series = one(path)
    assert_measurements(series, time=JD - origin)
    assert series.time_offset is None
    assert any("origin unknown" in note for note in series.notes)
    assert_measurements(one(path, time_offset=origin))


def test_an_offset_is_not_added_to_full_julian_dates(save):
    assert_measurements(one(save("jd,rv,err", JD, RV, ERROR), time_offset=2450000))


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("date", "%Y-%m-%dT%H:%M:%S"),
        ("date", "%Y/%m/%d %H:%M"),
        ("date", "%d.%m.%Y %H:%M"),
        ("date", "%m/%d/%Y %I:%M %p"),
        ("date", "%d %b %Y %H:%M"),
        ("date", '"%B %d, %Y %H:%M"'),
        ("date,UT", "%Y-%m-%d,%H:%M:%S"),
        ("date,time", "%Y-%m-%d,%H:%M:%S"),
    ],
)
def test_calendar_dates(save, header, form):
    noon = datetime.fromisoformat("2000-01-01T12:00")
    dates = [(noon + timedelta(days=jd - 2451545)).strftime(form) for jd in JD]
    assert_measurements(one(save(f"{header},rv,err", dates, RV, ERROR)))


@pytest.mark.parametrize(
    ("header", "rv_unit", "error_unit"),
    [
        ("jd,rv,err", 1000, 1000),
        ("jd,RV (KM/S),err", 1000, 1000),
        ("jd,rv [cm/s],err [cm/s]", 0.01, 0.01),
        ("jd,rv (km/s),err (m/s)", 1000, 1),
        ("jd,rv_kms,err", 1000, 1),
        ("jd,rv,err", 1000, 1),
        ("jd,rv,err\nd,km s-1,m s-1", 1000, 1),
        ("# gamma = 31.2 km/s\njd,rv,err", 1, 1),
    ],
)
def test_units(save, header, rv_unit, error_unit):
    series = one(save(header, JD, (RV + 31200) / rv_unit, ERROR / error_unit))
    assert_measurements(series, rv=RV + 31200)


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        ("jd,rv,err,FWHM [km/s]", 1),
        ("# RV of HD 1, FWHM in km/s\njd,rv,err,fwhm", 1),
        ("# Velocities are in km/s\njd,rv,err,fwhm", 1000),
    ],
)
def test_only_the_unit_of_the_velocities_counts(save, header, factor):
    assert_measurements(one(save(header, JD, RV, 0.25, OTHER)), rv=RV * factor, rv_err=factor / 4)


def test_an_ambiguous_unit_needs_a_choice(save):
    with pytest.raises(InputError, match="--rv-unit"):
        one(save("jd,rv,err", JD, RV / 8 - 56, 0.2))
    named = save("jd,rv,err", JD, RV, 0.4, name="binary.kms.rv")
    assert_measurements(one(named), rv=RV * 1000, rv_err=400)
    path = save("jd,rv,err", JD, RV, 0.04)
    with pytest.raises(InputError, match="--rv-unit m/s or --rv-unit km/s"):
        one(path)
    assert_measurements(one(path, rv_unit="km/s"), rv=RV * 1000, rv_err=40)
    assert_measurements(one(save("jd,rv,err,fwhm", JD, RV, 0.04, 7000 + OTHER)), rv_err=0.04)


@pytest.mark.parametrize(
    ("rv", "rv_err"), [(RV / 8 - 43, 0.4), (RV / 12 + 20, 0.6), (RV / 40, 0.25), (RV / 8, 0.15)]
)
def test_rough_velocities_in_km_are_not_taken_for_precise_ones(save, rv, rv_err):
    with pytest.raises(InputError, match="--rv-unit m/s or --rv-unit km/s"):
        one(save("jd,rv,err", JD, rv, rv_err))


@pytest.mark.parametrize(
    ("rv", "rv_err"),
    [(RV / 6, 0.25), (RV / 8, 0.4), (RV / 4 - 480, 0.4), (RV + 60, 0.4), (RV / 4 + 43, 1.2)],
)
def test_precise_velocities_need_no_unit(save, rv, rv_err):
    assert_measurements(one(save("jd,rv,err", JD, rv, rv_err)), rv=rv, rv_err=rv_err)


@pytest.mark.parametrize("rv_err", [2.0, 200 * units.cm / units.s])
def test_one_value_of_a_mapping_stands_for_all_rows(rv_err):
    time, rv = Time(JD, format="jd"), RV * units.m / units.s
    series = one({"time": time, "rv": rv, "rv_err": rv_err, "instrument": "APF"})
    assert_measurements(series, rv_err=2)
    assert series.instruments == ("APF",)


@pytest.mark.parametrize(("second", "noted"), [("hd1", False), ("HD 2", True)])
def test_combining_says_when_the_files_name_different_stars(save, second, noted):
    first = one(save("# star = HD 1\njd,rv,err", JD, RV, ERROR, name="a.csv"))
    other = save(f"# star = {second}\njd,rv,err", JD + 1, RV, ERROR, name="b.csv")
    joined = read_combined([first, other])
    assert (joined.star, len(joined)) == ("HD 1", 2 * N)
    assert any("HD 1 and" in note for note in joined.notes) == noted


@pytest.mark.parametrize(("rv", "rv_err"), [(RV / 8 - 43, 0.4), (RV / 8, 0.15)])
def test_activity_indices_show_that_velocities_are_precise(save, rv, rv_err):
    series = one(save("jd,rv,err,s_index", JD, rv, rv_err, OTHER))
    assert_measurements(series, rv=rv, rv_err=rv_err)


def test_velocities_in_km_with_small_errors_in_m(save):
    series = one(save("jd,rv,err", JD, RV / 1000 + 31.2, 0.5))
    assert_measurements(series, rv=RV + 31200, rv_err=0.5)


def test_an_offset_that_makes_no_julian_dates_is_said_to_be_added(save):
    series = one(save("t,rv,err", JD - 2458000, RV, ERROR), time_offset=100)
    assert_measurements(series, time=JD - 2457900)
    assert "added 100 to the times" in series.notes[-1]


@pytest.mark.parametrize("in_km", [np.arange(N) < 8, np.arange(N) >= 8])
def test_instruments_in_different_units(save, in_km):
    scale, rv = np.where(in_km, 1000, 1), RV + 31200 * in_km
    series = one(save("jd,rv,err,tel", JD, rv / scale, ERROR / scale, np.where(in_km, "a", "b")))
    assert_measurements(series, rv=rv)


def test_sentinel_rows_are_dropped_aloud(save):
    lost = np.arange(N) == 5
    series = one(save("jd,rv,err", JD, np.where(lost, -9999999, RV), ERROR))
    assert_measurements(series, JD[~lost], RV[~lost], ERROR[~lost])
    assert f"dropped 1 of {N} rows: no time, velocity or error" in series.notes


@pytest.mark.parametrize(
    ("header", "extra", "instruments"),
    [
        ("jd,rv,err,tel", [np.where(PAIR, "b'j'", "b'k'")], ("j", "k")),
        ("jd,rv,err,inst", [np.where(PAIR, "APF", "apf ")], ("APF",)),
        ("jd,rv,err,ins_name,ins_mode", ["X", np.where(PAIR, "HR", "UHR")], ("X HR", "X UHR")),
        ("jd,rv,err,n", [PAIR], ("unnamed",)),
        ("", [np.where(PAIR, "FEROS", "CHIRON")], ("CHIRON", "FEROS")),
        ("", [PAIR + 1], ("1", "2")),
        ("", [0, PAIR, -1], ("0", "1")),
        ("", [OTHER], ("unnamed",)),
    ],
)
def test_instruments(save, header, extra, instruments):
    assert one(save(header, JD, RV, ERROR, *extra)).instruments == instruments


@pytest.mark.parametrize(
    ("name", "header", "upgrade", "label"),
    [
        ("a_HARPS.csv", "jd,rv,err", 2457170, "HARPS"),
        ("a_KECK.csv", "jd,rv,err", 2453236, "HIRES"),
        ("a.csv", "# instrument = ESPRESSO\njd,rv,err", 2458660, "ESPRESSO"),
        ("a.csv", "bjd,RV_mlc_nzp,e_RV_mlc_nzp", 2457170, "HARPS"),
    ],
)
def test_an_upgrade_gets_two_zero_points(save, name, header, upgrade, label):
    series = one(save(header, JD - JD[10] + upgrade + 1, RV, ERROR, name=name))
    eras = [series.instruments[code] for code in series.instrument]
    assert eras == [f"{label}-pre"] * 10 + [f"{label}-post"] * (N - 10)
    assert series.labels == (label,)
    assert "separate zero points" in series.notes[-1]


@pytest.mark.parametrize("name", ["a_HARPS-N.csv", "a_harpsn.csv", "sharps.csv", "a.csv"])
def test_other_spectrographs_are_not_split(save, name):
    series = one(save("jd,rv,err", JD - JD[10] + 2457171, RV, ERROR, name=name))
    assert len(series.instruments) == 1


@pytest.mark.parametrize("star", [[], ["HD1"]])
def test_unnamed_labels_before_the_time(save, star):
    series = one(save("", *star, np.where(PAIR, "APF", "PFS"), JD, RV, ERROR))
    assert (series.instruments, len(series)) == (("APF", "PFS"), N)


def test_indices_and_mass(save):
    header = "jd,rv,err,S_MW,sig_s,log R'HK,CCF FWHM [km/s],bis_span,H-alpha,Mstar"
    series = one(save(header, JD, RV, ERROR, OTHER, ERROR, OTHER - 5, 7 + OTHER, RV, OTHER, 0.8))
    assert set(series.indices) == {"s_index", "log_rhk", "fwhm", "bis", "halpha"}
    assert series.indices["s_index"].tolist() == OTHER.tolist()
    assert series.stellar_mass == 0.8


def test_exposures_that_failed_quality_control_are_dropped(save):
    series = one(save("rjd,rv,rv_err,drs_qc", JD, RV, ERROR, np.arange(N) > 1))
    assert_measurements(series, JD[2:], RV[2:], ERROR[2:])


@pytest.mark.parametrize(
    "columns",
    ["c,B,a", "3,2,1", "err=a, rv=2, time=c", ["c", "b", "a"], {"time": "c", "rv": "b", "err": 1}],
)
def test_named_columns(save, columns):
    assert_measurements(one(save("a,b,c", ERROR, RV, JD), columns=columns))


@pytest.mark.parametrize(
    "options", [{"rv_unit": "mph"}, {"time_offset": np.nan}, {"columns": "speed=a"}]
)
def test_mistaken_options(options):
    with pytest.raises(InputError, match=r"^--"):
        ReadOptions(**options)


def test_a_bad_star_does_not_lose_the_others(save):
    stars = ["007"] * 10 + ["flat"] * 6 + ["few"] * 2 + ["HD 1", "hd1"] * 3
    rv = np.where(np.array(stars) == "flat", 1.0, RV)
    read = read_velocities(save("star,jd,rv,err", stars, JD, rv, ERROR))
    assert [(series.star, len(series)) for series in read.series] == [("007", 10), ("HD 1", 6)]
    causes = {failure.id: failure.cause for failure in read.failures}
    assert "constant" in causes.pop("flat")
    assert "too few" in causes.pop("few")
    assert not causes


def test_names_of_exposures_are_not_stars(save):
    series = one(save("name,jd,rv,err", [f"r{i}" for i in range(N)], JD, RV, ERROR, name="b.1.csv"))
    assert series.star == "b.1"


@pytest.mark.parametrize("extension", ["fits", "ecsv", "parquet"])
def test_astropy_files_with_units(tmp_path, extension):
    speed = units.km / units.s
    table = QTable({"time": Time(JD, format="jd"), "rv": RV * speed, "rv_err": ERROR * speed})
    table.write(tmp_path / f"t.{extension}")
    assert_measurements(one(tmp_path / f"t.{extension}"), rv=RV * 1000, rv_err=ERROR * 1000)


def test_tables_in_memory_are_read_and_left_alone():
    columns = {"BJD": JD, "RV (m/s)": RV, "e_RV": ERROR, "Star": ["a"] * N}
    table = Table(columns)
    dated = pd.DataFrame(columns).drop(columns="BJD")
    dated.index = pd.to_datetime(JD - 2440587.5, unit="D", utc=True).rename("date")
    timed = QTable({"t": Time(JD, format="jd"), "v": RV * units.m / units.s, "err": ERROR})
    for source in (table, columns, pd.DataFrame(columns), dated, timed, np.c_[JD, RV, ERROR]):
        assert_measurements(one(source))
    assert table.colnames == list(columns)
    assert not table.meta
    assert table["RV (m/s)"].unit is None


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("time,flux,flux_err", (JD, RV, ERROR), "no column of velocities"),
        ("time,rv,fwhm,e_fwhm", (JD, RV, ERROR, ERROR), "no column of velocity errors"),
        ("time,rv1,e_rv1,rv2,e_rv2", (JD, RV, ERROR, RV, ERROR), "rv1 and rv2 could each"),
        ("time,rv,err", (JD, RV, 0), "zero or negative"),
        ("time,rv,err", (JD, 5, ERROR), "constant"),
        ("time,rv,err", (JD, "n/a", ERROR), "no usable rows"),
        ("time,rv,err", ([], [], []), "no usable rows"),
        ("time,rv,err", (JD, [f"({abs(v)})" if v < 0 else v for v in RV], 1), "not plain numbers"),
        ("time,rv (m/s),err", (JD, RV / 1000, ERROR / 1000), "no star has"),
        ("date,rv,err", ([f"0{i}/02/2020" for i in range(1, 9)], RV[:8], 1), "day first or"),
    ],
)
def test_bad_input_gets_one_line_with_file_cause_and_remedy(save, header, columns, cause):
    with pytest.raises(InputError, match=rf"\A.*star\.csv: .*{cause}.*; .*\Z"):
        one(save(header, *columns))


class TestCombine:
    @pytest.fixture
    def files(self, save):
        return [
            save("jd,rv,err,s", JD[:21], RV[:21], ERROR[:21], OTHER[:21], name="HD1_APF.csv"),
            save(
                "mjd,rv,err", JD[21:] - 2400000.5, RV[21:] / 1e3, ERROR[21:] / 1e3, name="HD1_b.csv"
            ),
        ]

    @pytest.mark.parametrize("step", [1, -1])
    def test_files_become_instruments(self, files, step):
        series = read_combined(files[::step])
        assert_measurements(series)
        assert (series.star, series.instruments) == ("HD1", ("APF", "HD1_b"))
        assert np.isnan(series.indices["s_index"]).sum() == 3

    def test_a_hidden_origin_is_asked_for_and_given_to_that_file_alone(self, files, save):
        files.append(save("t,rv,err", JD + 300 - 2457000, RV, ERROR, name="HD1_c.csv"))
        with pytest.raises(InputError, match=r"HD1_c\.csv: .*--time-offset"):
            read_combined(files)
        series = read_combined(files, ReadOptions(time_offset=2457000))
        np.testing.assert_allclose(series.time, np.append(JD, JD + 300), rtol=0, atol=1e-6)

    def test_a_shared_label_is_no_shared_zero_point(self):
        parts = [one({"t": np.arange(N) + i, "rv": RV, "err": ERROR, "tel": PAIR}) for i in (0, 50)]
        series = combine(parts)
        assert (len(series.instruments), series.time_offset) == (4, None)

    def test_no_measurement_counts_twice(self, files):
        assert_measurements(read_combined([*files, files[0]]))

    def test_a_table_of_many_stars_is_refused(self, files, save):
        with pytest.raises(InputError, match="holds 2 stars"):
            read_combined([*files, save("star,jd,rv,err", PAIR, JD, RV, ERROR)])


def test_real_files_give_the_expected_values(data_dir):
    folder = data_dir / "rv" / "formats"
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    hidden = []
    for row in rows:
        series = one(folder / row["file"])
        if series.time_offset is None:
            hidden.append(row["file"])
            series = one(folder / row["file"], time_offset=float(row["time_offset"]))
        found = {
            "usable_rows": len(series),
            "time_span_days": series.span,
            "time_offset": series.time_offset,
            "first_jd": series.time[0],
            "median_err_ms": np.median(series.rv_err),
            "rv_std_ms": series.rv.std(ddof=1),
            "n_instruments": len(series.labels),
        }
        expected = {key: float(row[key]) for key in found}
        assert found == pytest.approx(expected, rel=0, abs=1e-3), row["file"]
        assert f"velocities in {row['rv_unit']} " in " ".join(series.notes)
    assert hidden == ["epic203771098.csv"]


def test_the_sun_and_the_challenges_are_in_the_right_unit(data_dir):
    assert 1 < one(data_dir / "rv/sun/harpsn_daily.csv").rv.std() < 3
    folder = data_dir / "rv" / "challenges"
    paths = [*folder.glob("dumusque2016/*.rdb"), *folder.glob("eprv3/rvs_*")]
    assert len(paths) == 23
    assert all(0.2 < np.median(one(path).rv_err) < 2 for path in paths)
