import subprocess
import sys

import polars as pl
import pytest

from benchmarks import datasets
from blindfair.encoding import CategoryColumn, fit_bins, fit_encoding, fitness
from blindfair.encoding.attributes import revealing
from blindfair.encoding.lookalike import outline
from blindfair.encoding.schema import Schema
from blindfair.encoding.survey import survey
from blindfair.errors import InputError
from tests.tables.applicants import (
    PLAIN_DISAGREEMENTS,
    SUBTLE_DISAGREEMENTS,
    applicants,
    every,
    schema_of,
)

OURS, THEIRS = applicants(2000, 0), applicants(2000, 1)
LINEAR, BINNED, SCHEMA = fit_encoding(OURS).columns, fit_bins(OURS), schema_of(THEIRS)


def unprofiled(columns):
    return [column.model_copy(update={"profile": None}) for column in columns]


def assert_refused(columns, change):
    name = change.meta.output_name()
    with pytest.raises(InputError, match=f"column '{name}' does not fit"):
        fitness.check(columns, schema_of(THEIRS.with_columns(change)))


def test_a_fresh_sample_fits():
    for columns in (LINEAR, BINNED, unprofiled(LINEAR), unprofiled(BINNED)):
        fitness.check(columns, SCHEMA)
    with pytest.raises(InputError, match=r"'age' .* lacks"):
        fitness.check(LINEAR, schema_of(THEIRS.drop("age")))


def test_a_few_amounts_may_all_lie_between_two_cuts():
    def losses(*amounts):
        return pl.DataFrame({"loss": [*amounts, *[0] * (300 - len(amounts))]})

    ours = losses(*range(1400, 2450, 70))
    theirs = losses(1500, 1600, 1700, 1750, *range(1881, 1888), 2000, 2100, 2200, 2400)
    fitness.check(fit_bins(ours, max_bins=4), schema_of(theirs))


def test_a_few_amounts_beside_a_code_may_all_be_clipped():
    def days(*amounts):
        return pl.DataFrame({"days": [*amounts, *[999] * (300 - len(amounts))]})

    ours, theirs = days(2, 3, 3, 3, 4, 6, 6, 6), days(2, 3, 3, 4, *[6] * 5, 7, 9, 10, 12)
    fitness.check(fit_encoding(ours).columns, schema_of(theirs))


def test_other_ways_to_write_the_same_numbers_fit():
    written = THEIRS.with_columns(
        pl.format("${}", "income").alias("income"), pl.col("owner").cast(bool)
    )
    fitness.check(LINEAR, schema_of(written))
    fitness.check(fit_encoding(written).columns, SCHEMA)
    encoding = fit_encoding(OURS)
    assert (encoding.levels(written) == encoding.levels(THEIRS)).all()
    assert fit_encoding(written).columns[0].name == "income"


def test_one_person_cannot_change_a_columns_kind():
    def sparse(filled):
        return pl.DataFrame({"conviction": ["fraud"] * filled + [None] * (1000 - filled)}).cast(
            pl.String
        )

    none, five = schema_of(sparse(0)), schema_of(sparse(5))
    assert schema_of(sparse(1)) == schema_of(sparse(5), none) == none
    assert schema_of(sparse(4), five) == five
    assert schema_of(sparse(40), none).columns["conviction"].kind == "category"


def test_a_history_of_accepted_people_fits_all_applicants():
    booked = OURS.filter(pl.col("income") > pl.col("income").quantile(0.22))
    fitness.check(fit_encoding(booked).columns, SCHEMA)


def test_ordinary_drift_fits():
    later = THEIRS.with_columns(pl.col("income") * 1.15, pl.col("age") + 3, every(50, "debt", None))
    fitness.check(LINEAR, schema_of(later))


@pytest.mark.parametrize("name", PLAIN_DISAGREEMENTS)
def test_a_plain_disagreement_is_refused(name):
    for columns in (LINEAR, BINNED, unprofiled(LINEAR)):
        assert_refused(columns, PLAIN_DISAGREEMENTS[name])


@pytest.mark.parametrize("name", SUBTLE_DISAGREEMENTS)
def test_a_subtle_disagreement_is_refused(name):
    for columns in (LINEAR, BINNED):
        assert_refused(columns, SUBTLE_DISAGREEMENTS[name])


