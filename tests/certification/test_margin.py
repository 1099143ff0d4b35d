"""The noisy margin: its privacy argument, its circuit, its pass rates, and the attacks it stops."""

import itertools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blindfair.documents.terms import Policy
from blindfair.rules import Counts, DisclosureRule, RatioRule, largest_margin, meets, pass_chance
from blindfair_services.certification.protocol import margin
from blindfair_services.certification.protocol.circuits import ratio
from blindfair_services.engine.circuits.joint_noise import Noise
from tests.certification.cases import RACE, SEX, Case, counted
from tests.certification.test_verdicts import circuit_verdict, examples
from tests.engine.clear import Clear, value


def neighbours(groups, undisclosed):
    """Every cohort in which one person, accepted or not, answers otherwise."""
    places = [*range(len(groups)), None]
    for old, new, accepted in itertools.product(places, places, (0, 1)):
        moved, rest = [list(group) for group in groups], undisclosed
        for place, step in ((old, -1), (new, 1)):
            if place is None:
                rest += step
            else:
                moved[place] = [moved[place][0] + step * accepted, moved[place][1] + step]
        if all(0 <= a <= n for a, n in moved):
            yield tuple(map(tuple, moved)), rest


@pytest.mark.parametrize(
    ("rule", "groups", "most", "missing"),
    [
        (RatioRule(80, 1, 1), 2, 7, 0),
        (RatioRule(25, 3, 2), 2, 7, 1),
        (RatioRule(50, 2, 1), 3, 3, 0),
        (RatioRule(10, 1, 3), 3, 3, 2),
        (DisclosureRule(50), 2, 4, 1),
    ],
)
def test_one_person_moves_the_margin_by_at_most_one(rule, groups, most, missing):
    margins, known = range(-5, 5), {}

    def met(cohort, undisclosed):
        if (cohort, undisclosed) not in known:
            accepted, members = zip(*cohort, strict=True)
            counts = Counts(members, accepted, missing, undisclosed)
            known[cohort, undisclosed] = {j for j in margins if rule.meets(counts, j)}
        return known[cohort, undisclosed]

    cells = [(a, n) for n in range(most + 1) for a in range(n + 1)]
    for cohort in itertools.product(cells, repeat=groups):
        needed = {j - 1 for j in met(cohort, 1)} & set(margins)
        for other in neighbours(cohort, 1):
            assert needed <= met(*other), (cohort, other)
    assert len({len(one) for one in known.values()}) > 3  # so the margins do tell cohorts apart


@st.composite
def noisy_cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    people, missing = int(rng.choice([3, 20, 90, 300])), int(rng.choice([0, 0, 1, 4]))
    policy = Policy(
        rule=rng.choice([0, 10, 50, 66.67]),
        equal_opportunity=rng.choice([10, 50]),
        equalised_odds=rng.choice([0, 0, 20]),
        min_disclosed=rng.choice([0, 0, 70]),
        groupings=[[["sex"]], [["race"], ["sex"]]][rng.integers(2)],
        min_group=rng.integers(1, 12),
        min_accepted=rng.integers(1, 10),
        min_refused=rng.choice([0, 5]),
    )
    accepted = rng.random(people + missing) < rng.choice([0.05, 0.5, 0.95])
    answers = np.column_stack(
        [rng.choice(4, people, p=[0.1, 0.4, 0.4, 0.1]), rng.choice([0, 1, 2, 2, 3, 3], people)]
    )
    return Case(
        answers,
        np.column_stack([np.ones(len(accepted)), accepted]),
        policy=policy,
        attributes=(SEX, RACE),
        exact=False,
        labels=rng.choice([1, 0] * rng.choice([1, 10]) + [None], len(accepted)).tolist(),
    )


def counts_of(case):
    """From the rows themselves."""
    people, accepted = len(case.answers), np.array(case.scores) >= 0
    labels, found = np.array(case.labels or [None] * len(accepted)), []
    chosen = {"all": labels == labels, "favourable": labels == 1, "unfavourable": labels == 0}
    for grouping in case.statement.groupings:
        (attribute,) = grouping.attributes
        answers = case.answers[:, case.attributes.index(attribute)]
        found.append({})
        blank = ~(chosen["favourable"] | chosen["unfavourable"])
        for name, rows in chosen.items():
            unknown = blank & (name != "all")
            maybe = [unknown[:people] & (answers == 1 + place) for place in range(grouping.size)]
            groups = [rows[:people] & (answers == 1 + place) for place in range(grouping.size)]
            members = [int(group.sum()) for group in groups]
            found[-1][name] = Counts(
                members,
                [int((group & accepted[:people]).sum()) for group in groups],
                int((rows | unknown)[people:].sum()),
                int(rows[:people].sum()) - sum(members),
                [int((group & accepted[:people]).sum()) for group in maybe],
                [int((group & ~accepted[:people]).sum()) for group in maybe],
            )
    return found


@examples(40)
@given(noisy_cases())
def test_the_circuit_turns_at_the_same_margin_as_the_rules_in_the_clear(case):
    counts = counts_of(case)
    largest = largest_margin(case.policy, counts)
    without_answers = replace(case, answers=np.zeros_like(case.answers))
    untestable = circuit_verdict(without_answers) == "inconclusive"
    for j in (largest, largest + 1):
        expected = "pass" if meets(case.policy, counts, j) else "fail"
        assert circuit_verdict(case, j) == ("inconclusive" if untestable else expected)


