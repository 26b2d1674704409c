from fractions import Fraction

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

from skysift import InputError, pulsars
from skysift.core.tables import strings
from skysift.pulsars import Observation
from skysift.pulsars.groups import Detections, group
from skysift.pulsars.read.catalogues import read_catalogue

PARKES = {"telescope": "Parkes", "mjd": 59000, "duration": 600, "centre_frequency": 1380}
LOFAR = PARKES | {"telescope": "LOFAR", "centre_frequency": 135}
ECLIPTIC = SkyCoord(200, 30, unit="deg").barycentricmeanecliptic
PSRCAT = f"""#CATALOGUE 2
PSRJ     J1000-0030     ref
RAJ      10:00:00.0  2  ref
DECJ     -00:30
P0       0.25        1
DM       120
@----------
PSRJ     J1320+3000
ELONG    {ECLIPTIC.lon.deg}
ELAT     {ECLIPTIC.lat.deg}
F0       30
F1       -3.8E-10
PEPOCH   49000
DM       57
@----------
PSRJ     J0400+1000
RAJ      04:00
DECJ     +10:00
F0       200
DM       20
PB       0.1
A1       1.4
@----------
"""


@pytest.fixture
def catalogue(tmp_path):
    (tmp_path / "psrcat.db").write_text(PSRCAT)
    return read_catalogue(tmp_path / "psrcat.db")


@pytest.mark.parametrize("ratio", ["1", "2", "1/2", "3/5", "1/16", "22"])
def test_harmonics_are_named(catalogue, ratio):
    seen = Observation(ra=150, dec=-0.3, **PARKES)
    match = catalogue.match(0.25 * float(Fraction(ratio)) * 1.0001, 124, seen)
    assert (match.name, str(match.harmonic)) == ("J1000-0030", ratio)
    assert match.separation == pytest.approx(0.2)


def test_another_period_or_dm_is_a_new_source(catalogue):
    seen = Observation(ra=150, dec=-0.5, **PARKES)
    assert catalogue.match(0.251, 120, seen) is None
    assert catalogue.match(0.25, 200, seen) is None


def test_the_radius_and_dm_tolerance_follow_the_telescope(catalogue):
    parkes, lofar = (Observation(ra=154, dec=-0.5, **each) for each in (PARKES, LOFAR))
    assert catalogue.match(0.25, 120, parkes) is None
    assert catalogue.match(0.25, 120, parkes, radius=5).name == "J1000-0030"
    assert catalogue.match(0.25, 120, lofar).name == "J1000-0030"
    assert catalogue.match(0.25, 125, lofar) is None


def test_spin_down_orbits_and_ecliptic_positions_are_allowed_for(catalogue):
    slowed = 1 / (30 - 3.8e-10 * 10_000 * 86400)
    match = catalogue.match(slowed, 57, Observation(ra=200, dec=30, **PARKES))
    assert match.name == "J1320+3000"
    assert match.separation < 1e-3
    assert catalogue.match(0.005 * 1.001, 20, Observation(ra=60, dec=10, **PARKES)) is not None


def test_without_a_position_only_the_pulsars_own_period_counts(catalogue):
    assert catalogue.match(0.25, 120, Observation()).name == "J1000-0030"
    assert catalogue.match(0.5, 120, Observation()) is None


@pytest.mark.parametrize("ending", ["\r\n", "\r", " \t\n\n"])
def test_psrcat_survives_an_editor(catalogue, tmp_path, ending):
    (tmp_path / "saved.db").write_bytes(PSRCAT.replace("\n", ending).encode("utf-8-sig"))
    saved = read_catalogue(tmp_path / "saved.db")
    assert saved.names.tolist() == ["J1000-0030", "J1320+3000", "J0400+1000"]
    assert saved.directions == pytest.approx(catalogue.directions)


