"""Which candidate to return, why each other one is passed over, and which of them to list."""

from collections.abc import Callable

import numpy as np

from blindfair.documents.frontier import Reason
from blindfair_services.training.search.review import Review

# How the chance to pass is traded for accuracy where no candidate has a margin: a model's whole
# lead over a constant decision is worth this much chance.
_PRICE, _LEAST_LEAD = 0.6, 0.005
_HOPELESS = 0.05
_SPACING_FAR, _SPACING_NEAR = 12, 2  # points of p% between the candidates that are listed
_FEWEST_LISTED = 4
_SMALL_COST = 0.01  # in accuracy


def choose(review: Review) -> tuple[int, dict[int, Reason]]:
    """The chosen candidate's place, and the reason for passing over each of the others."""
    accuracy, chance, headroom = review.accuracy, review.forecast.chance, review.headroom
    left = list(range(review.candidates))
    reasons: dict[int, Reason] = {}

    def keep(stays: Callable[[int], object], otherwise: Reason) -> None:
        reasons.update({place: otherwise for place in left if not stays(place)})
        left[:] = [place for place in left if place not in reasons]

    if not review.can_judge:
        keep(lambda place: place == 0, "not-measured")
        return 0, reasons

    keep(lambda place: place == 0 or review.beats_constant(place), "no-better-than-constant")
    if review.has_margin[left].any():
        keep(lambda place: review.likely_enough[place], "low-chance")
        keep(lambda place: review.has_margin[place], "thin-margin")
        if 0 in left:
            keep(lambda place: place == 0 or headroom[place] > headroom[0], "no-fairer")
    elif chance[left].max() < _HOPELESS:
        nearest = headroom[left].max()
        keep(lambda place: headroom[place] >= nearest - 1, "further-from-rule")
    else:
        chosen = _best_bet(review, left)
        keep(lambda place: place == chosen or chance[place] > chance[chosen], "less-likely")
        keep(lambda place: place == chosen, "little-gain")
        return chosen, reasons

    chosen = max(left, key=lambda place: (accuracy[place], headroom[place]))
    keep(lambda place: place == chosen, "less-accurate")
    for place, reason in reasons.items():  # the unconstrained model was held to a lower chance
        as_likely = chance[place] >= chance[chosen]
        if reason == "low-chance" and as_likely and accuracy[place] <= accuracy[chosen]:
            reasons[place] = "less-accurate"
    return chosen, reasons


def _best_bet(review: Review, allowed: list[int]) -> int:
    """Choose among candidates with no margin, weighing the chance to pass against accuracy."""
    accuracy, chance, task = review.accuracy, review.forecast.chance, review.task
    best = chance[allowed].max()
    if chance[0] >= 0.9 * best:  # too little is to be gained to pay anything for it
        likely = [p for p in allowed if chance[p] >= chance[0] and accuracy[p] >= accuracy[0]]
    else:
        likely = [place for place in allowed if chance[place] >= best / 2]
    constant = 0.5 + abs(task.labels.mean() - 0.5)
    lead = max(accuracy[0] - constant, _LEAST_LEAD)
    if task.goal.approval_rate is not None:  # a constant decision is then no alternative
        lead = 1 / 2
    return max(likely, key=lambda place: chance[place] + _PRICE * accuracy[place] / lead)


def worth_listing(review: Review, chosen: int) -> list[int]:
    """The unconstrained candidate, and then the chosen one and its alternatives, fairest last.

    They are a spread of those that no other beats both ways, with every one that a reader might
    miss: the fairest, the fairest at a small cost, the likeliest to pass, and the most accurate
    that has a margin.
    """
    headroom, chance = review.headroom, review.forecast.chance
    by_accuracy = sorted(range(review.candidates), key=lambda place: -review.accuracy[place])
    listed, fairest = {0, chosen}, headroom[0]

    def add(place: int) -> None:
        own = review.decisions[:, place]
        if not any(np.array_equal(own, review.decisions[:, other]) for other in listed):
            listed.add(place)

    for place in by_accuracy:
        spacing = _SPACING_FAR if headroom[place] < -_SPACING_FAR else _SPACING_NEAR
        if headroom[place] >= fairest + spacing or place == chosen:
            add(place)
            fairest = max(fairest, headroom[place])
    cheap = review.accuracy >= review.accuracy[chosen] - _SMALL_COST
    for merit in (headroom, np.where(cheap, headroom, -np.inf), chance, review.has_margin):
        add(by_accuracy[int(merit[by_accuracy].argmax())])
    for place in by_accuracy[:: max(len(by_accuracy) // (2 * _FEWEST_LISTED), 1)]:
        if len(listed) < _FEWEST_LISTED:
            add(place)
    return [0, *sorted(listed - {0}, key=lambda place: headroom[place])]
