"""What every rule states about itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

# Every row of the regulator's table, or those with one label. A blank label is neither.
Rows = Literal["all", "favourable", "unfavourable"]


@dataclass(frozen=True)
class Counts:
    """One grouping's counts among some rows. They may be estimates, and so need not be whole."""

    members: Sequence[float]  # of each group
    accepted: Sequence[float]  # of each group's members
    missing: int = 0  # rows whose shares the modeler lacks: they may be in any group
    undisclosed: float = 0  # rows that are in no group
    # For a rule on labels: each group's members with a blank label, who may have either.
    unlabelled_accepted: Sequence[float] = ()
    unlabelled_refused: Sequence[float] = ()


class Rule(ABC):
    rows: Rows = "all"

    @property
    @abstractmethod
    def name(self) -> str:
        """A few words, for a list of a policy's rules."""

    @property
    @abstractmethod
    def sentence(self) -> str:
        """What the rule requires, in plain words."""

    @property
    @abstractmethod
    def needs_exact(self) -> bool:
        """Whether a verdict with noise cannot serve it."""


class CountingRule(Rule):
    """A rule that counts decide, so that it can be met with a margin of some people."""

    @abstractmethod
    def meets(self, counts: Counts, margin: int) -> bool:
        """Whether the rule holds with `margin` people to spare. A negative margin is lenient.

        Verdicts are private because of this: if it holds with `margin + 1`, it holds with `margin`
        for the same counts, and for all that differ from them in one person's answers.
        """


def fraction_of(percent: float) -> Fraction:
    """The percentage as an exact fraction. A policy's have at most two decimals."""
    return Fraction(round(percent * 100), 10_000)
