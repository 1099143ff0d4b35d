"""The public part of a linear model is its encoding alone."""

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

    def describe(self) -> str:
        binned = any(column.kind in ("bins", "groups") for column in self.encoding.columns)
        noun = "a scorecard" if binned else "a linear model"
        return f"{noun} with {self.secret_numbers:,} secret weights"
