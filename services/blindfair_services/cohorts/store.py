"""The cohorts that a party has proposed or been offered."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any

import sqlalchemy as sa

from blindfair import cells
from blindfair.audit.source import AnswersFrom
from blindfair.crypto.shares import KEY
from blindfair.documents.agreement import Cohort, Proposal
from blindfair.documents.terms import Terms
from blindfair.errors import InputError, RefusedError
from blindfair.record import now
from blindfair_services.runtime import disk, schema
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.vault import COHORT_KEY

_SECRET = b"secret"


@dataclass(frozen=True)
class StoredCohort:
    proposal: Proposal
    stored_state: str  # proposed, open, expired, or lost: the modeler no longer has its key
    countersigned: str  # empty until the modeler has signed
    secret: bytes = field(repr=False)

    @property
    def id(self) -> bytes:
        return self.proposal.id

    @property
    def terms(self) -> Terms:
        return self.proposal.terms

    @cached_property
    def notice_version(self) -> str:
        return self.terms.notice_version

    @cached_property
    def share_key(self) -> bytes:
        return Cohort.from_json(self.countersigned).share_key

    @cached_property
    def digest(self) -> bytes | None:
        """What a link pins."""
        return Cohort.from_json(self.countersigned).digest if self.countersigned else None

    @property
    def state(self) -> str:
        return "expired" if self.terms.expires <= now() else self.stored_state

    def mac(self, purpose: bytes, content: bytes) -> bytes:
        """At the regulator, whose secret is a key for this alone."""
        return blake2b(content, digest_size=KEY, key=self.secret, person=purpose).digest()

    def require_open(self) -> "StoredCohort":
        name = self.terms.name
        if self.state == "proposed":
            raise RefusedError(
                f"Cohort {name} is not open yet. The modeler must run `blindfair cohort accept`."
            )
        if self.state == "lost":
            raise RefusedError(
                f"The modeler has lost the key of cohort {name}: it was restored from an older "
                "backup. It must restore a later one and run `blindfair cohort accept`, or the "
                "regulator must propose a new cohort."
            )
        return self.require_unexpired()

    def require_unexpired(self) -> "StoredCohort":
        if self.state == "expired":
            name = self.terms.name
            raise RefusedError(f"Cohort {name} has expired and is erased. Propose a new one.")
        return self


class Cohorts:
    """One modeler's. Every call needs its cohort and they rarely change, so they are in memory."""

    def __init__(self, database: Database, modeler: str = schema.FIRST_MODELER) -> None:
        self._database, self.modeler = database, modeler
        self._lock = threading.Lock()
        self._by_id: dict[bytes, StoredCohort] = {}
        self._by_name: dict[str, StoredCohort] = {}
        self._auditing: dict[str, tuple[bytes, ...]] = {}
        self.reload()

    def reload(self) -> None:
        """Call this after a transaction that changed a cohort."""
        with self._lock, self._database.read() as db:
            ours = sa.select(schema.cohorts).where(schema.cohorts.c.modeler == self.modeler)
            rows = db.execute(ours.order_by(schema.cohorts.c.name))
            self._by_id = {row.id: self._read(row) for row in rows}
            self._by_name = {cohort.terms.name: cohort for cohort in self}
            auditing: dict[str, list[bytes]] = {}
            for cohort in self:
                if cohort.stored_state == "open" and "audit" in cohort.terms.purposes:
                    for kind in set(map(cells.key, cohort.terms.decisions)):
                        auditing.setdefault(kind, []).append(cohort.id)
            self._auditing = {kind: tuple(ids) for kind, ids in auditing.items()}

    def _read(self, row: Any) -> StoredCohort:
        known = self._by_id.get(row.id)
        proposal = known.proposal if known else Proposal.from_json(row.proposal)
        key = self._database.vault.key(row.id, COHORT_KEY)
        secret = key.open(row.secret, _SECRET) if key and row.secret else b""
        cohort = StoredCohort(proposal, row.state, row.countersigned or "", secret)
        if not secret and cohort.state != "expired":
            raise disk.mismatch()
        return cohort

    def __iter__(self) -> Iterator[StoredCohort]:
        return iter(self._by_id.values())

    def get(self, cohort: bytes) -> StoredCohort | None:
        return self._by_id.get(cohort)

    def named(self, name: str) -> StoredCohort:
        if cohort := self._by_name.get(name):
            return cohort
        raise InputError(f"There is no cohort {name[:64]!r}. See `blindfair cohort list`.")

    def auditing(self, kind: str) -> tuple[bytes, ...]:
        """The ids of the open cohorts that may audit this kind of decision, or could just now."""
        return self._auditing.get(cells.key(kind), ())

    def for_job(self, name: str) -> StoredCohort:
        """An open cohort. The job's other party is told only that the cohort is the trouble."""
        try:
            return self.named(name).require_open()
        except (InputError, RefusedError) as error:
            raise Refusal("cohort", str(error)) from None

    def answers_from(self, cohort: bytes) -> AnswersFrom | None:
        """How the cohort's answers have reached the regulator so far. None if nobody knows."""
        query = sa.select(schema.cohorts.c.answers_from).where(schema.cohorts.c.id == cohort)
        with self._database.read() as db:
            found: AnswersFrom | None = db.scalar(query)
        return found

    def add(self, db: sa.Connection, proposal: Proposal, secret: bytes) -> bool:
        """False if the name is taken, by a cohort of any modeler."""
        insert = self._database.insert(schema.cohorts).on_conflict_do_nothing()
        row = {"id": proposal.id, "name": proposal.terms.name, "state": "proposed"}
        added = insert.values(
            **row, modeler=self.modeler, proposal=proposal.to_json(), answers_from="people"
        )
        if db.scalar(added.returning(schema.cohorts.c.name)) is None:
            return False
        key = self._database.vault.create(proposal.id, COHORT_KEY)
        self.update(db, proposal.id, secret=key.seal(secret, _SECRET))
        return True

    def countersign(self, db: sa.Connection, cohort: Cohort) -> bool:
        """Store the countersignature.

        Returns False if there is another one already, since people's shares are sealed to that one.
        """
        here = schema.cohorts.c.id == cohort.proposal.id
        if stored := db.scalar(sa.select(schema.cohorts.c.countersigned).where(here)):
            return Cohort.from_json(stored).share_key == cohort.share_key
        self.update(db, cohort.proposal.id, countersigned=cohort.to_json())
        return True

    def update(self, db: sa.Connection, cohort: bytes, **values: object) -> None:
        db.execute(sa.update(schema.cohorts).where(schema.cohorts.c.id == cohort).values(values))
