"""From a file's numbered rows of text to a table: its header, below any title, and its people."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from blindfair import cells, numerals
from blindfair.errors import InputError
from blindfair.tables import limits

Row = tuple[int, list[str]]  # its line or row number in the file, and its cells

_SAMPLE = 60  # rows in which the header is looked for
_BATCH_CELLS = 1 << 14
_UNTRIMMED = (f"^(?:[{cells.SPACES}]|$)", f"[{cells.SPACES}]$")  # apart, each looks at one end
_TOTALS = ("total", "totals", "total:", "grand total", "sum")
_UNKNOWN = ("na", "n/a", "nan", "null", "none", "unknown", "missing", "inf")
_TITLE_LINES = 4  # as wide as the header
_MANY = 10  # rows, to tell a column of categories
_HINT = "If the column names are on another line, give --header-row."


def table_in(
    rows: Iterator[Row], header_row: int | None, id: str | None, *, padded: bool
) -> pl.DataFrame:
    """`padded`: a row's last cells may be left out if they are empty, as in a workbook."""
    rows = itertools.dropwhile(lambda row: row[0] < (header_row or 0), rows)
    sample = list(itertools.islice((row for row in rows if _filled(row[1])), _SAMPLE))
    if not sample:
        raise InputError("The table is empty. Check that it is the right file.")
    if header_row not in (None, sample[0][0]):
        raise InputError(f"Line {header_row} is empty. Give the line of the column names.")
    place = 0 if header_row else _header_place(sample, id)
    line, header = sample[place]
    names = [name.strip(cells.SPACES) for name in header[: _extent(header)]]
    limits.check_shape(0, len(names))
    numbered = names == [str(position) for position in range(len(names))]  # as pandas does
    if not (header_row or numbered) and all(_is_number(name) for name in names if name):
        raise InputError(f"Line {line} holds numbers. Add a header that names the columns. {_HINT}")
    check_names([name for name in names if name])

    body = _body(itertools.chain(sample[place + 1 :], rows), line, len(names), padded)
    for position, (name, series) in enumerate(zip(names, body, strict=True)):
        # An unnamed first column is the row index that pandas and R write.
        if position and not name and series.null_count() < len(series):
            raise InputError(f"Column {position + 1} has no name. Name it, or remove it. {_HINT}")
    table = pl.DataFrame([one.alias(name) for name, one in zip(names, body, strict=True) if name])
    return _people_only(table)


