"""A challenge: does the committed model make the decision that the modeler states, on one row?

Source: the decision verification of Kilbertus et al., "Blind Justice" (2018), against a party that
deviates at will. It serves the families whose receipts can carry no proof.

Both know the person's features. The modeler brings the opening of its commitments, and states the
decision that it computed in the clear. The family's protocol puts the score on wires, and one
private equality test covers its evidence and the label of the score's sign.

The regulator learns the stated decision, and that it is true. The modeler returns no label, so a
regulator that garbles another circuit gets one guess, and the modeler sees if that fails.
"""

from collections.abc import Mapping

import numpy as np

from blindfair.crypto.commitment import Opening
from blindfair.errors import CheckFailedError
from blindfair.families.public import Committed
from blindfair_services import families
from blindfair_services.engine import equality
from blindfair_services.engine.channel import Run
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import Wires
from blindfair_services.families.scores import ScoreProver, ScoreVerifier

_ONE_ROW = slice(0, 1)


def modeler(run: Run, model: Committed, opening: Opening, favourable: bool) -> None:
    run.channel.send("decision", bytes([favourable]))
    scores = families.modeler_scores(Evaluator(run), model, opening)
    held = _sign(scores).labels.tobytes()
    evidence = scores.evidence()
    equality.prove(run, "decision", evidence + held)


def regulator(run: Run, model: Committed, features: Mapping[str, str]) -> bool:
    """Whether the decision is favourable."""
    stated = run.channel.receive("decision", 1)
    if stated not in (b"\0", b"\1"):
        raise CheckFailedError("message")
    favourable, garbler = stated == b"\1", Garbler(run)
    inputs = np.array([model.architecture.read_row(features)], np.uint16)
    scores = families.regulator_scores(garbler, model, inputs)
    expected = (_sign(scores) ^ garbler.constant(not favourable)).labels.tobytes()
    evidence = scores.evidence()
    equality.verify(run, "decision", evidence + expected)
    return favourable


def _sign(scores: ScoreProver | ScoreVerifier) -> Wires:
    scores.begin(_ONE_ROW)
    return scores.take(_ONE_ROW)[-1]
