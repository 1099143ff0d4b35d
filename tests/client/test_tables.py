import gzip
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from benchmarks.datasets import DEFAULT_FOLDER
from blindfair import tables
from blindfair.errors import InputError
from blindfair.tables import limits, read_table

CLEAN = "id,job,pay\n007,NA,1234.5\n008,2_1,-0.25\n009,café,\n"
ROWS = [("007", "NA", "1234.5"), ("008", "2_1", "-0.25"), ("009", "café", None)]
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table[1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return path


SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bom": "\ufeff" + CLEAN,
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "points in groups": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "spaces in groups": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "commas in groups": CLEAN.replace("1234.5", '"1,234.5"'),
    "minus sign": CLEAN.replace("-", "−"),
    "spaces": CLEAN.replace(",", " , "),
    "space before quote": CLEAN.replace(",NA", ', "NA"'),
    "title": "Applicants, 2026\n\n" + CLEAN,
    "export details": "Exported by,Ann\nRows,3\n" + CLEAN,
    "group names": "Person,,Money\n" + CLEAN,
    "dollars": CLEAN.replace("1234.5", '"$1,234.5"').replace("-0.25", "($0.25)"),
    "euros": SEMICOLONS.replace("1234.5", "1.234,5 €").replace("-0.25", "-0,25 €"),
    "reais": SEMICOLONS.replace("1234.5", "R$ 1.234,5").replace("-0.25", "-R$ 0,25"),
    "percent": CLEAN.replace("1234.5", "123450%").replace("-0.25", "-25 %"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "padded title": "Applicants,,\n,,\n" + CLEAN,
    "comment": "# id, job, pay, as exported\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "repeated header": CLEAN.replace("008", "id,job,pay\n008"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(saved, form):
    table = read_table(saved(SAVED_AS[form]))
    assert table.columns == ["id", "job", "pay"]
    assert table.with_columns(tables.numerals(table, "pay")).rows() == ROWS


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id\n1\n2\n", [("1",), ("2",)]),
        ("id\n" + "a\n" * 5 + "b|c\n", [("a",)] * 5 + [("b|c",)]),
        (",x\n0,a\n1,b\n", [("a",), ("b",)]),
        ('a,b\n1,5" disk\n2,"x\ny"\n', [("1", '5" disk'), ("2", "x\ny")]),
        ("a,b\n1,x;y\n2,x;z\n", [("1", "x;y"), ("2", "x;z")]),
        ("a,b\n1.234,x\n", [("1.234", "x")]),
        ("a;b\n1.234;0,5\n", [("1234", "0.5")]),
        ("a;b\n1.234;0.5\n", [("1.234", "0.5")]),
        ("id,b\n123 456 789,1\n223 456 789,2\n", [("123 456 789", "1"), ("223 456 789", "2")]),
        ("a,b,c\n1,,\n2,,\n3,4,5\n", [("1", None, None), ("2", None, None), ("3", "4", "5")]),
        ('a,b"\n1,2\n3,4\n', [("1", "2"), ("3", "4")]),
        ("a,b\n", []),
        ("Applicants\nid,age\n1,30\n", [("1", "30")]),
        ("Applicants,\nid,sex\np,F\nq,M\n", [("p", "F"), ("q", "M")]),
        ("Applicants, 2026\n\nid,age\n1,30\n2,40\n", [("1", "30"), ("2", "40")]),
        ("Applicants\n\nid\n1\n2\n", [("1",), ("2",)]),
        ("id,age\n\n1,30\n2,40\n", [("1", "30"), ("2", "40")]),
        ("id,age,,,\n1,30,,,\n2,40\n", [("1", "30"), ("2", "40")]),
    ],
)
def test_odd_but_clear_files(saved, content, rows):
    assert read_table(saved(content)).rows() == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("id,town\n1,Самара\n".encode("cp1251"), "--encoding"),
        ("id,town\n1,Łódź\n".encode("cp1250"), "--encoding"),
        (CLEAN.encode() + b"010,\xff,1\n", "--encoding"),
        ("id,age\n1,30\n".encode("utf-16-le"), "--encoding"),
        ("id,age,,,\n1,30,a,b,c\n2,40,d,e,f\n3,50,g,h,i\n", "Column 5 has no name|has 5 cells"),
        ("id,sex,,,\np,F,a,b,c\nq,M,d,e,f\nr,F,g,h,i\n", "Column 5 has no name|has 5 cells"),
        ("id,,\n1,30,a\n2,40,d\n3,50,g\n", "Column 3 has no name|has 3 cells"),
        ("a,b\n" + "1,2\n" * 400 + "3," + "x" * 20_000, "Row 401 .* over 10,000"),
        ("a,b\n" + "1,2\n" * 400 + "3," + "x" * 200_000, "Line 402 .* over 10,000"),
        (CLEAN + "010,x\n", "Line 5 has 2 cells"),
        (CLEAN + "010,x,1,5\n", "Line 5 has 4 cells"),
        ("a,b\n" + "1,2\n" * 500 + "3\n", "Line 502"),
        ("a,b,c\n" + "x,y,z,w\n" * 5, "Line 2 has 4 cells"),
        (CLEAN + '010,x,"1\n011,y,2\n', "Line 5 has a quotation mark"),
        (CLEAN + "Total,,1234.25\n", "total"),
        ("a,A \n1,2\n", "Two columns"),
        ("^a.*$,ab\n1,2\n", "cannot be named"),
        ("a,,c\n1,2,3\n", "Column 2 has no name"),
        ("1,2\n3,4\n", "Add a header"),
        ("a;b\nx;1,234\ny;2,345\n", "Row 1 of column 'b' is ambiguous"),
        ("a,b\n1," + "x" * 10_001, "over 10,000 characters"),
        (",".join(f"c{i}" for i in range(2001)), "2,000 columns"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (b"PK\3\4 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", "not a workbook"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_faulty_file_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ("id,town\n1,Самара\n".encode("cp1251"), {"encoding": "cp1251"}, [("1", "Самара")]),
        ("a;b\nx;1,234\n", {"decimal": ","}, [("x", "1.234")]),
        ("a;b\nx;1,234\n", {"decimal": "."}, [("x", "1234")]),
        ("a;b\nx;1.234\n", {"decimal": ","}, [("x", "1234")]),
        ("a|b,c\n1|2,x\n", {"separator": "|"}, [("1", "2,x")]),
        ("a\tb\n1\t2\n", {"separator": "tab"}, [("1", "2")]),
        ("By,Ann\nid,sex\np,F\n", {"header_row": 2}, [("p", "F")]),
        ("Loans, March\nid,age\n1,30\n", {"id": "id"}, [("1", "30")]),
        ("Report:,Loans\nDate:,2026\n\nid,age\n1,30\n", {"id": "ID"}, [("1", "30")]),
        ("2025,2026\n1,2\n", {"header_row": 1}, [("1", "2")]),
    ],
)
def test_an_option_settles_what_a_file_leaves_open(saved, content, options, rows):
    assert read_table(saved(content), **options).rows() == rows


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Sorted by, id\nid,age\n1,30\n2,40\n", [("1", "30"), ("2", "40")]),
        ("Sorted by, id\nid,sex,job\np,F,a\n", [("p", "F", "a")]),
        ("ID, name and sex\nid,sex\np,F\n", [("p", "F")]),
        ("Applicants, ID, March\n\n,id,age\n0,p,30\n", [("p", "30")]),
        ("id,state\np,ID\nq,WA\n", [("p", "ID"), ("q", "WA")]),
        ("id,sex\np,F\nid,sex\nq,M\n", [("p", "F"), ("q", "M")]),
    ],
)
def test_a_title_or_a_person_that_holds_the_ids_name_is_not_the_header(saved, content, rows):
    assert read_table(saved(content), id="id").rows() == rows


