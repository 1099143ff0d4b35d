"""The regulator's signed decision about certification. The latest on each matter holds."""

from typing import Literal

from pydantic import AwareDatetime, Field

from blindfair import cells
from blindfair.documents.certificate import CohortName, Hex
from blindfair.documents.signing import SignedDocument
from blindfair.record import Name, Record


class Governs(Record):
    """Models for this kind of decision are certified on this cohort alone."""

    action: Literal["govern"] = "govern"
    decision: Name
    cohort: CohortName

    @property
    def matter(self) -> str:
        return cells.key(self.decision)


class Lifted(Record):
    """This certificate's revocation no longer keeps models from being certified."""

    action: Literal["lift"] = "lift"
    certificate: Hex

    @property
    def matter(self) -> str:
        return self.certificate


Order = Governs | Lifted


class Ruling(SignedDocument):
    format: Literal["blindfair.ruling"] = "blindfair.ruling"
    version: Literal[2] = 2
    at: AwareDatetime
    order: Order = Field(discriminator="action")
