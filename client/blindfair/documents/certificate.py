"""The regulator's signed record that one committed model met one policy on one cohort."""

import hashlib
import secrets
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding as Serialization
from pydantic import (
    AwareDatetime,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from blindfair.crypto import curve, identity
from blindfair.documents.hand_off import LinksFrom
from blindfair.documents.model_signature import model_signature
from blindfair.documents.reasons import ReasonTable
from blindfair.documents.signing import SignedDocument, Signer
from blindfair.documents.summary import LabelCounts, summary
from blindfair.documents.terms import Grouping, Policy, Terms
from blindfair.encoding import Encoding
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError, VerificationError
from blindfair.families.networks.architecture import HiddenLayers
from blindfair.families.public import Committed
from blindfair.families.registry import architecture_of
from blindfair.families.trees.architecture import Forest
from blindfair.record import Binary, Name, Record, now

MAX_SUMMARY = 1 << 20

Verdict = Literal["pass", "fail", "inconclusive"]
EndReason = Literal["superseded", "revoked"]
Hex = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{1,128}$")]


class CohortName(Record):
    name: Name
    id: Hex


class Organisation(Record):
    name: Name
    fingerprint: Hex

    @classmethod
    def of(cls, root: x509.Certificate) -> "Organisation":
        return Organisation(name=identity.name_of(root), fingerprint=identity.fingerprint(root))


class Holder(Organisation):
    """The modeler. Its root certificate is here, so receipts verify with the regulator's alone."""

    root: Binary


class Tested(Record):
    """One attribute or intersection, and the categories of each attribute in it."""

    attributes: tuple[Name, ...]
    categories: tuple[tuple[Name, ...], ...]

    @classmethod
    def of(cls, grouping: Grouping) -> Self:
        return cls(
            attributes=[attribute.name for attribute in grouping.attributes],
            categories=[attribute.categories for attribute in grouping.attributes],
        )

    @property
    def name(self) -> str:
        return " × ".join(self.attributes)


class Ended(Record):
    at: AwareDatetime
    reason: EndReason
    note: str = Field(default="", max_length=2_000)
    revoked_later: AwareDatetime | None = Field(
        default=None, description="when it was revoked, if it had been superseded at `at`"
    )

    @property
    def revoked(self) -> datetime | None:
        """When the certificate was revoked, if it was."""
        return (self.revoked_later or self.at) if self.reason == "revoked" else None


class Period(NamedTuple):
    valid_from: datetime
    valid_until: datetime
    ended: Ended | None
    held: bool = False
    activated: datetime | None = None

    @property
    def starts(self) -> datetime | None:
        return self.activated if self.held else self.valid_from

    def why_not_in_force(self, at: datetime) -> str | None:
        """A period includes its start and not its end, so a successor never overlaps."""
        if self.starts and at < self.starts:
            return f"it came into force only on {spelled(self.starts)}"
        if self.ended and at >= self.ended.at:
            if later := self.ended.revoked_later:
                return (
                    f"it was superseded on {spelled(self.ended.at)}, "
                    f"and revoked on {spelled(later)}"
                )
            return f"it was {self.ended.reason} on {spelled(self.ended.at)}"
        if at >= self.valid_until:
            return f"it expired on {spelled(self.valid_until)}"
        return None if self.starts else "it is on hold, and has not been activated"


class Certificate(SignedDocument):
    format: Literal["blindfair.certificate"] = "blindfair.certificate"
    version: Literal[1, 2, 3] = 3
    id: Hex
    summary: str = Field(max_length=MAX_SUMMARY)
    decision: Name = Field(description="the kind of decision that the model may make")
    valid_from: AwareDatetime = Field(description="when it was issued")
    valid_until: AwareDatetime
    held: bool = Field(default=False, description="it is in force only once it is activated")
    activated: AwareDatetime | None = None
    ended: Ended | None = None
    cohort: CohortName
    modeler: Holder
    regulator: Organisation
    policy: Policy
    groupings: tuple[Tested, ...] = Field(min_length=1)
    exact_verdict: bool = Field(default=True, description="false: it had the noisy margin")
    people: int = Field(ge=0, description="who took part, whether or not they disclosed")
    missing: int = Field(ge=0, description="rows that the regulator held and the modeler lacked")
    absent: int = Field(ge=0, description="rows of the regulator's table with no submission")
    links_from: LinksFrom = Field(default="regulator", description="who handed out the links")
    label_counts: LabelCounts | None = Field(default=None, description="for a rule on labels")
    table_schema: Schema | None = Field(default=None, description="of the people who were tested")
    reason_table: ReasonTable | None = Field(default=None, description="the modeler's own words")
    scale: float | None = Field(default=None, gt=0, description="logit per unit of score")
    model_signature: Hex
    encoding: Encoding
    trees: Forest | None = None
    network: HiddenLayers | None = None
    commitments: tuple[Binary, ...]

    @field_validator("policy")
    @classmethod
    def _as_tested(cls, policy: Policy, info: ValidationInfo) -> Policy:
        """Before version 3, no test asked whether the table held refused people."""
        earlier = info.data.get("version") in (1, 2)
        return policy.model_copy(update={"min_refused": 0}) if earlier else policy

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.valid_until <= self.valid_from:
            raise ValueError("valid_until must be after valid_from")
        if self.activated and not (self.held and self.valid_from <= self.activated):
            raise ValueError("only a held certificate is activated, and only after its issue")
        if (self.scale is None) != (self.policy.covariance is None):
            raise ValueError("a scale goes with a covariance bound, and only with one")
        self.model  # noqa: B018 (it checks that its parts fit together)
        if self.reason_table:
            self.reason_table.check_fits(self.encoding)
        return self

    @cached_property
    def model(self) -> Committed:
        architecture = architecture_of(vars(self))
        return Committed(architecture=architecture, commitments=self.commitments, scale=self.scale)

    @classmethod
    def issue(
        cls,
        signer: Signer,
        *,
        regulator: x509.Certificate,
        modeler: x509.Certificate,
        terms: Terms,
        cohort_id: str,
        decision: str,
        people: int,
        missing: int,
        absent: int = 0,
        label_counts: LabelCounts | None = None,
        model: Committed,
        table_schema: Schema | None = None,
        reason_table: ReasonTable | None = None,
        held: bool = False,
        valid_from: datetime | None = None,
        id: str | None = None,
    ) -> Self:
        """Internal: sign for a model that passed. Its scale is included only if it was tested."""
        policy = terms.policy
        groupings = [Tested.of(grouping) for grouping in terms.groupings(policy.groupings)]
        start = valid_from or now()
        return cls(
            id=id or secrets.token_hex(16),
            summary=summary(terms, people, missing, absent, label_counts),
            decision=decision,
            held=held,
            valid_from=start,
            valid_until=start + timedelta(days=policy.valid_days),
            cohort=CohortName(name=terms.name, id=cohort_id),
            modeler=Holder(
                **dict(Organisation.of(modeler)), root=modeler.public_bytes(Serialization.DER)
            ),
            regulator=Organisation.of(regulator),
            policy=policy,
            groupings=groupings,
            exact_verdict=terms.exact_verdicts,
            people=people,
            missing=missing,
            absent=absent,
            links_from=terms.links_from,
            label_counts=label_counts,
            table_schema=table_schema,
            reason_table=reason_table,
            scale=None if policy.covariance is None else model.scale,
            model_signature=model_signature(model),
            commitments=model.commitments,
            **model.architecture.parts(),
        ).sign(signer)

    def end(
        self, signer: Signer, reason: EndReason, *, at: datetime | None = None, note: str = ""
    ) -> Self:
        """Internal: the certificate, signed again as ended. Earlier decisions still verify."""
        ended = Ended(at=at or now(), reason=reason, note=note)
        if self.ended:
            first, second = sorted([self.ended, ended], key=lambda one: one.at)
            if (first.reason, second.reason) == ("superseded", "revoked"):
                # A later `at` would bring it back into force for the time between.
                ended = second.model_copy(update={"at": first.at, "revoked_later": second.revoked})
            elif ended.at > self.ended.at:
                raise InputError(f"Certificate {self.id} was already {self.ended.reason}.")
        return self.model_copy(update={"ended": ended}).sign(signer)

    @cached_property
    def digest(self) -> str:
        """The hash of all that never changes. Receipts name a certificate by it."""
        content = self.canonical("activated", "ended", "signature")
        return hashlib.sha256(b"blindfair certificate\0" + content).hexdigest()

    @cached_property
    def modeler_root(self) -> x509.Certificate:
        try:
            return x509.load_der_x509_certificate(self.modeler.root)
        except (ValueError, x509.InvalidVersion):
            raise VerificationError("The certificate's modeler root cannot be read.") from None

    @property
    def starts(self) -> datetime | None:
        """When it came into force. None if it is held, and has not been activated."""
        return self.period.starts

    @property
    def on_hold(self) -> bool:
        return self.starts is None

    def in_force(self, at: datetime | None = None) -> bool:
        """Check the certificate's dates. Only a copy that is up to date shows a revocation.

        Args:
            at: A time with a time zone. By default it is now.

        Returns:
            Whether it had begun by then, and was neither expired, superseded nor revoked.
        """
        return self.why_not_in_force(at or now()) is None

    def why_not_in_force(self, at: datetime) -> str | None:
        """Say why `in_force` is false.

        Args:
            at: A time with a time zone.

        Returns:
            A clause such as "it expired on …", or None if the certificate was in force.
        """
        return self.period.why_not_in_force(at)

    @property
    def period(self) -> Period:
        """Internal: the dates that say when it is in force."""
        return Period(self.valid_from, self.valid_until, self.ended, self.held, self.activated)

    def verify(self, root: x509.Certificate) -> None:
        """Raise `VerificationError` unless the regulator issued this. For dates, see `in_force`.

        Args:
            root: The regulator's root certificate, from `load_root`.
        """
        self.check_signature(root, "regulator")
        if self.regulator != Organisation.of(root):
            raise VerificationError("The certificate names another regulator than its signer.")
        if self.modeler.fingerprint != identity.fingerprint(self.modeler_root):
            raise VerificationError("The certificate's modeler does not match its fingerprint.")
        if self.model_signature != model_signature(self.model, self.version):
            raise VerificationError("The certificate's model does not match its model signature.")
        if not all(map(curve.is_point, self.commitments)):
            raise VerificationError("The certificate holds a commitment that is not a valid point.")


def spelled(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds").replace("+00:00", " UTC")
