"""The report of a search: one star's page, or a survey's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from astropy.table import Column, Table

from skysift.core import report
from skysift.core.errors import Failure
from skysift.core.report import Html, Report
from skysift.planets.judging.signal import Verdict
from skysift.planets.pages import star as star_page
from skysift.planets.pages.sketches import sketches
from skysift.planets.plots import figures
from skysift.planets.results import COMPANIONS, SearchResult, StarResult
from skysift.planets.wording import counted, named, short_period

STARS_IN_FULL = 5
STARS_LISTED = 2000


def search_report(result: SearchResult) -> Report:
    """Describe the page and the summary figure. Neither is drawn until it is saved."""
    if len(result.stars) > 1:
        return Report(
            f"A search of {len(result.stars):,} stars",
            partial(_survey_blocks, result),
            subtitle=counted(sum(len(star.series) for star in result.stars), "velocity"),
            summary=partial(figures.single_figure, result.plot, figures.PAPER_WIDTH, 4.4),
            settings=given(result.settings),
            style=report.asset(__package__, "planets.css"),
        )
    star = result.stars[0]
    return Report(
        star.star,
        lambda: [star_page.headline(star), *failed(result.failures), *star_page.sections(star)],
        subtitle=star_page.describe(star),
        summary=partial(figures.summary_figure, star),
        settings=given(result.settings),
    )


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that have a value."""
    return {name: value for name, value in settings.items() if value not in (None, ())}


def failed(failures: Sequence[Failure]) -> list[Html]:
    """A section that lists the inputs that gave no result, if there are any."""
    if not failures:
        return []
    rows = [(failure.id, failure.path, failure.cause) for failure in failures]
    warning = report.text(f"{counted(len(rows), 'input')} gave no result.", warning=True)
    table = report.table(Table(rows=rows, names=["input", "file", "cause"]))
    return [report.section("Failed", warning, table)]


def _survey_blocks(result: SearchResult) -> list[Html]:
    verdicts = Counter(signal.verdict for signal in result.signals)
    counts = {named(verdicts[v], str(v)): f"{verdicts[v]:,}" for v in (*COMPANIONS, Verdict.TREND)}
    stars = sorted(result.stars, key=_interest, reverse=True)[:STARS_LISTED]
    anchors = [f"star-{number}" for number in range(len(stars))]
    left_out = len(result.stars) - len(stars)
    cut = f"The {left_out:,} stars with the least to show are only in the search's table."
    overview = figures.single_figure(result.plot, figures.PAGE_WIDTH, 4.2)
    return [
        report.tiles({"stars": f"{len(result.stars):,}"} | counts),
        report.section(
            "Stars",
            report.table(
                _star_table(stars), links=anchors, badges=star_page.BADGES, max_rows=STARS_LISTED
            ),
            *[report.text(cut, warning=True)] * bool(left_out),
        ),
        report.section("Signals", report.figure(overview, "Every signal that has a period.")),
        *failed(result.failures),
        *(
            report.section(star.star, *_star_blocks(star, len(stars)), anchor=anchor)
            for star, anchor in zip(stars, anchors, strict=True)
        ),
    ]


def _star_blocks(star: StarResult, stars: int) -> list[Html]:
    if stars <= STARS_IN_FULL:
        return [report.text(star_page.describe(star)), *star_page.sections(star)]
    read = "; ".join(
        [star_page.describe(star), *filter(None, [star.series.source, *star.series.notes])]
    )
    caption = report.template('<p class="caption">{{ read }}</p>', read=read)
    return [star_page.verdict_table(star.to_table()), sketches(star), caption]


def _interest(star: StarResult) -> tuple[int, ...]:
    verdicts = Counter(signal.verdict for signal in star.signals)
    return tuple(verdicts[verdict] for verdict in Verdict if verdict != Verdict.NOISE)


def _star_table(stars: Sequence[StarResult]) -> Table:
    def count(verdict: Verdict) -> list[int]:
        return [sum(signal.verdict == verdict for signal in star.signals) for star in stars]

    def periods(star: StarResult) -> str:
        found = sorted(signal.period for signal in star.signals if signal.verdict in COMPANIONS)
        return ", ".join(map(short_period, found))

    order = list(Verdict)
    best = [
        min(star.signals, key=lambda s: (order.index(s.verdict), -s.p_planet)) for star in stars
    ]
    return Table(
        [
            Column([star.star for star in stars], "star"),
            Column([str(signal.verdict) for signal in best], "best verdict"),
            Column([signal.p_planet for signal in best], "p_planet", format=".3f"),
            Column(count(Verdict.PLANET), "planets"),
            Column(count(Verdict.CANDIDATE), "candidates"),
            Column([len(star.solution.epochs) for star in stars], "visits"),
            Column([star.series.span for star in stars], "span", unit="d", format=".0f"),
            Column([*map(star_page.scatter, stars)], "scatter", unit="m/s", format=".2f"),
            Column([*map(periods, stars)], "periods", unit="d", description="Of its companions"),
        ]
    )
