"""What a kind of job must state about itself, and what each of its two sides provides."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from blindfair.crypto.identity import Party
from blindfair.documents.terms import Purpose, Terms
from blindfair.errors import RefusedError
from blindfair.v1.job_pb2 import JobResult

Write = Callable[[sa.Connection], None]  # runs in the transaction that starts or ends a job


@dataclass(frozen=True)
class JobKind:
    name: str  # its field in a JobSpec
    started_by: Party
    discloses: frozenset[str]  # the fields of a result that the party who computed it passes on
    released: Callable[[JobResult], str]  # for the log: who has learnt what
    replayed: bool = False  # whether a repeated offer is answered with the stored result
    # Whether the party that starts the job and gets its result could gain by keeping that back.
    result_is_owed: bool = False

    def disclosed(self, result: JobResult) -> JobResult:
        return JobResult(
            **{
                field.name: value
                for field, value in result.ListFields()
                if field.name in self.discloses
            }
        )


def require_purpose(terms: Terms, purpose: Purpose) -> None:
    if purpose not in terms.purposes:
        raise RefusedError(f"Cohort {terms.name} is not for {purpose}. Use one that is.")
