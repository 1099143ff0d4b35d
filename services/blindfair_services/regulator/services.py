"""The gRPC services that only the regulator offers."""

import secrets

from grpc import ServicerContext as Context

from blindfair import identity, shares
from blindfair.agreement import Cohort, Proposal
from blindfair.cohort import Terms
from blindfair.errors import InputError, RefusedError
from blindfair.record import now
from blindfair.shares import KEY
from blindfair.v1 import operator_pb2 as op
from blindfair.v1 import operator_pb2_grpc, peer_pb2, peer_pb2_grpc, public_pb2_grpc
from blindfair.v1 import public_pb2 as pb
from blindfair_services.daemon.guard import caller
from blindfair_services.party.cohorts import StoredCohort
from blindfair_services.party.node import Node
from blindfair_services.regulator import challenges, intake
from blindfair_services.regulator.outbox import Outbox
from blindfair_services.regulator.registry import Registry


class Public(public_pb2_grpc.PublicServiceServicer):
    def __init__(self, node: Node, people: intake.Intake) -> None:
        self._node, self._intake = node, people

    def GetCohort(self, request: pb.GetCohortRequest, context: Context) -> pb.GetCohortResponse:
        cohort = self._cohort(request.cohort)
        return pb.GetCohortResponse(
            cohort_json=cohort.countersigned or cohort.require_open().countersigned
        )

    def CheckTickets(
        self, request: pb.CheckTicketsRequest, context: Context
    ) -> pb.CheckTicketsResponse:
        intake.check_tickets(self._cohort(request.cohort), request.tickets)
        return pb.CheckTicketsResponse()

    def Submit(self, request: pb.SubmitRequest, context: Context) -> pb.SubmitResponse:
        self._intake.submit(self._cohort(request.cohort), request)
        return pb.SubmitResponse()

    def GetStatus(self, request: pb.GetStatusRequest, context: Context) -> pb.GetStatusResponse:
        return self._intake.status(self._cohort(request.cohort), request.ticket)

    def Withdraw(self, request: pb.WithdrawRequest, context: Context) -> pb.WithdrawResponse:
        self._intake.withdraw(self._cohort(request.cohort), request.ticket)
        return pb.WithdrawResponse()

    def GetCertificate(
        self, request: pb.GetCertificateRequest, context: Context
    ) -> pb.GetCertificateResponse:
        known = self._node.certificates
        certificate = known.get(request.id) if request.id else known.latest(request.decision)
        return pb.GetCertificateResponse(certificate_json=certificate.to_json())

    def Challenge(self, request: pb.ChallengeRequest, context: Context) -> pb.ChallengeResponse:
        if request.dispute.HasField("claim"):
            cohort = self._cohort(request.cohort)
            subject = shares.handle(cohort.id, request.dispute.claim.subject)
            intake.check_tickets(cohort, [pb.Ticket(subject=subject, token=request.token)])
        return challenges.settle(self._node, request.dispute, caller.get())

    def _cohort(self, id: bytes) -> StoredCohort:
        if cohort := self._node.cohorts.get(id):
            return cohort
        raise RefusedError("This regulator has no such cohort. Ask for a new invitation.")


class Regulator(operator_pb2_grpc.RegulatorServiceServicer):
    def __init__(self, node: Node, outbox: Outbox, registry: Registry, address: str) -> None:
        self._node, self._outbox, self._registry, self._address = node, outbox, registry, address

    def ProposeCohort(
        self, request: op.ProposeCohortRequest, context: Context
    ) -> op.ProposeCohortResponse:
        node, terms = self._node, Terms.from_json(request.terms_json)
        if terms.expires <= now():
            raise InputError("The cohort's expiry date has passed. Choose one in the future.")
        proposal = Proposal(
            terms=terms,
            regulator=identity.fingerprint(node.roots["regulator"]),
            modeler=identity.fingerprint(node.roots["modeler"]),
            nonce=secrets.token_bytes(16),
        ).sign(node.signer)
        with node.database.write() as db:
            if not node.cohorts.add(db, proposal, secrets.token_bytes(32)):
                raise InputError(f"There is a cohort {terms.name} already. Choose another name.")
            delivery = peer_pb2.Delivery(proposal_json=proposal.to_json())
            self._outbox.put_document(db, proposal.id, delivery)
            node.log.add(db, caller.get(), "propose cohort", cohort=terms.name)
        node.cohorts.reload()
        node.janitor.chore.wake()
        self._outbox.expedite(proposal.id)
        return op.ProposeCohortResponse()

    def Invite(self, request: op.InviteRequest, context: Context) -> op.InviteResponse:
        cohort, subjects = self._node.cohorts.named(request.cohort).require_open(), request.subjects
        if len(subjects) % KEY:
            raise InputError(f"A subject takes {KEY} bytes.")
        tokens = [
            intake.token(cohort, subjects[at : at + KEY]) for at in range(0, len(subjects), KEY)
        ]
        with self._node.database.write() as db:
            self._node.log.add(db, caller.get(), "invite", cohort=request.cohort, count=len(tokens))
        return op.InviteResponse(address=self._address, tokens=b"".join(tokens))

    def Revoke(self, request: op.RevokeRequest, context: Context) -> op.RevokeResponse:
        revoked = self._registry.revoke(request.certificate, request.reason, caller.get())
        return op.RevokeResponse(certificate_json=revoked.to_json())

    def FileChallenge(
        self, request: op.FileChallengeRequest, context: Context
    ) -> op.FileChallengeResponse:
        answer = challenges.settle(self._node, request.dispute, caller.get())
        return op.FileChallengeResponse(answer=answer)


class ForModeler(peer_pb2_grpc.RegulatorPeerServiceServicer):
    def __init__(self, node: Node, outbox: Outbox) -> None:
        self._node, self._outbox = node, outbox

    def CatchUp(
        self, request: peer_pb2.CatchUpRequest, context: Context
    ) -> peer_pb2.CatchUpResponse:
        self._outbox.deliver()
        return peer_pb2.CatchUpResponse()

    def Countersign(
        self, request: peer_pb2.CountersignRequest, context: Context
    ) -> peer_pb2.CountersignResponse:
        node, cohort = self._node, Cohort.from_json(request.cohort_json)
        cohort.verify(node.roots["regulator"])
        with node.database.write() as db:
            stored = node.cohorts.get(cohort.proposal.id)
            if stored is None or stored.state == "expired":
                raise RefusedError("The regulator has no such proposal, or it has expired.")
            if not node.cohorts.countersign(db, cohort):
                raise RefusedError(
                    "This cohort was countersigned before, with a key that the modeler has lost. "
                    "Ask the regulator for a new cohort."
                )
            node.cohorts.update(db, stored.id, state="open")
            node.log.add(db, caller.get(), "accept cohort", cohort=stored.terms.name)
        node.cohorts.reload()
        return peer_pb2.CountersignResponse()
