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
CLEAR_MISS = 10  # a model that misses by this many people passes 0.03% of attempts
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


def pass_chance(largest: int) -> float:
    """The chance of passing one noisy attempt, for a model whose largest margin this is."""
    decay, spare = math.exp(-EPSILON), largest - CENTRE
    if spare < 0:
        return decay**-spare / (1 + decay)
    return 1 - decay ** (spare + 1) / (1 + decay)
