"""A training frontier in words and tables, for an examiner."""

from collections.abc import Iterable

from blindfair.documents.frontier import (
    SAFE_CHANCE,
    SAFE_CHANCE_UNCONSTRAINED,
    Figures,
    Frontier,
    ModelInUse,
)
from blindfair.pages import frontier_findings as findings
from blindfair.pages.charts import Axis, Point, Scatter
from blindfair.pages.layout import Cell, Line, Page, Section, Table, counted, percent

GLOSSARY = {
    "Modeler": "The lender or employer that trained the model.",
    "Cohort": "The people who were asked for their sex, race or other attributes. Their answers "
    "stay secret, and random noise in every count protects them.",
    "Impact ratio": "The lowest group's approval rate as a percentage of the highest group's. At "
    "100%, all groups are approved equally often. The 80% rule, or four-fifths rule, asks for at "
    "least 80%. With several attributes, the lowest ratio is shown.",
    "Range": "Where the impact ratio would fall, 19 times in 20, among as many new applicants.",
    "Fairer": "A model is fairer if its estimated ratio is higher. With several rules, the ratio "
    "that does worst against its rule counts. Where ranges overlap, the difference may be chance.",
    "Certification": "The regulator's own test of a model against the rules, on other people.",
    "Chance to pass": "The estimated chance of passing one certification on as many new "
    "applicants, counting only the groups that could be measured.",
    "Safe margin": f"A chance to pass of at least {SAFE_CHANCE:.0%}, with people to spare. For "
    f"model 1, which was not picked from many, {SAFE_CHANCE_UNCONSTRAINED:.0%} is enough.",
    "Training table": "The modeler's past applicants in the cohort, with their outcomes.",
    "Validation table": "Other applicants with known outcomes, who were not used to build a model.",
    "Approved": "The percentage of the people in the training table whom the model approves.",
    "Accuracy": "How often the model approves someone whose outcome was good, or refuses someone "
    "whose outcome was bad. The figure after ± is one standard error.",
    "Bad rate": "The percentage of approved people whose outcome was bad. It tends to rise as a "
    "model approves more people.",
    "AUC": "The chance that a person with a good outcome outscores one with a bad outcome.",
    "Model fingerprint": "The SHA-256 hash of the chosen model's file. The file stays secret, and "
    "anyone who is shown it can check that it is the one on this page.",
}
_FAMILIES = {"scorecard": "Scorecard", "trees": "Decision trees", "linear": "Linear model"}
_ON_LABELS = ("accuracy", "accuracy_error", "auc", "bad_rate", "bad_rate_error")
_LABEL_RATIOS = ("true_positive_ratio", "false_positive_ratio")
# A spreadsheet's columns, after the first three.
_FIGURES = (
    *("accuracy", "accuracy_error", "acceptance", "ratio", "ratio_low", "ratio_high", "auc"),
    *("bad_rate", *_LABEL_RATIOS, "pass_chance", "bad_rate_error", "training_accuracy"),
    *("has_margin", "passed_over"),
)
_NOT_RECORDED = "Not recorded"


def page(frontier: Frontier) -> Page:
    tone, headline = findings.finding(frontier)
    sections = [part(frontier) for part in (_candidates, _by_outcome, _reasons, _in_use, _columns)]
    warnings = [[Cell(warning)] for warning in frontier.warnings]
    advice = Table("Warnings", [Cell("With advice to the modeler")], warnings, figures=False)
    identifiers = {"Model fingerprint": frontier.model_sha256, "Training job": frontier.job}
    return Page(
        "Training record",
        "The search for a less discriminatory model",
        tone,
        headline,
        findings.summary(frontier),
        facts=_facts(frontier),
        sections=[section for section in sections if section],
        notes=[
            "This is the modeler's own record. The regulator has neither checked nor signed it.",
            "The ratios are estimates. Only certification tests a model against the rules.",
        ],
        glossary=GLOSSARY,
        identifiers={name: value for name, value in identifiers.items() if value},
        lead=advice if warnings else None,
        signer="modeler",
    )


def records(frontier: Frontier) -> list[Line]:
    def line(name: str | int, model: Figures, chosen: bool, reason: str | None) -> Line:
        figures = model.model_dump()
        if figures.get("has_margin") is not None:
            figures["has_margin"] = int(figures["has_margin"])
        loaded = frontier.loaded
        return {
            "model": name,
            "chosen": int(chosen),
            "rule": frontier.rule,
            **{field: figures.get(field) for field in _FIGURES},
            "why_passed_over": reason,
            "validation_table": frontier.validation.name if frontier.validation else None,
            "modeler": frontier.modeler,
            "model_sha256": frontier.model_sha256 if chosen else None,
            "columns_used": ", ".join(frontier.used or ()) if chosen else None,
            "withheld_at_load": ", ".join(loaded.withheld) if loaded else _NOT_RECORDED,
            "withheld_as_proxies": ", ".join(frontier.withheld),
        }

    reasons = _passed_over(frontier)
    return [
        line(place + 1, model, place == frontier.chosen, reasons.get(place))
        for place, model in enumerate(frontier.candidates)
    ] + [line(model.name, model, False, None) for model in _models_in_use(frontier)]


