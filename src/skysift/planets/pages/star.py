"""The parts of one star's page."""

from collections import Counter

import numpy as np
from astropy.table import Column, Table

from skysift.core import report
from skysift.core.report import Html
from skysift.planets import wording
from skysift.planets.judging.signal import Verdict
from skysift.planets.model.kepler import YEAR
from skysift.planets.plots import curves, figures
from skysift.planets.results import COMPANIONS, StarResult
from skysift.planets.wording import counted, named, short_period

BADGES: dict[str, str] = {
    Verdict.PLANET: "good",
    Verdict.CANDIDATE: "maybe",
    Verdict.BINARY: "info",
    Verdict.TREND: "info",
    Verdict.ACTIVITY: "bad",
    Verdict.SYSTEMATIC: "bad",
    Verdict.NOISE: "muted",
}
_SCALE = (
    "The dashed line is a false-alarm probability of 0.1% for white noise, and periods in the "
    "shaded part are longer than the data."
)


def describe(star: StarResult) -> str:
    """The data in a line."""
    series, count = star.series, len(star.series.instruments)
    instruments = f", from {count} instruments" if count > 1 else ""
    return f"{counted(len(series), 'velocity')} over {_length(series.span)}{instruments}"


def scatter(star: StarResult) -> float:
    """The root mean square of the residuals in m/s, without outliers."""
    points = curves.residuals(star)
    return float(np.sqrt(np.mean(points.y[~points.outlier] ** 2)))


def headline(star: StarResult) -> Html:
    """The numbers at the top of the page."""
    verdicts = Counter(signal.verdict for signal in star.signals)
    shown = [v for v in COMPANIONS if verdicts[v] or v != Verdict.BINARY]
    return report.tiles(
        {named(verdicts[verdict], str(verdict)): verdicts[verdict] for verdict in shown}
        | {
            "visits": f"{len(star.solution.epochs):,}",
            "span": _length(star.series.span),
            "residual scatter": f"{scatter(star):.3g} m/s",
        }
    )


def sections(star: StarResult) -> list[Html]:
    """The verdicts, and then the evidence for them."""
    signals = star.to_table()
    periodic = [signal for signal in star.signals if signal.orbit is not None]
    parts = [
        report.section("Verdicts", verdict_table(signals)),
        report.section("Velocities", _velocities(star)),
    ]
    if periodic:
        caption = (
            "Each signal with the other signals and the correlated noise taken out. White circles "
            "are means in phase. A dashed orbit was weighed, and left out of the model."
        )
        folded = report.figure(figures.folded_figure(star, periodic), caption)
        parts.append(report.section("Each signal, folded", folded, _orbit_table(star, signals)))
    caption = (
        "The triangle is the peak that each step took up: the likeliest under the star's "
        "correlated noise, which need not be the highest. Hollow diamonds are its aliases, made by "
        f"the peaks named in the window; filled ones could be the true period. {_SCALE}"
    )
    parts.append(report.section("The search", report.figure(figures.step_figure(star), caption)))
    return [*parts, report.section("Activity", _activity(star)), what_was_read(star)]


def verdict_table(signals: Table) -> Html:
    """One star's signals, numbered, each with its verdict and reason."""
    table = wording.readable_table(signals)
    measures = [name for name in table.colnames if name not in {"star", "verdict", "reason"}]
    table["#"] = np.arange(1, len(table) + 1)
    return report.table(table["#", "verdict", *measures, "reason"], badges=BADGES)


def what_was_read(star: StarResult) -> Html:
    """The file, its instruments, and the assumptions."""
    series, solution = star.series, star.solution
    grid, mass = solution.grid, series.stellar_mass
    facts = {"File": series.source} if series.source else {}
    facts |= {
        "Visits": f"{len(series):,} velocities, averaged into {len(solution.epochs):,} visits",
        "Periods searched": f"{short_period(1 / grid.last)} to {short_period(1 / grid.first)} d",
        "Stellar mass": f"{mass:.3g} solar masses"
        if mass
        else "not given, so there is no m sin i; one solar mass tells a binary from a planet",
    }
    notes = [report.bullets(series.notes)] if series.notes else []
    return report.section(
        "What was read and assumed", report.facts(facts), *notes, _instrument_table(star)
    )


def _velocities(star: StarResult) -> Html:
    indices = " and what follows the activity indices" if star.solution.epochs.indices else ""
    caption = (
        f"One point for each visit, less its instrument's zero point{indices}. Error bars include "
        "the jitter. The residuals, in m/s, still hold the star's correlated noise."
    )
    return report.figure(figures.velocity_figure(star), caption)


def _activity(star: StarResult) -> Html:
    if not star.solution.epochs.indices:
        cause = "none was used" if star.series.indices else "the data have none"
        return report.text(f"No signal was compared with an activity index, because {cause}.")
    caption = (
        "Periodograms of the activity indices. The numbered lines are the signals of the "
        f"velocities: one that meets a high peak here may be the star's own. {_SCALE}"
    )
    return report.figure(figures.index_figure(star), caption)


def _orbit_table(star: StarResult, signals: Table) -> Html:
    names = ("period", "ecc", "omega", "time_conjunction")
    table = Table([wording.measured(signals, name) for name in names])
    table.add_column(np.arange(1, len(table) + 1), 0, "#")
    table["k_upper"] = signals["k_upper"]
    aliases = [
        ", ".join(
            f"{alias.period:.5g} d ({alias.kind}, odds {alias.odds:.2g})" for alias in s.aliases
        )
        for s in star.signals
    ]
    if any(aliases):
        table["competing aliases"] = aliases
    return report.table(table[[signal.orbit is not None for signal in star.signals]])


def _instrument_table(star: StarResult) -> Html:
    series, solution = star.series, star.solution
    codes = range(len(series.instruments))
    owner = solution.epochs.instrument
    errors = [np.median(series.rv_err[series.instrument == code]) for code in codes]
    zero_points = [solution.zero_points[owner == code][0] for code in codes]
    return report.table(
        Table(
            [
                Column(series.instruments, "instrument"),
                Column(np.bincount(series.instrument), "velocities"),
                Column(np.bincount(owner), "visits"),
                Column(np.bincount(owner, solution.outlier).astype(int), "outliers"),
                Column(errors, "median error", unit="m/s", format=".2f"),
                Column(solution.jitter, "jitter", unit="m/s", format=".2f"),
                Column(zero_points, "zero point", unit="m/s", format=".2f"),
            ]
        )
    )


def _length(days: float) -> str:
    return f"{days / YEAR:.1f} years" if days > 2 * YEAR else f"{days:.3g} days"
