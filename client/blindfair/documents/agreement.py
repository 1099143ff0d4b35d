"""A cohort as both parties signed it."""

import hashlib
from functools import cached_property
from typing import Literal

from cryptography import x509
from pydantic import Field

from blindfair.crypto import identity
from blindfair.documents.signing import SignedDocument
from blindfair.documents.terms import Terms
from blindfair.errors import VerificationError
from blindfair.record import Binary

DIGEST_BYTES = 21


class Proposal(SignedDocument):
    """A cohort's terms, as the regulator signed them."""

    format: Literal["blindfair.proposal"] = "blindfair.proposal"
    version: Literal[1, 2, 3] = 3
    terms: Terms
    regulator: str  # fingerprints of the two roots
    modeler: str
    nonce: Binary

    @cached_property
    def id(self) -> bytes:
        return hashlib.sha256(self.signed_bytes()).digest()[:16]


class Cohort(SignedDocument):
    """A proposal, countersigned by the modeler."""

    format: Literal["blindfair.cohort"] = "blindfair.cohort"
    version: Literal[1, 2, 3] = 3
    proposal: Proposal
    modeler_root: Binary  # DER
    share_key: Binary = Field(min_length=32, max_length=32)  # X25519, for this cohort alone

    @cached_property
    def modeler(self) -> x509.Certificate:
        try:
            return x509.load_der_x509_certificate(self.modeler_root)
        except (ValueError, x509.InvalidVersion):
            raise VerificationError("The cohort holds no readable modeler certificate.") from None

    @cached_property
    def digest(self) -> bytes:
        """What a link pins. It covers the terms, both parties' roots and the key for shares."""
        return hashlib.sha256(self.signed_bytes()).digest()[:DIGEST_BYTES]

    def verify(self, regulator_root: x509.Certificate) -> None:
        self.proposal.check_signature(regulator_root, "regulator")
        if identity.fingerprint(self.modeler) != self.proposal.modeler:
            raise VerificationError("The cohort was countersigned by another modeler than named.")
        self.check_signature(self.modeler, "modeler")
