"""Table files, told apart by their content: delimited text, gzipped or not, Parquet and Excel."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path

import polars as pl

from blindfair import cells
from blindfair.errors import InputError
from blindfair.files import PathLike
from blindfair.tables import decimals, layout, text
from blindfair.tables.limits import check_shape, check_size

_CHUNK = 1 << 24
_GZIP, _PARQUET, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PAR1", b"PK\3\4", b"\xd0\xcf\x11\xe0"


def read(path: PathLike, sheet: str | None) -> pl.DataFrame:
    try:
        content = _content(Path(path).expanduser())
        if content.startswith(_PARQUET):
            return _parquet(content)
        if content.startswith((_ZIP, _OLD_EXCEL)):
            return _workbook(content, sheet)
        grid, separator = text.parse(content)
        return decimals.made_plain(layout.table_in(grid), separator)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, NotImplementedError, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Copy or export it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Use a smaller table.") from None


def _content(path: Path) -> bytes:
    check_size(path.stat().st_size)
    buffer = io.BytesIO()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):  # a pipe has no size to check beforehand
            buffer.write(chunk)
            check_size(buffer.tell())
    content = buffer.getvalue()
    if not content.startswith(_GZIP):
        return content
    # Measure first and keep nothing, so that a small file cannot fill the memory.
    with gzip.open(io.BytesIO(content)) as unpacked:
        while unpacked.read(_CHUNK):
            check_size(unpacked.tell())
    return gzip.decompress(content)


def _parquet(content: bytes) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(content)
        check_shape(scan.select(pl.len()).collect().item(), scan.collect_schema().len())
        return scan.collect().drop("__index_level_0__", strict=False)  # pandas' unnamed index
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError("This Parquet file is damaged or cut short. Export it again.") from None


def _workbook(content: bytes, sheet: str | None) -> pl.DataFrame:
    import fastexcel

    if content.startswith(_ZIP):
        _check_archive(content)
        content = _with_errors_as_text(content)
    try:
        book = fastexcel.read_excel(content)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {sheet!r}, only {cells.listed(book.sheet_names)}.")
        grids = {}
        for name in book.sheet_names if sheet is None else [sheet]:
            loaded = book.load_sheet(name, header_row=None, dtypes="string")
            if loaded.height > 1 and (sheet or loaded.visible == "visible"):
                check_shape(loaded.height, loaded.width)
                grids[name] = loaded.to_polars()
        # Beside a sheet of several columns, a sheet of one is a cover or a note.
        names = [name for name, grid in grids.items() if grid.width > 1] or list(grids)
        if len(names) != 1:
            raise InputError(
                f"The workbook has several tables, on sheets {cells.listed(names)}. "
                "Save the one that you mean as a file of its own."
                if names
                else "The workbook has no table. Check that it is the right one."
            )
        exact = book.load_sheet(names[0], header_row=None, dtypes="float").to_polars()
    except fastexcel.FastExcelError:
        raise InputError(
            "This is not a workbook that can be read. Unpack it if it is a zip archive, remove "
            "its password if it has one, or save it again as .xlsx."
        ) from None
    grid = pl.DataFrame(list(map(_with_all_digits, grids[names[0]], exact)))
    return decimals.made_plain(layout.table_in(grid), ",")


def _with_all_digits(text: pl.Series, exact: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine decimals when it makes text of it."""
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, text)


def _with_errors_as_text(content: bytes) -> bytes:
    """fastexcel reads #DIV/0! as a blank. As text, it is reported like any other stray text."""
    error_cell = re.compile(rb'(<(?:\w+:)?c [^>]*\bt=)"e"')
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if not any(b't="e"' in member for member in members.values()):
        return content
    rewritten = io.BytesIO()
    with zipfile.ZipFile(rewritten, "w") as archive:
        for name, member in members.items():
            is_sheet = name.startswith("xl/worksheets/")
            archive.writestr(name, error_cell.sub(rb'\1"str"', member) if is_sheet else member)
    return rewritten.getvalue()


def _check_archive(content: bytes) -> None:
    """A sheet is loaded as a full rectangle, so look at its stated corner first."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError("This is a zip archive with a password. Unpack it first.")
        check_size(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as member:
                    corner = re.search(
                        rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096)
                    )
                if corner:
                    width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
                    check_shape(int(corner[2]), width)
