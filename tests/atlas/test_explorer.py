"""The explorer, clicked in Chromium."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from skysift import atlas
from skysift.atlas.grid import TOPOLOGIES


def listed(page):
    return page.locator("#sources tbody td:first-child").all_text_contents()


def picture(page, canvas):
    return page.evaluate(f"document.getElementById('{canvas}').toDataURL()")


def exported(page):
    with page.expect_download() as download:
        page.click("#export")
    with open(download.value.path(), newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def point_at(page, grid, unit):
    """Where a unit is in the window."""
    box, places = page.locator("#map").bounding_box(), grid.positions
    step = box["width"] / (places[:, 0].max() + 1)
    x, y = (places[unit] + 0.5) * step
    return box["x"] + x, box["y"] + y


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_browsing(cli, open_page, simulate, tmp_path, topology):
    bundle = simulate(400)
    np.savez(tmp_path / "a.npz", **bundle)
    trained = atlas.train(bundle, size=(6, 8), topology=topology)
    trained.save(tmp_path / "map")
    model = ["--model", tmp_path / "map"]
    assert (
        cli("atlas", "explore", tmp_path / "a.npz", *model, "-o", tmp_path / "a.html").status == 0
    )
    placed = atlas.place(bundle, trained).strangest()
    ids = placed.id.astype(str)

    page = open_page(tmp_path / "a.html")
    expect(page.locator("#selection")).to_contain_text("All 400 sources")
    assert listed(page) == ids[:100].tolist()
    page.click("#more")
    assert listed(page) == ids[:200].tolist()

    maps = set()
    for colouring in ("count", "spacing", "class", "score"):
        page.select_option("#colouring", colouring)
        maps.add(picture(page, "map"))
    assert len(maps) == 4

    odd_row = np.arange(48) // 8 % 2 == 1
    unit, curves = (placed.counts * odd_row).argmax(), picture(page, "curves")
    page.mouse.click(*point_at(page, trained.grid, unit))
    assert listed(page) == ids[placed.unit == unit].tolist()
    expect(page.locator("#unit-facts")).to_contain_text(trained.unit_label[unit])
    assert picture(page, "curves") != curves

    page.mouse.move(*point_at(page, trained.grid, 9))
    page.mouse.down()
    page.mouse.move(*point_at(page, trained.grid, 19))
    page.mouse.up()
    page.keyboard.down("Shift")
    page.mouse.click(*point_at(page, trained.grid, 47))
    page.keyboard.up("Shift")
    chosen, rows = np.isin(placed.unit, [9, 10, 11, 17, 18, 19, 47]), exported(page)
    assert [row["id"] for row in rows] == ids[chosen].tolist()
    scores = [float(row["outlier_score"]) for row in rows]
    np.testing.assert_allclose(scores, placed.outlier_score[chosen], rtol=1e-5)

    page.fill("#search", f"Gaia DR3 {ids[250]}")
    assert listed(page) == [ids[250]]
    row, col = divmod(placed.unit[250], 8)
    expect(page.locator("#unit-facts")).to_contain_text(f"row {row}, col {col}")
    page.fill("#search", "nothing (")
    assert listed(page) == []
    page.click("#strangest")
    assert listed(page) == ids[:100].tolist()


def test_names_stay_text(open_page, tmp_path):
    from astropy.table import Table

    table = Table(np.random.default_rng(0).normal(size=(60, 2)), names=["</script>", "b"])
    table["id"] = ["<img src=x>", "=1+1", 'é, "x"', *map(str, range(57))]
    table["label"] = ["<b>bold</b>", "</script>"] * 30
    atlas.explore(table, atlas.train(table)).save(tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    expect(page.locator("#legend")).to_contain_text("<b>bold</b>")
    assert set(listed(page)) == set(table["id"])
    assert {"<img src=x>", "'=1+1", 'é, "x"'} < {row["id"] for row in exported(page)}


def test_the_curves_are_those_of_each_units_members(plain_map, simulate):
    found = atlas.explore([simulate(100, seed=1), simulate(100, seed=2)], plain_map)
    unit = found.placements.counts.argmax()
    members = found.curves[found.placements.unit == unit]
    np.testing.assert_allclose(found.mean[unit], members.mean(axis=0), atol=1e-4)
    np.testing.assert_allclose(found.spread[unit], members.std(axis=0), atol=1e-4)