@pytest.mark.parametrize(
    ("content", "line"),
    [("Sorted by, id\nid,sex\np,F\n", 2), ("ID,4711\nBy,Ann\nid,sex\np,F\n", 3)],
)
def test_of_two_lines_that_could_be_the_header_neither_is_guessed(saved, content, line):
    with pytest.raises(InputError, match=f"Lines 1 and {line} both .* --header-row"):
        read_table(saved(content), id="id")
    assert read_table(saved(content), id="id", header_row=line).rows() == [("p", "F")]


def test_an_option_that_does_not_apply_is_refused(saved, tmp_path):
    frame = pl.DataFrame({"a": [1]})
    frame.write_parquet(tmp_path / "t.parquet")
    for source, options in [
        (saved(CLEAN), {"sheet": "x"}),
        (frame, {"sheet": "x"}),
        (tmp_path / "t.parquet", {"header_row": 2}),
        (workbook(tmp_path / "t.xlsx", one=[["a"], [1]]), {"encoding": "cp1252"}),
    ]:
        with pytest.raises(InputError, match="does not apply"):
            read_table(source, **options)
    with pytest.raises(InputError, match="has decimal points"):
        read_table(saved(CLEAN), decimal=",")


@pytest.mark.parametrize("ids", [["123 456", "234 567"], ["12,345", "13,000"], ["1.234", "2.500"]])
def test_ids_are_never_numbers(saved, ids):
    lines = "".join(f"{id};0,5\n" for id in ids)
    assert tables.subject_ids(read_table(saved("id;x\n" + lines)), "id") == ids
    assert tables.subject_ids(read_table(saved("who;x\n" + lines), id="who"), "who") == ids