@pytest.mark.parametrize("name", ["thousands", "bands", "codes", "one hyphen", "identifiers"])
def test_the_other_way_round_or_with_a_profile_copied_from_the_schema(name):
    change = PLAIN_DISAGREEMENTS[name]
    column, changed = change.meta.output_name(), schema_of(THEIRS.with_columns(change))
    for honest in (LINEAR, BINNED):
        lying = [one.model_copy(update={"profile": changed.find(one.name)}) for one in honest]
        assert_refused(lying, change)
    if name != "identifiers":
        for fit in (fit_bins, lambda table: unprofiled(fit_encoding(table).columns)):
            with pytest.raises(InputError, match=f"column '{column}'"):
                fitness.check(fit(OURS.with_columns(change)), SCHEMA)


@pytest.mark.parametrize(
    "twin",
    ["United States.", "United-States", "UnitedStates", "Unitеd States", "United\u200d States"],
)
def test_a_look_alike_category_is_refused(twin):
    column = CategoryColumn(name="country", reference=twin, categories=["United States", "Mexico"])
    with pytest.raises(InputError, match="the table's spelling"):
        fitness.check([column], SCHEMA)
    assert "which has 'United States'" in SCHEMA.remarks({"country": twin})["country"]


def test_signs_and_digits_keep_categories_apart():
    texts = ["A", "A+", "A-", "1.5", "15", "-15", "1-5", "<15", ">15", "15+", "-", "?"]
    assert len(set(map(outline, texts))) == len(texts)


def test_declared_codes_are_understood():
    ours = OURS.with_columns(every(5, "age", None))
    theirs = THEIRS.with_columns(every(5, "age", "n/a"))
    fitness.check(fit_encoding(ours).columns, schema_of(theirs, missing={"age": ["n/a"]}))
    coded = fit_encoding(OURS.with_columns(every(5, "age", 999))).columns
    fitness.check(coded, schema_of(THEIRS.with_columns(every(5, "age", 999))))
    blanks = schema_of(THEIRS.with_columns(every(5, "age", None)))
    with pytest.raises(InputError, match="blank"):  # nobody said that 999 is one
        fitness.check(coded, blanks)
    declared = fit_encoding(OURS.with_columns(every(5, "age", 999)), missing={"age": [999]})
    fitness.check(declared.columns, blanks)


@pytest.mark.real_data
@pytest.mark.parametrize("name", datasets.NAMES)
def test_an_honest_model_fits_a_fresh_sample_of_real_people(name):
    table = datasets.load(name).people.table
    for seed, (ours, theirs) in enumerate([(40, 800), (800, 40), (150, 150), (400, 400)]):
        rows = table.sample(ours + theirs + 150, seed=seed, shuffle=True)
        schema, linear = schema_of(rows[ours:-150]), fit_encoding(rows[:ours]).columns
        fitness.check([*linear, *unprofiled(linear), *fit_bins(rows[:ours])], schema)
        survey(linear, schema, rows[-150:])


@pytest.mark.real_data
@pytest.mark.parametrize("name", datasets.NAMES)
def test_no_real_feature_is_taken_for_an_attribute(name):
    data = datasets.load(name)
    attributes = {one.name: one.categories for one in data.terms.attributes}
    assert revealing(data.people.table, attributes) == []


def test_a_schema_shows_no_single_person():
    odd = {"income": 987654.0, "job": "Astronaut", "age": 117}
    table = pl.concat(
        [THEIRS, THEIRS[:4].with_columns(**{k: pl.lit(v, THEIRS[k].dtype) for k, v in odd.items()})]
    )
    schema = schema_of(table.with_columns(name=pl.format("Person {}", pl.int_range(pl.len()))))
    assert schema.columns["age"].quantiles[-1] == 79
    assert schema.columns["income"].quantiles[-1] < 300_000
    assert "Astronaut" not in schema.to_json() and "Person" not in schema.to_json()
    assert Schema.from_json(schema.to_json()) == schema


@pytest.mark.parametrize("count", [60, 400, 2000])
def test_a_reload_with_few_changes_publishes_the_same_figures(count):
    table = THEIRS[:count]
    first = schema_of(table)
    changed = [pl.concat([table[4:], OURS[start : start + 3]]) for start in range(0, 30, 3)]
    assert any(schema_of(other) != first for other in changed)
    assert all(schema_of(other, first) == first for other in changed)
    corrected = schema_of(table.with_columns(pl.col("income") / 1000, pl.col("job") + "s"), first)
    differing = {name for name in first.columns if first.columns[name] != corrected.columns[name]}
    assert differing == {"income", "job"}


