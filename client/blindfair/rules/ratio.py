"""Rules on the ratio of groups' rates: the p%-rule, equal opportunity and equalised odds."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations

from blindfair.rules.rule import CountingRule, Counts, Rows, fraction_of

_NAMES: dict[Rows, str] = {
    "all": "{:g}% rule",
    "favourable": "{:g}% rule for true-positive rates",
    "unfavourable": "{:g}% rule for false-positive rates",
}
_SUBJECTS: dict[Rows, str] = {
    "all": "Each group's rate of favourable decisions",
    "favourable": "Among people with a favourable label, each group's rate of favourable "
    "decisions (its true-positive rate)",
    "unfavourable": "Among people with an unfavourable label, each group's rate of favourable "
    "decisions (its false-positive rate)",
}


@dataclass(frozen=True)
class RatioRule(CountingRule):
    percent: float
    min_group: int
    min_accepted: int
    rows: Rows = "all"

    @property
    def ratio(self) -> Fraction:
        return fraction_of(self.percent)

    @property
    def name(self) -> str:
        return _NAMES[self.rows].format(self.percent)

    @property
    def sentence(self) -> str:
        if not self.percent:
            return "Rates of favourable decisions were not compared."
        return f"{_SUBJECTS[self.rows]} must be at least {self.percent:g}% of every other group's."

    @property
    def needs_exact(self) -> bool:
        return self.percent == 100  # no two rates are equal with people to spare

    def meets(self, counts: Counts, margin: int) -> bool:
        compared = [
            _bounds(members, accepted, counts.missing, margin)
            for members, accepted in zip(counts.members, counts.accepted, strict=True)
            if members + counts.missing + margin >= self.min_group
        ]
        large = sum(members - margin >= self.min_group for members in counts.members)
        ratio = self.ratio
        return (
            large >= 2
            and sum(counts.accepted) - margin >= self.min_accepted
            and all(low >= ratio * high for (low, _), (_, high) in permutations(compared, 2))
        )


def _bounds(
    members: float, accepted: float, missing: int, margin: int
) -> tuple[Fraction, Fraction]:
    """A group's lowest and highest rate, wherever the missing rows belong."""
    size = Fraction(members + missing)
    if size <= 0:
        return Fraction(0), Fraction(1)
    low, high = (
        min(max(Fraction(count) / size, Fraction(0)), Fraction(1))
        for count in (accepted - margin, accepted + missing + margin)
    )
    return low, high
