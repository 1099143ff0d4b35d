"""Each group's sum of the modeler's signs, bounded by construction and noised by both parties.

Source: keyed products (Gilboa 1999) on garbled wires; the noise is that of `noise`.

Inputs: each party's share of the answers; from the modeler, a sign ±1 for each person and column.
Public: the groupings, the numbers of people and columns, and the variance. The regulator garbles.

1. A circuit turns answers into one wire for each person and group, of which any bits set at most
   one in a grouping. A keyed product with 1 splits each into additive shares: member = u + v.
2. The share check, in a private equality test, shows that the modeler fed in its users' bits.
3. The modeler takes one transfer for each sign s = 2b − 1. A keyed product of those wires with
   the regulator's v gives shares of Σ b·v, and so of Σ s·member = Σ s·u + 2·Σ b·v − Σ v.
4. Each party adds the full noise to its own share.

Output: shares of the noisy sums. Step 3 may be repeated with other signs.

A transfer's choice is one bit whatever the modeler does. So other answers move a vector of norm
√columns from one row of each grouping to another, and the regulator's noise alone hides that. The
modeler's noise hides it from a regulator that remembers its own and later sees the model at work.
The regulator learns that the share check passed. If it garbles another circuit it can test one
guess in step 2, and can falsify the sums, which it never sees.

Only in step 2 can a party gain by stopping, by hiding a wrong guess. Before it, nothing is opened.
After it, the regulator reads no output. The modeler has paid for every sum in advance, and
a stop shows it less than going on would. Nor does going on bind it to use what it has learnt.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair_services.engine import equality, ring
from blindfair_services.engine.channel import Run
from blindfair_services.engine.circuits import answers
from blindfair_services.engine.circuits.membership import membership, spans
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.products import product
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Wires
from blindfair_services.training import noise
from blindfair_services.training.tall import BitTable, column_sums

Signs = NDArray[np.bool_] | BitTable  # (people, columns), True for +1
Progress = Callable[[float], None]

_WIDEST_RING = 32
_NOISE_DEVIATIONS = 12  # exceeded with probability below 2^-100
_WIRES_PER_CHUNK = 1 << 17
_TRANSFERS_AHEAD = 1 << 20  # 4 MB on the way and 16 MB of labels
_MAX_MEMBERSHIPS = 1 << 27  # people times groups; each takes 4 bytes of memory
_MAX_PRODUCTS = 1 << 34  # people times groups times columns; each takes up to 4 bytes of traffic


@dataclass(frozen=True)
class SumLayout:
    """What both parties know of a job's sums."""

    groupings: tuple[Grouping, ...]
    people: int
    columns: tuple[int, ...]  # of each sum in turn
    rho: float | None  # shared evenly among the sums; None for no noise

    def __post_init__(self) -> None:
        memberships = self.people * self.groups
        if memberships > _MAX_MEMBERSHIPS or memberships * sum(self.columns) > _MAX_PRODUCTS:
            raise InputError(
                f"Training on {self.people:,} people in {self.groups} groups with this many "
                "features would not end in time. Use fewer of one of them. Nothing was spent."
            )
        if self.width > _WIDEST_RING:
            raise InputError("The noise for this privacy budget would drown any data. Spend more.")

    @property
    def groups(self) -> int:
        return sum(grouping.size for grouping in self.groupings)

    def variance(self, columns: int) -> float:
        """The variance of each party's noise, in a sum with this many columns."""
        if self.rho is None:
            return 0
        squared_sensitivity = 2 * len(self.groupings) * columns
        return squared_sensitivity / (2 * self.rho / len(self.columns))

    @property
    def width(self) -> int:
        """Bits for a signed sum with both parties' noise."""
        deviation = math.sqrt(2 * self.variance(max(self.columns)))
        return 1 + (self.people + math.ceil(_NOISE_DEVIATIONS * deviation)).bit_length()


