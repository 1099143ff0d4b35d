"""What a report says about the limits of its own figures. The notes are signed with it."""

from collections.abc import Iterator, Sequence

from blindfair.audit.report import AuditReport, Live
from blindfair_services.audit.exact_guard import MIN_EXACT_CELL
from blindfair_services.audit.protocol.layout import Case
from blindfair_services.audit.report.analysis import has_error_rates


def notes(report: AuditReport, cases: Sequence[Case]) -> tuple[str, ...]:
    origin = _signed(report, report.live) if report.live else _supplied(report)
    return (*origin, *_counting(report), *_outcomes(report, cases))


def _supplied(report: AuditReport) -> Iterator[str]:
    supplied = report.basis + (" and outcomes" if report.has_outcomes else "")
    yield (
        f"The {supplied} are as the {report.parties.modeler} supplied them. The audit does not "
        "show that they are complete, or that they are the ones that were acted on."
    )
    if (outside := report.outside_bounds) and (levels := report.plan.amount_levels):
        yield (
            f"Each amount was rounded at random to one of {len(levels)} levels, from "
            f"{levels[0]:,.12g} to {levels[-1]:,.12g}, in a way that keeps the mean. Every "
            f"interval allows for that. The rounding and the standard deviations are the "
            f"{report.parties.modeler}'s own word."
        )
        if outside.below or outside.above:
            yield (
                f"Amounts outside those bounds count as the nearer one: {outside.below:,} below "
                f"and {outside.above:,} above. A gap out there is not seen."
            )
    if report.basis == "scores":
        side = "below" if report.source.favourable == "low" else "above"
        yield (
            f"A favourable score is one {side} the median of the full sample, which includes "
            "everyone who did not answer."
        )


def _signed(report: AuditReport, live: Live) -> Iterator[str]:
    modeler, regulator = report.parties
    yield (
        f"These are decisions for which the {modeler} signed receipts. Anyone who answered can "
        f"challenge their receipt at the {regulator}, and learn whether this audit counted it "
        "truly. A decision that was given without a receipt is not covered."
    )
    if live.since is None or live.since < live.logged_since:
        yield f"The {modeler}'s log of them for this cohort begins on {live.logged_since:%Y-%m-%d}."
    for gap in live.gaps:
        yield f"The {modeler} lost its log {gap.describe()}. " + (
            "It states that it has put every decision back from its receipts."
            if gap.closed
            else "Any number of decisions from that time may be missing here. It can put them "
            "back from its receipts, for a new audit."
        )
    if live.over_cap:
        yield (
            f"At most {report.plan.max_applications} of a person's different decisions count. "
            f"Later ones that were left out: {live.over_cap:,}."
        )
    if live.withdrawn:
        yield (
            "Decisions that were left out because their person withdrew, or the time to keep "
            f"their answers had ended: {live.withdrawn:,}."
        )
    if live.outside_schema:
        yield (
            f"Decisions with a value outside the certificate's schema, by the {modeler}'s count: "
            f"{live.outside_schema:,}. The certificate does not speak of such people."
        )


def _counting(report: AuditReport) -> Iterator[str]:
    if report.over_budget:
        yield (
            "People left out of every figure, because earlier results had used too much of their "
            f"privacy budget: {report.over_budget:,}."
        )
    if not report.plan.by_job_category:
        yield "The audit asked only for overall tables, which can hide a gap in one job category."
    if report.without_decision:
        yield report.describe_others()
    if report.plan.max_applications > 1:
        yield (
            f"A person counts once for each application, up to {report.plan.max_applications}. "
            "Intervals treat a person's applications as independent."
        )
    if report.pooled:
        outcomes = ", and as many or none with each outcome" if report.has_outcomes else ""
        yield (
            f"These job categories are counted together: {'; '.join(report.pooled)}. Exact counts "
            f"could reveal people's answers unless each table has at least {MIN_EXACT_CELL} "
            f"selected and {MIN_EXACT_CELL} rejected{outcomes}. That these were too "
            f"small is the {report.parties.modeler}'s own word."
        )
    if report.rho is None:
        yield "The counts are exact, as the terms agreed for this audit allow."
    else:
        yield (
            "Counts carry random noise to protect people's answers, so they need not add up. "
            "Every interval and test allows for it."
        )
    if report.basis == "amounts":
        if any("hidden_by_noise" in row.marks for row in report.rows):
            yield "Groups whose size cannot be told from the noise have no figures."
        return
    if report.plan.references and all(row.reference_ratio is None for row in report.rows):
        yield "Too few of the named reference group were selected to compare others with it."
    if any(row.people is None for row in report.rows):
        yield (
            "Groups whose size cannot be told from the noise have no figures. To publish every "
            "group's rate, audit an exact cohort, whose notice tells people that counts are exact."
        )


def _outcomes(report: AuditReport, cases: Sequence[Case]) -> Iterator[str]:
    if not report.has_outcomes:
        return
    if not has_error_rates(cases):
        yield "There are no error rates, since outcomes are known for only one of the decisions."
    elif any(case.outcome is None for case in cases):
        yield (
            "Some outcomes are blank. The intervals of error rates cover every way to fill them "
            "in, and a rate that they could move by over ten points has only its interval."
        )
