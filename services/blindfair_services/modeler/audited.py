"""The modeler's part in audits of signed decisions: logging them, and showing how they counted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from grpc import ServicerContext as Context

from blindfair.crypto.shares import MAX_BATCH
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import InputError, RefusedError
from blindfair.receipt import Receipt
from blindfair.receipt.remarks import outside_schema
from blindfair.record import now
from blindfair.v1 import audit_pb2 as pb
from blindfair.v1 import audit_pb2_grpc
from blindfair_services.daemon.guard import caller
from blindfair_services.daemon.server import Identity
from blindfair_services.jobs.audit_plan import may_audit
from blindfair_services.jobs.kind import require_purpose
from blindfair_services.party.told import Told
from blindfair_services.protocols.audit import binding
from blindfair_services.store.bindings import Bindings
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.decision_log import (
    DecisionLog,
    Entry,
    certificate_source,
    system_source,
)
from blindfair_services.store.log import Log


@dataclass
class CertifiedLog:
    """Logs a certified model's decisions in every open cohort that may audit them."""

    cohorts: Cohorts
    log: DecisionLog

    def logged(self, decide: Callable[[], tuple[Certificate, list[Receipt]]]) -> list[Receipt]:
        """The receipts that `decide` gives with their certificate. None leaves unlogged."""
        with self.log.deciding():
            certificate, receipts = decide()
            self._record(certificate, receipts)
        return receipts

    def _record(self, certificate: Certificate, receipts: Sequence[Receipt]) -> None:
        auditing = [
            cohort
            for cohort in self.cohorts
            if cohort.state == "open"
            and "audit" in cohort.terms.purposes
            and may_audit(cohort, certificate)
        ]
        if not auditing:
            return
        entries = [
            Entry(
                receipt.subject,
                receipt.date,
                receipt.favourable,
                outside_schema=_lies_outside(certificate, receipt),
            )
            for receipt in receipts
        ]
        self.log.record(auditing, certificate_source(certificate.digest), entries)


def _lies_outside(certificate: Certificate, receipt: Receipt) -> bool:
    # A value outside the schema always has a remark, so the others need no look.
    remarked = {name: receipt.features[name] for name in receipt.remarks}
    return bool(remarked and outside_schema(certificate, remarked))


@dataclass
class SigningService(audit_pb2_grpc.SigningServiceServicer):
    identity: Identity
    cohorts: Cohorts
    decision_log: DecisionLog
    log: Log

    def SignDecisions(
        self, request: pb.SignDecisionsRequest, context: Context
    ) -> pb.SignDecisionsResponse:
        cohort = self.cohorts.named(request.cohort).require_open()
        require_purpose(cohort.terms, "audit")
        if not 1 <= len(request.decisions) <= MAX_BATCH:
            raise InputError(f"A call takes from 1 to {MAX_BATCH:,} decisions.")
        with self.decision_log.deciding():
            receipts = [
                OutsideReceipt(
                    cohort=cohort.terms.name,
                    cohort_id=cohort.id.hex(),
                    system=request.system,
                    subject=one.subject,
                    date=now(),
                    decision="favourable" if one.favourable else "unfavourable",
                    job_category=one.job_category or None,
                ).sign(self.identity.signer)
                for one in request.decisions
            ]
            entries = [
                Entry(r.subject, r.date, r.favourable, r.job_category or "") for r in receipts
            ]
            self.decision_log.record([cohort], system_source(request.system), entries)
        self.log.count(
            caller.get(), "sign", len(receipts), cohort=request.cohort, system=request.system
        )
        return pb.SignDecisionsResponse(receipts_json=[one.to_json() for one in receipts])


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
        told = Told.by(receipt)
        audit = next((one for one in told.audits(self.bindings) if one.id == request.audit), None)
        if audit is None:
            raise RefusedError("No such audit covers this receipt.")
        if (row := self.bindings.kept(audit, told.subject)) is not None:
            slots = dict(enumerate(binding.modeler_slots(row, audit.slots)))
            empty = {slot: hashes for slot, (index, hashes) in slots.items() if index == 0}
            for slot, (index, hashes) in slots.items():
                if audit.says(index, told.job_category, told.favourable):
                    return pb.ShowCountedResponse(slot=slot, hashes=hashes, empty=empty)
        return pb.ShowCountedResponse()
