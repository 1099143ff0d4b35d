"""The OpenAPI document, made from the operations and their messages."""

import inspect
from collections import defaultdict
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from blindfair_services.api import problems
from blindfair_services.api.operations import OPERATIONS, Operation
from blindfair_services.decisions.undelivered import KEPT_FOR

KEY_HEADER = "Idempotency-Key"
KEY_PATTERN = "^[!-~]{1,255}$"

_SCHEMAS = "#/components/schemas/"
_KEY_PARAMETER = {
    "name": KEY_HEADER,
    "in": "header",
    "description": f"Names this application. For {KEPT_FOR.days} days, the same request under it "
    "gets the same receipt and is not logged again. A different request under it is refused.",
    "schema": {"type": "string", "pattern": KEY_PATTERN},
}
_PROBLEMS = (
    problems.MALFORMED,
    problems.UNAUTHORIZED,
    problems.FORBIDDEN,
    problems.REFUSED,
    problems.INVALID,
    problems.INTERNAL,
    problems.UNAVAILABLE,
)
_PROBLEMS_OF_A_BODY = (problems.TIMEOUT, problems.TOO_LARGE, problems.NOT_JSON)


class _Untitled(GenerateJsonSchema):
    """Client generators make a class of every title."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def document() -> dict[str, Any]:
    bodies = [one.request for one in OPERATIONS if one.method == "POST"]
    messages: list[type] = [*bodies, *(one.reply for one in OPERATIONS), problems.Problem]
    _, schemas = TypeAdapter.json_schemas(
        [(message, "validation", TypeAdapter(message)) for message in messages],
        ref_template=_SCHEMAS + "{model}",
        schema_generator=_Untitled,
    )
    token = {
        "type": "http",
        "scheme": "bearer",
        "description": "From `blindfair operator add NAME --token`.",
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "blindfair: the modeler's API", "version": "1"},
        "security": [{"token": []}],
        "paths": {one.path: {one.method.lower(): _operation(one)} for one in OPERATIONS},
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": token}},
    }


def _operation(operation: Operation) -> dict[str, Any]:
    summary, _, more = (inspect.getdoc(operation.handler) or "").partition("\n\n")
    scopes = f"The token's scope must be {', '.join(operation.scopes)} or full."
    described: dict[str, Any] = {
        "operationId": operation.handler.__name__,
        "summary": summary,
        "description": " ".join([*more.split(), scopes]),
        "parameters": [_KEY_PARAMETER] * operation.takes_key,
        "responses": _responses(operation),
    }
    if operation.method == "POST":
        described["requestBody"] = {"required": True, "content": _content(operation.request)}
    else:
        described["parameters"] += [
            {"name": name, "in": "query", "description": field.description}
            | {"schema": {"type": "string"}}
            for name, field in operation.request.model_fields.items()
        ]
    return described


def _responses(operation: Operation) -> dict[str, Any]:
    possible = [*_PROBLEMS, *_PROBLEMS_OF_A_BODY * (operation.method == "POST")]
    by_status = defaultdict(list)
    for problem in possible + [problems.KEY_REUSED] * operation.takes_key:
        by_status[str(problem.status.value)].append(f"{problem.title} (`{problem.uri}`).")
    content = _content(problems.Problem, problems.MEDIA_TYPE)
    return {"200": {"description": "Done.", "content": _content(operation.reply)}} | {
        status: {"description": " ".join(titles), "content": content}
        for status, titles in sorted(by_status.items())
    }


def _content(model: type, media_type: str = "application/json") -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": _SCHEMAS + model.__name__}}}
