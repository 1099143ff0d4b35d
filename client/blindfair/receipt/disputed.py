"""A receipt that is handed in for a challenge. The modeler may have signed an impossible one."""

import hashlib
from datetime import datetime
from typing import Any, Literal, Self

from cryptography import x509
from pydantic import ConfigDict, Field, model_validator

from blindfair.documents.certificate import Certificate, spelled
from blindfair.documents.outside import OutsideReceipt, is_outside
from blindfair.documents.signing import SignedDocument, canonical
from blindfair.errors import InputError, VerificationError
from blindfair.receipt.statement import CLOCK_SKEW, Receipt


class DisputedReceipt(Receipt):
    """Opens whenever it says who was told what, so that its signature can still be checked."""

    model_config = ConfigDict(extra="ignore")
    reasons: Any = Field(default=(), repr=False)
    reason_method: Any = None
    reason_words: Any = Field(default=(), repr=False)
    labels: Any = Field(default_factory=dict, repr=False)
    remarks: Any = Field(default_factory=dict, repr=False)

    @model_validator(mode="after")
    def _about_its_features(self) -> Self:
        return self

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return super().from_json(text)
        except InputError as error:
            raise InputError(str(error).replace(cls.__name__, Receipt.__name__, 1)) from None

    def verify(self, modeler_root: x509.Certificate) -> None:
        _verify(self, modeler_root)

    def flaw(self, certificate: Certificate | None, received: datetime) -> str | None:
        """Why no certified model can have given it. Check the signature first.

        `certificate` is the one that it names, and `received` is when it was first handed in.
        """
        if certificate is None:
            return "It names a certificate that the regulator has no record of issuing."
        try:
            Receipt.from_written(self.written()).check_statement(certificate)
        except InputError:
            return "It holds a field, a reason or a remark that such a receipt cannot have."
        except VerificationError as error:
            return str(error)
        return postdated(self, received)


class UnreadableReceipt(SignedDocument):
    """A receipt of either kind that does not even say who was told what, or when."""

    model_config = ConfigDict(extra="ignore")
    max_values = Receipt.max_values
    format: Literal["blindfair.receipt", "blindfair.outside-receipt"]
    version: Literal[1, 2, 3] = 2  # a later one may be in order, and only too new for us

    @property
    def subject(self) -> str:
        """Empty if that is unreadable too."""
        subject = self.written().get("subject")
        return subject if isinstance(subject, str) else ""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.signed_bytes()).hexdigest()

    def canonical(self, *without: str) -> bytes:
        fields = self.written() | ({"proof": None} if self.format == "blindfair.receipt" else {})
        return canonical({k: v for k, v in fields.items() if k not in without}, self.version)

    def verify(self, modeler_root: x509.Certificate) -> None:
        _verify(self, modeler_root)


def read_disputed(document: str | bytes) -> DisputedReceipt | OutsideReceipt | UnreadableReceipt:
    """Any receipt that can be challenged. This does not check its signature."""
    kind = OutsideReceipt if is_outside(document) else DisputedReceipt
    try:
        return kind.from_json(document)
    except InputError as error:
        try:
            unreadable = UnreadableReceipt.from_json(document)
            signed = unreadable.canonical("signature")
        except InputError:
            raise error from None
        # Anyone can spoil what the signature does not cover, such as the proof.
        if unreadable.signature is None or _opens(kind, signed):
            raise
        return unreadable


def _opens(kind: type[SignedDocument], document: bytes) -> bool:
    try:
        kind.from_json(document)
    except InputError:
        return False
    return True


def _verify(receipt: SignedDocument, modeler_root: x509.Certificate) -> None:
    try:
        receipt.check_signature(modeler_root, "modeler")
    except VerificationError:
        raise VerificationError(
            "The receipt is not as the modeler signed it: it was altered, or the modeler did "
            "not sign it. Ask the modeler for a new copy."
        ) from None


def postdated(receipt: Receipt | OutsideReceipt, received: datetime) -> str | None:
    """A date in the future would keep a decision out of the audits of its true period."""
    if receipt.date <= received + CLOCK_SKEW:
        return None
    return f"It is dated {spelled(receipt.date)}, but was handed in on {spelled(received)}."
