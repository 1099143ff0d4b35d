"""What an outcome says of audits and of silence."""

from datetime import timedelta

import pytest

from blindfair.documents import unanswered
from blindfair.documents.audit_finding import AuditFinding, summarise
from blindfair.documents.unanswered import Unanswered
from blindfair.record import now

DAY = timedelta(days=1)


@pytest.mark.parametrize(
    ("results", "tally", "told"),
    [
        (["not-in-cohort", "not-in-cohort"], "no answers under its id (2)", 1),
        (
            ["counted", "not-in-cohort"],
            "counted as it was given (1), no answers under its id (1)",
            0,
        ),
        (["left-out", "counted", "counted"], "left out (1), counted as it was given (2)", 0),
        (["counted-otherwise", "pending"], "counted otherwise (1), not checked yet (1)", 0),
    ],
)
def test_a_summary_counts_each_result_and_tells_the_gravest(results, tally, told):
    findings = [
        AuditFinding(audit="a", cohort="c", issued=now(), result=result, sentence=f"No. {place}.")
        for place, result in enumerate(results)
    ]
    assert summarise(findings).endswith(f"{len(results)} audits are: {tally}. No. {told}.")


@pytest.mark.parametrize(
    ("causes", "results"),
    [
        ("unreachable unable unreachable unable", "pending pending no-answer no-answer"),
        ("queued queued queued unreachable", "pending pending no-answer no-answer"),
        ("unreachable unreachable queued unable", "pending pending no-answer no-answer"),
        ("unreachable invalid unreachable queued", "pending no-answer no-answer no-answer"),
    ],
)
def test_neither_silence_nor_a_full_queue_buys_more_time(monkeypatch, causes, results):
    """One try a day, with two days to answer."""
    start, state, found = now(), None, []
    for day, cause in enumerate(causes.split()):
        monkeypatch.setattr(unanswered, "now", lambda day=day: start + day * DAY)
        state = Unanswered.after(cause, state, 2 * DAY)
        found.append(state.judge()[0])
    assert found == results.split()
