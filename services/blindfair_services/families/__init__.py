"""Each family's secure score: from committed secrets and the regulator's rows to scores on wires.

    link.py      the secrets on the wires are the committed ones
    scores.py    shares of the scores go onto wires, and are checked
    linear.py    the shares for a linear model or a scorecard
    trees.py     the shares for a tree ensemble, with routing.py and turns.py

The modeler evaluates and the regulator garbles. Neither learns anything.
"""

from blindfair.crypto.commitment import Opening
from blindfair.families.base import Inputs
from blindfair.families.public import Committed
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.families import linear, trees
from blindfair_services.families.scores import ScoreProver, ScoreVerifier


def modeler_scores(evaluator: Evaluator, model: Committed, opening: Opening) -> ScoreProver:
    if model.trees:
        return trees.TreeProver(evaluator, model, opening)
    return linear.LinearProver(evaluator, model, opening)


def regulator_scores(garbler: Garbler, model: Committed, inputs: Inputs) -> ScoreVerifier:
    """`inputs` come from `model.read`."""
    if model.trees:
        return trees.TreeVerifier(garbler, model, inputs)
    return linear.LinearVerifier(garbler, model, inputs)


def chunk_rows(model: Committed) -> int:
    """The most rows that either side takes at once."""
    return trees.chunk_rows(model.trees) if model.trees else linear.chunk_rows(model.encoding)