def _header_place(sample: Sequence[Row], id: str | None) -> int:
    """A row is passed over only on evidence: a wrong guess would turn a person into the header."""
    rows = [row for _, row in sample]
    if id and (naming := _naming(rows, id)):
        return _below_titles(sample, naming, id)
    widest = max(map(_filled, rows))
    if widest == 1 and max(map(_extent, rows)) == 1:
        notes = 0
    else:
        notes = sum(1 for _ in itertools.takewhile(lambda row: _is_note(row, rows[-1]), rows))
    for place in range(notes + 1, len(rows) // 2 + 2):
        if place < len(rows) and _heads_numbers(rows[place], rows[place + 1 :]):
            wider = all(_filled(rows[place]) > _filled(above) for above in rows[notes:place])
            set_off = place == 1 and sample[1][0] > sample[0][0] + 1
            if wider or (set_off and _filled(rows[1]) >= _filled(rows[0])):
                return place
    has_people = notes + 1 < len(rows)
    chosen = notes if has_people and _could_be_names(rows[notes], rows[notes + 1 :]) else 0
    for place in range(notes + 1, min(notes + 1 + _TITLE_LINES, len(rows) - 1)):
        if _is_unlike_a_person(rows[place], rows[notes:place], rows[place + 1 :]):
            raise InputError(
                f"Lines {sample[chosen][0]} and {sample[place][0]} both look like names of "
                "columns, so the first may be a title. Give the right one with --header-row."
            )
    return chosen


def _is_unlike_a_person(
    row: list[str], above: Sequence[list[str]], below: Sequence[list[str]]
) -> bool:
    """Whether it could be names, and one of its cells is out of place in its column."""
    if row in above or _extent(row) < _extent(below[0]) or not _could_be_names(row, below):
        return False
    for at, name in enumerate(_keys(row)):
        if not name[:1].isalpha() or name in _UNKNOWN:
            continue
        title = [cell for other in above for cell in other[at : at + 1]]
        column = [cell for other in below if other != row for cell in other[at : at + 1]]
        counts = Counter(filter(None, map(cells.key, column)))
        if not counts or name in counts or name in map(cells.key, title):
            continue
        figures = sum(count for text, count in counts.items() if _is_figure(text))
        if 2 * figures > counts.total() or (not figures and any(map(_is_number, title))):
            return True
        if counts.total() >= _MANY and min(counts.values()) > 1:
            return True
    return False


def _is_figure(cell: str) -> bool:
    return _is_number(cell) or numerals.is_numeral(cell)


def _naming(rows: Sequence[list[str]], id: str) -> dict[int, int]:
    """The place of each row that holds the id column's name, and the position at which it does."""
    found = {}
    for place, row in enumerate(rows):
        keys = _keys(row)
        as_wide = all(2 * _filled(row) > _extent(person) for person in rows[place + 1 : place + 2])
        if as_wide and cells.key(id) in keys:
            found[place] = keys.index(cells.key(id))
    return found


def _below_titles(sample: Sequence[Row], naming: dict[int, int], id: str) -> int:
    """The header among such rows. A title may be one ("Sorted by, id"), and so may a person."""
    rows = [row for _, row in sample]
    chosen, *later = naming
    for place in later:
        above, row, below = rows[chosen], rows[place], rows[place + 1 :]
        if _keys(row) == _keys(above) or not _could_be_names(row, below):
            continue
        no_person = naming[place] == naming[chosen] or _extent(row) > _extent(above)
        if not no_person and row[naming[place]].strip(cells.SPACES) != id:  # ID, for Idaho
            continue
        # If rows lie between two possible headers, taking the later one could drop real people.
        adjacent = place == chosen + 1
        if not (adjacent and (no_person or _heads_numbers(row, below))):
            raise InputError(
                f"Lines {sample[chosen][0]} and {sample[place][0]} both hold {id!r}, so either "
                "could name the columns. Give the right one with --header-row."
            )
        chosen = place
    return chosen


def _keys(row: list[str]) -> list[str]:
    return [cells.key(cell) for cell in row[: _extent(row)]]


def _is_note(row: list[str], person: list[str]) -> bool:
    alone = _filled(row) == 1 and not (_extent(row) == 2 == _extent(person))  # not ",x"
    return alone or (row[0].startswith("# ") and len(row) != len(person))


def _could_be_names(row: list[str], below: Sequence[list[str]]) -> bool:
    """Whether a row may be the header: no cell is a number, or is repeated in its column."""
    people = [other for other in below if other != row]
    return not any(
        _is_number(cell) or any(other[at : at + 1] == [cell] for other in people)
        for at, cell in enumerate(row)
        if cell.strip(cells.SPACES)
    )


def _heads_numbers(row: list[str], below: Sequence[list[str]]) -> bool:
    if not below or not _could_be_names(row, below) or _extent(row) < _extent(below[0]):
        return False
    return any(name and _is_number(cell) for name, cell in zip(row, below[0], strict=False))


def _body(rows: Iterator[Row], header_line: int, width: int, padded: bool) -> list[pl.Series]:
    batches: list[pl.Series] = []
    height = 0
    while True:
        # One flat list, as millions of small ones would keep the garbage collector busy.
        flat: list[str] = []
        line = None
        for line, row in itertools.islice(rows, _BATCH_CELLS // width):
            flat += row if len(row) == width else _fitted(line, row, header_line, width, padded)
        height += len(flat) // width
        limits.check_shape(height, width)
        batches.append(pl.Series(flat, dtype=pl.String))
        if line is None:
            break
    cells_by_row = pl.concat(batches)
    return [trimmed(cells_by_row.gather_every(width, position)) for position in range(width)]


def _fitted(line: int, row: list[str], header_line: int, width: int, padded: bool) -> list[str]:
    extent = _extent(row)
    if not extent:
        return []
    if extent > width and (padded or len(row) > extent):
        raise InputError(f"Column {extent} has no name, but line {line} fills it. {_HINT}")
    if extent > width or (len(row) < width and not padded):
        raise InputError(
            f"Line {line} has {len(row)} cells, but the header on line {header_line} names "
            f"{width}. Name every column, complete every line, and put quotes round cells that "
            f"hold the separator. {_HINT}"
        )
    return row[:width] + [""] * (width - len(row))


def _people_only(table: pl.DataFrame) -> pl.DataFrame:
    empty = pl.all_horizontal(pl.all().is_null())
    # Files that were joined end to end repeat their header.
    header = pl.all_horizontal(pl.nth(at).eq_missing(name) for at, name in enumerate(table.columns))
    unwanted = table.select(empty | header if table.width > 1 else empty).to_series()
    if unwanted.any():
        table = table.filter(~unwanted)
    if table.height and table.width > 1:
        first = table[-1, 0]
        if first and cells.key(first) in _TOTALS and table[:, 0].eq(first).sum() == 1:
            raise InputError("The last row is a total and not a person. Remove it.")
    return table


def check_names(names: list[str]) -> None:
    seen = set()
    for name in names:
        if len(name) > cells.MAX_CELL:
            raise InputError(f"A column's name {limits.TOO_LONG}")
        if cells.key(name) in seen:
            raise InputError(f"Two columns are named {cells.listed([name])}. Rename one.")
        if name == "*" or (name.startswith("^") and name.endswith("$")):  # patterns, to polars
            raise InputError(f"A column cannot be named {cells.listed([name])}. Rename it.")
        seen.add(cells.key(name))


def trimmed(text: pl.Series) -> pl.Series:
    """Text without outer spaces, and null where nothing is left."""
    # A copy of every column would double the memory.
    if not any(text.str.contains(pattern).any() for pattern in _UNTRIMMED):
        return text
    return text.str.strip_chars(cells.SPACES).replace("", None)


def _is_number(cell: str) -> bool:
    return cells.number(cell.replace(",", "")) is not None


def _extent(row: Sequence[str]) -> int:
    """How many cells there are up to the last that is not blank."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip(cells.SPACES)), 0)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip(cells.SPACES))
