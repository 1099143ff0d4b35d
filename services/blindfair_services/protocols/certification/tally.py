"""The circuit that counts each group's members and acceptances, and has every rule judge them.

Which rows have which label is the regulator's secret, and so is how many of the missing rows do.
They are inputs of the garbler, which cost nothing: a constant is such an input.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.rules import Rows
from blindfair.rules.margin import MARGINS
from blindfair_services.engine.arithmetic import add, any_of, number, resize, total
from blindfair_services.engine.wires import Backend, Wires, concatenate, stack
from blindfair_services.protocols.certification.circuits import Chunk, circuit_for
from blindfair_services.protocols.certification.circuits.base import Counted
from blindfair_services.protocols.certification.statement import Statement
from blindfair_services.protocols.membership import membership, spans


@dataclass(frozen=True, repr=False)
class Labels:
    """For every row, the missing ones last. A row with a blank label is in neither."""

    favourable: NDArray[np.bool_]
    unfavourable: NDArray[np.bool_]

    @classmethod
    def blank(cls, rows: int) -> "Labels":
        return cls(np.zeros(rows, np.bool_), np.zeros(rows, np.bool_))

    def select(self, rows: Rows) -> NDArray[np.bool_]:
        if rows == "all":
            return np.ones_like(self.favourable)
        return self.favourable if rows == "favourable" else self.unfavourable


class Tally:
    """The evaluator passes blank labels: its wires are the same whatever the garbler's inputs."""

    def __init__(self, party: Backend, statement: Statement, labels: Labels) -> None:
        self._party, self._statement, policy = party, statement, statement.policy
        self._circuits = [circuit_for(party, statement, rule) for rule in policy.rules]
        largest = max(statement.rows, 2 * policy.min_group, policy.min_accepted) + len(MARGINS)
        self._width = largest.bit_length() + 1  # with a sign
        self._selected = {rule.rows: labels.select(rule.rows) for rule in policy.rules}
        # Each group's members, each group's acceptances, and the acceptances of everyone.
        self._counts = party.zeros(self._width, len(self._selected), 2 * statement.groups + 1)

    def add(self, rows: slice, scores: Wires, answers: Wires) -> None:
        members = membership(answers, self._statement.groupings).swapaxes(0, 1)
        accepted = ~scores[-1, :, None]
        counted = concatenate([members, members & accepted, accepted], 1)
        among = [
            counted if name == "all" else counted & self._party.constant(selected[rows, None])
            for name, selected in self._selected.items()
        ]
        self._counts = add(self._counts, total([stack(among, 1)], self._width))
        for circuit in self._circuits:
            circuit.add(Chunk(scores, members))

    def add_missing(self, scores: Wires) -> None:
        for circuit in self._circuits:
            circuit.add(Chunk(scores, None))

    def verdict(self, margin: Wires) -> Wires:
        """Two wires, "fail" and "pass". If neither is set, the verdict is inconclusive."""
        margin = resize(margin, self._width, signed=True)
        counted = {name: self._counted(name) for name in self._selected}
        findings = [
            circuit.judge(counted[circuit.rule.rows], groups, margin)
            for circuit in self._circuits
            for groups in spans(self._statement.groupings)
        ]
        supported = stack([finding.supported for finding in findings])
        violated = stack([finding.violated for finding in findings])
        met = ~any_of(~supported | violated)
        if self._statement.exact:
            return stack([any_of(supported & violated), met])
        # `met` is all that depends on answers, so a verdict tells no more than that one bit.
        untestable = [circuit.untestable(counted[circuit.rule.rows]) for circuit in self._circuits]
        return stack([~met, met]) & ~any_of(stack(untestable))

    def _counted(self, name: Rows) -> Counted:
        people, groups = self._statement.people, self._statement.groups
        counts, selected = self._counts[:, list(self._selected).index(name)], self._selected[name]
        return Counted(
            members=counts[:, :groups],
            accepted=counts[:, groups:-1],
            missing=number(self._party, int(selected[people:].sum()), self._width),
            people=number(self._party, int(selected[:people].sum()), self._width),
            people_accepted=counts[:, -1],
        )
