"""Both sides of a family's secure score, with the scores and the evidence laid open."""

from benchmarks.pair import run_pair
from blindfair_services import families
from blindfair_services.engine.arithmetic import from_bits
from blindfair_services.engine.garbling import Evaluator, Garbler
from blindfair_services.engine.wires import concatenate


def secure_scores(model, opening, inputs, *, prover=families.modeler_scores, step=None):
    """The scores, and the names of the checks whose evidence differs."""

    def stream(source):
        size, taken = step or source.chunk_rows, []
        for start in range(0, len(inputs), size):
            rows = slice(start, min(start + size, len(inputs)))
            source.begin(rows)
            taken.append(source.take(rows))
        return concatenate(taken, 1).colours, source.checks()

    (mine, proved), (theirs, expected) = run_pair(
        lambda run: stream(prover(Evaluator(run), model, opening)),
        lambda run: stream(families.regulator_scores(Garbler(run), model, inputs)),
    )
    failed = {name for name, a, b in zip(proved._fields, proved, expected, strict=True) if a != b}
    return from_bits(mine ^ theirs, signed=True), failed


def cheating(change):
    """A prover that `change` alters once it is set up."""

    def prover(evaluator, model, opening):
        change(honest := families.modeler_scores(evaluator, model, opening))
        return honest

    return prover
