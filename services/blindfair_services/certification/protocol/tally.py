"""The circuit that counts each group's members and acceptances, and has every rule judge them.

Which rows have which label is the regulator's secret, and so is how many of the missing rows do.
The former are factors of the counter. The latter is an input of the garbler, as any constant is.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from blindfair.rules import Policy, Rows
from blindfair.rules.margin import MARGINS
from blindfair_services.certification.protocol.circuits import Chunk, circuit_for
from blindfair_services.certification.protocol.circuits.base import LabelCoverage, RuleCounts
from blindfair_services.certification.protocol.counting import Counter
from blindfair_services.certification.protocol.statement import Statement
from blindfair_services.engine.arithmetic import add, any_of, number, resize, subtract
from blindfair_services.engine.circuits.membership import membership
from blindfair_services.engine.wires import Backend, Wires, concatenate, stack

Selection = Rows | Literal["unlabelled"]


@dataclass(frozen=True, repr=False)
class Labels:
    """For every row, the missing ones last. A row with a blank label is in neither."""

    favourable: NDArray[np.bool_]
    unfavourable: NDArray[np.bool_]

    @classmethod
    def blank(cls, rows: int) -> "Labels":
        return cls(np.zeros(rows, np.bool_), np.zeros(rows, np.bool_))

    def select(self, rows: Selection) -> NDArray[np.bool_]:
        if rows == "unlabelled":
            return ~(self.favourable | self.unfavourable)
        if rows == "all":
            return np.ones_like(self.favourable)
        return self.favourable if rows == "favourable" else self.unfavourable


def counts_shape(statement: Statement) -> tuple[int, int]:
    """What a tally needs of its counter: each choice of rows, and the wires of `RuleTally.add`."""
    return len(_selections(statement.policy)), 2 * statement.groups + 1


def _selections(policy: Policy) -> list[Selection]:
    named: list[Selection] = [rule.rows for rule in policy.rules]
    if policy.needs_labels:
        named += ["all", "unlabelled"]
    return list(dict.fromkeys(named))


class RuleTally:
    """The evaluator passes blank labels: what it does is the same whatever they are."""

    def __init__(
        self, party: Backend, statement: Statement, labels: Labels, counter: Counter
    ) -> None:
        self._party, self._statement, policy = party, statement, statement.policy
        self._circuits = [circuit_for(party, statement, rule) for rule in policy.rules]
        largest = max(statement.rows, 2 * policy.min_group, policy.min_accepted) + len(MARGINS)
        self._width = largest.bit_length() + 1  # with a sign
        self._selected = {rows: labels.select(rows) for rows in _selections(policy)}
        self._counter = counter

    def add(self, rows: slice, scores: Wires, answers: Wires) -> None:
        """Counts members, acceptances, and rows that are just one of the two: XOR is free."""
        members, accepted = membership(answers, self._statement.groupings), ~scores[-1:]
        selected = np.stack([selected[rows] for selected in self._selected.values()])
        self._counter.add(concatenate([members, members ^ accepted, accepted]), selected)
        for circuit in self._circuits:
            circuit.add(Chunk(scores, members.swapaxes(0, 1)))

    def add_missing(self, scores: Wires) -> None:
        for circuit in self._circuits:
            circuit.add(Chunk(scores, None))

    def verdict(self, counts: Wires, margin: Wires) -> Wires:
        """Two wires, "fail" and "pass". If neither is set, the verdict is inconclusive."""
        margin = resize(margin, self._width, signed=True)[:, None]
        counts = resize(counts, self._width)
        counted = {
            name: self._counted(counts[:, place], selected)
            for place, (name, selected) in enumerate(self._selected.items())
        }
        if self._statement.policy.needs_labels:
            counted = _with_unlabelled(counted)
        findings = [circuit.judge(counted[circuit.rule.rows], margin) for circuit in self._circuits]
        supported = concatenate([finding.supported for finding in findings])
        violated = concatenate([finding.violated for finding in findings])
        met = ~any_of(~supported | violated)
        if self._statement.exact:
            return stack([any_of(supported & violated), met])
        # `met` is all that depends on answers, so a verdict tells no more than that one bit.
        untestable = [circuit.untestable(counted[circuit.rule.rows]) for circuit in self._circuits]
        return stack([~met, met]) & ~any_of(stack(untestable))

    def _counted(self, counts: Wires, selected: NDArray[np.bool_]) -> RuleCounts:
        people, groups = self._statement.people, self._statement.groups
        members, just_one, accepted = counts[:, :groups], counts[:, groups:-1], counts[:, -1:]
        twice_both = subtract(add(members, accepted), just_one)
        return RuleCounts(
            members=members,
            accepted=resize(twice_both[1:], self._width),
            missing=number(self._party, int(selected[people:].sum()), self._width),
            people=number(self._party, int(selected[:people].sum()), self._width),
            people_accepted=counts[:, -1],
        )


def _with_unlabelled(counted: dict[Selection, RuleCounts]) -> dict[Selection, RuleCounts]:
    """Give the counts for each label those of the rows whose label is blank."""
    everyone, blank = counted["all"], counted["unlabelled"]
    held = subtract(everyone.people, blank.people)
    coverage = LabelCoverage(
        unlabelled_accepted=blank.accepted,
        unlabelled_refused=subtract(blank.members, blank.accepted),
        labelled=add(held, subtract(everyone.missing, blank.missing)),
        labelled_refused=subtract(held, subtract(everyone.people_accepted, blank.people_accepted)),
    )
    return counted | {
        rows: replace(one, missing=add(one.missing, blank.missing), coverage=coverage)
        for rows, one in counted.items()
        if rows in ("favourable", "unfavourable")
    }
