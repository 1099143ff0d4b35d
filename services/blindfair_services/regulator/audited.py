"""A challenge's second question: did each audit count the decision that this person was given?"""

from dataclasses import dataclass
from typing import NamedTuple

from blindfair.documents.audit_finding import AuditFinding, AuditResult, summarise
from blindfair.documents.outside import OutsideOutcome, OutsideReceipt
from blindfair.errors import BlindfairError
from blindfair.receipt import Receipt
from blindfair.record import now
from blindfair.rpc.connection import Connection
from blindfair.v1 import audit_pb2, audit_pb2_grpc, public_pb2
from blindfair_services.daemon.access import Caller
from blindfair_services.daemon.server import Identity
from blindfair_services.party.told import Told
from blindfair_services.protocols.audit import binding
from blindfair_services.store.bindings import Bindings, BoundAudit
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.log import Log

ANSWER_SECONDS = 10


class Checked(NamedTuple):
    result: AuditResult
    shown: int = 0  # the index that the modeler showed, if any
    others: int = 0  # the person's other slots that it did not show to be empty


@dataclass
class AuditChecker:
    identity: Identity
    cohorts: Cohorts
    bindings: Bindings
    modeler: Connection
    log: Log

    def findings(
        self, receipt: Receipt | OutsideReceipt, actor: Caller
    ) -> tuple[AuditFinding, ...]:
        """One for each audit that covers the receipt. Its signature must have been checked."""
        told, findings, reachable = Told.by(receipt), [], True
        for audit in told.audits(self.bindings):
            cohort = self.cohorts.get(bytes.fromhex(audit.cohort_id))
            if cohort is None or cohort.state == "expired":
                continue
            checked = self._check(audit, receipt, told, reachable)
            result = checked.result
            reachable &= result != "no-answer"  # or a silent modeler would hold the call for long
            findings.append(_finding(audit, told, checked))
            self.log.count(actor, "check audit", 1, audit=audit.id, result=result)
        return tuple(findings)

    def settle_outside(self, document: str, actor: Caller) -> public_pb2.ChallengeResponse:
        receipt = OutsideReceipt.from_json(document)
        receipt.verify(self.identity.roots["modeler"])
        audits = self.findings(receipt, actor)
        counted = any(finding.result == "counted" for finding in audits)
        faulty = any(finding.faulty for finding in audits)
        found = summarise(audits) if audits else "No audit covers it so far."
        if (receipt.cohort, receipt.cohort_id) not in {
            (cohort.terms.name, cohort.id.hex()) for cohort in self.cohorts
        }:
            faulty, found = True, "It names no cohort of this regulator's, so no audit counts it."
        outcome = OutsideOutcome(
            result="not-counted" if faulty else "counted" if counted else "not-audited",
            summary=f"The modeler signed this {receipt.decision} decision. {found}",
            receipt=receipt,
            audits=audits,
            issued=now(),
        ).sign(self.identity.signer)
        return public_pb2.ChallengeResponse(outcome_json=outcome.to_json())

    def _check(
        self, audit: BoundAudit, receipt: Receipt | OutsideReceipt, told: Told, ask: bool
    ) -> Checked:
        row = self.bindings.kept(audit, told.subject)
        if row is None:
            return Checked("not-in-cohort")
        if not binding.was_listed(row):
            return Checked("left-out")
        shown = self._ask_modeler(audit, receipt) if ask else None
        if shown is None:
            return Checked("no-answer")
        if not shown.hashes:
            return Checked("left-out")
        index = binding.shown_index(row, audit.index_bits, shown.slot, shown.hashes)
        if index is None:
            return Checked("no-answer")
        if audit.meaning(index) is None:
            return Checked("left-out")
        truly = audit.says(index, told.job_category, told.favourable)
        # Or the modeler could pad a refused person's spare slots with acceptances.
        empty = sum(
            binding.shown_index(row, audit.index_bits, slot, shown.empty.get(slot, b"")) == 0
            for slot in range(audit.slots)
        )
        return Checked("counted" if truly else "counted-otherwise", index, audit.slots - 1 - empty)

    def _ask_modeler(
        self, audit: BoundAudit, receipt: Receipt | OutsideReceipt
    ) -> audit_pb2.ShowCountedResponse | None:
        request = audit_pb2.ShowCountedRequest(audit=audit.id)
        if isinstance(receipt, Receipt):
            request.receipt_json = receipt.to_json()
        else:
            request.outside_receipt_json = receipt.to_json()
        try:
            with self.modeler.call(audit_pb2_grpc.BindingServiceStub) as modeler:
                return modeler.ShowCounted(request, timeout=ANSWER_SECONDS)
        except BlindfairError:
            return None


def _finding(audit: BoundAudit, told: Told, checked: Checked) -> AuditFinding:
    result = checked.result
    job_category, favourable = audit.meaning(checked.shown) or (None, None)
    counted = "favourable" if favourable else "unfavourable"
    counted += f", in the job category '{job_category}'" if job_category else ""
    ending = {
        "counted": f"counted this decision as it was given: {counted}.",
        "counted-otherwise": f"did not count this decision as it was given, but as {counted}.",
        "left-out": f"left this decision out, though its person answered. {_excuse(audit, told)}",
        "no-answer": "may not have counted this decision: the modeler did not show that it did.",
        "not-in-cohort": "holds no answers under this receipt's id. If you had answered by then "
        "and have not withdrawn, compare that id with the one in your invitation.",
    }[result]
    if checked.others:
        ending += (
            f" Other decisions that it counted under this id: {checked.others}. If you were given "
            "fewer, tell the regulator."
        )
    return AuditFinding(
        audit=audit.id,
        cohort=audit.cohort,
        issued=audit.issued,
        result=result,
        counted_favourable=favourable,
        counted_job_category=job_category,
        other_decisions=checked.others,
        sentence=f"The audit of {audit.issued:%Y-%m-%d} in cohort {audit.cohort} {ending}",
    )


def _excuse(audit: BoundAudit, told: Told) -> str:
    if told.date < audit.logged_since:
        return f"The modeler says that its log begins later, on {audit.logged_since:%Y-%m-%d}."
    reasons = "had withdrawn and then answered again"
    if audit.over_cap:
        reasons += f", or had already had {audit.slots} other decision{'s' * (audit.slots > 1)}"
    return f"That is in order only if they {reasons}."
