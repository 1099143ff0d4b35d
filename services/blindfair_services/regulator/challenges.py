"""A person's challenge: get the modeler's proof for the disputed features, and sign the outcome."""

from dataclasses import dataclass

from blindfair.errors import BlindfairError, VerificationError
from blindfair.receipt import Receipt
from blindfair.receipt.outcome import Outcome
from blindfair.rpc.connection import Connection
from blindfair.v1 import peer_pb2, peer_pb2_grpc, public_pb2
from blindfair_services.daemon.access import PUBLIC, Caller
from blindfair_services.daemon.server import Identity
from blindfair_services.party.disputes import Disputes
from blindfair_services.store.log import Log

ANSWER_SECONDS = 20


@dataclass
class Challenges:
    identity: Identity
    disputes: Disputes
    modeler: Connection
    log: Log

    def settle(self, dispute: public_pb2.Dispute, actor: Caller) -> public_pb2.ChallengeResponse:
        certificate, statement = self.disputes.admit(dispute, by_operator=actor.role != PUBLIC)
        answer: Receipt | None = statement
        traffic = 0
        try:
            statement.check_proof(certificate)
        except VerificationError:
            if certificate.in_force(statement.date):
                if dispute.HasField("claim"):  # pass on only what the model reads
                    dispute.claim.features.clear()
                    dispute.claim.features.update(statement.features)
                request = peer_pb2.AnswerChallengeRequest(
                    certificate=certificate.id, dispute=dispute
                )
                answer, traffic = self._ask_modeler(request)
        outcome = Outcome.issue(
            self.identity.signer,
            certificate,
            subject=statement.subject,
            features=statement.features,
            decision=statement.decision,
            date=statement.date,
            signed_statement=statement.signature is not None,
            answer=answer,
        )
        self.log.count(actor, "challenge", 1, certificate=certificate.id, result=outcome.result)
        return public_pb2.ChallengeResponse(outcome_json=outcome.to_json(), bytes=traffic)

    def _ask_modeler(self, request: peer_pb2.AnswerChallengeRequest) -> tuple[Receipt | None, int]:
        try:
            with self.modeler.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
                response = modeler.AnswerChallenge(request, timeout=ANSWER_SECONDS)
            return Receipt.from_json(
                response.receipt_json
            ), request.ByteSize() + response.ByteSize()
        except BlindfairError:
            return None, 0
