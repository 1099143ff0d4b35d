"""Options and output that commands share."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from blindfair.cells import printable
from blindfair.errors import InputError

NEGATIVE, INCONCLUSIVE = 1, 6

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
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Cohort = Annotated[str, typer.Argument(help="The cohort's name.")]
IdColumn = Annotated[str, Option("--id", help="The column of subject ids.")]
Kind = Annotated[str, Option(help="The kind of decision, where there are several.")]
Sheet = Annotated[str | None, Option(help="The sheet of an Excel workbook.")]
Trust = Annotated[Path, Option(help="The regulator's root certificate, regulator.pem.")]


def group(help: str, **options: Any) -> typer.Typer:
    return typer.Typer(
        help=help,
        rich_markup_mode=None,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables
        **{"no_args_is_help": True, **options},
    )


def show(as_json: bool, value: Any, text: str) -> None:
    print(json.dumps(value, indent=2, default=_plain) if as_json else printable(text))


def columns(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(header), *(["" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def names(listed: str | None) -> list[str]:
    return [name.strip() for name in (listed or "").split(",") if name.strip()]


def pairs(given: Iterable[str] | None, option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not equals or name.strip() in found:
            raise InputError(f"Write {option} as NAME=VALUE, with each name once.")
        found[name.strip()] = value
    return found


def given(**options: Any) -> dict[str, Any]:
    """Those that were set, so that the SDK's defaults hold for the rest."""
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
            bar.update(task, completed=fraction, total=1 if fraction else None, description=title)

        yield update


def _is_set(value: object) -> bool:
    return bool(value) if isinstance(value, list | dict) else value is not None


def _plain(record: Any) -> Any:
    return record.model_dump(mode="json")
