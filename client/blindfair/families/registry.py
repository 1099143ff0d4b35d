"""The list of families. A document belongs to the one whose fields it fills."""

from collections.abc import Mapping
from typing import Any

from blindfair.errors import InputError
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.networks.architecture import NetworkArchitecture
from blindfair.families.public import Architecture
from blindfair.families.trees.architecture import TreeArchitecture

# The models go by name, because they need numpy and a certificate is verified without it.
FAMILIES: dict[type[Architecture], str] = {
    LinearArchitecture: "blindfair.families.linear.model:Linear",
    TreeArchitecture: "blindfair.families.trees.model:Ensemble",
    NetworkArchitecture: "blindfair.families.networks.model:Network",
}
PARTS: dict[str, Any] = {  # each field of any architecture, with its type
    name: field.annotation for kind in FAMILIES for name, field in kind.model_fields.items()
}


def architecture_of(fields: Mapping[str, Any]) -> Architecture:
    """From the fields of a model, a certificate or a job. Others than `PARTS` are ignored."""
    given = {name: fields[name] for name in PARTS if fields.get(name) is not None}
    for kind in FAMILIES:
        if kind.model_fields.keys() == given.keys():
            return kind(**given)
    raise InputError(f"No family of models is made of just these parts: {', '.join(given)}.")
