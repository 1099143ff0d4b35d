"""How large a table may be."""

from blindfair.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 300_000_000
MAX_BYTES = 2 << 30


def check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"A table may have at most {MAX_ROWS:,} rows. Use fewer.")
    if columns > MAX_COLUMNS:
        raise InputError(f"A table may have at most {MAX_COLUMNS:,} columns. Leave some out.")
    if rows * columns > MAX_CELLS:
        raise InputError(f"A table may have at most {MAX_CELLS:,} cells. Use a smaller one.")


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"A table may take at most {MAX_BYTES >> 30} GiB unpacked. Use less.")
