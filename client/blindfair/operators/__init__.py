"""The SDK for the two parties' operators. Each talks only to its own daemon."""

from blindfair.operators.common import Operator
from blindfair.operators.modeler import Modeler
from blindfair.operators.regulator import Regulator

__all__ = ["Modeler", "Operator", "Regulator"]
