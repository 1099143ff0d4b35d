"""Audits and monthly checks, in words, tables and charts for the public."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from blindfair.audit import AuditReport
from blindfair.monitoring.history import MonitoringReport
from blindfair.monitoring.pooling import Counts, Pool
from blindfair.monitoring.standing import Ratio
from blindfair.pages import audit, audit_amounts
from blindfair.pages.charts import Axis, Estimate, Trend
from blindfair.pages.layout import Cell, Page, Section, Table, Tone, day
from blindfair_services.site.registry.entries import KindEntry

NO_FIGURE = "–"
_VISIBLE = 2  # standard deviations of noise, under which a group's size is not shown
_MOST_TICKS = 5
# A report's signed notes are in our own words. The signed file keeps them.
_PLAINLY = {
    "he modeler": "he organisation",
    " for this cohort": "",
    "the certificate's schema": "those that were tested",
    "audit an exact cohort, whose notice tells people that counts are exact": "an audit needs "
    "exact counts, and people must be told so before they answer",
}


def audit_page(report: AuditReport) -> Page:
    """It is never green: one audit cannot show that a rule holds in use."""
    page = audit_amounts.page(report) if report.basis == "amounts" else audit.page(report)
    return replace(
        page,
        tone="plain" if page.tone == "good" else page.tone,
        points=list(map(_plainly, page.points)),
        notes=list(map(_plainly, page.notes)),
        statements={name: _plainly(text) for name, text in page.statements.items()},
        glossary={term: text for term, text in page.glossary.items() if term != page.kind},
    )


def check_page(reports: Sequence[MonitoringReport], ratio: Ratio, rule: float | None) -> Page:
    """One period, which has a report from each cohort that ran in it."""
    headline = "Too few people were counted to compare the groups"
    summary = "The noise that protects people's answers hides the result of so small a check."
    if ratio.ratio is not None and ratio.lowest and ratio.highest:
        headline = (
            f"“{ratio.lowest.name}” was accepted about {percent(ratio.ratio)} as often as "
            f"“{ratio.highest.name}”"
        )
        summary = (
            "That is the widest gap between two of the larger groups. Allowing for chance, the "
            f"true figure is likely to be {span(ratio)}."
        )
    if rule:
        summary += f" The rule asks for at least {rule:g}%."
    never = [report.never_answered for report in reports]
    notes = [
        "One check does not decide the finding. That rests on up to twelve, and needs stronger "
        "evidence than the range above.",
        "Counts carry random noise to protect people's answers, so they need not add up.",
        "People who did not give their group are in no row.",
        f"The organisation says that it also accepted {sum(one.accepted for one in never):,} and "
        f"refused {sum(one.refused for one in never):,} people who never answered the questions.",
    ]
    if any(report.links_from == "modeler" for report in reports):
        notes.append("The organisation handed out the questions, so it could choose who was asked.")
    if any(report.answers_from == "records" for report in reports):
        notes.append("Some or all of the answers came from records, not from people themselves.")
    pool = Pool(reports)
    facts = {
        "People counted": f"{ratio.people:,}",
        "People who answered and were left out": f"{pool.missing:,}",
        "Checked on": day(max(report.issued for report in reports)),
    }
    columns = [Cell(name) for name in ("Group", "Accepted", "Refused", "No decision", "Rate")]
    sections = [
        Section(
            f"By {next(iter(groups)).grouping}",
            "The rate is the part that was accepted, of those with a decision.",
            Table(
                "People who first answered in this period",
                columns,
                [[Cell(group.name), *_figures(counts)] for group, counts in groups.items()],
            ),
        )
        for groups in pool.tables.values()
        if groups
    ]
    tone: Tone = "bad" if is_short(ratio, rule) else "plain"
    title = period_name(ratio.since, ratio.until)
    return Page("Monthly check", title, tone, headline, summary, facts, sections, notes, {})


def trend(kind: KindEntry) -> Trend | None:
    ratios, rule = kind.standing.ratios, kind.standing.rule
    if not ratios:
        return None
    start, end = ratios[0].since, max(ratios[-1].until, ratios[0].since + timedelta(seconds=1))

    def place(moment: datetime) -> float:
        return (moment - start) / (end - start)

    estimates = [
        Estimate(
            place(one.since + (one.until - one.since) / 2),
            None if one.ratio is None else 100 * one.ratio,
            (100 * one.low, 100 * one.high),
            "bad" if is_short(one, rule) else "plain",
        )
        for one in ratios
    ]
    lowest = min(100 * min(one.low for one in ratios), (rule or 100) - 10)
    return Trend(
        "Each dot is one check. It shows how often the least accepted group was accepted, compared "
        "with the most accepted. 100% is equal. The bar is the likely range, a 95% interval. Very "
        "small groups are left out here, and are on each check's own page.",
        Axis.around([max(lowest, 0), 100]),
        rule,
        estimates,
        [(place(moment), label) for moment, label in _ticks(start, end)],
    )


def is_short(ratio: Ratio, rule: float | None) -> bool:
    """Whether its whole interval is under the rule."""
    return 100 * ratio.high < (rule or 0)


def percent(ratio: float) -> str:
    """Rounded down, so that no shortfall reads as the rule's own figure."""
    return f"{math.floor(100 * ratio + 1e-9)}%"


def span(ratio: Ratio) -> str:
    return f"{percent(ratio.low)} to {math.ceil(100 * ratio.high - 1e-9)}%"


def period_name(since: datetime, until: datetime) -> str:
    since, until = since.astimezone(UTC), until.astimezone(UTC)
    if since == _month(since) and until == _month(since, later=1):
        return f"{since:%B %Y}"
    first, last = day(since), day(max(since, until - timedelta(microseconds=1)))
    return first if first == last else f"{first} to {last}"


def _figures(counts: Counts) -> list[Cell]:
    rate = counts.rate()
    if rate.people <= _VISIBLE * rate.noise:
        return [*[Cell(NO_FIGURE)] * 3, Cell(NO_FIGURE, "too few")]
    people = (counts.accepted, counts.refused, counts.undecided)
    return [*(Cell(f"{max(count, 0):,.0f}") for count in people), Cell(f"{rate.estimate:.1%}")]


def _ticks(start: datetime, end: datetime) -> list[tuple[datetime, str]]:
    """The firsts of some months, few enough for a phone."""
    months: list[datetime] = []
    while (month := _month(start, later=len(months))) < end:
        months.append(month)
    months = [month for month in months if month >= start]
    step = next((step for step in (1, 3, 6) if len(months) < step * _MOST_TICKS), None)
    if step:
        ticks = [(month, f"{month:%b %Y}") for month in months if (month.month - 1) % step == 0]
    else:
        years = [(month, str(month.year)) for month in months if month.month == 1]
        ticks = years[:: math.ceil(len(years) / _MOST_TICKS)]
    return ticks or [(start + (end - start) / 2, period_name(start, end))]


def _month(moment: datetime, later: int = 0) -> datetime:
    moment = moment.astimezone(UTC)
    year, month = divmod(12 * moment.year + moment.month - 1 + later, 12)
    return datetime(year, month + 1, 1, tzinfo=UTC)


def _plainly(text: str) -> str:
    for ours, plain in _PLAINLY.items():
        text = text.replace(ours, plain)
    return text
