"""Issuing, activating and ending certificates. Each kind of decision has at most one in force."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

import sqlalchemy as sa

from blindfair.documents.certificate import Certificate
from blindfair.documents.reasons import ReasonTable
from blindfair.documents.summary import LabelCounts
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError, RefusedError, VerificationError
from blindfair.families.public import Committed
from blindfair.record import now
from blindfair.v1.peer_pb2 import Delivery
from blindfair_services.certification.certificates import Certificates, news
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
        held: bool,
    ) -> Certificate:
        self.governance.check(db, cohort.require_open(), decision)  # it may have changed meanwhile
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
            held=held,
            valid_from=self._next_start(db, decision),
        )
        self._publish(db, certificate)
        self._supersede(db, certificate)
        return certificate

    def check_activation(self, name: str) -> None:
        with self.database.read() as db:
            self._check_activation(db, self.certificates.get(name))

    def activate(self, name: str, actor: Caller) -> list[Certificate]:
        """Put a held certificate in force now. Returns it between its neighbours."""
        with self.database.write() as db:
            certificate = self.certificates.get(name)
            self._check_activation(db, certificate)
            if certificate.on_hold:
                start = max(self._next_start(db, certificate.decision), certificate.valid_from)
                activated = certificate.model_copy(update={"activated": start})
                certificate = activated.sign(self.identity.signer)
                self._publish(db, certificate)
                self._supersede(db, certificate)
                self.log.add(db, actor, "activate", certificate=certificate.id)
            around = self.certificates.neighbours(db, certificate)
        self.outbox.background.wake()
        return around

    def recall(self, certificate: Certificate) -> None:
        """Store a certificate of ours that the modeler sent back after a restore.

        The modeler may keep others back.
        """
        certificate.verify(self.identity.roots["regulator"])
        if certificate.modeler_root != self.identity.roots["modeler"]:
            raise VerificationError("The certificate was issued to another modeler.")
        with self.database.write() as db:
            ours = self.certificates.find(db, certificate.id)
            if ours and news(certificate, ours) and (lacked := news(ours, certificate)):
                certificate = certificate.model_copy(update=lacked).sign(self.identity.signer)
                self._publish(db, certificate)
            elif not self.certificates.put(db, certificate):
                return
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

    def _check_activation(self, db: sa.Connection, certificate: Certificate) -> None:
        """A repeat passes, and changes nothing."""
        if certificate.on_hold and not certificate.ended and now() < certificate.valid_until:
            self.governance.check_activation(db, certificate)
        elif reason := certificate.why_not_in_force(max(now(), certificate.starts or now())):
            raise RefusedError(
                f"Certificate {certificate.id} cannot be activated, as {reason}. "
                "Certify the model again."
            )

    def _next_start(self, db: sa.Connection, decision: str) -> datetime:
        """Now, unless the clock was set back."""
        previous = self.certificates.last_issued(db, decision)
        if previous and previous.starts:
            return max(now(), previous.starts + timedelta(microseconds=1))
        return now()

    def _supersede(self, db: sa.Connection, added: Certificate) -> None:
        """End whichever of this certificate and its two neighbours overlaps the next."""
        around = self.certificates.neighbours(db, added)
        for earlier, later in pairwise(around):
            if earlier.in_force(later.starts):
                self._publish(db, earlier.end(self.identity.signer, "superseded", at=later.starts))

    def _publish(self, db: sa.Connection, certificate: Certificate) -> None:
        self.certificates.put(db, certificate)
        delivery = Delivery(certificate_json=certificate.to_json())
        self.outbox.put_document(db, certificate.id.encode(), delivery)
