"""At every start, a party asks the other for what a restore from a backup may have cost it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from grpc import ServicerContext as Context

from blindfair.rpc.connection import Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.cohorts.link_records import LinkRecords
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime.server import Identity


@dataclass
class RecallService:
    identity: Identity
    cohorts: Cohorts
    shares: Shares
    link_records: LinkRecords
    ledger: Ledger
    certificates: Callable[[], list[str]]
    peer: Connection
    store: Callable[[Sequence[peer_pb2.Delivery]], object]
    done: threading.Event
    peer_is_back: Callable[[], None]

    def Recall(
        self, request: peer_pb2.RecallRequest, context: Context
    ) -> Iterator[peer_pb2.RecallResponse]:
        self.peer_is_back()
        is_regulator, known = self.identity.party == "regulator", set(request.runs)
        checksums = set(request.link_checksums)
        for cohort in list(self.cohorts):
            if cohort.state != "expired":
                if cohort.state == "open" or (is_regulator and cohort.state == "lost"):
                    signed = peer_pb2.Delivery(cohort_json=cohort.countersigned)
                    yield peer_pb2.RecallResponse(deliveries=[signed])
                elif is_regulator:
                    proposal = peer_pb2.Delivery(proposal_json=cohort.proposal.to_json())
                    yield peer_pb2.RecallResponse(deliveries=[proposal])
                for part in self.ledger.hand_back(cohort.id, known):
                    yield peer_pb2.RecallResponse(cohort=cohort.id, ledger=part)
                for updates in self.shares.withdrawals(cohort.id):
                    deliveries = [peer_pb2.Delivery(share=update) for update in updates]
                    yield peer_pb2.RecallResponse(deliveries=deliveries)
                if self.link_records.checksum(cohort.id) not in checksums:
                    for records in self.link_records.pages(cohort.id):
                        deliveries = [peer_pb2.Delivery(link_record=one) for one in records]
                        yield peer_pb2.RecallResponse(deliveries=deliveries)
        for document in self.certificates():
            yield peer_pb2.RecallResponse(deliveries=[peer_pb2.Delivery(certificate_json=document)])

    def ask(self) -> None:
        known = set(self.certificates())  # to verify all again would slow a first job
        runs = [entry.run for one in list(self.cohorts) for entry in self.ledger.entries(one.id)]
        checksums = [self.link_records.checksum(one.id) for one in list(self.cohorts)]
        with self.peer.call(peer_pb2_grpc.PeerServiceStub) as other:
            responses = other.Recall(peer_pb2.RecallRequest(runs=runs, link_checksums=checksums))
            for id, alike in groupby(responses, lambda recalled: recalled.cohort):
                if (cohort := self.cohorts.get(id)) and cohort.state != "expired":
                    self.ledger.take_back(cohort, (recalled.ledger for recalled in alike))
                    continue
                for recalled in alike:
                    if news := [
                        one for one in recalled.deliveries if one.certificate_json not in known
                    ]:
                        self.store(news)
        self.done.set()
