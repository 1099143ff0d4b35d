"""The bodies of requests and replies. The OpenAPI document is made from these classes."""

import math
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    with_config,
)
from typing_extensions import TypedDict

from blindfair import cells
from blindfair.encoding import MAX_TERMS
from blindfair.record import Name


def cell_of(value: object) -> str:
    """A JSON value as the cell that the SDK makes of the same Python value."""
    if isinstance(value, str):
        if len(value) > cells.MAX_CELL:
            raise ValueError(f"A value may have at most {cells.MAX_CELL:,} characters")
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, dict | list):
        raise ValueError("Give a string, a number, true, false, or null if it is unknown")
    if isinstance(value, float) and not math.isfinite(value):  # as text, it would be a category
        raise ValueError("Give a finite number, or null if it is unknown")
    return cells.text_of(value)


def _without_outer_spaces(text: str) -> str:
    # Reading a table drops them, so this id would never match the one that was invited.
    if text != text.strip(cells.SPACES):
        raise ValueError("Leave out the spaces at its start and end")
    return text


Cell = Annotated[
    str,
    PlainValidator(cell_of),
    WithJsonSchema({"type": ["string", "number", "boolean", "null"], "maxLength": cells.MAX_CELL}),
]
Trimmed = Annotated[Name, AfterValidator(_without_outer_spaces)]
Subject = Annotated[
    Trimmed,
    Field(
        description="The person's id: the same text in every call and table.", examples=["A-1001"]
    ),
]
Kind = Annotated[
    Name | None, Field(description="The kind of decision. Needed only if there are several.")
]
# Left untyped, since a generated client would rewrite its date and so break its signature.
SignedJson = Annotated[
    Any,
    WithJsonSchema({"type": "object", "additionalProperties": True}),
    Field(description="The signed receipt. Store it with every field and string unchanged."),
]
ReceiptLink = Annotated[
    str | None,
    Field(
        description="For your letter: the regulator's page that shows and checks this receipt. "
        "If it has no #, the receipt did not fit, so attach it as a file. "
        "Null if the regulator has no page."
    ),
]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class DecisionRequest(Request):
    subject: Subject
    features: dict[str, Cell] = Field(
        max_length=MAX_TERMS,
        description="Every feature that the model reads, with null for an unknown value. "
        "Any other is ignored, and is not in the receipt.",
    )
    kind: Kind = None


class OutsideDecisionRequest(Request):
    cohort: Name = Field(description="The cohort whose audits will count the decision.")
    system: Trimmed = Field(description="The name by which the regulator audits the system.")
    subject: Subject
    favourable: bool
    job_category: Trimmed | None = None


class HandOffRequest(Request):
    subject: Subject
    cohort: Name | None = Field(None, description="Needed only if several allow a hand-off.")


class ModelRequest(Request):
    kind: Kind = None


# The replies are plain dicts, which cost nothing to build. A field's docstring describes it.
_described = with_config(ConfigDict(use_attribute_docstrings=True))


@_described
class Reason(TypedDict):
    """All but `feature` come from your table of reasons, and are null if the model has none."""

    feature: str
    label: str | None
    code: str | None
    sentence: str | None
    """What to tell the person."""


@_described
class Decision(TypedDict):
    favourable: bool
    reasons: list[Reason]
    """Why the person was refused, the weightiest first."""
    remarks: dict[str, str]
    """For each feature that was not read as it stands, or that lies outside what the model was
    certified on: in what way."""
    receipt: SignedJson
    link: ReceiptLink


class OutsideDecision(TypedDict):
    receipt: SignedJson
    link: ReceiptLink


@_described
class HandOff(TypedDict):
    link: str
    """Send the applicant's browser here, and show it to nobody else."""
    expires: datetime


@_described
class Feature(TypedDict):
    name: str
    label: str | None
    """From your table of reasons, if the model has one."""
    type: Literal["number", "category"]
    categories: list[str]
    """Those that the model lists. Any other draws a remark."""
    codes: list[str]
    """Values that stand for something other than an amount."""
    low: float | None
    """The least number that the model was certified on, rounded and without outliers."""
    high: float | None
    """The greatest."""


@_described
class LiveModel(TypedDict):
    kind: str
    certificate: str
    """Its id in the regulator's registry."""
    in_force: bool
    """If false, decisions are refused."""
    valid_until: datetime
    features: list[Feature]
