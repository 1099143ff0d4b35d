"""What a certification is about. Both parties know all of it."""

import math
from dataclasses import dataclass

from blindfair.documents.terms import Grouping, Policy
from blindfair.encoding import Encoding
from blindfair.errors import InputError


@dataclass(frozen=True)
class Statement:
    encoding: Encoding
    commitments: tuple[bytes, ...]  # one for each of the encoding's terms
    groupings: tuple[Grouping, ...]
    policy: Policy
    people: int  # rows of the audit table whose shares both parties hold
    missing: int = 0  # rows whose shares only the regulator holds
    scale: float | None = None  # logit per unit of score; only the covariance clause uses it

    def __post_init__(self) -> None:
        if len(self.commitments) != len(self.encoding.terms):
            raise InputError("A model needs one commitment for each term of its encoding.")
        if not self.groupings or min(self.people, self.missing) < 0:
            raise InputError("A certification needs a grouping, and counts that are not negative.")
        if self.has_clause and not (self.scale is not None and 0 < self.scale < math.inf):
            raise InputError("The covariance clause needs the model's scale, a positive number.")

    @property
    def has_clause(self) -> bool:
        return self.policy.covariance is not None

    @property
    def rows(self) -> int:
        return self.people + self.missing

    @property
    def groups(self) -> int:
        return sum(grouping.size for grouping in self.groupings)
