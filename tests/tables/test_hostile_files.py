"""Small files that would take gigabytes, and damaged files of every format."""

import contextlib
import gzip
import io
import random
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from blindfair import tables
from blindfair.encoding import fit_bins, fit_encoding, fitness
from blindfair.errors import InputError
from tests.tables.applicants import applicants, schema_of

READ_UNDER_A_CAP = """
import resource, sys
from blindfair import InputError, read_table
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
for path in sys.argv[1:]:
    try:
        print(read_table(path).shape)
    except InputError as error:
        print(error)
"""


def with_member(content, name, change):
    changed = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return changed.getvalue()


def workbook(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(rows):
            sheet.write_row(place, 0, row)
    return content.getvalue()


def parquet(series):
    content = io.BytesIO()
    series.to_frame("x").write_parquet(content)
    return content.getvalue()


def test_bombs_are_refused_under_a_cap_on_memory(tmp_path):
    book, corner = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(corner)
    repeated = workbook([["x"], *[["HUGE"]] * 5000])

    def with_text(size):
        return lambda strings: strings.replace(b"HUGE", b"x" * size)

    def repeating(size, rows):
        return pl.Series(["x" * size], dtype=pl.Categorical).gather([0] * rows)

    bombs = {
        corner.getvalue(): "2,000 columns",
        with_member(repeated, "xl/sharedStrings.xml", with_text(5 << 20)): "over 10,000",
        with_member(repeated, "xl/sharedStrings.xml", with_text(70 << 20)): "200 times",
        parquet(repeating(1_000_000, 100_000)): "over 10,000",
        parquet(repeating(9_000, 1_000_000)): "2 GiB",
        parquet(pl.Series([[1]])): "neither text nor numbers",
        gzip.compress(bytes(90 << 20), 1, mtime=0): "200 times",
    }
    paths = [tmp_path / str(place) for place in range(len(bombs))]
    for path, content in zip(paths, bombs, strict=True):
        path.write_bytes(content)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *paths]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for line, expected in zip(said, bombs.values(), strict=True):
        assert expected in line


def use(path):
    """Everything that `load` and training do with a file. Only an InputError may escape."""
    with contextlib.suppress(InputError):
        table = tables.read_table(path)
        tables.require_rows(table)
        schema = schema_of(table)
        fitness.check([*fit_encoding(table).columns, *fit_bins(table)], schema)


PIECES = [
    *',,,;\t|""\n\n\n\r #.-+%$()eé\xa0\0',
    "1",
    "12",
    "345",
    "1e308",
    "1e-320",
    "id",
    "a",
    "sep=",
]


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_text_gives_a_table_or_a_plain_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    for start in ("", "a,b\n1,"):
        path.write_bytes((start + "".join(pieces)).encode())
        use(path)


@pytest.mark.parametrize("form", ["parquet", "xlsx", "sheet", "gzip"])
def test_a_damaged_file_gives_a_table_or_a_plain_error(tmp_path, form):
    table, rng = applicants(12, 0), random.Random(0)

    def damaged(content):
        content = bytearray(content)
        for _ in range(rng.randint(1, 3)):
            content[rng.randrange(4, len(content))] = rng.randrange(128)
        return bytes(content)

    book = workbook([table.columns, *table.rows()])
    make = {
        "parquet": lambda: damaged(parquet(table["job"])),
        "xlsx": lambda: damaged(book),
        "sheet": lambda: with_member(book, "xl/worksheets/sheet1.xml", damaged),
        "gzip": lambda: damaged(gzip.compress(table.write_csv().encode(), mtime=0)),
    }[form]
    for _ in range(40):
        (tmp_path / "t").write_bytes(make())
        use(tmp_path / "t")


@pytest.mark.parametrize(("place", "earlier"), [(b'"3"', b'"2"'), (b'"B2"', b'"A2"')])
def test_a_sheet_that_fills_a_place_twice_is_refused(tmp_path, place, earlier):
    content = with_member(
        workbook([["x", "y"], [1, 2], [3, 4]]),
        "xl/worksheets/sheet1.xml",
        lambda sheet: sheet.replace(b"r=" + place, b"r=" + earlier),
    )
    (tmp_path / "t.xlsx").write_bytes(content)
    with pytest.raises(InputError, match="may be damaged"):
        tables.read_table(tmp_path / "t.xlsx")
