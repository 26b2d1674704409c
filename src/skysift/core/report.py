"""The report frame: one self-contained HTML page, built from blocks.

Each block function returns `Html`, which is a string, so blocks can be drawn in workers. Any plain
string given to a block is escaped: names from users' files stay text.
"""

from __future__ import annotations

import base64
import hashlib
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import jinja2
from markupsafe import Markup

import skysift
from skysift.core.cells import format_column, format_unit, format_value, is_numeric
from skysift.core.errors import InputError
from skysift.core.figures import plot_style
from skysift.core.files import PathLike, whole_file

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure

Html: TypeAlias = Markup

_SCREEN_DPI = 144
_PRINT_DPI = 200


@dataclass(frozen=True)
class Report:
    """A page, and the one figure that stands for it in a paper.

    Attributes
    ----------
    blocks
        The page's content, from `section`, `text`, `facts`, `table`, `figure` and `template`.
        A function returning them is called only if a page is wanted.
    summary
        Draws the figure that a .pdf or .png report holds.
    settings
        Listed at the foot of the page.
    style, script
        The job's own CSS and JavaScript (see `asset`). The script runs once the page is loaded.
        Attach handlers from it: the page allows no inline ones, and no requests.
    data
        JSON values, which the script finds in `skysift.data`.
    """

    title: str
    blocks: Sequence[Html] | Callable[[], Sequence[Html]]
    subtitle: str = ""
    summary: Callable[[], Figure] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    style: str = ""
    script: str = ""
    data: Any = None

    def to_html(self) -> str:
        """Return the whole page."""
        with plot_style():
            blocks = self.blocks() if callable(self.blocks) else self.blocks
        script = f"{asset(__package__, 'page/page.js')}\n{self.script}"
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        return (
            _environment()
            .get_template("page.html")
            .render(
                report=self,
                blocks=blocks,
                style=f"{asset(__package__, 'page/page.css')}\n{self.style}",
                script=script,
                script_hash=digest,
                settings=facts(self.settings) if self.settings else "",
                version=skysift.__version__,
            )
        )

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the page (.html) or the summary figure (.pdf, .png)."""
        kind = report_format(path)
        with whole_file(path, overwrite=overwrite) as file:
            if kind == "html":
                file.write(self.to_html().encode(errors="replace"))
            elif self.summary is None:
                raise InputError(f"{path}: this report is a page only; end its name in .html")
            else:
                with plot_style():
                    self.summary().savefig(file, format=kind, dpi=_PRINT_DPI)


def report_format(path: PathLike) -> str:
    """Return html, pdf or png, refusing a name that ends in none of them."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in {"html", "pdf", "png"}:
        raise InputError(f"{path}: a report's name must end in .html, .pdf or .png")
    return kind


def section(title: str, *blocks: Html, anchor: str | None = None) -> Html:
    """Group blocks under a heading. A table's `links` can point at the `anchor`."""
    return _block("section", title, blocks, anchor)


def text(words: str, *, warning: bool = False) -> Html:
    """Return a paragraph, set apart if it is a warning."""
    return _block("text", words, warning)


def bullets(lines: Sequence[str]) -> Html:
    """Return a list."""
    return _block("bullets", lines)


def facts(values: Mapping[str, Any]) -> Html:
    """Return names and their values, such as what was read and assumed."""
    return _block("facts", {name: format_value(value) for name, value in values.items()})


def tiles(values: Mapping[str, Any]) -> Html:
    """Return a row of headline numbers, each above its name."""
    counts = {name: f"{value:,}" for name, value in values.items() if type(value) is int}
    return _block("tiles", {name: format_value(value) for name, value in values.items()} | counts)


def side_by_side(*blocks: Html) -> Html:
    """Lay blocks out in as many columns as the window has room for."""
    return _block("side_by_side", blocks)


def table(
    rows: Table,
    *,
    links: Sequence[str | None] | None = None,
    badges: Mapping[str, str] | None = None,
    max_rows: int = 2000,
) -> Html:
    """Return a table that sorts by any column, and can be filtered if it is long.

    Parameters
    ----------
    links
        For each row, the anchor of the section that its first cell leads to.
    badges
        Cell texts to set as coloured badges, each with its tone: good, maybe, bad, info or muted.
    """
    shown = rows[:max_rows]
    columns = [
        {
            "name": column.info.name,
            "unit": format_unit(column),
            "description": column.info.description or "",
            "numeric": is_numeric(column),
            "texts": format_column(column),
            "exact": getattr(column, "value", column).tolist(),
        }
        for column in shown.itercols()
    ]
    return _block("table", columns, len(shown), len(rows), links, badges or {})


def figure(drawing: Figure, caption: str = "") -> Html:
    """Return a Matplotlib figure as a picture inside the page."""
    picture = io.BytesIO()
    with plot_style():
        drawing.savefig(picture, format="png", dpi=_SCREEN_DPI)
    width, height = (round(inches * _SCREEN_DPI * 0.8) for inches in drawing.get_size_inches())
    return _block("figure", base64.b64encode(picture.getvalue()).decode(), caption, width, height)


def template(source: str, /, **values: Any) -> Html:
    """Fill a job's own Jinja template, escaping the values."""
    return Markup(_compile(source).render(values))  # noqa: S704 (autoescaped)


def asset(package: str | None, name: str) -> str:
    """Return a text file that ships inside a package: `asset(__package__, "explore.js")`."""
    return resources.files(str(package)).joinpath(name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("skysift.core", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def _compile(source: str) -> jinja2.Template:
    return _environment().from_string(source)


def _block(name: str, *arguments: Any) -> Html:
    block: Html = getattr(_environment().get_template("blocks.html").module, name)(*arguments)
    return block
