"""Whatever a parser is handed, it gives a value or a plain error, in bounded memory."""

import json
import os
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

import blindfair as bf
from blindfair import files
from blindfair.people.invitation import parse_invitation
from blindfair.v1 import public_pb2
from blindfair_services.runtime import public_requests

RELEASE = Path(__file__).parents[1] / "fixtures/0.1.0"
KINDS = {
    "receipt": bf.Receipt,
    "certificate": bf.Certificate,
    "audit": bf.AuditReport,
    "outcome": bf.Outcome,
    "frontier": bf.Frontier,
    "model": bf.Model,
}
ODD_VALUES = [None, True, -1, 0, 1e308, 10**30, "", "\ud800", "é" * 300, [], [[]], {}, {"": {}}]


def document(name):
    return json.loads((RELEASE / f"{name}.json").read_text())


def places(value):
    """Each container and key in a JSON value, but only the first entry of a list."""
    keys = value if isinstance(value, dict) else range(min(len(value), 1))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", KINDS)
def test_any_field_may_hold_anything(name):
    fields = document(name)
    for holder, key in list(places(fields)):
        original = holder[key]
        for holder[key] in ODD_VALUES:
            with suppress(bf.BlindfairError):
                KINDS[name].from_json(json.dumps(fields)).to_json()
        holder[key] = original
    assert KINDS[name].from_json(json.dumps(fields))


@pytest.mark.parametrize("name", KINDS)
def test_only_the_first_bad_entry_of_a_list_is_looked_at(name):
    fields = document(name)
    for holder, key in list(places(fields)):
        if isinstance(original := holder[key], list) or key == "features":
            holder[key] = (
                [{}] * 200 if isinstance(original, list) else {f"k{n}": {} for n in range(200)}
            )
            with pytest.raises(ValidationError) as caught:
                KINDS[name].model_validate(fields)
            assert caught.value.error_count() < 50
            holder[key] = original


@pytest.mark.parametrize("entry", ["{}", "[]", '"ab"', "1.5"])
@pytest.mark.parametrize(("name", "size"), [("audit", 15_000_000), ("receipt", 3_900_000)])
def test_a_flood_of_entries_is_refused_before_it_is_parsed(name, size, entry):
    text = '{"rows": [' + f"{entry}," * (size // (len(entry) + 1)) + "0]}"
    tracemalloc.start()
    with pytest.raises(bf.InputError, match="too many entries"):
        KINDS[name].from_json(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20


@given(st.data())
@settings(derandomize=True)
def test_a_mangled_invitation(data):
    text = (RELEASE / "invitation.txt").read_text()
    at = data.draw(st.integers(0, len(text)))
    mangled = text[:at] + data.draw(st.text(max_size=4)) + text[at + data.draw(st.integers(0, 4)) :]
    with suppress(bf.BlindfairError):
        assert parse_invitation(mangled).token


@given(st.lists(st.sampled_from(b"\0\1\2\x0a\x12\x1a\x1d\x18\x19\x80\xff"), max_size=12).map(bytes))
@settings(derandomize=True, max_examples=500)
def test_counting_a_requests_fields_agrees_with_protobuf(content):
    kind = public_pb2.ChallengeRequest
    try:
        expected = kind.FromString(content)
    except DecodeError:
        with pytest.raises(bf.InputError, match="well-formed"):
            public_requests._parse(kind.DESCRIPTOR, kind.FromString, content)
    else:
        assert public_requests._parse(kind.DESCRIPTOR, kind.FromString, content) == expected


def test_an_input_is_known_by_any_of_its_names(tmp_path):
    (source := tmp_path / "in.csv").write_text("kept")
    os.link(source, tmp_path / "hard")
    (tmp_path / "soft").symlink_to(tmp_path)
    for name in ("in.csv", "hard", "soft/in.csv"):
        with pytest.raises(bf.InputError, match="overwrite the input"), files.protecting([source]):
            files.write(tmp_path / name, "lost")
    with pytest.raises(bf.InputError, match="Two outputs"):
        files.check_distinct([tmp_path / "new", None, tmp_path / "soft/new"], [source, None])
    assert source.read_text() == "kept"
