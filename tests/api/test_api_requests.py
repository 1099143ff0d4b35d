"""Tokens, limits and faulty requests."""

import json
import socket
from dataclasses import replace

import pytest

import blindfair as bf
from blindfair_services.api.routes import MAX_BODY_BYTES

GOOD = {"skill": 1, "home": "own"}


def test_a_token_has_a_scope_and_ends_when_it_is_removed(world, api, loans):
    credentials, model = bf.Credentials(world.home("modeler")), f"/v1/model?kind={loans.name}"
    reader = replace(api, token=credentials.add_token("reader", "read"))
    assert reader.call(model).status == 200
    for path in api.call("/openapi.json").json["paths"].keys() - {"/v1/model"}:
        reader.call(path, {}).problem(403, "forbidden")
    credentials.remove("reader")
    reader.call(model).problem(401, "unauthorized")
    for header in None, api.token, f"Basic {api.token}", f"Bearer {api.token}x", "Bearer é":
        reply = api.decide(loans.name, GOOD, headers={"Authorization": header})
        reply.problem(401, "unauthorized")
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert api.call("/openapi.json", headers={"Authorization": None}).status == 200


@pytest.mark.parametrize(
    ("changes", "pointers"),
    [
        ({"features": {}}, ["/features/skill", "/features/home"]),
        ({"features": {"SKILL": "$5", "home": "own"}}, ["/features/SKILL"]),
        ({"features": GOOD | {"home": float("nan")}}, ["/features/home"]),
        ({"features": GOOD | {"home": float("inf")}}, ["/features/home"]),
        ({"features": GOOD | {"home": "x" * 10_001}}, ["/features/home"]),
        ({"features": GOOD | {"a/b": {}}}, ["/features/a~1b"]),
        ({"features": dict.fromkeys(map(str, range(2001)))}, ["/features"]),
        ({"subject": 7, "feature": {}}, ["/subject", "/feature"]),
        ({"subject": "A-1 "}, ["/subject"]),
        ({"subject": "A\n1"}, ["/subject"]),
        ({"kind": "\0"}, ["/kind"]),
    ],
)
def test_a_problem_names_each_faulty_field(api, loans, changes, pointers):
    body = {"kind": loans.name, "subject": "A-1", "features": GOOD} | changes
    assert sorted(api.call("/v1/decisions", body).problem(422, "invalid")) == sorted(pointers)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (b"", "line 1, column 1"),
        (b'{"features": {"skill": 1, "skill": 9}}', "repeated"),
        (b'{"subject": "\xe9"}', "UTF-8"),
        (b'{"subject": "\\ud800"}', "UTF-8"),
        (b"[" * 5000, "nested"),
        (b"9" * 5000, "digits"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_body_that_cannot_be_read(api, body, said):
    reply = api.call("/v1/decisions", body)
    reply.problem(400, "malformed")
    assert said in reply.json["detail"]


def test_other_mistakes_of_a_caller(api, loans):
    api.call("/v1/decision").problem(404, "not-found")
    assert api.call("/v1/decisions").headers["Allow"] == "POST"
    assert api.call("/v1/decisions", b"[]").problem(422, "invalid") == [""]
    api.call("/v1/decisions?kind=a", {}).problem(400, "malformed")
    api.call("/v1/model?kind=a&kind=b").problem(400, "malformed")
    for key in "", "two words", "k" * 256:
        api.decide(loans.name, GOOD, key=key).problem(400, "malformed")
    for header in {"Content-Type": "text/plain"}, {"Content-Encoding": "gzip"}:
        api.decide(loans.name, GOOD, headers=header).problem(415, "media-type")


def test_bodies_as_other_languages_send_them_up_to_the_limit(api, loans):
    body = json.dumps({"kind": loans.name, "subject": "A-1", "features": GOOD}).encode()
    charset = {"Content-Type": "application/json; charset=utf-8"}
    assert api.call("/v1/decisions", b"\xef\xbb\xbf" + body, headers=charset).status == 200
    assert api.call("/v1/decisions", iter([body.ljust(MAX_BODY_BYTES)])).status == 200
    api.call("/v1/decisions", iter([body.ljust(MAX_BODY_BYTES + 1)])).problem(413, "too-large")
    api.call("/v1/decisions", b"", headers={"Content-Length": 10**9}).problem(413, "too-large")

    head = f"POST /v1/decisions HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {api.token}\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
    with socket.create_connection(api.address.split(":"), 60) as raw, raw.makefile("rb") as lines:
        raw.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert lines.readline() + lines.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        raw.sendall(body)
        assert b" 200 " in lines.readline()
