"""Table files, told apart by their content: delimited text, gzipped or not, Parquet and Excel."""

import gzip
import io
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from blindfair.errors import InputError
from blindfair.files import PathLike
from blindfair.tables import decimals, grid, limits, parquet, text, workbooks

_CHUNK = 1 << 24
_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"


@dataclass(frozen=True)
class Options:
    """What settles a file that is ambiguous."""

    sheet: str | None
    header_row: int | None
    separator: str | None
    decimal: str | None
    encoding: str | None

    def __post_init__(self) -> None:
        if self.header_row is not None and self.header_row < 1:
            raise InputError("Rows are counted from 1. Give the row of the column names.")
        if self.separator not in (None, "tab", "\\t", *text.SEPARATORS):
            raise InputError("The separator must be one of , ; | and tab.")
        if self.decimal not in (None, ".", ","):
            raise InputError("The decimal mark must be a point or a comma.")

    def allow(self, source: str, *applying: str) -> None:
        for name, value in asdict(self).items():
            if value is not None and name not in applying:
                raise InputError(f"The option {name} does not apply to {source}. Leave it out.")


def read(path: PathLike, options: Options, id: str | None) -> pl.DataFrame:
    try:
        content = _content(Path(path).expanduser())
        if content.startswith(_PARQUET):
            options.allow("a Parquet file")
            return parquet.read(content)
        if content.startswith((workbooks.ZIP, workbooks.OLD_EXCEL)):
            options.allow("a workbook", "sheet", "header_row")
            table = workbooks.read(content, options.sheet, options.header_row, id)
            return decimals.made_plain(table, None, id, usual=".", typed=True)
        options.allow("a text file", "header_row", "separator", "decimal", "encoding")
        return _delimited(content, options, id)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Copy or export it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Use a smaller table.") from None


def _delimited(content: bytes, options: Options, id: str | None) -> pl.DataFrame:
    decoded = text.decode(content, options.encoding)
    if not decoded or decoded.isspace():
        raise InputError("The table is empty. Check that it is the right file.")
    limits.check_shape((decoded.count("\n") or decoded.count("\r")) // 2, 0)  # some may be empty
    given = "\t" if options.separator in ("tab", "\\t") else options.separator
    separator = given or text.separator_of(decoded)
    rows = text.rows(decoded, separator)
    del decoded  # it may be large
    table = grid.table_in(rows, options.header_row, id, padded=False)
    # Where commas mark decimals, files are separated by something else: mostly by semicolons.
    usual = "." if separator == "," else "," if separator == ";" else None
    return decimals.made_plain(table, options.decimal, id, usual=usual, typed=False)


def _content(path: Path) -> bytes:
    limits.check_size(path.stat().st_size)
    buffer = io.BytesIO()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):  # a pipe has no size to check beforehand
            buffer.write(chunk)
            limits.check_size(buffer.tell())
    content = buffer.getvalue()
    if not content.startswith(_GZIP):
        return content
    # Measure first and keep nothing, so that a small file cannot fill the memory.
    with gzip.open(io.BytesIO(content)) as unpacked:
        while unpacked.read(_CHUNK):
            limits.check_packing(len(content), unpacked.tell())
    return gzip.decompress(content)
