"""What each party keeps of an audit of signed decisions, so that people can challenge it."""

import json
from datetime import datetime
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic import AwareDatetime

from blindfair.audit.report import LogGap
from blindfair.crypto.shares import KEY, handle
from blindfair.monitoring.spot_check import Counted
from blindfair.record import Binary, Record
from blindfair_services.cohorts import first_answers
from blindfair_services.cohorts.shares import Bytes, auditable_since
from blindfair_services.decisions.decision_log import job_key
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.vault import COHORT_KEY, Key

# What the index of a slot means in the audit of a monitored period. 0 is an empty slot.
COUNTED: dict[int, Counted] = {1: "accepted", 2: "refused", 3: "no decision"}
_ROWS_AT_ONCE = 8192

bound_audits = sa.Table(
    "bound_audits",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("source", sa.Text, nullable=False, index=True),
    sa.Column("terms", sa.Text, nullable=False),  # without the job categories
    sa.Column("job_categories", sa.LargeBinary, nullable=False),  # sealed under the cohort's key
    info=schema.ERASED_WITH_COHORT,
)
bindings = sa.Table(
    "audit_bindings",
    schema.metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("subject", sa.LargeBinary, primary_key=True),  # blinded
    sa.Column("audit", sa.Text, primary_key=True),
    sa.Column("box", sa.LargeBinary, nullable=False),
    info=schema.ERASED_WITH_PERSON,
    sqlite_with_rowid=False,
)


class BoundAudit(Record):
    """Which receipts an audit answers for, and what its indexes mean."""

    version: Literal[2, 3] = 3
    id: str
    cohort_id: str
    cohort: str
    source: str
    issued: AwareDatetime
    since: AwareDatetime | None
    until: AwareDatetime
    logged_since: AwareDatetime
    slots: int
    index_bits: int
    over_cap: int
    job_categories: tuple[str, ...]
    by_job_category: bool = True  # False: the plan declined them, so an index holds none
    open_gaps: tuple[LogGap, ...] = ()  # in the modeler's log, as the report shows them
    deposited: Binary = b""  # at the regulator: the modeler's own copy of all this, sealed
    # At the regulator: the stamp of the last answer that it could count. Earlier releases kept a
    # row for everyone who had answered instead.
    answered_by: int = 0
    people: int = 0  # of a monitored period: those whose shares both parties had

    @property
    def is_monitoring(self) -> bool:
        return self.source.startswith("monitored ")  # as every `Monitored.key` does

    def covers(self, date: datetime) -> bool:
        return (self.since is None or self.since <= date) and date < self.until

    def meaning(self, index: int) -> tuple[str | None, bool] | None:
        """The job category, and whether the decision is favourable. None for an empty slot."""
        job, case = divmod(index - 1, 2)  # a log's two cases are selected and rejected
        names = self.job_categories or (None,)
        return (names[job], case == 0) if 0 <= job < len(names) else None

    def says(self, index: int, job_category: str | None, favourable: bool) -> bool:
        if (meaning := self.meaning(index)) is None:
            return False
        same_job = not self.by_job_category or job_key(meaning[0]) == job_key(job_category)
        return same_job and meaning[1] == favourable


class Bindings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = database.bulk(database.insert(bindings))

    def cohort_key(self, cohort: bytes) -> Key:
        return self._database.vault.cohort_key(cohort)

    def add(self, db: sa.Connection, audit: BoundAudit) -> None:
        cohort = bytes.fromhex(audit.cohort_id)
        names = self._database.vault.cohort_key(cohort).seal_name(json.dumps(audit.job_categories))
        terms = audit.model_copy(update={"job_categories": ()}).to_json()
        row = {"cohort": cohort, "id": audit.id, "source": audit.source}
        db.execute(sa.insert(bound_audits), row | {"terms": terms, "job_categories": names})

    def keep(
        self,
        db: sa.Connection,
        audit: BoundAudit,
        subjects: Bytes,
        key_slots: NDArray[np.uint32],
        contents: Bytes,
    ) -> None:
        """A row of `contents` for each subject, under that person's key in the vault."""
        cohort, vault = bytes.fromhex(audit.cohort_id), self._database.vault
        for start in range(0, len(subjects), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            blinded = vault.cohort_key(cohort).blind(subjects[part].tobytes())
            boxes = vault.people(cohort).seal(key_slots[part], contents[part])
            rows = [
                {"cohort": cohort, "audit": audit.id, "box": box.tobytes()}
                | {"subject": blinded[KEY * place : KEY * (place + 1)]}
                for place, box in enumerate(boxes)
            ]
            self._insert(db, rows)

    def covering(self, source: str, date: datetime) -> list[BoundAudit]:
        """The audits that answer for a receipt of this source and date, the earliest first."""
        query = sa.select(bound_audits).where(bound_audits.c.source == source)
        with self._database.read() as db:
            audits = [self._open(row) for row in db.execute(query)]
        return sorted((one for one in audits if one.covers(date)), key=lambda one: one.issued)

    def get(self, cohort: bytes, id: str) -> BoundAudit | None:
        query = sa.select(bound_audits).filter_by(cohort=cohort, id=id)
        with self._database.read() as db:
            row = db.execute(query).first()
        return self._open(row) if row else None

    def of_cohort(self, cohort: bytes) -> list[BoundAudit]:
        query = sa.select(bound_audits.c.terms).filter_by(cohort=cohort)
        with self._database.read() as db:
            return [BoundAudit.from_json(one) for one in db.scalars(query)]

    def kept(self, audit: BoundAudit, subject: str) -> Bytes | None:
        """None if the audit did not have the person, or they have withdrawn since."""
        return self.kept_for(audit, handle(bytes.fromhex(audit.cohort_id), subject))

    def kept_for(self, audit: BoundAudit, person: bytes) -> Bytes | None:
        """The same, by handle."""
        cohort, vault = bytes.fromhex(audit.cohort_id), self._database.vault
        query = sa.select(bindings.c.box).where(
            bindings.c.cohort == cohort,
            bindings.c.subject == vault.cohort_key(cohort).blind(person),
            bindings.c.audit == audit.id,
        )
        with self._database.read() as db:
            box = db.scalar(query)
        if box is None:
            return None
        contents, alive = vault.people(cohort).open(np.frombuffer(box, np.uint8)[None])
        content: Bytes = contents[0]
        return content if alive[0] else None

    def had_answered(self, audit: BoundAudit, subject: str) -> bool:
        """At the regulator: whether the audit could have counted answers that are still here."""
        cohort = bytes.fromhex(audit.cohort_id)
        since = auditable_since(self._database, cohort, handle(cohort, subject))
        return since is not None and since <= audit.answered_by

    def was_surely_logged(self, audit: BoundAudit, subject: str, date: datetime) -> bool:
        """At the regulator: whether an honest modeler's log held this person's decision of then.

        It does not if the cohort was not yet open, or if the person withdrew afterwards.
        """
        cohort, at = bytes.fromhex(audit.cohort_id), clock.micros(date)
        with self._database.read() as db:
            opened_by = first_answers.earliest(db, cohort)
        withdrawn = first_answers.withdrawn_at(self._database, cohort, handle(cohort, subject))
        return opened_by is not None and opened_by <= at and (withdrawn or 0) < at

    def _open(self, row: Any) -> BoundAudit:
        """Without its job categories, once the cohort has expired."""
        key = self._database.vault.key(row.cohort, COHORT_KEY)
        names = tuple(json.loads(key.open_name(row.job_categories))) if key else ()
        return BoundAudit.from_json(row.terms).model_copy(update={"job_categories": names})
