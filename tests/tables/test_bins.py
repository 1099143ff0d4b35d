import math

import numpy as np
import pandas as pd
import polars as pl
import pytest

from blindfair import cells, fit_unconstrained
from blindfair.encoding import (
    BinColumn,
    Encoding,
    GroupColumn,
    NumberColumn,
    fit_bins,
    fit_encoding,
    matrix,
    placeholders,
    rows_as_text,
)
from blindfair.errors import InputError

CODES = {"special": [[-1, -2], ["No hit"]], "missing": [9999, "n/a"]}
CELLS = [
    "0.0999",
    "0.1",
    repr(math.nextafter(0.1, 1)),
    "5",
    "1e9",
    "-2.0",
    "no HIT",
    "9999",
    "N/A",
    "",
]


@pytest.mark.parametrize(
    ("closed", "expected"),
    [("left", [0, 1, 1, 2, 2, 3, 4, 5, 5, 5]), ("right", [0, 0, 1, 1, 2, 3, 4, 5, 5, 5])],
)
def test_a_value_on_a_cut_goes_to_the_stated_side(closed, expected):
    column = BinColumn(name="x", cuts=[0.1, 5], closed=closed, **CODES)
    assert [column.bin(text) for text in CELLS] == expected
    assert matrix.bins(column, pl.DataFrame({"x": CELLS})).tolist() == expected


def test_a_table_and_its_rows_are_read_alike():
    encoding = Encoding(
        columns=[
            BinColumn(name="x", cuts=[0.1, 5], closed="left", blank=1, reference=2, **CODES),
            GroupColumn(name="home", groups=[["Own", "Mortgage"], ["Rent", ""]], reference=1),
            NumberColumn(name="pay", low=0, high=9, steps=9, blank_term=True, missing=[9999]),
        ]
    )
    table = {
        "x": CELLS,
        "home": ["own", "Mortgage", "", "Boat", None] * 2,
        "pay": ["$5", "9999"] * 5,
    }
    by_row = [encoding.encode_row(row) for row in rows_as_text(table, encoding)]
    assert encoding.features(encoding.levels(table)).tolist() == by_row
    levels = encoding.levels(table).tolist()
    assert levels[0] == [1, 1, 0, 0, 0, 1, 0, 5, 0]
    assert levels[3] == [1, 0, 0, 0, 0, 0, 1, 0, 1]
    assert Encoding.from_json(encoding.to_json()) == encoding


def test_unknown_text_is_an_error_unless_the_table_is_the_regulators():
    column, table = BinColumn(name="x", cuts=[1], closed="left"), pl.DataFrame({"x": ["2", "?"]})
    with pytest.raises(InputError, match="Row 2"):
        matrix.bins(column, table)
    assert matrix.bins(column, table, strict=False).tolist() == [1, column.blank_bin]


@pytest.mark.parametrize(
    "fields",
    [
        {"cuts": [2, 2]},
        {"cuts": [math.inf]},
        {"blank": 2},
        {"reference": 3},
        {"special": [[]]},
        {"special": [[""]]},
        {"special": [[7]], "missing": ["7.0"]},
        {"cuts": [], "blank": 0},
    ],
)
def test_unsound_bins_are_refused(fields):
    with pytest.raises(InputError):
        BinColumn(**{"name": "x", "cuts": [1], "closed": "left"} | fields)


def test_fitted_bins_are_even_and_a_common_value_takes_only_one():
    amounts = np.random.default_rng(0).lognormal(8, 1, 900)
    table = pl.DataFrame({"gain": [0.0] * 9000 + amounts.tolist()})
    (column,) = fit_bins(table, max_bins=10)
    zeros, *rest = np.bincount(matrix.bins(column, table))
    assert zeros == 9000
    assert len(rest) == 9 and 95 <= min(rest) <= max(rest) <= 105


@pytest.mark.parametrize("code", [99999999, 8888, 999, 1, 0, -1])
def test_a_code_for_no_score_is_not_a_score(code):
    rng = np.random.default_rng(1)
    score, unscored = rng.integers(520, 831, 2000), rng.random(2000) < 0.15
    table = {"score": np.where(unscored, code, score), "repaid": (score > 650) & ~unscored}
    model = fit_unconstrained(table, "repaid", True)
    assert model.encoding.columns[0].extremes == (code,)
    assert (model.decide(table) == table["repaid"]).mean() > 0.99
    assert fit_encoding(table, ["score"], missing={"score": []}).columns[0].extremes == ()


def test_several_codes_are_found_and_a_long_tail_is_none():
    ages = [*range(18, 80)] * 3
    assert placeholders.find(np.array([*ages, *[-999, 9998, 9999] * 5], float)) == (
        -999,
        9998,
        9999,
    )
    assert placeholders.find(np.array([*range(80), *[-7, -8, -9] * 5], float)) == (-9, -8, -7)
    tail = np.random.default_rng(2).lognormal(3, 1.5, 20_000).round()
    assert placeholders.find(tail) == ()


def test_the_types_of_a_frame_are_kept():
    codes, pay = [10, 20, 30] * 20, list(range(60))
    for frame in [
        pd.DataFrame({"job": pd.Categorical(codes), "pay": pay}),
        pd.DataFrame({"job": list(map(str, codes)), "pay": pay}),
        pl.DataFrame({"job": pl.Series(map(str, codes), dtype=pl.Categorical), "pay": pay}),
    ]:
        assert [column.kind for column in fit_encoding(frame).columns] == ["category", "number"]


def test_dates_and_identifiers_are_left_out():
    rows = range(240)
    table = {
        "digits": [f"{row % 28 + 1:02}{row % 12 + 1:02}2020" for row in rows],
        "without its zero": [int(f"{row % 28 + 1}{row % 12 + 1:02}2020") for row in rows],
        "compact": [20200101 + row % 28 for row in rows],
        "month": [f"2020-{row % 12 + 1:02}" for row in rows],
        "issued": [f"Dec-{2010 + row % 4}" for row in rows],
        "loan_id": [1000 + 7 * row for row in rows],
        "phone": [5550100000 + 13 * row for row in rows],
        "pay": [20_000 + 7 * row for row in rows],
        "credit_index": [20_000 + 7 * row for row in rows],
        "rate": [f"{row / 7:.4f}%" for row in rows],
        "year": [1960 + row % 40 for row in rows],
    }
    assert [column.name for column in fit_encoding(table).columns] == [
        "pay",
        "credit_index",
        "rate",
        "year",
    ]


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_numbers_of_32_bits_read_alike_in_a_frame_and_in_its_row(dtype):
    table = pd.DataFrame({"rate": pd.Series([0.6, 0.7, None], dtype=dtype), "name": list("abc")})
    encoding = Encoding(columns=[BinColumn(name="rate", cuts=[0.7], closed="left")])
    assert rows_as_text(table, encoding) == [{"rate": "0.6"}, {"rate": "0.7"}, {"rate": ""}]
    assert [cells.feature_texts(table.iloc[at])["rate"] for at in range(3)] == ["0.6", "0.7", ""]
