"""LightGBM's saved text (`save_model`, `model_to_string`) and JSON (`dump_model`).

The rules are those of `Tree::NumericalDecision` and `Tree::CategoricalDecision` in its tree.h.
A number goes left if it is at most the threshold, in 64 bits. A category goes left if it is in
the split's set, and a missing one goes right. The first tree holds the base score, and dart's
weights are already in the leaves. A booster that stopped early saves only its best rounds.
"""

import itertools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pydantic import TypeAdapter

from blindfair.errors import InputError
from blindfair.importers.forest import (
    AtMost,
    OneOf,
    Rule,
    SourceForest,
    Tree,
    bits_set,
    check_size,
    grow,
)
from blindfair.importers.parsing import Fields, Listed, check_fields, check_values, load_json

ZERO = 1.0000000180025095e-35  # LightGBM reads anything no larger than this as 0
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a decision type; the next two name what is missing
_MISSING = ("None", "Zero", "NaN")
_CATEGORIES = TypeAdapter(Listed[Listed[object]])
_OWN_OBJECTIVE = ("custom", "none")
_HEADER = (
    *("tree", "version", "num_class", "num_tree_per_iteration", "label_index", "max_feature_idx"),
    *("objective", "average_output", "feature_names", "monotone_constraints", "feature_infos"),
    "tree_sizes",
)
_TREE = (
    *("num_leaves", "num_cat", "split_feature", "split_gain", "threshold", "decision_type"),
    *("left_child", "right_child", "leaf_value", "leaf_weight", "leaf_count", "internal_value"),
    *("internal_weight", "internal_count", "cat_boundaries", "cat_threshold", "is_linear"),
    *("leaf_const", "num_features", "leaf_features", "leaf_coeff", "shrinkage"),
)


@dataclass(frozen=True)
class SavedLightGBM:
    forest: SourceForest
    raw: bool  # its objective is a function of the user's, so it predicts the score itself
    version: tuple[int]  # the format's, which is that of the first release to write it
    names: list[str]  # with _ for each space; Column_0 and so on if it was fitted on an array
    ranges: dict[int, tuple[float, float]]  # of each number in training
    categorical: set[int]
    pandas_categories: list[list[object]]  # of each column of the dtype "category", in order


def read_text(text: str) -> SavedLightGBM:
    body, ended, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    if not ended:
        raise ValueError("the text is cut short")
    check_values(body.count(" ") + body.count(":") + 3 * body.count("\n"))
    if re.search(r"[^\S \n]", body.partition("\nTree=")[2]):
        raise ValueError("values are parted by other spaces than were counted")
    head, *texts = body.split("\nTree=")
    header = _fields(head, _HEADER)
    blocks = [_fields(own.partition("\n")[2], _TREE) for own in texts]
    check_size(len(blocks), sum(len(block.get("split_feature", "").split()) for block in blocks))
    words = (word for block in blocks for word in block.get("cat_threshold", "").split())
    check_values(sum(int(word).bit_count() for word in words))
    ranges, categorical = {}, set()
    for feature, info in enumerate(header["feature_infos"].split(" ")):
        if info.startswith("["):
            low, high = info.strip("[]").split(":")
            ranges[feature] = (float(low), float(high))
        elif info != "none":
            categorical.add(feature)
    objective = header.get("objective", "custom")
    forest = _forest(
        [partial(_text_tree, block) for block in blocks],
        objective,
        int(header["num_class"]),
        averaged="average_output" in header,
    )
    listed = tail.partition("\npandas_categorical:")[2].strip() or "null"
    return SavedLightGBM(
        forest,
        objective in _OWN_OBJECTIVE,
        _version(header["version"]),
        header["feature_names"].split(" "),
        ranges,
        categorical,
        _CATEGORIES.validate_python(load_json(listed) or []),
    )


def _fields(block: str, known: tuple[str, ...]) -> dict[str, str]:
    lines = [line.partition("=") for line in block.split("\n") if line]
    fields = {key: value for key, _, value in lines}
    check_fields(fields, known)
    if len(fields) < len(lines):
        raise ValueError("a field is given twice")
    return fields


def _version(text: str) -> tuple[int]:
    return (int(text.removeprefix("v")),)


def _text_tree(fields: Mapping[str, str], weight: float) -> Tree:
    if fields.get("is_linear", "0") != "0":
        raise _linear_leaves()
    listed = {key: value.split() for key, value in fields.items()}
    bounds = [int(bound) for bound in listed.get("cat_boundaries", ())]
    if bounds != sorted(map(abs, bounds)):
        raise ValueError("the sets of categories overlap")
    words = [int(word) for word in listed.get("cat_threshold", ())]
    sets = [bits_set(words[start:stop]) for start, stop in itertools.pairwise(bounds)]

    def read(node: int) -> tuple[Rule, int, int] | float:
        if node < 0:
            return weight * float(listed["leaf_value"][~node])
        feature, kind = int(listed["split_feature"][node]), int(listed["decision_type"][node])
        threshold = float(listed["threshold"][node])
        if kind & _CATEGORICAL:
            rule: Rule = OneOf(feature, sets[int(threshold)], missing_left=False)
        else:
            rule = _at_most(feature, threshold, _MISSING[kind >> 2], bool(kind & _DEFAULT_LEFT))
        return rule, int(listed["left_child"][node]), int(listed["right_child"][node])

    return grow(0 if int(fields["num_leaves"]) > 1 else ~0, read)


