"""The public part of a linear model is its encoding alone."""

from blindfair.families import traffic
from blindfair.families.public import Architecture


class LinearArchitecture(Architecture):
    proves_offline = True

    @property
    def score_bits(self) -> int:
        return self.encoding.score_bits

    @property
    def secret_numbers(self) -> int:
        return len(self.encoding.terms)

    @property
    def commitment_count(self) -> int:
        return self.secret_numbers

    def score_traffic(self, rows: int) -> float:
        bits = self.encoding.weight_bits
        per_row = traffic.secret_sum(self.score_bits, self.secret_numbers, bits)
        return rows * per_row + self.secret_numbers * bits * traffic.COMMITTED_BIT

    def describe(self) -> str:
        binned = any(column.kind in ("bins", "groups") for column in self.encoding.columns)
        noun = "a scorecard" if binned else "a linear model"
        return f"{noun} with {self.secret_numbers:,} secret weights"
