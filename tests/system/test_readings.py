"""Real daemons read a cell in one way, and do not guess at a table that they have stored."""

import json

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.encoding import BinColumn, Encoding
from blindfair.families.trees.plain import Cut, build_ensemble
from tests.system.world import people


def rewritten(model, **fields):
    """The model's file, with its first column changed by hand."""
    written = json.loads(model.to_json())
    written["encoding"]["columns"][0] |= fields
    return bf.Model.from_json(json.dumps(written))


def test_a_weight_that_only_receipts_would_reach_is_not_certified(world):
    """Each model accepts everyone in the table, and on receipts only owners, who are mostly men."""
    table = people().with_columns(owner=pl.col("income") >= 45)
    table = table.with_columns(fee=pl.when("owner").then(pl.lit("$5")).otherwise(pl.lit("$9")))
    cohort = world.cohort(table)
    models = []
    for name, cut, code in [("owner", 0.5, "false"), ("fee", 7, "$9")]:
        column = BinColumn(name=name, cuts=[cut], closed="left", special=[[-1]])
        card = bf.Model(encoding=Encoding(columns=[column]), weights=[1, 0, -2, 0])
        stump = build_ensemble([Cut(name, np.inf, 1.0, -1.0, blank_left=False)], table)
        assert card.decide(table).all() and stump.decide(table).all()
        models += [rewritten(card, special=[[code]]), rewritten(bf.Model.of(stump), missing=[code])]
    for model in models:
        with pytest.raises(bf.BlindfairError, match="two readings"):
            world.modeler.certify(cohort.name, model)
    for operator in (world.modeler, world.regulator):
        assert operator.cohort(cohort.name).ledger == ()


def test_true_is_one_in_a_table_a_row_a_receipt_and_a_claim(world):
    skilled = pl.col("skill") >= 5
    band = pl.when(skilled).then(pl.lit("1200")).otherwise(pl.lit("5"))
    cohort = world.cohort(people().with_columns(skilled=skilled, band=band))
    columns = [
        BinColumn(name="skilled", cuts=[0.5], closed="left"),
        {"kind": "category", "name": "band", "reference": "5", "categories": ["1200"]},
    ]
    model = bf.Model(encoding=Encoding(columns=columns), weights=[-1, 2, 0, 0])
    certificate = world.modeler.certify(cohort.name, model).certificate
    table, kind = cohort.table[8:12], cohort.name
    together = world.modeler.decide_all(table, id="id", decision=kind, prove=False)
    assert [one.favourable for one in together] == [False, False, True, True]
    for row in table[1:3].iter_rows(named=True):
        made = world.modeler.decide(row["id"], row, decision=kind)
        assert (made.favourable, made.remarks) == (row["skilled"], {})
        bf.verify_receipt(made.receipt, certificate, world.regulator.root)
        claim = bf.Claim(row, row["skilled"], kind)
        assert world.regulator.challenge(claim, row["id"]).outcome.result == "matches"
    respelled = {"skilled": True, "band": "1,200"}
    with pytest.raises(bf.InputError, match="two readings"):
        world.modeler.decide("someone", respelled, decision=kind)
    with pytest.raises(bf.InputError, match="two readings"):
        world.regulator.challenge(bf.Claim(respelled, True, kind), "someone")


@pytest.fixture(scope="module")
def drivers(shared_world):
    world = shared_world
    rows = np.arange(600)
    table = people(600).with_columns(
        car_colour=np.array(["White", "Black", "Red"])[rows // 2 % 3],
        late=np.where(rows // 2 % 30 == 0, 90, rows // 2 % 12),
        balance=np.where(rows // 2 % 100 == 1, 250_000, 1000 + 7 * rows),
        children=np.array(["0", "1", "2", "3+"])[np.where(rows < 560, rows // 2 % 3, 3)],
    )
    race = bf.Attribute(name="race", categories=("White", "Black"))
    name, invitations = world.open(table["id"], [race], privacy=bf.Privacy(exact=True))
    answers = [{"race": race.categories[row % 2]} for row in range(560)]
    bf.submit_all(invitations[:560], answers)
    return name, table.drop("sex", "income")


def test_a_column_that_only_seems_to_hold_race_can_be_kept(world, drivers):
    name, table = drivers
    assert world.regulator.load(name, table, id="id").withheld == ("car_colour",)
    loaded = world.regulator.load(name, table, id="id", keep=["Car_Colour"])
    assert loaded.withheld == () and "car_colour" in world.modeler.schema(name).columns
    named = table.rename({"car_colour": "Race"})
    for source, options in [(named, {"keep": ["race"]}), (table, {"keep": ["id"]})]:
        with pytest.raises(bf.InputError, match="not keep it"):
            world.regulator.load(name, source, id="id", **options)


@pytest.mark.parametrize("family", ["linear", "scorecard", "trees"])
def test_training_reads_a_table_as_load_said(world, drivers, family):
    name, table = drivers
    options = {"id": "id", "label": "repaid", "positive": 1, "keep": ["car_colour"]}
    loaded = world.modeler.load_training(name, table, **options)
    assert (loaded.codes, loaded.extremes) == ({}, {"late": (90,), "balance": (250_000,)})
    model = world.modeler.train(name, family=family).model
    columns = {column.name: column for column in model.encoding.columns}
    # Nobody with 3+ children answered, so those who did have only numbers in that column.
    assert columns["car_colour"].kind == columns["children"].kind == "category"
    for column, far, next_one in [("late", "90", "11"), ("balance", "250000", "5000")]:
        assert len({tuple(columns[column].encode(text)) for text in (far, next_one, "")}) == 3
