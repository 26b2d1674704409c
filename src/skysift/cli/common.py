"""What every command shares: its options, what it prints, and its exit status."""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

import typer

from skysift.core import progress
from skysift.core.errors import Failure, InputError, SkysiftWarning
from skysift.core.files import check_writable, resume_path
from skysift.core.threads import limit_threads

if TYPE_CHECKING:
    from astropy.table import Table

    from skysift.core.batch import Batch, Outcome
    from skysift.core.report import Report
    from skysift.learn.modelfile import ModelFile

Result = TypeVar("Result")

SOME_FAILED = 1
FAILED = 2
INTERRUPTED = 130

_MAX_NOTES = 20

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Files, folders, or @list.txt.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="TABLE",
        help="Write a .csv, .ecsv, .fits, .parquet or .vot table. Without it, print a summary.",
    ),
]
ModelOutput = Annotated[
    Path, typer.Option("--output", "-o", metavar="MODEL", help="Write the model (.safetensors).")
]
Model = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="Use this model instead of the shipped one."),
]
Labels = Annotated[
    Path | None,
    typer.Option("--labels", metavar="TABLE", help="Labels by id, if the inputs carry none."),
]
ReportPath = Annotated[
    Path | None,
    typer.Option(
        "--report", metavar="PAGE.html", help="Write a page, or as .pdf or .png its main figure."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        help="Use N cores. By default all, once the work is worth it.",
    ),
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
]
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", min=0, max=2**32 - 1, help="Fix the random draws.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress or notes.")]


def make_app(description: str) -> typer.Typer:
    """Return a job's group of commands."""
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def complain(message: str) -> None:
    """Print one line on stderr, whether or not the command is quiet."""
    with progress.showing():
        progress.say(printable(message))


def printable(text: str) -> str:
    """Replace the control characters, with which a name could rewrite the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


@dataclass(kw_only=True)
class Command:
    """One run of a command. Do all of its work, imports included, inside `with Command(...)`.

    On entry, outputs that cannot be written are refused. Inside, progress and notes go to stderr.
    On exit, failed inputs are listed and set the exit status.

    Attributes
    ----------
    writes
        What `output` is, so that a wrong extension is refused before the work.
    """

    output: Path | None = None
    report: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    overwrite: bool = False
    quiet: bool = False
    writes: Literal["table", "other"] = "other"

    _failures: list[Failure] = field(default_factory=list, init=False)
    _notes: set[int] = field(default_factory=set, init=False)  # the hash of each
    _stack: ExitStack = field(default_factory=ExitStack, init=False)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self.jobs is not None:
                stack.enter_context(limit_threads(self.jobs, loaded_later=True))
            self._check_outputs()
            stack.enter_context(progress.showing(shown=not self.quiet))
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("always", SkysiftWarning)
            warnings.showwarning = self._show_warning
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if len(self._notes) > _MAX_NOTES:
            self.note(f"note: and {len(self._notes) - _MAX_NOTES:,} more notes")
        self._stack.__exit__(kind, error, traceback)
        unusable = getattr(error, "failures", [])
        for failure in dict.fromkeys(self._failures + (unusable if len(unusable) > 1 else [])):
            complain(f"failed: {failure}")
        if isinstance(error, KeyboardInterrupt):
            resumable = self.output is not None and resume_path(self.output).exists()
            complain("Stopped. The same command continues from here." if resumable else "Stopped.")
            raise typer.Exit(INTERRUPTED)
        if error is None and self._failures:
            raise typer.Exit(SOME_FAILED)

    @property
    def checkpoints(self) -> Path | None:
        """The folder for training's checkpoints, which `save_model` removes."""
        return resume_path(self.output) if self.output else None

    def run(
        self, batch: Batch[Any, Result], *, keep: bool = False, hold: bool = False
    ) -> Outcome[Result]:
        """Run a batch, streaming its table to the output if there is one. See `Batch.run`.

        With `hold`, or if a report is wanted, the table appears only when the command ends, so
        that the same command still continues a run that was stopped before its other outputs.
        """
        with limit_threads(1, loaded_later=True), ExitStack() as finishing:
            running = self._running(batch, keep=keep)
            return (self._stack if hold or self.report else finishing).enter_context(running)

    @contextmanager
    def _running(self, batch: Batch[Any, Result], *, keep: bool) -> Iterator[Outcome[Result]]:
        from skysift.core.batch import failures_path

        with batch.running(
            self.output,
            overwrite=self.overwrite,
            keep=keep,
            jobs=self.jobs,
            scheduler=self.scheduler,
        ) as outcome:
            self._failures += outcome.failures
            yield outcome
        if self.output:
            self._wrote_table(outcome.rows)
            if outcome.failures:
                self.note(
                    f"Listed {len(outcome.failures):,} failed in {failures_path(self.output)}"
                )

    def show(
        self,
        table: Table,
        columns: Sequence[str] | None = None,
        *,
        title: str = "",
        rows: int | None = None,
        max_rows: int = 40,
    ) -> None:
        """Print the top of a table, unless the result went to a file.

        `rows` is the length of the whole table, if this is only its head.
        """
        if self.output is None:
            from skysift.cli.terminal import print_table

            print_table(table, columns, title=title, rows=rows, max_rows=max_rows)

    def say(self, message: str) -> None:
        """Print a line of the result on stdout. A quiet command that writes a file prints none."""
        if not (self.quiet and self.output):
            print(printable(message))

    def note(self, message: str) -> None:
        """Print a line about the work on stderr, unless quiet."""
        progress.say(printable(message))

    def save_table(self, table: Table) -> None:
        """Write a table that no batch has written, if an output was asked for."""
        if self.output:
            from skysift.core.writers import write_table

            write_table(table, self.output, overwrite=self.overwrite)
            self._wrote_table(len(table))

    def save_model(self, model: ModelFile) -> None:
        """Write a trained model, and drop the checkpoints that led to it."""
        if self.output:
            model.save(self.output, overwrite=self.overwrite)
            shutil.rmtree(resume_path(self.output), ignore_errors=True)
            self.note(f"Wrote {self.output}")

    def save_report(self, make: Callable[[], Report]) -> None:
        """Make and write the report, if one was asked for."""
        if self.report:
            make().save(self.report, overwrite=self.overwrite)
            self.note(f"Wrote {self.report}")

    def _wrote_table(self, rows: int) -> None:
        self.note(f"Wrote {rows:,} row{'' if rows == 1 else 's'} to {self.output}")

    def _check_outputs(self) -> None:
        if self.output and self.report and self.output.resolve() == self.report.resolve():
            raise InputError(f"{self.output} is both the output and the report; rename one")
        if self.output:
            check_writable(self.output, overwrite=self.overwrite)
            if self.writes == "table":
                from skysift.core.writers import table_format

                table_format(self.output)
        if self.report:
            from skysift.core.report import report_format

            report_format(self.report)
            check_writable(self.report, overwrite=self.overwrite)

    def _show_warning(self, message: Warning | str, *_: Any, **__: Any) -> None:
        failure = getattr(message, "failure", None)
        if failure is not None:
            self._failures.append(failure)
        elif (seen := hash(str(message))) not in self._notes:
            self._notes.add(seen)
            if len(self._notes) <= _MAX_NOTES:
                self.note(f"note: {message}")
