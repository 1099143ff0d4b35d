"""A guess about a table never changes a value."""

import re
from importlib.resources import files

import numpy as np
import polars as pl
import pytest

from blindfair import fit_unconstrained
from blindfair.encoding import Declared, Encoding, fit_bins, fit_encoding, profiling
from blindfair.errors import InputError
from blindfair.tables import read_table

FAR_VALUES = {
    "days late": (range(12), 90),
    "a loan's cap": (range(1_000, 40_000, 100), 250_000),
    "no file": (range(60), -9),
    "beside a short scale": (range(4), 9999),
}


@pytest.mark.parametrize("case", FAR_VALUES)
def test_a_suspected_code_is_neither_a_blank_nor_an_ordinary_amount(case):
    amounts, far = FAR_VALUES[case]
    values = [*amounts] * (800 // len(amounts)) + [far] * 30 + [None] * 30
    for columns in (fit_encoding({"x": values}).columns, fit_bins({"x": values})):
        (column,) = Encoding.from_json(Encoding(columns=columns).to_json()).columns
        others = [column.encode(str(value)) for value in ("", *amounts)]
        assert column.encode(str(far)) not in others
        assert column.encode(str(2 * far)) == column.encode(str(far))
        assert column.remark(str(far)) == ""
    # The blanks and the nearest amounts go one way, and the far value the other.
    table = {"x": values, "repaid": [value != far for value in values]}
    assert fit_unconstrained(table, "repaid", True).decide(table).tolist() == table["repaid"]


def test_a_declared_code_is_a_blank_and_does_not_hide_a_suspected_one():
    table = {"x": [*map(str, range(12)), "90", "n/a"] * 9}
    (column,) = fit_encoding(table, missing={"x": ["n/a"]}).columns
    assert column.encode("n/a") == column.encode("") != column.encode("90")
    assert (column.high, column.extremes) == (11, (90,))
    assert (column.remark("60"), column.remark("120")) == (
        "read as 11, the end of the model's range",
        "read as 90, the end of the model's range",
    )


NUMBERS = "id,age,pay\n1,30,500\n2,40,700\n"
WORDS = "id,sex,job\n" + "".join(f"p{row},{'FM'[row % 2]},j{row}\n" for row in range(12))


@pytest.mark.parametrize("table", [NUMBERS, WORDS, NUMBERS.replace(",500", ",$5")])
@pytest.mark.parametrize(
    "title", ["Export,Q3,2026\n", "Loans,North,final\n", "Export,Q3,2026\nBy,Ann,Lee\n"]
)
def test_a_title_as_wide_as_the_header_is_not_taken_for_it(tmp_path, title, table):
    path, line = tmp_path / "t.csv", title.count("\n") + 1
    path.write_text(title + table)
    with pytest.raises(InputError, match=r"Lines 1 and \d .* --header-row"):
        read_table(path)
    names = table.split("\n")[0].split(",")
    assert read_table(path, header_row=line).columns == read_table(path, id="id").columns == names


@pytest.mark.parametrize("first", ["p,n/a", "p,NA", "p,?", "p,4+", "p,<1", "p,", "p,$5"])
def test_a_first_person_with_an_unknown_number_is_no_header(tmp_path, first):
    (tmp_path / "t.csv").write_text(f"who,score\n{first}\nq,5\nr,6\n")
    assert read_table(tmp_path / "t.csv").shape == (3, 2)


def stated_median(profile):
    found = re.search(r"median (?:between (\S+) and )?([^;]+)", profile.summary())
    return float(found[1] or found[2]), float(found[2])


def test_adults_medians_are_those_of_its_columns():
    table = read_table(files("blindfair") / "data/adult.csv.gz")
    names = ["age", "capital-gain", "capital-loss", "hours-per-week"]
    for name, profile in profiling.schema_of(table.select(names), Declared(), {}).columns.items():
        assert stated_median(profile) == (table[name].cast(float).median(),) * 2
        assert name != "capital-gain" or profile.summary().startswith("0 to ")


def test_a_stated_median_holds_wherever_the_common_numbers_lie():
    rng = np.random.default_rng(4)
    for _ in range(60):
        values = rng.lognormal(6, 1, 2001).round()
        for spike in rng.choice([0, 100, 400, 5000], rng.integers(3), replace=False):
            values[rng.random(len(values)) < rng.uniform(0.1, 0.6)] = spike
        table = pl.DataFrame({"x": [*values, *[-7] * 500]})
        profile = profiling.schema_of(table, Declared(missing={"x": [-7]}), {}).columns["x"]
        least, greatest = stated_median(profile)
        assert 0.95 * least <= np.median(values) <= 1.05 * greatest  # to two digits
