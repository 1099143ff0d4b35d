"""The regulator's record of people whom monitoring was not shown to count rightly.

A miscount keeps a standing from `holds`, so it outlives its person's withdrawal and its cohort.
It holds only a keyed digest of who it was, whose key is destroyed at expiry.
"""

from collections.abc import Iterable
from typing import Literal

import sqlalchemy as sa

from blindfair.monitoring.history import Miscount
from blindfair.record import now
from blindfair_services.audit.bindings import BoundAudit
from blindfair_services.runtime import clock, schema
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log

# The count differs from a signed receipt or from the lender's register, or was not shown.
Ground = Literal["receipt", "register", "silence"]

miscounts = sa.Table(
    "miscounts",
    schema.metadata,
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("cohort", sa.LargeBinary, nullable=False),
    sa.Column("report", sa.Text, nullable=False),
    sa.Column("result", sa.Text, nullable=False),
    sa.Column("found", sa.BigInteger, nullable=False),
)


class Miscounts:
    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log

    def record(
        self, audit: BoundAudit, handle: bytes, ground: Ground, stands: bool, actor: Caller
    ) -> None:
        """Add the miscount if it `stands`, and otherwise take back any earlier one."""
        cohort = bytes.fromhex(audit.cohort_id)
        about = f"miscount {ground} {audit.id}".encode() + handle
        id = self._database.vault.cohort_key(cohort).digest(about)
        result = "no-answer" if ground == "silence" else "counted-otherwise"
        is_known = sa.select(sa.exists().where(miscounts.c.id == id))
        with self._database.read() as db:
            if db.scalar(is_known) == stands:
                return
        with self._database.write() as db:
            db.execute(sa.delete(miscounts).where(miscounts.c.id == id))
            if stands:
                row = {"id": id, "cohort": cohort, "report": audit.id, "result": result}
                db.execute(sa.insert(miscounts), row | {"found": clock.micros(now())})
            action = "record miscount" if stands else "take back miscount"
            self._log.add(db, actor, action, cohort=audit.cohort, report=audit.id, result=result)

    def of(self, cohorts: Iterable[bytes], reports: Iterable[str]) -> list[Miscount]:
        """For each report and result, the latest. So a history stays small however many ask."""
        about, wanted = (miscounts.c.report, miscounts.c.result), set(reports)
        query = sa.select(*about, sa.func.max(miscounts.c.found)).group_by(*about).order_by(*about)
        with self._database.read() as db:
            rows = db.execute(query.where(miscounts.c.cohort.in_(list(cohorts)))).all()
        return [
            Miscount(report=report, result=result, found=clock.moment(found))
            for report, result, found in rows
            if report in wanted
        ]
