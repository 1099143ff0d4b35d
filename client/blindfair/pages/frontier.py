"""A training frontier in words and tables."""

from blindfair.documents.frontier import Candidate, Frontier
from blindfair.pages.charts import Axis, Point, Scatter
from blindfair.pages.layout import Cell, Line, Page, Section, Table, Tone, percent

GLOSSARY = {
    "p%": "The lowest group's acceptance rate as a percentage of the highest group's, in the "
    "grouping where that is lowest. It is estimated from noisy sums.",
    "Range": "The p% to expect on as many fresh people, allowing for chance and noise.",
    "Accuracy": "The share of right decisions among people whose labels the model was not fitted "
    "to, with one standard error.",
    "Accepted": "The share of everyone who took part that the model decides in favour of.",
}


def page(frontier: Frontier) -> Page:
    choice, free = frontier.choice, frontier.candidates[0]
    rule = f"the {frontier.rule:g}% rule"
    summary = (
        f"The chosen model has an accuracy of {percent(choice.accuracy)} and an estimated p% of "
        f"{choice.ratio:.1f}."
    )
    if frontier.chosen:
        summary += (
            f" Without a constraint, these are {percent(free.accuracy)} and {free.ratio:.1f}."
        )
    tone: Tone = "bad"
    headline = f"No model was found that meets {rule} with a margin"
    if frontier.met:
        tone = "unsure" if frontier.warnings else "good"
        headline = f"The chosen model is expected to meet {rule}"
    table = Table(
        "Candidates, from unconstrained to most constrained",
        [
            Cell("Model"),
            Cell("Accuracy", "standard error"),
            Cell("Estimated p%", "range"),
            Cell("Accepted"),
        ],
        [_row(frontier, place) for place in range(len(frontier.candidates))],
    )
    text = "Each candidate was fitted under a tighter bound on the gap between groups."
    return Page(
        "Training frontier",
        "The search for a less discriminatory model",
        tone,
        headline,
        " ".join([summary, *frontier.warnings]),
        facts={
            "Rule": f"{frontier.rule:g}%",
            "People": f"{frontier.people:,}",
            "Groups by": ", ".join(frontier.groupings),
            "Privacy spent": f"ρ = {frontier.rho:.3g}",
        },
        sections=[Section("Accuracy against p%", text, table, _chart(frontier))],
        notes=["These are estimates. Only certification tests a model against the rule."],
        glossary=GLOSSARY,
    )


def records(frontier: Frontier) -> list[Line]:
    return [
        {"model": place + 1, "chosen": int(place == frontier.chosen), "rule": frontier.rule}
        | candidate.model_dump()
        for place, candidate in enumerate(frontier.candidates)
    ]


def _row(frontier: Frontier, place: int) -> list[Cell]:
    candidate = frontier.candidates[place]
    labels = ["unconstrained"] * (place == 0) + ["chosen"] * (place == frontier.chosen)
    tone: Tone = "plain"
    if place == frontier.chosen:
        tone = "good" if frontier.met else "bad"
    return [
        Cell(str(place + 1), ", ".join(labels), tone),
        Cell(percent(candidate.accuracy), f"± {100 * candidate.accuracy_error:.1f}", tone),
        Cell(
            f"{candidate.ratio:.1f}", f"{candidate.ratio_low:.1f}–{candidate.ratio_high:.1f}", tone
        ),
        Cell(percent(candidate.acceptance), tone=tone),
    ]


def _point(candidate: Candidate) -> Point:
    accuracy, error = 100 * candidate.accuracy, 100 * candidate.accuracy_error
    ratios = candidate.ratio_low, candidate.ratio_high
    return Point(candidate.ratio, accuracy, ratios, (accuracy - error, accuracy + error))


def _chart(frontier: Frontier) -> Scatter:
    points = [_point(candidate) for candidate in frontier.candidates]
    return Scatter(
        "Each dot is a model. Its bars show the range of p% and one standard error of accuracy. "
        f"The shaded area fails the {frontier.rule:g}% rule.",
        "Estimated p% (100 is parity)",
        "Held-out accuracy",
        Axis.around([frontier.rule, 100, *(end for point in points for end in point.x_span)]),
        Axis.around(end for point in points for end in point.y_span),
        frontier.rule,
        points,
        frontier.chosen,
    )
