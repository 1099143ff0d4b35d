"""What the regulator signs after someone has asked how monitoring counted one person."""

from typing import Literal

from cryptography import x509
from pydantic import AwareDatetime, Field

from blindfair.documents.certificate import CohortName, Hex
from blindfair.documents.signing import SignedDocument
from blindfair.record import Name, Record

Counted = Literal["accepted", "refused", "no decision"]
SpotResult = Literal[
    "counted",  # the modeler showed how
    "counted-otherwise",  # and that is not what the examiner found in the lender's register
    "left-out",  # the person's period was audited without them
    "no-answer",  # the modeler refused to show it, showed something false, or ran out of time
    "pending",  # it could not be reached, and still has time
    "waiting",  # the person's period has yet to be audited
    "not-monitored",  # they have no answers for audits, or answered before monitoring began
    "lost",  # their period has no report, and never will
]


class SpotFinding(Record):
    """For one monitored kind of decision or outside system."""

    name: Name
    result: SpotResult
    counted: Counted | None = None
    report: Name | None = Field(default=None, description="its id")
    since: AwareDatetime | None = Field(default=None, description="decisions counted from then")
    until: AwareDatetime | None = Field(default=None, description="or will be counted until then")
    due: AwareDatetime | None = Field(default=None, description="of the modeler's answer")
    sentence: str = Field(max_length=2000)


class SpotCheck(SignedDocument):
    has_early_form = False

    format: Literal["blindfair.spot-check"] = "blindfair.spot-check"
    version: Literal[1] = 1
    cohort: CohortName
    person: Hex = Field(repr=False, description="the hash of their id under the cohort's id")
    findings: tuple[SpotFinding, ...]
    issued: AwareDatetime

    @property
    def summary(self) -> str:
        return " ".join(finding.sentence for finding in self.findings)

    def verify(self, root: x509.Certificate) -> None:
        """Raise `VerificationError` unless the regulator signed this.

        Args:
            root: The regulator's root certificate, from `load_root`.
        """
        self.check_signature(root, "regulator")
