"""Committing to a model, and getting it back from what was committed."""

from blindfair.crypto.commitment import Opening
from blindfair.errors import InputError
from blindfair.families.base import Family
from blindfair.families.ensemble import Ensemble
from blindfair.families.linear import Linear
from blindfair.families.public import Committed


def commit(family: Family, *, with_scale: bool = False) -> tuple[Committed, Opening]:
    opening = Opening.fresh(family.committed_values())
    return committed(family, opening, with_scale=with_scale), opening


def committed(family: Family, opening: Opening, *, with_scale: bool = False) -> Committed:
    return Committed(
        encoding=family.encoding,
        trees=family.layout.trees,
        commitments=opening.commitments,
        scale=family.scale if with_scale else None,
    )


def opened(model: Committed, opening: Opening) -> Family:
    if opening.commitments != model.commitments:
        raise InputError("This opening belongs to another certificate. Use the certified model's.")
    if model.trees:
        return Ensemble.from_committed(model, opening.weights)
    return Linear(layout=model, weights=opening.weights)
