"""Parquet, whose size is checked before it is unpacked."""

import io

import polars as pl

from blindfair.errors import InputError
from blindfair.tables import limits


def read(content: bytes) -> pl.DataFrame:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        columns = scan.collect_schema()
        limits.check_shape(scan.select(pl.len()).collect().item(), len(columns))
        for name, dtype in columns.items():
            if dtype.is_nested() or dtype == pl.Binary:
                raise InputError(f"Column {name!r} holds neither text nor numbers. Leave it out.")
        return scan.collect().drop("__index_level_0__", strict=False)  # pandas' unnamed index
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, UnicodeError):
        raise InputError("This Parquet file is damaged or cut short. Export it again.") from None
