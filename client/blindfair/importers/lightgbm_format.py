"""LightGBM's saved text (`save_model`, `model_to_string`) and JSON (`dump_model`).

The rules are those of `Tree::NumericalDecision` and `Tree::CategoricalDecision` in its tree.h.
A number goes left if it is at most the threshold, in 64 bits. A category goes left if it is in
the split's set, and a missing one goes right. The first tree holds the base score, and dart's
weights are already in the leaves. A booster that stopped early saves only its best rounds.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel

from blindfair.errors import InputError
from blindfair.importers.forest import AtMost, Forest, Listed, OneOf, Rule, Tree, bits_set, grow

ZERO = 1.0000000180025095e-35  # LightGBM reads anything no larger than this as 0
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a decision type; the next two name what is missing
_MISSING = ("None", "Zero", "NaN")


@dataclass(frozen=True)
class SavedLightGBM:
    forest: Forest
    names: list[str]  # with _ for each space; Column_0 and so on if it was fitted on an array
    ranges: dict[int, tuple[float, float]]  # of each number in training
    categorical: set[int]
    pandas_categories: list[list[object]]  # of each column of the dtype "category", in order


def read_text(text: str) -> SavedLightGBM:
    body, ended, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    if not ended:
        raise ValueError("the text is cut short")
    header, *blocks = map(_fields, body.split("\nTree="))
    ranges, categorical = {}, set()
    for feature, info in enumerate(header["feature_infos"].split(" ")):
        if info.startswith("["):
            low, high = info.strip("[]").split(":")
            ranges[feature] = (float(low), float(high))
        elif info != "none":
            categorical.add(feature)
    forest = _forest(
        [partial(_text_tree, block) for block in blocks],
        header.get("objective", "custom"),
        averaged="average_output" in header,
    )
    listed = tail.partition("\npandas_categorical:")[2].strip() or "null"
    names = header["feature_names"].split(" ")
    return SavedLightGBM(forest, names, ranges, categorical, json.loads(listed) or [])


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _text_tree(fields: Mapping[str, str], weight: float) -> Tree:
    if fields.get("is_linear", "0") != "0":
        raise _linear_leaves()
    listed = {key: value.split() for key, value in fields.items()}

    def read(node: int) -> tuple[Rule, int, int] | float:
        if node < 0:
            return weight * float(listed["leaf_value"][~node])
        feature, kind = int(listed["split_feature"][node]), int(listed["decision_type"][node])
        threshold = float(listed["threshold"][node])
        if kind & _CATEGORICAL:
            start, stop = map(int, listed["cat_boundaries"][int(threshold) : int(threshold) + 2])
            codes = bits_set([int(word) for word in listed["cat_threshold"][start:stop]])
            rule: Rule = OneOf(feature, codes, missing_left=False)
        else:
            rule = _at_most(feature, threshold, _MISSING[kind >> 2], bool(kind & _DEFAULT_LEFT))
        return rule, int(listed["left_child"][node]), int(listed["right_child"][node])

    return grow(0 if int(fields["num_leaves"]) > 1 else ~0, read)


class _Leaf(BaseModel):
    leaf_value: float
    leaf_const: float | None = None


class _Node(BaseModel):
    split_feature: int
    threshold: float | str
    decision_type: str
    default_left: bool
    missing_type: str
    left_child: dict[str, object]
    right_child: dict[str, object]


class _FeatureInfo(BaseModel):
    min_value: float
    max_value: float
    values: Listed[int]


class _TreeInfo(BaseModel):
    tree_structure: dict[str, object]


class _Dump(BaseModel):
    objective: str = "custom"
    average_output: bool
    feature_names: Listed[str]
    feature_infos: dict[str, _FeatureInfo]
    tree_info: Listed[_TreeInfo]
    pandas_categorical: Listed[list[object]] | None = None


def read_json(document: object) -> SavedLightGBM:
    dump = _Dump.model_validate(document)
    infos = {dump.feature_names.index(name): info for name, info in dump.feature_infos.items()}
    trees = [partial(_json_tree, tree.tree_structure) for tree in dump.tree_info]
    return SavedLightGBM(
        _forest(list(trees), dump.objective, averaged=dump.average_output),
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


def _forest(trees: list[Callable[[float], Tree]], objective: str, *, averaged: bool) -> Forest:
    """Each of `trees` reads one tree, and multiplies its leaves by the given weight."""
    name, *settings = objective.split(" ")
    options = dict(setting.partition(":")[::2] for setting in settings)
    if name in ("binary", "cross_entropy"):
        weights = [float(options.get("sigmoid", 1))]
    elif name == "multiclass" and options["num_class"] == "2":
        weights = [-1.0, 1.0]  # a tree for each class in turn
    else:
        raise InputError(
            f"The LightGBM model's objective is {objective[:60]!r}, which gives no probability "
            "for one of two classes. Fit it with the objective 'binary'."
        )
    rounds = len(trees) // len(weights) if averaged else 1
    return Forest(tuple(read(weights[at % len(weights)] / rounds) for at, read in enumerate(trees)))


def _linear_leaves() -> InputError:
    return InputError(
        "The LightGBM model has a linear model in each leaf. Fit it without linear_tree."
    )
