"""The one way to decide. Whatever asks for a decision, no receipt leaves before it is logged."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple

from blindfair.crypto.shares import MAX_BATCH
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideReceipt
from blindfair.documents.signing import Signer
from blindfair.errors import InputError
from blindfair.receipt import Receipt
from blindfair.receipt.remarks import outside_schema
from blindfair.receipt.statement import spelled_decision
from blindfair.record import now
from blindfair_services.daemon.access import Caller
from blindfair_services.jobs.kind import require_purpose
from blindfair_services.store.certified import CertifiedModels
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.decision_log import (
    DecisionLog,
    Entry,
    certificate_source,
    system_source,
)
from blindfair_services.store.log import Log


class Applicant(NamedTuple):
    subject: str
    features: Mapping[str, str]


class OutsideDecision(NamedTuple):
    subject: str
    favourable: bool
    job_category: str = ""


@dataclass
class Decider:
    signer: Signer
    cohorts: Cohorts
    models: CertifiedModels
    decision_log: DecisionLog
    log: Log

    def decide(
        self, kind: str, applicants: Sequence[Applicant], *, actor: Caller, prove: bool = True
    ) -> list[Receipt]:
        """The certified model's decision on each applicant, or on none if one is faulty.

        `kind` is the kind of decision, and may be empty if only one has been certified. `actor` is
        who asks, for the operators' log. Without `prove`, the proofs are left to be made on demand.
        """
        _check_size(applicants)
        certificate = self.models.latest(kind)
        family = self.models.family(certificate)
        auditing = [
            one for one in self.cohorts.auditing(certificate.decision) if one.state == "open"
        ]
        with self.decision_log.deciding():
            receipts = Receipt.issue_all(certificate, family, self.signer, applicants)
            if prove and certificate.model.proves_offline:
                opening = self.models.opening(certificate.model_signature)
                receipts = [receipt.with_proof(certificate, opening) for receipt in receipts]
            if auditing:
                entries = [certified_entry(certificate, receipt) for receipt in receipts]
                self.decision_log.record(auditing, certificate_source(certificate.digest), entries)
        self.log.count(actor, "decide", len(receipts), certificate=certificate.id)
        return receipts

    def sign(
        self, cohort: str, system: str, decisions: Sequence[OutsideDecision], *, actor: Caller
    ) -> list[OutsideReceipt]:
        """A receipt for each decision that the outside `system` made, for audits in `cohort`."""
        stored = self.cohorts.named(cohort).require_open()
        require_purpose(stored.terms, "audit")
        _check_size(decisions)
        with self.decision_log.deciding():
            receipts = [
                OutsideReceipt(
                    cohort=stored.terms.name,
                    cohort_id=stored.id.hex(),
                    system=system,
                    subject=one.subject,
                    date=now(),
                    decision=spelled_decision(one.favourable),
                    job_category=one.job_category or None,
                ).sign(self.signer)
                for one in decisions
            ]
            entries = list(map(outside_entry, receipts))
            self.decision_log.record([stored], system_source(system), entries)
        self.log.count(actor, "sign", len(receipts), cohort=cohort, system=system)
        return receipts


def certified_entry(certificate: Certificate, receipt: Receipt) -> Entry:
    # A value outside the schema always has a remark, so the others need no look.
    remarked = {name: receipt.features[name] for name in receipt.remarks}
    outside = bool(remarked and outside_schema(certificate, remarked))
    return Entry(receipt.subject, receipt.date, receipt.favourable, outside_schema=outside)


def outside_entry(receipt: OutsideReceipt) -> Entry:
    return Entry(receipt.subject, receipt.date, receipt.favourable, receipt.job_category or "")


def _check_size(people: Sized) -> None:
    if not 1 <= len(people) <= MAX_BATCH:
        raise InputError(f"A call takes from 1 to {MAX_BATCH:,} people.")
