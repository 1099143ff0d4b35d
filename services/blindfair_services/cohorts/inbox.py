"""Storing what the regulator delivers. Any item may arrive twice, or after a later one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from blindfair.crypto import identity
from blindfair.crypto.shares import KEY, Unsealer
from blindfair.documents.agreement import Cohort, Proposal
from blindfair.errors import InputError, RefusedError, UnavailableError
from blindfair.rpc.connection import Connection
from blindfair.v1.peer_pb2 import Complaint, Delivery, LinkRecord, ReportLostKeyRequest, ShareUpdate
from blindfair.v1.peer_pb2_grpc import RegulatorPeerServiceStub
from blindfair_services.cohorts import complaint
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.cohorts.link_records import LinkRecords
from blindfair_services.cohorts.shares import Share, Shares
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime import telemetry
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity

_REGULATOR = Caller("regulator")


@dataclass
class Inbox:
    identity: Identity
    database: Database
    cohorts: Cohorts
    shares: Shares
    store_certificate: Callable[[str], None]
    eraser: Eraser
    regulator: Connection
    log: Log

    def store(self, deliveries: Sequence[Delivery]) -> list[Complaint]:
        """Returns a complaint about each upload that does not open."""
        updates: dict[bytes, list[ShareUpdate]] = {}
        links: dict[bytes, list[LinkRecord]] = {}
        for delivery in deliveries:
            if delivery.HasField("share"):
                update = delivery.share
                if len(update.subject) != KEY:
                    raise InputError(f"A subject takes {KEY} bytes.")
                updates.setdefault(update.cohort, []).append(update)
            elif delivery.HasField("link_record"):
                record = delivery.link_record
                if len(record.subject) != KEY or len(record.mac) != KEY:
                    raise InputError(f"A subject and a MAC take {KEY} bytes each.")
                links.setdefault(record.cohort, []).append(record)
            elif delivery.HasField("proposal_json"):
                self._store_proposal(Proposal.from_json(delivery.proposal_json))
            elif delivery.HasField("cohort_json"):
                self._store_cohort(Cohort.from_json(delivery.cohort_json))
            else:
                self.store_certificate(delivery.certificate_json)
        for id, records in links.items():
            cohort = self._agreed(id)
            with self.database.write() as db:
                if cohort.state != "expired":
                    LinkRecords(self.database).put(db, id, records)
        return [one for id, changes in updates.items() for one in self._store_changes(id, changes)]

    def _agreed(self, id: bytes) -> StoredCohort:
        cohort = self.cohorts.get(id)
        if cohort is None or cohort.state == "proposed":
            raise UnavailableError(
                "The modeler was restored from a backup, and has yet to recall this cohort."
            )
        return cohort

    def _store_changes(self, id: bytes, updates: list[ShareUpdate]) -> list[Complaint]:
        cohort = self._agreed(id)
        if cohort.state == "expired":
            return []
        withdrawals = [update for update in updates if update.HasField("withdrawal")]
        uploads = [update for update in updates if update.HasField("sealed_share")]
        if uploads and cohort.state == "lost":
            self._report_lost_key(id)
            uploads = []
        opened, complaints = _unseal(cohort, uploads)
        with self.database.write() as db:
            if cohort.state == "expired":
                return []
            for update in withdrawals:  # first, or a later share would hide one
                self.shares.withdraw(db, cohort, update)
            self.shares.put(db, cohort, opened, [update.stamp for update in uploads])
        telemetry.SUBMISSIONS.labels(self.cohorts.modeler).inc(len(opened))
        return complaints

    def _store_proposal(self, proposal: Proposal) -> None:
        proposal.check_signature(self.identity.roots["regulator"], "regulator")
        if proposal.modeler != identity.fingerprint(self.identity.roots["modeler"]):
            raise RefusedError("The proposal is for another modeler.")
        # The key is drawn now, so that every backup that has the proposal has the key too.
        key = X25519PrivateKey.generate().private_bytes_raw()
        with self.database.write() as db:
            if self.cohorts.add(db, proposal, key):
                self.log.add(db, _REGULATOR, "propose cohort", cohort=proposal.terms.name)
        self.cohorts.reload()
        self.eraser.background.wake()

    def _store_cohort(self, signed: Cohort) -> None:
        """Store a cohort that we have countersigned, which a restored backup may not know."""
        signed.verify(self.identity.roots["regulator"])
        if self.cohorts.get(signed.proposal.id) is None:
            self._store_proposal(signed.proposal)
        cohort = self.cohorts.get(signed.proposal.id)
        if cohort is None or cohort.state in ("open", "expired"):
            return
        ours = X25519PrivateKey.from_private_bytes(cohort.secret).public_key().public_bytes_raw()
        has_key = ours == signed.share_key
        if cohort.state == "proposed":
            with self.database.write() as db:
                state = "open" if has_key else "lost"
                self.cohorts.update(db, cohort.id, countersigned=signed.to_json(), state=state)
                if not has_key:
                    self.log.add(db, _REGULATOR, "find key lost", cohort=cohort.terms.name)
            self.cohorts.reload()
        if not has_key:
            self._report_lost_key(cohort.id)

    def _report_lost_key(self, cohort: bytes) -> None:
        with self.regulator.call(RegulatorPeerServiceStub) as regulator:
            regulator.ReportLostKey(ReportLostKeyRequest(cohort=cohort))


def _unseal(
    cohort: StoredCohort, uploads: list[ShareUpdate]
) -> tuple[list[Share], list[Complaint]]:
    key, bits = X25519PrivateKey.from_private_bytes(cohort.secret), cohort.terms.answer_bits
    unsealer, opened, complaints = Unsealer(cohort.id, bits, key), [], []
    for update in uploads:
        subject, sealed = update.subject, update.sealed_share
        if share := unsealer.unseal(sealed, subject):
            opened.append(Share(subject, *share))
        else:
            opened.append(Share(subject, 0, None))  # it still replaces the person's earlier one
            proof = complaint.make(sealed, bits, cohort.id, subject, key)
            complaints.append(
                Complaint(cohort=cohort.id, subject=subject, stamp=update.stamp, proof=proof)
            )
    return opened, complaints
