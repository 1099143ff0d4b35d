"""Training as a lender meets it: through the command line and the SDK, on real daemons."""

import hashlib
import html
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.crypto.identity import name_of
from tests.system.world import segregated


@pytest.fixture(scope="module")
def table():
    """`income` is a proxy for sex, and `tenure` is too far from that for noise to make it seem to.

    Two columns hold the decisions of models in use.
    """
    table = segregated(4000)
    tenure = np.random.default_rng(1).normal(0.4 * (table["sex"] == "Male").to_numpy())
    return table.with_columns(
        tenure=tenure,
        repaid=(pl.col("skill") + 2 * pl.Series(tenure) > 5).cast(int),
        approved=pl.col("skill") > 6,
        panel=pl.when(pl.col("income") > 40).then(pl.lit("Hired")).otherwise(pl.lit("Declined")),
    )


@pytest.fixture(scope="module")
def recent(table):
    """Other people, whom nobody invited."""
    others = table[:1500].with_columns(id="new-" + pl.col("id"), tenure=pl.col("tenure").reverse())
    return others.with_columns(repaid=(pl.col("skill") + 2 * pl.col("tenure") > 5).cast(int))


@pytest.fixture(scope="module")
def cohort(world, table, recent):
    name = world.cohort(table, privacy=bf.Privacy(audit_reserve=0)).name
    others = {
        "copied": table[:500].with_columns(id="copy-" + pl.col("id")),
        "narrow": recent.drop("tenure"),
        "undecided": recent.drop("approved"),
    }
    for table_name, rows in others.items():
        world.modeler.load_training(
            name, rows, id="id", label="repaid", positive=1, name=table_name
        )
    return name


def test_the_command_withholds_measures_and_signs(world, blindfair, table, cohort):
    old = bf.fit_unconstrained(table, "repaid", 1, ["tenure", "income"])
    old.save("old.json")
    said = blindfair(
        f"train {cohort} --approval-rate 0.7 --monotone skill=increasing --budget 0.4 "
        "--against old.json --against approved --against panel=Hired --json --home",
        world.home("modeler"),
    )
    assert (said.json["withheld"], said.json["features"]) == (["income"], ["skill", "tenure"])
    assert bf.Model.load("model.json").decide(table).mean() == pytest.approx(0.7, abs=0.03)
    frontier = bf.Frontier.load("model-frontier.json")
    assert (frontier.family, frontier.cohort, frontier.monotone) == (
        "scorecard",
        cohort,
        {"skill": 1},
    )
    accepted = [old.decide(table).mean(), table["approved"].mean(), (table["income"] > 40).mean()]
    assert [one.name for one in frontier.in_use] == ["old.json", "approved", "panel=Hired"]
    assert [one.acceptance for one in frontier.in_use] == pytest.approx(accepted)
    assert frontier.in_use[2].ratio < 40 < 75 < frontier.in_use[1].ratio
    shown = blindfair("show model-frontier.json").out
    assert "'income' nearly gives sex away" in " ".join(shown.split())

    assert "Accuracy and bad rates are not compared" in " ".join(shown.split())
    assert {(one.accuracy, one.auc, one.bad_rate) for one in frontier.in_use} == {(None,) * 3}

    roots = {party: world.home(party) / f"{party}.pem" for party in ("modeler", "regulator")}
    assert (
        "the modeler signed"
        in blindfair("verify model-frontier.json --trust", roots["modeler"]).out
    )
    assert blindfair("verify model-frontier.json --trust", roots["regulator"]).code == 1
    hidden = json.loads(Path("model-frontier.json").read_text()) | {"in_use": []}
    Path("hidden.json").write_text(json.dumps(hidden))
    assert blindfair("verify hidden.json --trust", roots["modeler"]).code == 1


