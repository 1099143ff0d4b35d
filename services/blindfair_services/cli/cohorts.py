"""Proposing, accepting and inspecting cohorts."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

import blindfair as bf
from blindfair import cells
from blindfair.errors import InputError
from blindfair_services.cli.common import (
    Address,
    Cohort,
    HomeOption,
    Json,
    Kind,
    Modeler,
    by_modeler,
    columns,
    given,
    group,
    groupings,
    names,
    notice_lines,
    pairs,
    say,
    show,
)
from blindfair_services.cli.wording import InLanguage, question_lines, read_json

if TYPE_CHECKING:
    from blindfair import Terms
    from blindfair.operators.views import CohortStatus

app = group("")
cohorts = group("Propose, accept and inspect cohorts and their ledgers.")
app.add_typer(cohorts, name="cohort")

Many = list[str] | None


@cohorts.command()
def propose(
    cohort: Cohort,
    home: HomeOption,
    attribute: Annotated[Many, Option(help="NAME=CATEGORY,CATEGORY. Repeat it.")] = None,
    notice: Annotated[str | None, Option(help="What people are told.")] = None,
    contact: Annotated[str | None, Option(help="Where people can ask about their data.")] = None,
    lawful_basis: Annotated[str | None, Option(help="The ground in law. [consent]")] = None,
    questions: Annotated[Path | None, Option(help="A JSON file of wording and help text.")] = None,
    language: Annotated[str | None, Option(help="The language that you write in. [en]")] = None,
    translation: Annotated[
        list[Path] | None, Option(help="A JSON file of your words in another language. Repeat it.")
    ] = None,
    template: Annotated[Literal["local-law-144"] | None, Option(help="Ready terms.")] = None,
    purposes: Annotated[str | None, Option(help="Of training,certification,audit.")] = None,
    kinds: Annotated[str | None, Option(help="Kinds of decision. [application]")] = None,
    expires: Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="[in a year]")] = None,
    retention_days: Annotated[
        int | None, Option(help="Erase each person's answers this long after their last. [never]")
    ] = None,
    rule: Annotated[float | None, Option(help="p of the p%-rule; 0 for none. [80]")] = None,
    equal_opportunity: Annotated[
        float | None, Option(metavar="P", help="Also p% for true-positive rates.")
    ] = None,
    equalised_odds: Annotated[
        float | None, Option(metavar="P", help="Also p% for true- and false-positive rates.")
    ] = None,
    min_disclosed: Annotated[
        float | None, Option(metavar="P", help="The percentage who must have disclosed.")
    ] = None,
    test: Annotated[Many, Option(help="An attribute, or A+B. Repeat it. [each]")] = None,
    min_group: Annotated[int | None, Option(help="Smaller groups are not compared. [30]")] = None,
    min_accepted: Annotated[int | None, Option(help="Fewer are inconclusive. [10]")] = None,
    min_refused: Annotated[
        float | None,
        Option(metavar="P", help="For rules on labels: the % of labelled rows refused. [5]"),
    ] = None,
    covariance: Annotated[float | None, Option(help="With --exact: also |Aθ| ≤ this.")] = None,
    valid_days: Annotated[int | None, Option(help="A certificate's life. [365]")] = None,
    attempts: Annotated[int | None, Option(help="Certification attempts a person. [5]")] = None,
    epsilon: Annotated[float | None, Option(help="Each person's privacy budget. [3]")] = None,
    delta: Annotated[float | None, Option(help="[1e-6]")] = None,
    audit_reserve: Annotated[
        float | None, Option(help="The fraction of the budget that training must leave. [0.4]")
    ] = None,
    monitoring: Annotated[
        bool, Option(help="Audit every month, if the cohort is for certification and audit.")
    ] = True,
    monitor_kinds: Annotated[str | None, Option(help="Monitor only these kinds. [all]")] = None,
    monitor_system: Annotated[Many, Option(help="An outside system to monitor. Repeat it.")] = None,
    monitor_wait: Annotated[
        int | None, Option(help="Days from a month's end to its audit. [30]")
    ] = None,
    monitor_budget: Annotated[
        float | None, Option(help="The fraction of the budget that monitoring keeps. [0.5]")
    ] = None,
    page_host: Annotated[str | None, Option(help="Who serves the page. [the regulator]")] = None,
    page_url: Annotated[str | None, Option(help="Where that host serves it.")] = None,
    return_url: Annotated[
        str | None, Option(help="Let the modeler's site hand people off, and return them here.")
    ] = None,
    exact: Annotated[bool, Option("--exact", help="Allow results without noise.")] = False,
    modeler: Modeler = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: propose a cohort to a modeler.

    Its terms can never change. Defaults are in brackets.
    """
    from blindfair.templates import ONLY_EXACT, TEMPLATES, template_of

    if not template and not (attribute and notice):
        raise InputError("Give --attribute and --notice, or a --template.")
    if (page_host is None) != (page_url is None):
        raise InputError("Give --page-host and --page-url together.")
    asked = {name: names(listed) for name, listed in pairs(attribute, "--attribute").items()}
    if any(len(categories) < 2 for categories in asked.values()):
        raise InputError("Give each attribute two or more categories, as in sex=Female,Male.")
    fields: dict[str, Any] = given(
        attributes=[{"name": name, "categories": listed} for name, listed in asked.items()],
        notice=notice,
        contact=contact,
        lawful_basis=lawful_basis,
        questions=questions and read_json(questions),
        language=language,
        translations=[read_json(path) for path in translation or ()],
        purposes=names(purposes),
        decisions=names(kinds),
        expires=expires and expires.replace(tzinfo=UTC),
        retention_days=retention_days,
        max_attempts=attempts,
        privacy=given(epsilon=epsilon, delta=delta, exact=exact, audit_reserve=audit_reserve),
        page_host=given(name=page_host, url=page_url),
        hand_off=None if return_url is None else {"return_url": return_url},
        policy=given(
            rule=rule,
            equal_opportunity=equal_opportunity,
            equalised_odds=equalised_odds,
            min_disclosed=min_disclosed,
            groupings=groupings(test),
            min_group=min_group,
            min_accepted=min_accepted,
            min_refused=min_refused,
            covariance=covariance,
            valid_days=valid_days,
        ),
    )
    monitored = given(
        decisions=names(monitor_kinds),
        systems=monitor_system,
        wait_days=monitor_wait,
        budget=monitor_budget,
    )
    if monitored and not monitoring:
        raise InputError("With --no-monitoring, leave out the options that begin with --monitor.")
    if monitored or not monitoring:
        fields["monitoring"] = monitored or None
    fields.setdefault("privacy", {})  # or the template would warn in the words of the SDK
    terms = TEMPLATES[template](cohort, **fields) if template else bf.Terms(name=cohort, **fields)
    if audit_reserve is not None and not {"training", "audit"} <= set(terms.purposes):
        raise InputError("--audit-reserve applies only to a cohort for training and audit.")
    if min_refused is not None and not terms.policy.needs_labels:
        raise InputError("--min-refused applies only with --equal-opportunity or --equalised-odds.")
    regulator = bf.Regulator(home, address)
    status = regulator.propose(terms, modeler=modeler)
    lines = [f"Proposed {cohort}. It opens when the modeler accepts it.", *_needs(terms)]
    if template_of(terms) == "local-law-144" and not terms.privacy.exact:
        cure = "For every rate, propose another cohort with --exact before you invite anyone."
        say(f"{ONLY_EXACT} {cure}", err=True)
    if not terms.contact:
        lines.append("Its notice gives people no address to write to, as you gave no --contact.")
    if (exposure := terms.exposure).has_large_budget:
        lines.append(
            f"Its privacy budgets add up to ε = {exposure.total_epsilon:g}, so its notice warns "
            "people as an exact cohort's does. Lower --epsilon or --attempts to avoid that."
        )
    if monitoring and not terms.monitoring and {"certification", "audit"} <= set(terms.purposes):
        lines.append("It is not monitored, since answers are erased before their month is over.")
    if "certification" in terms.purposes:
        governed = {
            cells.key(kind.decision): kind.cohort
            for kind in regulator.kinds(modeler=status.modeler or "")
        }
        lines += [
            f"It does not govern {kind}, which another cohort names too. To certify on it, run "
            f"`blindfair cohort govern {cohort}` once it is open."
            for kind in terms.decisions
            if governed.get(cells.key(kind)) != cohort
        ]
    show(as_json, status, *lines)


