"""The count of applications in each class and cell, on wires. There is one way for each garbler.

Both start alike: a circuit turns a person's answer bits into one wire a cell, and whatever the
bits, exactly one wire of each table is set. Multiplying cells by classes would then take two gates
for each pair of them. Keyed products (`engine/products.py`) take up to three bytes.

When the modeler garbles, its classes are the matrix of one product with the cells' wires.

When the regulator garbles, the modeler must not choose a matrix. So:

1. Each slot enters as an index, by transfer. The circuit decodes it: at most one class is set.
2. A product with 1 gives shares s + t of each cell's wire; t is the modeler's.
3. A product of the classes' wires with s, plus the modeler's own sum of t, gives shares of counts.
4. Steps 2 and 3 also run on each person's *tag*: ρ of their cell, for the regulator's secret 64-bit
   ρ. Once the counts are on wires, each class must have Σ ρ·count = Σ tag. The shares of the
   difference go into the equality test. A wrong count of w bits passes with a chance of 2^(w − 65).

Neither party learns anything here. Counts are modulo 2^w.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.terms import Grouping
from blindfair_services.audit.protocol.layout import CountLayout
from blindfair_services.engine.arithmetic import from_shares, to_bits
from blindfair_services.engine.blocks import random_words
from blindfair_services.engine.circuits import answers
from blindfair_services.engine.circuits.membership import membership, one_hot
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.products import product
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.trees import xor_all
from blindfair_services.engine.wires import Bits, Wires, concatenate

TAG_BITS = 64
_WIRES_PER_CHUNK = 1 << 16
_CHUNKS_AHEAD = 16  # of the evaluator's transfers, so that the garbler never waits for them

Indexes = NDArray[np.uint16]  # (slots, people)
Progress = Callable[[float], None]
Watch = Callable[[Wires], None]  # is shown each chunk's index wires: (bits, slots, people)
T = TypeVar("T")


@dataclass(frozen=True, repr=False)
class Counted:
    counts: Wires  # (width, classes, cells)
    evidence: bytes = b""  # equal at both parties if the evaluator fed in what it should


def modeler_garbles(
    party: Party,
    layout: CountLayout,
    answer_share: Bits,
    indexes: Indexes | None,
    width: int,
    progress: Progress,
) -> Counted:
    """Both sides. Only the modeler has `indexes`."""
    share = np.zeros((layout.cells, layout.shape.classes), np.uint64)

    def transfer(rows: slice) -> Wires:
        return party.shared_input(answer_share[rows].T)

    for rows, bits in _chunks(party, layout, len(answer_share), transfer, progress):
        classes = layout.shape.classes if indexes is None else per_class(indexes[:, rows], layout)
        share += product(party, _cells(bits, layout)[None], classes, width)
    return Counted(from_shares(party, share.T, width))


def modeler_evaluates(
    evaluator: Evaluator,
    layout: CountLayout,
    shares: ModelerShares,
    indexes: Indexes,
    width: int,
    progress: Progress,
    watch: Watch,
) -> Counted:
    people = answers.ShareProver(evaluator, shares)
    counts = np.zeros((layout.shape.classes, layout.cells), np.uint64)
    tags = np.zeros((layout.shape.classes, 1), np.uint64)

    def transfer(rows: slice) -> Wires:
        people.begin(rows)
        return evaluator.evaluator_input(to_bits(indexes[:, rows], layout.shape.index_bits))

    for rows, index in _chunks(evaluator, layout, len(shares.bits), transfer, progress):
        bits = people.take(rows)
        watch(index)
        cells, classes = _cells(bits, layout).swapaxes(0, 1), decode(index, layout)
        own = per_class(indexes[:, rows], layout).T
        t = product(evaluator, cells.reshape(1, *cells.shape, 1), 1, width)[..., 0]
        counts += product(evaluator, classes, layout.cells, width) + own @ t
        t = product(evaluator, cells[None], 1, TAG_BITS)
        tags += product(evaluator, classes, 1, TAG_BITS) + own @ t
    wires = from_shares(evaluator, counts, width)
    gap = product(evaluator, wires, 1, TAG_BITS) - tags
    return Counted(wires, evidence(people.digest(), gap))


def regulator_garbles(
    garbler: Garbler,
    layout: CountLayout,
    shares: RegulatorShares,
    width: int,
    progress: Progress,
    watch: Watch,
) -> Counted:
    people, slots = answers.ShareVerifier(garbler, shares), layout.plan.max_applications
    counts = np.zeros((layout.shape.classes, layout.cells), np.uint64)
    tags = np.zeros((layout.shape.classes, 1), np.uint64)
    one, rho = np.ones((1, 1), np.uint64), random_words(layout.cells)[:, None]

    def transfer(rows: slice) -> tuple[Wires, Wires]:
        bits = people.take(rows)
        shape = (layout.shape.index_bits, slots, bits.shape[1])
        return bits, garbler.evaluator_input(np.zeros(shape, np.uint8))

    for _, (bits, index) in _chunks(garbler, layout, len(shares.bits), transfer, progress):
        watch(index)
        cells, classes = _cells(bits, layout).swapaxes(0, 1), decode(index, layout)
        s = product(garbler, cells.reshape(1, *cells.shape, 1), one, width)[..., 0]
        counts += product(garbler, classes, np.tile(s, (slots, 1)), width)
        s = product(garbler, cells[None], rho, TAG_BITS)
        tags += product(garbler, classes, np.tile(s, (slots, 1)), TAG_BITS)
    wires = from_shares(garbler, counts, width)
    gap = product(garbler, wires, rho, TAG_BITS) - tags
    return Counted(wires, evidence(people.digest(), -gap))


def evidence(share_digest: bytes, tag_gap: Shares) -> bytes:
    return share_digest + tag_gap.astype("<u8").tobytes()


def decode(index: Wires, layout: CountLayout) -> Wires:
    """(bits, slots, people) give a wire for each class and slot: (1, classes, slots · people)."""
    classes = one_hot(index.reshape(len(index), -1))[1 : 1 + layout.shape.classes]
    return classes[None]


def per_class(indexes: Indexes, layout: CountLayout) -> NDArray[Any]:
    """How many of each person's slots hold each class: (people, classes)."""
    held = indexes[:, :, None] == np.arange(1, 1 + layout.shape.classes)
    counts: NDArray[Any] = held.sum(axis=0, dtype=np.uint64)
    return counts


