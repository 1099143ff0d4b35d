"""The families that training can fit. Each is linear in terms that the labels alone choose."""

from collections.abc import Sequence

from blindfair_services.training.search.features import Feature
from blindfair_services.training.search.learners.base import Learner
from blindfair_services.training.search.learners.linear import LinearLearner
from blindfair_services.training.search.learners.scorecard import ScorecardLearner
from blindfair_services.training.search.learners.trees import TreeLearner
from blindfair_services.training.search.task import Task

__all__ = ["Learner", "learner_for"]


def learner_for(task: Task, features: Sequence[Feature]) -> Learner:
    if task.linear:
        return LinearLearner(task, features, *task.linear)
    if task.goal.family == "trees" and features:
        return TreeLearner(task, features)
    return ScorecardLearner(task, features)
