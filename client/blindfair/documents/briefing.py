"""What the regulator signs for a caller over HTTP, who cannot rely on TLS to name it."""

from functools import cached_property
from typing import Any, Literal

from cryptography import x509
from pydantic import Field

from blindfair.crypto import identity
from blindfair.documents.agreement import Cohort
from blindfair.documents.notice import Explanation
from blindfair.documents.signing import Signature, SignedDocument
from blindfair.errors import VerificationError
from blindfair.record import Binary, Record


class Briefing(SignedDocument):
    """All that the holder of a link needs. Trust in it starts from the link's digest."""

    format: Literal["blindfair.briefing"] = "blindfair.briefing"
    version: Literal[2, 3] = 3
    signed_cohort: str  # the very text that the modeler signed
    countersignature: Signature
    cohort_id: Binary
    regulator_root: Binary  # DER
    call_key: Binary = Field(min_length=32, max_length=32)  # X25519, for crypto/envelope.py
    explanation: Explanation | None = None  # for a page, if the terms do not hold their own

    @cached_property
    def cohort(self) -> Cohort:
        unsigned = Cohort.from_json(self.signed_cohort)
        return unsigned.model_copy(update={"signature": self.countersignature})

    @cached_property
    def regulator(self) -> x509.Certificate:
        try:
            return x509.load_der_x509_certificate(self.regulator_root)
        except (ValueError, x509.InvalidVersion):
            raise VerificationError("The regulator's certificate cannot be read.") from None

    def verify(self, digest: bytes) -> None:
        """Check the chain of trust from the link's digest to the cohort, the root and the rest."""
        if self.cohort.digest != digest:
            raise VerificationError("The server sent other terms than the link names.")
        if identity.fingerprint(self.regulator) != self.cohort.proposal.regulator:
            raise VerificationError("The server sent another regulator than the link names.")
        self.cohort.verify(self.regulator)
        self.check_signature(self.regulator, "regulator")


class Introduction(SignedDocument):
    """All that the receipt's page needs: a supervised modeler's root, and the key for calls."""

    format: Literal["blindfair.introduction"] = "blindfair.introduction"
    version: Literal[1] = 1
    has_early_form = False
    modeler_root: Binary  # DER
    regulator_root: Binary
    call_key: Binary = Field(min_length=32, max_length=32)


class Fault(Record):
    kind: str  # the name of an error's family
    message: str


class Acknowledgement(SignedDocument):
    """The reply to one call. It holds one of `response`, `fault` and `changed`."""

    format: Literal["blindfair.acknowledgement"] = "blindfair.acknowledgement"
    version: Literal[2] = 2
    request: str  # SHA-256 of the sealed request, in hex
    response: dict[str, Any] | None = None  # in protobuf's JSON form
    fault: Fault | None = None
    changed: int | None = None  # nothing was done, as the person's last change is this late