def _cells(bits: Wires, layout: CountLayout) -> Wires:
    """(answer bits, people) give (cells, people), table by table."""
    return concatenate(
        [reduce(_cross, [_axis(bits, axis) for axis in table]) for table in layout.tables]
    )


def _axis(bits: Wires, grouping: Grouping) -> Wires:
    groups = membership(bits, [grouping])
    return concatenate([~_parity(groups), groups])


def _cross(a: Wires, b: Wires) -> Wires:
    """Each a[i] & b[j]. Exactly one of each is set, which gives the first row and column free."""
    inner = a[1:, None] & b[None, 1:]
    first_column = a[1:] ^ _parity(inner.swapaxes(0, 1))[0]
    rows = concatenate([first_column[:, None], inner], axis=1)
    return concatenate([b[None] ^ _parity(rows), rows]).reshape(len(a) * len(b), -1)


def _parity(wires: Wires) -> Wires:
    return Wires(wires.party, xor_all(wires.labels))[None]


def _chunks(
    party: Party,
    layout: CountLayout,
    people: int,
    transfer: Callable[[slice], T],
    progress: Progress,
) -> Iterator[tuple[slice, T]]:
    """Each chunk of people, with what `transfer` gave for it."""
    widest = max(layout.cells, layout.shape.classes * layout.plan.max_applications)
    step = max(256, _WIRES_PER_CHUNK // widest)
    ahead = _CHUNKS_AHEAD if isinstance(party, Evaluator) else 0
    unasked = deque(slice(start, min(start + step, people)) for start in range(0, people, step))
    asked: deque[tuple[slice, T]] = deque()
    while unasked or asked:
        while unasked and len(asked) <= ahead:
            rows = unasked.popleft()
            asked.append((rows, transfer(rows)))
        rows, transferred = asked.popleft()
        yield rows, transferred
        progress(rows.stop / people)
