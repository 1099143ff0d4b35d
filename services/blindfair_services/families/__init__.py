"""Each family's secure score: from committed secrets and the regulator's rows to scores on wires.

A family's subpackage gives shares of the scores, and scores.py and link.py check them.
The modeler evaluates and the regulator garbles. Neither learns anything.
"""

from collections.abc import Callable

from blindfair.crypto.commitment import Opening
from blindfair.families.base import Inputs
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.networks.architecture import NetworkArchitecture
from blindfair.families.public import Committed
from blindfair.families.trees.architecture import TreeArchitecture
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.families.linear.protocol import LinearProver, LinearVerifier
from blindfair_services.families.networks.protocol import NetworkProver, NetworkVerifier
from blindfair_services.families.scores import ScoreProver, ScoreVerifier
from blindfair_services.families.trees.protocol import TreeProver, TreeVerifier

PROTOCOLS: dict[type, tuple[Callable[..., ScoreProver], Callable[..., ScoreVerifier]]] = {
    LinearArchitecture: (LinearProver, LinearVerifier),
    TreeArchitecture: (TreeProver, TreeVerifier),
    NetworkArchitecture: (NetworkProver, NetworkVerifier),
}


def modeler_scores(evaluator: Evaluator, model: Committed, opening: Opening) -> ScoreProver:
    prover, _ = PROTOCOLS[type(model.architecture)]
    return prover(evaluator, model.architecture, opening)


def regulator_scores(garbler: Garbler, model: Committed, inputs: Inputs) -> ScoreVerifier:
    """`inputs` come from `model.architecture.read`."""
    _, verifier = PROTOCOLS[type(model.architecture)]
    return verifier(garbler, model.architecture, model.commitments, inputs)
