"""Plain trees with real leaves, as importers and training give them, and their integer form."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from blindfair import tables
from blindfair.errors import InputError
from blindfair.families.base import Link
from blindfair.families.trees import grid
from blindfair.families.trees.architecture import MAX_DEPTH, MAX_NODES, Forest, TreeArchitecture
from blindfair.families.trees.model import Ensemble

_TIE = 1e-4  # of one unit of score: what is closer to the cut-off than this lies on it


@dataclass(frozen=True, repr=False)
class Cut:
    """A row goes left if its number is at most `cut`, which may be infinite."""

    column: str
    cut: float
    left: "Node"
    right: "Node"
    blank_left: bool


@dataclass(frozen=True, repr=False)
class Among:
    """A row goes left if its cell is one of `categories`. A blank is ""."""

    column: str
    categories: Collection[str]
    left: "Node"
    right: "Node"


Node = float | Cut | Among


@dataclass(frozen=True, repr=False)
class _Split:
    """A row goes right if it passes the test, as in an `Ensemble`."""

    test: grid.Wanted
    left: "_Split | float"
    right: "_Split | float"


def build_ensemble(
    trees: Sequence[Node],
    table: tables.TableSource,
    *,
    base: float = 0,
    cutoff: float = 0,
    ties_favourable: bool = False,
    link: Link = "logit",
    leaf_bits: int = 16,
    missing: Mapping[str, Sequence[float | str]] | None = None,
    cut_between: grid.CutBetween = grid.midway,
    decoys: Mapping[str, Collection[float]] | None = None,
) -> Ensemble:
    """A decision is favourable if `base` and the row's leaves add up to more than `cutoff`.

    `table` is the training table. It gives each column's profile, and cuts that hide the real ones:
    `cut_between` says where the trees' learner would cut between two neighbouring values, or else
    `decoys` lists a column's other cuts. A column's `missing` codes are read as blank.
    """
    if not 4 <= leaf_bits <= 24:
        raise InputError("Leaves may have from 4 to 24 bits.")
    oriented = [_oriented(tree, 0) for tree in trees]
    roots = [tree for tree in oriented if isinstance(tree, _Split)]
    splits = [node for root in roots for node in _preorder(root) if isinstance(node, _Split)]
    if not splits:
        raise InputError("The trees have no split, so they decide alike for all. Fit them again.")
    if len(splits) > MAX_NODES:
        raise InputError(
            f"The trees have {len(splits):,} splits, and at most {MAX_NODES:,} can be certified. "
            "Fit fewer trees, or limit their depth or their leaves."
        )
    public = grid.PublicTests(
        [split.test for split in splits],
        tables.as_frame(table),
        missing or {},
        cut_between,
        decoys or {},
    )
    shapes = ["".join("01"[isinstance(n, _Split)] for n in _preorder(root)) for root in roots]
    forest = Forest(leaf_bits=leaf_bits, sets=public.sets, shapes=shapes)
    architecture = TreeArchitecture(encoding=public.encoding, trees=forest)

    constant = math.fsum([base, -cutoff, *map(_leftmost, oriented)])
    gaps = [abs(_leftmost(split.right) - _leftmost(split.left)) for split in splits]
    if not math.isfinite(constant + sum(gaps)):
        raise InputError("A leaf, the base score or the cut-off is not a finite number.")
    # A multiple of a high power of two keeps the votes of a forest, and so its ties, exact.
    top = 1 << (leaf_bits - 1)
    unit = (max(gaps) or 1) / (top - max(2, top >> 4))
    deltas = [delta for root in roots for delta in _deltas(root, _leftmost(root), unit)]
    whole = constant / unit
    rounded = math.floor(whole + _TIE) if ties_favourable else math.ceil(whole - _TIE) - 1
    return Ensemble(
        architecture=architecture,
        tests=public.indexes(architecture),
        weights=(*deltas, *_constant_parts(rounded, forest)),
        scale=unit,
        cutoff=cutoff,
        link=link,
    )


def _oriented(node: Node, depth: int) -> _Split | float:
    """The same tree in the tests of the public list, without splits that every row passes alike."""
    if not isinstance(node, Cut | Among):
        return float(node)
    if depth >= MAX_DEPTH:
        raise InputError(f"A tree is more than {MAX_DEPTH} deep. Limit the depth and fit again.")
    left, right = _oriented(node.left, depth + 1), _oriented(node.right, depth + 1)
    if isinstance(node, Among):
        among = grid.InSet(node.column, frozenset(node.categories))
        return _Split(among, right, left) if node.categories else right
    if math.isnan(node.cut):
        raise InputError(f"A cut of {node.column!r} is not a number. Fit the trees again.")
    if math.isfinite(node.cut):
        return _Split(grid.Above(node.column, node.cut + 0.0, not node.blank_left), left, right)
    numbers, blanks = left if node.cut > 0 else right, left if node.blank_left else right
    if (node.cut > 0) == node.blank_left:
        return numbers
    return _Split(grid.Above(node.column, math.inf, or_blank=True), numbers, blanks)


def _preorder(root: _Split) -> Iterator[_Split | float]:
    waiting: list[_Split | float] = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, _Split):
            waiting += [node.right, node.left]


def _leftmost(node: _Split | float) -> float:
    while isinstance(node, _Split):
        node = node.left
    return node


def _deltas(root: _Split, origin: float, unit: float) -> Iterator[int]:
    """Differences of rounded leaves, so that no rounding adds up along a path."""
    for node in _preorder(root):
        if isinstance(node, _Split):
            left, right = (round((_leftmost(n) - origin) / unit) for n in (node.left, node.right))
            yield right - left


def _constant_parts(constant: int, forest: Forest) -> tuple[int, int]:
    """A constant beyond what all trees can add decides alone, so it can be cut down to that."""
    shift, top = forest.constant_shift, 1 << (forest.leaf_bits - 1)
    reach = forest.most_right_branches * top + 1
    constant = min(max(constant, -reach), reach)
    high = min((constant + (1 << shift - 1)) >> shift, top - 1)
    low = constant - (high << shift)
    if not -top <= low < top:
        raise InputError("So many splits need more bits for their leaves. Raise leaf_bits.")
    return low, high
