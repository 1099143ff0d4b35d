"""Storing what the regulator delivers. Any item may arrive twice, or after a later one."""

from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from blindfair import identity, shares
from blindfair.agreement import Proposal
from blindfair.errors import RefusedError
from blindfair.v1.peer_pb2 import Delivery, ShareUpdate
from blindfair_services.daemon import telemetry
from blindfair_services.modeler.decisions import Decider
from blindfair_services.party.cohorts import StoredCohort
from blindfair_services.party.node import Node
from blindfair_services.party.shares import share_row


class Inbox:
    def __init__(self, node: Node, decider: Decider) -> None:
        self._node, self._decider = node, decider

    def store(self, deliveries: Sequence[Delivery]) -> None:
        updates: dict[bytes, list[ShareUpdate]] = {}
        for delivery in deliveries:
            if delivery.HasField("share"):
                updates.setdefault(delivery.share.cohort, []).append(delivery.share)
            elif delivery.HasField("proposal_json"):
                self._store_proposal(Proposal.from_json(delivery.proposal_json))
            else:
                self._decider.store_certificate(delivery.certificate_json)
        for id, changes in updates.items():
            if (cohort := self._node.cohorts.get(id)) and cohort.secret:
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
        with self._node.database.write() as db:
            if cohort.state == "expired":
                return
            self._node.shares.put(db, rows)
            erased = [self._node.shares.withdraw(db, cohort, update) for update in withdrawals]
        telemetry.SUBMISSIONS.inc(len(rows))
        if any(erased):
            self._node.janitor.scrub()

    def _store_proposal(self, proposal: Proposal) -> None:
        node = self._node
        proposal.check_signature(node.roots["regulator"], "regulator")
        if proposal.modeler != identity.fingerprint(node.roots["modeler"]):
            raise RefusedError("The proposal is for another modeler.")
        with node.database.write() as db:
            if node.cohorts.add(db, proposal, None):
                node.log.add(db, "regulator", "propose cohort", cohort=proposal.terms.name)
        node.cohorts.reload()
        node.janitor.chore.wake()
