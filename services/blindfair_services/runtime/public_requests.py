"""Bounding what a request from anyone may cost to parse.

Protobuf has no limit on a repeated field, and two bytes on the wire make an entry of seventy in
memory. So the fields are counted first, by skipping over them.
"""

from functools import partial
from typing import Any

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from blindfair.errors import InputError

MAX_FIELDS = 10_000  # in one message: well above a batch of people, or a row of features
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_MAX_VARINT_BYTES = 10


class BoundedRequests(grpc.ServerInterceptor):
    """Goes after the `Guard`, which turns its errors into replies."""

    def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        handler = continuation(handler_call_details)
        if handler is None:
            return None
        name = handler_call_details.method.removeprefix("/").replace("/", ".")
        descriptor = descriptor_pool.Default().FindMethodByName(name).input_type
        parse = partial(_parse, descriptor, handler.request_deserializer)
        return handler._replace(
            request_deserializer=None,
            unary_unary=lambda content, context: handler.unary_unary(parse(content), context),
            unary_stream=lambda content, context: handler.unary_stream(parse(content), context),
            stream_unary=lambda parts, context: handler.stream_unary(map(parse, parts), context),
            stream_stream=lambda parts, context: handler.stream_stream(map(parse, parts), context),
        )


def _parse(descriptor: Descriptor, deserialize: Any, content: bytes) -> Any:
    try:
        _count_fields(descriptor, memoryview(content), MAX_FIELDS)
        return deserialize(content)
    except DecodeError:
        raise InputError(f"The request is not a well-formed {descriptor.name}.") from None


def _count_fields(descriptor: Any, content: memoryview, allowed: int) -> int:
    """Returns how many more are allowed. No entry of a list holds a list, so it counts once."""
    at = 0
    while at < len(content):
        if (allowed := allowed - 1) < 0:
            raise InputError(f"A request may have {MAX_FIELDS:,} entries. Send less at a time.")
        tag, at = _varint(content, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            _, at = _varint(content, at)
        elif wire_type in _FIXED_BYTES:
            at += _FIXED_BYTES[wire_type]
        elif wire_type == _DELIMITED:
            size, at = _varint(content, at)
            field = descriptor.fields_by_number.get(number)
            if field and field.message_type and not field.is_repeated:
                allowed = _count_fields(field.message_type, content[at : at + size], allowed)
            at += size
        else:
            raise DecodeError
    return allowed


def _varint(content: memoryview, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    value = 0
    for place, byte in enumerate(content[start : start + _MAX_VARINT_BYTES]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise DecodeError
