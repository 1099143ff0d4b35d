"""Why a question in a challenge has no answer, and how long the modeler has to give one."""

from datetime import timedelta
from typing import Literal

from pydantic import AwareDatetime

from blindfair.documents.certificate import spelled
from blindfair.record import Record, now

Cause = Literal["unreachable", "unable", "queued", "invalid", "suspended"]

_CAUSES: dict[Cause, str] = {
    "unreachable": "The modeler could not be reached.",
    "unable": "The modeler's system could not answer.",
    "queued": "The modeler has not yet answered the challenges that came before this one.",
    "invalid": "The modeler's answer failed a check.",
    "suspended": "An answer of the modeler's failed a check, so challenges of this model are "
    "suspended.",
}
_FAILED_CHECKS = ("invalid", "suspended")


class Unanswered(Record):
    cause: Cause
    due: AwareDatetime

    @classmethod
    def after(cls, cause: Cause, earlier: "Unanswered | None", allowed: timedelta) -> "Unanswered":
        """The time that is `allowed` runs from the first try, and a failed check ends it.

        It runs in the queue too, which a modeler could keep full with receipts of its own.
        """
        if earlier and earlier.cause == "invalid":
            return earlier
        due = earlier.due if earlier else now() + allowed
        return cls(cause=cause, due=min(due, now()) if cause in _FAILED_CHECKS else due)

    def judge(self) -> tuple[Literal["pending", "no-answer"], str]:
        """The result as of now, and the sentences that explain it."""
        cause = _CAUSES[self.cause]
        later = "The regulator keeps trying, so challenge the decision again later."
        if self.cause in _FAILED_CHECKS:
            return "no-answer", cause
        if now() < self.due:
            return "pending", f"{cause} It has until {spelled(self.due)} to answer. {later}"
        return "no-answer", f"{cause} It had until {spelled(self.due)} to answer. {later}"
