"""The gRPC services that only the modeler offers."""

from collections.abc import Iterator
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from grpc import ServicerContext as Context

from blindfair.documents.agreement import Cohort
from blindfair.errors import InputError
from blindfair.model import Model
from blindfair.receipt import Receipt
from blindfair.rpc.connection import Connection
from blindfair.v1 import audit_pb2, audit_pb2_grpc, operator_pb2_grpc, peer_pb2, peer_pb2_grpc
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.certification.certificates import Certificates
from blindfair_services.challenges.interactive import DecisionProver
from blindfair_services.challenges.respondent import Respondent
from blindfair_services.cohorts.inbox import Inbox
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.decisions.decider import Applicant, Decider, OutsideDecision
from blindfair_services.decisions.recovery import DecisionRecovery
from blindfair_services.decisions.undelivered import Idempotency
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity


@dataclass
class ModelerService(operator_pb2_grpc.ModelerServiceServicer):
    identity: Identity
    database: Database
    cohorts: Cohorts
    certificates: Certificates
    regulator: Connection
    decider: Decider
    respondent: Respondent
    recovery: DecisionRecovery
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
        return pb.AcceptCohortResponse()

    def GetEncoding(
        self, request: pb.GetEncodingRequest, context: Context
    ) -> pb.GetEncodingResponse:
        certificate = self.certificates.latest(request.decision)
        return pb.GetEncodingResponse(certificate_json=certificate.to_json())

    def Decide(self, request: pb.DecideRequest, context: Context) -> pb.DecideResponse:
        receipts = self.decider.decide(
            request.decision,
            [Applicant(one.subject, one.features) for one in request.applicants],
            actor=caller.get(),
            prove=not request.defer_proof,
            idempotency=_idempotency(request),
        )
        response = pb.DecideResponse()
        for receipt in receipts:
            response.decisions.add(
                favourable=receipt.favourable,
                receipt_json=receipt.to_json(),
                # Most have neither, and protobuf is slow to copy even an empty collection.
                remarks=receipt.remarks or None,
                reasons=receipt.reasons or None,
            )
        return response

    def Prove(self, request: pb.ProveRequest, context: Context) -> pb.ProveResponse:
        receipt = self.respondent.prove(Receipt.from_json(request.receipt_json))
        return pb.ProveResponse(receipt_json=receipt.to_json())

    def ConfirmDelivery(
        self, request: pb.ConfirmDeliveryRequest, context: Context
    ) -> pb.ConfirmDeliveryResponse:
        self.decider.confirm_delivery(request.idempotency_keys)
        return pb.ConfirmDeliveryResponse()

    def RestoreModel(
        self, request: pb.RestoreModelRequest, context: Context
    ) -> pb.RestoreModelResponse:
        ids = self.recovery.restore_model(Model.from_json(request.model_json), caller.get())
        return pb.RestoreModelResponse(certificates=ids)

    def RestoreDecisions(
        self, request_iterator: Iterator[pb.RestoreDecisionsRequest], context: Context
    ) -> pb.RestoreDecisionsResponse:
        request = pb.RestoreDecisionsRequest()

        def documents() -> Iterator[str]:
            nonlocal request
            for request in request_iterator:
                yield from request.receipts_json
            if not request.last:
                raise InputError("The receipts broke off, so nothing was restored. Try again.")

        receipts, restored = self.recovery.restore_decisions(documents(), caller.get())
        if request.complete:
            self.recovery.close_gaps(caller.get())
        return pb.RestoreDecisionsResponse(
            receipts=receipts, restored=restored, incomplete=self.recovery.incomplete()
        )


@dataclass
class SigningService(audit_pb2_grpc.SigningServiceServicer):
    decider: Decider

    def SignDecisions(
        self, request: audit_pb2.SignDecisionsRequest, context: Context
    ) -> audit_pb2.SignDecisionsResponse:
        receipts = self.decider.sign(
            request.cohort,
            request.system,
            [
                OutsideDecision(one.subject, one.favourable, one.job_category)
                for one in request.decisions
            ],
            actor=caller.get(),
            idempotency=_idempotency(request),
            job_categories=request.job_categories,
        )
        return audit_pb2.SignDecisionsResponse(receipts_json=[one.to_json() for one in receipts])


@dataclass
class ModelerPeerService(peer_pb2_grpc.ModelerPeerServiceServicer):
    inbox: Inbox
    respondent: Respondent
    prover: DecisionProver

    def Deliver(
        self, request: peer_pb2.DeliverRequest, context: Context
    ) -> peer_pb2.DeliverResponse:
        return peer_pb2.DeliverResponse(complaints=self.inbox.store(request.deliveries))

    def AnswerChallenge(
        self, request: peer_pb2.AnswerChallengeRequest, context: Context
    ) -> peer_pb2.AnswerChallengeResponse:
        receipt = self.respondent.answer(request)
        return peer_pb2.AnswerChallengeResponse(receipt_json=receipt.to_json())

    def ProveDecision(
        self, request_iterator: Iterator[peer_pb2.LinkRequest], context: Context
    ) -> Iterator[peer_pb2.LinkResponse]:
        return self.prover.answer(request_iterator, context)


def _idempotency(request: pb.DecideRequest | audit_pb2.SignDecisionsRequest) -> Idempotency | None:
    key = request.idempotency_key
    return Idempotency(key, request.first_row) if key else None
