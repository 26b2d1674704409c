import numpy as np
import pytest
from astropy.table import Table

from skysift import planets
from skysift.core.errors import InputError
from skysift.core.figures import new_figure
from skysift.planets.astronomer.examine import examine
from skysift.planets.model.kepler import YEAR, minimum_mass
from skysift.planets.searching import make_searcher
from skysift.planets.sensitivity.injections import Host, is_same


def make_star(points=70, span=120.0, k=0.0, seed=0, star="star"):
    rng = np.random.default_rng(seed)
    time = np.sort(rng.uniform(0, span, points))
    rv = k * np.sin(2 * np.pi * time / 7.3) + rng.normal(0, 2, points)
    return planets.Series.from_arrays(time, rv, 2.0, star=star)


def write(series, path):
    names = ["time", "rv (m/s)", "rv_err (m/s)"]
    Table([series.time, series.rv, series.rv_err], names=names).write(path)
    return path


def true_share(period, k):
    """A made-up search: worse at long periods, and blind at one year."""
    odds = (k / (2 * (1 + period / 100) ** 0.5)) ** 6
    return np.where(abs(period - YEAR) < 3, 0.0, odds / (1 + odds))


@pytest.fixture
def made_up_search(monkeypatch):
    def recovers(host, period, k, ecc, rng):
        return bool(rng.random() < true_share(period, k))

    monkeypatch.setattr(Host, "recovers", recovers)


def test_limits_are_where_a_known_search_recovers_nine_in_ten(made_up_search):
    series, shares = make_star(span=1500), []
    for seed in range(4):
        star = planets.limits(series, seed=seed, jobs=1).stars[0]
        reached = np.isfinite(star.k_limit)
        assert (reached == (abs(star.period - YEAR) > 3)).all()
        shares.append(true_share(star.period, star.k_limit)[reached].mean())
        assert true_share(star.period, star.k_half)[reached].mean() == pytest.approx(0.5, abs=0.15)
        assert star.flag[star.period.tolist().index(YEAR)] == "90% is never reached"
    assert 0.86 < np.mean(shares) < 0.94


def test_limits_hold_where_recovery_levels_off(monkeypatch):
    def share(k):
        return (1 - 0.3 / (1 + (k / 6) ** 2)) / (1 + (2 / k) ** 12)

    monkeypatch.setattr(Host, "recovers", lambda _, p, k, ecc, rng: rng.random() < share(k))
    stars = [planets.limits(make_star(), seed=seed, jobs=1).stars[0] for seed in range(6)]
    assert 0.86 < np.mean([np.nanmean(share(star.k_limit)) for star in stars]) < 0.94


def test_periods_beyond_the_data_have_no_limit(made_up_search):
    star = planets.limits(make_star(), max_period=1000, injections=100, jobs=1).stars[0]
    beyond = star.period > star.search.series.span
    assert beyond.any()
    assert (np.isnan(star.k_limit) == beyond).all()
    assert set(np.array(star.flag)[beyond]) == {"longer than the data"}


def test_masses_follow_from_the_amplitudes(made_up_search):
    found = planets.limits(make_star(), stellar_mass=0.5, ecc=0.3, injections=50, jobs=1)
    row = found.to_table()[10]
    assert row["msini_limit"] == minimum_mass(row["period"], row["k_limit"], 0.3, 0.5)
    assert "Earth" in found.stars[0].plot(new_figure().subplots(), mass=True).get_ylabel()
    massless = planets.limits(make_star(), injections=50, jobs=1).stars[0]
    assert np.isnan(massless.msini_limit).all()
    with pytest.raises(InputError, match="stellar_mass"):
        massless.plot(new_figure().subplots(), mass=True)


@pytest.mark.parametrize("judge", ["neural", "fap"])
def test_the_real_search_finds_planets_above_the_limit_and_not_far_below(judge):
    series, rng = make_star(k=30), np.random.default_rng(5)
    star = planets.limits(series, judge=judge, injections=100, jobs=1).stars[0]
    assert [round(signal.period, 1) for signal in star.search.planets] == [7.3]
    searcher = make_searcher(judge=judge)
    rows = np.flatnonzero((star.period < 30) & (abs(star.period - 7.3) > 1))[::4]

    def share(factor):
        host = Host(series, searcher)
        trials = zip(star.period[rows], factor * star.k_limit[rows], strict=True)
        return np.mean([host.recovers(period, k, 0.0, rng) for period, k in trials])

    assert share(1.3) >= 0.8
    assert share(0.25) <= 0.2


