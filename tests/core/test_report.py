import numpy as np
import pytest
from astropy import units as u
from astropy.table import Table

from skysift import InputError
from skysift.core import report
from skysift.core.cells import format_value
from skysift.core.figures import literal, new_figure, plot_style

AWKWARD = '</script><b id="bold">"$\\x$</b>'


@plot_style()
def draw():
    figure = new_figure()
    figure.subplots().set(title=literal(AWKWARD))
    return figure


@pytest.fixture
def page(open_page, tmp_path):
    names = [AWKWARD, *(f"HD {number}" for number in range(1, 20))]
    stars = Table({"star": names, "k": [np.nan, 1e-7, 100.0, *range(-8, 9)] * u.m / u.s})
    blocks = [
        report.tiles({AWKWARD: 1}),
        report.table(stars, links=names),
        *(report.section(name, report.text(name), anchor=name) for name in names),
        report.side_by_side(report.facts({AWKWARD: AWKWARD}), report.bullets([AWKWARD])),
        report.figure(draw(), AWKWARD),
        report.template('<button id="save">{{ name }}</button>', name=AWKWARD),
    ]
    script = "save.onclick = () => skysift.downloadCsv('a.csv', skysift.data);"
    data = [["id", "x"], ["=1+1", -2], [AWKWARD, None]]
    report.Report(AWKWARD, blocks, AWKWARD, script=script, data=data).save(tmp_path / "r.html")
    return open_page(tmp_path / "r.html")


def test_names_stay_text_and_pictures_load(page):
    assert page.inner_text("h1") == page.inner_text("#save") == AWKWARD
    assert page.locator("#bold").count() == 0
    page.locator("img").scroll_into_view_if_needed()
    page.wait_for_function("() => document.querySelector('img').naturalWidth > 1000")


def test_tables_sort_filter_and_lead_to_sections(page):
    def column(number):
        return page.locator(f"tbody tr:visible td:nth-child({number})").all_inner_texts()

    page.click("th:has-text('m/s')")
    assert column(2)[7:11] == ["-1", "0", "1e-07", "1"]
    page.click("th:has-text('m/s')")
    assert (column(2)[0], column(2)[-1]) == ("100", "")
    page.click("th:has-text('star')")
    assert column(1)[1:4] == ["HD 1", "HD 2", "HD 3"]
    page.fill("input[type=search]", "hd 17")
    assert column(1) == ["HD 17"]
    page.click("tr:visible a")
    assert page.inner_text("section:target p") == "HD 17"


def test_a_script_exports_its_data_as_csv(page):
    with page.expect_download() as download:
        page.click("#save")
    quoted = AWKWARD.replace('"', '""')
    assert download.value.path().read_text() == f'id,x\n\'=1+1,-2\n"{quoted}",\n'


@pytest.mark.parametrize(("kind", "magic"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_summary_figure_does_not_draw_the_page(tmp_path, kind, magic):
    report.Report("x", lambda: 1 / 0, summary=draw).save(tmp_path / f"r.{kind}")
    assert (tmp_path / f"r.{kind}").read_bytes().startswith(magic)
    with pytest.raises(InputError, match="a page only"):
        report.Report("x", []).save(tmp_path / f"other.{kind}")


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (2455123.456, None, "2455123"),
        (4.230785, None, "4.231"),
        (4.230781, ".5f", "4.23078"),
        (4.2, "%.2f", "4.20"),
        (np.int64(6917528997577384321), None, "6917528997577384321"),
        (np.nan, ".2f", ""),
    ],
)
def test_values_as_text(value, style, text):
    assert format_value(value, style) == text
