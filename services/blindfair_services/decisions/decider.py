"""The one way to decide. Whatever asks for a decision, no receipt leaves before it is logged."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from blindfair.crypto.shares import MAX_BATCH
from blindfair.documents.certificate import Certificate
from blindfair.documents.outside import OutsideReceipt
from blindfair.documents.signing import Signer
from blindfair.errors import InputError
from blindfair.receipt import Receipt
from blindfair.receipt.remarks import outside_schema
from blindfair.receipt.statement import spelled_decision
from blindfair.record import now
from blindfair_services.certification.certified_models import CertifiedModels, NoLongerLiveError
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.decisions.decision_log import (
    DecisionLog,
    Entry,
    certificate_source,
    system_source,
)
from blindfair_services.decisions.undelivered import Idempotency, Request, Undelivered
from blindfair_services.jobs.kind import require_purpose
from blindfair_services.runtime import clock
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log

Row = TypeVar("Row")
Signed = TypeVar("Signed", Receipt, OutsideReceipt)
# A further write, given the new decisions' date and their certificate's digest, or "" without one.
WithLog = Callable[[sa.Connection, int, str], None]


class Applicant(NamedTuple):
    subject: str
    features: Mapping[str, str]


class OutsideDecision(NamedTuple):
    subject: str
    favourable: bool
    job_category: str = ""


@dataclass
class Decider:
    """Each call decides for all its people or, if one is faulty, for none.

    `actor` is who asks, for the operators' log. A caller that may have to repeat a call gives
    `idempotency`, and calls `confirm_delivery` once it has stored the receipts. What `with_log`
    writes stands or falls with the decisions.
    """

    signer: Signer
    database: Database
    cohorts: Cohorts
    models: CertifiedModels
    decision_log: DecisionLog
    undelivered: Undelivered
    log: Log

    def decide(
        self,
        kind: str,
        applicants: Sequence[Applicant],
        *,
        actor: Caller,
        prove: bool = True,
        idempotency: Idempotency | None = None,
        with_log: WithLog | None = None,
    ) -> list[Receipt]:
        """The certified model's decision on each applicant.

        `kind` is the kind of decision, and may be empty if only one has been certified. Without
        `prove`, the proofs are left to be made on demand.
        """
        while True:
            with suppress(NoLongerLiveError):
                certificate = self.models.deciding(kind)
                return self._decide(certificate, applicants, actor, prove, idempotency, with_log)

    def _decide(
        self,
        certificate: Certificate,
        applicants: Sequence[Applicant],
        actor: Caller,
        prove: bool,
        idempotency: Idempotency | None,
        with_log: WithLog | None,
    ) -> list[Receipt]:
        family = self.models.family(certificate)
        source = certificate_source(certificate.digest)

        def issue(people: list[Applicant], date: datetime | None) -> list[Receipt]:
            receipts = Receipt.issue_all(certificate, family, self.signer, people, date)
            if prove and certificate.model.proves_offline:
                opening = self.models.opening(certificate.model_signature)
                return [receipt.with_proof(certificate, opening) for receipt in receipts]
            return receipts

        def record(db: sa.Connection, receipts: list[Receipt]) -> None:
            self.models.check_still_live(certificate)
            if cohorts := self.cohorts.auditing(certificate.decision):
                entries = [certified_entry(certificate, receipt) for receipt in receipts]
                self.decision_log.record(db, cohorts, source, entries)
            self.log.count(actor, "decide", len(receipts), certificate=certificate.id)
            if with_log:
                with_log(db, clock.micros(receipts[0].date), certificate.digest)

        content = ((source, one.subject, sorted(one.features.items())) for one in applicants)
        request = self._request(applicants, idempotency, content)
        with self.decision_log.deciding():
            return self._once(applicants, request, issue, record)

    def sign(
        self,
        cohort: str,
        system: str,
        decisions: Sequence[OutsideDecision],
        *,
        actor: Caller,
        idempotency: Idempotency | None = None,
        job_categories: Sequence[str] = (),
        with_log: WithLog | None = None,
    ) -> list[OutsideReceipt]:
        """A receipt for each decision that the outside `system` made, for audits in `cohort`.

        `job_categories` are those that later calls will name. If they are too many, this one fails.
        """
        stored = self.cohorts.named(cohort).require_open()
        require_purpose(stored.terms, "audit")
        source = system_source(system)

        def issue(made: list[OutsideDecision], date: datetime | None) -> list[OutsideReceipt]:
            date = date or now()
            return [self._outside_receipt(stored, system, one, date) for one in made]

        def record(db: sa.Connection, receipts: list[OutsideReceipt]) -> None:
            jobs = [*job_categories, *(one.job_category for one in decisions)]
            self.decision_log.check_job_categories(db, stored.id, source, jobs)
            self.decision_log.record(db, [stored.id], source, list(map(outside_entry, receipts)))
            self.log.count(actor, "sign", len(receipts), cohort=cohort, system=system)
            if with_log:
                with_log(db, clock.micros(receipts[0].date), "")

        request = self._request(
            decisions, idempotency, ((cohort, system, *one) for one in decisions)
        )
        with self.decision_log.deciding():
            return self._once(decisions, request, issue, record)

    def decide_again(
        self, certificate: Certificate, applicant: Applicant, date: datetime
    ) -> Receipt:
        """The receipt, with no proof, of a decision that is logged already."""
        family = self.models.family(certificate)
        return Receipt.issue_all(certificate, family, self.signer, [applicant], date)[0]

    def sign_again(
        self, cohort: str, system: str, decision: OutsideDecision, date: datetime
    ) -> OutsideReceipt:
        """The receipt of an outside decision that is logged already."""
        return self._outside_receipt(self.cohorts.named(cohort), system, decision, date)

    def confirm_delivery(self, idempotency_keys: Iterable[bytes]) -> None:
        """Record that the receipts arrived, so the same rows now count as new decisions."""
        self.undelivered.confirm(idempotency_keys)

    def _outside_receipt(
        self, cohort: StoredCohort, system: str, decision: OutsideDecision, date: datetime
    ) -> OutsideReceipt:
        return OutsideReceipt(
            cohort=cohort.terms.name,
            cohort_id=cohort.id.hex(),
            system=system,
            subject=decision.subject,
            date=date,
            decision=spelled_decision(decision.favourable),
            job_category=decision.job_category or None,
        ).sign(self.signer)

    def _request(
        self, rows: Sized, idempotency: Idempotency | None, content: Iterable[object]
    ) -> Request | None:
        if not 1 <= len(rows) <= MAX_BATCH:
            raise InputError(f"A call takes from 1 to {MAX_BATCH:,} people.")
        return self.undelivered.request(idempotency, content) if idempotency else None

    def _once(
        self,
        rows: Sequence[Row],
        request: Request | None,
        issue: Callable[[list[Row], datetime | None], list[Signed]],
        record: Callable[[sa.Connection, list[Signed]], None],
    ) -> list[Signed]:
        """A receipt for each row: as it was signed before, or else new and recorded.

        `issue` signs rows under one date: the one that it is given, or else the present.
        """
        if request is None:
            made = issue(list(rows), None)
            with self.database.write() as db:
                record(db, made)
            return made
        while True:
            with self.database.read() as db:
                earlier = self.undelivered.dates(db, request)
            by_date = defaultdict(list)
            receipts: dict[int, Signed] = {}
            for place, at in enumerate(earlier):
                by_date[at].append(place)
            for at, places in by_date.items():
                made = issue([rows[place] for place in places], clock.moment(at) if at else None)
                receipts.update(zip(places, made, strict=True))
            if new := by_date.get(None):
                with self.database.write() as db:
                    if self.undelivered.dates(db, request) != earlier:
                        continue  # the call that broke off was still running
                    record(db, [receipts[place] for place in new])
                    self.undelivered.add(db, request, new, clock.micros(receipts[new[0]].date))
            return [receipts[place] for place in range(len(rows))]


def certified_entry(certificate: Certificate, receipt: Receipt) -> Entry:
    # A value outside the schema always has a remark, so the others need no look.
    remarked = {name: receipt.features[name] for name in receipt.remarks}
    outside = bool(remarked and outside_schema(certificate, remarked))
    return Entry(
        receipt.subject, clock.micros(receipt.date), receipt.favourable, outside_schema=outside
    )


def outside_entry(receipt: OutsideReceipt) -> Entry:
    return Entry(
        receipt.subject, clock.micros(receipt.date), receipt.favourable, receipt.job_category or ""
    )
