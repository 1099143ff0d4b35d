"""What is known of each model, and which candidate to return."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.frontier import Candidate
from blindfair.rules import Counts, DisclosureRule, Rows
from blindfair_services.protocols.instruments import Floats
from blindfair_services.protocols.targeted.forecast import Forecast
from blindfair_services.protocols.targeted.rates import Rates
from blindfair_services.protocols.targeted.task import Task

# A model meets the rule if it has a margin and this chance to pass. Less is asked of the
# unconstrained one: it was not picked from many, and any other costs accuracy.
_SURE, _SURE_UNCONSTRAINED = 0.96, 0.9
_TAIL = 0.025  # the chance that a fresh cohort's p% falls below the range, or above it
# Where none is sure, giving up all of the lead in accuracy over a constant decision is worth this
# much of the chance to pass.
_PRICE, _LEAST_LEAD = 0.6, 0.005
_HOPELESS = 0.05
_SPACING_FAR, _SPACING_NEAR = 12, 2  # points of p% between the candidates that are shown
# A fit gains by luck on its own rows: in simulations, about 0.3 times the root of its coefficients
# times the decisions in which it differs from a constant. Half as much again is asked of it.
_OPTIMISM = 0.45


@dataclass(frozen=True, repr=False)
class Review:
    task: Task
    grouping: NDArray[np.int64]
    decisions: NDArray[np.bool_]  # (people, models): the candidates, and then the rivals
    found: Mapping[Rows, Rates]
    outlook: Forecast
    freedom: float  # how many coefficients were in effect fitted

    @property
    def sure(self) -> NDArray[np.bool_]:
        needed = np.full(len(self.outlook.chance), _SURE)
        needed[0] = _SURE_UNCONSTRAINED
        return (self.outlook.chance >= needed) & self.outlook.has_margin

    @property
    def can_judge(self) -> bool:
        return any(self.outlook.judged[rule.rows].any() for rule in self.task.goal.ratio_rules)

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
        unknown = self.outlook.blind_spots.any() or self.task.goal.policy.covariance is not None
        return bool(self.sure[place] and self.enough_disclosed and not unknown)

    def choose(self) -> int:
        """Candidates are ranked on everyone's labels: held-out ones alone would rank by luck."""
        count = self.decisions.shape[1] - len(self.task.rivals)
        if self.sure[0] or not self.can_judge:
            return 0
        right = self.decisions[:, :count] == self.task.labels[:, None]
        accuracy, chance = right.mean(axis=0), self.outlook.chance
        allowed = [
            place for place in range(count) if not place or self._beats_constant(right[:, place])
        ]
        if sure := [place for place in allowed if self.sure[place]]:
            return max(sure, key=lambda place: accuracy[place])
        best = chance[allowed].max()
        if best < _HOPELESS:
            nearness = self._nearness()
            near = [place for place in allowed if nearness[place] >= nearness[allowed].max() - 1]
            return max(near, key=lambda place: accuracy[place])
        if chance[0] >= 0.9 * best:
            return 0
        likely = [place for place in allowed if chance[place] >= best / 2]
        constant = 0.5 + abs(self.task.labels.mean() - 0.5)
        lead = max(accuracy[0] - constant, _LEAST_LEAD)
        if self.task.goal.approval_rate is not None:  # a constant decision is then no alternative
            lead = 1 / 2
        return max(likely, key=lambda place: chance[place] + _PRICE * accuracy[place] / lead)

    def worth_showing(self, chosen: int) -> list[int]:
        """The unconstrained and the chosen candidate, and those that no other beats both ways."""
        if not chosen and (self.sure[0] or not self.can_judge):
            return [0]
        count, nearness = self.decisions.shape[1] - len(self.task.rivals), self._nearness()
        accuracy = (self.decisions == self.task.labels[:, None]).mean(axis=0)
        shown, fairest = {chosen}, nearness[0]
        for place in sorted(range(1, count), key=lambda place: -accuracy[place]):
            spacing = _SPACING_FAR if nearness[place] < -_SPACING_FAR else _SPACING_NEAR
            if nearness[place] >= fairest + spacing or place == chosen:
                shown.add(place)
                fairest = max(fairest, nearness[place])
        return [0, *sorted(shown - {0}, key=lambda place: nearness[place])]

    def figures(self, place: int, scores: Floats | None) -> dict[str, Any]:
        """The fields of a `Candidate`, for the model with these scores."""
        held_out = self.task.held_out
        labels, accepted = self.task.labels[held_out], self.decisions[held_out, place]
        # Two more right and two more wrong keep the error above zero (Agresti and Coull).
        centre = (np.count_nonzero(accepted == labels) + 2) / (len(labels) + 4)
        ratios = {rows: own[place] for rows, own in self.outlook.ratios.items()}
        medians = {rows: float(np.median(own)) for rows, own in ratios.items()}
        return {
            "accuracy": np.mean(accepted == labels),
            "accuracy_error": np.sqrt(centre * (1 - centre) / (len(labels) + 4)),
            "acceptance": self.decisions[:, place].mean(),
            "ratio": medians["all"],
            "ratio_low": np.quantile(ratios["all"], _TAIL),
            "ratio_high": np.quantile(ratios["all"], 1 - _TAIL),
            "auc": None if scores is None else auc(scores[held_out], labels),
            "bad_rate": np.mean(~labels[accepted]) if accepted.any() else None,
            "true_positive_ratio": medians.get("favourable"),
            "false_positive_ratio": medians.get("unfavourable"),
            "pass_chance": self.outlook.chance[place],
        }

    def candidate(self, place: int, scores: Floats) -> Candidate:
        return Candidate(**self.figures(place, scores))

    def _beats_constant(self, right: NDArray[np.bool_]) -> bool:
        """Whether it is more accurate than one decision for everyone, or need not be."""
        task = self.task
        if task.goal.approval_rate is not None:
            return True
        gains = right.astype(float) - (task.labels == (task.labels.mean() >= 0.5))
        held_out = gains[task.held_out]
        refuted = held_out.sum() < -2 * np.sqrt(held_out @ held_out)
        return bool(gains.sum() > _OPTIMISM * np.sqrt(self.freedom * gains @ gains) and not refuted)

    def _nearness(self) -> Floats:
        """For each model, how many points its estimated ratio is above the rule that is hardest."""
        rules, ratios = self.task.goal.ratio_rules, self.outlook.ratios
        leads = [np.median(ratios[rule.rows], axis=1) - rule.percent for rule in rules]
        return np.asarray(np.min(leads, axis=0))


def auc(scores: Floats, labels: NDArray[np.bool_]) -> float | None:
    """The chance that a favourable label outscores an unfavourable one. A tie counts half."""
    good, bad = scores[labels], np.sort(scores[~labels])
    if not len(good) or not len(bad):
        return None
    beaten = np.searchsorted(bad, good, "left") + np.searchsorted(bad, good, "right")
    return float(beaten.mean() / (2 * len(bad)))
