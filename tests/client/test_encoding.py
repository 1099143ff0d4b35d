import json
import warnings
from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blindfair import cells
from blindfair.encoding import (
    CategoryColumn,
    Encoding,
    NumberColumn,
    check_features,
    fit_encoding,
    rows_as_text,
)
from blindfair.errors import InputError
from blindfair.tables import read_table

ADULT = files("blindfair") / "data/adult.csv.gz"
MIXED = Encoding(
    columns=[
        NumberColumn(name="x", low=-1.5, high=1000, steps=255, blank=7, blank_term=True),
        CategoryColumn(name="c", reference="a", categories=["É", "1", "007", ""], other=True),
    ]
)


def fitted(values, **options):
    return fit_encoding({"x": values}, **options).columns[0]


def test_a_worked_example():
    table = {"age": [20, 21, 23, None], "job": ["b", "a", " A", "b"]}
    encoding = fit_encoding(table, number_bits=4)
    assert [(term.name, term.bits, term.shift) for term in encoding.terms] == [
        ("intercept", 1, 4),
        ("age", 2, 2),
        ("age is blank", 1, 4),
        ("job=b", 1, 4),
    ]
    levels = encoding.levels(table)
    assert levels.tolist() == [[1, 0, 0, 1], [1, 1, 0, 0], [1, 3, 0, 0], [1, 1, 1, 1]]
    assert encoding.features(levels)[2].tolist() == [16, 12, 0, 0]
    assert encoding.design(levels)[2].tolist() == [1, 0.75, 0, 0]
    assert encoding.encode_row({"AGE": "99", "job": "new", "unused": "x"}) == [16, 12, 0, 0]


def test_adult_has_the_papers_width_from_a_file_or_a_frame():
    text, frame = read_table(ADULT), pd.read_csv(ADULT)
    names = [n for n in text.columns if n not in ("id", "race", "sex", "fnlwgt", "income")]
    encoding = fit_encoding(text, names)
    assert abs(len(encoding.terms) - 51) <= 1
    frame = frame.astype({"age": "float32"})
    assert fit_encoding(frame, names).to_json() == encoding.to_json()
    assert np.array_equal(encoding.levels(frame), encoding.levels(text))
    assert Encoding.from_json(encoding.to_json()) == encoding


def test_rare_and_unseen_categories_are_pooled():
    column = fitted(["a"] * 300 + ["NA"] * 50 + ["2_1"] * 50 + ["rare"] * 3)
    assert (column.reference, column.categories) == ("a", ("2_1", "NA"))
    assert column.encode("rare") == column.encode("unseen") == column.encode("") == [0, 0, 1]


def test_numbers_as_categories_match_in_any_type():
    encoding = fit_encoding({"x": [1, 1, 1, 2, 2]}, categorical=["x"])
    for values in ([2, 1], [2.0, 1.0], ["2", "1"], ["2.00", " 1.0"]):
        assert encoding.levels({"x": values}).tolist() == [[1, 1], [1, 0]]


@pytest.mark.parametrize(
    "values",
    [["007", "012", "130"], ["1", "2", "3", "4+"], ["1", "2", "NA"], ["36 months", "60 months"]],
)
def test_codes_are_categories(values):
    column = fitted(values * 20)
    assert {column.reference, *column.categories} == set(values)


def test_constant_and_id_like_columns_are_left_out():
    table = {
        "one": [1] * 300,
        "word": ["a"] * 300,
        "empty": [None] * 300,
        "name": [f"p{i}" for i in range(300)],
        "day": [f"{i % 28 + 1}.{i % 11 + 1}.2026" for i in range(300)],
    }
    assert [c.name for c in fit_encoding(table | {"x": range(300)}).columns] == ["x"]
    with pytest.raises(InputError, match="No column can serve"):
        fit_encoding(table)


