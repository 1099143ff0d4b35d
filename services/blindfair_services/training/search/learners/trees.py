"""A tree ensemble: a scorecard, written as stumps, and boosted trees for what it cannot express.

The search weighs the boosted trees as one term. Their tests depend on labels alone, and every
candidate has the same shapes, so only the leaves depend on the noisy sums.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from blindfair import logistic
from blindfair.encoding import BinColumn, CategoryColumn
from blindfair.families.trees.plain import Among, Cut, Node, build_ensemble
from blindfair.importers.forest import AtMost, Split, Tree
from blindfair.model import Model
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.features import Feature
from blindfair_services.training.search.learners.base import Basis
from blindfair_services.training.search.learners.boosting import Booster
from blindfair_services.training.search.learners.scorecard import ScorecardLearner
from blindfair_services.training.search.task import Task


class TreeLearner:
    def __init__(self, task: Task, features: Sequence[Feature]) -> None:
        self._task, self._features = task, features
        self._additive = ScorecardLearner(task, features)
        card = self._additive.basis
        grown = Booster(task, features).grow(logistic.logits_of(card.design, card.start))
        self._forest, self._boost, unseen = grown
        # Each person's term comes from trees grown without them, or the search would overfit.
        design = np.column_stack([card.design, unseen.astype(np.float32)])
        ridge = np.r_[card.ridge, 1 / len(design)]
        start = logistic.fit(design, task.labels[task.fitted], ridge, np.r_[card.start, 0])
        directions = np.r_[card.directions, 1 if task.goal.monotone else 0]
        start[start * directions < 0] = 0
        self.basis = Basis(design, directions, ridge, start, card.freedom + len(self._forest.trees))

    def scores(self, theta: Floats) -> Floats:
        """Everyone's score. Leaves have 16 bits, so their rounding is ignored."""
        card = self._additive.total(theta[0], self._additive.points(theta))
        return card + float(theta[-1]) * self._boost

    def model(self, theta: Floats, cutoff: float) -> Model:
        trees = [self._node(tree, theta[-1]) for tree in self._forest.trees]
        base = theta[0] + theta[-1] * self._forest.base + cutoff
        for part, points in zip(self._additive.card, self._additive.points(theta), strict=True):
            if isinstance(part.column, BinColumn):
                base += points[0]
                trees += _steps(part.column, points)
            else:
                usual = points[_fallback(part.column)]
                base += usual
                named = enumerate(_categories(part.column))
                trees += [
                    Among(part.column.name, [text], float(points[code] - usual), 0.0)
                    for code, text in named
                    if code != _fallback(part.column)
                ]
        columns = [feature.column for feature in self._features]
        missing = {one.name: one.missing for one in columns if isinstance(one, BinColumn)}
        ensemble = build_ensemble(
            trees,
            self._task.sample,
            base=base,
            cutoff=cutoff,
            ties_favourable=True,
            missing=missing,
        )
        return Model.of(ensemble)

    def _node(self, tree: Tree, weight: float) -> Node:
        if not isinstance(tree, Split):
            return float(weight * tree)
        rule, column = tree.rule, self._features[tree.rule.feature].column
        left, right = self._node(tree.left, weight), self._node(tree.right, weight)
        if isinstance(rule, AtMost) and isinstance(column, BinColumn):
            edges = [-math.inf, *column.cuts, math.inf]
            place = int(np.clip(np.floor(rule.threshold) + 1, 0, len(edges) - 1))
            return Cut(column.name, edges[place], left, right, rule.missing_left)
        if isinstance(rule, AtMost) or isinstance(column, BinColumn):
            raise TypeError("the booster split a number as a category, or the reverse")
        # Values that no test lists go right, so list the side that they are not on.
        unlisted_go_left = _fallback(column) in rule.codes
        named = enumerate(_categories(column))
        listed = [text for code, text in named if (code in rule.codes) != unlisted_go_left]
        return Among(column.name, listed, *((right, left) if unlisted_go_left else (left, right)))


def _steps(column: BinColumn, points: Floats) -> Iterator[Node]:
    """Stumps that add up to each bin's points, less the first bin's."""
    for place, cut in enumerate(column.cuts):
        blank_left = column.blank is None or column.blank <= place
        yield Cut(column.name, cut, 0.0, float(points[place + 1] - points[place]), blank_left)
    if column.blank is None:
        yield Cut(column.name, math.inf, 0.0, float(points[-1] - points[0]), False)


def _categories(column: CategoryColumn) -> list[str]:
    return [column.reference, *column.categories]


def _fallback(column: CategoryColumn) -> int:
    """The code of a value that the column does not list."""
    return column.width if column.other else 0