def _models_in_use(frontier: Frontier) -> list[ModelInUse]:
    """Version 2 measured them on labels that they may have been fitted to. That is not shown."""
    if frontier.validation:
        return list(frontier.in_use)
    hidden = [*_ON_LABELS, *_LABEL_RATIOS, *(["pass_chance"] if _label_ratios(frontier) else [])]
    return [model.model_copy(update=dict.fromkeys(hidden)) for model in frontier.in_use]


def _facts(frontier: Frontier) -> dict[str, str]:
    ways = {1: "never lowers", -1: "never raises"}
    loaded, validation = frontier.loaded, frontier.validation
    rules = findings.rule_names(frontier)
    facts = {
        "Modeler": frontier.modeler,
        "Cohort": frontier.cohort,
        "Date": frontier.created and f"{frontier.created:%Y-%m-%d}",
        "Aim": rules and f"To meet {rules}",
        "Groups compared by": ", ".join(frontier.groupings),
        "Kind of model": _FAMILIES[frontier.family],
        "Good outcome": loaded and f"{loaded.label} is {loaded.favourable}",
        "Approval rate asked for": frontier.approval_rate and percent(frontier.approval_rate),
        "Directions asked for": "; ".join(
            f"More {name} {ways[way]} the score" for name, way in frontier.monotone.items()
        ),
        "People in training": f"{frontier.people:,}",
        "People in validation": validation and f"{validation.rows:,}",
        "Privacy budget spent": f"ρ = {frontier.rho:.3g}",
    }
    return {name: str(value) for name, value in facts.items() if value}


def _candidates(frontier: Frontier) -> Section:
    text = ["Model 1 was built for accuracy alone."]
    if len(frontier.candidates) > 1:
        text.append("The others were adjusted to narrow the gap between groups.")
    if frontier.tried and frontier.tried > len(frontier.candidates):
        text.append(
            f"The search tried {frontier.tried} models. The list is a spread of them, and includes "
            "the fairest and the likeliest to pass."
        )
    text.append(f"Accuracy, bad rate and AUC were measured on {_measured_on(frontier)}.")
    models = [(_name(frontier, place), model) for place, model in enumerate(frontier.candidates)]
    fields = ["ratio", "pass_chance", "acceptance", "accuracy"]
    if frontier.choice.pass_chance is None:
        fields.remove("pass_chance")
    return Section(
        "The models that were compared",
        " ".join(text),
        _table("Fairness and accuracy", models, fields),
        _chart(frontier),
        [_table("How well they predict", models, ["bad_rate", "auc"])],
    )


def _by_outcome(frontier: Frontier) -> Section | None:
    if not (fields := _label_ratios(frontier)):
        return None
    text = ["The true-positive ratio is the impact ratio among people whose outcome was good."]
    if "false_positive_ratio" in fields:
        text.append("The false-positive ratio is the same among those whose outcome was bad.")
    in_use = _models_in_use(frontier)
    if any(model.true_positive_ratio is None for model in in_use):
        text.append(
            "A dash marks a model in use that may have been fitted to these outcomes, which would "
            "flatter it."
        )
    models: list[tuple[Cell, Figures]] = [
        *((_name(frontier, place), model) for place, model in enumerate(frontier.candidates)),
        *((Cell(model.name, "in use"), model) for model in in_use),
    ]
    table = _table("Ratios by outcome", models, fields)
    return Section("Fairness among people with the same outcome", " ".join(text), table)


def _measured_on(frontier: Frontier) -> str:
    if validation := frontier.validation:
        return (
            f"a validation table of {counted(validation.rows, 'other person', 'other people')}, "
            "which played no part in the fit or the choice"
        )
    return "rows of the training table that were kept out of the fit"


def _passed_over(frontier: Frontier) -> dict[int, str]:
    others = (place for place in range(len(frontier.candidates)) if place != frontier.chosen)
    return {place: findings.why_passed_over(frontier, place) for place in others}


def _reasons(frontier: Frontier) -> Section | None:
    if not any(model.passed_over for model in frontier.candidates):
        return None
    rows = [[_name(frontier, place), Cell(why)] for place, why in _passed_over(frontier).items()]
    return Section(
        "Why each alternative was passed over",
        "The search chooses the most accurate model that meets the rules with a safe margin. If it "
        "can choose none, it weighs the chance to pass against accuracy. It ranks models on the "
        "whole training table, so its order can differ from that of the accuracies above.",
        Table("Reasons", [Cell("Model"), Cell("Reason")], rows, figures=False),
    )


