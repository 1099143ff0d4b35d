"""How large a table may be."""

from blindfair import cells
from blindfair.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 300_000_000
MAX_BYTES = 2 << 30
# Real tables do not pack this well. A small file may unpack to `ANY_PACKING` bytes all the same.
MAX_PACKING, ANY_PACKING = 200, 64 << 20

TOO_LONG = f"is over {cells.MAX_CELL:,} characters. Shorten it."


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


def check_packing(packed: int, unpacked: int) -> None:
    check_size(unpacked)
    if unpacked > max(ANY_PACKING, MAX_PACKING * packed):
        raise InputError(
            f"A file may unpack to at most {MAX_PACKING} times its size. Save it as plain CSV."
        )
