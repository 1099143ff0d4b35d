"""What is known of each model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.frontier import SAFE_CHANCE, SAFE_CHANCE_UNCONSTRAINED, ModelInUse
from blindfair.rules import Counts, DisclosureRule, Rows
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.forecast import Forecast
from blindfair_services.training.search.performance import performance, standard_error
from blindfair_services.training.search.rates import RateEstimates
from blindfair_services.training.search.task import Task

_TAIL = 0.025  # the chance that a fresh cohort's p% falls below the range, or above it
# A model looks better on its own training rows. In simulations it gained about 0.3 times the square
# root of (its coefficients × the decisions in which it differs from a constant). We require one and
# a half times that.
_OPTIMISM = 0.45


@dataclass(frozen=True, repr=False)
class Review:
    task: Task
    grouping: NDArray[np.int64]
    decisions: NDArray[np.bool_]  # (people, models): the candidates, and then the incumbents
    found: Mapping[Rows, RateEstimates]
    forecast: Forecast
    freedom: float  # how many coefficients were in effect fitted

    @property
    def candidates(self) -> int:
        return int(self.decisions.shape[1]) - len(self.task.incumbents)

    @cached_property
    def accuracy(self) -> Floats:
        """Each model's accuracy on all labels.

        Held-out ones alone would rank the candidates by luck.
        """
        return np.asarray((self.decisions == self.task.labels[:, None]).mean(axis=0))

    @cached_property
    def headroom(self) -> Floats:
        """For each model, how many points its estimated ratio is above the rule that is hardest."""
        rules, ratios = self.task.goal.ratio_rules, self.forecast.ratios
        leads = [np.median(ratios[r.rows], axis=1) - r.percent for r in rules if r.percent]
        return np.asarray(np.min(leads, axis=0))

    @cached_property
    def likely_enough(self) -> NDArray[np.bool_]:
        needed = np.full(len(self.forecast.chance), SAFE_CHANCE)
        needed[0] = SAFE_CHANCE_UNCONSTRAINED
        return self.forecast.chance >= needed

    @cached_property
    def has_margin(self) -> NDArray[np.bool_]:
        return self.likely_enough & self.forecast.has_margin & self.can_judge

    @property
    def can_judge(self) -> bool:
        return any(self.forecast.judged[rule.rows].any() for rule in self.task.goal.ratio_rules)

    @property
    def enough_disclosed(self) -> bool:
        sizes, policy = self.found["all"].sizes, self.task.goal.policy
        return all(
            rule.meets(Counts([inside], [0], undisclosed=self.task.people - inside), 0)
            for rule in policy.rules
            if isinstance(rule, DisclosureRule)
            for inside in np.bincount(self.grouping, sizes).tolist()
        )

    def met(self, place: int) -> bool:
        """Whether to expect a certificate, which needs more than the groups that were judged."""
        unknown = self.forecast.blind_spots.any() or self.task.goal.policy.covariance is not None
        return bool(self.has_margin[place] and self.enough_disclosed and not unknown)

    def beats_constant(self, place: int) -> bool:
        """Whether it is more accurate than one decision for everyone, or need not be."""
        task = self.task
        if task.goal.approval_rate is not None:
            return True
        right = self.decisions[:, place] == task.labels
        gains = right.astype(float) - (task.labels == (task.labels.mean() >= 0.5))
        held_out = gains[task.held_out]
        refuted = held_out.sum() < -2 * np.sqrt(held_out @ held_out)
        return bool(gains.sum() > _OPTIMISM * np.sqrt(self.freedom * gains @ gains) and not refuted)

    def disparity(self, place: int) -> dict[str, Any]:
        """The fields of a frontier's `Figures` that describe the cohort."""
        ratios = {rows: own[place] for rows, own in self.forecast.ratios.items()}
        medians = {rows: float(np.median(own)) for rows, own in ratios.items()}
        return {
            "acceptance": self.decisions[:, place].mean(),
            "ratio": medians["all"],
            "ratio_low": np.quantile(ratios["all"], _TAIL),
            "ratio_high": np.quantile(ratios["all"], 1 - _TAIL),
            "true_positive_ratio": medians.get("favourable"),
            "false_positive_ratio": medians.get("unfavourable"),
            "pass_chance": self.forecast.chance[place],
        }

    def in_use(self, index: int) -> ModelInUse:
        """A model in use's figures.

        None rests on training labels, which it may have been fitted to.
        """
        task, place = self.task, self.candidates + index
        figures, may_know_labels = self.disparity(place), True
        if validation := task.validation:
            incumbent = validation.incumbents[index]
            figures |= performance(incumbent.decisions, incumbent.scores, validation.labels)
            error = standard_error(self.decisions[:, place] == task.labels)
            lead = self.accuracy[place] - figures["accuracy"]
            may_know_labels = lead > 2 * math.hypot(error, figures["accuracy_error"])
        # A model that has learnt the labels by heart has the same error rates in every group.
        if may_know_labels and task.goal.measured_rows != ["all"]:
            figures |= dict.fromkeys(("true_positive_ratio", "false_positive_ratio", "pass_chance"))
        return ModelInUse(name=task.incumbents[index].name, **figures)
