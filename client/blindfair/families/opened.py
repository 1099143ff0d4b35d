"""Committing to a model, and getting it back from what was committed."""

from pkgutil import resolve_name

from blindfair.crypto.commitment import Opening
from blindfair.errors import InputError
from blindfair.families.base import Family
from blindfair.families.public import Architecture, Committed
from blindfair.families.registry import FAMILIES


def family_of(architecture: Architecture) -> type[Family]:
    family: type[Family] = resolve_name(FAMILIES[type(architecture)])
    return family


def commit(family: Family, *, with_scale: bool = False) -> tuple[Committed, Opening]:
    opening = Opening.fresh(family.committed_values())
    return committed(family, opening, with_scale=with_scale), opening


def committed(family: Family, opening: Opening, *, with_scale: bool = False) -> Committed:
    scale = family.scale if with_scale else None
    return Committed(architecture=family.architecture, commitments=opening.commitments, scale=scale)


def opened(model: Committed, opening: Opening) -> Family:
    if opening.commitments != model.commitments:
        raise InputError("This opening belongs to another certificate. Use the certified model's.")
    return family_of(model.architecture).from_committed(model.architecture, opening.weights)