@pytest.mark.parametrize("absurd", [[1e12], [-1e12], [999], [9999999] * 40, [1e308, -1e308]])
def test_absurd_values_do_not_cost_the_resolution(absurd):
    column = fitted([*range(18, 80)] * 5 + absurd)
    assert (column.low, column.high, column.steps) == (18, 79, 61)


def test_a_sparse_heavy_tail_is_kept():
    gains = [0] * 5000 + np.geomspace(100, 40_000, 30).tolist()
    assert fitted(gains).high == pytest.approx(40_000)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0, 2.0, float("nan")], "Row 3 of column 'x' is NaN"),
        (np.array([1, np.inf]), "Row 2 of column 'x' is NaN or infinite"),
        (["1", "0"] * 20 + ["NaN"] * 20, r"Row 41 \(first of 20"),
        (["31", "45", "secret", "52"], "Row 3 of column 'x' holds text"),
        (["0", "1", "2", "NA"] * 50, "Row 4 .* holds text"),
        ([*map(str, range(50)), *["?"] * 200], "Row 51 .* holds text"),
        ([f"${i},000" for i in range(1, 9)], "Row 1 .* unit"),
        ([f"{i}kg" for i in range(50)], "Row 1 .* unit"),
        ([f"{'$€'[i % 2]}{i}" for i in range(50)], "Row 1 .* unit"),
        ([f"{i}{'%' * (i % 2)}" for i in range(50)], "Row 2 .* unit"),
        ([f"{i} kg" for i in range(50)], "Row 1 .* unit"),
    ],
)
def test_a_faulty_number_is_named_and_never_becomes_a_category(values, message):
    for call in (check_features, fit_encoding):
        with pytest.raises(InputError, match=message) as caught:
            call({"x": values})
        assert "secret" not in str(caught.value)


def test_a_pandas_nan_is_a_blank():
    assert fit_encoding(pd.DataFrame({"x": [1, 2, np.nan]})) == fit_encoding({"x": [1, 2, None]})


def test_elsewhere_a_nan_never_becomes_a_category():
    rows = [{"x": 1, "c": "a"}, {"x": 1, "c": np.nan}]
    with pytest.raises(InputError, match="Row 2 of column 'c' is NaN"):
        MIXED.levels(rows)
    with pytest.raises(InputError, match="'c' is NaN"):
        MIXED.encode_row(rows[1])
    assert MIXED.encode_row({"x": pd.NA, "c": None}) == MIXED.encode_row({"x": "", "c": ""})


def test_parts_encode_as_the_whole_and_errors_count_rows_from_the_top():
    values = np.random.default_rng(0).uniform(-9, 1100, 70_000)
    table = pl.DataFrame({"x": values, "c": values.astype(int) % 3})
    parts = [MIXED.levels(part) for part in table.iter_slices(30_000)]
    assert np.array_equal(np.vstack(parts), MIXED.levels(table))
    assert MIXED.levels(table.head(0)).shape == (0, 8)
    table[69_000, "x"] = np.inf
    for call in (MIXED.levels, lambda table: rows_as_text(table, MIXED)):
        with pytest.raises(InputError, match="Row 69001 "):
            call(table)


ODD = ["1_0", "0x1", "１", "٣", "1e400", "-0", "+.5", "5.", ".", "1e", "nan", "É", "e\u0301", "ß"]
PADDING = st.text(cells.SPACES + "\x1c\0\u2003", max_size=1)
CELL = st.one_of(
    st.text(max_size=4),
    st.text("0123456789+-.eE_ ", max_size=7),
    st.from_regex(r"[0-9]{1,3}\.[0-9]{15,30}", fullmatch=True),
    st.floats().map(str),
    st.integers(0, 510).map(lambda half_steps: repr(-1.5 + half_steps * 1001.5 / 510)),
    st.tuples(PADDING, st.sampled_from([*ODD, "1.0", "007", "TRUE", ""]), PADDING).map("".join),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(CELL, min_size=1, max_size=10))
