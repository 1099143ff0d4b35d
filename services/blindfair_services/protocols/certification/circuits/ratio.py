"""`RatioRule.meets`, as a circuit.

With a of a group's n members accepted, k rows missing and the margin j, the group is compared if
n + k + j reaches the rule's minimum. Its rate then counts as anything from (a − j)/(n + k) to
(a + k + j)/(n + k), within 0 and 1. The rule is violated if one compared group's lowest rate is
below p times another's highest.
"""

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
from blindfair_services.engine.wires import Wires, concatenate, stack
from blindfair_services.protocols.certification.circuits.base import Counted, Finding, RuleCircuit


class RatioCircuit(RuleCircuit[RatioRule]):
    def untestable(self, counted: Counted) -> Wires:
        few_people = less(counted.people, counted.number(2 * self.rule.min_group))
        return few_people | less(counted.people_accepted, counted.number(self.rule.min_accepted))

    def judge(self, counted: Counted, groups: slice, margin: Wires) -> Finding:
        members, accepted = counted.members[:, groups], counted.accepted[:, groups]
        missing, j = counted.missing[:, None], margin[:, None]
        min_group = counted.number(self.rule.min_group, axes=1)
        size = add(members, missing)
        compared = ~less(add(size, j), min_group, signed=True)

        if self.statement.exact:  # without noise, no count need move by at most 1
            large, counting = compared, accepted & compared
        else:
            large, counting = ~less(subtract(members, j), min_group, signed=True), accepted
        two_large = any_of(total([large], len(large).bit_length())[1:])
        acceptances = subtract(add_up(counting, len(margin)), margin)
        enough = ~less(acceptances, counted.number(self.rule.min_accepted), signed=True)

        # Other groups get rates over 1: from 0 to 1 if empty, or from 1 to 0, which always passes.
        has_rate, one = compared & any_of(size), counted.number(1, axes=1)
        low = select(has_rate, _clamp(subtract(accepted, j), size), one & ~compared)
        high = select(has_rate, _clamp(add(add(accepted, missing), j), size), one & compared)
        violated = self._any_too_low(low[:-1], high[:-1], select(has_rate, size, one)[:-1])
        return Finding(supported=two_large & enough, violated=violated)

    def _any_too_low(self, low: Wires, high: Wires, size: Wires) -> Wires:
        """Whether low/size of one group is below p·high/size of another, for unsigned numbers."""
        ratio = self.rule.ratio
        wide = len(size) + ratio.denominator.bit_length()
        lows = stack([times(low, ratio.denominator, wide), resize(size, wide)], 1)
        highs = stack([times(high, ratio.numerator, wide), resize(size, wide)], 1)
        return _any_below(lows, highs, len(size))


def _clamp(x: Wires, top: Wires) -> Wires:
    """A signed x, kept between 0 and `top`."""
    positive = x & ~x[-1]
    return select(less(top, positive), top, positive)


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
