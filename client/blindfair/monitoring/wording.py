"""The sentences of standings and spot checks, for a public that has never heard our words."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from blindfair.monitoring.pooling import Shortfall
from blindfair.monitoring.spot_check import SpotFinding, SpotResult
from blindfair.monitoring.standing import Cause, Finding, Group, Ratio, Reason

_MOST_NAMES = 12

_HEADLINES: dict[Finding, str] = {
    "broken": "Real decisions break the fairness rule.",
    "unchecked": "Real decisions have not been checked yet.",
    "holds": "Real decisions meet the fairness rule.",
    "unclear": "It is not clear whether real decisions meet the fairness rule.",
}
_UNCHECKED: dict[Cause, str] = {
    "not-monitored": "Real decisions are not checked.",
    "overdue": "A check of real decisions is overdue.",
    "ended": "Real decisions are no longer checked.",
    "not-in-force": "Real decisions are not checked against this certificate.",
    "no-answers": "Recent decisions have not been checked.",
}
_SENTENCES: dict[Cause, str] = {
    "not-monitored": "There are no monthly checks for this kind of decision.",
    "ended": "The monthly checks have ended.",
    "not-in-force": "The certificate is not in force.",
    "no-answers": "No new applicant who answered the questions has been counted since {since}.",
    "rule-not-checkable": "The rule depends on scores, or on how things turned out later, such as "
    "who repaid a loan. The monthly checks see only decisions, so they cannot confirm it.",
    "miscounted": "A spot check found that a person was not counted with the decision that they "
    "were given. So the counts cannot be relied on.",
    "not-shown": "In a spot check, the lender did not show how it had counted a person. So the "
    "counts cannot be relied on.",
    "lost": "A check was given up on {on}, and its result is not known. So the rule cannot be "
    "confirmed before {until}.",
    "no-groups": "The checks do not hold the groups that would have to be compared.",
    "too-close": "The counts do not show beyond doubt that each group is accepted at least {rule} "
    "as often as every other. They do not show the opposite beyond doubt either.",
    "few-recent": "Too few people were counted in the latest checks to tell whether the rule is "
    "still met.",
    "recent-shortfall": "In the latest checks, one group was accepted less than {rule} as often as "
    "another. That may still be chance.",
    "no-decision": "The lender reported no decision for some people. The rule may not be met if "
    "they were in fact refused, or in fact accepted.",
    "response-rates": "Refused people answered the questions less often than accepted people. The "
    "rule may not be met once that is allowed for.",
    "missing-shares": "Some people who answered were left out of the counts ({missing}). The rule "
    "may not be met if they were counted.",
    "own-sample": "The lender handed out the links to the questions itself, so it could choose who "
    "was asked.",
    "from-records": "Some or all of the answers were loaded from records, and were not given by "
    "the applicants themselves.",
}
_SHOWN = "counted this person as {counted}, going by decisions from {since} to {until}."
_SPOT_FINDINGS: dict[SpotResult, str] = {
    "counted": f"The check of “{{name}}” {_SHOWN}",
    "counted-otherwise": f"The check of “{{name}}” {_SHOWN} The lender's register says otherwise.",
    "left-out": "The check of “{name}” left this person out, although they had answered.",
    "no-answer": "The lender did not show how the check of “{name}” counted this person. The "
    "regulator keeps asking, and the rule is not confirmed meanwhile.",
    "pending": "The lender could not be reached. It has until {due} to show how the check of "
    "“{name}” counted this person. Ask again later.",
    "waiting": "The check of “{name}” that will count this person is planned for {until}.",
    "not-monitored": "No count of this person can be shown for “{name}”. They have given no "
    "answers for audits, their answers were withdrawn or erased, or they did not first answer in a "
    "period that is checked.",
    "lost": "The check of “{name}” that would have counted this person was never completed.",
}


def spot_finding(name: str, result: SpotResult, **fields: Any) -> SpotFinding:
    words = {key: day(value) for key, value in fields.items() if isinstance(value, datetime)}
    counted = fields.get("counted")
    counted = "having had no decision" if counted == "no decision" else counted
    sentence = _SPOT_FINDINGS[result].format(name=name, counted=counted, **words)
    return SpotFinding(name=name, result=result, sentence=sentence, **fields)


def headline(finding: Finding, cause: Cause, own_sample: bool) -> str:
    if finding == "holds" and own_sample:
        return "Real decisions meet the fairness rule, on the lender's own sample."
    return _UNCHECKED.get(cause, _HEADLINES[finding])


def reason(cause: Cause, **values: str) -> Reason:
    return Reason(cause=cause, sentence=_SENTENCES[cause].format(**values))


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def shortfall(pooled: Ratio, found: Shortfall, rule: float) -> Reason:
    # Rounded down, so that no shortfall reads as the rule's own figure.
    often = f"less than {rule:g}%" if pooled.ratio is None else f"about {_percent(pooled.ratio)}"
    return Reason(
        cause="shortfall",
        sentence=f"{_among(pooled)}, the group {_named(found.group)} was accepted {often} as often "
        f"as the group {_named(found.rival)}. The rule asks for at least {rule:g}%. The gap is too "
        "large to be chance.",
    )


def met(pooled: Ratio, rule: float) -> Reason:
    return Reason(
        cause="met",
        sentence=f"{_among(pooled)}, each group that was compared was accepted at least {rule:g}% "
        "as often as every other. The margin is too large to be chance.",
    )


def overdue(due: datetime, stale: datetime | None) -> Reason:
    sentence = f"A check was due by {day(due)}, and has not been done."
    if stale:
        sentence = (
            f"A check was due by {day(due)}, and this copy of the history is from {day(stale)}. "
            "Get a newer copy."
        )
    return Reason(cause="overdue", sentence=sentence)


def not_audited(earlier: bool) -> Reason:
    sentence = "The first monthly check has not been done yet."
    if earlier:
        sentence = "No period that began after this certificate was issued has been checked yet."
    return Reason(cause="not-audited", sentence=sentence)


def small_groups(groups: Sequence[Group], share: float) -> Reason:
    names = [_named(group) for group in groups[:_MOST_NAMES]]
    if more := len(groups) - len(names):
        names.append(f"and {more:,} more")
    return Reason(
        cause="small-groups",
        sentence=f"The rule can be confirmed only between groups that each make up more than "
        f"{share:g}% of the answers. That leaves out {', '.join(names)}. A clear shortfall in any "
        "of these would still be reported.",
    )


def _among(pooled: Ratio) -> str:
    return (
        f"Among {pooled.people:,} people who answered from {day(pooled.since)} to "
        f"{day(pooled.until)}"
    )


def _named(group: Group) -> str:
    return f"“{group.name}” ({group.grouping})"


def _percent(ratio: float) -> str:
    return f"{math.floor(100 * ratio)}%"