@pytest.mark.parametrize(
    ("groups", "verdict"),
    [
        ([(30, 30), (29, 29)], "inconclusive"),
        ([(5, 99), (4, 99)], "inconclusive"),
        ([(60, 60), (0, 0)], "fail"),
        ([(10, 99), (0, 99)], "fail"),
    ],
)
def test_only_the_whole_table_makes_a_noisy_verdict_inconclusive(groups, verdict):
    assert circuit_verdict(counted(*groups, policy=Policy(), exact=False)) == verdict


def chance_of(case):
    """The part of all coins that pass, from the circuit's verdicts and the table's thresholds."""
    (table,) = margin.NOISE.tables
    starts = sorted({0, *table.thresholds})
    margins = value(margin.draw(Clear().numbers(starts, table.bits)), signed=True)
    low, high = 0, len(starts)  # the first margin that does not pass
    while low < high:
        middle = (low + high) // 2
        passed = circuit_verdict(case, margins[middle]) == "pass"
        low, high = (middle + 1, high) if passed else (low, middle)
    return float(Fraction([*starts, 1 << table.bits][low], 1 << table.bits))


@pytest.mark.parametrize(
    ("accepted", "chance"),
    [
        ((382, 500), 0.0003),
        ((399, 500), 0.06),
        ((30, 30), 0.65),
        ((50, 50), 0.89),
        ((100, 100), 0.997),
    ],
)
def test_pass_rates(accepted, chance):
    case = counted(*[(a, 1000) for a in accepted], policy=Policy(), exact=False)
    measured = chance_of(case)
    assert round(measured, len(str(chance)) - 2) == chance
    assert measured == pytest.approx(pass_chance(largest_margin(case.policy, counts_of(case))))


@pytest.mark.parametrize(("coins", "verdict"), [(0, "pass"), (1, "fail")])
def test_the_protocol_draws_its_margin_from_both_parties_coins(coins, verdict, monkeypatch):
    """Equal coins cancel, which gives the lowest margin. Opposite ones give the highest."""
    tosses = iter([1, 1 ^ coins])
    monkeypatch.setattr(Noise, "coins", lambda self, _: np.full((64, 1), next(tosses), np.uint8))
    assert counted((60, 200), (100, 200), policy=Policy(), exact=False).certify() == verdict


def accepts_ten(target, **options):
    """A modeler's attack: it accepts five known women, four known men, and the target."""
    woman = target == "f"
    return counted((5 + woman, 200 + woman), (5 - woman, 201 - woman), policy=Policy(), **options)


def reloads(target, **options):
    """A regulator's attack: its table has 30 known men, 29 known women, and the target."""
    woman = target == "f"
    return counted((29 + woman, 29 + woman), (31 - woman, 31 - woman), policy=Policy(), **options)


@pytest.mark.parametrize("attack", [accepts_ten, reloads])
def test_a_verdict_that_would_name_a_persons_sex_barely_moves_the_odds(attack):
    assert attack("f").certify() != attack("m").certify()
    woman, man = (chance_of(attack(sex, exact=False)) for sex in "fm")
    for a, b in ((woman, man), (1 - woman, 1 - man)):
        assert abs(math.log(a / b)) <= 0.6 + 1e-9


@pytest.mark.parametrize(
    ("policy", "verdict"),
    [
        (Policy(), "pass"),
        (Policy(equal_opportunity=50), "pass"),
        (Policy(equal_opportunity=50.01), "fail"),
        (Policy(rule=0, equalised_odds=33.33), "pass"),
        (Policy(rule=0, equalised_odds=33.34), "fail"),
        (Policy(min_disclosed=80), "pass"),
        (Policy(min_disclosed=80.01), "inconclusive"),
    ],
)
def test_rules_on_labels_and_disclosure(policy, verdict):
    """True-positive rates of 80% and 40%, and false-positive rates of 20% and 60%."""
    cells = [(1, 1, 32, 40), (1, 0, 8, 40), (2, 1, 16, 40), (2, 0, 24, 40)]
    cells += [(0, 1, 0, 20), (0, None, 20, 20)]
    rows = [(sex, label, row < a) for sex, label, a, n in cells for row in range(n)]
    answers, labels, accepted = zip(*rows, strict=True)
    case = Case(answers, [[1, one] for one in accepted], policy=policy, labels=list(labels))
    assert case.certify() == verdict


def test_the_knockout_compares_every_two_groups_of_a_grouping_and_no_others():
    clear, spans = Clear(), [slice(0, 5), slice(5, 7), slice(7, 14)]
    for low, high in itertools.product(range(14), repeat=2):
        lows, highs = np.full((2, 2, 14), 4)  # fourths: only that low is below that high
        lows[0], highs[0] = 4 - (np.arange(14) == low), 3 + (np.arange(14) == high)
        found = ratio._knockout(clear.numbers(lows, 3), clear.numbers(highs, 3), 3, spans).colours
        for span in spans:
            both_in_it = {low, high} <= set(range(14)[span])
            assert found[span].any() == (both_in_it and low != high)
