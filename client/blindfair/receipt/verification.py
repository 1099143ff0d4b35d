"""Checking a receipt offline."""

from cryptography import x509

from blindfair.documents.certificate import Certificate
from blindfair.errors import VerificationError
from blindfair.receipt.outcome import Outcome
from blindfair.receipt.statement import Receipt

CHECKS = (
    "The regulator that you trust signed the certificate.",
    "The receipt names this certificate and its kind of decision.",
    "The certificate's modeler signed the receipt.",
    "The receipt holds exactly the features that the model reads.",
    "Any labels and reasons are worded as the certificate fixes them.",
    "The receipt's date is not in the future.",
    "The certificate, as this copy has it, was in force on that date.",
    "The proof shows that the certified model makes this decision on these features.",
)
CHECKS_WITH_OUTCOME = (
    *CHECKS[:-1],
    "The regulator signed that the certified model makes this decision on these features.",
)


def verify_receipt(
    receipt: Receipt,
    certificate: Certificate,
    regulator_root: x509.Certificate,
    outcome: Outcome | None = None,
) -> tuple[str, ...]:
    """Check a receipt offline. Raise `VerificationError` at the first check that fails.

    Args:
        receipt: The receipt to check.
        certificate: The certificate that it names. Only the regulator's copy shows a revocation.
        regulator_root: The regulator's root certificate, from `load_root`.
        outcome: The outcome of a challenge, which takes the place of the proof. A tree model's
            receipt needs one.

    Returns:
        One sentence for each check that was made.
    """
    certificate.verify(regulator_root)
    return verify_under(receipt, certificate, regulator_root, outcome)


def verify_under(
    receipt: Receipt,
    certificate: Certificate,
    regulator_root: x509.Certificate,
    outcome: Outcome | None,
) -> tuple[str, ...]:
    """`verify_receipt`, for a certificate that has been verified already."""
    try:
        receipt.check_statement(certificate)
    except VerificationError as error:
        if receipt.certificate != certificate.digest or not _is_signed(receipt, certificate):
            raise
        raise VerificationError(
            f"{error} The modeler signed it like this, so challenge it at the regulator."
        ) from None
    receipt.check_date(certificate)
    if outcome is None:
        receipt.check_proof(certificate)
        return CHECKS
    outcome.verify(regulator_root)
    outcome.check_upholds(receipt, certificate)
    return CHECKS_WITH_OUTCOME


def _is_signed(receipt: Receipt, certificate: Certificate) -> bool:
    try:
        receipt.check_signature(certificate.modeler_root, "modeler")
    except VerificationError:
        return False
    return True
