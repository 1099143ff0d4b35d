"""The calls by which the modeler proves a decision that it made earlier."""

from collections.abc import Iterator
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.receipt import Receipt
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1 import peer_pb2
from blindfair_services.challenges.interactive import DecisionProver
from blindfair_services.challenges.respondent import Respondent


@dataclass
class ProofService:
    respondent: Respondent
    prover: DecisionProver

    def Prove(self, request: pb.ProveRequest, context: Context) -> pb.ProveResponse:
        receipt = self.respondent.prove(Receipt.from_json(request.receipt_json))
        return pb.ProveResponse(receipt_json=receipt.to_json())

    def AnswerChallenge(
        self, request: peer_pb2.AnswerChallengeRequest, context: Context
    ) -> peer_pb2.AnswerChallengeResponse:
        receipt = self.respondent.answer(request)
        return peer_pb2.AnswerChallengeResponse(receipt_json=receipt.to_json())

    def ProveDecision(
        self, request_iterator: Iterator[peer_pb2.LinkRequest], context: Context
    ) -> Iterator[peer_pb2.LinkResponse]:
        return self.prover.answer(request_iterator, context)
