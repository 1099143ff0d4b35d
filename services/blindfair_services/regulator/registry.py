"""Issuing and ending certificates. For each kind of decision, at most one is in force at a time."""

from datetime import timedelta
from itertools import pairwise

import sqlalchemy as sa

from blindfair.certificate import Certificate
from blindfair.errors import InputError
from blindfair.record import now
from blindfair.v1.peer_pb2 import Delivery
from blindfair_services.party.cohorts import StoredCohort
from blindfair_services.party.node import Node
from blindfair_services.protocols.certification import Statement
from blindfair_services.regulator.outbox import Outbox


class Registry:
    def __init__(self, node: Node, outbox: Outbox) -> None:
        self._node, self._outbox = node, outbox

    def issue(
        self,
        db: sa.Connection,
        cohort: StoredCohort,
        decision: str,
        statement: Statement,
        absent: int,
    ) -> Certificate:
        node, start = self._node, now()
        if previous := node.certificates.last_issued(db, decision):
            start = max(start, previous.valid_from + timedelta(microseconds=1))
        certificate = Certificate.issue(
            node.signer,
            regulator=node.roots["regulator"],
            modeler=node.roots["modeler"],
            terms=cohort.require_open().terms,
            cohort_id=cohort.id.hex(),
            decision=decision,
            people=statement.people,
            missing=statement.missing,
            absent=absent,
            encoding=statement.encoding,
            commitments=statement.commitments,
            scale=statement.scale,
            valid_from=start,
        )
        self._publish(db, certificate)
        self._supersede(db, certificate)
        return certificate

    def recall(self, db: sa.Connection, certificate: Certificate) -> None:
        """One of ours that a restored backup may lack. The modeler may keep others back."""
        certificate.verify(self._node.roots["regulator"])
        if self._node.certificates.put(db, certificate):
            self._supersede(db, certificate)

    def revoke(self, name: str, reason: str, actor: object) -> Certificate:
        if not reason.strip():
            raise InputError("Give the reason for the revocation. It goes into the certificate.")
        with self._node.database.write() as db:
            revoked = self._node.certificates.get(name).end(
                self._node.signer, "revoked", note=reason
            )
            self._publish(db, revoked)
            self._node.log.add(db, actor, "revoke", certificate=revoked.id)
        self._outbox.expedite(revoked.id.encode())
        return revoked

    def _supersede(self, db: sa.Connection, added: Certificate) -> None:
        """End whichever of this certificate and its two neighbours overlaps the next."""
        around = self._node.certificates.neighbours(db, added)
        for earlier, later in pairwise(around):
            if earlier.in_force(later.valid_from):
                self._publish(db, earlier.end(self._node.signer, "superseded", at=later.valid_from))

    def _publish(self, db: sa.Connection, certificate: Certificate) -> None:
        self._node.certificates.put(db, certificate)
        delivery = Delivery(certificate_json=certificate.to_json())
        self._outbox.put_document(db, certificate.id.encode(), delivery)
