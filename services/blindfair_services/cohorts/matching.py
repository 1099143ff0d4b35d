"""Which rows a job uses.

The party that holds the job's table leads. It lists the people of that table whose share it has
for this purpose, by subject and fingerprint, in the order of their subjects: the table's own order
could give away its content. The follower answers with one bit a person: whether it has the other
share of that same submission. Nothing here depends on anyone's answer or on the modeler's bits.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindfair.crypto.shares import KEY
from blindfair.errors import CheckFailedError
from blindfair.tables.limits import MAX_ROWS
from blindfair_services.cohorts.shares import Bytes, Records
from blindfair_services.engine.channel import Channel
from blindfair_services.runtime.codes import Refusal

RowNumbers = NDArray[np.int64]


@dataclass(frozen=True, repr=False)
class Match:
    records: Records  # our shares of the people whom both parties have
    listed: Bytes  # the subjects that the leader listed
    held: NDArray[np.bool_]  # which of them are in `records`
    lacked: NDArray[np.bool_]  # which of them are missing: the follower lacks them
    digest: bytes
    rows: RowNumbers  # for the leader: the table row of each

    @property
    def missing(self) -> int:
        return int(self.lacked.sum())

    @property
    def places(self) -> RowNumbers:
        """For the leader: the table rows of the matched people, then of the missing ones."""
        return np.concatenate([self.rows[self.held], self.rows[self.lacked]])

    def narrowed(self, wanted: NDArray[np.bool_], available: NDArray[np.bool_]) -> Self:
        """Only those `wanted`, of whom any that are not `available` are missing. It spoils this."""
        held = self.held & wanted & available
        records = self.records.keep(np.flatnonzero(held[self.held]))
        return replace(self, records=records, held=held, lacked=wanted & ~held)


def lead(channel: Channel, table_subjects: Bytes, own: Records) -> Match:
    found = find(table_subjects, own.subjects)
    table_row = np.full(len(own) + 1, -1)  # of each record; the spare one takes the unmatched rows
    table_row[found] = np.arange(len(found))
    listed = np.flatnonzero(table_row[:-1] >= 0)
    if not len(listed):
        raise Refusal(
            "people",
            "No row of the table matches a submission that allows this purpose. "
            "Check that the table has the ids that were invited.",
        )
    tags = own.tags[listed]
    channel.send("people", tags)
    held = receive_bits(channel, "held", len(tags))
    return _match(own.keep(listed[held]), tags, held, table_row[listed])


def follow(channel: Channel, load: Callable[..., Records]) -> Match:
    """`load(among=subjects)` gives our records of at least those people."""
    tags = receive_list(channel, "people", 2 * KEY)
    own = load(among=tags[:, :KEY])
    places = find(tags, own.tags)
    held = places >= 0
    channel.send("held", np.packbits(held))
    channel.flush()
    return _match(own.keep(places[held]), tags, held, places[:0])


def receive_list(channel: Channel, label: str, width: int) -> Bytes:
    """Rows of `width` bytes that begin with a subject, and are in the order of those."""
    message = channel.receive_up_to(label, MAX_ROWS * width)
    if len(message) % width:
        raise CheckFailedError("message")
    rows = np.frombuffer(message, np.uint8).reshape(-1, width)
    if not _rising(rows[:, :KEY]):  # listing a person twice would double their weight
        raise CheckFailedError("message")
    return rows


def receive_bits(channel: Channel, label: str, count: int) -> NDArray[np.bool_]:
    packed = channel.receive_array(label, ((count + 7) // 8,), np.uint8)
    return np.unpackbits(packed, count=count).view(np.bool_)


def find(wanted: Bytes, among: Bytes) -> RowNumbers:
    """For each row of `wanted`, its place in `among`, which is sorted; or -1."""
    ours, theirs = among.view(">u8"), wanted.view(">u8")
    starts, places = ours[:, 0].astype(np.uint64), np.full(len(wanted), -1)
    rows = np.arange(len(wanted))
    at = starts.searchsorted(theirs[:, 0].astype(np.uint64))
    while len(rows):  # again only for rows that begin like another
        rows, at = rows[at < len(among)], at[at < len(among)]
        equal = [ours[at, word] == theirs[rows, word] for word in range(ours.shape[1])]
        same = np.logical_and.reduce(equal)
        places[rows[same]] = at[same]
        rows, at = rows[equal[0] & ~same], at[equal[0] & ~same] + 1
    return places


def _rising(subjects: Bytes) -> bool:
    high, low = subjects.view(">u8").T
    return bool(((high[1:] > high[:-1]) | (high[1:] == high[:-1]) & (low[1:] > low[:-1])).all())


def _match(records: Records, tags: Bytes, held: NDArray[np.bool_], rows: RowNumbers) -> Match:
    digest = hashlib.sha256(tags.reshape(-1).data)
    digest.update(np.packbits(held).data)
    return Match(records, tags[:, :KEY].copy(), held, ~held, digest.digest(), rows)
