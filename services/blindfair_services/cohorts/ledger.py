"""What each cohort has spent. Entries are never removed, and the parties tell each other theirs."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from blindfair.errors import CheckFailedError
from blindfair.rpc.jobs import JOB_ID, KINDS, WHOLE_BUDGET
from blindfair.v1.operator_pb2 import LedgerEntry
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.runtime import clock
from blindfair_services.runtime.access import Caller
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import ledger

MAX_ENTRIES = 10_000  # an honest ledger has at most 1,000 each of three sorts
MAX_EXACT_TRAININGS = 1000


@dataclass(frozen=True)
class Cost:
    kind: str
    budget: float = 0  # the share of the cohort's privacy budget
    exact: bool = False

    @property
    def share(self) -> int:
        return 0 if self.exact else round(self.budget * WHOLE_BUDGET)


class Ledger:
    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log

    def entries(self, cohort: bytes) -> list[LedgerEntry]:
        with self._database.read() as db:
            return _entries(db, cohort)

    def check(self, cohort: StoredCohort, cost: Cost) -> None:
        _check(cohort, self.entries(cohort.id), cost)

    def reserve(self, cohort: StoredCohort, cost: Cost, run: bytes, job: str) -> None:
        with self._database.write() as db:
            # The other party may have told us of this very run already. Our own figure counts.
            _check(cohort, [entry for entry in _entries(db, cohort.id) if entry.run != run], cost)
            paid = {"kind": cost.kind, "share": cost.share, "exact": cost.exact}
            entry = {"cohort": cohort.id, "run": run, "job": job, "at": clock.stamp(), **paid}
            db.execute(self._database.upsert(ledger), entry)

    def merge(self, cohort: bytes, theirs: Sequence[LedgerEntry]) -> None:
        """Add what only the other party has. It can so add to our ledger, but never take away."""
        known = {entry.run for entry in self.entries(cohort)}
        new = [entry for entry in theirs if entry.run not in known]
        if len(known) + len(new) > MAX_ENTRIES or not all(map(_well_formed, new)):
            raise CheckFailedError("message")
        if new:
            rows = [
                {"cohort": cohort, "run": entry.run, "job": entry.job, "kind": entry.kind}
                | {"share": entry.share, "exact": entry.exact, "at": entry.at.ToMicroseconds()}
                for entry in new
            ]
            with self._database.write() as db:
                db.execute(self._database.insert(ledger).on_conflict_do_nothing(), rows)
                jobs = ", ".join(entry.job for entry in new)
                self._log.add(
                    db, Caller("the other party"), "add to ledger", cohort=cohort.hex(), jobs=jobs
                )


def _entries(db: sa.Connection, cohort: bytes) -> list[LedgerEntry]:
    rows = db.execute(sa.select(ledger).where(ledger.c.cohort == cohort).order_by(ledger.c.at))
    return [
        LedgerEntry(
            run=row.run,
            job=row.job,
            kind=row.kind,
            share=row.share,
            exact=row.exact,
            at=clock.timestamp(row.at),
        )
        for row in rows
    ]


def _well_formed(entry: LedgerEntry) -> bool:
    dated = 0 <= entry.at.seconds < 2**33 and 0 <= entry.at.nanos < 10**9
    named = len(entry.run) == 32 and entry.kind in KINDS and bool(JOB_ID.fullmatch(entry.job))
    return dated and named


def _check(cohort: StoredCohort, entries: list[LedgerEntry], cost: Cost) -> None:
    terms = cohort.terms
    left = max(WHOLE_BUDGET - sum(entry.share for entry in entries), 0)
    if cost.share > left:
        raise Refusal(
            "budget",
            f"Cohort {terms.name} has {left / WHOLE_BUDGET:.1%} of its privacy budget left, and "
            f"this job needs {cost.budget:.1%}. Spend less, or use a new cohort.",
        )
    trained = sum(entry.share for entry in entries if entry.kind == "train")
    for_training = max(round(terms.training_limit * WHOLE_BUDGET) - trained, 0)
    if cost.kind == "train" and cost.share > for_training:
        raise Refusal(
            "reserve",
            f"Cohort {terms.name} keeps {1 - terms.training_limit:.1%} of its privacy budget for "
            f"audits. That leaves {for_training / WHOLE_BUDGET:.1%} for training, and this job "
            f"needs {cost.budget:.1%}. Spend less, or use a new cohort.",
        )
    alike = [entry for entry in entries if (entry.kind, entry.exact) == (cost.kind, cost.exact)]
    if cost.kind == "certify" and len(alike) >= terms.max_attempts:
        raise Refusal(
            "attempts",
            f"Cohort {terms.name} has used all {terms.max_attempts} of its certification "
            "attempts. Use a new cohort.",
        )
    if cost.kind == "train" and cost.exact and len(alike) >= MAX_EXACT_TRAININGS:
        raise Refusal(
            "budget",
            f"Cohort {terms.name} has had {MAX_EXACT_TRAININGS:,} exact trainings. Use a new one.",
        )
    if cost.kind == "audit" and cost.exact and alike:
        raise Refusal(
            "exact-audit",
            f"Cohort {terms.name} has had its one exact audit. Ask for a noisy audit.",
        )
