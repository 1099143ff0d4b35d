"""What a challenge finds about the audits that should have counted a signed decision."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import AwareDatetime, Field

from blindfair.documents.unanswered import Unanswered
from blindfair.record import Name, Record

AuditResult = Literal[
    "counted",  # as the receipt has it
    "counted-otherwise",  # with the opposite decision, or under another job category
    "left-out",  # although the person had answered
    "no-answer",  # the modeler did not show what it fed in
    "pending",  # nor has it yet, but it still has time
    "over-budget",  # left out, as the person had too little privacy budget left
    "not-in-cohort",  # the person had given no answers for audits, so the audit could not count it
    "erased",  # the cohort has expired, and with it the record of how each person was counted
    "not-on-record",  # the modeler reports this audit, and a restored regulator has lost it
]

# The gravest first.
_PHRASES: dict[AuditResult, str] = {
    "counted-otherwise": "counted otherwise",
    "left-out": "left out",
    "no-answer": "not shown to be counted",
    "pending": "not checked yet",
    "counted": "counted as it was given",
    "over-budget": "left out for privacy",
    "not-in-cohort": "no answers under its id",
    "erased": "erased",
    "not-on-record": "not on record",
}


class AuditFinding(Record):
    audit: Name = Field(description="the report's id")
    cohort: Name
    issued: AwareDatetime = Field(description="the report's date")
    result: AuditResult
    counted_favourable: bool | None = None
    counted_job_category: Name | None = None
    other_decisions: int = Field(default=0, description="that it counted for the same person")
    limit: int | None = Field(
        default=None, description="of decisions for one person, if that could be why it is left out"
    )
    unanswered: Unanswered | None = None
    sentence: str = Field(max_length=2000)

    @property
    def faulty(self) -> bool:
        """Whether the audit should have counted the decision, and was not shown to in time."""
        return self.result in ("counted-otherwise", "left-out", "no-answer")


def summarise(findings: Sequence[AuditFinding]) -> str:
    """How many audits had each result, and the latest of the gravest findings."""
    if not findings:
        return "The regulator has no record of an audit that covers it."
    counts = Counter(finding.result for finding in findings)
    results = [result for result in _PHRASES if counts[result]]
    sentence = [finding for finding in findings if finding.result == results[0]][-1].sentence
    if len(findings) == 1:
        return sentence
    tally = ", ".join(f"{_PHRASES[result]} ({counts[result]})" for result in results)
    return f"The findings for {len(findings)} audits are: {tally}. {sentence}"
