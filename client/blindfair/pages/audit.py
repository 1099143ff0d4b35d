"""An audit report as a page, for a reader who knows neither statistics nor blindfair."""

from dataclasses import replace

from blindfair.audit import AuditReport
from blindfair.audit.report import Live
from blindfair.pages import audit_findings, audit_tables
from blindfair.pages.audit_findings import Finding, about, size_text
from blindfair.pages.audit_flags import Flag, chance, flags
from blindfair.pages.layout import Cell, Page, Section, Table

NOT_GIVEN = "Not given"
_MOST_FLAGS = 10  # at the top of the page. Every flag is in its own table too.
# Earlier reports signed a note that began so, and blamed the modeler for people of other periods.
_EARLIER_NOTE = "People who answered, but for whom the "


def page(report: AuditReport) -> Page:
    sections = [audit_tables.section(report, table) for table in report.tables]
    whole = framed(report, audit_findings.finding(report), sections, _glossary(report))
    return replace(whole, lead=_flags(report))


def framed(
    report: AuditReport, finding: Finding, sections: list[Section], glossary: dict[str, str]
) -> Page:
    """A page with these parts, and with what every audit says of itself."""
    identifiers = {
        "Audit id": report.id,
        "Certificate": report.plan.certificate,
        "Cohort": f"{report.cohort} ({report.cohort_id})",
    }
    return Page(
        "Bias audit",
        report.plan.tool or report.plan.system or report.cohort,
        finding.tone,
        finding.headline,
        finding.summary,
        points=finding.points,
        facts=_given(_facts(report)),
        statements=_given(_statements(report)),
        sections=sections,
        notes=[
            report.describe_others() if note.startswith(_EARLIER_NOTE) else note
            for note in report.notes
        ],
        glossary=glossary,
        identifiers=_given(identifiers),
        signer=report.parties.regulator,
    )


def period(report: AuditReport) -> str | None:
    """When the audited decisions were made, if the report knows."""
    if (live := report.live) is None:
        return report.plan.period
    start = max(live.since or live.logged_since, live.logged_since)
    return f"{start:%Y-%m-%d %H:%M %Z} to {live.until:%Y-%m-%d %H:%M %Z}"


def favourable(report: AuditReport) -> str:
    """What the report means by "selected"."""
    source = report.source
    column = f" in the column '{source.column}'" if source.column else ""
    if report.plan.certificate:
        return f"A favourable decision under certificate {report.plan.certificate}"
    if report.plan.system:
        return f"A favourable decision in a receipt for {report.plan.system}"
    if report.basis == "amounts":
        return f"A {'lower' if source.favourable == 'low' else 'higher'} amount{column}"
    if report.basis == "scores":
        return f"A score {'below' if source.favourable == 'low' else 'above'} the median{column}"
    if not column:
        return "A favourable decision"
    text = f"The value {_either(source.favourable, *source.also_favourable)}{column}"
    return f"{text}, and not {_either(*source.unfavourable)}" if source.unfavourable else text


def _either(*values: str | None) -> str:
    return " or ".join(f"'{value}'" for value in values)


def _flags(report: AuditReport) -> Table | None:
    """The significant ones, if there are any. Among many small groups, the rest are mostly luck."""
    found = flags(report)
    shown = ([flag for flag in found if flag.significant] or found)[:_MOST_FLAGS]
    if not shown:
        return None
    caption = "Findings, with the strongest evidence first"
    if len(shown) < len(found):
        caption = f"The strongest {len(shown)} of {len(found):,} findings in the tables below"
    return Table(
        caption,
        [Cell("Group"), Cell("Ratio", f"{report.plan.confidence:g}% interval"), Cell("Finding")],
        [_flag_line(flag, report) for flag in shown],
        figures=False,
    )


def _flag_line(flag: Flag, report: AuditReport) -> list[Cell]:
    row, words = flag.row, flag.describe(report)
    where = row.job_category or ("all job categories" if report.source.job_categories else "")
    size = row.people and f"{about(report)}{size_text(row.people, report)}"
    return [
        Cell(row.group, ", ".join(part for part in (where, size) if part)),
        audit_tables.ratio_cell(flag.ratio, flag.interval, flag.tone, report),
        Cell(words.capitalize() if flag.measure == "Impact ratio" else f"{flag.measure}: {words}"),
    ]


def _facts(report: AuditReport) -> dict[str, str | None]:
    plan, (modeler, regulator) = report.plan, report.parties
    assessed = "People assessed" if plan.max_applications == 1 else "Applications assessed"
    attributes = [
        table
        for table in report.tables
        if table.job_category is None and len(report.table(table.grouping)[0].categories) == 1
    ]
    facts = {
        "Date of audit": f"{report.issued:%Y-%m-%d}",
        "Distribution date": f"{plan.distribution_date or _required(report)}",
        "Organisation audited" if modeler == "modeler" else modeler.capitalize(): report.modeler,
        regulator.capitalize(): report.regulator,
        "Period of the decisions": period(report),
        assessed: f"{report.people + report.unmatched:,}",
        **{f"Unknown {one.grouping}": f"{about(report)}{one.unknown:,}" for one in attributes},
        "Counts": "Exact" if report.rho is None else "With privacy noise",
        "Threshold": None if plan.bounds else f"{plan.threshold:g}%",
    }
    return {**facts, **(_live_facts(report, report.live) if report.live else {})}


