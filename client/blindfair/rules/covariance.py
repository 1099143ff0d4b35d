"""The paper's bound on the covariance between membership of a group and the model's score."""

from dataclasses import dataclass

from blindfair.rules.rule import Rule


@dataclass(frozen=True)
class CovarianceRule(Rule):
    bound: float

    @property
    def name(self) -> str:
        return f"covariance bound of {self.bound:g}"

    @property
    def sentence(self) -> str:
        return (
            "The covariance between membership of a group and the model's score, at the stated "
            f"scale, must be within ±{self.bound:g}. That alone does not limit how far rates of "
            "favourable decisions differ."
        )

    @property
    def needs_exact(self) -> bool:
        return True  # one person's score can move a covariance by any amount
