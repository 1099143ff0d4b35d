"""An operator's signed decision about certification. The latest on each matter holds."""

from typing import ClassVar, Literal

from pydantic import AwareDatetime, Field

from blindfair import cells
from blindfair.crypto.identity import Party
from blindfair.documents.certificate import CohortName, Hex
from blindfair.documents.signing import SignedDocument
from blindfair.record import Name, Record

MAX_CLAIMS = 100_000


class Governs(Record):
    """Models for this kind of decision are certified on this cohort alone."""

    by: ClassVar[Party] = "regulator"
    action: Literal["govern"] = "govern"
    decision: Name
    cohort: CohortName

    @property
    def matter(self) -> str:
        return cells.key(self.decision)


class Lifted(Record):
    """This certificate's revocation no longer keeps models from being certified."""

    by: ClassVar[Party] = "regulator"
    action: Literal["lift"] = "lift"
    certificate: Hex

    @property
    def matter(self) -> str:
        return self.certificate


class Allowed(Record):
    """This many claims, in all, are answered past this certificate's ration."""

    by: ClassVar[Party] = "modeler"
    action: Literal["allow"] = "allow"
    certificate: Hex
    claims: int = Field(ge=1, le=MAX_CLAIMS)

    @property
    def matter(self) -> str:
        return self.certificate


Order = Governs | Lifted | Allowed


class Ruling(SignedDocument):
    format: Literal["blindfair.ruling"] = "blindfair.ruling"
    version: Literal[2] = 2
    at: AwareDatetime
    order: Order = Field(discriminator="action")
