"""Agreeing on a cohort and delivering its people's shares: each party's calls."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from grpc import ServicerContext as Context

from blindfair.crypto import identity
from blindfair.documents.agreement import Cohort, Proposal
from blindfair.documents.terms import Terms
from blindfair.errors import InputError
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1 import peer_pb2, peer_pb2_grpc
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.cohorts.hand_off import HandOffs
from blindfair_services.cohorts.inbox import Inbox
from blindfair_services.cohorts.opening import Opener
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity


@dataclass
class RegulatorCohortService:
    identity: Identity
    database: Database
    cohorts: Cohorts
    opener: Opener
    outbox: Outbox
    eraser: Eraser
    log: Log
    admit: Callable[[sa.Connection, Proposal], None]  # writes the rulings for a new cohort
    send_rulings: Callable[[], None]

    def ProposeCohort(
        self, request: pb.ProposeCohortRequest, context: Context
    ) -> pb.ProposeCohortResponse:
        # Made anew, so that the notice explains these very terms, whatever the caller sent.
        terms = Terms(**dict(Terms.from_json(request.terms_json)))
        terms.check_new()
        if terms.expires <= now():
            raise InputError("The cohort's expiry date has passed. Choose one in the future.")
        if terms.page_host:
            terms.page_host.check_is_not(identity.name_of(self.identity.roots["modeler"]))
        proposal = Proposal(
            terms=terms,
            regulator=identity.fingerprint(self.identity.roots["regulator"]),
            modeler=identity.fingerprint(self.identity.roots["modeler"]),
            nonce=secrets.token_bytes(16),
        ).sign(self.identity.signer)
        with self.database.write() as db:
            if not self.cohorts.add(db, proposal, secrets.token_bytes(32)):
                raise InputError(f"There is a cohort {terms.name} already. Choose another name.")
            self.admit(db, proposal)
            delivery = peer_pb2.Delivery(proposal_json=proposal.to_json())
            self.outbox.put_document(db, proposal.id, delivery)
            self.log.add(db, caller.get(), "propose cohort", cohort=terms.name)
        self.cohorts.reload()
        self.eraser.background.wake()
        self.outbox.expedite(proposal.id)
        self.send_rulings()
        return pb.ProposeCohortResponse()

    def Countersign(
        self, request: peer_pb2.CountersignRequest, context: Context
    ) -> peer_pb2.CountersignResponse:
        self.opener.open(Cohort.from_json(request.cohort_json))
        return peer_pb2.CountersignResponse()

    def ReportLostKey(
        self, request: peer_pb2.ReportLostKeyRequest, context: Context
    ) -> peer_pb2.ReportLostKeyResponse:
        self.opener.close(request.cohort)
        return peer_pb2.ReportLostKeyResponse()

    def CatchUp(
        self, request: peer_pb2.CatchUpRequest, context: Context
    ) -> peer_pb2.CatchUpResponse:
        self.outbox.deliver()
        return peer_pb2.CatchUpResponse()


@dataclass
class ModelerCohortService:
    identity: Identity
    database: Database
    cohorts: Cohorts
    inbox: Inbox
    hand_offs: HandOffs
    regulator: Connection
    log: Log

    def AcceptCohort(
        self, request: pb.AcceptCohortRequest, context: Context
    ) -> pb.AcceptCohortResponse:
        stored = self.cohorts.named(request.name)
        if stored.state != "proposed":
            stored.require_open()
        else:
            stored.terms.check_notice()
            if stored.proposal.version > 1:
                stored.terms.check_new()
        key = X25519PrivateKey.from_private_bytes(stored.secret)
        cohort = Cohort(
            proposal=stored.proposal,
            modeler_root=self.identity.roots["modeler"].public_bytes(Encoding.DER),
            share_key=key.public_key().public_bytes_raw(),
        ).sign(self.identity.signer)
        with self.database.write() as db:
            self.cohorts.countersign(db, cohort)
        self.cohorts.reload()
        signed = self.cohorts.named(request.name).countersigned
        with self.regulator.call(peer_pb2_grpc.RegulatorPeerServiceStub) as regulator:
            regulator.Countersign(peer_pb2.CountersignRequest(cohort_json=signed))
        if stored.state == "proposed":
            with self.database.write() as db:
                self.cohorts.update(db, stored.id, state="open")
                self.log.add(db, caller.get(), "accept cohort", cohort=request.name)
            self.cohorts.reload()
        self.hand_offs.fetch_key(stored)
        return pb.AcceptCohortResponse()

    def Deliver(
        self, request: peer_pb2.DeliverRequest, context: Context
    ) -> peer_pb2.DeliverResponse:
        return peer_pb2.DeliverResponse(complaints=self.inbox.store(request.deliveries))
