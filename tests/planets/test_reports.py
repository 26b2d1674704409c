import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

from skysift import planets
from skysift.core.errors import Failure, InputError
from skysift.core.figures import new_figure
from skysift.planets.model import kepler
from skysift.planets.pages import search as search_page
from skysift.planets.periodograms.gls import grid_power
from skysift.planets.plots import curves
from skysift.planets.wording import with_error

AWKWARD_NAME = r"<b>$\oops$ & co"
ORBIT = kepler.make_orbit(23.7, 40.0, 0.6, 1.0, 2_455_003.0)


def make_star(star="star", seed=0, scale=1.0):
    """Nightly points from two instruments, with an eccentric planet, an index and an outlier."""
    rng = np.random.default_rng(seed)
    time = 2_455_000 + np.sort(rng.choice(600, 90, replace=False)) + rng.normal(0, 0.03, 90)
    second = np.arange(90) >= 50
    rv = scale * kepler.velocity(time, ORBIT) + 300 * second + rng.normal(0, 2, 90)
    rv[17] += 60
    return planets.Series.from_arrays(
        time,
        rv,
        2.0,
        instrument=np.where(second, "_new $", "old"),
        indices={"fwhm": rng.normal(7, 0.1, 90)},
        star=star,
        notes=["a note"],
    )


@pytest.fixture(scope="module")
def star():
    return planets.search(make_star(AWKWARD_NAME), stellar_mass=1.0).stars[0]


@pytest.fixture
def ax():
    return new_figure().subplots()


def test_the_model_goes_through_the_points(star):
    points, left = curves.velocities(star), curves.residuals(star)
    time, curve, band = curves.model(star, 100_000)
    assert band is None
    assert np.interp(points.x, time, curve) + left.y == pytest.approx(points.y, abs=0.05)
    assert points.x == pytest.approx(star.series.time - 2_450_000)


def test_the_model_has_the_drift():
    series = make_star()
    drifting = replace(series, rv=series.rv + 0.5 * (series.time - series.time[0]))
    star = planets.search(drifting).stars[0]
    points, (time, curve, _) = curves.velocities(star), curves.model(star, 100_000)
    assert np.median(abs(points.y - np.interp(points.x, time, curve))) < 3
    assert np.ptp(curve) > 250


