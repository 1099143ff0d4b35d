"""The modeler's search for a model. All that it sees of people's answers is two noisy sums.

1. The first sum counts each group's people by the values of each feature. Proxies for an
   attribute are withheld, and the counts give a propensity model of who is in each group.
2. With it, a path of candidates is fitted under ever tighter bounds on the ratio of rates.
3. The second sum counts each group's acceptances, which corrects what the propensities got wrong.
4. The most accurate candidate that meets the rule with a margin is chosen, or else the best bet.
   Its alternatives were measured by the same sum, so listing them costs no further privacy.

No step may fail on any sums, however false: the regulator would see the job stop.
"""

import numpy as np

from blindfair import logistic
from blindfair.documents.frontier import (
    Candidate,
    Frontier,
    ProxyFeature,
    ValidationTable,
    file_sha256,
)
from blindfair.model import Model
from blindfair_services.training.instruments import Floats
from blindfair_services.training.search import advice, choice, path, proxies, rates
from blindfair_services.training.search.forecast import forecast
from blindfair_services.training.search.learners import Learner, learner_for
from blindfair_services.training.search.performance import performance
from blindfair_services.training.search.problem import Problem
from blindfair_services.training.search.propensity import fit_propensities
from blindfair_services.training.search.releases import (
    NoisySums,
    clear_of_noise,
    grouping_of,
    largest_two,
)
from blindfair_services.training.search.review import Review
from blindfair_services.training.search.survey import ValueIndicators, survey
from blindfair_services.training.search.task import Task
from blindfair_services.training.signed_sums import SumLayout

_TIE_DIGITS = 3  # of a logit: a cut-off between closer scores would not survive rounding
_RATE_LEEWAY = 0.05  # beyond the candidate that comes nearest to an approval rate


def train(
    noisy_sums: NoisySums, layout: SumLayout, task: Task, value_indicators: ValueIndicators
) -> tuple[Model, Frontier]:
    goal, groupings, grouping = task.goal, layout.groupings, grouping_of(layout.groupings)
    first = survey(noisy_sums, layout, value_indicators, task)
    found = proxies.find(first, groupings)
    withheld = [place for place in found if not task.is_kept(task.features[place].name)]
    steered = clear_of_noise(first.sizes, first.size_error, grouping, goal.policy.min_group, 0.5)
    steered |= largest_two(first.sizes, grouping)
    # Held-out rows stay out of the bounds too, or they would be the cheapest rows to sacrifice.
    propensities = fit_propensities(first, task.fitted, steered)

    learner = learner_for(task, [f for at, f in enumerate(task.features) if at not in withheld])
    compared = path.comparisons(task, propensities, steered, grouping)
    problem = Problem(learner.basis, task.labels[task.fitted], compared, goal.approval_rate)
    thetas = path.trace(problem, lenient=goal.approval_rate is None)
    thetas = [_settled(learner, theta, goal.approval_rate) for theta in thetas]
    if goal.approval_rate is not None:
        thetas = _near_the_rate(learner, thetas, goal.approval_rate)
    decided = (learner.scores(theta) >= 0 for theta in thetas)
    decisions = np.array([*decided, *(incumbent.decisions for incumbent in task.incumbents)]).T

    measured = rates.measure(noisy_sums, layout, task, decisions, first, propensities)
    terms = np.zeros(decisions.shape[1])  # an incumbent was not fitted to these sums
    terms[: len(thetas)] = learner.basis.freedom * task.people / len(task.fitted)
    measured = {rows: own.discounted(terms) for rows, own in measured.items()}
    expected = forecast(goal, measured, grouping)
    review = Review(task, grouping, decisions, measured, expected, learner.basis.freedom)

    chosen, reasons = choice.choose(review)
    model, shown = _calibrated(learner, thetas[chosen], task), choice.worth_listing(review, chosen)
    candidates = {
        place: Candidate(
            **review.disparity(place),
            **_performance(learner, thetas[place], task),
            training_accuracy=review.accuracy[place],
            has_margin=bool(review.has_margin[place]),
            passed_over=reasons.get(place),
        )
        for place in shown
    }
    warnings = list(advice.warnings(review, groupings, chosen, candidates[chosen]))
    if len(withheld) == len(task.features):
        warnings.insert(0, "Every feature is a proxy for an attribute, so none is used. Add more.")
    elif proxies.could_miss_a_copy(first, groupings):
        warnings.append(
            "The cohort is too small for the privacy budget to show which features are proxies "
            f"for an attribute. Check them by hand. {advice.MORE}"
        )
    used = [column.name for column in model.encoding.columns]
    explained = {*used, *(task.features[place].name for place in withheld)}
    validation = None
    if task.validation:
        validation = ValidationTable(name=task.validation.name, rows=len(task.validation.labels))
    return model, Frontier(
        rule=goal.policy.rule,
        equal_opportunity=goal.policy.equal_opportunity,
        equalised_odds=goal.policy.equalised_odds,
        family=goal.family,
        approval_rate=goal.approval_rate,
        monotone={f.name: sign for f in task.features if (sign := task.direction(f.name))},
        withheld=[task.features[place].name for place in withheld],
        kept=tuple(feature.name for feature in task.features if task.is_kept(feature.name)),
        stand_ins=tuple(
            ProxyFeature(column=task.features[place].name, attribute=attribute)
            for place, attribute in found.items()
        ),
        people=task.people,
        rho=layout.rho,
        groupings=tuple(one.name for one in groupings),
        chosen=shown.index(chosen),
        met=review.met(chosen),
        warnings=tuple(warnings),
        candidates=tuple(candidates.values()),
        in_use=tuple(map(review.in_use, range(len(task.incumbents)))),
        validation=validation,
        model_sha256=file_sha256(model),
        tried=review.candidates,
        groups_measured=review.can_judge,
        used=used,
        unused=[name for name in task.sample.columns if name not in explained],
        loaded=task.loaded,
    )


