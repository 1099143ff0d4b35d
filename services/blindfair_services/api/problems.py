"""Errors as RFC 9457 problems. None quotes a feature's value, a subject or a token."""

from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web
from pydantic import BaseModel, Field

from blindfair import errors
from blindfair.cells import printable
from blindfair_services.runtime import telemetry

MEDIA_TYPE = "application/problem+json"
MAX_FAULTS = 100  # in one problem


class Fault(BaseModel):
    pointer: str = Field(description="The field, as a JSON Pointer into the body or the query.")
    detail: str

    @classmethod
    def at(cls, path: Iterable[object], detail: str) -> "Fault":
        steps = (printable(str(step)[:200]).replace("~", "~0").replace("/", "~1") for step in path)
        return cls(pointer="".join(f"/{step}" for step in steps), detail=detail)


class Problem(BaseModel):
    """An error, as RFC 9457 describes it."""

    type: str = Field(description="Tells the kinds of error apart, and does not change.")
    title: str
    status: int
    detail: str = Field(description="The cause and the cure, for a developer.")
    errors: Sequence[Fault] = Field(description="The faulty fields, if any.")


class ProblemType(NamedTuple):
    name: str
    status: HTTPStatus
    title: str
    headers: Mapping[str, str] = {}

    @property
    def uri(self) -> str:
        return f"urn:blindfair:problem:{self.name}"


MALFORMED = ProblemType("malformed", HTTPStatus.BAD_REQUEST, "The request cannot be read")
UNAUTHORIZED = ProblemType(
    "unauthorized",
    HTTPStatus.UNAUTHORIZED,
    "The token is missing or unknown",
    {"WWW-Authenticate": "Bearer"},
)
FORBIDDEN = ProblemType("forbidden", HTTPStatus.FORBIDDEN, "This caller may not make this call")
NOT_FOUND = ProblemType("not-found", HTTPStatus.NOT_FOUND, "There is no such path")
WRONG_METHOD = ProblemType("method", HTTPStatus.METHOD_NOT_ALLOWED, "The path takes another method")
TIMEOUT = ProblemType("timeout", HTTPStatus.REQUEST_TIMEOUT, "The body did not arrive")
REFUSED = ProblemType("refused", HTTPStatus.CONFLICT, "An operator must act first")
TOO_LARGE = ProblemType("too-large", HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The body is too large")
NOT_JSON = ProblemType("media-type", HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "The body must be JSON")
INVALID = ProblemType("invalid", HTTPStatus.UNPROCESSABLE_ENTITY, "A field is not valid")
KEY_REUSED = ProblemType(
    "key-reused", HTTPStatus.UNPROCESSABLE_ENTITY, "The idempotency key names another request"
)
INTERNAL = ProblemType("internal", HTTPStatus.INTERNAL_SERVER_ERROR, "The daemon failed")
UNAVAILABLE = ProblemType(
    "unavailable",
    HTTPStatus.SERVICE_UNAVAILABLE,
    "The daemon cannot answer just now",
    {"Retry-After": "1"},
)

_BY_FAMILY = {
    errors.InputError: INVALID,
    errors.RefusedError: REFUSED,
    errors.UnavailableError: UNAVAILABLE,
}


class ProblemError(Exception):
    def __init__(self, problem_type: ProblemType, detail: str, faults: Sequence[Fault] = ()):
        self.type, self.detail, self.faults = problem_type, detail, faults[:MAX_FAULTS]

    @classmethod
    def invalid(cls, faults: Sequence[Fault]) -> "ProblemError":
        more = f" Faulty fields: {len(faults):,}." if len(faults) > 1 else ""
        return cls(INVALID, faults[0].detail + more, faults)

    @classmethod
    def of(cls, raised: Exception) -> "ProblemError":
        if isinstance(raised, cls):
            return raised
        error = telemetry.safe(raised)
        return cls(_BY_FAMILY.get(errors.family(error), INTERNAL), printable(str(error)))

    @classmethod
    def at(cls, field: str, error: errors.BlindfairError) -> "ProblemError":
        problem = cls.of(error)
        return cls(problem.type, problem.detail, [Fault.at([field], problem.detail)])

    def response(self) -> web.Response:
        _, status, title, headers = self.type
        problem = Problem(
            type=self.type.uri, title=title, status=status, detail=self.detail, errors=self.faults
        )
        body = problem.model_dump_json().encode()
        return web.Response(status=status, body=body, content_type=MEDIA_TYPE, headers=headers)
