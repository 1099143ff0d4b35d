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
        none, missing = [0] * len(counts.members), counts.missing
        groups = zip(
            counts.members,
            counts.accepted,
            counts.unlabelled_accepted or none,
            counts.unlabelled_refused or none,
            strict=True,
        )
        # A rate is lowest if, of the people whose label is blank, just the refused have the
        # rule's label. It is highest if just the accepted do. Missing rows may be either.
        compared = [
            (
                _rate(accepted - margin, members + missing + worse),
                _rate(accepted + missing + better + margin, members + missing + better),
            )
            for members, accepted, better, worse in groups
            if members + missing + better + worse + margin >= self.min_group
        ]
        large = sum(members - margin >= self.min_group for members in counts.members)
        ratio = self.ratio
        return (
            large >= 2
            and sum(counts.accepted) - margin >= self.min_accepted
            and all(low >= ratio * high for (low, _), (_, high) in permutations(compared, 2))
        )


def _rate(accepted: float, size: float) -> Fraction:
    """The acceptance rate, kept between 0 and 1.

    An empty group counts as one of a single person, so that margins nest.
    """
    rate = Fraction(accepted) / Fraction(size if size > 0 else 1)
    return min(max(rate, Fraction(0)), Fraction(1))
