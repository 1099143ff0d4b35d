"""The modeler's part in audits of signed decisions: showing how each one was counted."""

from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.crypto.shares import handle
from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import RefusedError
from blindfair.receipt import CLOCK_SKEW, Receipt
from blindfair.record import now
from blindfair.v1 import audit_pb2 as pb
from blindfair.v1 import audit_pb2_grpc
from blindfair_services.audit import deposit
from blindfair_services.audit.bindings import Bindings, BoundAudit
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.question_ration import Pool, month_of, take_question
from blindfair_services.audit.signed_decision import SignedDecision
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Identity


@dataclass
class BindingService(audit_pb2_grpc.BindingServiceServicer):
    identity: Identity
    database: Database
    cohorts: Cohorts
    bindings: Bindings
    log: Log

    def OpenSlot(self, request: pb.OpenSlotRequest, context: Context) -> pb.OpenSlotResponse:
        """The regulator could ask for everyone's decision, so we count the ration ourselves."""
        cohort = self.cohorts.get(request.cohort)
        if cohort is None:
            raise RefusedError("There is no such cohort.")
        key = self.bindings.cohort_key(cohort.id)
        audit = deposit.open_audit(key, request.deposited_audit)
        row = deposit.open_row(key, audit, request.handle, request.deposited_binding)
        # A question that could not reach us may come in a later month than it was asked in.
        # The regulator chose `until`, and an early one must not open the pools of months long past.
        audits = [audit, *self.bindings.of_cohort(cohort.id)]
        first = month_of(max(audit.until, min(one.issued for one in audits) - CLOCK_SKEW))
        last = month_of(now() + CLOCK_SKEW)
        is_month = first <= request.month <= last and 1 <= request.month % 100 <= 12
        if not audit.is_monitoring or not is_month:
            raise RefusedError("Without a receipt, only a monitored period's counts are shown.")
        pool = Pool(request.month, request.by_operator)
        people = max(one.people for one in audits)
        if not take_question(self.database, cohort, request.handle, pool, people):
            raise RefusedError("That month's questions are used up.")
        self.log.count(caller.get(), "show count", 1, cohort=audit.cohort, report=audit.id)
        ((_, hashes),) = binding.modeler_slots(row, audit.slots)
        return pb.OpenSlotResponse(hashes=hashes)

    def ShowCounted(
        self, request: pb.ShowCountedRequest, context: Context
    ) -> pb.ShowCountedResponse:
        """The slot that says what the receipt says, and the empty ones. So no other decision.

        A monitored period has one slot for all of a person's decisions, which is always shown.
        """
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
                if audit.is_monitoring or audit.says(index, signed.job_category, signed.favourable):
                    return pb.ShowCountedResponse(slot=slot, hashes=hashes, empty=empty)
        return pb.ShowCountedResponse()

    def _deposited(
        self, request: pb.ShowCountedRequest, signed: SignedDecision
    ) -> tuple[BoundAudit, binding.Octets]:
        if request.deposited_audit:
            key = self.bindings.cohort_key(request.cohort)
            audit = deposit.open_audit(key, request.deposited_audit)
            if audit.id == request.audit and signed.is_in(audit):
                person = handle(request.cohort, signed.subject)
                return audit, deposit.open_row(key, audit, person, request.deposited_binding)
        raise RefusedError("No such audit covers this receipt.")
