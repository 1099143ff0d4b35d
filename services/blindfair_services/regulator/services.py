"""What the regulator offers to its operators and to the modeler."""

import secrets
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.crypto import identity
from blindfair.crypto.shares import KEY
from blindfair.documents.agreement import Cohort, Proposal
from blindfair.documents.terms import Terms
from blindfair.errors import InputError
from blindfair.record import now
from blindfair.v1 import operator_pb2 as op
from blindfair.v1 import operator_pb2_grpc, peer_pb2, peer_pb2_grpc
from blindfair_services.certification.governance_service import RulingExchange
from blindfair_services.certification.issuer import Issuer
from blindfair_services.challenges.adjudicator import Challenges
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.cohorts.intake import token
from blindfair_services.cohorts.opening import Opener
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity


@dataclass
class RegulatorService(operator_pb2_grpc.RegulatorServiceServicer):
    identity: Identity
    database: Database
    cohorts: Cohorts
    outbox: Outbox
    issuer: Issuer
    rulings: RulingExchange
    challenges: Challenges
    eraser: Eraser
    log: Log
    address: str  # of the public port

    def ProposeCohort(
        self, request: op.ProposeCohortRequest, context: Context
    ) -> op.ProposeCohortResponse:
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
            self.issuer.governance.admit(db, proposal)
            delivery = peer_pb2.Delivery(proposal_json=proposal.to_json())
            self.outbox.put_document(db, proposal.id, delivery)
            self.log.add(db, caller.get(), "propose cohort", cohort=terms.name)
        self.cohorts.reload()
        self.eraser.background.wake()
        self.outbox.expedite(proposal.id)
        self.rulings.expedite()
        return op.ProposeCohortResponse()

    def Invite(self, request: op.InviteRequest, context: Context) -> op.InviteResponse:
        cohort, subjects = self.cohorts.named(request.cohort).require_open(), request.subjects
        if len(subjects) % KEY:
            raise InputError(f"A subject takes {KEY} bytes.")
        tokens = [token(cohort, subjects[at : at + KEY]) for at in range(0, len(subjects), KEY)]
        with self.database.write() as db:
            self.log.add(db, caller.get(), "invite", cohort=request.cohort, count=len(tokens))
        return op.InviteResponse(address=self.address, tokens=b"".join(tokens))

    def Revoke(self, request: op.RevokeRequest, context: Context) -> op.RevokeResponse:
        revoked = self.issuer.revoke(request.certificate, request.reason, caller.get())
        return op.RevokeResponse(certificate_json=revoked.to_json())

    def FileChallenge(
        self, request: op.FileChallengeRequest, context: Context
    ) -> op.FileChallengeResponse:
        answer = self.challenges.settle(request.dispute, caller.get())
        return op.FileChallengeResponse(answer=answer)


@dataclass
class RegulatorPeerService(peer_pb2_grpc.RegulatorPeerServiceServicer):
    opener: Opener
    outbox: Outbox

    def CatchUp(
        self, request: peer_pb2.CatchUpRequest, context: Context
    ) -> peer_pb2.CatchUpResponse:
        self.outbox.deliver()
        return peer_pb2.CatchUpResponse()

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
