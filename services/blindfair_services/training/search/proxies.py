"""Features that nearly give an attribute away, found from the first sum's noisy counts.

Fair training seeks out whatever tells the groups apart, so with such a feature it would decide by
the attribute. A feature is a proxy for one if it is tied to a group beyond doubt, and either
explains half of who is in the group or has common values that only the group's members have.
"Explains" is R², among the people who disclosed the attribute. Names and codings play no part.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from blindfair.documents.terms import Grouping
from blindfair_services.engine.circuits.membership import spans
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search.survey import Survey

_FALSE_ALARMS = 0.002  # the chance that noise alone ties any feature to any group
_MOST = 0.5  # of who is in a group, explained by all of a feature's values
_COMMON = (
    0.08  # and by values of its own: 14% of everyone for a group of two thirds, 4% for the rest
)
# A value's leak is its people from other groups, as a proportion of what chance would give.
_LEAK = 0.05
_LEAK_ALLOWED_FOR_NOISE = 0.1
_BLURRED = 0.15  # a leak with a larger deviation shows nothing


@dataclass(frozen=True, repr=False)
class _Contrast:
    """One category against the others of its attribute."""

    attribute: str
    disclosed: float
    proportion: float  # of those who disclosed
    excess: Floats  # its whitened sums, less what its proportion would give
    errors: Floats

    @property
    def spread(self) -> float:
        return self.proportion * (1 - self.proportion)


def find(survey: Survey, groupings: Sequence[Grouping]) -> dict[int, str]:
    """The place of each proxy feature among the features, and the attribute that it gives away."""
    features = survey.value_indicators.spans
    axes = [survey.directions(span) for span in features]
    tests = len(features) * sum(len(a.categories) for g in groupings for a in g.attributes)
    found: dict[int, str] = {}
    for contrast in _contrasts(survey, groupings):
        for place, (span, own) in enumerate(zip(features, axes, strict=True)):
            excess, errors = contrast.excess @ own, own.T @ contrast.errors @ own
            by_chance = errors + contrast.disclosed * contrast.spread * np.eye(len(excess))
            surprise = excess @ np.linalg.solve(by_chance, excess)
            if not len(excess) or surprise < special.chdtri(len(excess), _FALSE_ALARMS / tests):
                continue
            explained = (excess @ excess - np.trace(by_chance)) / contrast.disclosed**2
            if explained / contrast.spread >= _MOST or _has_own_values(survey, span, contrast):
                found.setdefault(place, contrast.attribute)
    return dict(sorted(found.items()))


def could_miss_a_copy(survey: Survey, groupings: Sequence[Grouping]) -> bool:
    """Whether noise is so strong that even a copy of an attribute might go unnoticed."""
    clearest: dict[str, float] = {a.name: 0 for g in groupings for a in g.attributes}
    for contrast in _contrasts(survey, groupings):
        noise = np.trace(contrast.errors) / max(len(contrast.errors), 1)
        signal = contrast.disclosed**2 * contrast.spread / max(noise, 1)
        clearest[contrast.attribute] = max(clearest[contrast.attribute], signal)
    return min(clearest.values()) < 6**2  # the test asks for about four deviations


def _has_own_values(survey: Survey, span: slice, contrast: _Contrast) -> bool:
    whitener = survey.whitener
    values = whitener.covariance[span] @ whitener.axes
    values = np.vstack([-values.sum(axis=0), values])  # the first value has no indicator
    proportions = np.r_[1 - whitener.mean[span].sum(), whitener.mean[span]]

    def leaks(sets: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """For each set of values: its leak, the deviation of that, and whether it is common."""
        directions, proportion = sets @ values, sets @ proportions
        by_chance = np.maximum(proportion * contrast.disclosed * (1 - contrast.proportion), 1)
        purity = np.clip(directions @ contrast.excess / by_chance, 0, 1)
        variance = np.sum(directions @ contrast.errors * directions, axis=1)
        odds = (
            proportion
            / np.maximum(1 - proportion, 1e-9)
            * (1 - contrast.proportion)
            / contrast.proportion
        )
        return 1 - purity, np.sqrt(np.abs(variance)) / by_chance, purity**2 * odds >= _COMMON

    # Each value, and all but the commonest: an amount that is 0 for everyone outside the group.
    single = np.eye(len(proportions))
    leak, deviation, common = leaks(np.vstack([single, 1 - single[proportions.argmax()]]))
    alone = leak <= _LEAK + np.minimum(deviation, _LEAK_ALLOWED_FOR_NOISE)
    if np.any(alone & common & (deviation <= _BLURRED)):
        return True
    # Test the values that leak least as one set. They were picked from noisy counts, so the test
    # allows for that.
    leak, deviation, common = leaks(single[np.argsort(leak[:-1])].cumsum(axis=0))
    return bool(
        np.any(common & (leak + 2 * deviation <= _LEAK + _LEAK_ALLOWED_FOR_NOISE) & (leak <= _LEAK))
    )


def _contrasts(survey: Survey, groupings: Sequence[Grouping]) -> Iterator[_Contrast]:
    for grouping, groups in zip(groupings, spans(groupings), strict=True):
        sizes, sums = survey.sizes[groups], survey.sums[groups]
        disclosed = float(sizes.sum())
        for place, attribute in enumerate(grouping.attributes):
            for category in attribute.categories:
                inside = np.array([group[place] == category for group in grouping.groups])
                size = float(sizes[inside].sum())
                if min(size, disclosed - size) < max(3 * survey.size_error, 1):
                    continue
                proportion = size / disclosed
                weights = inside - proportion
                errors = weights @ weights * survey.reading.noise
                errors += proportion * (1 - proportion) * survey.reading.rounding
                yield _Contrast(
                    attribute.name, disclosed, proportion, weights @ sums, errors[1:, 1:]
                )
