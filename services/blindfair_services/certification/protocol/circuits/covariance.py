"""The covariance of each group's indicator with the logit is at most c in magnitude.

Of N rows, k are missing. With n a group's size, S the sum of its scores, T that of all rows and M
that of the missing rows' magnitudes, the rule holds wherever those rows belong if
|N·S − n·T| + N·M + k·|T| ≤ c·N²/scale.
"""

import math
from fractions import Fraction

from blindfair.rules import CovarianceRule
from blindfair_services.certification.protocol.circuits.base import (
    Chunk,
    RuleCircuit,
    RuleCounts,
    RuleVerdict,
)
from blindfair_services.certification.protocol.statement import Statement
from blindfair_services.engine.arithmetic import (
    add,
    add_up,
    any_of,
    less,
    multiply,
    negate_if,
    number,
    resize,
    subtract,
    times,
)
from blindfair_services.engine.wires import Backend, Wires


class CovarianceCircuit(RuleCircuit[CovarianceRule]):
    def __init__(self, party: Backend, statement: Statement, rule: CovarianceRule) -> None:
        super().__init__(party, statement, rule)
        self._width = statement.score_bits + statement.rows.bit_length()
        self._sums = party.zeros(self._width, statement.groups)
        self._total = self._magnitudes = party.zeros(self._width)

    def add(self, chunk: Chunk) -> None:
        scores = chunk.scores
        self._total = add(self._total, add_up(scores, self._width, signed=True))
        if chunk.members is None:
            self._magnitudes = add(self._magnitudes, add_up(_magnitude(scores), self._width))
        else:
            terms = scores[:, :, None] & chunk.members
            self._sums = add(self._sums, add_up(terms, self._width, signed=True))

    def judge(self, counted: RuleCounts, margin: Wires) -> RuleVerdict:
        statement = self.statement
        rows, width = statement.rows, self._width + statement.rows.bit_length() + 2
        gaps = subtract(
            times(resize(self._sums, width, signed=True), rows, width),
            multiply(counted.members, self._total[:, None], width, signed=True),
        )
        slack = add(
            times(self._magnitudes, rows, width),
            times(_magnitude(self._total), statement.missing, width),
        )
        limit = Fraction(self.rule.bound) * rows**2 / Fraction(statement.scale or 1)
        bound = number(self.party, min(math.floor(limit), (1 << width) - 1), width, axes=1)
        violated = any_of(self.by_grouping(less(bound, add(_magnitude(gaps), slack[:, None]))))
        return RuleVerdict(supported=~self.party.zeros(*violated.shape), violated=violated)


def _magnitude(x: Wires) -> Wires:
    return negate_if(x[-1], x)
