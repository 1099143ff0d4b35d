"""A standing from signed documents alone. docs/reference/monitoring.md gives the reasons."""

import math
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from cryptography import x509

from blindfair import cells
from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError
from blindfair.monitoring import wording
from blindfair.monitoring.bounds import critical
from blindfair.monitoring.history import MonitoringHistory, MonitoringReport
from blindfair.monitoring.pooling import (
    Covered,
    GroupingKey,
    Pool,
    Reading,
    Shortfall,
    grouping_key,
)
from blindfair.monitoring.standing import Cause, Finding, Reason, Standing
from blindfair.monitoring.wording import reason
from blindfair.record import now
from blindfair.rules import Policy

YEARLY_ERROR = 0.05  # the most that a year's looks may give a false `holds`, or a false `broken`
_YEAR, _RECENT = 12, 3  # periods
# How the error of `broken` is divided among the windows. Only the first sees a fall at once.
_WINDOWS = {1: 0.7, _RECENT: 0.2, _YEAR: 0.1}
_A_YEAR, _THREE_MONTHS = timedelta(days=365), timedelta(days=92)
# `holds` must survive all of these. The first that it does not survive is given as the cause.
_READINGS: dict[Cause, list[Reading]] = {
    "too-close": [Reading()],
    "no-decision": [Reading("refused"), Reading("accepted")],
    "response-rates": [Reading(one, weighted=True) for one in ("left out", "refused", "accepted")],
    "missing-shares": [Reading(one, True, True) for one in ("left out", "refused", "accepted")],
}

Periods = Sequence[Sequence[MonitoringReport]]  # the earliest first


def standing_of(
    history: MonitoringHistory | None,
    root: x509.Certificate,
    certificate: Certificate | None = None,
    *,
    at: datetime | None = None,
) -> Standing:
    """Work out what monitoring shows. It needs no connection, and checks every signature.

    Args:
        history: The signed history of one kind of decision or outside system, or None if it is not
            monitored. A copy knows nothing of what happened after it was issued.
        root: The regulator's root certificate, from `load_root`.
        certificate: One of that kind's certificates. By default the standing is the kind's own.
        at: The time, with a time zone, by which reports may be overdue. By default it is now.

    Returns:
        The finding, with its reasons, the groups that it covers and the ratio over time.
    """
    for document in filter(None, [certificate, history, *(history.reports if history else [])]):
        document.verify(root)
    return judge(history, certificate, at)


def judge(
    history: MonitoringHistory | None,
    certificate: Certificate | None = None,
    at: datetime | None = None,
    *,
    chart: bool = True,
) -> Standing:
    """As `standing_of`, for documents that are known to be the regulator's.

    Without `chart`, the standing has no `ratios`, which take most of the time.
    """
    if at and at.tzinfo is None:
        raise InputError("Give the time with a time zone.")
    if history is None:
        return _standing("unchecked", [reason("not-monitored")], at or now())
    if at and at < history.issued:
        raise InputError("The history was issued after that time. Use a copy from then.")
    at = at or max(now(), history.issued)
    if certificate:
        _check_belongs(certificate, history)
    policy = certificate.policy if certificate else history.policy
    periods = _by_period(history.reports)
    own = _by_period(_under(certificate, history.reports)) if certificate else periods
    looks = max(_YEAR, sum(one[0].until > periods[-1][0].until - _A_YEAR for one in periods))

    # Under the kind's rule too, so that a certificate is broken whenever its kind is.
    broken_rule = max(policy.rule, history.policy.rule)
    broken = _shortfall(periods, broken_rule / 100, looks)
    pool = broken[0] if broken else _last(own, _YEAR)
    groupings, share = _groupings(periods, certificate), history.min_share / 100
    covered = pool.larger_than(share, groupings)
    pooled = pool.ratio(covered) if pool.reports else None
    finding: Finding
    if broken:
        pair = {grouping_key(broken[1].group.grouping.split(" × ")): broken[1][1:]}
        pooled = pool.ratio(pair)
        finding, reasons = "broken", [wording.shortfall(pooled, broken[1], broken_rule)]
        reasons += _overdue(history, at)
    elif reasons := list(_unchecked(history, certificate, own, at)):
        finding = "unchecked"
    else:
        assert pooled
        reasons = list(_blocks(history, policy, _last(periods, _YEAR), at))
        reasons += _doubts(own, covered, policy.rule, looks)
        finding = "unclear" if reasons else "holds"
        reasons = reasons or [wording.met(pooled, policy.rule)]

    large = [group for groups in covered.values() for group in groups]
    rest = [group for key in groupings for group in pool.tables.get(key, ()) if group not in large]
    own_sample = any(report.links_from == "modeler" for report in pool.reports)
    if rest and finding != "broken":
        reasons.append(wording.small_groups(rest, history.min_share))
    if own_sample:
        reasons.append(reason("own-sample"))
    if any(report.answers_from == "records" for report in pool.reports):
        reasons.append(reason("from-records"))
    charted = _last(periods, _YEAR).larger_than(share, _groupings(periods))
    return _standing(
        finding,
        reasons,
        at,
        rule=(broken_rule if broken else policy.rule) or None,
        own_sample=own_sample,
        covered=large,
        not_covered=rest,
        ratios=[Pool(reports).ratio(charted) for reports in periods if chart],
        pooled=pooled,
        next_due=min((period.due for period in history.periods if period.waiting), default=None),
    )


def _standing(finding: Finding, reasons: list[Reason], at: datetime, **figures: Any) -> Standing:
    headline = wording.headline(finding, reasons[0].cause, figures.get("own_sample", False))
    return Standing(finding=finding, headline=headline, reasons=reasons, as_of=at, **figures)


