import pytest

from skysift import pulsars
from skysift.core.tables import read_table
from skysift.pulsars.read.labels import read_labels

PANELS = ["profile", "time", "band", "curve"]
INKED = """id => {
  const canvas = document.getElementById(id);
  const inside = [70, 12, canvas.width - 90, canvas.height - 55];
  const { data } = canvas.getContext("2d").getImageData(...inside);
  return data.filter((value, n) => n % 4 === 3 && value).length;
}"""


@pytest.fixture
def page(cli, survey, tmp_path, open_page):
    assert cli("pulsars", "rank", survey, "--report", tmp_path / "page.html").status == 0
    return open_page(tmp_path / "page.html")


def export(page, path):
    with page.expect_download() as download:
        page.keyboard.press("e")
    download.value.save_as(path)
    return path


def test_the_four_panels_are_drawn_and_follow_the_keys(page):
    assert all(page.evaluate(INKED, panel) > 300 for panel in PANELS)
    first = page.locator("#time").screenshot()
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#place") == "2 of 16"
    assert page.locator("#time").screenshot() != first
    page.click("a[href='#rank-9']")
    assert page.inner_text("#name") == page.inner_text("a[href='#rank-9']")


def test_labels_can_be_changed_and_outlive_a_reload(page, tmp_path):
    for key in ["p", "n", "i", "ArrowLeft", "u", "ArrowLeft", "P"]:
        page.keyboard.press(key)
    page.fill("input[type=search]", "")
    page.keyboard.type("pin")
    page.reload()
    assert page.inner_text("#place") == "3 of 16"
    assert read_table(export(page, tmp_path / "labels.csv"))["label"].tolist() == [1, 1]


def test_exported_labels_train_a_model(cli, page, survey, tmp_path):
    for _ in range(16):
        page.keyboard.press(page.inner_text("#name").removeprefix("beam 2/")[0])
    labels, model = export(page, tmp_path / "labels.csv"), tmp_path / "m.safetensors"
    ran = cli("pulsars", "train", survey, "--labels", labels, "-o", model)
    assert ran.status == 0
    assert "16 candidates, 4 of them pulsars" in ran.out
    ranked = pulsars.rank(survey, model=model)
    assert ["pulsar" in name for name in ranked.id] == ranked.table["selected"].tolist()


def test_names_stay_text_and_a_time_series_is_shown(cli, observed, tmp_path, open_page):
    name = '=1+1,<img src=x onerror="alert(1)">.pfd'
    (tmp_path / name).write_bytes(observed().pfd(time_series=True))
    cli("pulsars", "rank", tmp_path, "--report", tmp_path / "page.html")
    page = open_page(tmp_path / "page.html")
    assert page.inner_text("#name") == name
    page.keyboard.press("p")
    labels = export(page, tmp_path / "labels.csv")
    assert "\"'=1+1" in labels.read_text()
    assert read_labels(labels) == {name: 1}


def test_a_table_gets_a_page_without_panels(cli, feature_table, tmp_path, open_page):
    feature_table().write(tmp_path / "t.csv")
    cli("pulsars", "rank", tmp_path / "t.csv", "--report", tmp_path / "page.html", "--top", 25)
    page = open_page(tmp_path / "page.html")
    assert (page.locator("tbody tr").count(), page.locator("canvas").count()) == (25, 0)
