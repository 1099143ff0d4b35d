"""Getting a table's receipts to their caller once, whatever breaks on the way.

A table is sent under an idempotency key, which is a digest of its content. The daemon remembers
what it signed under that key until it is told that the receipts have arrived. Until then the same
table is a repeat, and from then on it is a second application.
"""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from pydantic import TypeAdapter, ValidationError

from blindfair.errors import InputError, UnavailableError
from blindfair.operators.common import Operator
from blindfair.record import Name
from blindfair.v1.operator_pb2 import ConfirmDeliveryRequest
from blindfair.v1.operator_pb2_grpc import ModelerServiceStub

_DIGEST_BYTES = 32


class _Block(threading.local):
    """Inside `delivering`: how often each table has been sent whole."""

    sent: Counter[bytes] | None = None


class ReceiptDelivery(Operator):
    @contextmanager
    def delivering(self) -> Iterator[None]:
        """Decide or sign, and store the receipts, inside this block.

        If it ends in an error, the same calls give the same receipts again and log nothing twice.

        Returns:
            A context manager.
        """
        if self._block.sent is not None:
            yield
            return
        sent = self._block.sent = Counter()
        try:
            yield
            self._confirm([_key(table, n) for table, times in sent.items() for n in range(times)])
        except UnavailableError as error:
            raise UnavailableError(
                f"{error} Then repeat this step unchanged: no decision will be logged twice."
            ) from None
        finally:
            self._block.sent = None

    @cached_property
    def _block(self) -> _Block:
        return _Block()

    def _idempotency_key(self, content: Iterable[object]) -> bytes:
        digest = hashlib.blake2b(digest_size=_DIGEST_BYTES)
        for part in content:
            digest.update(json.dumps(part, sort_keys=True).encode())
        table, sent = digest.digest(), self._block.sent
        return _key(table, sent[table] if sent else 0)

    def _received(self, key: bytes) -> None:
        """The caller has all the receipts under this key."""
        if self._block.sent is None:
            self._confirm([key])
        else:
            self._block.sent[key[:_DIGEST_BYTES]] += 1

    def _confirm(self, keys: Iterable[bytes]) -> None:
        with self.connection.call(ModelerServiceStub) as modeler:
            modeler.ConfirmDelivery(ConfirmDeliveryRequest(idempotency_keys=keys))


def check_subjects(subjects: list[str], column: str) -> None:
    """Refuse a table, before any of it is sent, if a receipt could not hold one of its ids."""
    try:
        TypeAdapter(list[Name]).validate_python(subjects)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False, include_context=False)
        more = f" (first of {len(faults):,} such rows)" if len(faults) > 1 else ""
        raise InputError(
            f"Row {int(faults[0]['loc'][0]) + 1}{more} of column {column!r} is an id that holds a "
            "tab, a line break or another control character, or has over 200 characters. "
            "Correct it. Nothing was signed."
        ) from None


def _key(table: bytes, earlier_sendings: int) -> bytes:
    return table + earlier_sendings.to_bytes(4, "little")