@cohorts.command()
def govern(
    cohort: Cohort,
    home: HomeOption,
    kind: Kind = "",
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Regulator: from now on, certify a kind of decision on this cohort alone."""
    ruled = bf.Regulator(home, address).govern(cohort, decision=kind)
    show(as_json, ruled, f"Cohort {cohort} now governs {ruled.decision}.")


@cohorts.command()
def accept(
    cohort: Cohort, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Modeler: countersign a cohort. Read it first with `cohort show`."""
    show(as_json, bf.Modeler(home, address).accept(cohort), f"Cohort {cohort} is open.")


@cohorts.command()
def resume(
    cohort: Cohort, home: HomeOption, address: Address = None, as_json: Json = False
) -> None:
    """Lift a suspension. Read its reason first with `cohort show`."""
    show(as_json, bf.Operator(home, address).resume(cohort), f"Cohort {cohort} is open again here.")


@cohorts.command("list")
def list_cohorts(
    home: HomeOption, modeler: Modeler = "", address: Address = None, as_json: Json = False
) -> None:
    """Every cohort, with the least that any of its people has left."""
    found = bf.Operator(home, address).cohorts(modeler=modeler)
    rows = [
        (one.terms.name, one.state, one.submissions, f"{one.budget_left:.0%}", one.attempts_left)
        for one in found
    ]
    header = ["cohort", "state", "submissions", "least budget left", "least attempts left"]
    show(as_json, found, *by_modeler(header, rows, [one.modeler for one in found]))


@cohorts.command("show")
def show_cohort(
    cohort: Cohort,
    home: HomeOption,
    language: InLanguage = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """A cohort's terms, tables and ledger."""
    status = bf.Operator(home, address).cohort(cohort)
    show(as_json, status, *_described(status, language or status.terms.language))


def _needs(terms: "Terms") -> list[str]:
    from blindfair.rules import advice, margin

    if "certification" not in terms.purposes:
        return []
    lines = advice.label_needs(terms.policy)
    if not terms.exact_verdicts:
        lines += advice.needs(terms.policy)
        lines.append(margin.describe_misses(terms.policy.min_group, terms.max_attempts))
    return lines


def _least(left: object) -> str:
    return f"and everyone has at least {left} left"


def _reserve(terms: "Terms") -> list[tuple[str, str]]:
    applies = "training" in terms.purposes and terms.training_limit < 1
    return (
        [("for training", f"at most {terms.training_limit:.1%} of each person's")]
        if applies
        else []
    )


def _monitoring(terms: "Terms") -> str:
    if terms.monitoring is None:
        return "nothing"
    return (
        f"{', '.join(one.name for one in terms.monitored)}; {terms.monitoring.wait_days} days "
        f"after each month, with {terms.monitoring.budget:.0%} of each person's budget"
    )


def _described(status: "CohortStatus", language: str) -> list[str]:
    terms, policy = status.terms, status.terms.policy
    tested = ", ".join(grouping.name for grouping in terms.groupings(policy.groupings))
    rules = ", ".join(rule.name for rule in policy.rules)
    facts = [
        *([("modeler", status.modeler)] if status.modeler else []),
        ("state", f"suspended. {status.suspension}" if status.suspension else status.state),
        *((attribute.name, ", ".join(attribute.categories)) for attribute in terms.attributes),
        ("languages", ", ".join(terms.languages)),
        ("decisions", ", ".join(terms.decisions)),
        (
            "policy",
            f"{rules} by {tested}, groups of {policy.min_group} or more",
        ),
        ("monitored", _monitoring(terms)),
        *([("hand-off", f"returns to {terms.hand_off.return_url}")] if terms.hand_off else []),
        ("submissions", f"{status.submissions:,}"),
        *((f"table {name}", f"{rows:,} rows") for name, rows in status.tables.items()),
        (
            "budget",
            f"ρ = {terms.privacy.rho:.4g} for each person, {_least(f'{status.budget_left:.1%}')}",
        ),
        *_reserve(terms),
        ("attempts", f"{terms.max_attempts} for each person, {_least(status.attempts_left)}"),
    ]
    ledger = [
        (
            f"{one.at:%Y-%m-%d %H:%M}",
            one.job,
            one.kind,
            "exact" if one.exact else f"{one.budget:.1%}",
            "everyone" if one.people is None else f"{one.people:,}",
        )
        for one in status.ledger
    ]
    lines = [*columns(["cohort", terms.name], facts), *_needs(terms), ""]
    notice = terms.notice_in(language).naming("the regulator", "the modeler")
    lines += notice_lines(str(notice), notice.text)
    if terms.questions or terms.translations:
        lines += ["", *question_lines(terms, language)]
    return lines + [
        "",
        *columns(["spent (UTC)", "job", "kind", "budget", "people"], ledger),
    ] * bool(ledger)
