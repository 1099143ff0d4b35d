"""The kinds of decision that wait while their certificate changes. See release.py."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from blindfair import cells
from blindfair.documents.certificate import Certificate
from blindfair.errors import UnavailableError
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import metadata

_WAIT_SECONDS = 20
_VERDICT_SECONDS = 2

activations = sa.Table(
    "activations",
    metadata,
    sa.Column("certificate", sa.Text, primary_key=True),
    sa.Column("decision", sa.Text, nullable=False),
)


class _AwaitedVerdict(NamedTuple):
    kind: str
    deadline: float
    arrived: threading.Event


class Pauses:
    def __init__(self, database: Database) -> None:
        self._database = database
        with database.read() as db:
            # Replaced and never changed, as deciding threads read it without a lock.
            self._kinds = {
                row.certificate: row.decision for row in db.execute(activations.select())
            }
        self._not_asking = threading.Event()
        self._not_asking.set()
        self._verdict: _AwaitedVerdict | None = (
            None  # the modeler runs one job of its own at a time
        )

    def holds(self, decision: str) -> bool:
        return self._is_activating(decision) or self._awaited_verdict(decision) is not None

    def certificates(self) -> list[str]:
        return list(self._kinds)

    def begin(self, db: sa.Connection, certificate: Certificate) -> None:
        """Decisions are logged in writes too, so each is either before this one or sees it."""
        kind = cells.key(certificate.decision)
        db.execute(activations.insert(), {"certificate": certificate.id, "decision": kind})
        self._kinds = self._kinds | {certificate.id: kind}

    def end(self, certificate: str) -> None:
        with self._database.write() as db:
            db.execute(activations.delete().where(activations.c.certificate == certificate))
        self._kinds = {id: kind for id, kind in self._kinds.items() if id != certificate}

    @contextmanager
    def brief(self) -> Iterator[None]:
        """Inside this block a paused decision waits. Afterwards it is refused at once."""
        self._not_asking.clear()
        try:
            yield
        finally:
            self._not_asking.set()

    @contextmanager
    def awaiting_verdict(self, decision: str) -> Iterator[None]:
        """A pass that is not held ends the live certificate before we hear of it, so wait.

        The wait is short, as a regulator that hangs must not stop decisions.
        """
        arrived, deadline = threading.Event(), time.monotonic() + _VERDICT_SECONDS
        self._verdict = _AwaitedVerdict(cells.key(decision), deadline, arrived)
        try:
            yield
        finally:
            self._verdict = None
            arrived.set()

    def wait_out(self, decision: str) -> None:
        if verdict := self._awaited_verdict(decision):
            verdict.arrived.wait(verdict.deadline - time.monotonic())
        if not self._is_activating(decision):
            return
        self._not_asking.wait(_WAIT_SECONDS)
        if self._is_activating(decision):
            raise UnavailableError(
                "A certificate is being activated, and the regulator has not yet said which one "
                "is in force. Nothing was decided. Try again when the regulator can be reached."
            )

    def _is_activating(self, decision: str) -> bool:
        return bool(self._kinds) and cells.key(decision) in self._kinds.values()

    def _awaited_verdict(self, decision: str) -> _AwaitedVerdict | None:
        verdict = self._verdict
        if verdict and verdict.kind == cells.key(decision) and time.monotonic() < verdict.deadline:
            return verdict
        return None
