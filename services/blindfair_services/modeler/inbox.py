"""Storing what the regulator delivers. Any item may arrive twice, or after a later one."""

from collections.abc import Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from blindfair.crypto import identity, shares
from blindfair.documents.agreement import Proposal
from blindfair.errors import RefusedError
from blindfair.v1.peer_pb2 import Delivery, ShareUpdate
from blindfair_services.daemon import telemetry
from blindfair_services.daemon.access import Caller
from blindfair_services.daemon.database import Database
from blindfair_services.daemon.server import Identity
from blindfair_services.store.certified import CertifiedModels
from blindfair_services.store.cohorts import Cohorts, StoredCohort
from blindfair_services.store.erasure import Janitor
from blindfair_services.store.log import Log
from blindfair_services.store.shares import Shares, share_row


@dataclass
class Inbox:
    identity: Identity
    database: Database
    cohorts: Cohorts
    shares: Shares
    models: CertifiedModels
    janitor: Janitor
    log: Log

    def store(self, deliveries: Sequence[Delivery]) -> None:
        updates: dict[bytes, list[ShareUpdate]] = {}
        for delivery in deliveries:
            if delivery.HasField("share"):
                updates.setdefault(delivery.share.cohort, []).append(delivery.share)
            elif delivery.HasField("proposal_json"):
                self._store_proposal(Proposal.from_json(delivery.proposal_json))
            else:
                self.models.store_certificate(delivery.certificate_json)
        for id, changes in updates.items():
            if (cohort := self.cohorts.get(id)) and cohort.secret:
                self._store_shares(cohort, changes)

    def _store_shares(self, cohort: StoredCohort, updates: list[ShareUpdate]) -> None:
        key, bits = X25519PrivateKey.from_private_bytes(cohort.secret), cohort.terms.answer_bits
        rows, withdrawals = [], []
        for update in updates:
            if update.HasField("withdrawal"):
                withdrawals.append(update)
            else:
                # A share that does not open still replaces the person's earlier one.
                opened = shares.unseal(update.sealed_share, bits, cohort.id, update.subject, key)
                rows.append(share_row(cohort, update.subject, update.stamp, *(opened or (0, None))))
        with self.database.write() as db:
            if cohort.state == "expired":
                return
            self.shares.put(db, rows)
            erased = [self.shares.withdraw(db, cohort, update) for update in withdrawals]
        telemetry.SUBMISSIONS.inc(len(rows))
        if any(erased):
            self.janitor.scrub()

    def _store_proposal(self, proposal: Proposal) -> None:
        proposal.check_signature(self.identity.roots["regulator"], "regulator")
        if proposal.modeler != identity.fingerprint(self.identity.roots["modeler"]):
            raise RefusedError("The proposal is for another modeler.")
        with self.database.write() as db:
            if self.cohorts.add(db, proposal, None):
                self.log.add(db, Caller("regulator"), "propose cohort", cohort=proposal.terms.name)
        self.cohorts.reload()
        self.janitor.chore.wake()
