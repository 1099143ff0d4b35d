"""The circuit that counts each group's members and acceptances, and judges them.

Of N rows, k are missing at the modeler. A group with n members and a acceptances is eligible if
n + k reaches the policy's minimum, and its true rate lies between a/(n + k) and (a + k)/(n + k).
A grouping is conclusive if at least two groups are eligible and they have enough acceptances.
It is violated if one eligible group's lowest rate is below p times another's highest.
"""

import math
from fractions import Fraction

from blindfair_services.engine.arithmetic import (
    add,
    add_up,
    any_of,
    less,
    multiply,
    negate_if,
    number,
    resize,
    select,
    subtract,
    times,
    total,
)
from blindfair_services.engine.wires import Backend, Wires, concatenate, stack
from blindfair_services.protocols.certification.statement import Statement
from blindfair_services.protocols.membership import membership, spans


class Tally:
    def __init__(self, party: Backend, statement: Statement) -> None:
        self._statement = statement
        policy = statement.policy
        self._width = max(statement.rows, policy.min_group, policy.min_accepted).bit_length()
        self._counts = party.zeros(self._width, 2, statement.groups)  # members, acceptances
        self._clause = _Clause(party, statement) if statement.has_clause else None

    def add(self, scores: Wires, answers: Wires) -> None:
        members = membership(answers, self._statement.groupings).swapaxes(0, 1)
        accepted = members & ~scores[-1, :, None]
        counts = total([stack([members, accepted], 1)], self._width)
        self._counts = add(self._counts, counts)
        if self._clause:
            self._clause.add(scores, members)

    def add_missing(self, scores: Wires) -> None:
        if self._clause:
            self._clause.add_missing(scores)

    def verdict(self) -> Wires:
        """Two wires, "fail" and "pass". If neither is set, the verdict is inconclusive."""
        failures, doubts = [], []
        for groups in spans(self._statement.groupings):
            conclusive, violated = _judge(self._counts[:, :, groups], self._statement)
            failures.append(conclusive & violated)
            doubts.append(~conclusive)
        if self._clause:
            failures.append(self._clause.violated(self._counts[:, 0]))
        failed = any_of(stack(failures))
        return stack([failed, ~any_of(stack([failed, *doubts]))])


def _judge(counts: Wires, statement: Statement) -> tuple[Wires, Wires]:
    """Whether one grouping is conclusive, and whether it is violated."""
    party, width, policy = counts.party, len(counts), statement.policy
    at_most = add(counts, number(party, statement.missing, width, axes=2))
    eligible = ~less(at_most[:, 0], number(party, policy.min_group, width, axes=1))
    accepted = counts[:, 1] & eligible
    several = any_of(total([eligible], len(eligible).bit_length())[1:])
    enough = ~less(add_up(accepted, width), number(party, policy.min_accepted, width))

    # A group that is not eligible gets the lowest rate 1 and the highest rate 0, which pass.
    one = number(party, 1, width, axes=1)
    wide = width + policy.ratio.denominator.bit_length()
    size = resize(select(eligible, at_most[:, 0], one), wide)
    lowest = times(select(eligible, accepted, one), policy.ratio.denominator, wide)
    highest = times(at_most[:, 1] & eligible, policy.ratio.numerator, wide)
    return several & enough, _any_below(stack([lowest, size], 1), stack([highest, size], 1), width)


def _any_below(lows: Wires, highs: Wires, width: int) -> Wires:
    """Whether lows[g] < highs[h] for some g ≠ h. Fractions have shape (bits, 2, groups).

    A knockout: two sets of groups test each other's extremes, then merge. Any two groups are in
    opposite sets exactly once, so the cost is linear in the groups.
    """
    found = []
    while half := lows.shape[2] // 2:
        left, right, rest = (
            (..., slice(half)),
            (..., slice(half, 2 * half)),
            (..., slice(2 * half, None)),
        )
        x = stack([lows[left], lows[right], lows[left], highs[right]], 2)
        y = stack([highs[right], highs[left], lows[right], highs[left]], 2)
        numerators, denominators = stack([x[:, 0], y[:, 0]], 1), stack([y[:, 1], x[:, 1]], 1)
        crossed = multiply(numerators, denominators[:width], len(x) + width)
        below = less(crossed[:, 0], crossed[:, 1])
        found += [below[0], below[1]]
        lows = concatenate([select(below[2], lows[left], lows[right]), lows[rest]], 2)
        highs = concatenate([select(below[3], highs[left], highs[right]), highs[rest]], 2)
    return any_of(concatenate(found))


class _Clause:
    """The covariance of each group's indicator with the logit is at most c in magnitude.

    With S the sum of a group's scores, T that of all N rows and M that of the missing rows'
    magnitudes, this holds wherever those rows belong if |N·S − n·T| + N·M + k·|T| ≤ c·N²/scale.
    """

    def __init__(self, party: Backend, statement: Statement) -> None:
        self._statement = statement
        self._width = statement.encoding.score_bits + statement.rows.bit_length()
        self._sums = party.zeros(self._width, statement.groups)
        self._total = self._magnitudes = party.zeros(self._width)

    def add(self, scores: Wires, members: Wires) -> None:
        terms = scores[:, :, None] & members
        self._sums = add(self._sums, add_up(terms, self._width, signed=True))
        self._total = add(self._total, add_up(scores, self._width, signed=True))

    def add_missing(self, scores: Wires) -> None:
        self._total = add(self._total, add_up(scores, self._width, signed=True))
        self._magnitudes = add(self._magnitudes, add_up(_magnitude(scores), self._width))

    def violated(self, members: Wires) -> Wires:
        statement = self._statement
        rows, width = statement.rows, self._width + statement.rows.bit_length() + 2
        counts = resize(members, len(members) + 1)
        gaps = subtract(
            times(resize(self._sums, width, signed=True), rows, width),
            multiply(counts, self._total[:, None], width, signed=True),
        )
        slack = add(
            times(self._magnitudes, rows, width),
            times(_magnitude(self._total), statement.missing, width),
        )
        limit = (
            Fraction(statement.policy.covariance or 0) * rows**2 / Fraction(statement.scale or 1)
        )
        bound = number(members.party, min(math.floor(limit), (1 << width) - 1), width, axes=1)
        return any_of(less(bound, add(_magnitude(gaps), slack[:, None])))


def _magnitude(x: Wires) -> Wires:
    return negate_if(x[-1], x)
