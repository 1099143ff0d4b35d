"""Table files as people save them: delimited text, gzipped or not, Parquet and Excel."""

import gzip
from pathlib import Path

import polars as pl

from blindfair import cells
from blindfair.errors import InputError
from blindfair.files import PathLike

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000


def read(path: PathLike) -> pl.DataFrame:
    content = Path(path).read_bytes()
    if content.startswith(b"PAR1"):
        return pl.read_parquet(content)
    if content.startswith(b"\x1f\x8b"):
        content = gzip.decompress(content)
    separator = max(",;\t", key=content[:1000].decode().count)
    return pl.read_csv(content, infer_schema=False, separator=separator)


def check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"A table may have at most {MAX_ROWS:,} rows. Use fewer.")
    if columns > MAX_COLUMNS:
        raise InputError(f"A table may have at most {MAX_COLUMNS:,} columns. Leave some out.")


def check_names(names: list[str]) -> None:
    seen = set()
    for name in names:
        if cells.key(name) in seen:
            raise InputError(f"Two columns are named {cells.listed([name])}. Rename one.")
        seen.add(cells.key(name))


def trimmed(series: pl.Series) -> pl.Series:
    """Text without outer spaces, and null where nothing is left."""
    series = series.str.strip_chars(cells.SPACES)
    blank = series == ""
    return series.set(blank, None) if blank.any() else series
