"""The circuit that turns people's answer bits into one wire per group."""

from collections.abc import Sequence

from blindfair.documents.terms import Grouping
from blindfair_services.engine.trees import xor_all
from blindfair_services.engine.wires import Wires, concatenate


def membership(answers: Wires, groupings: Sequence[Grouping]) -> Wires:
    """Wires of shape (answer bits, people) give wires of shape (groups, people).

    Groups come grouping by grouping. Whatever the bits, a person is in at most one group of each:
    in none if an answer that the grouping uses is 0 or past the last category.
    """
    categories: dict[int, Wires] = {}
    members = []
    for grouping in groupings:
        for attribute, offset in zip(grouping.attributes, grouping.offsets, strict=True):
            if offset not in categories:
                indexes = one_hot(answers[offset : offset + attribute.bits])
                categories[offset] = indexes[1 : 1 + len(attribute.categories)]
        groups, *others = (categories[offset] for offset in grouping.offsets)
        for other in others:
            groups = (groups[:, None] & other).reshape(len(groups) * len(other), answers.shape[1])
        members.append(groups)
    return concatenate(members)


def spans(groupings: Sequence[Grouping]) -> list[slice]:
    """Where each grouping's groups lie among all the groups."""
    ends = [sum(grouping.size for grouping in groupings[:count]) for count in range(len(groupings))]
    return [slice(end, end + grouping.size) for end, grouping in zip(ends, groupings, strict=True)]


def one_hot(index: Wires) -> Wires:
    """For each value that the bits can have, one wire: whether they have it."""
    hot = concatenate([~index[:1], index[:1]])
    for bit in index[1:]:
        high = hot[1:] & bit
        first = bit ^ Wires(bit.party, xor_all(high.labels))  # free: the products add up to the bit
        high = concatenate([first[None], high])
        hot = concatenate([hot ^ high, high])
    return hot
