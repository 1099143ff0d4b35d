"""A receipt for a decision that some other system made, and the outcome of challenging one.

It proves nothing about how the decision was made. It is the modeler's word on what the person was
told, and audits of that system are bound to it.
"""

from typing import Literal

from cryptography import x509
from pydantic import AwareDatetime, Field

from blindfair.documents.audit_finding import AuditFinding
from blindfair.documents.signing import SignedDocument
from blindfair.documents.unanswered import Unanswered
from blindfair.record import Name, parse_json

_FORMATS = ("blindfair.outside-receipt", "blindfair.outside-outcome")

OutsideResult = Literal["counted", "not-counted", "not-audited", "pending", "cannot-check"]


class OutsideReceipt(SignedDocument):
    format: Literal["blindfair.outside-receipt"] = "blindfair.outside-receipt"
    version: Literal[2] = 2
    cohort: Name
    cohort_id: Name
    system: Name
    subject: Name = Field(repr=False)
    date: AwareDatetime = Field(description="when it was signed")
    decision: Literal["favourable", "unfavourable"]
    job_category: Name | None = None

    @property
    def favourable(self) -> bool:
        return self.decision == "favourable"

    def verify(self, modeler_root: x509.Certificate) -> None:
        """Raise `VerificationError` unless the modeler signed this receipt.

        Args:
            modeler_root: The modeler's root certificate, from `load_root`.
        """
        self.check_signature(modeler_root, "modeler")


class OutsideOutcome(SignedDocument):
    format: Literal["blindfair.outside-outcome"] = "blindfair.outside-outcome"
    version: Literal[2, 3] = 3
    result: OutsideResult
    summary: str
    receipt: OutsideReceipt
    audits: tuple[AuditFinding, ...]
    unanswered: Unanswered | None = Field(default=None, description="about an unknown cohort")
    issued: AwareDatetime

    def verify(self, root: x509.Certificate) -> None:
        """Raise `VerificationError` unless the regulator signed this outcome.

        Args:
            root: The regulator's root certificate, from `load_root`.
        """
        self.check_signature(root, "regulator")


def is_outside(document: str | bytes) -> bool:
    """Whether this receipt or outcome is of an outside system. If malformed, it is not."""
    try:
        return parse_json(document)["format"] in _FORMATS
    except (ValueError, KeyError, TypeError):
        return False
