"""What a certificate can require of a model. docs/reference/certification.md has the rules.

A rule is one object: the rows that it counts, its test in the clear, and its sentence. The
services hold a circuit for each class of rule, which must agree with that test.
"""

from blindfair.rules.covariance import CovarianceRule
from blindfair.rules.disclosure import DisclosureRule
from blindfair.rules.margin import TRAINING_MARGIN, largest_margin, meets, pass_chance
from blindfair.rules.policy import Policy
from blindfair.rules.ratio import RatioRule
from blindfair.rules.rule import CountingRule, Counts, Rows, Rule

__all__ = [
    "TRAINING_MARGIN",
    "CountingRule",
    "Counts",
    "CovarianceRule",
    "DisclosureRule",
    "Policy",
    "RatioRule",
    "Rows",
    "Rule",
    "largest_margin",
    "meets",
    "pass_chance",
]
