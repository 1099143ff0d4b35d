"""What a modeler should know about the chosen model, each with its cure."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from blindfair.documents.frontier import Candidate
from blindfair_services.protocols.targeted.review import Review

_NEARLY_ALL = 0.95
_NOISY = 0.05  # privacy noise in a group's rate, as a share of that rate, that is worth a warning
_NAMED = 5
_MORE = "Collect more people, or give the training a larger share of the privacy budget."


def warnings(review: Review, place: int, chosen: Candidate, constant: float) -> Iterator[str]:
    """`constant` is the held-out accuracy of giving everyone the commoner decision."""
    policy, found = review.policy, review.found
    if not review.judged.any():
        yield (
            "The cohort is too small for the privacy budget: noise hides all but at most one "
            f"group, so the model is unconstrained and may well fail the rule. {_MORE}"
        )
    elif chosen.ratio_low < policy.rule:
        yield _shortfall(chosen, policy.rule)

    noisy = review.judged & (
        np.sqrt(found.noise[:, place]) > _NOISY * max(chosen.acceptance, 1 / review.people)
    )
    if noisy.any() and review.accepts_enough(chosen):
        yield (
            "The cohort is too small for the privacy budget to measure the acceptance rate of "
            f"{_names(review, noisy)} closely. {_MORE}"
        )
    unseen = ~review.judged & (found.sizes + 2 * found.size_error >= policy.min_group)
    if review.judged.any() and (unseen | review.blind_spots).any():
        yield (
            f"The estimated p% leaves out {_names(review, unseen | review.blind_spots)}, which "
            "noise hides or which has no group to be compared with. Certification compares every "
            f"group of at least {policy.min_group:,} people and needs two in each grouping, so it "
            "may not pass. Collect more people, or agree on a cohort with broader categories or "
            "a larger minimum group."
        )

    if not review.accepts_enough(chosen):
        yield (
            f"The model rejects nearly everyone: it accepts {chosen.acceptance * review.people:.0f}"
            f" of {review.people:,} people, and certification is inconclusive below "
            f"{policy.min_accepted:,}. Check which label is favourable, or add better features."
        )
    elif not 1 - _NEARLY_ALL < chosen.acceptance < _NEARLY_ALL:
        verb = "accepting" if chosen.acceptance > 0.5 else "rejecting"
        yield (
            f"The model is close to {verb} everyone: it accepts {chosen.acceptance:.1%}, so its "
            "accuracy says little. Check which label is favourable, add features that predict "
            "it, or look at the frontier for what the rule costs."
        )
    if chosen.accuracy < constant - 0.005:
        yield (
            f"The model is less accurate ({chosen.accuracy:.1%}) than one decision for everyone "
            f"({constant:.1%}). It accepts {chosen.acceptance:.1%}, and the frontier shows what "
            "the rule costs. Collect more people from the smallest groups, add better features, "
            "or ask for a lower rule."
        )
    if policy.covariance is not None:
        yield (
            "The policy also bounds the covariance, which this method does not aim at. If "
            "certification fails, train with a sealed method and that bound."
        )


def _shortfall(chosen: Candidate, rule: float) -> str:
    estimate = (
        f"an estimated p% of {chosen.ratio:.0f} "
        f"({chosen.ratio_low:.0f} to {chosen.ratio_high:.0f} on as many fresh people)"
    )
    if chosen.ratio_high < rule:
        return (
            f"The {rule:g}% rule cannot be met here: the most promising candidate has {estimate}. "
            "Add features that depend less on the attributes, collect more people from the "
            "smallest groups, or ask for a lower rule."
        )
    return (
        f"The {rule:g}% rule cannot be met with a safe margin: the most promising candidate has "
        f"{estimate}, so certification may fail. Collect more people from the smallest groups, "
        "agree on a cohort with broader categories, or ask for a lower rule."
    )


def _names(review: Review, marked: NDArray[np.bool_]) -> str:
    """The largest of the marked groups, and how many more there are."""
    names = [
        f"{grouping.name} '{' × '.join(group)}'"
        for grouping in review.groupings
        for group in grouping.groups
    ]
    places = sorted(np.flatnonzero(marked), key=lambda place: -review.found.sizes[place])
    more = f" and {len(places) - _NAMED} more" if len(places) > _NAMED else ""
    return ", ".join(names[place] for place in places[:_NAMED]) + more
