"""The schema and `load`, with real daemons."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.crypto.identity import PARTIES
from blindfair.encoding import CategoryColumn, Encoding
from blindfair_services import cli
from blindfair_services.runtime import backup
from tests.system.world import World, people, threshold_model

RELEASE = Path(__file__).parents[1] / "fixtures" / "0.1.0"


def with_job(table):
    job = pl.when(pl.col("income") >= 40).then(pl.lit("Pilot")).otherwise(pl.lit("Shop clerk"))
    return table.with_columns(job=job)


@pytest.fixture
def run(world, monkeypatch, capsys):
    def as_party(party, *words):
        arguments = [*map(str, words), "--home", str(world.home(party))]
        monkeypatch.setattr(sys, "argv", ["blindfair", *arguments])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code or 0, "".join(capsys.readouterr())

    return as_party


def test_an_unfair_model_is_not_certified_on_a_table_that_it_cannot_read(world):
    cohort = world.cohort(with_job(people(400)), privacy=bf.Privacy(exact=True))
    name, table, income = cohort.name, cohort.table, pl.col("income")
    by_job = bf.fit_unconstrained(table.with_columns(y=income >= 40), "y", True, ["job"])
    twin = CategoryColumn(name="job", reference="Pilot.", categories=["Pilot", "Shop clerk"])
    by_spelling = bf.Model(encoding=Encoding(columns=[twin]), weights=[-1, 2, 2])
    for model, change in [
        (cohort.unfair, income * 1000),
        (cohort.unfair, income / 1000),
        (cohort.unfair, pl.format("{}0%-<{}0%", income // 10, income // 10 + 1).alias("income")),
        (by_job, pl.col("job").replace_strict({"Pilot": 1, "Shop clerk": 2})),
        (by_spelling, pl.col("job")),
    ]:
        world.regulator.load(name, table.with_columns(change), id="id", ignore=["repaid"])
        with pytest.raises(bf.RefusedError, match=f"column '{change.meta.output_name()}'"):
            world.modeler.certify(name, model)
    for operator in (world.modeler, world.regulator):
        assert operator.cohort(name).ledger == ()
    assert world.modeler.certify(name, cohort.unfair).verdict == "fail"
    certificate = world.modeler.certify(name, cohort.fair).certificate
    assert certificate.table_schema == world.modeler.schema(name).of(["income", "skill"])


def test_the_schema_covers_features_alone_and_a_reload_adds_nothing(world):
    table = with_job(people(400)).with_columns(derived_sex="sex", note=pl.lit("private"))
    name, _ = world.open(table["id"])
    options = {"id": "id", "label": "repaid", "positive": 1, "ignore": ["note"]}
    preview = world.regulator.load(name, table, preview=True, **options)
    with pytest.raises(bf.RefusedError, match="no schema"):
        world.modeler.schema(name)
    loaded = world.regulator.load(name, table, **options)
    assert loaded.withheld == ("sex", "derived_sex")
    assert list(loaded.table_schema.columns) == ["income", "skill", "job"]
    assert loaded.table_schema == preview.table_schema == world.modeler.schema(name)

    fewer = table.sort("income")[7:]
    assert (
        world.regulator.load(name, fewer, preview=True, **options).table_schema
        != loaded.table_schema
    )
    world.regulator.load(name, table.drop("income"), **options)
    world.regulator.unload(name, "certification")
    assert world.regulator.load(name, fewer, **options).table_schema == loaded.table_schema


def test_a_table_whose_key_is_gone_can_be_replaced(world):
    table = people(100)
    name, _ = world.open(table["id"])
    first = world.regulator.load(name, table, id="id")
    folder = world.home("regulator") / "vault" / world.regulator.cohort(name).id
    (key,) = folder.glob("table-*.key")
    key.unlink()
    world.restart("regulator")
    assert world.regulator.load(name, table, id="id").table_schema == first.table_schema


def test_declarations_reach_training(world, run, tmp_path):
    table = people(600)
    unscored = np.arange(600) % 7 == 0
    table = table.with_columns(
        score=np.where(
            unscored, 99999999, 520 + 30 * table["skill"].to_numpy() + np.arange(600) % 29
        ),
        branch=np.arange(600) % 3 + 1,
        months=np.where(unscored, "n/a", (np.arange(600) % 40).astype(str)),
    )
    name, invitations = world.open(table["id"])
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    table.write_csv(tmp_path / "t.csv", separator=";")
    load = ("modeler", "load", name, tmp_path / "t.csv", "--label=repaid", "--positive=1")
    code, said = run(*load)
    assert code == 2 and "'months'" in said and "--missing" in said
    code, said = run(*load, "--missing", "months=n/a", "--categorical", "branch")
    assert code == 0 and "blank: months=n/a" in said and "own: score=99999999" in said
    columns = {one.name: one for one in world.modeler.train(name).model.encoding.columns}
    assert columns["branch"].kind in ("category", "groups")
    assert (columns["score"].missing, columns["months"].missing) == ((), ("n/a",))
    assert columns["score"].encode("99999999") != columns["score"].encode("818")


def test_the_commands(world, run, tmp_path):
    table, file = people(100), tmp_path / "t.csv"
    name, _ = world.open(table["id"])
    file.write_bytes(("Année 2026\n" + table.write_csv()).encode("cp1252"))
    code, said = run("regulator", "load", name, file, "--ignore", "repaid", "--header-row", 2)
    assert code == 0 and "skill" in said and "repaid" not in said
    assert "median" in run("modeler", "schema", name)[1]
    assert list(json.loads(run("modeler", "schema", name, "--json")[1])["columns"]) == [
        "income",
        "skill",
    ]
    for party, *options in [
        ("regulator", "--name=x"),
        ("regulator", "--decision=repaid"),
        ("regulator", "--sheet=x"),
        ("modeler", "--label=repaid", "--positive=1", "--complete"),
        ("modeler", "--label=repaid", "--positive=1", "--selected=1"),
        ("modeler", "--decision=repaid", "--ignore=skill"),
        ("modeler", "--decision=repaid", "--label=repaid"),
    ]:
        code, said = run(party, "load", name, file, *options)
        assert code == 2 and "does not apply" in said
    table.with_columns(paint="sex").write_csv(file)
    assert "sex, paint. If a column holds none" in run("regulator", "load", name, file)[1]
    assert "attribute: sex. If" in run("regulator", "load", name, file, "--keep", "paint")[1]
    for options in (["--positive=1"], ["--categorical=sex"], ["--missing=absent=1"]):
        assert run("regulator", "load", name, file, *options)[0] == 2


def test_a_table_stored_by_the_first_release_has_a_schema(tmp_path):
    for party in PARTIES:
        backup.restore(RELEASE / f"{party}.tar.gz", tmp_path / party).renew()
    table = people(200)
    with World(tmp_path) as world:
        name = world.modeler.cohorts()[0].terms.name
        schema = world.modeler.schema(name)
        assert schema.columns["skill"].common == dict.fromkeys("0123456789", 0.1)
        shifted = threshold_model(table.with_columns(pl.col("income") + 1000), "income", 1040)
        with pytest.raises(bf.RefusedError, match="column 'income'"):
            world.modeler.certify(name, shifted)
        fewer = table.sort("income")[3:].select("id", *schema.columns)
        assert world.regulator.load(name, fewer, id="id").table_schema == schema
