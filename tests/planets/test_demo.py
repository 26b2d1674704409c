from dataclasses import replace

import pytest

from skysift import planets


@pytest.fixture(scope="module")
def shown():
    return planets.demo()


def test_the_demo_finds_its_planets_and_no_others(shown):
    table = shown.to_table()
    real = table["truth"] == "a planet"
    assert sorted(map(float, table["true period"][real])) == [5.84, 71.3, 620]
    assert set(table["verdict"][real]) <= {"planet", "candidate"}
    assert "planet" not in table["verdict"][~real]


def test_a_missed_planet_is_owned_up_to(shown):
    star = shown.result.stars[0]
    fewer = replace(star, signals=tuple(s for s in star.signals if round(s.period) != 6))
    row = replace(shown, result=planets.SearchResult((fewer,))).to_table()[-1]
    assert (row["true period"], row["verdict"]) == ("5.84", "missed")


def test_running_again_works_and_harms_no_file(cli, tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(tmp_path)
    mine = tmp_path / "skysift-demo.html"
    mine.write_text("my own page")
    for _ in range(2):
        ran = cli("demo")
        assert ran.status == 0
        assert "71.3" in ran.out
        assert "skysift-demo-2.html" in ran.out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["skysift-demo-2.html", mine.name]
    assert cli("demo", "--report", mine).status == 2
    assert mine.read_text() == "my own page"
    assert open_page("skysift-demo-2.html").locator("h2").first.inner_text() == "Beside the truth"
