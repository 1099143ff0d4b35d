"""An audit: noisy counts of applications by job category, decision and group, for both parties.

Source: dual execution (Mohassel and Franklin 2006; Huang, Katz and Evans 2012).

Inputs   Both: their shares of the answers, and random coins. Modeler: an index for each slot.
Output   To both: each count and each coarser sum of counts, plus its own noise, and the number of
         applications in each job category.

1. The regulator garbles the count (`counting.py`), and then the modeler does. Each execution adds
   up the coarser tables, and adds noise that is drawn from the XOR of both parties' coins, the
   same in both.
2. Each party sends the colours that decode the outputs that it garbled, the regulator first.
3. Each lists both executions' output labels for the value that it decoded: those that it evaluated,
   and those that it garbled. One private equality test compares the lists, the share check and the
   tag check. Nothing looks at the decoded value before that has passed.

A party that deviates decodes only the execution that the other garbled, whose noise it can neither
know nor bias. Beyond that it learns whether the test passed: one bit, at the risk of being caught.
A report's counts are those of the indexes that the modeler fed into the regulator's execution.

Before step 2 a stop gains nothing. From then on a party could drop counts that it dislikes, or hide
a wrong guess. So each is exposed from sending its colours until it has stored the checked counts.
The regulator then still owes the signed report, or it could ask again and keep the one it prefers.
"""

import hashlib
import itertools
import math
from collections.abc import Callable

import numpy as np

from blindfair.documents.terms import Privacy
from blindfair_services.audit.protocol import counting
from blindfair_services.audit.protocol.counting import Indexes, Watch
from blindfair_services.audit.protocol.layout import CountLayout, Counts, Tally
from blindfair_services.engine import equality
from blindfair_services.engine.arithmetic import add, add_up, from_bits, resize
from blindfair_services.engine.blocks import words
from blindfair_services.engine.channel import Run
from blindfair_services.engine.circuits import joint_noise
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.wires import Bits, Wires, concatenate

_DRAWS_PER_CHUNK = 1024


def modeler(
    run: Run,
    layout: CountLayout,
    privacy: Privacy,
    shares: ModelerShares,
    indexes: Indexes,
    watch: Watch = lambda index: None,
    before_decoding: Callable[[], None] = lambda: None,
) -> Tally:
    release = Release(layout, privacy, len(shares.bits))
    evaluator = Evaluator(run)
    first = counting.modeler_evaluates(
        evaluator, layout, shares, indexes, release.width, _half(run, 0), watch
    )
    evaluated = release.outputs(evaluator, first.counts)
    garbler = Garbler(run)
    second = counting.modeler_garbles(
        garbler, layout, shares.bits, indexes, release.width, _half(run, 1)
    )
    garbled = release.outputs(garbler, second.counts)

    before_decoding()
    value = decode(run, evaluated)
    send_decoding(run, garbled)
    equality.prove(run, "equality", compared(evaluated, labels_for(garbled, value), first.evidence))
    return release.tally(value)


def regulator(
    run: Run,
    layout: CountLayout,
    privacy: Privacy,
    shares: RegulatorShares,
    watch: Watch = lambda index: None,
    before_decoding: Callable[[], None] = lambda: None,
) -> Tally:
    release = Release(layout, privacy, len(shares.bits))
    garbler = Garbler(run)
    first = counting.regulator_garbles(garbler, layout, shares, release.width, _half(run, 0), watch)
    garbled = release.outputs(garbler, first.counts)
    evaluator = Evaluator(run)
    second = counting.modeler_garbles(
        evaluator, layout, shares.bits, None, release.width, _half(run, 1)
    )
    evaluated = release.outputs(evaluator, second.counts)

    before_decoding()
    send_decoding(run, garbled)
    value = decode(run, evaluated)
    equality.verify(
        run, "equality", compared(labels_for(garbled, value), evaluated, first.evidence)
    )
    return release.tally(value)


class Release:
    """The end of the circuit, from the counts to the outputs, and one party's coins for it."""

    def __init__(self, layout: CountLayout, privacy: Privacy, people: int) -> None:
        self.layout = layout
        self.noise = None
        largest = people * layout.plan.max_applications
        if layout.variance:
            self.noise = joint_noise.gaussian(layout.variance, privacy.draw_distance)
            self.coins = self.noise.coins(math.prod(layout.released_shape))
            largest += 1 << self.noise.width - 1
        # Noise is added in the counts' own ring. In a wider one, an evaluator could shift a count
        # to where it wraps round, and one person would then move it by more than any noise.
        self.width = largest.bit_length() + 1

    def outputs(self, party: Party, counts: Wires) -> Wires:
        """The noisy counts, then each stratum's total, as numbers (width, outputs)."""
        layout, width = self.layout, self.width
        strata = _sums(counts.reshape(width, layout.shape.jobs, -1, layout.cells), layout.pooling)
        first_table = strata[:, :, :, : layout.first_cells].reshape(width, len(layout.strata), -1)
        totals = add_up(first_table.swapaxes(1, 2), width)  # each person is in one cell of it
        by_cell = _sums(strata.swapaxes(1, 3), layout.cell_sums).swapaxes(1, 3)
        counts = _sums(by_cell, layout.stratum_sums).reshape(width, -1)
        if self.noise:
            draws = [
                self.noise.draw(self.random(party, slice(start, start + _DRAWS_PER_CHUNK)))
                for start in range(0, counts.shape[1], _DRAWS_PER_CHUNK)
            ]
            counts = add(counts, resize(concatenate(draws, axis=1), width, signed=True))
        return concatenate([counts, totals], axis=1)

    def random(self, party: Party, draws: slice) -> Wires:
        return party.shared_input(self.coins[:, draws])

    def tally(self, value: Bits) -> Tally:
        counts, totals = np.split(from_bits(value, signed=True), [-len(self.layout.strata)])
        return Tally(counts.reshape(self.layout.released_shape), totals)


def _sums(numbers: Wires, matrix: Counts) -> Wires:
    """A matrix of 0 and 1 times the numbers along the second axis, in their own ring."""
    sums = []
    for size, rows in itertools.groupby(map(np.flatnonzero, matrix), len):
        terms = numbers[:, np.stack(list(rows), axis=1)]
        sums.append(terms[:, 0] if size == 1 else add_up(terms, len(numbers)))
    return concatenate(sums, axis=1)


def send_decoding(run: Run, garbled: Wires) -> None:
    run.progress(1)  # which raises if the job has stopped already
    run.expose()
    run.channel.send("decoding", np.packbits(garbled.colours))


def decode(run: Run, evaluated: Wires) -> Bits:
    """The value of the outputs that we evaluated. The other party may have chosen it."""
    colours = evaluated.colours
    theirs = run.channel.receive_array("decoding", ((colours.size + 7) // 8,), np.uint8)
    return colours ^ np.unpackbits(theirs, count=colours.size).reshape(colours.shape)


def labels_for(garbled: Wires, value: Bits) -> Wires:
    return garbled ^ garbled.party.constant(value)


def compared(regulators: Wires, modelers: Wires, evidence: bytes) -> bytes:
    """Of the output labels of the regulator's execution and of the modeler's."""
    labels = [words(wires.labels).tobytes() for wires in (regulators, modelers)]
    return hashlib.sha256(b"".join([*labels, evidence])).digest()


def _half(run: Run, execution: int) -> Callable[[float], None]:
    return lambda fraction: run.progress((execution + fraction) / 2)
