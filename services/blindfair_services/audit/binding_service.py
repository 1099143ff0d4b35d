"""The modeler's part in audits of signed decisions: showing how each one was counted."""

from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import RefusedError
from blindfair.receipt import Receipt
from blindfair.v1 import audit_pb2 as pb
from blindfair.v1 import audit_pb2_grpc
from blindfair_services.audit import deposit
from blindfair_services.audit.bindings import Bindings, BoundAudit
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.signed_decision import SignedDecision
from blindfair_services.runtime.server import Identity


@dataclass
class BindingService(audit_pb2_grpc.BindingServiceServicer):
    identity: Identity
    bindings: Bindings

    def ShowCounted(
        self, request: pb.ShowCountedRequest, context: Context
    ) -> pb.ShowCountedResponse:
        """The slot that says what the receipt says, and the empty ones. So no other decision."""
        receipt: Receipt | OutsideReceipt
        if request.HasField("receipt_json"):
            receipt = Receipt.from_json(request.receipt_json)
        else:
            receipt = OutsideReceipt.from_json(request.outside_receipt_json)
        # Or the regulator could invent receipts, and so ask for anyone's decision.
        receipt.check_signature(self.identity.roots["modeler"], "modeler")
        signed = SignedDecision.by(receipt)
        audit = next((one for one in signed.audits(self.bindings) if one.id == request.audit), None)
        if audit:
            row = self.bindings.kept(audit, signed.subject)
        else:
            audit, row = self._deposited(request, signed)
        if row is not None:
            slots = dict(enumerate(binding.modeler_slots(row, audit.slots)))
            empty = {slot: hashes for slot, (index, hashes) in slots.items() if index == 0}
            for slot, (index, hashes) in slots.items():
                if audit.says(index, signed.job_category, signed.favourable):
                    return pb.ShowCountedResponse(slot=slot, hashes=hashes, empty=empty)
        return pb.ShowCountedResponse()

    def _deposited(
        self, request: pb.ShowCountedRequest, signed: SignedDecision
    ) -> tuple[BoundAudit, binding.Octets]:
        if request.deposited_audit:
            key = self.bindings.cohort_key(request.cohort)
            audit = deposit.open_audit(key, request.deposited_audit)
            if audit.id == request.audit and signed.is_in(audit):
                box = request.deposited_binding
                return audit, deposit.open_row(key, audit, signed.subject, box)
        raise RefusedError("No such audit covers this receipt.")
