"""Which links went out by email. It is kept here so that all operators share one record."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import ERASED_WITH_COHORT, metadata

_PAGE_ROWS = 50_000

mailings = sa.Table(
    "mailings",
    metadata,
    sa.Column("cohort", sa.LargeBinary, primary_key=True),
    sa.Column("item", sa.LargeBinary, primary_key=True),
    sa.Column("sent", sa.Boolean, nullable=False),  # false: claimed, and not yet settled
    info=ERASED_WITH_COHORT,
)


class Mailings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def pages(self, cohort: bytes) -> Iterator[Sequence[tuple[bytes, bool]]]:
        query = sa.select(mailings.c.item, mailings.c.sent).where(mailings.c.cohort == cohort)
        query, last = query.order_by(mailings.c.item).limit(_PAGE_ROWS), b""
        while True:
            with self._database.read() as db:
                rows = db.execute(query.where(mailings.c.item > last)).tuples().all()
            if not rows:
                return
            yield rows
            last = rows[-1][0]

    def claim(self, cohort: bytes, item: bytes) -> bool:
        insert = self._database.insert(mailings).on_conflict_do_nothing()
        added = insert.values(cohort=cohort, item=item, sent=False).returning(mailings.c.item)
        with self._database.write() as db:
            return db.scalar(added) is not None

    def settle(self, cohort: bytes, item: bytes, sent: bool) -> None:
        claimed = (mailings.c.cohort == cohort, mailings.c.item == item, ~mailings.c.sent)
        change = sa.update(mailings).values(sent=True) if sent else sa.delete(mailings)
        with self._database.write() as db:
            db.execute(change.where(*claimed))
