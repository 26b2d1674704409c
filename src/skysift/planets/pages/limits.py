"""The report of `limits`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Column, Table

from skysift.core import report
from skysift.core.report import Html, Report
from skysift.planets.pages import star as star_page
from skysift.planets.pages.search import STARS_LISTED, failed, given
from skysift.planets.plots.figures import PAGE_WIDTH, PAPER_WIDTH, heading, single_figure
from skysift.planets.sensitivity.results import Limits, StarLimits
from skysift.planets.wording import counted, readable_limits

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LANDMARKS = (3, 30, 300, 3000)  # days
_MAPS = 200


def limits_report(limits: Limits) -> Report:
    """Describe the page and the figure. Neither is drawn until it is saved."""
    stars, is_survey = limits.stars, len(limits.stars) > 1

    def summary(ax: "Axes") -> None:
        heading(limits.plot(ax), "" if is_survey else stars[0].star)

    return Report(
        f"Detection limits of {f'{len(stars):,} stars' if is_survey else stars[0].star}",
        partial(_survey_blocks if is_survey else _star_blocks, limits),
        subtitle="" if is_survey else star_page.describe(stars[0].search),
        summary=partial(single_figure, summary, PAPER_WIDTH, 4.2),
        settings=given(limits.settings),
    )


def _star_blocks(limits: Limits) -> list[Html]:
    star = limits.stars[0]
    landmarks = {f"limit near {days:,} d": _limit_near(star, days) for days in _LANDMARKS}
    tiles = {name: f"{k:.3g} m/s" for name, k in landmarks.items() if np.isfinite(k)}
    table = readable_limits(star.to_table())
    maps = [_map(star)]
    if star.search.series.stellar_mass:
        by_mass = single_figure(partial(star.plot, mass=True), PAGE_WIDTH, 4.4)
        maps.append(report.figure(by_mass, "The same, as minimum masses."))
    return [
        report.tiles(tiles | {"planets injected": f"{len(star.injections.k):,}"}),
        *failed(limits.failures),
        report.section("What could have been missed", report.text(_method(star)), *maps),
        report.section("What was found", star_page.verdict_table(star.search.to_table())),
        report.section("Limits", report.table(table[table.colnames[1:]])),
        star_page.what_was_read(star.search),
    ]


def _survey_blocks(limits: Limits) -> list[Html]:
    stars = limits.stars[:STARS_LISTED]
    anchors = [f"star-{number}" if number < _MAPS else None for number in range(len(stars))]
    table = Table({"star": [star.star for star in limits.stars]})
    table["visits"] = [len(star.search.solution.epochs) for star in limits.stars]
    for days in _LANDMARKS:
        k = [_limit_near(star, days) for star in limits.stars]
        if np.isfinite(k).any():
            table[f"limit near {days:,} d"] = Column(k, unit="m/s", format=".2f")
    caption = (
        "The share of planets that would have been found, averaged over the stars. A star adds "
        "nothing at periods where it has no limit."
    )
    return [
        report.section(
            "Completeness", report.figure(single_figure(limits.plot, PAGE_WIDTH, 4.4), caption)
        ),
        report.section("Stars", report.table(table, links=anchors, max_rows=STARS_LISTED)),
        *failed(limits.failures),
        *(
            report.section(star.star, report.text(_method(star)), _map(star), anchor=anchor)
            for star, anchor in zip(stars[:_MAPS], anchors, strict=False)
        ),
    ]


def _map(star: StarLimits) -> Html:
    caption = (
        "Nine in ten planets on the line are found. The shading is a smooth model fitted to the "
        "injections, which are aimed near the line, so it is surest there. No period longer than "
        "the data has a limit."
    )
    return report.figure(single_figure(star.plot, PAGE_WIDTH, 4.4), caption)


def _method(star: StarLimits) -> str:
    shape = f"of eccentricity {star.ecc:g}" if star.ecc else "on circular orbits"
    return (
        f"{counted(len(star.injections.k), 'planet')} {shape} went one at a time into the star's "
        "velocities as observed. One counts as recovered if the search calls it a planet, at its "
        "period."
    )


def _limit_near(star: StarLimits, days: float) -> float:
    """The median limit in m/s within 40% of a period; NaN if there is none."""
    near = (np.abs(np.log(star.period / days)) < np.log(1.4)) & np.isfinite(star.k_limit)
    return float(np.median(star.k_limit[near])) if near.any() else np.nan
