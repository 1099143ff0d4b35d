"""Which groups can be judged through the noise, and which candidate to return."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.frontier import Candidate
from blindfair.documents.terms import Grouping, Policy
from blindfair_services.protocols.targeted import rates
from blindfair_services.protocols.targeted.releases import (
    Floats,
    clear_of_noise,
    grouping_of,
    largest_two,
)

_TAIL = 0.025  # the chance that a fresh cohort's p% falls below the range, or above it
_PRICE = 10  # a point of accuracy is worth this many points of the chance to pass


class Review:
    def __init__(
        self, groupings: Sequence[Grouping], policy: Policy, found: rates.Rates, people: int
    ) -> None:
        self.groupings, self.policy, self.found, self.people = groupings, policy, found, people
        grouping = grouping_of(groupings)
        self.judged = clear_of_noise(found.sizes, found.size_error, grouping, policy.min_group, 2)
        # Certification needs a pair in every grouping, and compares every group that is large
        # enough. Nothing can be promised about one of these that noise hides.
        needed = largest_two(found.sizes, grouping)
        self.blind_spots = ~self.judged & (needed | (found.sizes >= policy.min_group))
        counted = self.judged if self.judged.any() else needed
        self.forecasts = [
            found.on_fresh_people(np.flatnonzero(counted & (grouping == place)))
            for place in np.unique(grouping[counted])
        ]
        self.ratios = rates.fresh_ratios(self.forecasts)

    def candidates(self, right: NDArray[np.bool_], acceptance: Floats) -> list[Candidate]:
        """`right` says, for each held-out row and each candidate, whether it was decided well."""
        # Two more right and two more wrong keep the error above zero (Agresti and Coull).
        centre = (right.sum(axis=0) + 2) / (len(right) + 4)
        errors = np.sqrt(centre * (1 - centre) / (len(right) + 4))
        accuracy = right.mean(axis=0)
        low, middle, high = np.quantile(self.ratios, [_TAIL, 0.5, 1 - _TAIL], axis=1)
        return [
            Candidate(
                accuracy=accuracy[place],
                accuracy_error=errors[place],
                acceptance=acceptance[place],
                ratio=middle[place],
                ratio_low=low[place],
                ratio_high=high[place],
            )
            for place in range(len(acceptance))
        ]

    def accepts_enough(self, candidate: Candidate) -> bool:
        """Whether a fresh cohort would have the acceptances that a verdict needs."""
        least = self.policy.min_accepted
        return bool(candidate.acceptance * self.people >= least + 3 * least**0.5)

    def passes(self, candidate: Candidate) -> bool:
        return self.accepts_enough(candidate) and candidate.ratio_low >= self.policy.rule

    def met(self, chosen: Candidate) -> bool:
        """Whether to expect a certificate, which needs more than the groups that were judged."""
        return self.passes(chosen) and not self.blind_spots.any() and self.policy.covariance is None

    def choose(self, candidates: Sequence[Candidate], on_path: int) -> tuple[int, list[int]]:
        """The candidate to return, and those worth showing. Lenient ones follow the path's."""
        if not self.judged.any():
            return 0, [0]
        promise = rates.promise(self.forecasts, self.policy.rule)
        conclusive = np.array([self.accepts_enough(candidate) for candidate in candidates])
        if conclusive[:on_path].any():
            promise[~conclusive] = -np.inf
        path, lenient = list(range(on_path)), list(range(on_path, len(candidates)))

        # Past its fairest point the path overcorrects, and loses accuracy for nothing.
        if passing := [place for place in path if self.passes(candidates[place])]:
            shown = path[: max(passing, key=lambda place: candidates[place].ratio_low) + 1]
        else:
            path = path[: int(np.argmax(promise[:on_path])) + 1]
            shown = path + lenient
        if passing := [place for place in shown if self.passes(candidates[place])]:
            chosen = max(passing, key=lambda place: candidates[place].accuracy)
        else:
            nearly_best = 1.05 * promise[path].max() - 0.1
            best = next(place for place in path if promise[place] >= nearly_best)
            # No margin is to be had. Leniency must better poor odds, and at a fair price.
            chance = (self.ratios >= self.policy.rule).mean(axis=1) * conclusive
            better = [place for place in lenient if chance[best] < min(chance[place], 0.5)]
            chosen = max(
                [best, *better],
                key=lambda place: chance[place] + _PRICE * candidates[place].accuracy,
            )
        return chosen, [
            place for place in shown if place in (0, chosen) or _informs(place, shown, candidates)
        ]


def _informs(place: int, shown: Sequence[int], candidates: Sequence[Candidate]) -> bool:
    """False for a repeat of an earlier candidate, and for one that a fairer one clearly beats."""
    own = candidates[place]
    return not any(
        (other < place and rival.accuracy == own.accuracy and abs(rival.ratio - own.ratio) < 1)
        or (rival.ratio >= own.ratio and rival.accuracy > own.accuracy + 2 * own.accuracy_error)
        for other, rival in ((other, candidates[other]) for other in shown)
    )