def test_one_row_encodes_as_a_table_does(texts):
    for text in texts:
        row = pl.DataFrame({"x": [text], "c": [text]})
        with warnings.catch_warnings(action="error"):
            (lenient,) = MIXED.features(MIXED.levels(row, strict=False)).tolist()
        try:
            (as_text,) = rows_as_text(row, MIXED)
        except InputError:
            assert lenient == MIXED.encode_row({"x": "", "c": text})
            for call, cell in [(MIXED.levels, row), (MIXED.encode_row, {"x": text, "c": text})]:
                with pytest.raises(InputError):
                    call(cell)
        else:
            assert lenient == MIXED.encode_row(as_text)
            if cells.number(text) is not None:
                assert lenient == MIXED.encode_row({"x": text, "c": text})


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.none() | st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_encode_as_their_text_does(values):
    table = pl.DataFrame({"x": values, "c": values}, schema={"x": pl.Float64, "c": pl.Float64})
    by_row = [MIXED.encode_row(row) for row in rows_as_text(table, MIXED)]
    assert MIXED.features(MIXED.levels(table)).tolist() == by_row


@pytest.mark.parametrize("weight_bits", [2, 12, 16])
@pytest.mark.parametrize("numbers", [0, 1, 2, 3, 7])
def test_score_bits_is_the_least_width_that_holds_every_score(weight_bits, numbers):
    columns = [NumberColumn(name=f"n{i}", low=0, high=255, steps=255) for i in range(numbers)]
    columns.append(CategoryColumn(name="c", reference="", categories=list("abcdefgh")))
    encoding = Encoding(weight_bits=weight_bits, columns=columns)
    largest = encoding.encode_row({column.name: "255" for column in columns} | {"c": "a"})
    lowest_score = -(2 ** (weight_bits - 1)) * sum(largest)
    assert -(2 ** (encoding.score_bits - 1)) <= lowest_score < -(2 ** (encoding.score_bits - 2))


NUMBER = {"kind": "number", "name": "x", "low": 0, "high": 1, "steps": 1}
CATEGORY = {"kind": "category", "name": "c", "reference": "", "categories": ["a"]}


@pytest.mark.parametrize(
    "fields",
    [
        {"weight_bits": 17},
        {"number_bits": 0},
        {"columns": [NUMBER | {"high": 0}]},
        {"columns": [NUMBER | {"high": 5e-324}]},
        {"columns": [NUMBER | {"high": float("nan")}]},
        {"columns": [NUMBER | {"low": -1e308, "high": 1e308}]},
        {"columns": [NUMBER | {"steps": 256}]},
        {"columns": [NUMBER | {"blank": 2}]},
        {"columns": [NUMBER | {"name": " "}]},
        {"columns": [NUMBER | {"name": "\x1b[2J"}]},
        {"columns": [NUMBER, NUMBER | {"name": "X"}]},
        {"columns": [CATEGORY | {"categories": ["a", "A"]}]},
        {"columns": [CATEGORY | {"reference": "a"}]},
        {"columns": [CATEGORY | {"categories": []}]},
        {"columns": [CATEGORY | {"categories": ["a" * 501]}]},
        {"columns": [CATEGORY | {"categories": ["\ud800"]}]},
        {"columns": [CATEGORY | {"categories": list(map(str, range(2000)))}]},
        {
            "weight_bits": 16,
            "number_bits": 16,
            "columns": [NUMBER | {"name": f"x{i}"} for i in range(600)],
        },
    ],
)
def test_an_unsound_encoding_is_refused(fields):
    sound = {"columns": [NUMBER, CATEGORY]}
    assert len(Encoding.from_json(json.dumps(sound)).terms) == 3
    with pytest.raises(InputError):
        Encoding.from_json(json.dumps(sound | fields))


def test_a_changed_copy_has_its_own_terms():
    assert MIXED.terms[0].shift == 8
    assert MIXED.model_copy(update={"number_bits": 9}).terms[0].shift == 9