def _performance(learner: Learner, theta: Floats, task: Task) -> dict[str, float | None]:
    if task.validation:
        return task.validation.performance_of(learner.model(theta, 0))
    scores = learner.scores(theta)[task.held_out]
    return performance(scores >= 0, scores, task.labels[task.held_out])


def _settled(learner: Learner, theta: Floats, approval_rate: float | None) -> Floats:
    """`theta` with its monotone signs made exact, and its cut-off set to the approval rate."""
    theta = np.where(theta * learner.basis.directions < 0, 0, theta)
    if approval_rate is not None:
        scores, counts = np.unique(learner.scores(theta).round(_TIE_DIGITS), return_counts=True)
        above = 1 - np.cumsum(counts)[:-1] / counts.sum()
        if len(above):
            place = np.abs(above - approval_rate).argmin()
            theta[0] -= (scores[place] + scores[place + 1]) / 2
        else:  # everyone is on the cut-off, where rounding would decide
            theta[0] += (1 if approval_rate >= 0.5 else -1) - scores[0]
    return theta


def _near_the_rate(learner: Learner, thetas: list[Floats], approval_rate: float) -> list[Floats]:
    """Where scores tie, a candidate could meet the rule just by accepting far more people."""
    misses = [abs(np.mean(learner.scores(theta) >= 0) - approval_rate) for theta in thetas]
    most = min(misses) + _RATE_LEEWAY
    return [theta for at, theta in enumerate(thetas) if not at or misses[at] <= most]


def _calibrated(learner: Learner, theta: Floats, task: Task) -> Model:
    """The same decisions, with scores that are logits again."""
    scores = logistic.logits_of(learner.basis.design, theta)
    design = np.column_stack([np.ones(len(scores)), scores])
    cutoff, slope = logistic.fit(design, task.labels[task.fitted], 1 / len(scores))
    return learner.model(theta * max(slope, 0.01), float(cutoff))