@pytest.mark.parametrize("known", [[], [7.3]])
def test_a_planet_stays_in_and_does_not_pass_for_the_injected_one(known):
    searcher, series = make_searcher(known=known), make_star(k=30)
    host = Host.of(searcher.search_star(series), searcher)
    assert np.array_equal(host.series.rv, series.rv)
    assert not host.recovers(7.3, 0.01, 0.0, np.random.default_rng(0))
    assert host.recovers(19.0, 10.0, 0.0, np.random.default_rng(0))


def test_orbits_to_fit_mean_fewer_injections_unless_told(made_up_search):
    def count(k, **options):
        return len(planets.limits(make_star(k=k), jobs=1, **options).stars[0].injections.k)

    assert count(0) > count(30) > count(30, known=[7.3]) > count(30, injections=60) == 60


def test_known_planets_belong_to_one_star(tmp_path):
    paths = [write(make_star(), tmp_path / name) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match="known"):
        planets.limits(paths, known=[7.3], jobs=1)


def test_a_shared_name_picks_no_star(made_up_search):
    found = planets.limits(make_star(), injections=50, jobs=1)
    assert found["star"] is found.stars[0]
    with pytest.raises(KeyError, match="2 stars"):
        type(found)(2 * found.stars)["star"]


def test_the_thesis_network_has_limits_only_at_its_periods():
    series = planets.simulate(3, preset="thesis").series[2]
    assert len(examine(series, make_searcher(judge="cnn").scope).fit.orbits) == 1
    star = planets.limits(series, judge="cnn", injections=50, jobs=1).stars[0]
    assert 10 < star.period.min() < 11 < 90 < star.period.max() < 100
    assert not star.search.planets
    assert 2 < star.k_limit.min() < star.k_limit.max() < 15  # no spike at that classical orbit
    refused = Host(series, make_searcher(judge="cnn"))
    assert not refused.recovers(4.2, 100.0, 0.0, np.random.default_rng(0))


def test_only_the_right_period_counts():
    assert is_same(10.001, 10, span=1000)
    assert not is_same(10.3, 10, span=1000)
    assert not is_same(600, 800, span=1000)


def test_the_command_writes_a_table_and_a_page(cli, tmp_path, open_page):
    path = write(make_star(points=40), tmp_path / "quiet.csv")
    options = ["--injections", 50, "--stellar-mass", 1, "--report", tmp_path / "limits.html"]
    assert cli("planets", "limits", path, "-o", tmp_path / "limits.ecsv", *options).status == 0
    table = Table.read(tmp_path / "limits.ecsv")
    assert table.colnames[:3] == ["star", "period", "k_limit"]
    assert (table["k_limit"].unit, set(table["star"])) == ("m/s", {"quiet"})
    assert 1.5 < np.nanmedian(table["k_limit"]) < 8
    page = open_page(tmp_path / "limits.html")
    assert page.locator("figure img").count() == 2
    assert page.locator("section:has(h2:text-is('Limits')) tbody tr").count() == len(table)


def test_a_survey_gets_a_mean_map_and_a_link_to_each_star(made_up_search, cli, tmp_path, open_page):
    for seed, span in enumerate([100, 900]):
        write(make_star(span=span, seed=seed), tmp_path / f"star{seed}.csv")
    ran = cli(
        "planets", "limits", tmp_path, "--injections", 50, "-j", 1, "--report", tmp_path / "l.html"
    )
    assert (ran.status, ran.out.count("k_limit_err")) == (0, 2)
    page = open_page(tmp_path / "l.html")
    page.get_by_role("link", name="star1").click()
    assert page.locator("section:target h2").inner_text().startswith("star1")
    assert page.locator("figure img").count() == 3
    assert page.locator("th:has-text('limit near')").count() == 3  # none has one at 3,000 d


def test_a_survey_map_claims_nothing_where_there_is_no_limit(made_up_search):
    found = planets.limits(make_star(span=1500), jobs=1)
    ax = type(found)(2 * found.stars).plot(new_figure().subplots())
    complete = ax.collections[0].get_paths()[-1]
    strong = 0.95 * ax.get_ylim()[1]
    assert complete.contains_point((10, strong))
    assert not complete.contains_point((YEAR, strong))
    assert found.stars[0].completeness.share(np.array(strong))[found.stars[0].period == YEAR] > 0.9


@pytest.mark.parametrize(
    ("option", "value"),
    [("--injections", 3), ("--ecc", 1), ("--ecc", "nan"), ("--min-period", 200)],
)
def test_bad_options_are_refused_in_a_line(cli, tmp_path, option, value):
    ran = cli("planets", "limits", write(make_star(), tmp_path / "a.csv"), option, value)
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert option in ran.err