def test_the_record_says_who_made_which_model_from_what(world, blindfair, table, recent, cohort):
    noted = table.with_columns(note=pl.lit("none"), branch=pl.col("skill") % 3)
    world.modeler.load_training(
        cohort,
        noted,
        id="id",
        label="repaid",
        positive=1,
        ignore=["Branch"],
        keep=["note"],
        name="noted",
    )
    recent.write_csv("recent.csv")
    home = world.home("modeler")
    blindfair(f"load {cohort} recent.csv --label repaid --positive 1 --name recent --home", home)
    old = bf.fit_unconstrained(table, "repaid", 1, ["tenure", "income"])
    old.save("old.json")
    blindfair(
        f"train {cohort} --table noted --validation recent --against old.json --against approved "
        "--against panel=Hired --home",
        home,
    )
    frontier, model = bf.Frontier.load("model-frontier.json"), bf.Model.load("model.json")
    assert frontier.model_sha256 == hashlib.sha256(Path("model.json").read_bytes()).hexdigest()
    assert frontier.modeler == name_of(bf.load_root(home / "modeler.pem"))
    assert (frontier.loaded.withheld, frontier.loaded.ignored) == (("sex",), ("branch",))
    assert (frontier.used, frontier.withheld) == (("skill", "tenure"), ["income"])
    assert frontier.loaded.kept == ("note",)
    assert frontier.unused == ("approved", "panel", "note")

    labels = recent["repaid"].to_numpy() == 1
    decisions = model.decide(recent), old.decide(recent), recent["approved"], recent["income"] > 40
    for figures, accepted in zip((frontier.choice, *frontier.in_use), decisions, strict=True):
        assert figures.accuracy == pytest.approx(np.mean(np.array(accepted) == labels))
        assert figures.bad_rate == pytest.approx(1 - labels[np.array(accepted)].mean())

    page = html.unescape(Path("model-frontier.html").read_text())
    assert "the modeler's root certificate" in page
    assert "regulator's root" not in page
    assert all(f">{name}</text>" in page for name in ("Chosen", "old.json", "panel=Hired"))
    shown = " ".join(blindfair("show model-frontier.json").out.split())
    assert "protected attribute sex" in shown
    for form in page, shown, Path("model-frontier.csv").read_text():
        for fact in frontier.model_sha256, frontier.modeler, "skill, tenure":
            assert fact in form


def test_requirements_stay_with_the_modeler_and_belong_to_their_job(world, cohort):
    requirements = {
        "keep": "income",
        "against": ["approved", "panel=Hired"],
        "job": f"{cohort}-kept",
    }
    trained = world.modeler.train(cohort, family="trees", **requirements)
    assert (trained.frontier.kept, trained.frontier.withheld) == (("income",), [])
    assert b"panel=Hired" in world.stored_bytes("modeler")
    assert b"panel=Hired" not in world.stored_bytes("regulator") + world.stored_bytes("coordinator")
    assert world.modeler.train(cohort, family="trees", **requirements).model == trained.model
    with pytest.raises(bf.InputError, match="another job"):
        world.modeler.train(cohort, family="linear", **requirements)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--approval-rate 70", "write 0.7"),
        ("--approval-rate nan", "approval_rate"),
        ("--keep wages", "no feature 'wages'"),
        ("--monotone skill", "pay=increasing"),
        ("--monotone panel=increasing", "holds categories"),
        ("--against absent", "no column 'absent'"),
        ("--against absent.json", "absent.json"),
        ("--against panel", "panel=VALUE"),
        ("--against panel=Promoted", "Name the favourable value"),
        ("--equal-opportunity 0.8", "write 80"),
        ("--rule 0", "above 0"),
        ("--validation recent.csv", "load --name NAME"),
        ("--validation training", "4,000 of the training table's ids"),
        ("--validation copied", "repeat rows of the training table"),
        ("--validation narrow", "no column 'tenure'"),
        ("--validation undecided --against approved", "must hold the decisions of 'approved'"),
        ("--method barrier --constraint 1 --validation copied", "takes no validation"),
        ("--method barrier --constraint 1 --family trees", "takes no family"),
        ("--method barrier --constraint 1 --keep income", "takes no keep"),
    ],
)
def test_a_wish_that_cannot_be_honoured_costs_nothing(world, blindfair, cohort, words, cause):
    before = world.modeler.cohort(cohort)
    blindfair(f"train {cohort} {words} --home", world.home("modeler")).refused(2, cause)
    after = world.regulator.cohort(cohort)
    assert (after.budget_left, after.state) == (before.budget_left, before.state)


@pytest.mark.parametrize("name", ["model.json", "model-frontier.json"])
def test_a_model_in_use_is_never_overwritten(world, blindfair, table, cohort, name):
    old = bf.fit_unconstrained(table, "repaid", 1, ["tenure"])
    old.save(name)
    said = blindfair(f"train {cohort} --against {name} --home", world.home("modeler"))
    said.refused(2, "input")
    assert bf.Model.load(name) == old


def test_a_frontier_replaces_only_an_earlier_frontier(world, blindfair, table):
    cohort = world.cohort(table[:400], privacy=bf.Privacy()).name
    words = f"train {cohort} --family linear --budget 0.05 --home"
    for _ in range(2):
        assert blindfair(words, world.home("modeler")).code in (0, 1)
    Path("model-frontier.csv").write_text("my notes\n")
    blindfair(words, world.home("modeler")).refused(2, "would replace model-frontier.csv")
    assert Path("model-frontier.csv").read_text() == "my notes\n"
