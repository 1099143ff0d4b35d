"""`RatioRule.meets`, as a circuit.

With a of a group's n members accepted, k rows missing and the margin j, the group is compared if
n + k + j reaches the rule's minimum. Its rate then counts as anything from (a − j)/(n + k) to
(a + k + j)/(n + k), within 0 and 1. The rule is violated if one compared group's lowest rate is
below p times another's highest.
"""

from collections.abc import Sequence

from blindfair.rules import RatioRule
from blindfair_services.engine.arithmetic import (
    add,
    add_up,
    any_of,
    less,
    multiply,
    resize,
    select,
    subtract,
    times,
    total,
)
from blindfair_services.engine.wires import Wires, stack
from blindfair_services.protocols.certification.circuits.base import Counted, Finding, RuleCircuit


class RatioCircuit(RuleCircuit[RatioRule]):
    def untestable(self, counted: Counted) -> Wires:
        few_people = less(counted.people, counted.number(2 * self.rule.min_group))
        return few_people | less(counted.people_accepted, counted.number(self.rule.min_accepted))

    def judge(self, counted: Counted, margin: Wires) -> Finding:
        members, accepted = counted.members, counted.accepted
        missing, j = counted.missing[:, None], margin
        min_group = counted.number(self.rule.min_group, axes=1)
        size = add(members, missing)
        compared = ~less(add(size, j), min_group, signed=True)

        if self.statement.exact:  # without noise, no count need move by at most 1
            large, counting = compared, accepted & compared
        else:
            large, counting = ~less(subtract(members, j), min_group, signed=True), accepted
        large = self.by_grouping(large)
        two_large = any_of(total([large], len(large).bit_length())[1:])
        acceptances = subtract(add_up(self.by_grouping(counting), len(j)), j)
        enough = ~less(acceptances, counted.number(self.rule.min_accepted, axes=1), signed=True)

        # Other groups get rates over 1: from 0 to 1 if empty, or from 1 to 0, which always passes.
        has_rate, one = compared & any_of(size), counted.number(1, axes=1)
        ends = stack([subtract(accepted, j), add(add(accepted, missing), j)], 1)
        least, most = _clamp(ends, size[:, None]).swapaxes(0, 1)
        low, high = select(has_rate, least, one & ~compared), select(has_rate, most, one & compared)
        violated = self._any_too_low(low[:-1], high[:-1], select(has_rate, size, one)[:-1])
        return Finding(supported=two_large & enough, violated=violated)

    def _any_too_low(self, low: Wires, high: Wires, size: Wires) -> Wires:
        """Whether low/size of one group is below p·high/size of another, for unsigned numbers."""
        ratio = self.rule.ratio
        wide = len(size) + ratio.denominator.bit_length()
        lows = stack([times(low, ratio.denominator, wide), resize(size, wide)], 1)
        highs = stack([times(high, ratio.numerator, wide), resize(size, wide)], 1)
        return any_of(self.by_grouping(_knockout(lows, highs, len(size), self.spans)))


def _clamp(x: Wires, top: Wires) -> Wires:
    """A signed x, kept between 0 and `top`."""
    positive = x & ~x[-1]
    return select(less(top, positive), top, positive)


def _knockout(lows: Wires, highs: Wires, width: int, spans: Sequence[slice]) -> Wires:
    """A wire for each group. One in a span is set if lows[g] < highs[h] for some g ≠ h in it.

    Two sets of groups test each other's extremes, then merge into the first one's place. Any two
    groups are in opposite sets exactly once, so the cost is linear in the groups. Fractions have
    shape (bits, 2, groups), and are overwritten.
    """
    found, gap = lows.party.zeros(lows.shape[2]), 1
    while firsts := [at for span in spans for at in range(span.start, span.stop - gap, 2 * gap)]:
        left, right = (..., firsts), (..., [at + gap for at in firsts])
        x = stack([lows[left], lows[right], lows[left], highs[right]], 2)
        y = stack([highs[right], highs[left], lows[right], highs[left]], 2)
        numerators, denominators = stack([x[:, 0], y[:, 0]], 1), stack([y[:, 1], x[:, 1]], 1)
        crossed = multiply(numerators, denominators[:width], len(x) + width)
        below = less(crossed[:, 0], crossed[:, 1])
        found.labels[right] = (below[0] | below[1]).labels
        lows.labels[left] = select(below[2], lows[left], lows[right]).labels
        highs.labels[left] = select(below[3], highs[left], highs[right]).labels
        gap *= 2
    return found
