"""What a modeler should know about the chosen model, each with its cure."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.frontier import Candidate
from blindfair.documents.terms import Grouping
from blindfair_services.training.search.review import Review

_NEARLY_ALL = 0.95
_NOISY = (
    0.05  # privacy noise in a group's rate, as a proportion of that rate, that is worth a warning
)
_OFF_RATE = 0.01
_NAMED = 5
MORE = "Collect more people, or give the training a larger part of the privacy budget."


def warnings(
    review: Review, groupings: Sequence[Grouping], place: int, chosen: Candidate
) -> Iterator[str]:
    if not review.can_judge:
        yield (
            "The cohort is too small for the privacy budget: noise hides all but at most one "
            f"group, so the model is unconstrained and may well fail the rule. {MORE}"
        )
    else:
        if not review.has_margin[place]:
            yield _shortfall(review, place)
        yield from _about_groups(review, groupings, place, chosen)
    yield from _about_acceptance(review, chosen)
    policy = review.task.goal.policy
    if not review.enough_disclosed:
        yield (
            f"Fewer than the policy's {policy.min_disclosed:g}% seem to have disclosed their "
            "answers. No model passes unless more do in the cohort that is certified."
        )
    if policy.covariance is not None:
        yield (
            "The policy also bounds the covariance, which this method does not aim at. If "
            "certification fails, train with a sealed method and that bound."
        )


def _shortfall(review: Review, place: int) -> str:
    goal, ratios = review.task.goal, review.forecast.ratios
    rule = min(goal.ratio_rules, key=lambda r: np.median(ratios[r.rows][place]) - r.percent)
    low, middle, high = np.quantile(ratios[rule.rows][place], [0.025, 0.5, 0.975])
    verdict = "falls short of" if high < rule.percent else "has no safe margin over"
    higher = "a higher" if goal.approval_rate else "an"
    return (
        f"The chosen model {verdict} the {rule.name}. Its estimated ratio is {middle:.0f}% "
        f"({low:.0f}% to {high:.0f}% on as many new people). Collect more people from the smallest "
        f"groups, ask for a lower rule, or set {higher} approval rate: accepting more people "
        "steadies the ratio, at a cost in accuracy."
    )


def _about_groups(
    review: Review, groupings: Sequence[Grouping], place: int, chosen: Candidate
) -> Iterator[str]:
    found, judged, policy = (
        review.found["all"],
        review.forecast.judged["all"],
        review.task.goal.policy,
    )
    groups = [f"{one.name} '{' × '.join(group)}'" for one in groupings for group in one.groups]

    def names(marked: NDArray[np.bool_]) -> str:
        """The largest of the marked groups, and how many more there are."""
        places = sorted(np.flatnonzero(marked), key=lambda place: -found.sizes[place])
        more = f" and {len(places) - _NAMED} more" if len(places) > _NAMED else ""
        return ", ".join(groups[place] for place in places[:_NAMED]) + more

    noisy = judged & (np.sqrt(found.noise[:, place]) > _NOISY * chosen.acceptance)
    if noisy.any() and chosen.acceptance:
        yield (
            "The cohort is too small for the privacy budget to measure the acceptance rate of "
            f"{names(noisy)} closely. {MORE}"
        )
    unseen = ~judged & (found.sizes + 2 * found.size_error >= policy.min_group)
    if (left_out := unseen | review.forecast.blind_spots).any():
        yield (
            f"The estimated ratio leaves out {names(left_out)}, which noise hides or which has no "
            "group to be compared with. Certification compares every group of at least "
            f"{policy.min_group:,} people and needs two in each grouping, so it may not pass. "
            "Collect more people, or agree on a cohort with broader categories or a larger "
            "minimum group."
        )


def _about_acceptance(review: Review, chosen: Candidate) -> Iterator[str]:
    people, goal = review.task.people, review.task.goal
    least, asked = goal.policy.min_accepted, goal.approval_rate
    if chosen.acceptance * people < least + 3 * least**0.5:
        yield (
            f"The model rejects nearly everyone: it accepts {chosen.acceptance * people:.0f} of "
            f"{people:,} people, and certification is inconclusive below {least:,}. Check which "
            "label is favourable, add better features, or set an approval rate."
        )
    elif asked is None and not 1 - _NEARLY_ALL < chosen.acceptance < _NEARLY_ALL:
        verb = "accepting" if chosen.acceptance > 0.5 else "rejecting"
        yield (
            f"The model is close to {verb} everyone: it accepts {chosen.acceptance:.1%}, so its "
            "accuracy says little. Check which label is favourable, add features that predict "
            "it, or set an approval rate."
        )
    if asked is not None and abs(chosen.acceptance - asked) > _OFF_RATE:
        directions = ", or check the directions of the monotone ones" if goal.monotone else ""
        yield (
            f"The model accepts {chosen.acceptance:.1%}, not {asked:.1%}, because too many people "
            f"have the same score. Add features that tell them apart{directions}."
        )
