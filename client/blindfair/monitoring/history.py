"""The signed documents of monitoring: one period's report, and the history that holds them all."""

from collections import defaultdict
from itertools import pairwise
from typing import Literal, Self

from cryptography import x509
from pydantic import AwareDatetime, Field, model_validator

from blindfair import cells
from blindfair.audit.report import NoisyTable
from blindfair.audit.source import AnswersFrom
from blindfair.documents.certificate import CohortName, Organisation
from blindfair.documents.signing import SignedDocument
from blindfair.errors import VerificationError
from blindfair.record import Name, Record
from blindfair.rules import Policy

CASES = ("selected", "rejected", "no decision")  # the keys of each table's counts

LinksFrom = Literal["regulator", "modeler"]


class Totals(Record):
    """Numbers of people, by the modeler's own count."""

    accepted: int = Field(ge=0)
    refused: int = Field(ge=0)


class _Monitored(SignedDocument):
    """Of one modeler, and either one kind of decision or one outside system."""

    has_early_form = False

    modeler: Organisation
    regulator: Organisation
    decision: Name | None = None
    system: Name | None = None
    issued: AwareDatetime

    @model_validator(mode="after")
    def _one_subject(self) -> Self:
        if (self.decision is None) == (self.system is None):
            raise ValueError("name either a kind of decision or an outside system")
        return self

    @property
    def _subject(self) -> tuple[str, str, str]:
        return (
            self.modeler.fingerprint,
            cells.key(self.decision or ""),
            cells.key(self.system or ""),
        )

    def verify(self, root: x509.Certificate) -> None:
        """Raise `VerificationError` unless the regulator signed this document.

        Args:
            root: The regulator's root certificate, from `load_root`.
        """
        self.check_signature(root, "regulator")
        if self.regulator != Organisation.of(root):
            raise VerificationError("The document names another regulator than its signer.")


class MonitoringReport(_Monitored):
    """The noisy counts of everyone who first answered in one period, each counted once."""

    format: Literal["blindfair.monitoring-report"] = "blindfair.monitoring-report"
    version: Literal[1] = 1
    id: Name = Field(description="by which findings name this audit")
    cohort: CohortName
    since: AwareDatetime
    until: AwareDatetime
    people: int = Field(ge=0, description="who are in the tables, with a decision or without")
    missing: int = Field(ge=0, description="who answered, and are not in the tables")
    never_answered: Totals = Field(description="people with a decision in the period and no answer")
    links_from: LinksFrom = Field(description="'modeler' if it could hand out any of the links")
    answers_from: AnswersFrom | None = None
    noisy_tables: tuple[NoisyTable, ...] = Field(description="none if nobody was counted")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.people and not self.noisy_tables:
            raise ValueError("people who were counted need tables")
        for table in self.noisy_tables:
            if sorted(table.counts) != sorted(CASES):
                raise ValueError(f"each table needs the counts of {', '.join(CASES)}")
            if any(len(counts) != len(table.cells) for counts in table.counts.values()):
                raise ValueError("each cell needs one count of each case")
            if any(len(cell) != len(table.attributes) for cell in table.cells):
                raise ValueError("each cell needs a category of each attribute")
            if table.variance <= 0:
                raise ValueError("monitoring is always noisy")
        return self


class MonitoredPeriod(Record):
    """One that has no report, is not lost and is not empty is still waiting for its audit."""

    cohort: CohortName
    since: AwareDatetime
    until: AwareDatetime = Field(description="for the current period, when it will end")
    due: AwareDatetime = Field(description="it is overdue if it is still waiting by then")
    report: MonitoringReport | None = None
    lost: AwareDatetime | None = Field(
        default=None, description="when its audit broke off for good, or its answers were gone"
    )
    empty: bool = Field(default=False, description="nobody first answered, so no audit ran")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.until < self.since:
            raise ValueError("a period cannot end before it begins")
        if (self.report is not None) + (self.lost is not None) + self.empty > 1:
            raise ValueError("a period has a report, or is lost, or is empty, but only one")
        report, own = self.report, (self.cohort, self.since, self.until)
        if report and (report.cohort, report.since, report.until) != own:
            raise ValueError("a period holds another period's report")
        return self

    @property
    def waiting(self) -> bool:
        return self.report is None and self.lost is None and not self.empty


class Miscount(Record):
    """A person who was not shown to be counted as they were decided on. It names nobody."""

    report: Name = Field(description="its id")
    found: AwareDatetime
    result: Literal["counted-otherwise", "no-answer"]


class MonitoringHistory(_Monitored):
    """All that a standing rests on, across certificates and cohorts, as it was when `issued`.

    Each cohort's periods follow one another without a gap, up to the current one. So a copy shows
    that none was left out in between, and when the next report is due.
    """

    format: Literal["blindfair.monitoring-history"] = "blindfair.monitoring-history"
    version: Literal[1] = 1
    policy: Policy = Field(description="from the terms of the latest cohort that monitors this")
    min_share: float = Field(ge=0, lt=50, description="in percent: `holds` covers larger groups")
    periods: tuple[MonitoredPeriod, ...] = ()
    miscounts: tuple[Miscount, ...] = ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        by_cohort = defaultdict(list)
        for period in sorted(self.periods, key=lambda one: (one.since, one.until)):
            by_cohort[period.cohort.id].append(period)
        for periods in by_cohort.values():
            if any(before.until != after.since for before, after in pairwise(periods)):
                raise ValueError("a cohort's periods must follow one another without a gap")
        if any(report._subject != self._subject for report in self.reports):
            raise ValueError("it holds a report on something else")
        return self

    @property
    def reports(self) -> list[MonitoringReport]:
        return [period.report for period in self.periods if period.report]
