"""The base of every JSON record: immutable, strict about unknown fields, with plain errors."""

import base64
import json
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    ValidationError,
)

from blindfair.errors import InputError

MAX_DOCUMENT_BYTES = 16 << 20


def _from_base64(value: object) -> object:
    return base64.b64decode(value, validate=True) if isinstance(value, str) else value


Binary = Annotated[
    bytes,
    BeforeValidator(_from_base64),
    PlainSerializer(lambda value: base64.b64encode(value).decode(), when_used="json"),
]


def now() -> datetime:
    return datetime.now(UTC)


def explain(error: ValidationError) -> str:
    """The first fault, without the offending value, which may be a secret."""
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # A repeated key could show a reader one value and the verifier another.
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("a key is repeated")
    return fields


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            name = type(self).__name__
            raise InputError(f"{name} is not valid: {explain(error)}") from None

    # Keeps pydantic from calling __init__ for nested records, so an error names the whole path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        if len(text) > MAX_DOCUMENT_BYTES:
            raise InputError(f"A document may take at most {MAX_DOCUMENT_BYTES >> 20} MiB.")
        try:
            return cls.model_validate(json.loads(text, object_pairs_hook=_unique_keys))
        except ValidationError as error:
            reason = explain(error)
        except (ValueError, RecursionError):
            reason = "it is not well-formed JSON"
        raise InputError(f"This is no {cls.__name__} that this release can read: {reason}.")

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def canonical(self, *without: str) -> bytes:
        """The bytes that are hashed and signed, the same however the file was laid out."""
        fields = self.model_dump(mode="json", exclude=set(without))
        return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()
