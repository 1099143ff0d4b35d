"""Which rows a job uses.

The party that holds the job's table leads. It lists the people of that table whose share it has
for this purpose, by subject and fingerprint, in the order of their subjects: the table's own order
could give away its content. The follower answers with one bit a person: whether it has the other
share of that same submission. Nothing here depends on anyone's answer or on the modeler's bits.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from blindfair.errors import CheckFailedError
from blindfair.shares import KEY
from blindfair.table_limits import MAX_ROWS
from blindfair_services.engine.channel import Channel
from blindfair_services.party.codes import Refusal
from blindfair_services.party.shares import Bytes, Records

Places = NDArray[np.int64]


@dataclass(frozen=True, repr=False)
class Match:
    records: Records  # our shares of the people whom both parties have
    missing: int  # listed people whom the follower lacks
    digest: bytes
    places: Places  # for the leader: table rows of the matched people, then of the missing ones


def lead(channel: Channel, table_subjects: Bytes, own: Records) -> Match:
    places = find(own.subjects, table_subjects)
    listed, places = own[places >= 0], places[places >= 0]
    if not len(listed):
        raise Refusal(
            "people",
            "No row of the table matches a submission that allows this purpose. "
            "Check that the table has the ids that were invited.",
        )
    tags = np.ascontiguousarray(listed.tags)
    channel.send("people", tags)
    reply = channel.receive_array("held", ((len(tags) + 7) // 8,), np.uint8)
    held = np.unpackbits(reply, count=len(tags)).view(np.bool_)
    ordered = np.concatenate([places[held], places[~held]])
    return Match(listed[held], int((~held).sum()), _digest(tags, held), ordered)


def follow(channel: Channel, own: Records) -> Match:
    message = channel.receive_up_to("people", MAX_ROWS * 2 * KEY)
    if len(message) % (2 * KEY):
        raise CheckFailedError("message")
    tags = np.frombuffer(message, np.uint8).reshape(-1, 2 * KEY)
    places = find(tags, own.tags)
    held = places >= 0
    if np.bincount(places[held], minlength=1).max() > 1:  # would multiply one person's weight
        raise CheckFailedError("message")
    channel.send("held", np.packbits(held))
    channel.flush()
    return Match(own[places[held]], int((~held).sum()), _digest(tags, held), places[:0])


def find(wanted: Bytes, among: Bytes) -> Places:
    """For each row of `wanted`, its place in `among`, whose rows all differ; or -1."""
    left, right = _as_words(wanted), _as_words(among).with_row_index("place")
    joined = left.join(right, on=left.columns, how="left", maintain_order="left")
    return joined["place"].cast(pl.Int64).fill_null(-1).to_numpy()


def _as_words(rows: Bytes) -> pl.DataFrame:
    words = np.ascontiguousarray(rows).view(np.uint64)
    return pl.DataFrame({str(place): words[:, place] for place in range(words.shape[1])})


def _digest(tags: Bytes, held: NDArray[np.bool_]) -> bytes:
    digest = hashlib.sha256(tags.reshape(-1).data)
    digest.update(np.packbits(held).data)
    return digest.digest()
