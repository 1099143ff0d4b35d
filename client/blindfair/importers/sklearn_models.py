"""scikit-learn's classifiers: linear ones, trees, forests, boosters and neural networks.

A number goes left if it is at most the threshold. `HistGradientBoostingClassifier` compares in
64 bits, and the others round the number to 32 first. Early stopping drops the rounds after it.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blindfair.errors import InputError
from blindfair.families.networks.plain import Dense
from blindfair.importers.forest import (
    AtMost,
    Floats,
    OneOf,
    Rule,
    SourceForest,
    Tree,
    bits_set,
    check_size,
    grow,
    logit,
)
from blindfair.importers.learner import Line, SourceNetwork, SourceScorer


class _Nodes(Protocol):
    """A fitted tree's `tree_`."""

    node_count: int
    children_left: NDArray[np.intp]
    children_right: NDArray[np.intp]
    feature: NDArray[np.intp]
    threshold: Floats
    missing_go_to_left: NDArray[np.uint8]
    value: Floats  # by node, output and class


class _Member(Protocol):
    tree_: _Nodes


class _Perceptron(Protocol):
    activation: str
    n_outputs_: int
    coefs_: list[Floats]
    intercepts_: list[Floats]


class _Predictor(Protocol):
    """One tree of a `HistGradientBoostingClassifier`."""

    nodes: NDArray[np.void]
    raw_left_cat_bitsets: NDArray[np.uint32]


