"""What a challenge finds about the audits that should have counted a signed decision."""

from collections.abc import Sequence
from typing import Literal

from pydantic import AwareDatetime, Field

from blindfair.record import Name, Record

AuditResult = Literal[
    "counted",  # as the receipt has it
    "counted-otherwise",  # with the opposite decision, or under another job category
    "left-out",  # although the person had answered
    "no-answer",  # the modeler did not show what it fed in
    "not-in-cohort",  # the person had given no answers for audits, so the audit could not count it
]


class AuditFinding(Record):
    audit: Name = Field(description="the report's id")
    cohort: Name
    issued: AwareDatetime = Field(description="the report's date")
    result: AuditResult
    counted_favourable: bool | None = None
    counted_job_category: Name | None = None
    other_decisions: int = Field(default=0, description="that it counted for the same person")
    sentence: str = Field(max_length=2000)

    @property
    def faulty(self) -> bool:
        """Whether the audit should have counted the decision, and was not shown to."""
        return self.result not in ("counted", "not-in-cohort")


def summarise(findings: Sequence[AuditFinding]) -> str:
    """The latest faulty finding if there is one, or else the latest of all."""
    faulty = [finding for finding in findings if finding.faulty]
    sentence = (faulty or findings)[-1].sentence
    if len(findings) == 1:
        return sentence
    return f"{len(findings)} audits cover it, and {len(faulty)} did not show it counted. {sentence}"
