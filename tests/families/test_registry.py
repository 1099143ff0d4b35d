"""A family is one subpackage on each side, and other code does not ask which one it has."""

import ast
from pathlib import Path

import pytest

import blindfair as bf
import blindfair_services
from blindfair.families.registry import FAMILIES, PARTS, architecture_of
from blindfair.v1.job_pb2 import CertifySpec
from blindfair_services.families import PROTOCOLS

# These make models of a family that they choose, or read another library's trees.
MAKERS = ("importers", "learners")


def asks_for_a_family(source):
    own_parts = PARTS.keys() - {"encoding"}
    classes = {kind.__name__ for kind in FAMILIES}
    classes |= {model.rpartition(":")[2] for model in FAMILIES.values()}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and node.attr in own_parts:
            yield node.lineno
        is_test = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "isinstance"
        if is_test and classes & {getattr(part, "id", None) for part in ast.walk(node.args[1])}:
            yield node.lineno


def test_no_code_outside_a_family_branches_on_it():
    assert list(asks_for_a_family("a = 1 if model.trees else isinstance(b, Linear)")) == [1, 1]
    found = []
    for package in (bf, blindfair_services):
        root = Path(package.__file__).parent
        for path in root.rglob("*.py"):
            *folders, _ = path.relative_to(root).parts
            inside = folders[:1] == ["families"] and len(folders) > 1
            if not (inside or {*folders} & {*MAKERS, "engine"}):  # the engine's trees are of seeds
                found += [f"{path}:{line}" for line in asks_for_a_family(path.read_text())]
    assert not found


def test_every_family_has_a_protocol_and_a_place_in_each_format():
    assert PROTOCOLS.keys() == FAMILIES.keys()
    assert PARTS.keys() <= bf.Model.model_fields.keys() & bf.Certificate.model_fields.keys()
    assert {f"{name}_json" for name in PARTS} <= set(CertifySpec.DESCRIPTOR.fields_by_name)


def test_parts_that_make_no_family_are_refused():
    with pytest.raises(bf.InputError, match="No family"):
        architecture_of({})
