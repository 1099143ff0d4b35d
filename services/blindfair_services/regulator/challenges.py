"""A person's challenge: get the modeler's proof for the disputed features, and sign the outcome."""

from blindfair.errors import BlindfairError, VerificationError
from blindfair.outcome import Outcome
from blindfair.receipt import Receipt
from blindfair.v1 import peer_pb2, peer_pb2_grpc, public_pb2
from blindfair_services.daemon.access import PUBLIC, Caller
from blindfair_services.party import disputes
from blindfair_services.party.node import Node

ANSWER_SECONDS = 20


def settle(node: Node, dispute: public_pb2.Dispute, actor: Caller) -> public_pb2.ChallengeResponse:
    certificate, statement = disputes.admit(node, dispute, by_operator=actor.role != PUBLIC)
    answer: Receipt | None = statement
    traffic = 0
    try:
        statement.check_proof(certificate)
    except VerificationError:
        if certificate.in_force(statement.date):
            if dispute.HasField("claim"):  # pass on only what the model reads
                dispute.claim.features.clear()
                dispute.claim.features.update(statement.features)
            request = peer_pb2.AnswerChallengeRequest(certificate=certificate.id, dispute=dispute)
            answer, traffic = _ask_modeler(node, request)
    outcome = Outcome.issue(
        node.signer,
        certificate,
        subject=statement.subject,
        features=statement.features,
        decision=statement.decision,
        date=statement.date,
        signed_statement=statement.signature is not None,
        answer=answer,
    )
    node.log.count(actor, "challenge", 1, certificate=certificate.id, result=outcome.result)
    return public_pb2.ChallengeResponse(outcome_json=outcome.to_json(), bytes=traffic)


def _ask_modeler(
    node: Node, request: peer_pb2.AnswerChallengeRequest
) -> tuple[Receipt | None, int]:
    try:
        with node.peer.call(peer_pb2_grpc.ModelerPeerServiceStub) as modeler:
            response = modeler.AnswerChallenge(request, timeout=ANSWER_SECONDS)
        return Receipt.from_json(response.receipt_json), request.ByteSize() + response.ByteSize()
    except BlindfairError:
        return None, 0
