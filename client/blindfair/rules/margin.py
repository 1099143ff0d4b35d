"""The noisy margin: a model passes if it meets its rules with a random number of people to spare.

The margin is CENTRE plus discrete Laplace noise. One person's answers move the largest margin that
a model meets by at most 1, so the verdict is EPSILON-differentially private.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from blindfair.rules.policy import Policy
from blindfair.rules.rule import CountingRule, Counts, Rows

EPSILON = 0.6  # of one verdict
DELTA = 1e-13  # of one verdict: the noise is drawn from a finite table
CENTRE = 3
CLEAR_MISS = 10  # a model that misses by this many people passes 0.03% of single attempts
TRAINING_MARGIN = 10  # a model with this many people to spare passes 99.5% of attempts
MARGINS = range(CENTRE - 64, CENTRE + 64)  # all that the table can give

Groupings = Sequence[Mapping[Rows, Counts]]  # for each, the counts among the rows that rules name


def meets(policy: Policy, groupings: Groupings, margin: int) -> bool:
    """The circuit's test, in the clear. A covariance bound is no matter of counts, and left out."""
    return all(
        rule.meets(counts[rule.rows], margin)
        for rule in policy.rules
        if isinstance(rule, CountingRule)
        for counts in groupings
    )


def largest_margin(policy: Policy, groupings: Groupings) -> int:
    """The last of MARGINS that is met, or one less than them all."""
    met = bisect_left(MARGINS, True, key=lambda margin: not meets(policy, groupings, margin))
    return MARGINS.start + met - 1


def pass_chance(largest: int, attempts: int = 1) -> float:
    """Work out how likely a model is to pass a certification whose verdict has noise.

    Args:
        largest: The largest margin, in people, by which it meets the rules. It is negative if the
            model misses them.
        attempts: How many certifications are tried.

    Returns:
        The probability that at least one passes.
    """
    decay, spare = math.exp(-EPSILON), largest - CENTRE
    once = decay**-spare / (1 + decay) if spare < 0 else 1 - decay ** (spare + 1) / (1 + decay)
    return 1 - (1 - once) ** attempts


def describe_misses(min_group: int, attempts: int) -> str:
    """How likely a model that misses the rules is to get a certificate all the same."""
    near, clear = (pass_chance(-miss, attempts) for miss in (1, CLEAR_MISS))
    chance = f"{near:.0%}" if near < 0.99 else "over 99%"
    allowed = "1 attempt" if attempts == 1 else f"{attempts:,} attempts"
    return (
        f"The cohort allows {allowed}. In all, a model that misses by a single person passes "
        f"with a chance of {chance}. For one that misses by {CLEAR_MISS} people in each group of "
        f"{min_group + CLEAR_MISS:,} or more, the chance is {clear:.2%}."
    )
