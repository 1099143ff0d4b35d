"""Tree ensembles in the clear, against plain trees."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import blindfair as bf
from blindfair.encoding import Declared, fit_encoding, fitness, profiling
from blindfair.families.linear.model import Linear
from blindfair.families.opened import commit, opened
from blindfair.families.public import PACKED_BITS
from blindfair.families.trees.architecture import MAX_NODES, Forest
from blindfair.families.trees.model import Ensemble
from blindfair.families.trees.plain import Among, Cut, build_ensemble
from blindfair.families.trees.switching import switching_network
from tests.families.ensembles import people, raw_outputs, tree

TABLE, FRESH = people(300), people(300, seed=1)


@pytest.mark.parametrize("seed", range(12))
def test_scores_are_the_plain_trees_sums_rounded(seed):
    rng = np.random.default_rng(seed)
    trees = [tree(rng, rng.integers(1, 7)) for _ in range(rng.integers(1, 9))] + [0.25]
    model = bf.Model.of(build_ensemble(trees, TABLE, base=0.5, cutoff=0.3))
    model = bf.Model.from_json(model.to_json())
    raw = raw_outputs(trees, FRESH) + 0.5
    assert np.abs(model.decision_function(FRESH) + 0.3 - raw).max() <= model.scale * len(trees)
    assert np.allclose(model.predict_proba(FRESH)[:, 1], 1 / (1 + np.exp(-raw)), atol=1e-3)
    assert [model.decide_row(row) for row in FRESH.to_dicts()] == model.decide(FRESH).tolist()


@pytest.mark.parametrize("ties_favourable", [False, True])
def test_a_tied_vote_goes_the_stated_way(ties_favourable):
    rng = np.random.default_rng(0)
    trees = [tree(rng, 3, leaf=lambda rng: rng.integers(2) / 6) for _ in range(6)]
    votes = np.rint(raw_outputs(trees, FRESH) * 6)
    model = build_ensemble(trees, TABLE, cutoff=0.5, ties_favourable=ties_favourable)
    assert (votes == 3).any()
    assert (model.decide(FRESH) == (votes >= 3 if ties_favourable else votes > 3)).all()


@pytest.mark.parametrize("base", [-1e9, 1e9])
def test_a_base_score_may_outweigh_every_tree(base):
    trees = [tree(np.random.default_rng(seed), 3) for seed in range(3)]
    assert (build_ensemble(trees, TABLE, base=base).decide(FRESH) == (base > 0)).all()


def test_many_rows_are_decided_as_each_is_alone():
    rng = np.random.default_rng(0)
    spellings = ["", " ", " 0.5", "-1e0", "+.5", "0.50", "\xa01"]
    rows = [
        {
            "age": str(age),
            "debt": rng.choice(spellings).item(),
            "job": rng.choice(["", " COOK", "x"]).item(),
        }
        for age in range(150)
    ]
    encoding = fit_encoding(TABLE)
    linear = Linear.from_logits(encoding, rng.normal(size=len(encoding.terms)))
    for family in (build_ensemble([tree(rng, 5) for _ in range(9)], TABLE), linear):
        assert family.decide_rows(rows) == [family.decide_rows([row])[0] for row in rows]
        with pytest.raises(bf.InputError, match="debt"):
            family.decide_rows([*rows, rows[0] | {"debt": "n/a"}])


def test_the_network_brings_any_tests_to_the_nodes():
    rng = np.random.default_rng(0)
    for tests, nodes in [(t, n) for t in range(1, 14) for n in range(1, 14)] + [
        (301, 77),
        (9, 500),
    ]:
        switches, chosen = switching_network(tests, nodes), rng.integers(tests, size=nodes).tolist()
        settings = switches.settings(chosen)
        forest = Forest(leaf_bits=8, sets=(), shapes=["100"] * nodes)
        assert len(settings) == len(switches.first) == forest.switch_count(tests)
        assert switches.chosen(settings) == chosen


def test_the_commitments_hold_the_model_and_any_bits_hold_some_model():
    rng = np.random.default_rng(3)
    family = build_ensemble([tree(rng, 5) for _ in range(5)], TABLE)
    model, opening = commit(family)
    again = opened(model, type(opening).from_bytes(opening.to_bytes()))
    assert (again.tests, again.weights) == (family.tests, family.weights)
    for values in ([(1 << PACKED_BITS) - 1], [int.from_bytes(rng.bytes(31))], [0]):
        other = Ensemble.from_committed(model.architecture, values * len(model.commitments))
        assert (
            np.abs(other.scores(model.architecture.read(FRESH))).max()
            < 1 << model.architecture.score_bits - 1
        )


def test_the_public_list_holds_tests_that_no_node_makes():
    family = build_ensemble([Cut("age", 40.5, 0.0, 1.0, True)], TABLE)
    assert len(family.encoding.columns[0].cuts) == TABLE["age"].n_unique() - 1


def reasons(family, names, rows):
    decided = family.decide_rows([dict(zip(names, map(str, row), strict=True)) for row in rows])
    return [one.reasons for one in decided], {one.method for one in decided}


def unprofiled(family):
    columns = [column.model_copy(update={"profile": None}) for column in family.encoding.columns]
    encoding = family.encoding.model_copy(update={"columns": tuple(columns)})
    return replace(
        family, architecture=family.architecture.model_copy(update={"encoding": encoding})
    )


def test_without_profiles_reasons_are_the_points_below_the_best():
    trees = [
        Cut("age", 30, -1.0, 0.5, True),
        Cut("debt", 1, Among("job", ["cook"], -0.25, 0.0), -3.0, False),
    ]
    rows = [(20, 2, "cook"), (20, 0, "cook"), (20, 0, "nurse"), (50, "", "nurse"), (50, 0, "cook")]
    assert reasons(unprofiled(build_ensemble(trees, TABLE)), TABLE.columns, rows) == (
        [("debt", "age"), ("age", "job"), ("age",), ("debt",), ()],
        {"points-below-best", None},
    )
    encoding = fit_encoding(TABLE, ["age", "job"])
    points = {"intercept": -2.5, "age": 2, "job is blank": 1}
    linear = Linear.from_logits(encoding, [points.get(term.name, 0) for term in encoding.terms])
    found, _ = reasons(unprofiled(linear), ["age", "job"], [(18, "cook"), (60, "cook"), (18, "")])
    assert found == [("age", "job"), ("job", "age"), ("age",)]


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_lacking_what_nearly_everyone_lacks_is_not_the_main_reason(kind):
    table = TABLE.select("age", heir=(pl.int_range(300) % 50 == 0).cast(int))
    if kind == "trees":
        trees = [Cut("heir", 0.5, 0.0, 10.0, True), Cut("age", 44, -1.0, 1.0, True)]
        family = build_ensemble(trees, table)
    else:
        encoding = fit_encoding(table)
        points = {"intercept": -1, "age": 2.5, "heir": 20}
        family = Linear.from_logits(encoding, [points[term.name] for term in encoding.terms])
    assert reasons(family, table.columns, [(20, 0)]) == (
        [("age", "heir")],
        {"points-below-average"},
    )
    assert reasons(unprofiled(family), table.columns, [(20, 0)])[0] == [("heir", "age")]


def test_a_person_who_is_refused_though_above_average_still_gets_reasons():
    family = build_ensemble([Cut("age", 44, -3.0, Cut("age", 67, -1.0, 1.0, True), True)], TABLE)
    assert reasons(family, ["age"], [(60,)]) == ([("age",)], {"points-below-best"})


def test_a_cutoff_moves_the_decisions_and_not_the_probabilities():
    encoding = fit_encoding(TABLE, ["age"])
    plain, strict = (bf.Model.of(Linear.from_logits(encoding, [-2, 5], at)) for at in (0, 1))
    assert np.allclose(plain.predict_proba(FRESH), strict.predict_proba(FRESH), atol=1e-3)
    assert (strict.decide(FRESH) == (strict.predict_proba(FRESH)[:, 1] > 1 / (1 + np.e**-1))).all()
    assert strict.decide(FRESH).sum() < plain.decide(FRESH).sum()


@pytest.mark.parametrize(
    ("trees", "cause"),
    [
        ([1.0], "no split"),
        ([Cut("age", 30, 0.0, 1.0, True)] * (MAX_NODES + 1), "65,537 splits"),
        ([Cut("age", 30, 0.0, np.nan, True)], "not a finite number"),
        ([Cut("age", 30, 0.0, Among("age", ["7"], 0.0, 1.0), True)], "both as a number"),
        ([Cut("height", 30, 0.0, 1.0, True)], "height"),
    ],
    ids=["leaf", "large", "nan", "kinds", "column"],
)
def test_trees_that_cannot_be_certified_are_refused_with_the_cause(trees, cause):
    with pytest.raises(bf.InputError, match=cause):
        build_ensemble(trees, TABLE)


@pytest.mark.parametrize("shape", ["0", "1", "10", "1000", "0100", "12"])
def test_a_shape_is_one_whole_tree(shape):
    with pytest.raises(bf.InputError, match="shape"):
        Forest(leaf_bits=8, sets=(), shapes=[shape])


@pytest.mark.parametrize("share", [0.002, 0.05, 0.3])
def test_trees_that_set_a_far_code_apart_fit_the_schema_of_their_own_table(share):
    rng = np.random.default_rng(0)
    scores = np.where(rng.random(3000) < share, 99_999_999, rng.integers(520, 830, 3000))
    table = pl.DataFrame({"score": scores})
    family = build_ensemble(
        [Cut("score", 5e7, Cut("score", 700, -1.0, 1.0, True), 0.0, True)], table
    )
    fitness.check(family.encoding.columns, profiling.schema_of(table, Declared(), {}))