def _live_facts(report: AuditReport, live: Live) -> dict[str, str | None]:
    outside = None
    if live.outside_schema is not None:
        decisions = max(report.people + report.unmatched + live.over_cap, 1)
        outside = f"{live.outside_schema:,} ({live.outside_schema / decisions:.1%})"
    return {
        "Decisions left out": f"{live.over_cap + live.withdrawn:,}",
        "Decisions on values that the certificate does not cover": outside,
    }


def _statements(report: AuditReport) -> dict[str, str | None]:
    plan, source = report.plan, report.source
    exclusions = None
    if any("excluded" in row.marks for row in report.rows):
        figures = "gaps" if plan.bounds else "impact ratios"
        exclusions = f"Groups under 2% of their table are left out of the {figures}. Reason: "
        exclusions += plan.exclusion_reason or NOT_GIVEN
    outcome = f"'{source.positive}' in the column '{source.outcome_column}'"
    return {
        "Source of the data": plan.data_source or _required(report),
        "Counted as favourable": favourable(report),
        "Positive outcome": outcome if source.outcome_column else None,
        "How groups are known": _answers(report),
        "Who invited people": _inviter(report),
        "Exclusions": exclusions,
        "Remarks": plan.remarks,
    }


def _answers(report: AuditReport) -> str:
    """Only answers that came one by one can be said to have been read by nobody."""
    modeler, regulator = report.parties
    if report.answers_from == "people":
        return (
            "People were asked, and each answer came by itself with that person's invitation. It "
            f"was split between the {modeler} and the {regulator}, and neither part can be read "
            "alone."
        )
    if report.answers_from == "records":
        return (
            "Some or all of people's answers were loaded from existing records. Whoever kept or "
            "loaded those records could read them."
        )
    return (
        "From people's answers. This report does not record whether they sent those themselves, "
        "or whether someone loaded them from existing records."
    )


def _inviter(report: AuditReport) -> str:
    modeler, regulator = report.parties
    if report.links_from == "regulator":
        return f"The {regulator} issued every invitation."
    return (
        f"The {modeler} handed out links on its own site. So it could choose who was asked, or "
        "answer in their place."
    )


def _required(report: AuditReport) -> str:
    """The city's law wants these items published, so their absence must show."""
    return NOT_GIVEN if report.template == "local-law-144" else ""


def _given(items: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in items.items() if value}


def _glossary(report: AuditReport) -> dict[str, str]:
    plan, (modeler, regulator) = report.plan, report.parties
    threshold, luck = f"{plan.threshold:g}%", chance(report)
    glossary = {
        "Bias audit": "A comparison of how often different groups got a favourable result. The "
        f"{modeler} is the organisation whose results these are, and the {regulator} ran the "
        "audit.",
        "Group": "People who gave the same answer. A group with × in its name gave both answers, "
        "so one person is counted in several tables.",
        "Impact ratio": "A group's rate divided by the highest rate in its table. If 30% of one "
        "group are selected and 50% of the highest, the ratio is 0.6, or 60%.",
        "Interval": "The small figures beside a rate or ratio. They are the range that fits the "
        f"counts, allowing for {luck}, and for another group being truly the highest.",
        f"Clearly under {threshold}": f"The ratio's whole interval is under {threshold}.",
        f"Beyond {luck}": "Equal treatment would seldom give so large a gap in rates. This is also "
        f"called significant. It does not show that the true ratio is under {threshold}, or why "
        "there is a gap. Each table is tested by itself, so among many, one may show a gap by "
        "luck.",
        "Unknown": "Those who were assessed and are in none of the table's groups. They declined "
        "the question, or the audit had no answers from them: they never answered, withdrew, or "
        "did not agree to audits, or their answers could not be used.",
        "Z and p": "How unusual the gap to the reference would be if the two true rates were "
        "equal. The highest of many rates is partly luck, so the adjusted p multiplies Fisher's by "
        "the number of comparisons. A gap is called significant if the adjusted p is under "
        f"{1 - plan.confidence / 100:.2g}.",
        "Range given non-answers": "How low or high the ratio could be if all the unknown were "
        "placed in the groups where they change it most.",
    }
    if report.rho is None:
        glossary["Undefined"] = (
            "There is nothing to divide by: the group is empty, or nobody was selected."
        )
    if audit_findings.against_named_group(report):
        glossary["Ratio to reference"] = (
            "A group's rate divided by that of the group that the request named. The four-fifths "
            "rule divides by the highest rate, which can give lower ratios."
        )
    if report.rho is not None:
        glossary["Noise"] = (
            "Random numbers are added to the counts, to protect people's answers "
            f"(zero-concentrated differential privacy, ρ = {report.rho:.3g}). A group that is too "
            "small to measure through them has no figures, and may have the highest or lowest rate."
        )
    if report.has_outcomes:
        glossary["Error rates"] = (
            "The true-positive rate is the part selected among those whose outcome was positive, "
            "and the false-positive rate that among those whose outcome was negative. Each ratio "
            "is to the highest such rate."
        )
    return glossary
