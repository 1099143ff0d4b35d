"""The modeler's bindings, sealed under its own key and left with the regulator.

A modeler that loses its own, in a restore or in a crash at the end of the audit, gets back the one
that a challenge is about. Otherwise it could never show that it counted the decision. Each box
opens only for its audit and its person, so the regulator cannot ask for another's decisions.
"""

from typing import NamedTuple

import numpy as np

from blindfair_services.audit.bindings import BoundAudit
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.protocol.binding import Octets
from blindfair_services.engine.channel import Channel
from blindfair_services.runtime.vault import Key

_AUDIT = b"deposited audit"  # what it is sealed as
_SEAL_BYTES = 28  # a nonce and a tag
_MAX_AUDIT_BYTES = 1 << 18


class Deposit(NamedTuple):
    audit: bytes
    people: Octets  # a box for each, in the order of the run


def send(channel: Channel, key: Key, audit: BoundAudit, subjects: Octets, rows: Octets) -> None:
    """`rows` are those of `binding.pack_modeler`, for the people with the handles `subjects`."""
    channel.send("deposited audit", key.seal(audit.to_json().encode(), _AUDIT))
    name = audit.id.encode()
    people = zip(subjects, rows, strict=True)
    boxes = (key.seal(row.tobytes(), name + subject.tobytes()) for subject, row in people)
    channel.send("deposited bindings", b"".join(boxes))


def receive(channel: Channel, people: int, slots: int, index_bits: int) -> Deposit:
    audit = channel.receive_up_to("deposited audit", _MAX_AUDIT_BYTES)
    size = binding.modeler_row_bytes(slots, index_bits) + _SEAL_BYTES
    return Deposit(audit, channel.receive_array("deposited bindings", (people, size), np.uint8))


def open_audit(key: Key, box: bytes) -> BoundAudit:
    return BoundAudit.from_json(key.open(box, _AUDIT))


def open_row(key: Key, audit: BoundAudit, handle: bytes, box: bytes) -> Octets:
    context = audit.id.encode() + handle
    return np.frombuffer(key.open(box, context), np.uint8)
