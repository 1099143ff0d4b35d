"""`DisclosureRule.meets`, as a circuit."""

from blindfair.rules import DisclosureRule
from blindfair_services.certification.protocol.circuits.base import (
    RuleCircuit,
    RuleCounts,
    RuleVerdict,
)
from blindfair_services.engine.arithmetic import add_up, less, subtract
from blindfair_services.engine.wires import Wires


class DisclosureCircuit(RuleCircuit[DisclosureRule]):
    def judge(self, counted: RuleCounts, margin: Wires) -> RuleVerdict:
        disclosed = add_up(self.by_grouping(counted.members), len(margin))
        needed = counted.number(self.rule.needed(self.statement.rows), axes=1)
        too_few = less(subtract(disclosed, margin), needed, signed=True)
        return RuleVerdict(supported=~too_few, violated=self.party.zeros(*too_few.shape))
