"""Certification: does the committed model meet the policy on the regulator's table?

Source: the certification of Kilbertus et al., "Blind Justice" (2018), for the rules themselves and
against a party that deviates at will. docs/protocols/certification-protocol.md has the argument.

The modeler brings its model's source of scores and its shares of the answers. The regulator, who
garbles, brings its end of that source, its shares and its labels. The regulator learns the verdict,
and the modeler learns nothing.

    source.py    scores (from ../families), with evidence that they are the committed model's
    answers.py   answers, with evidence that they are the users' own
    counting.py  counts, with evidence that they are right
    margin.py    the noise
    tally.py     what is counted, and each rule's circuit that judges it
    release.py   one test of all evidence, and then the verdict
"""

from collections.abc import Callable

from blindfair.documents.certificate import Verdict
from blindfair_services.certification.protocol import counting, margin, release
from blindfair_services.certification.protocol.source import Scores
from blindfair_services.certification.protocol.statement import Statement
from blindfair_services.certification.protocol.tally import Labels, RuleTally, counts_shape
from blindfair_services.engine.channel import Run
from blindfair_services.engine.circuits import answers
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.wires import Wires

__all__ = ["Labels", "Scores", "Statement", "modeler", "regulator"]

_CHUNK_ROWS = 4096  # doubled in a tall table, where calls cost more than the lost overlap
_TALL_ROWS = 1 << 15
_CHUNK_WIRES = 1 << 18


def modeler(
    run: Run, shares: ModelerShares, statement: Statement, source: Callable[[Evaluator], Scores]
) -> None:
    if len(shares.bits) != statement.people:
        raise ValueError("the shares do not match the statement")
    evaluator = Evaluator(run)
    scores, answered = source(evaluator), answers.ShareProver(evaluator, shares)
    counter = counting.CountProver(evaluator, counts_shape(statement), statement.count_bits)
    tally = RuleTally(evaluator, statement, Labels.blank(statement.rows), counter)
    stream(run, statement, scores, answered, tally)
    evidence = [scores.evidence(), answered.digest()]
    verdict = _judge(evaluator, statement, tally, counter)
    release.modeler(evaluator, verdict, [*evidence, counter.evidence()])


def regulator(
    run: Run,
    shares: RegulatorShares,
    statement: Statement,
    source: Callable[[Garbler], Scores],
    labels: Labels,
) -> Verdict:
    """Rows come in the shares' order, and then the missing ones."""
    if len(shares.bits) != statement.people or len(labels.favourable) != statement.rows:
        raise ValueError("the shares or the labels do not match the statement")
    garbler = Garbler(run)
    scores, answered = source(garbler), answers.ShareVerifier(garbler, shares)
    counter = counting.CountVerifier(garbler, counts_shape(statement), statement.count_bits)
    tally = RuleTally(garbler, statement, labels, counter)
    stream(run, statement, scores, answered, tally)
    run.channel.flush()
    evidence = [scores.evidence(), answered.digest()]
    verdict = _judge(garbler, statement, tally, counter)
    return release.regulator(garbler, verdict, [*evidence, counter.evidence()])


def stream(
    run: Run,
    statement: Statement,
    scores: Scores,
    answered: answers.ShareProver | answers.ShareVerifier,
    tally: RuleTally,
) -> None:
    """Take every row through the tally."""
    chunks, begun = _chunks(statement, scores.chunk_rows), 0
    for done, rows in enumerate(chunks, 1):
        while begun < len(chunks) and chunks[begun].start < rows.start + scores.rows_ahead:
            scores.begin(chunks[begun])
            if chunks[begun].start < statement.people:
                answered.begin(chunks[begun])
            begun += 1
        if rows.start < statement.people:
            tally.add(rows, scores.take(rows), answered.take(rows))
        else:
            tally.add_missing(scores.take(rows))
        run.progress(done / len(chunks))


def _judge(
    party: Party, statement: Statement, tally: RuleTally, counter: counting.Counter
) -> Wires:
    coins = None if statement.exact else margin.toss(party)  # first, to save a round trip
    counts = counter.counts()
    drawn = party.zeros(1) if coins is None else margin.draw(coins)[:, 0]
    party.channel.flush()  # so that the modeler evaluates the draw meanwhile
    return tally.verdict(counts, drawn)


def _chunks(statement: Statement, most_rows: int) -> list[slice]:
    """The rows that both hold; then, for the covariance clause alone, the missing ones."""
    parts = [(0, statement.people)]
    wires_per_group = 2
    if statement.has_clause:
        parts.append((statement.people, statement.rows))
        wires_per_group += statement.score_bits
    usual = 2 * _CHUNK_ROWS if statement.people >= _TALL_ROWS else _CHUNK_ROWS
    step = min(usual, most_rows, _CHUNK_WIRES // (statement.groups * wires_per_group))
    return [
        slice(start, min(start + step, end))
        for first, end in parts
        for start in range(first, end, step)
    ]
