"""The base of every JSON record: immutable, strict about unknown fields, with plain errors."""

import base64
import json
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetCoreSchemaHandler,
    ModelWrapValidatorHandler,
    PlainSerializer,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_serializer,
    model_validator,
)

from blindfair.errors import InputError
from blindfair.files import MAX_DOCUMENT_BYTES

MAX_VALUES = 1_000_000  # in a document; a list or an object counts as several
_CONTAINER_VALUES = 4  # about the memory that an empty one takes, in numbers
_MAX_KEYS = 10_000  # in one object
_LARGE_BYTES = 256 << 10
_one_large_at_a_time = threading.RLock()  # or a daemon's callers could add up their memory
_COLLECTIONS = ("list", "tuple", "set", "frozenset", "dict")
_FROM_JSON = "from JSON"  # the context of a validation
_WRITTEN = "_written"


def _from_base64(value: object) -> object:
    return base64.b64decode(value, validate=True) if isinstance(value, str) else value


Binary = Annotated[
    bytes,
    BeforeValidator(_from_base64),
    PlainSerializer(lambda value: base64.b64encode(value).decode(), when_used="json"),
]


Name = Annotated[
    str, StringConstraints(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")
]


def now() -> datetime:
    return datetime.now(UTC)


def explain(error: ValidationError) -> str:
    """The first fault, without the offending value, which may be a secret."""
    first = error.errors(include_url=False, include_input=False)[0]
    place = ".".join(str(part)[:200] for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > _MAX_KEYS:
        raise InputError(f"This document has an object of over {_MAX_KEYS:,} keys.")
    # A repeated key could show a reader one value and the verifier another.
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("a key is repeated")
    return fields


def parse_json(text: str | bytes, max_values: int = MAX_VALUES) -> Any:
    """Raises InputError past a limit, before the memory is spent, and ValueError if malformed."""
    if len(text) > MAX_DOCUMENT_BYTES:
        raise InputError(f"A document may take at most {MAX_DOCUMENT_BYTES >> 20} MiB.")
    if len(text) > max_values // _CONTAINER_VALUES:
        count = text.count if isinstance(text, str) else lambda sign: text.count(sign.encode())
        if count(",") + _CONTAINER_VALUES * (count("[") + count("{")) > max_values:
            raise InputError(f"This document has too many entries. The limit is {max_values:,}.")
    try:
        value = json.loads(text, object_pairs_hook=_unique_keys)
        if not (isinstance(text, str) and text.isascii() and "\\u" not in text):
            json.dumps(value, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return value


def _fail_fast(schema: Any) -> None:
    """Make lists stop at their first bad entry.

    Otherwise pydantic keeps an error for each one, at a hundred times the entry's size.
    """
    if isinstance(schema, dict):
        if schema.get("type") in _COLLECTIONS:
            schema["fail_fast"] = True
        for name, part in schema.items():
            if name != "default" or schema.get("type") != "default":
                _fail_fast(part)
    elif isinstance(schema, list | tuple):
        for part in schema:
            _fail_fast(part)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    max_values: ClassVar[int] = MAX_VALUES

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> Any:
        schema = handler(source)
        _fail_fast(handler.resolve_ref_schema(schema))
        return schema

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            name = type(self).__name__
            raise InputError(f"{name} is not valid: {explain(error)}") from None

    # Keeps pydantic from calling __init__ for nested records, so an error names the whole path.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def build_all(cls) -> None:
        """Internal: build every record's validator now, so that no job has to wait for that."""
        cls.model_rebuild()
        for record in cls.__subclasses__():
            record.build_all()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read a record from JSON.

        Args:
            text: The JSON, as text or as UTF-8.

        Returns:
            The record. No signature has been checked.
        """
        with _one_large_at_a_time if len(text) > _LARGE_BYTES else nullcontext():
            try:
                return cls.model_validate(parse_json(text, cls.max_values), context=_FROM_JSON)
            except ValidationError as error:
                reason = explain(error)
            except InputError:
                raise
            except (ValueError, RecursionError):
                reason = "it is not well-formed JSON"
        raise InputError(f"This is no {cls.__name__} that this release can read: {reason}.")

    def to_json(self) -> str:
        """Write the record as JSON.

        Returns:
            Indented text that `from_json` reads.
        """
        return self.model_dump_json(indent=2) + "\n"

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Copy the record, without the cached properties that pydantic would carry over.

        Args:
            update: New values by field. They are not validated.
            deep: Whether to copy the values too.

        Returns:
            The copy.
        """
        copy = super().model_copy(update=update, deep=deep)
        for name in copy.__dict__.keys() - type(self).model_fields.keys():
            del copy.__dict__[name]
        return copy


class VerbatimRecord(Record):
    """A record that is hashed or signed. One that was read is written again just as it was read.

    So a class can gain a field without changing any stored signature or id. The new field's
    default must say what the records without it meant.
    """

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_read(
        cls, fields: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        record = validate(fields)
        if info.context is _FROM_JSON:
            record.__dict__[_WRITTEN] = fields
        return record

    @model_serializer(mode="wrap")
    def _write_as_read(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        whole = info.mode == "json" and info.include is None and info.exclude is None
        return self.__dict__[_WRITTEN] if whole and _WRITTEN in self.__dict__ else dump(self)

    @classmethod
    def from_written(cls, fields: dict[str, Any]) -> Self:
        """Internal: the inverse of `written`. The record keeps `fields`, so do not change them."""
        try:
            return cls.model_validate(fields, context=_FROM_JSON)
        except ValidationError as error:
            raise InputError(f"{cls.__name__} is not valid: {explain(error)}") from None

    def written(self) -> dict[str, Any]:
        """Internal: the JSON value, as a file holds it. Copy a list or an object to change it."""
        if _WRITTEN in self.__dict__:
            return dict(self.__dict__[_WRITTEN])
        return self.model_dump(mode="json")

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Internal: as `Record.model_copy`, keeping the unchanged fields as they were written."""
        copy = super().model_copy(update=update, deep=deep)
        if _WRITTEN in self.__dict__:
            changed = copy.model_dump(mode="json", include=set(update or ()))
            copy.__dict__[_WRITTEN] = self.__dict__[_WRITTEN] | changed
        return copy
