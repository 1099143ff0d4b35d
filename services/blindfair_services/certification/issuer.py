"""Issuing and ending certificates. For each kind of decision, at most one is in force at a time."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

import sqlalchemy as sa

from blindfair.documents.certificate import Certificate
from blindfair.documents.reasons import ReasonTable
from blindfair.documents.summary import LabelCounts
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError, VerificationError
from blindfair.families.public import Committed
from blindfair.record import now
from blindfair.v1.peer_pb2 import Delivery
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.governance import Governance
from blindfair_services.certification.protocol import Statement
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity


@dataclass
class Issuer:
    identity: Identity
    database: Database
    certificates: Certificates
    governance: Governance
    outbox: Outbox
    log: Log

    def check(self, cohort: StoredCohort, decision: str) -> None:
        with self.database.read() as db:
            self.governance.check(db, cohort, decision)

    def issue(
        self,
        db: sa.Connection,
        cohort: StoredCohort,
        decision: str,
        statement: Statement,
        absent: int,
        label_counts: LabelCounts | None,
        model: Committed,
        schema: Schema,
        *,
        reason_table: ReasonTable | None,
    ) -> Certificate:
        self.governance.check(db, cohort.require_open(), decision)  # it may have changed meanwhile
        start = now()
        if previous := self.certificates.last_issued(db, decision):
            start = max(start, previous.valid_from + timedelta(microseconds=1))
        certificate = Certificate.issue(
            self.identity.signer,
            regulator=self.identity.roots["regulator"],
            modeler=self.identity.roots["modeler"],
            terms=cohort.terms,
            cohort_id=cohort.id.hex(),
            decision=decision,
            people=statement.people,
            missing=statement.missing,
            absent=absent,
            label_counts=label_counts,
            model=model,
            table_schema=schema,
            reason_table=reason_table,
            valid_from=start,
        )
        self._publish(db, certificate)
        self._supersede(db, certificate)
        return certificate

    def recall(self, certificate: Certificate) -> None:
        """Store a certificate of ours that the modeler sent back after a restore.

        The modeler may keep others back.
        """
        certificate.verify(self.identity.roots["regulator"])
        if certificate.modeler_root != self.identity.roots["modeler"]:
            raise VerificationError("The certificate was issued to another modeler.")
        with self.database.write() as db:
            if self.certificates.put(db, certificate):
                self._supersede(db, certificate)

    def revoke(self, name: str, reason: str, actor: Caller) -> Certificate:
        if not reason.strip():
            raise InputError("Give the reason for the revocation. It goes into the certificate.")
        with self.database.write() as db:
            revoked = self.certificates.get(name).end(self.identity.signer, "revoked", note=reason)
            self._publish(db, revoked)
            self.log.add(db, actor, "revoke", certificate=revoked.id)
        self.outbox.expedite(revoked.id.encode())
        return revoked

    def _supersede(self, db: sa.Connection, added: Certificate) -> None:
        """End whichever of this certificate and its two neighbours overlaps the next."""
        around = self.certificates.neighbours(db, added)
        for earlier, later in pairwise(around):
            if earlier.in_force(later.valid_from):
                self._publish(
                    db, earlier.end(self.identity.signer, "superseded", at=later.valid_from)
                )

    def _publish(self, db: sa.Connection, certificate: Certificate) -> None:
        self.certificates.put(db, certificate)
        delivery = Delivery(certificate_json=certificate.to_json())
        self.outbox.put_document(db, certificate.id.encode(), delivery)
