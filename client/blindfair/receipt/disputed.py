"""A receipt that is handed in for a challenge. The modeler may have signed an impossible one."""

from datetime import datetime
from typing import Any, Self

from cryptography import x509
from pydantic import ConfigDict, Field, model_validator

from blindfair.documents.certificate import Certificate, spelled
from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import InputError, VerificationError
from blindfair.receipt.statement import CLOCK_SKEW, Receipt


class DisputedReceipt(Receipt):
    """Opens whenever it says who was told what, so that its signature can still be checked."""

    model_config = ConfigDict(extra="ignore")
    reasons: Any = Field(default=(), repr=False)
    reason_method: Any = None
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
        try:
            self.check_signature(modeler_root, "modeler")
        except VerificationError:
            raise VerificationError(
                "The receipt is not as the modeler signed it: it was altered, or the modeler did "
                "not sign it. Ask the modeler for a new copy."
            ) from None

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


def postdated(receipt: Receipt | OutsideReceipt, received: datetime) -> str | None:
    """A date in the future would keep a decision out of the audits of its true period."""
    if receipt.date <= received + CLOCK_SKEW:
        return None
    return f"It is dated {spelled(receipt.date)}, but was handed in on {spelled(received)}."
