"""A challenge's second question: did each audit count the decision that this person was given?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from blindfair.crypto.shares import handle
from blindfair.documents.audit_finding import AuditFinding, AuditResult
from blindfair.documents.outside import OutsideReceipt
from blindfair.documents.unanswered import Cause, Unanswered
from blindfair.errors import BlindfairError
from blindfair.receipt import Receipt
from blindfair.rpc.connection import Connection
from blindfair.v1 import audit_pb2, audit_pb2_grpc
from blindfair_services.audit.bindings import COUNTED, Bindings, BoundAudit
from blindfair_services.audit.miscounts import Miscounts
from blindfair_services.audit.protocol import binding
from blindfair_services.audit.signed_decision import SignedDecision
from blindfair_services.audit.unbound_audits import UnboundAudits
from blindfair_services.challenges.interactive import cause_of
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.log import Log

ANSWER_SECONDS = 10


class AuditCheck(NamedTuple):
    result: AuditResult
    shown: int = 0  # the index that the modeler showed, if any
    others: int = 0  # the person's other slots that it did not show to be empty
    cause: Cause | None = None  # why it showed none
    limit: int | None = None  # the person's slots, if their earlier decisions may have filled them


@dataclass
class AuditChecker:
    cohorts: Cohorts
    bindings: Bindings
    unbound: UnboundAudits
    miscounts: Miscounts
    modeler: Connection
    log: Log
    time_to_answer: timedelta

    def findings(
        self,
        receipt: Receipt | OutsideReceipt,
        auditing: Iterable[StoredCohort],
        earlier: Sequence[AuditFinding],
        actor: Caller,
        *,
        reachable: bool = True,
    ) -> tuple[AuditFinding, ...]:
        """One for each audit of the receipt, whose signature must have been checked.

        `auditing` are the cohorts that may audit it. What an `earlier` challenge of it found is
        never given up for less.
        """
        signed = SignedDecision.by(receipt)
        found = {
            one.audit: one for cohort in auditing for one in self.unbound.findings(cohort, signed)
        }
        before = {finding.audit: finding for finding in earlier}
        found |= {id: one for id, one in before.items() if one.faulty or one.result == "counted"}
        for audit in signed.audits(self.bindings):
            cohort, known = self.cohorts.get(bytes.fromhex(audit.cohort_id)), before.get(audit.id)
            if cohort is None or cohort.state == "expired":
                continue
            if known and known.result in ("counted", "counted-otherwise"):
                continue
            checked = self._check(audit, receipt, signed, reachable)
            reachable &= checked.cause != "unreachable"  # or each would hold the call for long
            if checked.cause and known and known.result == "left-out":
                continue
            unanswered = checked.cause and Unanswered.after(
                checked.cause, known.unanswered if known else None, self.time_to_answer
            )
            found[audit.id] = finding = _finding(audit, signed, checked, unanswered)
            if audit.is_monitoring and finding.result != "pending":
                person = handle(cohort.id, signed.subject)
                self.miscounts.record(audit, person, "silence", unanswered is not None, actor)
                if finding.result == "counted-otherwise":
                    self.miscounts.record(audit, person, "receipt", True, actor)
            self.log.count(actor, "check audit", 1, audit=audit.id, result=finding.result)
        return tuple(sorted(found.values(), key=lambda finding: finding.issued))

    def _check(
        self,
        audit: BoundAudit,
        receipt: Receipt | OutsideReceipt,
        signed: SignedDecision,
        ask: bool,
    ) -> AuditCheck:
        row = self.bindings.kept(audit, signed.subject)
        if row is None:
            had_answered = self.bindings.had_answered(audit, signed.subject)
            return AuditCheck("left-out" if had_answered else "not-in-cohort")
        if binding.was_over_budget(row):
            return AuditCheck("over-budget")
        if not binding.was_listed(row):
            return AuditCheck("left-out")
        row, deposited = binding.split_regulator(row, audit.slots, audit.index_bits)
        if not ask:
            return AuditCheck("no-answer", cause="unreachable")
        try:
            shown = self._ask_modeler(audit, receipt, deposited)
        except BlindfairError as error:
            return AuditCheck("no-answer", cause=cause_of(error))
        if not shown.hashes and not audit.is_monitoring:
            return AuditCheck("left-out", limit=audit.slots if audit.over_cap else None)
        index = binding.shown_index(row, audit.index_bits, shown.slot, shown.hashes)
        if index is None:
            return AuditCheck("no-answer", cause="invalid")
        if audit.meaning(index) is None:
            return AuditCheck("left-out", index)
        truly = audit.says(index, signed.job_category, signed.favourable)
        if audit.is_monitoring and not truly:
            # A person counts as refused if any of their decisions was a refusal.
            is_logged = self.bindings.was_surely_logged(audit, signed.subject, signed.date)
            is_proof = not signed.favourable and is_logged
            return AuditCheck("counted-otherwise" if is_proof else "left-out", index)
        # The person's spare slots must be empty, or the modeler could fill them with acceptances.
        empty = sum(
            binding.shown_index(row, audit.index_bits, slot, shown.empty.get(slot, b"")) == 0
            for slot in range(audit.slots)
        )
        return AuditCheck(
            "counted" if truly else "counted-otherwise", index, audit.slots - 1 - empty
        )

    def _ask_modeler(
        self, audit: BoundAudit, receipt: Receipt | OutsideReceipt, deposited: bytes
    ) -> audit_pb2.ShowCountedResponse:
        request = audit_pb2.ShowCountedRequest(
            audit=audit.id,
            cohort=bytes.fromhex(audit.cohort_id),
            deposited_audit=audit.deposited,
            deposited_binding=deposited,
        )
        if isinstance(receipt, Receipt):
            request.receipt_json = receipt.to_json()
        else:
            request.outside_receipt_json = receipt.to_json()
        with self.modeler.call(audit_pb2_grpc.BindingServiceStub) as modeler:
            return modeler.ShowCounted(request, timeout=ANSWER_SECONDS)


def _finding(
    audit: BoundAudit, signed: SignedDecision, checked: AuditCheck, unanswered: Unanswered | None
) -> AuditFinding:
    result, why = unanswered.judge() if unanswered else (checked.result, "")
    job_category, favourable = audit.meaning(checked.shown) or (None, None)
    counted = "favourable" if favourable else "unfavourable"
    counted += f", in the job category '{job_category}'" if job_category else ""
    excuse = _excuse(audit, signed, checked.shown)
    ending = {
        "counted": f"counted this decision as it was given: {counted}.",
        "counted-otherwise": f"did not count this decision as it was given, but as {counted}.",
        "left-out": f"left this decision out, though its person answered. {excuse}",
        "no-answer": "may not have counted this decision: the modeler did not show that it did. "
        + why,
        "pending": f"has not been checked for this decision yet. {why}",
        "over-budget": "left this decision out to protect its person's answers, which earlier "
        "results had already used as much as the notice allows. That is in order.",
        "not-in-cohort": "holds no answers under this receipt's id. If you had answered by then "
        "and those answers have not been erased, compare that id with the one in your invitation.",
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
        limit=checked.limit,
        unanswered=unanswered,
        sentence=f"The audit of {audit.issued:%Y-%m-%d} in cohort {audit.cohort} {ending}",
    )


def _excuse(audit: BoundAudit, signed: SignedDecision, shown: int) -> str:
    if audit.is_monitoring:
        if COUNTED.get(shown) == "refused":
            return "It counted them as refused, which is in order only if they were also refused."
        return "That is in order only if they withdrew later, or the cohort was not yet open."
    for gap in audit.open_gaps:
        if gap.since <= signed.date < gap.until:
            return f"The modeler says that it lost its log {gap.describe()}, as the report shows."
    if signed.date < audit.logged_since:
        return f"The modeler says that its log begins later, on {audit.logged_since:%Y-%m-%d}."
    reasons = "had withdrawn, or their answers had lapsed, and then answered again"
    if audit.over_cap:
        reasons += f", or had already had {audit.slots} other decision{'s' * (audit.slots > 1)}"
    return f"That is in order only if they {reasons}."
