"""A cell means the same on every path that does not refuse it, whatever the encoding lists."""

import csv
import json
import random
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair import cells
from blindfair.crypto.commitment import Opening
from blindfair.encoding import Declared, Encoding, fitness, profiling, readings, rows_as_text
from blindfair.errors import InputError
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.linear.model import Linear
from blindfair.families.registry import architecture_of
from blindfair.families.trees.architecture import Forest
from blindfair.receipt.remarks import remarks_on
from blindfair.tables import read_table
from blindfair_services.cli.common import pairs
from tests.client.certified import MODELER, REGULATOR, certify, issue_receipt

TRUTHS = ["True", "false", " TRUE\xa0", "FALSE"]
AMOUNTS = ["$5", "€5", "5 €", "R$ 2", "usd 5", "USD 5", "5 zł", "(3)", "3-", "−3", "200%", "0%"]
GROUPED = ["1 200", "1\u202f200", "1'200", "1,200", "$1,200", "1,5", "1,200.5"]
PLAIN = ["0", "1", "1.0", "2", "5", "+5", "05", "5e0", "-3", "-0", "1200", "1.5", "1200.5", "$1200"]
WORDS = ["", " ", "n/a", "N/A", "nan", "inf", "1e999", "4+", "1-2", "falſe", "5\u2003", "yes", "５"]
CELLS = TRUTHS + AMOUNTS + GROUPED + PLAIN + WORDS


def hostile_architecture(rng):
    """As a modeler could write it by hand. Few of its codes are ones that training would choose."""
    kind = rng.choice(["number", "bins", "category", "groups", "tree bins", "tree category"])
    first, *others = rng.sample(CELLS, rng.randint(2, 4))
    if kind in ("number", "bins", "tree bins") and rng.random() < 0.6:
        others = rng.sample(PLAIN[:-1] + WORDS, 2)
    cuts = {"cuts": [-1, 0.5, 1.5, 3, 1000], "closed": rng.choice(["left", "right"])}
    fields = {
        "number": {"low": -1, "high": 6, "steps": 14, "blank_term": True, "extremes": [-3, 1200]}
        | {"missing": others},
        "bins": cuts | {"special": [others[:1]], "missing": others[1:]},
        "tree bins": cuts | {"missing": others},
        "groups": {"groups": [[first], others]},
    }.get(kind, {"reference": first, "categories": others, "other": True})
    column = {"kind": kind.split()[-1], "name": "x"} | fields
    for_trees = kind.startswith("tree")
    encoding = Encoding.from_json(json.dumps({"columns": [column], "for_trees": for_trees}))
    trees = Forest(shapes=["100"], sets=[[]]) if for_trees else None
    return architecture_of({"encoding": encoding, "trees": trees})


def from_file(path, texts):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "x"), *enumerate(texts)])
    return read_table(path, id="id", separator=",", decimal=".")


def decided_on(architecture, schema, features):
    """What a new receipt's proof, and a challenge, compute with. None if it is refused."""
    row = architecture.encoding.select(features)
    try:
        readings.check_rows(architecture.encoding.columns, schema, [row])
        read = architecture.read_row(row)
    except InputError:
        return None
    if not architecture.encoding.for_trees:
        assert (
            architecture.encoding.encode_row(row)
            == architecture.encoding.features(np.array(read)).tolist()
        )
    return read


def test_every_path_reads_a_cell_as_certification_did(tmp_path):
    rng, compared, refused = random.Random(21), 0, 0
    tables = []
    for pool in [TRUTHS, TRUTHS + WORDS, AMOUNTS, GROUPED + PLAIN, *[CELLS] * 4]:
        texts = rng.sample(pool, min(len(pool), 14))
        for table in (pl.DataFrame({"x": texts}), from_file(tmp_path / "t.csv", texts)):
            schema = profiling.schema_of(pl.concat([table] * 5), Declared(categorical=["x"]), {})
            tables.append((texts, table, schema))
    for _ in range(300):
        try:
            architecture = hostile_architecture(rng)
            readings.check_columns(architecture.encoding.columns)
        except InputError:
            refused += 1
            continue
        texts, table, schema = rng.choice(tables)
        certified = architecture.read(table, strict=False).tolist()
        middle = rng.randrange(1, len(texts))
        parts = [architecture.read(part, strict=False) for part in (table[:middle], table[middle:])]
        assert np.vstack(parts).tolist() == certified
        for text, tested in zip(texts, certified, strict=True):
            typed = decided_on(architecture, schema, pairs([f"x={text}"], "--feature"))
            assert typed in (tested, None), (architecture.encoding.columns, text)
            compared += typed is not None
        for place in rng.sample(range(len(texts)), 3):
            with suppress(InputError):
                assert architecture.read(table[place]).tolist() == [certified[place]]
                (receipted,) = rows_as_text(table[place], architecture.encoding)
                assert architecture.read_row(receipted) == certified[place]
    assert compared > 1000 and refused > 30


