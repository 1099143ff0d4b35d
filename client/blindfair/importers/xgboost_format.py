"""XGBoost's saved JSON (`save_model`, `save_raw`).

A number is rounded to 32 bits and goes left if it is below the threshold. A category goes right
if it is in the split's set (`Decision` in its categorical.h). The base score is stored as a
probability. Dart's weights are stored beside a wrapped booster up to 3.2, beside the model in
3.3, and in the model from 3.4 on.
"""

import itertools
import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from blindfair.errors import InputError
from blindfair.importers.forest import AtMost, OneOf, Rule, SourceForest, Tree, grow, logit
from blindfair.importers.parsing import Fields, Listed, check_fields

_OF_ONE_CLASS = ("binary:logistic", "reg:logistic", "binary:logitraw")
# The last field of the binary format: an array of three one-byte numbers.
_BINARY_VERSION = re.compile(rb"version\[(?:#L\0{7}\x03)?[iU](.)[iU](.)[iU](.)\]?\}\Z", re.DOTALL)


class _TreeSettings(Fields):
    ignored = ("num_deleted", "num_feature", "num_nodes")
    size_leaf_vector: int = 1


class _Tree(Fields):
    ignored = ("id", "parents", "base_weights", "loss_changes", "sum_hessian", "leaf_child_counts")
    left_children: Listed[int]
    right_children: Listed[int]
    split_indices: Listed[int]
    split_conditions: Listed[float]  # a leaf's value too
    default_left: Listed[bool]
    split_type: Listed[int] = Field(default=[])
    categories: Listed[int] = Field(default=[])
    categories_nodes: Listed[int] = Field(default=[])
    categories_segments: Listed[int] = Field(default=[])
    categories_sizes: Listed[int] = Field(default=[])
    tree_param: _TreeSettings


class StoredCategories(Fields):
    """One feature's categories, in the order of their codes. XGBoost stores them from 3.1 on."""

    ignored = ("type",)
    values: Listed[int]
    offsets: Listed[int] | None = None  # where each text starts among the bytes in `values`

    def names(self, known: list[str]) -> list[object] | None:
        """The categories' names, or None if they cannot be recovered.

        `known` are the table's categories, in their order. For a pandas frame XGBoost counts
        offsets in characters but cuts the UTF-8 in bytes, which garbles every text that follows an
        accent. Then only the table can supply them.
        """
        if self.offsets is None:
            return list(self.values)
        stored = bytes(value % 256 for value in self.values)
        in_characters = list(itertools.accumulate(map(len, known), initial=0))
        if in_characters == self.offsets and "".join(known).encode().startswith(stored):
            return list(known)
        spans = itertools.pairwise(self.offsets)
        names = [stored[start:stop].decode(errors="replace") for start, stop in spans]
        return list(names) if stored.isascii() or set(names) <= set(known) else None


class _Categories(Fields):
    ignored = ("feature_segments", "sorted_idx")
    enc: Listed[StoredCategories] = Field(default=[])


class _TreesSettings(Fields):
    ignored = ("size_leaf_vector",)
    num_trees: int
    num_parallel_tree: int = 1


class _Trees(Fields):
    trees: Listed[_Tree]
    tree_info: Listed[int]  # each tree's class
    iteration_indptr: Listed[int] = Field(default=[])  # each round's first tree
    gbtree_model_param: _TreesSettings
    cats: _Categories | None = None
    weight_drop: Listed[float] = Field(default=[])


class _Booster(Fields):
    name: Literal["gbtree"]
    model: _Trees
    weight_drop: Listed[float] = Field(default=[])


class _Dart(Fields):
    name: Literal["dart"]
    gbtree: _Booster
    weight_drop: Listed[float]


class _Settings(Fields):
    ignored = ("boost_from_average",)
    base_score: str
    num_feature: int
    num_class: int = 0
    num_target: int = 1


class _Learner(Fields):
    attributes: dict[str, object] = Field(default={})  # the user's own may be among them
    feature_names: Listed[str] = Field(default=[])
    feature_types: Listed[str] = Field(default=[])
    gradient_booster: dict[str, object]
    learner_model_param: _Settings
    objective: dict[str, object]


class _File(Fields):
    learner: _Learner
    version: tuple[int, int, int]


@dataclass(frozen=True)
class SavedXGBoost:
    by_round: list[list[Tree]]
    base: float
    raw: bool  # it predicts the score itself, and no probability
    version: tuple[int, ...]
    best_rounds: int | None  # if it stopped early
    saved_by_classifier: bool  # XGBClassifier predicts with the best rounds, a Booster with all
    names: list[str]  # none if it was fitted on an array
    width: int
    categorical: set[int]
    categories: dict[int, StoredCategories] | None  # None before XGBoost 3.1

    def forest(self, rounds: int | None) -> SourceForest:
        return SourceForest(tuple(itertools.chain(*self.by_round[:rounds])), self.base)


