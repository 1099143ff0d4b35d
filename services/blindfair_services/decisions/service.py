"""The modeler's gRPC calls for making decisions, and for restoring them."""

from collections.abc import Iterator
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.errors import InputError
from blindfair.model import Model
from blindfair.v1 import audit_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.decisions.decider import Applicant, Decider, OutsideDecision
from blindfair_services.decisions.recovery import DecisionRecovery
from blindfair_services.decisions.undelivered import Idempotency
from blindfair_services.decisions.web_address import WebAddress
from blindfair_services.runtime.guard import caller


@dataclass
class DecisionService:
    decider: Decider
    recovery: DecisionRecovery
    web_address: WebAddress

    def Decide(self, request: pb.DecideRequest, context: Context) -> pb.DecideResponse:
        receipts = self.decider.decide(
            request.decision,
            [Applicant(one.subject, one.features) for one in request.applicants],
            actor=caller.get(),
            prove=not request.defer_proof,
            idempotency=_idempotency(request),
        )
        response = pb.DecideResponse(web_address=self.web_address.url or "")
        for receipt in receipts:
            response.decisions.add(
                favourable=receipt.favourable,
                receipt_json=receipt.to_json(),
                # Most have neither, and protobuf is slow to copy even an empty collection.
                remarks=receipt.remarks or None,
                reasons=receipt.reasons or None,
            )
        return response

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


def _idempotency(request: pb.DecideRequest | audit_pb2.SignDecisionsRequest) -> Idempotency | None:
    key = request.idempotency_key
    return Idempotency(key, request.first_row) if key else None