def test_a_coarse_model_keeps_every_peak_or_becomes_a_band(star):
    time, curve, _ = curves.model(star, 1100)
    top = curves.folded_model(star, star.signals[0])[1].max()
    assert len(set((time[curve > top - 0.01] - time[0]) // 23.7)) >= 25
    low, high = curves.model(star, 200)[2]
    assert high - low == pytest.approx(80, abs=4)


def test_a_fold_puts_conjunction_at_zero(star):
    signal = star.signals[0]
    points, (phase, curve) = curves.folded(star, signal), curves.folded_model(star, signal)
    assert np.std((points.y - np.interp(points.x, phase, curve))[~points.outlier]) < 3
    # At conjunction, nu + omega is a right angle.
    expected = signal.k * signal.ecc * np.cos(np.radians(signal.omega))
    assert np.interp(0, phase, curve) == pytest.approx(expected, abs=0.1)


def test_a_thinned_periodogram_loses_no_peak(star):
    solution, step = star.solution, star.solution.steps[0]
    spectrum, significant = curves.step_spectrum(solution, 0, bins=200)
    power = grid_power(solution.epochs.time, step.residual[None], step.weight, solution.grid)[0]
    assert len(spectrum.power) <= 200 < len(power)
    assert spectrum.height(23.7) == pytest.approx(power.max(), rel=0.02)
    plain = planets.periodogram(solution.epochs.time, step.residual, step.weight**-0.5)
    assert plain.fap(significant) == pytest.approx(1e-3, rel=0.3)


def test_the_peak_and_its_daily_aliases_are_marked(star, ax):
    star.plot_periodogram(ax)
    assert [text.get_text() for text in ax.texts] == ["23.7 d, planet"]
    marked = np.concatenate([line.get_xdata() for line in ax.lines if line.get_marker() == "D"])
    for alias in (1 / (1 + 1 / 23.7), 1 / (1 - 1 / 23.7)):
        assert abs(marked - alias).min() < 0.002


def test_an_outlier_does_not_flatten_the_residuals(star, ax):
    assert star.plot_residuals(ax) is ax
    assert ax.get_ylim()[1] < 20
    arrows = [line for line in ax.lines if line.get_marker() in {6, 7}]
    assert [line.get_xdata()[0] for line in arrows] == [star.series.time[17] - 2_450_000]


@pytest.mark.parametrize("plot", ["plot", "plot_folded", "plot_window", "plot_activity"])
def test_each_plot_draws_on_the_given_axes(star, ax, plot):
    assert getattr(star, plot)(ax) is ax
    assert ax.lines
    assert ax.get_xlabel()


def test_every_instrument_is_in_the_legend(star, ax):
    names = " ".join(text.get_text() for text in star.plot(ax).get_legend().get_texts())
    assert "old" in names
    assert "_new" in names


def test_an_index_is_marked_at_the_rejected_peak_too(star, ax):
    assert not star.signals[-1].in_model
    assert str(len(star.signals)) in [text.get_text() for text in star.plot_activity(ax).texts]


def test_an_index_that_is_not_there_is_refused(star, ax):
    with pytest.raises(InputError, match="used: fwhm"):
        star.plot_activity(ax, index="halpha")


def test_one_star_has_a_whole_page(star, tmp_path, open_page):
    star.report().save(tmp_path / "star.html")
    page = open_page(tmp_path / "star.html")
    assert page.locator("h1").inner_text() == AWKWARD_NAME
    assert page.locator(".badge").all_inner_texts() == [s.verdict for s in star.signals]
    text = page.locator("main").inner_text()
    assert all(words in text for words in ["a note", "msini", star.signals[0].reason])
    pictures = page.locator("figure img").all()
    assert len(pictures) == 4
    assert all(
        image.evaluate("i => (i.loading = 'eager', i.decode().then(() => true))")
        for image in pictures
    )
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


@pytest.mark.parametrize(("name", "start"), [("star.pdf", b"%PDF"), ("star.png", b"\x89PNG")])
def test_the_summary_figure(star, tmp_path, name, start):
    star.report().save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_survey_sorts_and_links_to_each_star(tmp_path, open_page, monkeypatch):
    stars = [make_star(f"<i>{n}", n, scale=n % 2) for n in range(8)]
    result = replace(planets.search(stars, jobs=1), failures=(Failure("x", "x.csv", "no rows"),))
    monkeypatch.setattr(search_page, "STARS_LISTED", 7)
    result.report().save(tmp_path / "survey.html")
    page = open_page(tmp_path / "survey.html")
    links = page.locator("td a")
    assert links.count() == 7
    assert set(links.all_inner_texts()[:4]) == {"<i>1", "<i>3", "<i>5", "<i>7"}
    assert page.locator(".warning").count() == 2
    page.get_by_role("button", name="planets").click()
    assert int(links.first.inner_text()[-1]) % 2 == 0
    page.get_by_role("link", name="<i>5").click()
    target = page.locator("section:target")
    assert target.locator("h2").inner_text().startswith("<i>5")
    assert -1 < target.bounding_box()["y"] < 900
    folded = target.locator("svg").nth(2)
    assert "23.7 d, planet" in folded.text_content()
    assert sum(path.get_attribute("d").count("M") for path in folded.locator(".dots").all()) == 90


@pytest.mark.parametrize(
    "time", [[0, 1, 2, 3, 4], [0, 0.01, 0.02, 0.03, 3], [0, 0.1, 0.2, 0.3, 0.4, 0.5]]
)
def test_the_scantiest_data_still_give_a_report(time):
    rv = [1.0, -2, 3, 0, -1, 2][: len(time)]
    result = planets.search(time, rv, 1.0)
    assert "What was read" in result.report().to_html()
    assert "nan" not in search_page.sketches(result.stars[0])


def test_the_command_reports_a_real_star(cli, data_dir, tmp_path):
    path = data_dir / "rv" / "formats" / "vst80606.csv"
    assert cli("planets", "search", path, "--report", tmp_path / "star.html").status == 0
    page = (tmp_path / "star.html").read_text()
    assert all(words in page for words in ["111.43", "rv = mnvel", "min_period"])


@pytest.mark.parametrize("width", [60, 80, 120, 160])
def test_the_summary_fits_the_terminal(cli, tmp_path, monkeypatch, star, width):
    series = star.series
    columns = [series.time, series.rv, series.rv_err, series.instrument]
    Table(columns, names=["time", "rv (m/s)", "rv_err (m/s)", "instrument"]).write(
        tmp_path / "a.csv"
    )
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = cli("planets", "search", tmp_path / "a.csv", "--stellar-mass", 1).out
    out = re.sub(r"\x1b\[[0-9;]*m", "", out)
    assert max(map(len, out.splitlines())) <= width
    assert re.search(r"23\.\d+ ± 0\.\d+ .* planet", out)
    assert "sigma" in out


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [(1.23456, 0.0996, "1.23 ± 0.10"), (5, 0, "5"), (np.nan, 1, ""), (2.5, np.inf, "2.5")],
)
def test_values_keep_the_digits_that_they_earn(value, error, text):
    assert with_error(value, error) == text
