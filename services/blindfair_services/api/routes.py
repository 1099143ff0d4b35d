"""What every request passes through: its token, its limits, its JSON, and its metric."""

import asyncio
import ipaddress
import json
import re
import time
from collections.abc import Callable
from functools import lru_cache

from aiohttp import hdrs, web
from pydantic import ValidationError
from pydantic_core import ErrorDetails, to_json

from blindfair.errors import InputError, RefusedError
from blindfair.record import parse_json
from blindfair_services.api import messages, openapi, problems
from blindfair_services.api.operations import OPERATIONS, Call, Handlers, Operation
from blindfair_services.api.problems import Fault, ProblemError
from blindfair_services.runtime import telemetry
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.settings import Networks

MAX_BODY_BYTES = 1 << 20  # where aiohttp itself stops reading a body of unstated length
BODY_SECONDS = 30

_JSON = "application/json"
_OWN_HEADERS = {"Cache-Control": "no-store", "Server": "blindfair"}
_HEADERS = {**_OWN_HEADERS, "Content-Type": _JSON}
_DOCUMENT = "/openapi.json"
_BY_PATH = {operation.path: operation for operation in OPERATIONS}
_KEY = re.compile(openapi.KEY_PATTERN)
_MAX_VALUES = 100_000
_PLAINER = {  # than pydantic's own words, by its types of error
    "missing": "It is missing",
    "extra_forbidden": "This call has no such field",
    "string_pattern_mismatch": "Leave out tabs, line breaks and other control characters",
    "string_type": "Give it as a string, in quotes",
    "bool_type": "Give true or false, without quotes",
    "dict_type": "Give an object",
}


class Routes:
    """`identify` names a token's holder. Plain HTTP is taken from loopback and `proxies` alone."""

    def __init__(
        self, handlers: Handlers, identify: Callable[[str], Caller], proxies: Networks
    ) -> None:
        self._handlers, self._identify, self._proxies = handlers, identify, proxies
        self._document = json.dumps(openapi.document(), indent=1).encode()
        self._may_be_plain = lru_cache(1024)(self._is_near)
        self._seconds = lru_cache(None)(telemetry.API_SECONDS.labels)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        start, operation = time.perf_counter(), _BY_PATH.get(request.path)
        try:
            response = web.Response(body=await self._reply(request, operation), headers=_HEADERS)
        except Exception as error:
            response = ProblemError.of(error).response()
            response.headers.update(_OWN_HEADERS)
        path = operation.path if operation else "other"  # a caller's own path could name a person
        self._seconds(path, response.status).observe(time.perf_counter() - start)
        return response

    async def _reply(self, request: web.BaseRequest, operation: Operation | None) -> bytes:
        if not (request.secure or self._may_be_plain(request.remote)):
            detail = "Plain HTTP is taken only from loopback and from api_proxy. Use TLS."
            raise ProblemError(problems.FORBIDDEN, detail)
        if not operation and request.path != _DOCUMENT:
            raise ProblemError(problems.NOT_FOUND, f"The paths are listed in {_DOCUMENT}.")
        if request.method != (method := operation.method if operation else "GET"):
            wrong = problems.WRONG_METHOD._replace(headers={"Allow": method})
            raise ProblemError(wrong, f"Use {method}.")
        if not operation:
            return self._document
        call = Call(self._caller(request, operation), _idempotency_key(request))
        fields = await _body(request) if method == "POST" else _query(request)
        asked = _validated(operation.request, fields)
        return to_json(await operation.handler(self._handlers, asked, call))

    def _caller(self, request: web.BaseRequest, operation: Operation) -> Caller:
        scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if scheme.lower() != "bearer":
            detail = "Send the header `Authorization: Bearer TOKEN`."
            raise ProblemError(problems.UNAUTHORIZED, detail)
        problem = problems.UNAUTHORIZED
        try:
            caller = self._identify(token.strip())
            problem = problems.FORBIDDEN
            caller.require(*operation.scopes)
        except RefusedError as error:
            raise ProblemError(problem, str(error)) from None
        return caller

    def _is_near(self, remote: str | None) -> bool:
        if not remote:
            return False
        address = ipaddress.ip_address(remote)
        return address.is_loopback or any(address in network for network in self._proxies)


def _idempotency_key(request: web.BaseRequest) -> str | None:
    if not (given := request.headers.getall(openapi.KEY_HEADER, ())):
        return None
    if len(given) > 1 or not _KEY.fullmatch(key := given[0].strip()):
        raise ProblemError(
            problems.MALFORMED,
            f"Give {openapi.KEY_HEADER} once, as 1 to 255 ASCII characters with no space, "
            "such as a random UUID.",
        )
    return key


def _query(request: web.BaseRequest) -> dict[str, str]:
    if len(fields := dict(request.query)) < len(request.query):
        raise ProblemError(problems.MALFORMED, "Give each parameter of the query once.")
    return fields


async def _body(request: web.BaseRequest) -> object:
    if request.query_string:  # ignoring ?kind= would decide with another model than was meant
        raise ProblemError(problems.MALFORMED, "This call takes no query. Put it in the body.")
    headers = request.headers
    media_type = headers.get(hdrs.CONTENT_TYPE, "").partition(";")[0].strip().lower()
    if media_type != _JSON or headers.get(hdrs.CONTENT_ENCODING, "identity") != "identity":
        detail = f"Send the header `Content-Type: {_JSON}`, and do not compress the body."
        raise ProblemError(problems.NOT_JSON, detail)
    try:
        return parse_json((await _read(request)).decode("utf-8-sig"), _MAX_VALUES)
    except InputError as error:
        raise ProblemError(problems.TOO_LARGE, str(error)) from None
    except UnicodeError:
        fault = "it is not all UTF-8"
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    except ValueError as error:
        fault = str(error).partition(";")[0]
    raise ProblemError(problems.MALFORMED, f"The body is not JSON that can be read: {fault}.")


async def _read(request: web.BaseRequest) -> bytes:
    try:
        if (size := request.content_length or 0) > MAX_BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size)
        if request.content.is_eof():  # as it mostly is, which saves the timer
            return await request.read()
        if request.headers.get(hdrs.EXPECT, "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0  # or the reply would count as begun
        async with asyncio.timeout(BODY_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        detail = f"A body may take {MAX_BODY_BYTES >> 20} MiB. Send one person in each call."
        raise ProblemError(problems.TOO_LARGE, detail) from None
    except TimeoutError:
        detail = f"Send the whole body within {BODY_SECONDS} seconds."
        raise ProblemError(problems.TIMEOUT, detail) from None
    except (ConnectionError, web.RequestPayloadError):
        raise ProblemError(problems.MALFORMED, "The body broke off. Send it again.") from None


def _validated(message: type[messages.Request], fields: object) -> messages.Request:
    if not isinstance(fields, dict):
        raise ProblemError.invalid([Fault.at([], "The body must be one JSON object.")])
    try:
        return message.model_validate(fields)
    except ValidationError as error:
        found = error.errors(include_url=False, include_input=False, include_context=False)
        raise ProblemError.invalid(list(map(_fault, found))) from None


def _fault(error: ErrorDetails) -> Fault:
    said = _PLAINER.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return Fault.at(error["loc"], f"Field {str(error['loc'][-1])[:200]!r}: {said}.")
