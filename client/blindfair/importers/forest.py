"""Any library's trees in one form, over the numbered features that the library sees."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from blindfair.errors import InputError
from blindfair.families.trees.architecture import MAX_DEPTH, MAX_NODES

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class AtMost:
    """Left if the feature is at most `threshold`."""

    feature: int
    threshold: float
    missing_left: bool
    zero_is_missing: bool = False

    def goes_left(self, values: Floats) -> Flags:
        missing = np.isnan(values)
        if self.zero_is_missing:
            missing |= values == 0
        return np.where(missing, self.missing_left, values <= self.threshold)


@dataclass(frozen=True)
class OneOf:
    """Left if the feature's whole part is one of `codes`."""

    feature: int
    codes: frozenset[int]
    missing_left: bool

    def goes_left(self, values: Floats) -> Flags:
        listed = np.isin(np.trunc(values), list(self.codes))
        return np.where(np.isnan(values), self.missing_left, listed)


Rule = AtMost | OneOf


@dataclass(frozen=True)
class Split:
    rule: Rule
    left: "Tree"
    right: "Tree"


Tree = Split | float


@dataclass(frozen=True)
class SourceForest:
    """Its score is `base` plus one leaf of each tree, and rises with the second class.

    The score is that class's log-odds if `logit`, and otherwise its probability.
    """

    trees: tuple[Tree, ...]
    base: float = 0.0
    logit: bool = True

    def splits(self) -> Iterator[Split]:
        pending = list(self.trees)
        while pending:
            if isinstance(node := pending.pop(), Split):
                yield node
                pending += [node.left, node.right]

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(dict.fromkeys(split.rule for split in self.splits()))

    @cached_property
    def features(self) -> tuple[int, ...]:
        return tuple(sorted({rule.feature for rule in self.rules}))

    def codes(self) -> dict[int, set[int]]:
        """For each feature that is split by category, the codes that the splits name."""
        named: dict[int, set[int]] = {}
        for rule in self.rules:
            if isinstance(rule, OneOf):
                named.setdefault(rule.feature, set()).update(rule.codes)
        return named

    def scores(self, features: Floats) -> Floats:
        """The score of each row of `features`."""
        by_feature = np.ascontiguousarray(features.T)
        total = np.full(len(features), self.base)
        pending = [(tree, np.arange(len(features))) for tree in self.trees]
        while pending:
            node, rows = pending.pop()
            if not isinstance(node, Split):
                total[rows] += node
            elif len(rows):
                left = node.rule.goes_left(by_feature[node.rule.feature][rows])
                pending += [(node.left, rows[left]), (node.right, rows[~left])]
        return total


def check_size(trees: int, splits: int) -> None:
    if splits > MAX_NODES:
        raise InputError(
            f"The model's {trees:,} trees have {splits:,} splits, and at most {MAX_NODES:,} can be "
            "certified. Fit fewer trees, or limit their depth or their leaves."
        )


def grow(root: int, read: Callable[[int], tuple[Rule, int, int] | float]) -> Tree:
    """A tree from numbered nodes. `read` gives a leaf's value, or a rule and two children."""
    seen: set[int] = set()

    def node(number: int, depth: int) -> Tree:
        if number in seen:
            raise ValueError("a node has two parents")
        if depth > MAX_DEPTH:
            raise InputError(f"A tree is over {MAX_DEPTH} levels deep. Fit it with a max_depth.")
        seen.add(number)
        found = read(number)
        if isinstance(found, tuple):
            rule, left, right = found
            return Split(rule, node(left, depth + 1), node(right, depth + 1))
        if not np.isfinite(found):
            raise InputError("A leaf of the model is not a finite number. Fit the model again.")
        return float(found)

    return node(root, 0)


def bits_set(words: list[int]) -> frozenset[int]:
    """The members of a set that is stored as 32-bit words, lowest first."""
    return frozenset(
        32 * place + bit for place, word in enumerate(words) for bit in range(32) if word >> bit & 1
    )


def logit(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)
