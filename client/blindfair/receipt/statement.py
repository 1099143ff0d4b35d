"""A receipt: the modeler's signed statement of one decision, and a proof of that decision.

Inputs   Both: the certificate, with a commitment Cⱼ to each weight, and a person's raw features.
         Modeler: the opening of the commitments.
Output   The verifier learns whether the certified model makes this decision, and nothing else.

Each side encodes the features itself, as x. Then S = Σ xⱼ·Cⱼ commits to the score. A range proof
shows that S (favourable) or −S − H (unfavourable: it commits to −score − 1) holds a value below
2**(score_bits − 1). Certification tied the commitments to weights of weight_bits, so one of the
two lies in that range and the other is negative.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from operator import mul
from typing import Annotated, Literal, Self

from cryptography import x509
from pydantic import AwareDatetime, Field, StringConstraints

from blindfair import cells
from blindfair.crypto import curve, range_proof
from blindfair.crypto.commitment import H, Opening
from blindfair.documents.certificate import Certificate, Hex, spelled
from blindfair.documents.signing import SignedDocument, Signer
from blindfair.encoding import MAX_TERMS
from blindfair.errors import InputError, RefusedError, VerificationError
from blindfair.record import Binary, Name, now

CLOCK_SKEW = timedelta(minutes=5)

Decision = Literal["favourable", "unfavourable"]
Features = Annotated[
    dict[Name, Annotated[str, StringConstraints(max_length=cells.MAX_CELL)]],
    Field(max_length=MAX_TERMS, repr=False),
]

CHECKS = (
    "The regulator that you trust signed the certificate.",
    "The receipt names this certificate and its kind of decision.",
    "The certificate's modeler signed the receipt.",
    "The receipt holds exactly the features that the model reads.",
    "The receipt's date is not in the future.",
    "The certificate, as this copy has it, was in force on that date.",
    "The proof shows that the certified model makes this decision on these features.",
)


class Receipt(SignedDocument):
    format: Literal["blindfair.receipt"] = "blindfair.receipt"
    version: Literal[1, 2] = 2
    certificate: Hex = Field(description="the certificate's digest")
    kind: Name = Field(description="of decision, as the certificate names it")
    subject: Name = Field(repr=False)
    date: AwareDatetime
    features: Features
    decision: Decision
    proof: Binary | None = Field(default=None, repr=False)

    @classmethod
    def issue(
        cls,
        certificate: Certificate,
        opening: Opening,
        signer: Signer,
        subject: str,
        features: Mapping[str, object],
        *,
        prove: bool = True,
        date: datetime | None = None,
    ) -> Self:
        """Decide, and sign the decision. Features that the model does not read are left out.

        Without `date`, the decision is a new one and the certificate must be in force now.
        """
        if date is None:
            date = now()
            if date < certificate.valid_from <= date + CLOCK_SKEW:  # the regulator's clock is ahead
                date = certificate.valid_from
            if reason := certificate.why_not_in_force(date):
                raise RefusedError(f"The certificate is not in force: {reason}. Certify a model.")
        selected = certificate.encoding.select(features)
        score = _score(certificate, opening, certificate.encoding.encode_row(selected))
        receipt = cls(
            certificate=certificate.digest,
            kind=certificate.decision,
            subject=subject,
            date=date,
            features=selected,
            decision="favourable" if score >= 0 else "unfavourable",
        ).sign(signer)
        return receipt.with_proof(certificate, opening) if prove else receipt

    @property
    def favourable(self) -> bool:
        return self.decision == "favourable"

    def signed_bytes(self) -> bytes:
        """The statement. It leaves out the proof, which can so be added later."""
        return SignedDocument.signed_bytes(self.model_copy(update={"proof": None}))

    def with_proof(self, certificate: Certificate, opening: Opening) -> Self:
        self._check_names(certificate)
        x = self._encoded(certificate)
        score = _score(certificate, opening, x)
        if self.favourable != (score >= 0):
            raise VerificationError("The certified model does not make this decision.")
        blinding = sum(map(mul, x, opening.blindings))
        value, blinding = (score, blinding) if self.favourable else (-score - 1, -blinding)
        proof = range_proof.prove(*self._claim(certificate, x), value, blinding)
        return self.model_copy(update={"proof": proof})

    def check_proof(self, certificate: Certificate) -> None:
        """Raise unless the certified model makes this decision, whoever signed and whenever."""
        self._check_names(certificate)
        if self.proof is None:
            raise VerificationError(
                "The receipt has no proof yet. Ask the modeler for it, or challenge the decision "
                "at the regulator."
            )
        claim = self._claim(certificate, self._encoded(certificate))
        if not range_proof.verify(*claim, self.proof):
            raise VerificationError(
                "The proof does not show that the certified model makes this decision on these "
                "features. Challenge the decision at the regulator."
            )

    def check_statement(self, certificate: Certificate) -> None:
        """Raise unless the modeler said this under this certificate, true or not."""
        self._check_names(certificate)
        try:
            self.check_signature(certificate.modeler_root, "modeler")
        except VerificationError as error:
            raise VerificationError(
                f"The receipt is not as the certificate's modeler signed it. {_first(error)}"
            ) from None
        self._encoded(certificate)

    def check_date(self, certificate: Certificate) -> None:
        if self.date > now() + CLOCK_SKEW:
            raise VerificationError(
                f"The receipt is dated {spelled(self.date)}, in the future. Check your clock."
            )
        if reason := certificate.why_not_in_force(self.date):
            raise VerificationError(
                f"The certificate was not in force on {spelled(self.date)}: {reason}."
            )

    def _check_names(self, certificate: Certificate) -> None:
        if self.certificate != certificate.digest:
            raise VerificationError(
                "The receipt was issued under another certificate. Ask the regulator for that one."
            )
        if self.kind != certificate.decision:
            raise VerificationError("The certificate is for another kind of decision.")

    def _encoded(self, certificate: Certificate) -> list[int]:
        # A feature that the model ignores would be shown to the person as if it had been used.
        if self.features.keys() != {column.name for column in certificate.encoding.columns}:
            raise VerificationError("The receipt's features are not those that the model reads.")
        try:
            return certificate.encoding.encode_row(self.features)
        except InputError as error:
            raise VerificationError(f"The receipt cannot be checked. {_first(error)}") from None

    def _claim(self, certificate: Certificate, x: list[int]) -> tuple[bytes, bytes, int]:
        """The range proof's context, commitment and width."""
        point = curve.combine(x, certificate.commitments)
        if not self.favourable:
            point = curve.subtract(curve.IDENTITY, curve.add(point, H))
        # The statement holds the certificate's digest, so the context binds both.
        return self.signed_bytes(), point, certificate.encoding.score_bits - 1


def verify_receipt(
    receipt: Receipt, certificate: Certificate, regulator_root: x509.Certificate
) -> tuple[str, ...]:
    """Make `CHECKS` in order and return them, or raise at the first that fails."""
    certificate.verify(regulator_root)
    receipt.check_statement(certificate)
    receipt.check_date(certificate)
    receipt.check_proof(certificate)
    return CHECKS


def _score(certificate: Certificate, opening: Opening, x: list[int]) -> int:
    if opening.commitments != certificate.commitments:
        raise InputError("This opening belongs to another certificate. Use the certified model's.")
    return sum(map(mul, x, opening.weights))


def _first(error: Exception) -> str:
    """The cause without its cure, which was written for another reader."""
    return str(error).split(". ")[0].removesuffix(".") + "."
