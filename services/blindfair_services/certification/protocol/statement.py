"""What a certification is about, whatever the model's family. Both parties know all of it."""

import math
from dataclasses import dataclass

from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair.rules import Policy


@dataclass(frozen=True)
class Statement:
    groupings: tuple[Grouping, ...]
    policy: Policy
    people: int  # rows of the regulator's table whose shares both parties hold
    missing: int  # rows whose shares only the regulator holds
    exact: bool  # whether the verdict goes without noise
    score_bits: int
    scale: float | None = None  # logit per unit of score; only the covariance clause uses it

    def __post_init__(self) -> None:
        if not self.groupings or min(self.people, self.missing) < 0:
            raise InputError("A certification needs a grouping, and counts that are not negative.")
        if self.policy.needs_exact and not self.exact:
            raise InputError("A verdict with noise cannot test this policy.")
        if self.has_clause and not (self.scale is not None and 0 < self.scale < math.inf):
            raise InputError("The covariance clause needs the model's scale, a positive number.")

    @property
    def has_clause(self) -> bool:
        return self.policy.covariance is not None

    @property
    def rows(self) -> int:
        return self.people + self.missing

    @property
    def count_bits(self) -> int:
        return max(self.people.bit_length(), 1)

    @property
    def groups(self) -> int:
        return sum(grouping.size for grouping in self.groupings)