def test_values_outside_the_schema_are_remarked_on_and_counted():
    usual = {"income": "40000", "gain": "0", "age": "30.0", "job": "nurse"}
    assert SCHEMA.remarks(usual) == {}
    odd = {"income": "9e9", "gain": "", "age": "17", "job": "Pilot"}
    assert SCHEMA.remarks(odd).keys() == odd.keys()
    table = applicants(600, 2).with_columns(
        every(3, "job", "Self employed"), every(6, "age", 99), every(10, "debt", None)
    )
    counted = survey(LINEAR, SCHEMA, table)
    assert (counted.unread["job"], counted.unread["age"]) == (200, 100)
    by_row = [
        SCHEMA.remarks({k: "" if v is None else str(v) for k, v in row.items()})
        for row in table.to_dicts()
    ]
    assert counted.any_outside.tolist() == list(map(bool, by_row))
    for name in table.columns:
        assert counted.outside.get(name, 0) == sum(name in remarks for remarks in by_row)


@pytest.mark.parametrize("name", ["thousands", "cents", "codes", "initials", "empty numbers"])
def test_a_table_that_the_model_mostly_cannot_read_is_refused(name):
    table = applicants(50, 3).with_columns(PLAIN_DISAGREEMENTS[name])
    for columns, schema in [(LINEAR, SCHEMA), (BINNED, None), (unprofiled(LINEAR), None)]:
        with pytest.raises(InputError, match="cannot read column"):
            survey(columns, schema, table)


def test_remarks_need_no_numpy():
    code = (
        "import sys; from blindfair.encoding.schema import Schema;"
        "assert Schema.from_json(sys.stdin.read()).remarks({'age': '5'});"
        "assert not {'numpy', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], input=SCHEMA.to_json(), text=True, check=True)


def test_a_column_that_plainly_holds_an_attribute_is_found():
    attributes = {
        "sex": ["Female", "Male"],
        "race": ["Asian", "Black", "White"],
        "veteran": ["Yes", "No"],
    }
    revealing_columns = {
        "SEX": [1, 2],
        "derived_sex": ["Female", "Male", "Joint", "Not available", "Joint"],
        "q7": ["female", "MALE", None],
        "gender": ["F", "M"],
        "status": ["male : single", "female : divorced", "male : married"],
        "sex_Female": [0, 1],
        "isMale": [True, False],
        "origin": ["White", "Black or African American", "Other"],
        "veteran_status": ["Yes", "No"],
    }
    innocent_columns = {
        "owner": ["Yes", "No"],
        "grade": ["A", "B", "C"],
        "charge_degree": ["F", "M"],
        "size": ["S", "M", "L"],
        "job": ["White collar", "Blue collar"],
        "white_collar": [0, 1],
        "colour": ["White", "Black", "Red", "Blue", "Grey"],
        "essex": [0, 1],
        "man_hours": [0, 1],
        "town": ["Isle of Man", "Mannheim", "Leeds"],
        "relationship": ["Husband", "Wife", "Own-child"],
    }
    columns = revealing_columns | innocent_columns
    table = pl.DataFrame({name: values * (60 // len(values)) for name, values in columns.items()})
    assert revealing(table, attributes) == list(revealing_columns)


@pytest.mark.parametrize(
    ("attribute", "categories", "name", "values"),
    [
        ("sex", ["Female", "Male"], "Sx", ["woman", "man"]),
        ("sex", ["Female", "Male"], "q7", ["Women", "Men", "Men"]),
        ("sex", ["Female", "Male"], "gender", [1, 2]),
        ("sex", ["Female", "Male"], "applicant_gndr", ["W", "M"]),
        ("sex", ["Female", "Male"], "is_woman", [0, 1]),
        ("gender", ["Woman", "Man", "Non-binary"], "q7", ["female", "male"]),
        ("sex", ["F", "M"], "q7", ["Female", "Male"]),
        ("race", ["Black", "White"], "q8", ["African-American", "Caucasian"]),
        ("race", ["Black or African American", "White"], "q8", ["Black", "White"]),
    ],
)
def test_an_attribute_in_other_words_is_found(attribute, categories, name, values):
    assert revealing(pl.DataFrame({name: values * 20}), {attribute: categories}) == [name]
