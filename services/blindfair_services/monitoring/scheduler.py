"""The regulator's daemon audits each period when it is due, and keeps trying until it has."""

import threading
import time
from collections.abc import Iterator

from blindfair.documents.monitoring_terms import Monitored
from blindfair.errors import BlindfairError, RefusedError
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services.cohorts import first_answers
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.jobs.attempt import JobStores
from blindfair_services.jobs.runner import Runner
from blindfair_services.monitoring.job import spec_of
from blindfair_services.monitoring.periods import Period, Periods
from blindfair_services.runtime import clock
from blindfair_services.runtime.access import DAEMON, Caller
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.log import Log

_LOOK_SECONDS = 60
_SHORTEST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2, 3600


class Scheduler(BackgroundTask):
    def __init__(
        self,
        cohorts: Cohorts,
        periods: Periods,
        runner: Runner,
        stores: JobStores,
        log: Log,
        recalled: threading.Event,
    ) -> None:
        """`recalled` is set once the modeler has handed back the ledger that a restore may lose."""
        super().__init__("monitoring", self._catch_up)
        self._cohorts, self._periods, self._runner = cohorts, periods, runner
        self._stores, self._log, self._recalled = stores, log, recalled
        self._behind_since: float | None = None

    def hurry(self) -> None:
        """What held an audit up may be over."""
        if self._behind_since is not None:
            self._behind_since = None
            self.wake()

    def end_period(self, cohort: StoredCohort, actor: Caller) -> list[str]:
        """End the current periods, and start every audit that is waiting. Returns their jobs."""
        name = cohort.require_open().terms.name
        if not cohort.terms.monitored:
            raise RefusedError(f"The terms of cohort {name} monitor nothing. Propose a new cohort.")
        self._stores.suspensions.check(cohort)
        with self._stores.database.write() as db:
            for monitored in cohort.terms.monitored:
                self._periods.end_now(db, cohort, monitored)
            self._log.add(db, actor, "end period", cohort=name)
        try:
            return [self._start(cohort, *due, actor) for due in self._due(cohort)]
        finally:
            self.wake()

    def _catch_up(self) -> float:
        is_behind = False
        for cohort in list(self._cohorts):
            if cohort.state == "open":
                for monitored, period in self._due(cohort):
                    is_behind |= not self._audit(cohort, monitored, period)
        if not is_behind:
            self._behind_since = None
            return _LOOK_SECONDS
        # Every try leaves a job in the log, so they thin out while the modeler stays away.
        self._behind_since = since = self._behind_since or time.monotonic()
        return min(max(time.monotonic() - since, _SHORTEST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)

    def _due(self, cohort: StoredCohort) -> Iterator[tuple[Monitored, Period]]:
        """The periods that need a job now. Those that never will are settled on the way."""
        for monitored in cohort.terms.monitored:
            for period in self._periods.waiting(cohort, monitored):
                if period.audit_at <= clock.stamp() and not self._settled(cohort, period):
                    yield monitored, period

    def _settled(self, cohort: StoredCohort, period: Period) -> bool:
        if self._runner.is_under_way(period.job):
            return False
        is_exposed = not self._stores.ledger.is_unexposed(cohort.id, period.job)
        with self._stores.database.write() as db:  # so that no answer is half stored
            if is_exposed:
                self._periods.settle(db, cohort, period, lost=clock.stamp())
            elif first_answers.any_to_count(db, cohort.id, period.since, period.until):
                return False
            else:
                self._periods.settle(db, cohort, period, empty=True)
        return True

    def _audit(self, cohort: StoredCohort, monitored: Monitored, period: Period) -> bool:
        """Run the period's job, or wait for it. False unless it made the report."""
        if not self._recalled.is_set() or self._stores.suspensions.reason(cohort.terms.name):
            return False
        try:
            job = self._start(cohort, monitored, period, DAEMON)
        except BlindfairError:
            return False
        return any(one.state == "done" for one in self._stores.history.follow(job, lambda: True))

    def _start(
        self, cohort: StoredCohort, monitored: Monitored, period: Period, actor: Caller
    ) -> str:
        if self._stores.history.spec(period.job):
            self._runner.retry(period.job, actor)
        else:
            spec = spec_of(cohort, monitored, period)
            self._runner.start(StartJobRequest(job=period.job, spec=spec), actor)
        return period.job
