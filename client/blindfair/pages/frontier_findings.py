"""The sentences of a training record. Each is made from the figures in its tables alone."""

import math

from blindfair.documents.frontier import SAFE_CHANCE, SAFE_CHANCE_UNCONSTRAINED, Figures, Frontier
from blindfair.pages.layout import Tone, counted, percent
from blindfair.rules import TRAINING_MARGIN

RATIOS = {
    "ratio": "impact ratio",
    "true_positive_ratio": "true-positive ratio",
    "false_positive_ratio": "false-positive ratio",
}
_UNLIKELY = 0.25


def finding(frontier: Frontier) -> tuple[Tone, str]:
    """The headline speaks of the chosen model alone, as another may have had a margin."""
    rules, choice = rule_names(frontier), frontier.choice
    if frontier.met:
        tone: Tone = "unsure" if frontier.warnings else "good"
        return tone, f"The chosen model is expected to meet {rules}"
    if frontier.groups_measured is False:
        return "bad", f"The groups are too small to tell whether any model meets {rules}"
    if choice.has_margin:
        return "unsure", (
            f"The chosen model is expected to meet {rules} among the groups that were measured, "
            "but may still fail certification"
        )
    if choice.pass_chance is not None and choice.pass_chance < _UNLIKELY:
        return "bad", f"The chosen model is unlikely to meet {rules}"
    return "bad", f"The chosen model might not meet {rules}"


def rule_names(frontier: Frontier) -> str:
    named = {
        "the {:g}% rule": frontier.rule,
        "equal opportunity at {:g}%": frontier.equal_opportunity,
        "equalised odds at {:g}%": frontier.equalised_odds,
    }
    return " and ".join(name.format(value) for name, value in named.items() if value)


def summary(frontier: Frontier) -> str:
    choice = frontier.choice
    found = [
        f"The chosen model is model {frontier.chosen + 1} below. It decides rightly for "
        f"{percent(choice.accuracy)} of people."
    ]
    if frontier.groups_measured is False:
        return f"{found[0]} Privacy noise hides how it and its alternatives treat each group."
    found.append(
        f"The group that it treats worst is approved at about {choice.ratio:.1f}% of the rate of "
        "the group that it treats best. That figure is the impact ratio."
    )
    return " ".join([*found, *_alternatives(frontier), *_likelier(frontier)])


def why_passed_over(frontier: Frontier, place: int) -> str:
    model, choice = frontier.candidates[place], frontier.choice
    chance, chosen_chance = spelled_chance(model.pass_chance), spelled_chance(choice.pass_chance)
    accuracies = (
        f"{model.training_accuracy or 0:.2%} on the training table, against the chosen model's "
        f"{choice.training_accuracy or 0:.2%}"
    )
    needed = SAFE_CHANCE if place else SAFE_CHANCE_UNCONSTRAINED
    return {
        None: "The reason was not recorded.",
        "not-measured": "Privacy noise hides the groups, so it could not be shown to be fairer.",
        "no-better-than-constant": "It is not clearly more accurate than giving everyone the same "
        "decision.",
        "low-chance": f"Its chance of passing is {chance}, and {needed:.0%} was required.",
        "thin-margin": f"It would pass with fewer than {TRAINING_MARGIN} people to spare, which is "
        "too thin a margin.",
        "no-fairer": "It is no fairer than model 1, which meets the rules with no adjustment.",
        "less-accurate": f"It is {_less(frontier, place)} accurate: {accuracies}.",
        "further-from-rule": "It is further from the rules than the chosen model.",
        "less-likely": f"It is no likelier to pass: {chance}, against the chosen model's "
        f"{chosen_chance}.",
        "little-gain": f"It is likelier to pass ({chance} against {chosen_chance}), but by too "
        f"little to make up for its lower accuracy: {accuracies}.",
    }[model.passed_over]


def spelled_chance(chance: float | None) -> str:
    """A chance in percent, rounded down and below 100%: a simulation shows no certainty.

    A simulation shows no certainty.
    """
    if chance is None:
        return "–"
    if chance < 0.001:
        return "under 0.1%"
    return f"{min(math.floor(1000 * chance + 1e-9), 999) / 10:.1f}%"


def _less(frontier: Frontier, place: int) -> str:
    ours, chosen = (
        f"{model.training_accuracy or 0:.2%}"
        for model in (frontier.candidates[place], frontier.choice)
    )
    return "no more" if ours == chosen else "less"


def _ruled(frontier: Frontier, model: Figures) -> dict[str, tuple[float, float]]:
    """For each of the model's ratios that a rule tests: the printed ratio and the rule."""
    odds = frontier.equalised_odds
    least = frontier.rule, max(frontier.equal_opportunity, odds), odds
    rules = zip(RATIOS.items(), least, strict=True)
    return {
        name: (round(ratio, 1), rule)
        for (field, name), rule in rules
        if rule and (ratio := getattr(model, field)) is not None
    }


def _headroom(frontier: Frontier, model: Figures) -> float:
    return min((ratio - rule for ratio, rule in _ruled(frontier, model).values()), default=0)


def _alternatives(frontier: Frontier) -> list[str]:
    models = frontier.candidates
    if len(models) == 1:
        if frontier.tried is None:
            return ["This record lists no alternative."]
        return ["The search found no alternative that decides differently."]
    headroom = [_headroom(frontier, model) for model in models]
    fairer = [place for place, own in enumerate(headroom) if own > headroom[frontier.chosen]]
    listed = counted(len(models) - 1, "alternative", "alternatives")
    if not fairer:
        return [f"Of the {listed} listed, none is fairer."]
    tenths = [round(10 * float(percent(model.accuracy)[:-1])) for model in models]  # as printed
    if cheap := [place for place in fairer if tenths[place] >= tenths[frontier.chosen] - 10]:
        which = "The fairest that costs at most one point of accuracy"
        best = max(cheap, key=lambda place: (headroom[place], tenths[place]))
    else:
        which = "The most accurate of these"
        best = max(fairer, key=lambda place: (tenths[place], headroom[place]))
    figures = [
        f"{name} {ratio:.1f}%" for name, (ratio, _) in _ruled(frontier, models[best]).items()
    ]
    named = f"model {best + 1} ({', '.join(figures)}, accuracy {percent(models[best].accuracy)})"
    if len(fairer) == 1:
        return [f"Of the {listed} listed, 1 is fairer: {named}."]
    return [f"Of the {listed} listed, {len(fairer)} are fairer. {which} is {named}."]


def _likelier(frontier: Frontier) -> list[str]:
    """Where the chosen model has no margin, a reader asks why a safer one was not chosen."""
    models, choice = frontier.candidates, frontier.choice
    if choice.pass_chance is None or frontier.met or choice.has_margin:
        return []
    chance = spelled_chance(choice.pass_chance)
    found = [f"The chosen model's chance of passing certification is {chance}."]
    best = max(range(len(models)), key=lambda place: models[place].pass_chance or 0)
    if (best_chance := spelled_chance(models[best].pass_chance)) != chance:
        found.append(f"Model {best + 1} has a chance of {best_chance}, but was passed over.")
        found.append(why_passed_over(frontier, best))
    return found