class _Leaf(Fields):
    ignored = ("leaf_index", "leaf_weight", "leaf_count", "leaf_features", "leaf_coeff")
    leaf_value: float
    leaf_const: float | None = None


class _Node(Fields):
    ignored = ("split_index", "split_gain", "internal_value", "internal_weight", "internal_count")
    split_feature: int
    threshold: float | str
    decision_type: Literal["<=", "=="]
    default_left: bool
    missing_type: Literal["None", "Zero", "NaN"]
    left_child: dict[str, object]
    right_child: dict[str, object]


class _FeatureInfo(Fields):
    min_value: float
    max_value: float
    values: Listed[int]


class _TreeInfo(Fields):
    ignored = ("tree_index", "num_leaves", "num_cat", "shrinkage")
    tree_structure: dict[str, object]


class _Dump(Fields):
    ignored = (
        *("name", "num_tree_per_iteration", "label_index", "max_feature_idx"),
        *("monotone_constraints", "feature_importances"),
    )
    version: str
    num_class: int
    objective: str = "custom"
    average_output: bool
    feature_names: Listed[str]
    feature_infos: dict[str, _FeatureInfo]
    tree_info: Listed[_TreeInfo]
    pandas_categorical: Listed[list[object]] | None = None


def read_json(document: object) -> SavedLightGBM:
    dump = _Dump.model_validate(document)
    places = {name: at for at, name in enumerate(dump.feature_names)}
    infos = {places[name]: info for name, info in dump.feature_infos.items()}
    trees = [partial(_json_tree, tree.tree_structure) for tree in dump.tree_info]
    return SavedLightGBM(
        _forest(list(trees), dump.objective, dump.num_class, averaged=dump.average_output),
        dump.objective in _OWN_OBJECTIVE,
        _version(dump.version),
        dump.feature_names,
        {at: (info.min_value, info.max_value) for at, info in infos.items() if not info.values},
        {at for at, info in infos.items() if info.values},
        dump.pandas_categorical or [],
    )


def _json_tree(root: dict[str, object], weight: float) -> Tree:
    nodes = [root]

    def read(number: int) -> tuple[Rule, int, int] | float:
        if "leaf_value" in nodes[number]:
            leaf = _Leaf.model_validate(nodes[number])
            if leaf.leaf_const is not None:
                raise _linear_leaves()
            return weight * leaf.leaf_value
        node = _Node.model_validate(nodes[number])
        if node.decision_type == "==":
            codes = frozenset(map(int, str(node.threshold).split("||")))
            rule: Rule = OneOf(node.split_feature, codes, missing_left=False)
        else:
            threshold = float(node.threshold)
            rule = _at_most(node.split_feature, threshold, node.missing_type, node.default_left)
        nodes.extend([node.left_child, node.right_child])
        return rule, len(nodes) - 2, len(nodes) - 1

    return grow(0, read)


def threshold_between(low: float, high: float) -> float:
    """Where LightGBM ends a bin between two neighbouring values. Zero has a bin of its own."""
    if low <= 0 <= high:
        return ZERO if low == 0 else -ZERO
    return math.nextafter((low + high) / 2, math.inf)


def _at_most(feature: int, threshold: float, missing: str, default_left: bool) -> AtMost:
    if missing == "None":  # training saw no blank, and a blank is then read as 0
        return AtMost(feature, threshold, missing_left=threshold >= 0)
    return AtMost(feature, threshold, default_left, zero_is_missing=missing == "Zero")


def _forest(
    trees: list[Callable[[float], Tree]], objective: str, classes: int, *, averaged: bool
) -> SourceForest:
    """Each of `trees` reads one tree, and multiplies its leaves by the given weight."""
    name, *settings = objective.split(" ")
    options = dict(setting.partition(":")[::2] for setting in settings)
    if classes == 1 and name in ("binary", "cross_entropy", *_OWN_OBJECTIVE):
        weights = [float(options.get("sigmoid", 1))]
    elif classes == 2 and name == "multiclass":
        weights = [-1.0, 1.0]  # a tree for each class in turn
    else:
        raise InputError(
            f"The LightGBM model's objective is {objective[:60]!r}, which gives no probability "
            "for one of two classes. Fit it with the objective 'binary'."
        )
    check_fields(options, ("sigmoid", "num_class"))
    rounds = len(trees) // len(weights) if averaged else 1
    return SourceForest(
        tuple(read(weights[at % len(weights)] / rounds) for at, read in enumerate(trees))
    )


def _linear_leaves() -> InputError:
    return InputError(
        "The LightGBM model has a linear model in each leaf. Fit it without linear_tree."
    )
