"""XGBoost's saved JSON (`save_model`, `save_raw`).

A number is rounded to 32 bits and goes left if it is below the threshold. A category goes right
if it is in the split's set (`Decision` in its categorical.h). The base score is stored as a
probability, and dart's weights are stored beside the trees.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from blindfair.errors import InputError
from blindfair.importers.forest import AtMost, Forest, Listed, OneOf, Rule, Tree, grow, logit


class _Tree(BaseModel):
    left_children: Listed[int]
    right_children: Listed[int]
    split_indices: Listed[int]
    split_conditions: Listed[float]  # a leaf's value too
    default_left: Listed[bool]
    categories: Listed[int] = []
    categories_nodes: Listed[int] = []
    categories_segments: Listed[int] = []
    categories_sizes: Listed[int] = []
    tree_param: dict[str, str]


class StoredCategories(BaseModel):
    """One feature's categories, in the order of their codes. XGBoost stores them from 3.1 on."""

    values: Listed[int]
    offsets: Listed[int] | None = None  # where each text starts among the bytes in `values`

    def names(self, known: list[str]) -> list[object] | None:
        """None if they cannot be told. `known` are the table's categories, in their order.

        For a pandas frame XGBoost counts offsets in characters but cuts the UTF-8 in bytes,
        which garbles every text that follows an accent. Then only the table can supply them.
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


class _Categories(BaseModel):
    enc: Listed[StoredCategories] = []


class _Trees(BaseModel):
    trees: Listed[_Tree]
    tree_info: Listed[int]  # each tree's class
    iteration_indptr: Listed[int] = []  # each round's first tree
    gbtree_model_param: dict[str, str]
    cats: _Categories | None = None


class _Plain(BaseModel):
    model: _Trees


class _Dart(BaseModel):
    gbtree: _Plain
    weight_drop: Listed[float]


class _Objective(BaseModel):
    name: str


class _Learner(BaseModel):
    attributes: dict[str, str] = {}
    feature_names: Listed[str] = []
    feature_types: Listed[str] = []
    gradient_booster: dict[str, object]
    learner_model_param: dict[str, str]
    objective: _Objective


class _File(BaseModel):
    learner: _Learner


@dataclass(frozen=True)
class SavedXGBoost:
    by_round: list[list[Tree]]
    base: float
    best_rounds: int | None  # if it stopped early
    saved_by_classifier: bool  # XGBClassifier predicts with the best rounds, a Booster with all
    names: list[str]  # none if it was fitted on an array
    width: int
    categorical: set[int]
    categories: dict[int, StoredCategories] | None  # None before XGBoost 3.1

    def forest(self, rounds: int | None) -> Forest:
        return Forest(tuple(itertools.chain(*self.by_round[:rounds])), self.base)


def read_json(document: object) -> SavedXGBoost:
    learner = _File.model_validate(document).learner
    model, weights = _trees(learner.gradient_booster)
    signs, base = _scale(learner)
    trees = [
        _tree(tree, weight * signs[group])
        for tree, weight, group in zip(model.trees, weights, model.tree_info, strict=True)
    ]
    per_round = len(signs) * int(model.gbtree_model_param.get("num_parallel_tree", 1))
    starts = model.iteration_indptr or range(0, len(trees) + 1, per_round)
    best = learner.attributes.get("best_iteration")
    return SavedXGBoost(
        by_round=[trees[start:stop] for start, stop in itertools.pairwise(starts)],
        base=base,
        best_rounds=None if best is None else int(best) + 1,
        saved_by_classifier="scikit_learn" in learner.attributes,
        names=learner.feature_names,
        width=int(learner.learner_model_param["num_feature"]),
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
    if booster["name"] == "dart":
        dart = _Dart.model_validate(booster)
        return dart.gbtree.model, dart.weight_drop
    model = _Plain.model_validate(booster).model
    return model, [1.0] * len(model.trees)


def _scale(learner: _Learner) -> tuple[list[float], float]:
    """How each class's trees count towards the log-odds of class 1, and where those start."""
    objective, settings = learner.objective.name, learner.learner_model_param
    bases = [float(part) for part in settings["base_score"].strip("[]").split(",")]
    if settings.get("num_target", "1") == "1":
        if objective in ("binary:logistic", "reg:logistic"):
            return [1.0], logit(bases[0])
        if objective == "binary:logitraw":
            return [1.0], bases[0]
        if objective == "multi:softprob" and settings["num_class"] == "2":
            return [-1.0, 1.0], bases[-1] - bases[0]
    raise InputError(
        f"The XGBoost model, with the objective {objective[:60]!r}, gives no probability for one "
        "of two classes. Fit it to one label, with the objective 'binary:logistic'."
    )


def _tree(tree: _Tree, weight: float) -> Tree:
    if int(tree.tree_param.get("size_leaf_vector", 1)) > 1:
        raise InputError("The XGBoost model has vectors as leaves. Fit it without multi_strategy.")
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