@pytest.mark.parametrize(
    "values",
    [
        [True, False, None],
        [1e-5, -1.5e-5, 1e-6, 2.5e-7, 1e-12, 1e15, 1e16, 0.5, None],
        np.array([1e-5, 0.1, 3e6, 1e20], np.float32),
        [2**53 + 1, -1],
    ],
)
def test_a_typed_value_is_the_same_cell_in_a_frame_and_in_a_row(values):
    frame = pl.DataFrame({"x": values})
    spelled = [cells.text_of(value) for value in values]
    category = {"kind": "category", "reference": "none", "categories": spelled}
    for column in (category, {"kind": "bins", "cuts": [0, 2e-5, 0.5, 1], "closed": "left"}):
        encoding = Encoding(columns=[column | {"name": "x"}])
        by_row = [encoding.encode_row({"x": value}) for value in values]
        assert encoding.features(encoding.levels(frame)).tolist() == by_row


def scorecard(*codes):
    column = {"kind": "bins", "name": "x", "cuts": [0.5], "closed": "left", "special": [codes]}
    return Encoding.from_json(json.dumps({"columns": [column]}))


@pytest.mark.parametrize("code", TRUTHS + AMOUNTS + GROUPED + ["5\u2003", "1.200,5 KČ"])
def test_a_code_that_a_table_reads_as_a_number_gives_no_certificate_and_no_decision(code):
    encoding, opening = scorecard(code), Opening.fresh([-1, 0, 2, 0])
    schema = profiling.schema_of(pl.DataFrame({"x": [0, 1] * 50}), Declared(), {})
    for refused in [
        lambda: fitness.check(encoding.columns, schema),
        lambda: encoding.levels({"x": [1]}, strict=False),
        lambda: issue_receipt(certify(opening, encoding), opening, MODELER.signer, "p", {"x": 1}),
    ]:
        with pytest.raises(InputError, match="two readings"):
            refused()


def test_ordinary_codes_have_one_reading():
    readings.check_columns(scorecard(-1, "999", "n/a", "4+", "1-2", "<1", "1.1.1900", "?").columns)


def test_a_receipt_of_an_earlier_release_verifies_and_says_that_its_code_was_not_tested(
    monkeypatch,
):
    opening = Opening.fresh([-1, 0, 2, 0])
    certificate = certify(opening, scorecard("true", "false"))
    with monkeypatch.context() as earlier:
        earlier.setattr(readings, "check_columns", lambda columns: None)
        receipt = issue_receipt(certificate, opening, MODELER.signer, "p", {"x": "True"})
    assert receipt.favourable
    bf.verify_receipt(receipt, bf.Certificate.from_json(certificate.to_json()), REGULATOR.root)
    assert "never tested" in remarks_on(certificate, receipt.features)["x"]


def test_a_category_that_a_file_would_respell_is_not_certified_beside_that_spelling():
    schema = profiling.schema_of(pl.DataFrame({"x": ["1200", "5"] * 50}), Declared(), {})
    column = {"kind": "groups", "name": "x", "groups": [["1,200"], ["5"]]}
    with pytest.raises(InputError, match="tells '1,200' from '1200'"):
        fitness.check(Encoding(columns=[column]).columns, schema)


@pytest.mark.parametrize(("listed", "given"), [("1200", "1,200"), ("1,200", "1200")])
def test_a_category_is_not_decided_on_under_the_spelling_that_was_not_tested(listed, given):
    encoding = Encoding(columns=[{"kind": "groups", "name": "x", "groups": [[listed]]}])
    readings.check_rows(encoding.columns, None, [{"x": listed}, {"x": "1,300"}, {"x": "1300"}])
    with pytest.raises(InputError, match="two readings"):
        readings.check_rows(encoding.columns, None, [{"x": given}])


@pytest.mark.parametrize("count", [1, 200])
def test_a_batch_takes_the_cells_that_one_row_takes(count):
    family = Linear(
        architecture=LinearArchitecture(encoding=scorecard("n/a")), weights=(-1, 2, 0, 0)
    )
    decided = family.decide_rows([{"x": "True"}, {"x": "n/a"}, {"x": "0"}] * count)
    assert [one.favourable for one in decided] == [True, False, False] * count
    with pytest.raises(InputError, match="plain numbers"):
        family.decide_rows([{"x": "$5"}] * count)