def test_series_are_joined_by_their_index():
    ids = pd.Series(["a", "b", "c"], index=[10, 11, 12])
    hired = pd.Series([1, 0, 0], index=[12, 10, 11])
    assert read_table({"id": ids, "hired": hired}).rows() == [("a", 0), ("b", 0), ("c", 1)]
    for unclear in [
        {"id": ids, "hired": hired.reset_index(drop=True)},
        {"id": ids, "hired": hired, "age": [30, 40, 50]},
    ]:
        with pytest.raises(InputError, match="different indexes"):
            read_table(unclear)


def test_workbook_cells_of_every_type(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet, day = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.write_row(0, 0, ["id", "pay", "since", "owner"])
        sheet.write_string(1, 0, "007")
        sheet.write_formula(1, 1, "=1234+0.5", None, 1234.5)
        sheet.write_datetime(1, 2, date(2020, 2, 1), day)
        sheet.write(1, 3, True)
        sheet.write_row(2, 0, [8, 0.1, None, False])
        for row in (0, 1, 2, 50):
            sheet.write_blank(row, 16_383, None, day)
    rows = [("007", "1234.5", "2020-02-01", "True"), ("8", "0.1", None, "False")]
    assert read_table(tmp_path / "t.xlsx").rows() == rows
    assert read_table(Path(__file__).parents[1] / "tables" / "people.xls").rows() == rows


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:B2", "Applicants")
        sheet.write_column("A3", ["id", 1, 2, 3])
        sheet.write("B3", "job")
        sheet.merge_range("B4:B5", "Clerk")
    assert read_table(tmp_path / "t.xlsx").rows() == [("1", "Clerk"), ("2", "Clerk"), ("3", None)]


def test_a_formula_with_no_stored_value_is_not_a_blank(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "x"], [1, 2], [2, "=B2*2"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="Cell B3 holds a formula with no stored value"):
        read_table(tmp_path / "t.xlsx")


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_limits_hold_for_every_format(saved, tmp_path, monkeypatch):
    table = pl.DataFrame({"a": ["x" * 100] * 1000, "b": range(1000)})
    table.write_parquet(tmp_path / "t.parquet")
    table.write_excel(tmp_path / "t.xlsx")
    packed = saved(gzip.compress(table.write_csv().encode()))
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_ROWS", 999)
        for source in (packed, tmp_path / "t.parquet", tmp_path / "t.xlsx", table):
            with pytest.raises(InputError, match="999 rows"):
                read_table(source)
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    for source in (packed, tmp_path / "t.xlsx"):
        assert source.stat().st_size < 50_000
        with pytest.raises(InputError, match="unpacked"):
            read_table(source)


def test_a_workbook_with_a_cover_a_title_and_typed_cells(tmp_path):
    rows = [["Applicants"], [], ["id", "x"], ["007", 1e-12], [8, 0.1234567890123], ["NA", 2]]
    table = read_table(workbook(tmp_path / "t.xlsx", cover=[["Note"], ["Text"]], data=rows))
    assert tables.subject_ids(table, "id") == ["007", "8", "NA"]
    assert tables.numbers(table, "x").tolist() == [1e-12, 0.1234567890123, 2]


def test_of_two_sheets_neither_is_guessed(tmp_path):
    path = workbook(tmp_path / "t.xlsx", old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.raises(InputError, match="'old', 'new'"):
        read_table(path)
    assert read_table(path, sheet="new").rows() == [("3", "4")]


def test_an_error_cell_is_not_a_blank(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1])
        sheet.write_formula(2, 0, "=1/0", None, "#DIV/0!")
    with pytest.raises(InputError, match="Row 2 of column 'x' holds text"):
        tables.numbers(read_table(tmp_path / "t.xlsx"), "x")


def test_a_sheet_with_a_far_corner_and_a_plain_zip_are_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write(9, 16_000, "b")
    with pytest.raises(InputError, match="2,000 columns"):
        read_table(tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    with pytest.raises(InputError, match="Unpack it"):
        read_table(tmp_path / "t.zip")


def test_frames_mappings_and_rows_give_the_same_text(tmp_path):
    columns = {
        "n": [1, None, 3],
        "x": [0.1, 2.0, None],
        "t": [" a", "", None],
        "b": [True, False, True],
        "d": [date(2027, 1, 2)] * 3,
        "m": [Decimal("1.50"), Decimal(2), None],
    }
    frame = pl.DataFrame(columns).cast({"x": pl.Float32, "t": pl.Categorical})
    frame.write_parquet(tmp_path / "t.parquet")
    sources = [
        columns,
        frame,
        tmp_path / "t.parquet",
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
        pd.DataFrame(columns).astype({"t": "category", "x": "float32"}),
        pl.DataFrame(columns).to_dicts(),
    ]
    for source in sources:
        table = read_table(source)
        assert [tables.texts(table, name).to_list() for name in columns] == [
            ["1", None, "3"],
            ["0.1", "2", None],
            ["a", None, None],
            ["True", "False", "True"],
            ["2027-01-02"] * 3,
            ["1.5", "2", None],
        ]


@pytest.mark.parametrize(
    "source",
    [
        np.zeros((2, 2)),
        {"a": 1},
        {"a": "text"},
        {"a": [1], "b": [1, 2]},
        {"a": [[1]]},
        {"a": ["\ud800"]},
        [{"a": 1}, {"b": 2}],
        pl.DataFrame({"a": [[1]]}),
        pd.DataFrame([[1, 2]], columns=["a", "a"]),
    ],
)
def test_what_is_not_a_table_is_refused(source):
    with pytest.raises(InputError):
        read_table(source)


def test_columns_are_found_whatever_their_case_and_spaces():
    table = read_table({" Annual\nPay": [1]})
    assert tables.column(table, "annual pay").to_list() == [1]
    with pytest.raises(InputError, match=r"no column 'age'\. Its columns are"):
        tables.column(table, "age")


def test_ids_stay_as_typed_and_faults_do_not_quote_them():
    table = read_table({"id": ["007", "7", "a", "A", "7.0"]})
    assert tables.subject_ids(table, "id") == ["007", "7", "a", "A", "7.0"]
    assert tables.subject_ids(table, None) == ["1", "2", "3", "4", "5"]
    for ids, message in [
        (["secret", "x", " secret"], "Rows 1 and 3 have a duplicate id"),
        (["secret", " "], "Row 2 of column 'id' is blank"),
        (["1", "1.23457E+15"], "Row 2 .* rounded"),
        ([1.0, 2.0**60], "Row 2 .* float"),
    ]:
        with pytest.raises(InputError, match=message) as caught:
            tables.subject_ids(read_table({"id": ids}), "id")
        assert "secret" not in str(caught.value)


def test_labels_have_two_values_however_spelled():
    for values, positive in [
        (["Yes", "no", " YES"], "yes"),
        ([1.0, 0.0, 1.0], "1"),
        (["1", "0", "1.0"], 1),
        ([True, False, True], "1"),
    ]:
        assert tables.labels(read_table({"y": values}), "y", positive).tolist() == [1, 0, 1]
    for values, message in [
        (["yes", "no", "yes", "no", "maybe"], "Row 5 .* third value"),
        (["yes", None], "Row 2 .* blank"),
        (["yes", "NaN"], "Row 2 .* NaN"),
        (["good", "bad"], "one of 'bad', 'good'"),
    ]:
        with pytest.raises(InputError, match=message):
            tables.labels(read_table({"y": values}), "y", "yes")


@pytest.mark.parametrize("cell", [None, "nan", "-inf", "1e999", "2_1", "n/a", "1,5"])
def test_numbers_are_strict(cell):
    with pytest.raises(InputError, match="Row 2 of column 'x'"):
        tables.numbers(read_table({"x": [" 1", cell]}), "x")


@pytest.mark.real_data
def test_the_bank_file_as_its_publisher_saved_it():
    table = read_table(DEFAULT_FOLDER / "bank-additional.csv")
    expected = pd.read_csv(DEFAULT_FOLDER / "bank-additional.csv", sep=";", dtype=str)
    assert table.to_dict(as_series=False) == expected.to_dict("list")
