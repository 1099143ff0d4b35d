"""The regulator's cases: challenges in which something did not match, or is unanswered.

A case holds a person's id and features. So it is sealed under their key in a cohort, and goes when
they withdraw from it or it expires. A receipt can outlive every cohort that it has to do with. Its
case then has a key of its own, which is destroyed after a year.

A case is evidence against the modeler. So where the modeler could withdraw in the person's place,
the case is kept under a handle that only we can make, and goes when the cohort expires.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from blindfair.crypto.shares import handle
from blindfair.errors import RefusedError
from blindfair.record import now
from blindfair.v1.cases_pb2 import Case
from blindfair_services.cohorts.link_records import LinkRecords
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.cohorts.tokens import modeler_may_hold_link
from blindfair_services.runtime import clock
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import ERASED_WITH_PERSON, metadata, modeler_column
from blindfair_services.runtime.vault import COHORT_KEY

KEPT_WITHOUT_COHORT = timedelta(days=365)
_NO_COHORT = b""
_ID_BYTES = 16

cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.LargeBinary, primary_key=True),  # a keyed digest of what is disputed
    sa.Column("cohort", sa.LargeBinary, nullable=False),
    sa.Column("subject", sa.LargeBinary, nullable=False),  # blinded
    sa.Column("opened", sa.BigInteger, nullable=False),
    sa.Column("retry_at", sa.BigInteger, index=True),  # None: nothing is unanswered
    sa.Column("box", sa.LargeBinary, nullable=False),  # a sealed Case
    modeler_column(),
    sa.Index("cases_by_person", "cohort", "subject"),
    info=ERASED_WITH_PERSON,
)


@dataclass(frozen=True)
class Person:
    """Whom a case is about."""

    subject: str = field(repr=False)
    cohorts: Collection[bytes]  # the ids of those that have to do with the decision
    handle: bytes = field(default=b"", repr=False)  # from an invitation to the one in `cohorts`

    def handle_in(self, cohort: bytes) -> bytes:
        return self.handle or handle(cohort, self.subject)


class Cases:
    def __init__(self, database: Database, cohorts: Cohorts, shares: Shares) -> None:
        self._database, self._vault = database, database.vault
        self._cohorts, self._shares, self._links = cohorts, shares, LinkRecords(database)
        self._ours = cases.c.modeler == cohorts.modeler
        self._digest_key = f"cases-{cohorts.modeler}"

    def find(self, disputed: bytes) -> Case | None:
        """The case about this statement, in whichever cohort it is kept."""
        keys = [self._vault.key(cohort.id, COHORT_KEY) for cohort in self._live()]
        keys.append(self._vault.key(_NO_COHORT, self._digest_key))
        ids = [key.digest(disputed)[:_ID_BYTES] for key in keys if key]
        return self._one(cases.c.id.in_(ids))

    def get(self, id: str) -> Case | None:
        return self._one(cases.c.id == bytes.fromhex(id))

    def __iter__(self) -> Iterator[Case]:
        """The oldest first."""
        with self._database.read() as db:
            ids = db.scalars(sa.select(cases.c.id).where(self._ours).order_by(cases.c.opened)).all()
        return filter(None, (self._one(cases.c.id == id) for id in ids))

    def add(
        self,
        db: sa.Connection,
        disputed: bytes,
        person: Person,
        case: Case,
        retry_at: datetime | None,
    ) -> None:
        """Fills in the case's id, and when it is erased."""
        if cohort := self._cohort_for(db, person):
            key, cohort_id = self._vault.cohort_key(cohort.id), cohort.id
            case.cohort, erased_by = cohort.terms.name, cohort.terms.expires
            subject = key.blind(self._kept_under(db, cohort, person))
        else:
            key, cohort_id = self._vault.create(_NO_COHORT, self._digest_key), _NO_COHORT
            subject, erased_by = b"", now() + KEPT_WITHOUT_COHORT
        id = key.digest(disputed)[:_ID_BYTES]
        case.id = id.hex()
        case.erased_by.FromDatetime(erased_by)
        row = {"id": id, "cohort": cohort_id, "subject": subject, "modeler": self._cohorts.modeler}
        self._put(db, row | {"opened": case.opened.ToMicroseconds()}, case, retry_at)

    def update(self, db: sa.Connection, case: Case, retry_at: datetime | None) -> None:
        for row in db.execute(sa.select(cases).where(_is(case))).all():
            self._put(db, dict(row._mapping), case, retry_at)

    def remove(self, db: sa.Connection, case: Case) -> None:
        self._remove(db, _is(case))

    def take_due(self, postpone: timedelta) -> Case | None:
        """The case that is next to be tried again. It is postponed, in case that try fails."""
        due = sa.select(cases.c.id).where(self._ours, cases.c.retry_at <= clock.micros(now()))
        while True:
            with self._database.read() as db:
                id = db.scalar(due.order_by(cases.c.retry_at).limit(1))
            if id is None:
                return None
            with self._database.write() as db:
                later = clock.micros(now() + postpone)
                db.execute(sa.update(cases).where(cases.c.id == id).values(retry_at=later))
            if case := self._one(cases.c.id == id):
                return case

    def erase_old(self) -> None:
        """Erase the old cases that belong to no cohort, and so expire with none."""
        limit = clock.micros(now() - KEPT_WITHOUT_COHORT)
        old = self._ours & (cases.c.cohort == _NO_COHORT) & (cases.c.opened <= limit)
        with self._database.read() as db:
            found = db.scalar(sa.select(sa.exists().where(old)))
        if found:
            with self._database.write() as db:
                self._remove(db, old)

    def _live(self) -> list[StoredCohort]:
        return [cohort for cohort in self._cohorts if cohort.state in ("open", "lost")]

    def _cohort_for(self, db: sa.Connection, person: Person) -> StoredCohort | None:
        """The cohort to keep a case in: if possible one from which the person could withdraw."""
        ranked = []
        for cohort in self._live():
            change = self._shares.latest(db, cohort.id, person.handle_in(cohort.id))
            answered = change is not None and change.state != "withdrawn"
            related = cohort.id in person.cohorts
            # In an unrelated cohort, the same id may be someone else's.
            if related or (answered and not person.cohorts):
                ranked.append((answered, cohort.terms.expires, cohort.id))
        return self._cohorts.get(max(ranked)[-1]) if ranked else None

    def _kept_under(self, db: sa.Connection, cohort: StoredCohort, person: Person) -> bytes:
        own = person.handle_in(cohort.id)
        if modeler_may_hold_link(db, cohort, own, self._links, self._shares):
            return cohort.mac(b"case handle", own)
        return own

    def _put(
        self, db: sa.Connection, row: dict[str, Any], case: Case, retry_at: datetime | None
    ) -> None:
        cohort, content = row["cohort"], case.SerializeToString()
        if cohort == _NO_COHORT:
            box = self._vault.create(cohort, _key_name(row)).seal(content)
        else:
            person = self._vault.cohort_key(cohort).unblind(row["subject"])
            (slot,) = self._shares.slots(db, cohort, [person])
            box = self._vault.people(cohort).seal_one(slot, content)
        again = clock.micros(retry_at) if retry_at else None
        db.execute(self._database.upsert(cases), row | {"box": box, "retry_at": again})

    def _one(self, which: sa.ColumnElement[bool]) -> Case | None:
        with self._database.read() as db:
            row = db.execute(sa.select(cases).where(which).order_by(cases.c.opened)).first()
        content = None
        if row and row.cohort == _NO_COHORT:
            key = self._vault.key(_NO_COHORT, _key_name(row._mapping))
            content = key.open(row.box) if key else None
        elif row:
            with suppress(RefusedError):  # the cohort has just expired
                content = self._vault.people(row.cohort).open_one(row.box)
        return Case.FromString(content) if content else None

    def _remove(self, db: sa.Connection, which: sa.ColumnElement[bool]) -> None:
        own_key = sa.select(cases.c.id, cases.c.opened).where(which, cases.c.cohort == _NO_COHORT)
        for row in db.execute(own_key).all():
            self._database.destroy_key(db, _NO_COHORT, _key_name(row._mapping))
        db.execute(sa.delete(cases).where(which))


def _is(case: Case) -> sa.ColumnElement[bool]:
    return cases.c.id == bytes.fromhex(case.id)


def _key_name(row: Any) -> str:
    """The name of a case's key. It holds the time, as a reopened case needs a new name."""
    return f"case-{row['id'].hex()}-{row['opened']}"
