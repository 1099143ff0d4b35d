"""Sums of the modeler's rows over each group, as additive shares. The modeler garbles.

Inputs: each party's share of the answer bits, of shape (people, answer bits), and the modeler's
integer rows, of shape (people, columns). A circuit turns answers into group wires, and a keyed
product multiplies them by the rows.

Output: for each grouping, shares modulo 2^width of shape (1 + groups, columns). Row 0 sums the
people who are in none of its groups. Neither side learns anything. No noise is added here: add it
to a share before `engine.ring.send_share` and `open_shares` open the result.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.terms import Grouping
from blindfair.errors import InputError
from blindfair_services.engine import ring
from blindfair_services.engine.garbling import Evaluator, Garbler, Party
from blindfair_services.engine.products import product
from blindfair_services.engine.ring import Shares
from blindfair_services.engine.wires import Bits, Wires
from blindfair_services.protocols.membership import membership, spans

Progress = Callable[[float], None]
_WIRES_PER_CHUNK = 1 << 16
_TRANSFERS_AHEAD = 1 << 19  # 2 MB on the way and 8 MB of labels
_NOISE_DEVIATIONS = 12  # exceeded with probability below 2^-100


def ring_width(people: int, bound: int, noise_variance: float = 0) -> int:
    """Whole bytes that hold a signed sum of entries of magnitude at most `bound`, plus noise."""
    largest = people * bound + math.ceil(_NOISE_DEVIATIONS * math.sqrt(noise_variance))
    width = 8 * (largest.bit_length() // 8 + 1)
    if width > 64:
        raise InputError("The group sums do not fit 64 bits. Use fewer people or a larger budget.")
    return width


def modeler(
    garbler: Garbler,
    bits: Bits,
    groupings: Sequence[Grouping],
    rows: NDArray[np.integer[Any]],
    width: int,
    progress: Progress = lambda fraction: None,
) -> list[Shares]:
    if len(rows) != len(bits):
        raise ValueError("group sums need one row per person")
    sums = _sums(garbler, bits, groupings, rows, width, 0, progress)
    return _with_undisclosed(sums, rows.sum(axis=0, dtype=np.uint64), groupings, width)


def regulator(
    evaluator: Evaluator,
    bits: Bits,
    groupings: Sequence[Grouping],
    columns: int,
    width: int,
    progress: Progress = lambda fraction: None,
) -> list[Shares]:
    sums = _sums(evaluator, bits, groupings, int(columns), width, _TRANSFERS_AHEAD, progress)
    return _with_undisclosed(sums, np.zeros(columns, np.uint64), groupings, width)


def _sums(
    party: Party,
    bits: Bits,
    groupings: Sequence[Grouping],
    rows: NDArray[np.integer[Any]] | int,
    width: int,
    transfers_ahead: int,
    progress: Progress,
) -> Shares:
    groups = sum(grouping.size for grouping in groupings)
    step = max(512, _WIRES_PER_CHUNK // max(groups, bits.shape[1]))
    sums = np.zeros((groups, rows if isinstance(rows, int) else rows.shape[1]), np.uint64)
    answers: deque[Wires] = deque()
    asked = 0
    for start in range(0, len(bits), step):
        while asked < len(bits) and (asked - start) * bits.shape[1] <= transfers_ahead:
            answers.append(party.shared_input(bits[asked : asked + step].T))
            asked += step
        members = membership(answers.popleft(), groupings)
        matrix = rows if isinstance(rows, int) else rows[start : start + step]
        sums += product(party, members[None], matrix, width)
        progress(min(1, (start + step) / len(bits)))
    party.channel.flush()
    return sums


def _with_undisclosed(
    sums: Shares, everyone: Shares, groupings: Sequence[Grouping], width: int
) -> list[Shares]:
    tables = (np.vstack([everyone - sums[at].sum(axis=0), sums[at]]) for at in spans(groupings))
    return [ring.reduce(table, width) for table in tables]
