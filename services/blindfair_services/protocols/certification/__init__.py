"""Certification: does the committed model meet the policy on the regulator's table?

Source: the certification of Kilbertus et al., "Blind Justice" (2018), for the p%-rule itself and
against a modeler that deviates at will. The regulator garbles; docs/protocols.md has the bounds.

The modeler brings its weights with their commitments' opening, and its shares of the answers.
The regulator brings each row's levels and its shares. The regulator learns the three-valued
verdict, and the modeler learns nothing. Three checks tie the circuit's inputs to the truth:

    link      the weights are the committed ones     link.py
    product   the scores are X·θ                     scores.py
    share     the answers are the users' own         answers.py
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blindfair.crypto.commitment import Opening
from blindfair.documents.certificate import Verdict
from blindfair.errors import InputError
from blindfair_services.engine.arithmetic import to_bits
from blindfair_services.engine.channel import Run
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.wires import Wires
from blindfair_services.protocols.certification import answers, link, scores
from blindfair_services.protocols.certification.statement import Statement
from blindfair_services.protocols.certification.tally import Tally
from blindfair_services.protocols.shares import ModelerShares, RegulatorShares

__all__ = ["Statement", "modeler", "regulator"]

_CHUNK_ROWS = 4096  # doubled in a tall table, where calls cost more than the lost overlap
_TALL_ROWS = 1 << 15
_CHUNK_LEVELS = 1 << 21
_CHUNK_WIRES = 1 << 18
_ROWS_AHEAD = 16384  # enough traffic to fill a long link; under 10 MB of it is the modeler's


def modeler(run: Run, shares: ModelerShares, statement: Statement, opening: Opening) -> None:
    limit = 1 << statement.encoding.weight_bits - 1
    fits = all(-limit <= weight < limit for weight in opening.weights)
    if not fits or len(opening.weights) != len(statement.commitments):
        raise InputError("The weights do not fit the model's encoding. Save the model again.")
    if len(shares.bits) != statement.people:
        raise ValueError("the shares do not match the statement")
    evaluate(Evaluator(run), shares, statement, opening)


def evaluate(
    evaluator: Evaluator, shares: ModelerShares, statement: Statement, opening: Opening
) -> None:
    """The modeler's side once transfers are set up. It mirrors `regulator` line by line."""
    encoding, values = statement.encoding, np.array(opening.weights, np.int64)
    weights = evaluator.evaluator_input(to_bits(values, encoding.weight_bits))
    linked = link.Modeler(evaluator, weights, opening)
    scored = scores.Modeler(evaluator, weights, values, encoding)
    answered = answers.Modeler(evaluator, shares)

    verdict = circuit(evaluator, statement, scored, answered)

    scored.prove()
    linked.prove()
    answered.prove()
    evaluator.reveal_to_garbler(verdict)
    evaluator.channel.flush()


def regulator(
    run: Run, shares: RegulatorShares, statement: Statement, levels: NDArray[np.uint16]
) -> Verdict:
    """`levels` has the rows that both parties hold, in the shares' order, then the missing ones."""
    encoding = statement.encoding
    shape = (statement.rows, len(encoding.terms))
    if levels.shape != shape or len(shares.bits) != statement.people:
        raise ValueError("the levels or the shares do not match the statement")
    garbler = Garbler(run)
    weights = garbler.evaluator_input(np.zeros((encoding.weight_bits, len(encoding.terms))))
    linked = link.Regulator(garbler, weights, statement.commitments)
    scored = scores.Regulator(garbler, weights, levels, encoding)
    answered = answers.Regulator(garbler, shares)

    verdict = circuit(garbler, statement, scored, answered)

    scored.verify()
    linked.verify()
    answered.verify()
    failed, passed = garbler.reveal_to_garbler(verdict)
    return "fail" if failed else "pass" if passed else "inconclusive"


class _Source(Protocol):
    """Wires for one chunk of rows. Chunks are begun early, so that nobody waits for a reply."""

    def begin(self, rows: slice) -> None: ...
    def take(self, rows: slice) -> Wires: ...


def circuit(party: Party, statement: Statement, scored: _Source, answered: _Source) -> Wires:
    """Stream every row through the tally, and return the verdict's wires."""
    tally, chunks, begun = Tally(party, statement), _chunks(statement), 0
    for done, rows in enumerate(chunks, 1):
        while begun < len(chunks) and chunks[begun].start < rows.start + _ROWS_AHEAD:
            scored.begin(chunks[begun])
            if chunks[begun].start < statement.people:
                answered.begin(chunks[begun])
            begun += 1
        if rows.start < statement.people:
            tally.add(scored.take(rows), answered.take(rows))
        else:
            tally.add_missing(scored.take(rows))
        party.run.progress(done / len(chunks))
    return tally.verdict()


def _chunks(statement: Statement) -> list[slice]:
    """The rows that both hold; then, for the covariance clause alone, the missing ones."""
    encoding, clause = statement.encoding, statement.has_clause
    wires_per_row = statement.groups * (encoding.score_bits if clause else 2)
    rows = _CHUNK_ROWS << (statement.people >= _TALL_ROWS)
    step = min(rows, _CHUNK_LEVELS // len(encoding.terms), _CHUNK_WIRES // wires_per_row)
    parts = [(0, statement.people), *[(statement.people, statement.rows)] * clause]
    return [
        slice(start, min(start + step, end))
        for first, end in parts
        for start in range(first, end, step)
    ]
