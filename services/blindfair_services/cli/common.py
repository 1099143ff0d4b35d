"""Options and output that commands share."""

import csv
import json
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import wrap
from typing import Annotated, Any

import typer
from typer import Option

from blindfair.cells import printable
from blindfair.errors import InputError

NEGATIVE, INCONCLUSIVE, INTERRUPTED = 1, 6, 130

HomeOption = Annotated[
    Path,
    Option(
        "--home",
        envvar="BLINDFAIR_HOME",
        help="The party's folder, or an operator's credential file.",
    ),
]
Address = Annotated[
    str | None,
    Option(envvar="BLINDFAIR_ADDRESS", help="The daemon's host:port, if it is not the home's."),
]
Text = str | None
Budget = Annotated[
    float | None, Option(help="The fraction of each person's budget to spend. [0.2]")
]
Exact = Annotated[bool, Option("--exact", help="No noise. Only on an exact cohort.")]
Detach = Annotated[bool, Option("--detach", help="Print the job's id and do not wait.")]
JobId = Annotated[str, Option(help="An id for the job. Repeating it spends nothing more.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Cohort = Annotated[str, typer.Argument(help="The cohort's name.")]
IdColumn = Annotated[str, Option("--id", help="The column of subject ids.")]
Job = Annotated[str, typer.Argument(help="The job's id.")]
Kind = Annotated[str, Option(help="The kind of decision, where there are several.")]
Modeler = Annotated[str, Option(metavar="KEY", help="The modeler, where there are several.")]
Trust = Annotated[Path, Option(help="The regulator's root certificate, regulator.pem.")]


def group(help: str, **options: Any) -> typer.Typer:
    return typer.Typer(
        help=help,
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables
        **{"no_args_is_help": True, **options},
    )


def one_line(text: object) -> str:
    """The text without escapes and line breaks, with which it could pass for our own output."""
    return printable(str(text)).replace("\n", " ")


def say(*lines: str, err: bool = False) -> None:
    print(*map(one_line, lines), sep="\n", file=sys.stderr if err else sys.stdout)


def show(as_json: bool, value: Any, *lines: str) -> None:
    if as_json:
        print(json.dumps(value, indent=2, default=_plain))
    else:
        say(*lines)


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    lines = [["" if cell is None else one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def by_modeler(
    header: Sequence[str], rows: Iterable[Sequence[object]], keys: Sequence[str | None]
) -> list[str]:
    """As `columns`, with each row's modeler second. A modeler's own daemon names none."""
    if not any(keys):
        return columns(header, rows)
    keyed = [(row[0], key, *row[1:]) for row, key in zip(rows, keys, strict=True)]
    return columns([header[0], "modeler", *header[1:]], keyed)


def notice_lines(whole: str, written: str) -> list[str]:
    """A notice, with the part that the regulator wrote set off from the facts that follow it."""
    quoted = [f"| {part}" for line in printable(written).split("\n") for part in wrap(line) or [""]]
    facts = whole.removeprefix(written).split("\n")[1:]
    return quoted + [
        part for line in facts for part in wrap(line, 78, subsequent_indent="  ") or [""]
    ]


def names(listed: str | None) -> list[str]:
    """A,B as a list. A name with a comma in it goes in double quotes."""
    row = next(csv.reader([" ".join((listed or "").splitlines())], skipinitialspace=True), [])
    return [name.strip() for name in row if name.strip()]


def groupings(listed: Iterable[str] | None) -> list[list[str]]:
    return [[name.strip() for name in grouping.split("+")] for grouping in listed or ()]


def pairs(given: Iterable[str] | None, option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not equals or name.strip() in found:
            raise InputError(f"Write {option} as NAME=VALUE, with each name once.")
        found[name.strip()] = value
    return found


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, so that the SDK's defaults hold for the rest."""
    return {name: value for name, value in options.items() if _is_set(value)}


@contextmanager
def progress(title: str) -> Iterator[Callable[..., None]]:
    """Yields `update(fraction, title)`. A terminal gets a bar on standard error."""
    if not sys.stderr.isatty():
        yield lambda *_, **__: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    parts = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*parts, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)

        def update(fraction: float | None = None, title: str | None = None) -> None:
            bar.tasks[0].total = 1 if fraction else None  # None: the bar pulses
            # Rich stops the clock for good once a bar has been full.
            bar.update(task, completed=min(fraction or 0, 0.999), description=title)

        yield update


def _is_set(value: object) -> bool:
    return bool(value) if isinstance(value, list | dict) else value is not None


def _plain(record: Any) -> Any:
    return record.model_dump(mode="json")


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """So that the daemons are stopped and their keys removed.

    An import can swallow the exit, so it is raised again until something is unwinding.
    """
    caught: list[int] = []

    def stop(number: int, _: object) -> None:
        caught.append(number)
        signal.signal(signal.SIGALRM, insist)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        sys.exit(128 + number)

    def insist(*_: object) -> None:
        if sys.exception() is None:
            sys.exit(128 + caught[0])

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    try:
        yield
    finally:
        if caught:
            signal.setitimer(signal.ITIMER_REAL, 0)
