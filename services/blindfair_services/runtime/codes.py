"""Why a job stopped, as the other party is told: a fixed code with no data in it."""

from blindfair.errors import (
    BlindfairError,
    CheckFailedError,
    InputError,
    JobError,
    RefusedError,
    UnavailableError,
)

_REFUSALS = {
    "cohort": "the cohort is not open there. Compare `blindfair cohort list` at both parties.",
    "suspended": "the cohort is suspended there, since a job failed a check or stopped late. Its "
    "operator can see why with `blindfair cohort show`, and then run `blindfair cohort resume`.",
    "budget": "by its count, too many of the people have too little privacy budget left. Give a "
    "smaller --budget, or use new people.",
    "reserve": "the terms keep part of each person's privacy budget for audits. Give a smaller "
    "--budget, or train on new people.",
    "attempts": "too many people in the table have used all their certification attempts. The "
    "regulator must load a table of new people.",
    "exact-audit": "too many of the people have had their one exact audit. Ask for a noisy audit.",
    "runs": "too many of the people have been in as many such jobs as one person may. Use new "
    "people.",
    "table": "it holds no such table for this cohort. Ask its operator to load it.",
    "column": "a column of the model does not fit the regulator's table. Compare the model with "
    "`blindfair schema`.",
    "people": "no row of the table matches a submission for this purpose. Check the ids.",
    "early": "it is still collecting answers. Ask its operator to load the table again when that "
    "has ended.",
    "revoked": "a revocation has suspended this kind of decision. Ask its operator to lift that.",
    "governed": "this cohort does not govern this kind of decision. See `blindfair certificate "
    "kinds`, or ask its operator to run `blindfair cohort govern`.",
    "applications": "someone has more applications than the audit allows. Raise "
    "--max-applications.",
    "amounts": "its table holds amounts, such as prices or pay. Give --bounds with the lowest and "
    "the highest that you expect.",
    "no-amounts": "its table holds no amounts. Leave out --bounds, or ask its operator to load the "
    "table with --amount.",
    "outside-bounds": "over half of its amounts are outside the bounds. Ask its operator for their "
    "unit, and correct --bounds.",
    "too-large": "the report would have too many rows. Name fewer groups with --by, or give "
    "--overall-only.",
    "decisions": "it signed no such decision in that period while the cohort was open. Check the "
    "name and the dates.",
    "clock": "its clock is behind ours. Set both clocks, or end the period earlier with --until.",
    **{
        f"few-{decision}": f"too few people were {decision} for an exact audit. It needs 30 among "
        "those who answered, in all job categories together, or the counts could reveal their "
        "answers. Wait for more answers, or ask for a noisy audit."
        for decision in ("selected", "rejected")
    },
    "few-outcomes": "too few people had one of the outcomes for an exact audit. Each combination "
    "of decision and outcome needs 30 people or none, or the counts could reveal their answers. "
    "Ask its operator to load the table without outcomes, or ask for a noisy audit.",
    "offers": "it has been sent too many jobs, or too large ones, within an hour. Retry later.",
    "job-id": "it knows another job by this id. Start a new job.",
    "refused": "its own checks do not allow it. Its operator can see why with `blindfair jobs`.",
}
_CHECKS = (
    "ot",
    "link",
    "decision",
    "share",
    "verdict",
    "equality",
    "message",
    "agreement",
    "report",
)


class Refusal(RefusedError):
    """A refusal whose code tells the other party what to do about it."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class CancelledError(JobError):
    pass


def code_of(error: BlindfairError) -> str:
    if isinstance(error, Refusal):
        return error.code
    if isinstance(error, CheckFailedError):
        return error.check
    if isinstance(error, CancelledError):
        return "cancelled"
    if isinstance(error, UnavailableError):
        return "unavailable"
    return "refused" if isinstance(error, InputError | RefusedError) else "failed"


def error_of(code: str, peer: str) -> BlindfairError:
    if code in _REFUSALS:
        return RefusedError(f"The {peer} refused the job: {_REFUSALS[code]}")
    if code in _CHECKS:
        return JobError(
            f"The {peer} stopped the job: our messages failed its {code} check. "
            "Make sure that both parties run the same unaltered release."
        )
    if code == "cancelled":
        return CancelledError(f"The {peer} cancelled the job.")
    if code == "unavailable":
        return UnavailableError(
            f"The {peer} stopped the job: it is shutting down, or cannot reach its database or "
            "another daemon. Retry when its operator has looked at `blindfair jobs`."
        )
    return JobError(
        f"The job failed at the {peer}. Its operator can see why with `blindfair jobs`."
    )
