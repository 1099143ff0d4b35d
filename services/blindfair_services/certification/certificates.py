"""Every certificate that was ever issued, each as it stands now."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from blindfair import cells
from blindfair.documents.certificate import Certificate, Ended
from blindfair.errors import InputError, RefusedError, VerificationError
from blindfair.record import Record
from blindfair_services.runtime import clock
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import FIRST_MODELER, certificates

_parse = lru_cache(maxsize=32)(Certificate.from_json)
_STARTED = ~certificates.c.held


class _End(Record, extra="ignore"):
    """Of a stored certificate, whose model would be far slower to read."""

    id: str
    ended: Ended | None = None


class Certificates:
    """One modeler's."""

    def __init__(self, database: Database, modeler: str = FIRST_MODELER) -> None:
        self._database, self._modeler = database, modeler
        self._ours = certificates.c.modeler == modeler

    def put(self, db: sa.Connection, certificate: Certificate) -> bool:
        """Store a certificate. Returns False unless it says all that our copy does, and more."""
        stored = self._one(db, certificates.c.id == certificate.id)
        if stored and stored.digest != certificate.digest:
            raise VerificationError("Another certificate has this id already.")
        if stored and (not news(certificate, stored) or news(stored, certificate)):
            return False
        row = {"id": certificate.id, "digest": certificate.digest, "modeler": self._modeler}
        row |= {"decision": cells.key(certificate.decision), "document": certificate.to_json()}
        start = clock.micros(certificate.starts or certificate.valid_from)
        state = {"valid_from": start, "held": certificate.on_hold}
        db.execute(self._database.upsert(certificates), {**row, **state})
        return True

    def get(self, name: str) -> Certificate:
        """Find a certificate by its id, or by the digest that receipts name."""
        with self._database.read() as db:
            found = self._one(db, _named(name))
        if found is None:
            raise InputError("There is no such certificate here. Check the id and the daemon.")
        return found

    def find(self, db: sa.Connection, id: str) -> Certificate | None:
        return self._one(db, certificates.c.id == id)

    def latest(self, decision: str, at: datetime | None = None) -> Certificate:
        """The last to come into force by `at`. With only one kind, `decision` may be empty."""
        with self._database.read() as db:
            kinds = db.scalars(
                sa.select(certificates.c.decision).where(self._ours, _STARTED).distinct()
            ).all()
            if not decision and len(kinds) > 1:
                raise InputError(f"Name the kind of decision, one of {cells.listed(list(kinds))}.")
            found = self.last_issued(db, decision or "".join(kinds), at)
        if found is None:
            raise RefusedError(
                "No model was certified for this kind of decision at that time, or its "
                "certificate was on hold. See `blindfair certificate list`."
            )
        return found

    def last_issued(
        self, db: sa.Connection, decision: str, at: datetime | None = None
    ) -> Certificate | None:
        issued = certificates.c.valid_from <= clock.micros(at) if at else sa.true()
        return self._one(db, (certificates.c.decision == cells.key(decision)) & issued & _STARTED)

    def revocations(self, db: sa.Connection, decision: str) -> dict[str, datetime]:
        """When each revoked certificate for this kind of decision was revoked, by its id."""
        query = sa.select(certificates.c.document).where(
            self._ours, certificates.c.decision == cells.key(decision)
        )
        ends = map(_End.model_validate_json, db.scalars(query.order_by(certificates.c.valid_from)))
        return {one.id: one.ended.revoked for one in ends if one.ended and one.ended.revoked}

    def neighbours(self, db: sa.Connection, certificate: Certificate) -> list[Certificate]:
        """The one before it, itself and the one after it, of those for its kind of decision."""
        if certificate.starts is None:
            return [certificate]
        start, column = clock.micros(certificate.starts), certificates.c.valid_from
        alike = self._ours & _STARTED & (certificates.c.decision == cells.key(certificate.decision))
        following = sa.select(sa.func.min(column)).where(alike, column > start).scalar_subquery()
        found = [
            self._one(db, alike & (column < start)),
            certificate,
            self._one(db, alike & (column == following)),
        ]
        return [one for one in found if one]

    def starts(self, db: sa.Connection, decision: str) -> dict[str, int]:
        """By digest, when each certificate for this kind of decision came into force."""
        query = sa.select(certificates.c.digest, certificates.c.valid_from).where(
            self._ours, certificates.c.decision == cells.key(decision), ~certificates.c.held
        )
        return {digest: start for digest, start in db.execute(query)}  # noqa: C416

    def documents(self) -> list[str]:
        query = (
            sa.select(certificates.c.document).where(self._ours).order_by(certificates.c.valid_from)
        )
        with self._database.read() as db:
            return list(db.scalars(query))

    def _one(self, db: sa.Connection, condition: sa.ColumnElement[bool]) -> Certificate | None:
        query = sa.select(certificates.c.document).where(self._ours, condition)
        document = db.scalar(query.order_by(certificates.c.valid_from.desc()).limit(1))
        return _parse(document) if document else None


def holder_of(database: Database, name: str) -> str | None:
    """The key of the modeler that was given the certificate with this id or digest."""
    with database.read() as db:
        holder: str | None = db.scalar(sa.select(certificates.c.modeler).where(_named(name)))
    return holder


def holders_for(database: Database, decision: str) -> list[str]:
    """The keys of the modelers with a certificate for this kind of decision, or for any."""
    alike = certificates.c.decision == cells.key(decision) if decision else sa.true()
    with database.read() as db:
        return list(db.scalars(sa.select(certificates.c.modeler).where(alike, _STARTED).distinct()))


def starting_with(database: Database, start: str) -> Sequence[tuple[str, str]]:
    """The modeler's key and the id of up to two certificates whose id or digest begins so."""
    id, digest = certificates.c.id, certificates.c.digest
    alike = id.startswith(start, autoescape=True) | digest.startswith(start, autoescape=True)
    with database.read() as db:
        return db.execute(sa.select(certificates.c.modeler, id).where(alike).limit(2)).all()


def _named(name: str) -> sa.ColumnElement[bool]:
    return (certificates.c.id == name) | (certificates.c.digest == name)


def news(copy: Certificate, known: Certificate) -> dict[str, Any]:
    """The fields in which one copy of a certificate says more than another.

    A restored regulator may sign a second activation. The first holds, as receipts rest on it.
    """
    found: dict[str, Any] = {}
    if copy.activated and (known.activated is None or copy.activated < known.activated):
        found["activated"] = copy.activated
    if _is_news(copy.ended, known.ended):
        found["ended"] = copy.ended
    return found


def _is_news(ended: Ended | None, known: Ended | None) -> bool:
    """An end only moves to an earlier time, and a revocation is never taken back."""
    if ended is None or known is None:
        return ended is not None
    if known.revoked and not ended.revoked:
        return False
    return (ended.at, not ended.revoked) < (known.at, not known.revoked)
