"""The SDK's public names, which its guide lists, and what their docstrings must say."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

import blindfair as bf

ROOT = Path(__file__).parents[2]
# The classes that a program constructs. It only receives the others.
CONSTRUCTED = [
    *(
        bf.Attribute,
        bf.AuditPlan,
        bf.Claim,
        bf.Credentials,
        bf.Letter,
        bf.MailServer,
        bf.Operator,
        bf.Policy,
    ),
    *(bf.Monitoring, bf.Privacy, bf.Registry, bf.Terms, bf.User),
    *(bf.FirstQuestion, bf.Question, bf.Translation),
]


def public_names():
    found = {f"blindfair.{name}": getattr(bf, name) for name in bf.__all__}
    guide = (ROOT / "docs/guides/developer.md").read_text("utf-8")
    for module, names in re.findall(r"^\| `(blindfair\.\w+)` \| (.*) \|$", guide, re.M):
        for name in re.findall(r"`(\w+)`", names):
            found[f"{module}.{name}"] = getattr(importlib.import_module(module), name)
    return found


def functions():
    """Every public function, and every method of ours that a public class has."""
    found = set()
    for value in public_names().values():
        members = inspect.getmembers_static(value) if inspect.isclass(value) else [("", value)]
        for name, member in members:
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function) and not name.startswith("_"):
                found.add(function)
    return [function for function in found if function.__module__.startswith("blindfair.")]


def is_internal(function):
    return (function.__doc__ or "").startswith("Internal")


def described(value):
    section = re.search(r"^Args:\n((?:    .*\n?)+)", inspect.getdoc(value) or "", re.M)
    return re.findall(r"^    (\w+): \S", section[1], re.M) if section else []


def test_each_public_function_describes_its_parameters_and_its_result():
    faults = []
    for function in functions():
        if is_internal(function):
            continue
        signature, text = inspect.signature(function), function.__doc__ or ""
        names = [name for name in signature.parameters if name not in ("self", "cls")]
        has_result = signature.return_annotation not in (None, "None")
        if not text or described(function) != names or ("Returns:\n" in text) != has_result:
            faults.append(f"{function.__module__}.{function.__qualname__}")
    assert sorted(faults) == []
    assert bf.Modeler.train in functions() and bf.verify_receipt in functions()


@pytest.mark.parametrize("kind", CONSTRUCTED)
def test_a_class_that_programs_construct_describes_its_parameters(kind):
    assert described(kind) == list(
        getattr(kind, "model_fields", inspect.signature(kind).parameters)
    )


def test_the_guides_use_only_public_names():
    text = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/guides/*.md"))
    used = {f"blindfair.{name}" for name in re.findall(r"\bbf\.(\w+)", text)}
    used |= set(re.findall(r"\bblindfair\.[a-z_]+\.[a-z_]+(?=[(`])", text))
    for module, names in re.findall(r"^from (blindfair\S*) import (.*)", text, re.M):
        used |= {f"{module}.{name}" for name in names.split(", ")}
    assert "blindfair.Modeler" in used
    assert used <= public_names().keys()