def read(model: object) -> SourceScorer:
    from sklearn import ensemble, neural_network, tree

    if isinstance(model, neural_network.MLPClassifier):
        return SourceScorer(_perceptron(model), model.n_features_in_)
    if isinstance(model, ensemble.HistGradientBoostingClassifier):
        predictors = [predictor for (predictor,) in model._predictors]
        check_size(len(predictors), sum(len(predictor.nodes) // 2 for predictor in predictors))
        forest = SourceForest(tuple(map(_binned, predictors)), model._baseline_prediction.item())
        # That step codes the categories, and moves them to the front.
        steps = () if model._preprocessor is None else (model._preprocessor,)
        return SourceScorer(forest, model.n_features_in_, steps)
    if isinstance(model, tree.DecisionTreeClassifier):
        forest = _average([model])
    elif isinstance(model, ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier):
        forest = _average(model.estimators_)
    elif isinstance(model, ensemble.BaggingClassifier) and hasattr(model.estimator_, "max_depth"):
        forest = _average(_plain_trees(model.estimators_), model.estimators_features_)
    elif isinstance(model, ensemble.AdaBoostClassifier):
        forest = _votes(_plain_trees(model.estimators_), model.estimator_weights_)
    elif isinstance(model, ensemble.GradientBoostingClassifier):
        # The exponential loss fits half the log-odds.
        rate = model.learning_rate * (2 if model.loss == "exponential" else 1)
        forest = _boosted(list(model.estimators_[:, 0]), rate, model.init_)
    else:
        line = _line(model)
        return SourceScorer(line, len(line.weights))
    return SourceScorer(forest, model.n_features_in_, float32=True)


def _perceptron(model: _Perceptron) -> SourceNetwork | Line:
    if model.n_outputs_ != 1:
        raise InputError(
            f"The MLPClassifier gives {model.n_outputs_} labels to a row, and a decision is one. "
            "Fit it to a single column of labels."
        )
    parameters = zip(model.coefs_, model.intercepts_, strict=True)
    layers = tuple(
        Dense(weights.astype(float), biases.astype(float)) for weights, biases in parameters
    )
    if len(layers) > 1 and model.activation != "relu":
        raise InputError(
            f"The MLPClassifier's activation is {model.activation!r}, and only 'relu' can be "
            "certified. Fit it with activation='relu', or audit its decisions instead."
        )
    return SourceNetwork.of(layers)


def _plain_trees(members: list[_Member]) -> list[_Member]:
    if not all(hasattr(member, "tree_") for member in members):
        raise InputError(
            f"An ensemble of {type(members[0]).__name__}s cannot be imported. Make each member a "
            "DecisionTreeClassifier, or audit the model's decisions instead."
        )
    return members


def _average(members: Sequence[_Member], features: Sequence[NDArray[np.intp]] = ()) -> SourceForest:
    def proportion(nodes: _Nodes) -> Floats:
        classes = nodes.value[:, 0]
        return np.asarray(classes[:, 1] / classes.sum(axis=1) / len(members))

    _check_members(members)
    trees = (
        _tree(member.tree_, proportion(member.tree_), features[at] if features else None)
        for at, member in enumerate(members)
    )
    return SourceForest(tuple(trees), logit=False)


def _votes(members: Sequence[_Member], weights: Floats) -> SourceForest:
    _check_members(members)
    trees = []
    for member, weight in zip(members, 2 * weights / weights.sum(), strict=False):
        votes_second = member.tree_.value[:, 0].argmax(axis=1) == 1
        trees.append(_tree(member.tree_, np.where(votes_second, weight, -weight)))
    return SourceForest(tuple(trees))


def _boosted(members: Sequence[_Member], rate: float, start: object) -> SourceForest:
    if start == "zero":
        base = 0.0
    elif getattr(start, "strategy", None) == "prior" and hasattr(start, "class_prior_"):
        base = logit(start.class_prior_[1])
    else:
        raise InputError(
            f"The booster starts from a {type(start).__name__}, which is not a tree. Fit it "
            "without init."
        )
    _check_members(members)
    trees = (_tree(member.tree_, rate * member.tree_.value[:, 0, 0]) for member in members)
    return SourceForest(tuple(trees), base)


def _check_members(members: Sequence[_Member]) -> None:
    check_size(len(members), sum(member.tree_.node_count // 2 for member in members))


def _tree(nodes: _Nodes, leaves: Floats, features: NDArray[np.intp] | None = None) -> Tree:
    left, right = nodes.children_left.tolist(), nodes.children_right.tolist()
    feature, threshold, missing_left = nodes.feature, nodes.threshold, nodes.missing_go_to_left

    def read_node(node: int) -> tuple[Rule, int, int] | float:
        if left[node] < 0:
            return float(leaves[node])
        place = int(feature[node] if features is None else features[feature[node]])
        rule = AtMost(place, float(threshold[node]), bool(missing_left[node]))
        return rule, left[node], right[node]

    return grow(0, read_node)


def _binned(predictor: _Predictor) -> Tree:
    def read_node(number: int) -> tuple[Rule, int, int] | float:
        node = predictor.nodes[number]
        if node["is_leaf"]:
            return float(node["value"])
        feature, missing_left = int(node["feature_idx"]), bool(node["missing_go_to_left"])
        if node["is_categorical"]:
            codes = bits_set(predictor.raw_left_cat_bitsets[node["bitset_idx"]].tolist())
            rule: Rule = OneOf(feature, codes, missing_left)
        else:
            rule = AtMost(feature, float(node["num_threshold"]), missing_left)
        return rule, int(node["left"]), int(node["right"])

    return grow(0, read_node)


def _line(model: object) -> Line:
    if hasattr(model, "coef_") and hasattr(model, "intercept_"):
        stored = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
        return Line(np.asarray(stored, np.float64).ravel(), float(np.ravel(model.intercept_)[0]))
    if hasattr(model, "decision_function") and hasattr(model, "n_features_in_"):
        line = _measured_line(model.decision_function, model.n_features_in_)
        if line is not None:
            return line
    raise InputError(
        f"A {type(model).__name__} cannot be imported: its score is not additive, and it is not "
        "made of trees. Import a linear model, a scorecard, a tree ensemble or an MLPClassifier, "
        "or audit this model's decisions instead."
    )


def _measured_line(score: Callable[[Floats], Floats], width: int) -> Line | None:
    """The weights of a model that does not show them, if it is linear."""
    trials = np.random.default_rng(0).normal(size=(32, width))
    try:
        base = float(score(np.zeros((1, width)))[0])
        line = Line(score(np.eye(width)) - base, base)
        return line if np.allclose(line.scores(trials), score(trials), atol=1e-4) else None
    except (ValueError, TypeError, KeyError):  # it holds pipelines of its own, which want a frame
        return None
