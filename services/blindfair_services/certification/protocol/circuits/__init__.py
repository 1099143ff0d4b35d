"""A circuit for each class of rule in `blindfair.rules`."""

from collections.abc import Callable
from typing import Any

from blindfair.rules import CovarianceRule, DisclosureRule, RatioRule, Rule
from blindfair_services.certification.protocol.circuits.base import Chunk, Circuit, RuleVerdict
from blindfair_services.certification.protocol.circuits.covariance import CovarianceCircuit
from blindfair_services.certification.protocol.circuits.disclosure import DisclosureCircuit
from blindfair_services.certification.protocol.circuits.ratio import RatioCircuit
from blindfair_services.certification.protocol.statement import Statement
from blindfair_services.engine.wires import Backend

__all__ = ["Chunk", "Circuit", "RuleVerdict", "circuit_for"]

_CIRCUITS: dict[type[Rule], Callable[[Backend, Statement, Any], Circuit]] = {
    RatioRule: RatioCircuit,
    DisclosureRule: DisclosureCircuit,
    CovarianceRule: CovarianceCircuit,
}


def circuit_for(party: Backend, statement: Statement, rule: Rule) -> Circuit:
    return _CIRCUITS[type(rule)](party, statement, rule)