def binary_version(content: bytes) -> tuple[int, ...]:
    """The release that saved a binary file. Loading and saving it would put another there."""
    if not (found := _BINARY_VERSION.search(content[-64:])):
        raise ValueError("the file has no version")
    return tuple(map(ord, found.groups()))


def read_json(document: object) -> SavedXGBoost:
    file = _File.model_validate(document)
    learner = file.learner
    signs, base = _scale(learner)
    model, weights = _trees(learner.gradient_booster)
    trees = [
        _tree(tree, weight * signs[group])
        for tree, weight, group in zip(model.trees, weights, model.tree_info, strict=True)
    ]
    per_round = len(signs) * model.gbtree_model_param.num_parallel_tree
    starts = model.iteration_indptr or list(range(0, len(trees) + 1, per_round))
    counts = {starts[-1], len(trees), model.gbtree_model_param.num_trees}
    if starts[0] or starts != sorted(starts) or len(counts) > 1:
        raise ValueError("the rounds are not the trees")
    best = learner.attributes.get("best_iteration")
    if best is not None and not 0 <= int(str(best)) < len(starts) - 1:
        raise ValueError("the best round is not among the rounds")
    return SavedXGBoost(
        by_round=[trees[start:stop] for start, stop in itertools.pairwise(starts)],
        base=base,
        raw=learner.objective["name"] == "binary:logitraw",
        version=file.version,
        best_rounds=None if best is None else int(str(best)) + 1,
        saved_by_classifier="scikit_learn" in learner.attributes,
        names=learner.feature_names,
        width=learner.learner_model_param.num_feature,
        categorical={at for at, kind in enumerate(learner.feature_types) if kind == "c"},
        categories=None
        if model.cats is None
        else {at: own for at, own in enumerate(model.cats.enc) if own.values},
    )


def _trees(booster: dict[str, object]) -> tuple[_Trees, list[float]]:
    if booster["name"] == "gblinear":
        raise InputError(
            "XGBoost's linear booster cannot be imported. Fit trees, or a LogisticRegression."
        )
    dart = _Dart.model_validate(booster) if booster["name"] == "dart" else None
    plain = dart.gbtree if dart else _Booster.model_validate(booster)
    stored = [place.weight_drop for place in (dart, plain, plain.model) if place]
    if sum(map(bool, stored)) > 1:
        raise ValueError("the trees have two lists of weights")
    return plain.model, max(stored, key=len) or [1.0] * len(plain.model.trees)


def _scale(learner: _Learner) -> tuple[list[float], float]:
    """How each class's trees count towards the log-odds of class 1, and where those start."""
    objective, settings = str(learner.objective["name"]), learner.learner_model_param
    bases = [float(part) for part in settings.base_score.strip("[]").split(",")]
    by_class = objective == "multi:softprob" and settings.num_class == 2
    if settings.num_target == 1 and (by_class or objective in _OF_ONE_CLASS):
        check_fields(learner.objective, ("name", "reg_loss_param", "softmax_multiclass_param"))
        if by_class:
            return [-1.0, 1.0], bases[-1] - bases[0]
        (base,) = bases
        return [1.0], base if objective == "binary:logitraw" else logit(base)
    raise InputError(
        f"The XGBoost model, with the objective {objective[:60]!r}, gives no probability for one "
        "of two classes. Fit it to one label, with the objective 'binary:logistic'."
    )


def _tree(tree: _Tree, weight: float) -> Tree:
    if tree.tree_param.size_leaf_vector > 1:
        raise InputError("The XGBoost model has vectors as leaves. Fit it without multi_strategy.")
    by_type = {node: kind for node, kind in enumerate(tree.split_type) if kind}
    if by_type != dict.fromkeys(tree.categories_nodes, 1):
        raise ValueError("a split is of another type than its sets say")
    if sum(map(abs, tree.categories_sizes)) > len(tree.categories):
        raise ValueError("the sets of categories overlap")
    spans = zip(tree.categories_nodes, tree.categories_segments, tree.categories_sizes, strict=True)
    sets = {node: frozenset(tree.categories[start : start + size]) for node, start, size in spans}

    def read(node: int) -> tuple[Rule, int, int] | float:
        value = float(np.float32(tree.split_conditions[node]))
        left, right = tree.left_children[node], tree.right_children[node]
        if left < 0:
            return weight * value
        feature, missing_left = tree.split_indices[node], tree.default_left[node]
        if node in sets:
            return OneOf(feature, sets[node], missing_left=not missing_left), right, left
        return AtMost(feature, math.nextafter(value, -math.inf), missing_left), left, right

    return grow(0, read)