@pytest.mark.parametrize(
    "columns",
    [
        {"PSRJ": ["A"], "RAJ": ["10:00:00"], "DECJ": ["-00:30:00"], "F0": [4.0]},
        {"name": ["A"], "ra": ["10h00m00s"], "dec": ["-00d30m00s"], "p0": [0.25]},
        {"name": ["A"], "ra": ["10 00 00"], "dec": ["\N{MINUS SIGN}00° 30'"], "p0": [0.25]},
        {"name": ["A"], "ra": [150.0], "dec": [-0.5], "period": [250] * units.ms},
        {"Name": ["A"], "RA_deg": [150.0], "Dec_deg": [-0.5], "P0 (s)": [0.25], "DM": [120]},
    ],
)
def test_any_table_serves_as_a_catalogue(columns):
    match = read_catalogue(Table(columns)).match(0.25, 120, Observation(ra=150, dec=-0.5, **PARKES))
    assert match.name == "A"
    assert match.separation < 1e-6


def test_a_catalogue_without_periods_is_refused():
    with pytest.raises(InputError, match="p0"):
        read_catalogue(Table({"name": ["A"], "ra": [1.0], "dec": [2.0]}))


def test_harmonics_and_beams_are_grouped():
    rows = [  # period, DM, right ascension, MJD
        (0.25, 120, 150.0, 59000),
        (0.125, 121, 150.0, 59000),  # its harmonic
        (0.25001, 119, 150.5, 59000),  # in the next beam
        (0.75003, 119, 150.5, 59000),  # and a harmonic there
        (0.25, 400, 150.0, 59000),  # another DM
        (0.25, 120, 150.0, 59001),  # another night
        (0.31, 120, 150.0, 59000),  # another period
        *((0.02, 0.1, 150 + beam / 2, 59000) for beam in range(13)),
        (np.nan, np.nan, np.nan, np.nan),
    ]
    period, dm, ra, mjd = np.array(rows).T
    ones = np.ones(len(rows))
    groups = group(Detections(period, dm, ra, 0 * ones, mjd, 600 * ones, 1380 * ones))
    assert groups.leader.tolist() == [0, 0, 0, 0, 4, 5, 6, *[7] * 13, 20]
    assert groups.size[[3, 4, 8]].tolist() == [4, 1, 13]
    assert groups.beams[[3, 4, 8]].tolist() == [2, 1, 13]


def test_beams_are_grouped_whichever_harmonic_leads_in_each():
    hertz, beam = np.array([(100, 0), (50, 1), (150, 2), (50, 0), (100, 2), (61, 2)]).T
    ones = np.ones(6)
    groups = group(Detections(1 / hertz, ones, beam / 2, ones, ones, 600 * ones, 1380 * ones))
    assert groups.leader.tolist() == [0, 0, 0, 0, 0, 5]
    assert groups.beams.tolist() == [3, 3, 3, 3, 3, 1]


def test_chance_does_not_chain_a_crowded_pointing_into_one_group():
    random, ones = np.random.default_rng(0), np.ones(3900)
    period, dm = 10 ** random.uniform(-3, 0, 3900), random.uniform(0, 1000, 3900)
    ra = random.integers(13, size=3900) / 2
    assert group(Detections(period, dm, ra, ones, ones, 600 * ones, 1380 * ones)).size.max() < 30


@pytest.mark.parametrize(("name", "share"), [("atnf_v2.65.csv.gz", 0.9), ("psrcat_old.db.gz", 0.8)])
def test_real_candidates_get_their_atnf_names(real, index, name, share):
    files = [real / "candidates" / file for file in index["file"]]
    table = pulsars.rank(files, catalogue=real / "catalogue" / name, jobs=1).to_table()
    found = {row["id"]: (row["known_source"], row["harmonic"]) for row in table}
    expected = zip(files, strings(index["atnf"]), strings(index["atnf_ratio"]), strict=True)
    agree = [found[file.name] == (atnf, ratio) for file, atnf, ratio in expected if atnf]
    assert np.mean(agree) >= share
    assert not any(found[file.name][0] for file in files if "one_beam" in file.parent.name)
