"""The rule that enough people disclosed their answers for a comparison to speak of the cohort."""

import math
from dataclasses import dataclass

from blindfair.rules.rule import CountingRule, Counts, fraction_of


@dataclass(frozen=True)
class DisclosureRule(CountingRule):
    percent: float

    @property
    def name(self) -> str:
        return f"{self.percent:g}% rule for disclosure"

    @property
    def sentence(self) -> str:
        return (
            f"At least {self.percent:g}% of the people who took part must have disclosed each "
            "attribute that is tested."
        )

    @property
    def needs_exact(self) -> bool:
        return self.percent == 100  # nobody would be left to spare

    def needed(self, rows: int) -> int:
        """How many of `rows` people must be in a group. Missing rows count as undisclosed."""
        return math.ceil(fraction_of(self.percent) * rows)

    def meets(self, counts: Counts, margin: int) -> bool:
        disclosed = sum(counts.members)
        rows = round(disclosed + counts.undisclosed + counts.missing)
        return disclosed - margin >= self.needed(rows)
