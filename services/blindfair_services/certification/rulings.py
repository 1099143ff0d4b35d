"""The latest signed ruling on each matter. Both parties keep all of them, as with certificates."""

from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import sqlalchemy as sa

from blindfair.documents.ruling import Governs, Lifted, Order, Ruling
from blindfair.errors import VerificationError
from blindfair.record import now
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.schema import certificates, cohorts, metadata, modeler_column
from blindfair_services.runtime.server import Identity

rulings = sa.Table(
    "rulings",
    metadata,
    modeler_column(primary_key=True),
    sa.Column("action", sa.Text, primary_key=True),
    sa.Column("matter", sa.Text, primary_key=True),
    sa.Column("document", sa.Text, nullable=False),
)

Kind = TypeVar("Kind", Governs, Lifted)


@dataclass
class Rulings:
    identity: Identity
    database: Database
    modeler: str

    def make(self, db: sa.Connection, order: Order) -> None:
        at = now()
        if earlier := self._stored(
            db, order.action, order.matter
        ):  # the clock may have been set back
            at = max(at, earlier.at + timedelta(microseconds=1))
        self._put(db, Ruling(at=at, order=order).sign(self.identity.signer))

    def recall(self, ruling: Ruling) -> None:
        """Store a ruling from the other party.

        The modeler may keep some back, but cannot invent any or pass off another's as its own.
        """
        ruling.check_signature(self.identity.roots["regulator"], "regulator")
        with self.database.write() as db:
            if self._is_anothers(db, ruling.order):
                raise VerificationError("The ruling is about another modeler.")
            stored = self._stored(db, ruling.order.action, ruling.order.matter)
            if stored is None or stored.at < ruling.at:
                self._put(db, ruling)

    def ordered(self, db: sa.Connection, kind: type[Kind], matter: str) -> Kind | None:
        ruling = self._stored(db, kind.model_fields["action"].default, matter)
        return ruling.order if ruling and isinstance(ruling.order, kind) else None

    def documents(self) -> list[str]:
        with self.database.read() as db:
            return list(db.scalars(self._documents()))

    def _is_anothers(self, db: sa.Connection, order: Order) -> bool:
        """A ruling names no modeler. One about something that a restore has lost may be ours."""
        if isinstance(order, Governs):
            cohort = bytes.fromhex(order.cohort.id)
            owner = sa.select(cohorts.c.modeler).where(cohorts.c.id == cohort)
        else:
            owner = sa.select(certificates.c.modeler).where(certificates.c.id == order.certificate)
        return db.scalar(owner) not in (None, self.modeler)

    def _put(self, db: sa.Connection, ruling: Ruling) -> None:
        row = {
            "modeler": self.modeler,
            "action": ruling.order.action,
            "matter": ruling.order.matter,
        }
        db.execute(self.database.upsert(rulings), row | {"document": ruling.to_json()})

    def _stored(self, db: sa.Connection, action: str, matter: str) -> Ruling | None:
        same = (rulings.c.action == action, rulings.c.matter == matter)
        document = db.scalar(self._documents().where(*same))
        return Ruling.from_json(document) if document else None

    def _documents(self) -> sa.Select[str]:
        return sa.select(rulings.c.document).where(rulings.c.modeler == self.modeler)
