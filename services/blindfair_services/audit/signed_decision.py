"""What a receipt of either kind told its person, as audits count it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from blindfair.documents.monitoring_terms import Monitored
from blindfair.documents.outside import OutsideReceipt
from blindfair.receipt import Receipt
from blindfair_services.audit.bindings import Bindings, BoundAudit
from blindfair_services.decisions.decision_log import certificate_source, system_source


@dataclass(frozen=True)
class SignedDecision:
    source: str
    monitored: str  # the source of the monitored periods that may count it
    subject: str = field(repr=False)
    date: datetime
    favourable: bool
    job_category: str | None = None
    cohort_id: str | None = None  # None: any cohort may audit it

    @classmethod
    def by(cls, receipt: Receipt | OutsideReceipt) -> Self:
        said = (receipt.subject, receipt.date, receipt.favourable)
        if isinstance(receipt, Receipt):
            return cls(certificate_source(receipt.certificate), Monitored(receipt.kind).key, *said)
        source, key = system_source(receipt.system), Monitored(receipt.system, is_system=True).key
        return cls(source, key, *said, receipt.job_category, receipt.cohort_id)

    def audits(self, bindings: Bindings) -> list[BoundAudit]:
        """Those that answer for this decision. Of monitored periods, only its person's own does."""
        periods = filter(self.is_in, bindings.covering(self.monitored, self.date))
        return [
            *filter(self.is_in, bindings.covering(self.source, self.date)),
            *(audit for audit in periods if bindings.kept(audit, self.subject) is not None),
        ]

    def is_in(self, audit: BoundAudit) -> bool:
        in_cohort = self.cohort_id in (None, audit.cohort_id)
        is_its_source = audit.source in (self.source, self.monitored)
        return in_cohort and is_its_source and audit.covers(self.date)
