"""Verdicts with noise and rules on labels, from terms to certificate."""

import polars as pl
import pytest

import blindfair as bf
from blindfair.encoding import Encoding, NumberColumn, fit_bins
from blindfair.families.trees.plain import Cut, build_ensemble
from blindfair.pages import to_html
from tests.system.world import people, threshold_model


@pytest.fixture(scope="module")
def table():
    """Half of each sex has a skill of 5 or more. Those men repaid, and the other women."""
    repaid = (pl.col("skill") >= 5) == (pl.col("sex") == "Male")
    return people(2000).with_columns(repaid=pl.when(pl.int_range(2000) >= 40).then(repaid))


def gather(world, table, **policy):
    name, invitations = world.open(table["id"], policy=bf.Policy(**policy))
    bf.submit_all(invitations, table.select("sex").iter_rows(named=True))
    return name


def test_equal_opportunity_fails_a_model_that_is_even_overall(world, table):
    """Each verdict has 50 people or more to spare, so the noise turns one in 10^12."""
    even = threshold_model(table, "skill", 5)
    name = gather(world, table, equal_opportunity=80)
    with pytest.raises(bf.InputError, match="--label"):
        world.regulator.load(name, table, id="id", ignore=["repaid"])
    loaded = world.regulator.load(name, table, id="id", label="repaid", positive=True)
    assert "blank in 40 of 2,000 rows" in loaded.warnings[-1]
    assert world.modeler.certify(name, even).verdict == "fail"
    alike = table.with_columns(
        repaid=pl.when(pl.col("repaid").is_not_null()).then(pl.col("skill") > 2)
    )
    world.regulator.load(name, alike, id="id", label="repaid", positive=True)
    certificate = world.modeler.certify(name, even).certificate
    assert not certificate.exact_verdict
    assert list(certificate.table_schema.columns) == ["income", "skill"]
    page = to_html(certificate)
    assert "80% rule for true-positive rates" in page and "Whom the certificate speaks of" in page
    assert "Of the 2,000 rows tested, 1,960 had a label" in certificate.summary


def test_a_lenders_own_labels_cannot_pass(world, table):
    """The lender knows who repaid only among those whom this very model accepted."""
    skill = Encoding(number_bits=4, columns=[NumberColumn(name="skill", low=0, high=15, steps=15)])
    unfair, accepted = bf.Model(encoding=skill, weights=[-2, 16]), pl.col("skill") >= 2
    table = table.with_columns(repaid=pl.col("skill") >= (pl.col("sex") == "Male") * 2)
    name = gather(world, table, equal_opportunity=95)
    for rows, verdict in (
        (table, "fail"),
        (table.with_columns(repaid=pl.when(accepted).then("repaid")), "inconclusive"),
        (table.filter(accepted), "inconclusive"),
    ):
        world.regulator.load(name, rows, id="id", label="repaid", positive=True)
        assert world.modeler.certify(name, unfair).verdict == verdict


def test_a_policy_can_require_that_people_disclosed(world, table):
    shy = table.with_columns(sex=pl.when(pl.int_range(2000) < 1400).then("sex"))
    everyone, verdicts = threshold_model(table, "skill", 0), []
    for percent in (60, 80):
        name = gather(world, shy, min_disclosed=percent)
        world.regulator.load(name, shy, id="id", ignore=["repaid"])
        verdicts.append(world.modeler.certify(name, everyone).verdict)
    assert verdicts == ["pass", "fail"]


def test_every_family_goes_through_the_same_rules(world, table):
    name = gather(world, table, equal_opportunity=80, min_refused=0)
    world.regulator.load(name, table[100:], id="id", label="repaid", positive=True)
    features = table.select("income", "skill")
    bins = Encoding(columns=fit_bins(features))
    accepts_all = bf.Model(encoding=bins, weights=[1] + [0] * (len(bins.terms) - 1))
    scorecard = world.modeler.certify(name, accepts_all).certificate
    assert "a scorecard with" in to_html(scorecard) and "bins: skill in" in to_html(scorecard)

    # The first is right about every man and no woman. The second rejects almost nobody.
    for column, cut, verdict in (("skill", 4.5, "fail"), ("income", 0.5, "pass")):
        trees = build_ensemble([Cut(column, cut, -1.0, 1.0, blank_left=True)], features)
        job = world.modeler.certify(name, bf.Model.of(trees))
        assert job.verdict == verdict
    job.certificate.verify(world.regulator.root)
    assert job.certificate.label_counts.without_row == 100
    assert "compared with cut points" in to_html(job.certificate)


def test_loading_warns_of_groups_that_must_be_too_small(world, table):
    name = gather(world, table[:100])
    (warning,) = world.regulator.load(name, table[:100], id="id", ignore=["repaid"]).warnings
    assert "at most 50 people" in warning
