"""Whether groups can be large enough for a verdict with noise. Public figures alone decide it."""

import math
from collections.abc import Mapping

from blindfair.rules.margin import TRAINING_MARGIN, largest_margin, pass_chance
from blindfair.rules.policy import Policy
from blindfair.rules.ratio import RatioRule
from blindfair.rules.rule import Counts, Rows

_GOOD_CHANCE = 0.9
_AMONG: dict[Rows, str] = {
    "all": "people",
    "favourable": "people with a favourable label",
    "unfavourable": "people with an unfavourable label",
}


def needs(policy: Policy) -> list[str]:
    """What each rule asks of a group's size, for whoever proposes or accepts the policy."""
    lines = [
        f"For the {rule.name}, even a perfectly even model needs about {_acceptances(rule):,} "
        f"accepted {_AMONG[rule.rows]} in each compared group to pass reliably."
        for rule in policy.rules
        if isinstance(rule, RatioRule)
    ]
    if policy.min_group <= TRAINING_MARGIN:
        lines.append(
            f"With groups of {policy.min_group} compared, the noise often compares a tiny or empty "
            "one, and then every model fails. Raise the minimum if some category is rare."
        )
    return lines


def label_needs(policy: Policy) -> list[str]:
    """What a rule on labels asks of the regulator's table, with or without noise."""
    if not policy.needs_labels:
        return []
    lines = [
        "A rule on labels needs the outcomes of refused people too. The test assumes the worst "
        "for each blank label."
    ]
    if policy.min_refused:
        lines.append(
            f"It is inconclusive unless the model refuses {policy.min_refused:g}% of the rows "
            "with a label (--min-refused), as a table of accepted people would pass any model."
        )
    return lines


def size_warnings(
    policy: Policy, groupings: Mapping[str, int], people: Mapping[Rows, int]
) -> list[str]:
    """`groupings` has the number of groups of each, and `people` the rows of a table."""
    warnings = []
    for rule in policy.rules:
        if not isinstance(rule, RatioRule):
            continue
        for name, groups in groupings.items():
            size = people[rule.rows] // groups
            start = f"By {name}, the smallest group has at most {size:,} {_AMONG[rule.rows]}."
            if size < rule.min_group:
                warnings.append(
                    f"{start} The {rule.name} needs two groups of {rule.min_group:,}, and says "
                    "nothing about smaller ones."
                )
            elif (chance := _even_chance(rule, size)) < _GOOD_CHANCE:
                warnings.append(
                    f"{start} With groups of that size, a perfectly even model that accepts half "
                    f"passes the {rule.name} in {chance:.0%} of attempts. Collect more answers."
                )
    return warnings


def _acceptances(rule: RatioRule) -> int:
    """The least a with a − j ≥ p·(a + j)."""
    return math.ceil(TRAINING_MARGIN * (1 + rule.ratio) / (1 - rule.ratio))


def _even_chance(rule: RatioRule, size: int) -> float:
    alone = Policy(rule=rule.percent, min_group=rule.min_group, min_accepted=rule.min_accepted)
    even = Counts(members=[size, size], accepted=[size // 2, size // 2])
    return pass_chance(largest_margin(alone, [{"all": even}]))
