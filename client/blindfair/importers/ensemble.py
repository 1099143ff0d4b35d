"""Trees over a library's features, rewritten as trees over the table's own columns."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from blindfair.errors import InputError
from blindfair.families.base import Family
from blindfair.families.trees.architecture import MAX_DEPTH, MAX_NODES, MAX_TESTS
from blindfair.families.trees.grid import GRID_CUTS
from blindfair.families.trees.plain import Among, Cut, Node, build_ensemble
from blindfair.importers import readings
from blindfair.importers.forest import AtMost, Floats, Rule, SourceForest, Split, Tree
from blindfair.importers.probe import Probe
from blindfair.importers.readings import Categories, Numbers
from blindfair.importers.source import Cutoff, SourceModel
from blindfair.importers.steps import Steps, find_steps

LEAF_BITS = (16, 20, 24)
_MISSING, _UNLISTED = -1, -2  # in a signature


@dataclass(frozen=True)
class _SetTest:
    column: str
    categories: frozenset[str]
    left: bool  # the way of those categories; any other value goes the other way


@dataclass(frozen=True)
class _NumberTest:
    column: str
    cuts: list[float]  # above each, the way changes
    lowest_left: bool
    blank_left: bool


@dataclass(frozen=True)
class _Range:
    """What the tests above a node leave of a column: low < number ≤ high, and perhaps blanks."""

    low: float = -math.inf
    high: float = math.inf
    blanks: bool = True


def candidates(
    source: SourceModel, forest: SourceForest, probe: Probe, table: pl.DataFrame, cutoff: Cutoff
) -> Iterator[Family]:
    """The same trees with ever finer leaves."""
    signature = _Signature(forest, probe)
    categories, numbers = readings.read(probe, signature, lambda features: True)
    signature.add(_decoys(source, probe, numbers))
    steps = find_steps(probe, numbers, signature, MAX_TESTS // 2)
    for name in numbers.keys() - steps.keys():
        raise InputError(
            f"The trees cut column {name!r} at more points than the {MAX_TESTS // 2:,} that can "
            "be certified. Fit fewer or smaller trees, or round the column."
        )
    missing = {name: _missing_codes(own, signature) for name, own in numbers.items()}
    exact = {name: _with_codes(steps[name], numbers[name], missing[name]) for name in numbers}

    tests: dict[Rule, _SetTest | _NumberTest | bool] = {}
    owners = {
        feature: (name, at) for name, own in probe.own.items() for at, feature in enumerate(own)
    }
    for rule in forest.rules:
        if rule.feature not in owners:
            tests[rule] = bool(rule.goes_left(probe.first_row[[rule.feature]])[0])
            continue
        name, place = owners[rule.feature]
        if name in categories:
            tests[rule] = _set_test(rule, categories[name], place)
        else:
            tests[rule] = _number_test(rule, numbers[name], exact[name], place)

    sign, offset = source.oriented()
    rewriter = _Rewriter(tests, sign)
    trees = [rewriter.node(tree, {}, 0) for tree in forest.trees]
    for bits in LEAF_BITS:
        yield build_ensemble(
            trees,
            table,
            base=sign * forest.base + offset,
            cutoff=cutoff.score,
            ties_favourable=cutoff.ties_favourable,
            link="logit" if forest.logit else "identity",
            leaf_bits=bits,
            missing=missing,
            decoys={name: own.cuts.tolist() for name, own in steps.items()},
        )


class _Signature:
    """Where each feature lies among the thresholds and codes that the trees name."""

    def __init__(self, forest: SourceForest, probe: Probe) -> None:
        self._own = probe.own
        self._codes = {feature: list(codes) for feature, codes in forest.codes().items()}
        self._thresholds: defaultdict[int, Floats] = defaultdict(lambda: np.empty(0))
        cuts = [rule for rule in forest.rules if isinstance(rule, AtMost)]
        self._zero_is_missing = {rule.feature for rule in cuts if rule.zero_is_missing}
        self.add([(rule.feature, rule.threshold) for rule in cuts])

    def add(self, thresholds: list[tuple[int, float]]) -> None:
        by_feature = defaultdict(list)
        for feature, threshold in thresholds:
            by_feature[feature].append(threshold)
        for feature, new in by_feature.items():
            self._thresholds[feature] = np.union1d(self._thresholds[feature], new)

    def __call__(self, name: str, features: Floats) -> Floats:
        marks = np.empty(features.shape)
        for place, feature in enumerate(self._own[name]):
            values = features[:, place]
            if feature in self._codes:
                whole = np.trunc(values)
                marks[:, place] = np.where(np.isin(whole, self._codes[feature]), whole, _UNLISTED)
            else:
                marks[:, place] = np.searchsorted(self._thresholds[feature], values)
            marks[np.isnan(values), place] = _MISSING
            if feature in self._zero_is_missing:
                marks[values == 0, place] = _MISSING
        return marks


def _decoys(
    source: SourceModel, probe: Probe, numbers: Mapping[str, Numbers]
) -> list[tuple[int, float]]:
    """Thresholds that the learner could have chosen, to hide its own in the public list."""
    pairs = {}
    for name, column in numbers.items():
        known = np.sort(column.values[~np.isnan(column.values)])
        distinct = np.unique(known)
        above = np.arange(len(distinct))
        if len(distinct) > GRID_CUTS:
            quantiles = known[np.arange(1, GRID_CUTS + 1) * len(known) // (GRID_CUTS + 1)]
            above = np.searchsorted(distinct, quantiles)
        above = above[above > 0]
        pairs[name] = np.concatenate([distinct[above - 1], distinct[above]])
    decoys = []
    for name, features in probe.respond(pairs).items():
        one, other = np.split(features, 2)
        low, high = np.minimum(one, other), np.maximum(one, other)
        for row, place in np.argwhere(low < high):
            threshold = source.learner.threshold_between(low[row, place], high[row, place])
            decoys.append((probe.own[name][place], threshold))
    return decoys


def _missing_codes(column: Numbers, signature: _Signature) -> list[float | str]:
    blank = signature(column.name, column.blank[None])
    codes = column.codes.items()
    return [code for code, own in codes if (signature(column.name, own[None]) == blank).all()]


def _with_codes(steps: Steps, column: Numbers, missing: list[float | str]) -> Steps:
    """Add a step for each code that is not read as a blank."""
    cuts, features = steps.cuts, steps.features
    for code in column.codes.keys() - missing:
        if isinstance(code, str):
            raise InputError(
                f"The trees read a text in the numbers of column {column.name!r} otherwise than a "
                "blank. Replace that text in the table by a number, and fit the model again."
            )
        place = int(np.searchsorted(cuts, code))
        cuts = np.insert(cuts, place, [math.nextafter(code, -math.inf), code])
        features = np.insert(features, place, [features[place], column.codes[code]], axis=0)
    wide = np.diff(cuts, prepend=-math.inf, append=math.inf) > 0
    return Steps(cuts[wide[:-1]], features[wide])


def _set_test(rule: Rule, column: Categories, place: int) -> _SetTest | bool:
    rows = [*column.features.values(), column.unseen]
    *ways, unseen_left = rule.goes_left(np.array([row[place] for row in rows])).tolist()
    listed = [text for text, left in zip(column.features, ways, strict=True) if left != unseen_left]
    return _SetTest(column.name, frozenset(listed), not unseen_left) if listed else unseen_left


def _number_test(rule: Rule, column: Numbers, steps: Steps, place: int) -> _NumberTest:
    ways = rule.goes_left(steps.features[:, place])
    cuts = steps.cuts[ways[1:] != ways[:-1]].tolist()
    blank_left = rule.goes_left(column.blank[[place]])[0]
    return _NumberTest(column.name, cuts, bool(ways[0]), bool(blank_left))


class _Rewriter:
    """A test with several cuts becomes a chain of splits, each with its own copy of a subtree."""

    def __init__(self, tests: Mapping[Rule, _SetTest | _NumberTest | bool], sign: float) -> None:
        self._tests, self._sign, self._splits = tests, sign, 0

    def node(self, tree: Tree, ranges: Mapping[str, _Range], depth: int) -> Node:
        if not isinstance(tree, Split):
            return self._sign * tree
        test = self._tests[tree.rule]
        if isinstance(test, bool):
            return self.node(tree.left if test else tree.right, ranges, depth)
        if isinstance(test, _NumberTest):
            return self._by_number(tree, test, ranges, depth)
        self._count(test.column, depth)
        left, right = (self.node(child, ranges, depth + 1) for child in (tree.left, tree.right))
        listed, others = (left, right) if test.left else (right, left)
        return Among(test.column, test.categories, listed, others)

    def _by_number(
        self, tree: Split, test: _NumberTest, ranges: Mapping[str, _Range], depth: int
    ) -> Node:
        known = ranges.get(test.column, _Range())
        if known.low >= known.high:
            return self.node(tree.left if test.blank_left else tree.right, ranges, depth)
        passed = bisect_right(test.cuts, known.low)
        left = test.lowest_left == (passed % 2 == 0)
        lowest, with_blanks = tree.left if left else tree.right, test.blank_left == left
        if passed < bisect_left(test.cuts, known.high):
            cut = test.cuts[passed]
        elif known.blanks and not with_blanks:
            cut = math.inf
        else:
            return self.node(lowest, ranges, depth)
        self._count(test.column, depth)
        below = _Range(known.low, min(cut, known.high), known.blanks and with_blanks)
        above = _Range(cut, known.high, known.blanks and not with_blanks)
        return Cut(
            test.column,
            cut,
            self.node(lowest, {**ranges, test.column: below}, depth + 1),
            self.node(tree, {**ranges, test.column: above}, depth + 1),
            blank_left=with_blanks,
        )

    def _count(self, column: str, depth: int) -> None:
        self._splits += 1
        if self._splits > MAX_NODES or depth >= MAX_DEPTH:
            chains = [test for test in self._tests.values() if isinstance(test, _NumberTest)]
            worst = max(chains, key=lambda test: len(test.cuts)).column if chains else column
            raise InputError(
                f"The pipeline puts the numbers of column {worst!r} out of order, so that the "
                f"trees need more than the {MAX_NODES:,} splits or {MAX_DEPTH} levels that can be "
                "certified. Give the trees that column as it is, in a dense matrix."
            )
