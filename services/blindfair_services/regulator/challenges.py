"""A person's challenge: have the modeler prove its model's decision, and sign the outcome."""

from dataclasses import dataclass
from typing import NamedTuple

from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import is_outside
from blindfair.errors import BlindfairError, RefusedError, VerificationError
from blindfair.receipt import Receipt
from blindfair.receipt.outcome import Outcome
from blindfair.receipt.statement import Decision, spelled_decision
from blindfair.rpc.connection import Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc, public_pb2
from blindfair_services.daemon.access import PUBLIC, Caller
from blindfair_services.daemon.server import Identity
from blindfair_services.jobs.challenge import DecisionVerifier
from blindfair_services.party.disputes import Disputes
from blindfair_services.regulator.audited import AuditChecker
from blindfair_services.store.log import Log

ANSWER_SECONDS = 20


class Answer(NamedTuple):
    """As `Outcome.issue` takes it, with the bytes that it cost."""

    given: Receipt | Decision | None
    bytes: int = 0
    cause: str = ""


@dataclass
class Challenges:
    identity: Identity
    disputes: Disputes
    modeler: Connection
    verifier: DecisionVerifier
    audits: AuditChecker
    log: Log

    def settle(
        self, dispute: public_pb2.Dispute, actor: Caller, person: str = ""
    ) -> public_pb2.ChallengeResponse:
        """A claim counts against the ration of `person`, who by default is its subject."""
        if is_outside(dispute.receipt_json):
            return self.audits.settle_outside(dispute.receipt_json, actor)
        by_operator = actor.role != PUBLIC
        certificate, statement, covered = self.disputes.admit(
            dispute, by_operator=by_operator, person=person
        )
        if dispute.HasField("claim"):  # pass on only what the model reads
            dispute.claim.features.clear()
            dispute.claim.features.update(statement.features)
        request = peer_pb2.AnswerChallengeRequest(
            certificate=certificate.id, dispute=dispute, by_operator=by_operator
        )
        answer = self._answer(certificate, statement, request)
        if answer.given is None and not covered:  # the modeler owes no answer, so sign no blame
            raise RefusedError(
                "This certificate's challenges without a receipt are used up. Ask the modeler for "
                "the decision's receipt, or ask its operator to approve another challenge and then "
                "try again."
            )
        outcome = Outcome.issue(
            self.identity.signer,
            certificate,
            subject=statement.subject,
            features=statement.features,
            decision=statement.decision,
            date=statement.date,
            signed_statement=statement.signature is not None,
            answer=answer.given,
            cause=answer.cause,
            audits=self.audits.findings(statement, actor) if statement.signature else (),
        )
        self.log.count(actor, "challenge", 1, certificate=certificate.id, result=outcome.result)
        return public_pb2.ChallengeResponse(outcome_json=outcome.to_json(), bytes=answer.bytes)

    def _answer(
        self,
        certificate: Certificate,
        statement: Receipt,
        request: peer_pb2.AnswerChallengeRequest,
    ) -> Answer:
        if not certificate.in_force(statement.date):
            return Answer(None)
        if not certificate.model.proves_offline:
            favourable, traffic, cause = self.verifier.verify(
                certificate, statement.features, request
            )
            decision = None if favourable is None else spelled_decision(favourable)
            return Answer(decision, traffic, cause)
        try:
            statement.check_proof(certificate)
        except VerificationError:
            return self._ask_for_proof(request)
        return Answer(statement.decision)

    def _ask_for_proof(self, request: peer_pb2.AnswerChallengeRequest) -> Answer:
        try:
            with self.modeler.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
                response = modeler.AnswerChallenge(request, timeout=ANSWER_SECONDS)
            receipt = Receipt.from_json(response.receipt_json)
        except BlindfairError:
            return Answer(None)
        return Answer(receipt, request.ByteSize() + response.ByteSize())
