"""What a rule's circuit is given, and what it finds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from blindfair.rules import Rule
from blindfair_services.certification.protocol.statement import Statement
from blindfair_services.engine.arithmetic import number
from blindfair_services.engine.circuits.membership import spans
from blindfair_services.engine.wires import Backend, Wires

AnyRule = TypeVar("AnyRule", bound=Rule, covariant=True)


@dataclass(frozen=True)
class Chunk:
    """Some rows, for a rule that needs more than counts."""

    scores: Wires  # (score bits, rows)
    members: Wires | None  # (rows, groups); None for rows that the modeler lacks


@dataclass(frozen=True)
class LabelCoverage:
    """Whom the table's labels cover. These are signed numbers, as wide as `RuleCounts`'s."""

    unlabelled_accepted: Wires  # (bits, groups)
    unlabelled_refused: Wires  # (bits, groups)
    labelled: Wires  # (bits,): all rows with a label, so no answer changes this or the next
    labelled_refused: Wires  # of those that both parties hold


@dataclass(frozen=True)
class RuleCounts:
    """Counts among the rows that one rule names, all signed numbers of one width."""

    members: Wires  # (bits, groups)
    accepted: Wires  # (bits, groups)
    missing: Wires  # (bits,): with the rule's label, or with a blank one
    people: Wires  # (bits,): whether in a group or not, so no answer changes this or the next
    people_accepted: Wires
    coverage: LabelCoverage | None = None  # only for a rule on labels

    def number(self, value: int, axes: int = 0) -> Wires:
        return number(self.members.party, value, len(self.members), axes)


@dataclass(frozen=True)
class RuleVerdict:
    """One rule, with a wire for each grouping. It is met if it is supported and not violated."""

    supported: Wires  # there are enough people and acceptances to judge it
    violated: Wires


class RuleCircuit(ABC, Generic[AnyRule]):
    def __init__(self, party: Backend, statement: Statement, rule: AnyRule) -> None:
        self.party, self.statement, self.rule = party, statement, rule
        self.spans = spans(statement.groupings)

    def add(self, chunk: Chunk) -> None:
        """Counts are kept for every rule. Override this to keep something else."""

    def untestable(self, counted: RuleCounts) -> Wires:
        """Whether the table is too small for the rule. This must not depend on any answer."""
        return self.party.zeros()

    @abstractmethod
    def judge(self, counted: RuleCounts, margin: Wires) -> RuleVerdict:
        """The rule in all groupings at once. `margin` is a number of shape (bits, 1)."""

    def by_grouping(self, wires: Wires) -> Wires:
        """Rearrange shape (..., groups) as (..., most groups, groupings), padded with zeros."""
        most = max(grouping.size for grouping in self.statement.groupings)
        arranged = self.party.zeros(*wires.shape[:-1], most, len(self.spans))
        for place, span in enumerate(self.spans):
            arranged.labels[..., : span.stop - span.start, place] = wires.labels[..., span]
        return arranged


Circuit = RuleCircuit[Rule]
