"""The options of every command that reads a table."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from blindfair.errors import InputError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class TableOptions:
    """Each field is an option, and an argument of `read_table`."""

    sheet: Annotated[str | None, Option(help="The sheet of an Excel workbook.")] = None
    header_row: Annotated[int | None, Option(help="The file's row of column names, from 1.")] = None
    separator: Annotated[str | None, Option(help="Between cells: , ; | or tab.")] = None
    decimal: Annotated[str | None, Option(help="The file's decimal mark: . or ,")] = None
    encoding: Annotated[str | None, Option(help="Of a text file, such as cp1252.")] = None

    def table(self, file: Path, id: str | None = None) -> "pl.DataFrame":
        """The table, which must have a row. The column `id` stays as it was typed."""
        from blindfair import tables

        table = tables.read_table(file, **asdict(self), id=id)
        tables.require_rows(table)
        return table

    def refuse(self) -> None:
        """Raise if any option is set. This is for a command that was given no table to read."""
        if given := [name for name, value in asdict(self).items() if value is not None]:
            raise InputError(f"--{given[0].replace('_', '-')} applies only to a table's file.")


PLAIN = TableOptions()


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's parameter `reading: TableOptions = PLAIN` into one option a field."""
    signature = inspect.signature(command)
    options = inspect.signature(TableOptions).parameters

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = TableOptions(**{name: arguments.pop(name) for name in options})
        command(**arguments, reading=reading)

    parameters = [
        expanded
        for name, parameter in signature.parameters.items()
        for expanded in (options.values() if name == "reading" else [parameter])
    ]
    with_options.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_options
