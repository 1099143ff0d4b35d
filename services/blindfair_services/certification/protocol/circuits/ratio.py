"""`RatioRule.meets`, as a circuit.

With a of a group's n members accepted, k rows missing and the margin j, the group is compared if
n + k + j reaches the rule's minimum. Its rate then counts as anything from (a − j)/(n + k) to
(a + k + j)/(n + k), within 0 and 1. The rule is violated if one compared group's lowest rate is
below p times another's highest.

For a rule on labels, the group's members with a blank label count towards its being compared. The
refused among them join it for its lowest rate, and the accepted for its highest.
"""

from collections.abc import Sequence

from blindfair.rules import RatioRule
from blindfair.rules.rule import fraction_of
from blindfair_services.certification.protocol.circuits.base import (
    LabelCoverage,
    RuleCircuit,
    RuleCounts,
    RuleVerdict,
)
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


class RatioCircuit(RuleCircuit[RatioRule]):
    def untestable(self, counted: RuleCounts) -> Wires:
        few_people = less(counted.people, counted.number(2 * self.rule.min_group))
        few = few_people | less(counted.people_accepted, counted.number(self.rule.min_accepted))
        return few | self._few_refused(counted.coverage) if counted.coverage else few

    def judge(self, counted: RuleCounts, margin: Wires) -> RuleVerdict:
        members, accepted, coverage = counted.members, counted.accepted, counted.coverage
        missing, j = counted.missing[:, None], margin
        min_group = counted.number(self.rule.min_group, axes=1)
        size = most_people = add(members, missing)
        if coverage:
            most_people = add(size, add(coverage.unlabelled_accepted, coverage.unlabelled_refused))
        compared = ~less(add(most_people, j), min_group, signed=True)

        if self.statement.exact:  # without noise, no count need move by at most 1
            large = ~less(size, min_group) if coverage else compared
            counting = accepted & large
        else:
            large, counting = ~less(subtract(members, j), min_group, signed=True), accepted
        large = self.by_grouping(large)
        two_large = any_of(total([large], len(large).bit_length())[1:])
        acceptances = subtract(add_up(self.by_grouping(counting), len(j)), j)
        enough = ~less(acceptances, counted.number(self.rule.min_accepted, axes=1), signed=True)

        one = counted.number(1, axes=1)
        if coverage:
            better, worse = coverage.unlabelled_accepted, coverage.unlabelled_refused
            ends = stack([subtract(accepted, j), add(add(accepted, missing), add(better, j))], 1)
            sizes = stack([add(size, worse), add(size, better)], 1)
            sizes = select(any_of(sizes), sizes, one[:, None])
            # Groups that are not compared get rates from 1 to 0, which always pass.
            least, most = _clamp(ends, sizes).swapaxes(0, 1)
            low, high = select(compared, least, one), most & compared
            low_size, high_size = select(compared, sizes, one[:, None]).swapaxes(0, 1)
            enough = enough & ~self._few_refused(coverage)
        else:
            # Other groups get rates over 1: from 0 to 1 if empty, or else from 1 to 0.
            has_rate = compared & any_of(size)
            ends = stack([subtract(accepted, j), add(add(accepted, missing), j)], 1)
            least, most = _clamp(ends, size[:, None]).swapaxes(0, 1)
            low = select(has_rate, least, one & ~compared)
            high = select(has_rate, most, one & compared)
            low_size = high_size = select(has_rate, size, one)
        violated = self._any_too_low(low[:-1], low_size[:-1], high[:-1], high_size[:-1])
        return RuleVerdict(supported=two_large & enough, violated=violated)

    def _few_refused(self, coverage: LabelCoverage) -> Wires:
        """Labels on accepted people alone give every group a rate of 100%, whatever the truth."""
        least = fraction_of(self.statement.policy.min_refused)
        wide = len(coverage.labelled) + least.denominator.bit_length()
        return less(
            times(coverage.labelled_refused, least.denominator, wide),
            times(coverage.labelled, least.numerator, wide),
        )

    def _any_too_low(self, low: Wires, low_size: Wires, high: Wires, high_size: Wires) -> Wires:
        """Whether one group's low rate is below p times another's high one. All are unsigned."""
        ratio, width = self.rule.ratio, len(low_size)
        wide = width + ratio.denominator.bit_length()
        lows = stack([times(low, ratio.denominator, wide), resize(low_size, wide)], 1)
        highs = stack([times(high, ratio.numerator, wide), resize(high_size, wide)], 1)
        return any_of(self.by_grouping(_knockout(lows, highs, width, self.spans)))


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
