"""Rules on labels, when the table has the outcomes of only some people."""

import itertools
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from blindfair import Certificate, Policy
from blindfair.documents.summary import LabelCounts
from blindfair.pages import to_html
from blindfair.rules import Counts, RatioRule
from tests.certification.cases import Case
from tests.certification.test_verdicts import circuit_verdict
from tests.client.certified import certify

RULES = [Policy(equal_opportunity=80), Policy(rule=0, equalised_odds=80)]
# As (sex, label, accepted, people). Both accept half of each sex.
UNFAIR = [(1, 1, 255, 500), (1, 0, 245, 500), (2, 1, 395, 500), (2, 0, 105, 500)]
FAIR = [(sex, *cell) for sex in (1, 2) for cell in ((1, 350, 500), (0, 150, 500))]


def rows_of(cells):
    return [(sex, label, row < a) for sex, label, a, n in cells for row in range(n)]


def case_of(rows, policy, **options):
    answers, labels, accepted = zip(*rows, strict=True)
    levels = [[1, one] for one in accepted]
    return Case(answers, levels, policy=policy, labels=list(labels), **options)


def blank_refused(rows, but_every=None):
    return [
        (sex, label if accepted or (but_every and not place % but_every) else None, accepted)
        for place, (sex, label, accepted) in enumerate(rows)
    ]


@pytest.mark.parametrize("policy", RULES)
@pytest.mark.parametrize(("exact", "margin"), [(True, 0), (False, -20)])
def test_a_lenders_own_labels_pass_no_unfair_model(policy, exact, margin):
    rows = rows_of(UNFAIR)
    overridden = [row for place, row in enumerate(rows) if row[2] or not place % 30]
    for table, verdict in [
        (rows, "fail"),
        (blank_refused(rows), "inconclusive"),
        (blank_refused(rows, but_every=5), "fail"),
        ([row for row in rows if row[2]], "inconclusive"),
        (overridden, "inconclusive"),
    ]:
        assert circuit_verdict(case_of(table, policy, exact=exact), margin) == verdict


@pytest.mark.parametrize("policy", RULES)
def test_a_fair_model_passes_with_full_labels_and_with_a_few_blanks(policy):
    rows = rows_of(FAIR)
    gaps = [(sex, label if at % 50 else None, one) for at, (sex, label, one) in enumerate(rows)]
    assert case_of(rows, policy).certify() == case_of(gaps, policy).certify() == "pass"
    assert circuit_verdict(case_of(gaps, policy, exact=False), 10) == "pass"


@pytest.mark.parametrize(
    ("refused", "least", "verdict"), [(5, 5, "pass"), (4, 5, "inconclusive"), (0, 0, "pass")]
)
def test_the_regulator_sets_how_many_refusals_a_table_must_hold(refused, least, verdict):
    rows = rows_of([(sex, 1, 100 - refused, 100) for sex in (1, 2)])
    policy = Policy(equal_opportunity=80, min_refused=least)
    assert circuit_verdict(case_of(rows, policy)) == verdict


def test_a_pass_holds_for_every_way_to_fill_the_blanks():
    rng, verdicts = np.random.default_rng(0), []
    policy = Policy(rule=0, equal_opportunity=60, min_group=2, min_accepted=1, min_refused=0)
    for _ in range(40):
        sex, accepted, known = rng.integers(1, 3, 20), rng.random(20) < 0.75, rng.random(16) < 0.8
        rows = zip(sex, [*known.astype(int), *[None] * 4], accepted, strict=True)
        case = case_of(list(rows), policy)
        case = replace(case, answers=case.answers[: rng.integers(19, 21)])  # one may be missing
        verdicts.append(circuit_verdict(case))
        if verdicts[-1] == "pass":
            for filled in itertools.product([True, False], repeat=4):
                good = np.array([*known, *filled])
                low, high = sorted(accepted[good & (sex == one)].mean() for one in (1, 2))
                assert low >= 0.6 * high - 1e-9
    assert min(verdicts.count("pass"), verdicts.count("fail")) >= 5


@pytest.mark.parametrize(("rule", "missing"), [(RatioRule(80, 1, 1), 0), (RatioRule(25, 3, 1), 1)])
def test_one_person_moves_the_margin_by_at_most_one(rule, missing):
    """A group is its labelled accepted, labelled refused, blank accepted and blank refused."""
    margins = range(-5, 4)

    @cache
    def met(cohort):
        accepted, refused, better, worse = zip(cohort[:4], cohort[4:], strict=True)
        members = [a + r for a, r in zip(accepted, refused, strict=True)]
        counts = Counts(members, accepted, missing, 0, better, worse)
        return {j for j in margins if rule.meets(counts, j)}

    def neighbours(cohort):
        for kind, steps in itertools.product(range(4), itertools.product((-1, 0, 1), repeat=2)):
            moved = list(cohort)
            moved[kind], moved[4 + kind] = moved[kind] + steps[0], moved[4 + kind] + steps[1]
            if min(moved) >= 0 and abs(sum(steps)) < 2:
                yield tuple(moved)

    groups = [group for group in itertools.product(range(4), repeat=4) if sum(group) <= 3]
    cohorts = [first + second for first, second in itertools.combinations(groups, 2)]
    for cohort in cohorts:
        needed = {j - 1 for j in met(cohort)} & set(margins)
        assert all(needed <= met(other) for other in neighbours(cohort)), cohort
    assert len({len(met(cohort)) for cohort in cohorts}) >= 3


def test_a_certificate_says_how_many_rows_had_labels():
    counts = LabelCounts(labelled=1150, blank=50, without_row=300)
    certificate = certify(policy=Policy(equal_opportunity=80), label_counts=counts)
    for words in ("1,200 rows tested, 1,150 had a label", "other 50", "no row for 300 people"):
        assert words in certificate.summary
    assert "1,150 of 1,200" in to_html(certificate)


def test_an_earlier_certificate_claims_no_check_of_its_labels():
    fields = certify(policy=Policy(equal_opportunity=80)).written() | {"version": 2}
    del fields["label_counts"], fields["policy"]["min_refused"]
    earlier = Certificate.from_json(json.dumps(fields))
    assert earlier.policy.min_refused == 0 and earlier.written() == fields
    assert "left out every row with a blank label" in to_html(earlier)