class SumEvaluator:
    """The modeler's side."""

    def __init__(self, run: Run, shares: ModelerShares, layout: SumLayout) -> None:
        self._evaluator, self._layout = Evaluator(run), layout
        self._columns = iter(layout.columns)
        answered = answers.ShareProver(self._evaluator, shares)
        self._members = _members(self._evaluator, answered, shares.bits.shape[1], layout)
        equality.prove(run, "share", answered.digest())

    def sums(self, signs: Signs, progress: Progress) -> Shares:
        """A share of the next sum, as `_noisy_table` lays it out."""
        layout, columns = self._layout, next(self._columns)
        if signs.shape != (layout.people, columns):
            raise ValueError("the signs do not match the layout")
        total = np.zeros((columns, layout.groups), np.uint64)
        chosen: list[Wires] = []
        for due, rows in _pipeline(layout.people, columns, columns * layout.groups):
            chosen += [self._evaluator.evaluator_input(signs[ahead].T) for ahead in due]
            # The product is doubled, so its top bit is not needed.
            total += 2 * product(
                self._evaluator, chosen.pop(0)[None], layout.groups, layout.width - 1
            )
            # Doubles are exact here: a chunk's sum stays below 2^49.
            own = (2.0 * signs[rows].T - 1) @ self._members[rows]
            total += own.astype(np.int64).view(np.uint64)
            progress(rows.stop / layout.people)
        everyone = 2 * column_sums(signs).astype(np.int64) - layout.people
        return _noisy_table(total.T, everyone.astype(np.uint64), layout)


class SumGarbler:
    """The regulator's side."""

    def __init__(self, run: Run, shares: RegulatorShares, layout: SumLayout) -> None:
        self._garbler, self._layout = Garbler(run), layout
        self._columns = iter(layout.columns)
        answered = answers.ShareVerifier(self._garbler, shares)
        self._members = _members(self._garbler, answered, shares.bits.shape[1], layout)
        equality.verify(run, "share", answered.digest())

    def sums(self, progress: Progress) -> Shares:
        layout, columns = self._layout, next(self._columns)
        total = np.zeros((columns, layout.groups), np.uint64)
        for _, rows in _pipeline(layout.people, columns, columns * layout.groups):
            members = self._members[rows]
            chosen = self._garbler.evaluator_input(np.empty((columns, len(members)), np.uint8))
            total += 2 * product(self._garbler, chosen[None], members, layout.width - 1)
            total -= members.sum(axis=0, dtype=np.uint64)
            progress(rows.stop / layout.people)
        self._garbler.channel.flush()
        return _noisy_table(total.T, np.zeros(columns, np.uint64), layout)


def group_rows(groupings: Sequence[Grouping]) -> list[slice]:
    """Where each grouping's groups lie in a table of sums. The row before them is for the rest."""
    return [slice(at.start + 1 + n, at.stop + 1 + n) for n, at in enumerate(spans(groupings))]


def _members(
    party: Party,
    answered: answers.ShareProver | answers.ShareVerifier,
    answer_bits: int,
    layout: SumLayout,
) -> NDArray[np.uint32]:
    """Additive shares of who is in each group, of shape (people, groups)."""
    shares = np.empty((layout.people, layout.groups), np.uint32)
    one = np.ones((1, 1), np.uint32) if isinstance(party, Garbler) else 1
    for due, rows in _pipeline(layout.people, answer_bits, 4 * max(layout.groups, answer_bits)):
        for ahead in due:
            answered.begin(ahead)
        members = membership(answered.take(rows), layout.groupings)
        shares[rows] = product(party, members[None, :, :, None], one, layout.width)[..., 0].T
    return shares


def _noisy_table(groups: Shares, everyone: Shares, layout: SumLayout) -> Shares:
    """For each grouping, a row for those in none of its groups and then one for each group."""
    parts = [groups[at] for at in spans(layout.groupings)]
    table = np.vstack([row for part in parts for row in (everyone - part.sum(axis=0), part)])
    if layout.rho is not None:
        table += noise.sample(layout.variance(len(everyone)), table.shape).view(np.uint64)
    return ring.reduce(table, layout.width)


def _pipeline(people: int, transfers: int, cells: int) -> Iterator[tuple[list[slice], slice]]:
    """Chunks of people who need so many transfers and cells each.

    With each come the chunks whose transfers are now due. Those run ahead, so nobody waits.
    """
    step = max(min(_WIRES_PER_CHUNK // transfers, 4 * _WIRES_PER_CHUNK // cells), 128)
    chunks = [slice(start, min(start + step, people)) for start in range(0, people, step)]
    lead = max(_TRANSFERS_AHEAD // (step * transfers), 1)
    for place, rows in enumerate(chunks):
        yield chunks[place + lead if place else 0 : place + lead + 1], rows
