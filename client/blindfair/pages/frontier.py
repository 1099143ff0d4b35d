"""A training frontier in words and tables."""

from blindfair.documents.frontier import Candidate, Frontier
from blindfair.pages.charts import Axis, Point, Scatter
from blindfair.pages.layout import Cell, Line, Page, Section, Table, Tone, percent

GLOSSARY = {
    "p%": "The lowest group's acceptance rate as a percentage of the highest group's, in the "
    "grouping where that is lowest. It is estimated from noisy sums.",
    "Range": "The p% to expect on as many fresh people, allowing for chance and noise.",
    "Accuracy": "The share of right decisions among people whose labels the candidates were not "
    "fitted to, with one standard error.",
    "AUC": "The chance that, of two such people, the one with the favourable label scores higher.",
    "Accepted": "The share of everyone who took part that the model decides in favour of.",
    "Bad rate": "The share of unfavourable labels among the held-out people whom it accepts.",
}
_FAMILIES = {"scorecard": "Scorecard", "trees": "Tree ensemble", "linear": "Linear model"}
_LABEL_RATIOS = {"true_positive_ratio": "True positives", "false_positive_ratio": "False positives"}


def page(frontier: Frontier) -> Page:
    tone: Tone = "bad"
    headline = f"No model was found that meets {_rules(frontier)} with a margin"
    if frontier.met:
        tone = "unsure" if frontier.warnings else "good"
        headline = f"The chosen model is expected to meet {_rules(frontier)}"
    rows = [_candidate_row(frontier, place) for place in range(len(frontier.candidates))]
    rows += [_row(Cell(model.name, "in use"), model, "plain") for model in frontier.in_use]
    columns = [
        Cell("Model"),
        Cell("Accuracy", "standard error"),
        Cell("Estimated p%", "range"),
        *(Cell(name, "ratio of rates") for name in _label_ratios(frontier.choice)),
        Cell("AUC"),
        Cell("Accepted"),
        Cell("Bad rate"),
    ]
    table = Table("Candidates, from unconstrained to fairest", columns, rows)
    text = "Each candidate was fitted under a tighter bound on the gap between groups."
    if len(frontier.candidates) == 1:
        text = "No constraint was applied."
    notes = ["These are estimates. Only certification tests a model against the rule."]
    if frontier.in_use:
        notes.append(
            "A model in use may have been fitted to the held-out people, and be flattered."
        )
    return Page(
        "Training frontier",
        "The search for a less discriminatory model",
        tone,
        headline,
        " ".join([*_findings(frontier), *frontier.warnings]),
        facts=_facts(frontier),
        sections=[Section("Accuracy against p%", text, table, _chart(frontier))],
        notes=notes,
        glossary=GLOSSARY,
    )


def records(frontier: Frontier) -> list[Line]:
    lines: list[Line] = [
        {"model": place + 1, "chosen": int(place == frontier.chosen), "rule": frontier.rule}
        | candidate.model_dump()
        for place, candidate in enumerate(frontier.candidates)
    ]
    for model in frontier.in_use:
        line: Line = {"model": model.name, "chosen": 0, "rule": frontier.rule}
        lines.append(line | model.model_dump(exclude={"name"}))
    return lines


def _rules(frontier: Frontier) -> str:
    named = {
        "the {:g}% rule": frontier.rule,
        "equal opportunity at {:g}%": frontier.equal_opportunity,
        "equalised odds at {:g}%": frontier.equalised_odds,
    }
    return " and ".join(name.format(value) for name, value in named.items() if value)


def _findings(frontier: Frontier) -> list[str]:
    choice, free = frontier.choice, frontier.candidates[0]
    found = [
        f"The chosen model has an accuracy of {percent(choice.accuracy)} and an estimated p% of "
        f"{choice.ratio:.1f}."
    ]
    if frontier.chosen:
        found.append(
            f"Without a constraint, these are {percent(free.accuracy)} and {free.ratio:.1f}."
        )
    for stand_in in frontier.stand_ins:
        kept = stand_in.column in frontier.kept
        found.append(
            f"The feature '{stand_in.column}' nearly gives {stand_in.attribute} away, "
            + ("and was kept at the modeler's request." if kept else "so it was withheld.")
        )
    return found


def _facts(frontier: Frontier) -> dict[str, str]:
    ways = {1: "increasing", -1: "decreasing"}
    facts = {
        "Cohort": frontier.cohort or "",
        "Date": f"{frontier.created:%Y-%m-%d}" if frontier.created else "",
        "Rule": f"{frontier.rule:g}%" if frontier.rule else "",
        "Family": _FAMILIES[frontier.family],
        "Approval rate": percent(frontier.approval_rate) if frontier.approval_rate else "",
        "Monotone": ", ".join(f"{name} ({ways[way]})" for name, way in frontier.monotone.items()),
        "Withheld": ", ".join(frontier.withheld),
        "Kept on request": ", ".join(frontier.kept),
        "People": f"{frontier.people:,}",
        "Groups by": ", ".join(frontier.groupings),
        "Privacy spent": f"ρ = {frontier.rho:.3g}",
    }
    return {name: value for name, value in facts.items() if value}


def _label_ratios(model: Candidate) -> dict[str, float]:
    measured = model.model_dump(exclude_none=True)
    return {name: measured[field] for field, name in _LABEL_RATIOS.items() if field in measured}


def _candidate_row(frontier: Frontier, place: int) -> list[Cell]:
    labels = ["unconstrained"] if place == 0 else []
    tone: Tone = "plain"
    if place == frontier.chosen:
        labels.append("chosen")
        tone = "good" if frontier.met else "bad"
    return _row(Cell(str(place + 1), ", ".join(labels), tone), frontier.candidates[place], tone)


def _row(name: Cell, model: Candidate, tone: Tone) -> list[Cell]:
    return [
        name,
        Cell(percent(model.accuracy), f"± {100 * model.accuracy_error:.1f}", tone),
        Cell(f"{model.ratio:.1f}", f"{model.ratio_low:.1f}–{model.ratio_high:.1f}", tone),
        *(Cell(f"{ratio:.1f}", tone=tone) for ratio in _label_ratios(model).values()),
        Cell("–" if model.auc is None else f"{model.auc:.3f}", tone=tone),
        Cell(percent(model.acceptance), tone=tone),
        Cell("–" if model.bad_rate is None else percent(model.bad_rate), tone=tone),
    ]


def _point(candidate: Candidate) -> Point:
    accuracy, error = 100 * candidate.accuracy, 100 * candidate.accuracy_error
    ratios = candidate.ratio_low, candidate.ratio_high
    return Point(candidate.ratio, accuracy, ratios, (accuracy - error, accuracy + error))


def _chart(frontier: Frontier) -> Scatter | None:
    if not frontier.rule:
        return None
    points = [_point(candidate) for candidate in frontier.candidates]
    every = points + [_point(model) for model in frontier.in_use]
    return Scatter(
        "Each dot is a model. Its bars show the range of p% and one standard error of accuracy. "
        f"The shaded area fails the {frontier.rule:g}% rule.",
        "Estimated p% (100 is parity)",
        "Held-out accuracy",
        Axis.around([frontier.rule, 100, *(end for point in every for end in point.x_span)]),
        Axis.around(end for point in every for end in point.y_span),
        frontier.rule,
        points,
        frontier.chosen,
        tuple((model.name, _point(model)) for model in frontier.in_use),
    )