def _check_belongs(certificate: Certificate, history: MonitoringHistory) -> None:
    same_kind = cells.key(certificate.decision) == cells.key(history.decision or "")
    if not same_kind or certificate.modeler.fingerprint != history.modeler.fingerprint:
        raise InputError(
            "The history is of another modeler or kind of decision than the certificate. "
            "Give the certificate's own."
        )


def _under(certificate: Certificate, reports: Iterable[MonitoringReport]) -> list[MonitoringReport]:
    """Those of periods that began in its time, whose people the model cannot have been fit to."""
    return [report for report in reports if certificate.in_force(report.since)]


def _by_period(reports: Iterable[MonitoringReport]) -> Periods:
    """Cohorts that run side by side make one period, or a second would shorten every window."""
    periods: list[list[MonitoringReport]] = []
    for report in sorted(reports, key=lambda report: (report.since, report.until)):
        if periods and report.since < max(other.until for other in periods[-1]):
            periods[-1].append(report)
        else:
            periods.append([report])
    return periods


def _last(periods: Periods, count: int) -> Pool:
    return Pool([report for reports in periods[-count:] for report in reports])


def _groupings(periods: Periods, certificate: Certificate | None = None) -> list[GroupingKey]:
    """Those that the certificate was tested by, or else those that were counted last."""
    if certificate:
        return [grouping_key(tested.attributes) for tested in certificate.groupings]
    counted = (list(Pool(reports).tables) for reports in reversed(periods))
    return next(filter(None, counted), [])


def _shortfall(periods: Periods, rule: float, looks: int) -> tuple[Pool, Shortfall] | None:
    """Bonferroni's bound over the looks of a year, the windows and the ordered pairs of groups."""
    errors: dict[int, float] = {}
    for window, part in _WINDOWS.items():  # while there are few periods, windows coincide
        count = min(window, len(periods))
        errors[count] = errors.get(count, 0) + part * YEARLY_ERROR
    for count, error in errors.items():
        pool = _last(periods, count)
        z = critical(error / looks / max(pool.ordered_pairs, 1))
        if worst := pool.worst_shortfall(z, rule):
            return pool, worst
    return None


def _overdue(history: MonitoringHistory, at: datetime) -> list[Reason]:
    late = [period for period in history.periods if period.waiting and period.due <= at]
    if not late:
        return []
    due = min(period.due for period in late)
    return [wording.overdue(due, stale=history.issued if history.issued < due else None)]


def _unchecked(
    history: MonitoringHistory, certificate: Certificate | None, own: Periods, at: datetime
) -> Iterator[Reason]:
    if certificate and not certificate.in_force(max(at, certificate.valid_from)):
        yield reason("not-in-force")
        return
    yield from _overdue(history, at)
    if history.periods and not any(period.waiting for period in history.periods):
        yield reason("ended")
    elif not own:
        yield wording.not_audited(earlier=bool(history.reports))
    elif _has_paused(history, own[-1][0].until):
        yield reason("no-answers", since=wording.day(own[-1][0].until))


def _has_paused(history: MonitoringHistory, counted_until: datetime) -> bool:
    """For over three months since then: in empty periods, or between one cohort and the next."""
    resumes = min(one.since for one in history.periods if one.waiting)
    ends = [one.until for one in history.periods if one.empty]
    return max([resumes, *ends]) > counted_until + _THREE_MONTHS


def _blocks(
    history: MonitoringHistory, policy: Policy, year: Pool, at: datetime
) -> Iterator[Reason]:
    """What rules `holds` out, whatever the counts say."""
    pooled = {report.id for report in year.reports}
    miscounts = [
        one.result for one in history.miscounts if one.report in pooled or at < one.found + _A_YEAR
    ]
    if "counted-otherwise" in miscounts:
        yield reason("miscounted")
    if "no-answer" in miscounts:
        yield reason("not-shown")
    lost = max((period.lost for period in history.periods if period.lost), default=None)
    if lost and at < lost + _THREE_MONTHS:
        yield reason("lost", on=wording.day(lost), until=wording.day(lost + _THREE_MONTHS))
    if not policy.rule or policy.needs_labels or policy.covariance is not None:
        yield reason("rule-not-checkable")


def _doubts(periods: Periods, covered: Covered, percent: float, looks: int) -> list[Reason]:
    """Why the counts do not show that the rule is met.

    Every pair and every reading must pass, so only the looks add to the chance of a false `holds`.
    """
    if not percent:
        return []
    if not covered:
        return [reason("no-groups")]
    year, z, rule = _last(periods, _YEAR), critical(YEARLY_ERROR / looks), percent / 100
    for cause, readings in _READINGS.items():
        if any(year.least_ratio(z, covered, reading) < rule for reading in readings):
            named = cause if _is_seen(cause, year, z) else "too-close"
            return [reason(named, rule=f"{percent:g}%", missing=f"{year.missing:,}")]
    recent = _last(periods, _RECENT)
    latest = recent.ratio(covered)
    if latest.ratio is None or any(key not in recent.tables for key in covered):
        return [reason("few-recent")]
    if latest.ratio < rule:
        return [reason("recent-shortfall", rule=f"{percent:g}%")]
    return []


def _is_seen(cause: Cause, year: Pool, z: float) -> bool:
    """A reading also adds noise, so it can fail for a lender that hid nothing."""
    if cause == "no-decision":
        return year.overall.undecided > z * math.sqrt(year.overall.variance)
    if cause == "response-rates":
        return year.weight(-z, "left out") < 1
    return True
