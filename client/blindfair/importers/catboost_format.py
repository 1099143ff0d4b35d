"""CatBoost's saved JSON (`save_model` with `format="json"`).

A number is rounded to 32 bits and goes right if it is above the border. A category is known only
by a hash of its text. It goes right if it is the split's one-hot value, or if a statistic of its
training rows (a "CTR") is above the border. Either way the split is a set of categories.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from blindfair.errors import InputError
from blindfair.importers import cityhash
from blindfair.importers.forest import (
    AtMost,
    OneOf,
    Rule,
    SourceForest,
    Tree,
    check_size,
    grow,
)
from blindfair.importers.learner import Hashed
from blindfair.importers.parsing import Fields, Listed, check_values, load_json

_EMPTY_SLOT = (1 << 64) - 1
# A table of statistics is keyed by a category's hash times this number squared, in 64 bits.
_KEY_TO_HASH = pow(0x4906BA494954CB65, -2, 1 << 64)
_HASHES = 1 << 32


class _Number(Fields):
    ignored = ("has_nans",)
    feature_index: int
    flat_feature_index: int
    feature_id: str = ""
    borders: Listed[float] | None = None
    nan_value_treatment: Literal["AsIs", "AsFalse", "AsTrue"]


class _Category(Fields):
    feature_index: int
    flat_feature_index: int
    feature_id: str = ""
    values: Listed[int] = Field(default=[])  # the hashes that one-hot splits name


class _Statistic(Fields):
    identifier: str
    elements: Listed[dict[str, object]]
    ctr_type: Literal[
        "Borders",
        "Buckets",
        "Counter",
        "FeatureFreq",
        "BinarizedTargetMeanValue",
        "FloatTargetMeanValue",
    ]
    borders: Listed[float]
    prior_numerator: float
    prior_denomerator: float  # so CatBoost spells it
    scale: float
    shift: float
    target_border_idx: int


class _Features(Fields):
    ignored = ("cat_features_hash",)
    float_features: Listed[_Number] = Field(default=[])
    categorical_features: Listed[_Category] = Field(default=[])
    ctrs: Listed[_Statistic] = Field(default=[])


class _Counts(Fields):
    hash_map: Listed[str | float]  # a key, then its counts, and so on
    hash_stride: int = Field(ge=2)
    counter_denominator: int

    def by_hash(self) -> dict[int, list[float]]:
        starts = range(0, len(self.hash_map), self.hash_stride)
        rows = (self.hash_map[start : start + self.hash_stride] for start in starts)
        return {
            int(key) * _KEY_TO_HASH % _HASHES: [float(count) for count in counts]
            for key, *counts in rows
            if int(key) != _EMPTY_SLOT
        }


class _Split(Fields):
    ignored = (
        "border",
        "value",
        "float_feature_index",
        "cat_feature_index",
        "ctr_target_border_idx",
    )
    split_type: Literal["FloatFeature", "OneHotFeature", "OnlineCtr"]
    split_index: int = Field(ge=0)  # among all borders and values, which is all that CatBoost reads


class _Symmetric(Fields):
    ignored = ("leaf_weights",)
    splits: Listed[_Split] | None = None
    leaf_values: Listed[float]  # bit i of a leaf's place is the way at split i


class _Leaf(Fields):
    ignored = ("weight",)
    value: float


class _Node(Fields):
    split: _Split
    left: dict[str, object]
    right: dict[str, object]


class _Settings(BaseModel):
    loss_function: dict[str, object]


class _Classes(BaseModel):
    class_names: Listed[object] = []


class _Info(BaseModel):
    """Not `Fields`, since users put their own metadata here."""

    params: dict[str, object] | str
    class_params: _Classes = _Classes()
    binclass_probability_threshold: float = Field(default=0.5, gt=0, lt=1)


class _File(Fields):
    model_info: _Info
    features_info: _Features
    ctr_data: dict[str, dict[str, object]] = Field(default={})
    oblivious_trees: Listed[_Symmetric] = Field(default=[])
    trees: Listed[dict[str, object]] = Field(default=[])
    scale_and_bias: tuple[float, Listed[float] | float] = (1, 0)


@dataclass(frozen=True)
class SavedCatBoost:
    forest: SourceForest
    names: list[str]  # none if it was fitted on an array
    width: int
    hashed: dict[int, Hashed]
    classes: list[object]
    threshold: float  # the probability above which `predict` chooses the second class


@dataclass(frozen=True)
class _Test:
    rule: Rule
    reversed: bool = False  # the rule's left is CatBoost's right


def version(content: bytes) -> tuple[int, ...]:
    """The release that fitted the model, in either format, if it says."""
    found = re.search(rb"Branch: tags/v(\d+)\.(\d+)(?:\.(\d+))?", content)
    return tuple(int(part) for part in found.groups() if part) if found else ()


def read_json(document: object) -> SavedCatBoost:
    file = _File.model_validate(document)
    _check_loss(file.model_info)
    features = file.features_info
    listed: list[_Number | _Category] = [*features.float_features, *features.categorical_features]
    listed.sort(key=lambda feature: feature.flat_feature_index)
    if [feature.flat_feature_index for feature in listed] != list(range(len(listed))):
        raise ValueError("the features are not numbered in turn")
    tests = _Tests(file)
    scale, bias = file.scale_and_bias
    (base,) = bias if isinstance(bias, list) else [bias]
    symmetric = file.oblivious_trees
    check_size(len(symmetric), sum(len(tree.leaf_values) - 1 for tree in symmetric))
    trees = [
        *(_symmetric(tree, tests, scale) for tree in symmetric),
        *(_nested(root, tests, scale) for root in file.trees),
    ]
    names = [feature.feature_id for feature in listed]
    return SavedCatBoost(
        SourceForest(tuple(trees), base),
        [] if all(name in ("", str(at)) for at, name in enumerate(names)) else names,
        len(names),
        tests.hashed,
        file.model_info.class_params.class_names or [0, 1],
        file.model_info.binclass_probability_threshold,
    )


def _check_loss(info: _Info) -> None:
    settings = load_json(info.params) if isinstance(info.params, str) else info.params
    loss = _Settings.model_validate(settings).loss_function["type"]
    if loss not in ("Logloss", "CrossEntropy"):
        raise InputError(
            f"The CatBoost model's loss is {str(loss)[:60]!r}, which gives no probability for "
            "one of two classes. Fit it with loss_function='Logloss'."
        )


def _hash(text: str) -> int:
    return cityhash.hash64(text.encode(errors="replace")) % _HASHES


class _Tests:
    """Each split's test, by its index: the numbers' borders, one-hot values, then statistics."""

    def __init__(self, file: _File) -> None:
        self._features = features = file.features_info
        self._places = {
            c.feature_index: c.flat_feature_index for c in features.categorical_features
        }
        self._tables = {name: _Counts.model_validate(own) for name, own in file.ctr_data.items()}
        self._counts = {name: table.by_hash() for name, table in self._tables.items()}
        rows: dict[int, dict[int, float]] = {place: {} for place in self._places.values()}
        for statistic in features.ctrs:
            self._place(statistic)  # refuses a combination of columns before any work is done
        check_values(
            sum(len(self._counts[s.identifier]) * (len(s.borders) + 1) for s in features.ctrs)
        )
        for statistic in features.ctrs:
            is_mean = statistic.ctr_type.endswith("MeanValue")  # a sum, and then the count
            for own, counts in self._counts[statistic.identifier].items():
                rows[self._place(statistic)][own] = counts[-1] if is_mean else sum(counts)
        for category in features.categorical_features:
            for value in category.values:
                rows[category.flat_feature_index].setdefault(value % _HASHES, math.inf)
        self.hashed = {place: Hashed(_hash, own) for place, own in rows.items()}
        self._all = list(self._in_order())

    def __getitem__(self, split: _Split) -> _Test:
        return self._all[split.split_index]

    def _place(self, statistic: _Statistic) -> int:
        first, *others = statistic.elements
        if others or first["combination_element"] != "cat_feature_value":
            raise InputError(
                "The CatBoost model splits on combinations of columns, which cannot be certified. "
                "Fit it with max_ctr_complexity=1."
            )
        return self._places[int(str(first["cat_feature_index"]))]

    def _in_order(self) -> Iterator[_Test]:
        for number in self._features.float_features:
            blank_left = number.nan_value_treatment != "AsTrue"
            for border in number.borders or ():
                yield _Test(
                    AtMost(number.flat_feature_index, float(np.float32(border)), blank_left)
                )
        for category in self._features.categorical_features:
            for value in category.values:
                yield self._among(category.flat_feature_index, [value % _HASHES], right=True)
        for statistic in self._features.ctrs:
            counts, place = self._counts[statistic.identifier], self._place(statistic)
            table = self._tables[statistic.identifier]
            rows = np.array([*counts.values(), [0] * (table.hash_stride - 1)], np.float32)
            values = _values(statistic, rows, table.counter_denominator)
            for border in statistic.borders:
                *ways, unseen = (values > np.float32(border)).tolist()
                apart = [own for own, way in zip(counts, ways, strict=True) if way != unseen]
                yield self._among(place, apart, right=not unseen)

    def _among(self, place: int, hashes: list[int], *, right: bool) -> _Test:
        codes = frozenset(self.hashed[place].codes[own] for own in hashes)
        return _Test(OneOf(place, codes, missing_left=False), reversed=right)


def _values(statistic: _Statistic, counts: NDArray[np.float32], most: int) -> NDArray[np.float32]:
    """For each category's row of counts, in 32 bits as CatBoost computes it."""
    at, total = statistic.target_border_idx, counts.sum(axis=1)
    if statistic.ctr_type == "Borders":
        part = counts[:, at + 1 :].sum(axis=1)
    elif statistic.ctr_type == "Buckets":
        part = counts[:, at]
    elif statistic.ctr_type in ("Counter", "FeatureFreq"):
        part, total = total, np.full_like(total, most)
    else:
        part, total = counts.T
    with np.errstate(all="ignore"):
        ratio = (part + statistic.prior_numerator) / (total + statistic.prior_denomerator)
    return np.asarray((ratio + statistic.shift) * statistic.scale, np.float32)


def _symmetric(tree: _Symmetric, tests: _Tests, scale: float) -> Tree:
    splits = tree.splits or []
    if len(tree.leaf_values) != 1 << len(splits):
        raise ValueError("a tree has the wrong number of leaves")

    def read(node: int) -> tuple[Rule, int, int] | float:
        """Nodes are numbered from 1, level by level, and the last split comes first."""
        if node >= len(tree.leaf_values):
            return scale * tree.leaf_values[node - len(tree.leaf_values)]
        return _branch(tests[splits[-node.bit_length()]], 2 * node, 2 * node + 1)

    return grow(1, read)


def _nested(root: dict[str, object], tests: _Tests, scale: float) -> Tree:
    nodes = [root]

    def read(number: int) -> tuple[Rule, int, int] | float:
        if "value" in nodes[number]:
            return scale * _Leaf.model_validate(nodes[number]).value
        node = _Node.model_validate(nodes[number])
        nodes.extend([node.left, node.right])
        return _branch(tests[node.split], len(nodes) - 2, len(nodes) - 1)

    return grow(0, read)


def _branch(test: _Test, left: int, right: int) -> tuple[Rule, int, int]:
    return (test.rule, right, left) if test.reversed else (test.rule, left, right)