def _in_use(frontier: Frontier) -> Section | None:
    in_use = _models_in_use(frontier)
    if not in_use:
        return None
    fields = ["ratio", "acceptance"]
    text = ["Ratios and approvals were measured on the training table."]
    if frontier.validation:
        fields += ["accuracy", "bad_rate", "auc"]
        text.append(
            "The other figures are from the validation table. Only the modeler can say that no "
            "model in use was fitted to it."
        )
    else:
        text.append(
            "Accuracy and bad rates are not compared, because no validation table was given. A "
            "model in use may have been fitted to the training table, which would flatter it."
        )
    models: list[tuple[Cell, Figures]] = [(_name(frontier, frontier.chosen), frontier.choice)]
    models += [(Cell(model.name, "in use"), model) for model in in_use]
    table = _table("The chosen model beside those in use", models, fields)
    return Section("The models in use", " ".join(text), table)


def _columns(frontier: Frontier) -> Section:
    def listed(names: Iterable[str] | None) -> str:
        return _NOT_RECORDED if names is None else ", ".join(names) or "None"

    loaded = frontier.loaded
    proxies = {
        one.column: f"'{one.column}' nearly gives {one.attribute} away"
        for one in frontier.stand_ins
    }
    rows = {
        "Read by the chosen model": listed(frontier.used),
        "Withheld on loading, as a likely protected attribute": listed(
            loaded.withheld if loaded else None
        ),
        "Exempted from the check on loading by the modeler": listed(
            loaded.kept if loaded else None
        ),
        "Withheld in training, as a proxy": listed(
            proxies.get(name, name) for name in frontier.withheld
        ),
        "Exempted from the proxy check by the modeler": listed(
            proxies.get(name, name) for name in frontier.kept
        ),
        "Left out by the modeler": listed(loaded.ignored if loaded else None),
        "Loaded, but not used": listed(frontier.unused),
    }
    return Section(
        "What the model reads",
        "These are the columns of the modeler's table. A proxy is a column that nearly tells which "
        "group a person is in. Columns were tested one at a time, so several together may still "
        "act as one.",
        Table(
            "Columns",
            [Cell("Treatment"), Cell("Columns")],
            [[Cell(name), Cell(names)] for name, names in rows.items()],
            figures=False,
        ),
    )


def _label_ratios(frontier: Frontier) -> list[str]:
    return [field for field in _LABEL_RATIOS if getattr(frontier.choice, field) is not None]


def _name(frontier: Frontier, place: int) -> Cell:
    if place != frontier.chosen:
        return Cell(f"Model {place + 1}", "" if place else "unadjusted")
    tone = "good" if frontier.met else findings.finding(frontier)[0]
    return Cell(f"Model {place + 1}", "chosen", tone)


def _table(caption: str, models: Iterable[tuple[Cell, Figures]], fields: list[str]) -> Table:
    headings = {
        "ratio": Cell("Impact ratio", "range"),
        **{field: Cell(findings.RATIOS[field].capitalize()) for field in _LABEL_RATIOS},
        "pass_chance": Cell("Chance", "to pass"),
        "acceptance": Cell("Approved"),
        "accuracy": Cell("Accuracy"),
        "bad_rate": Cell("Bad rate"),
        "auc": Cell("AUC"),
    }
    rows = [
        [name, *(Cell(*_figure(model, field), name.tone) for field in fields)]
        for name, model in models
    ]
    return Table(caption, [Cell("Model"), *(headings[field] for field in fields)], rows)


def _figure(model: Figures, field: str) -> tuple[str, str]:
    """The text of a cell, and its small print."""
    value = getattr(model, field)
    if value is None:
        return "–", ""
    if field == "ratio":
        return f"{value:.1f}%", f"{model.ratio_low:.0f}–{model.ratio_high:.0f}"
    if field in _LABEL_RATIOS:
        return f"{value:.1f}%", ""
    if field == "pass_chance":
        return findings.spelled_chance(value).replace("under ", "<"), ""
    if field == "auc":
        return f"{value:.3f}", ""
    error = getattr(model, f"{field}_error", None)
    return percent(value), "" if error is None else f"± {100 * error:.1f}"


def _point(model: Figures) -> Point:
    accuracy, error = 100 * (model.accuracy or 0), 100 * (model.accuracy_error or 0)
    ratios = model.ratio_low, model.ratio_high
    return Point(model.ratio, accuracy, ratios, (accuracy - error, accuracy + error))


def _chart(frontier: Frontier) -> Scatter | None:
    if not frontier.rule:
        return None
    points = [_point(candidate) for candidate in frontier.candidates]
    in_use = [(m.name, _point(m)) for m in _models_in_use(frontier) if m.accuracy is not None]
    every = points + [point for _, point in in_use]
    return Scatter(
        "Each dot is a model. Higher is more accurate, and further right is fairer. The bars show "
        f"the range and the standard error. The shaded area fails the {frontier.rule:g}% rule.",
        "Impact ratio, in %",
        "Accuracy",
        Axis.around([frontier.rule, 100, *(end for point in every for end in point.x_span)]),
        Axis.around(end for point in every for end in point.y_span),
        frontier.rule,
        points,
        frontier.chosen,
        tuple(in_use),
    )
