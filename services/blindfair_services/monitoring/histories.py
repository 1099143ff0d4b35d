"""The signed history of a kind of decision or an outside system, across one modeler's cohorts."""

from dataclasses import dataclass
from functools import lru_cache

from blindfair.documents.certificate import CohortName, Organisation
from blindfair.documents.monitoring_terms import Monitored
from blindfair.monitoring.history import MonitoredPeriod, MonitoringHistory, MonitoringReport
from blindfair.record import now
from blindfair_services.audit.miscounts import Miscounts
from blindfair_services.cohorts.store import Cohorts, StoredCohort
from blindfair_services.monitoring.periods import DAY, Period, Periods
from blindfair_services.runtime import clock
from blindfair_services.runtime.server import Identity

_GRACE = 7 * DAY  # from when an audit should begin until it is overdue

_parse = lru_cache(maxsize=1024)(MonitoringReport.from_json)


@dataclass(frozen=True)
class Histories:
    identity: Identity
    cohorts: Cohorts
    periods: Periods
    miscounts: Miscounts

    def monitored(self) -> list[Monitored]:
        """Every kind and system that a cohort monitors, or once did."""
        found = {one.key: one for cohort in self._agreed() for one in cohort.terms.monitored}
        return sorted(found.values())

    def signed(self, monitored: Monitored) -> MonitoringHistory | None:
        history = self.current(monitored)
        return history.sign(self.identity.signer) if history else None

    def current(self, monitored: Monitored) -> MonitoringHistory | None:
        """As of now, unsigned. None if no cohort has ever monitored this."""
        found = [
            (cohort, one, self.periods.of(cohort, one))
            for cohort in self._agreed()
            for one in cohort.terms.monitored
            if one.key == monitored.key
        ]
        if not found:
            return None
        latest, spelt, _ = max(found, key=lambda one: one[2][0].since if one[2] else 0)
        assert latest.terms.monitoring
        periods = [_published(cohort, period) for cohort, _, each in found for period in each]
        return MonitoringHistory(
            **heading(self.identity, spelt),
            policy=latest.terms.policy,
            min_share=latest.terms.monitoring.min_share,
            periods=sorted(periods, key=lambda period: period.since),
            miscounts=self.miscounts.of(
                [cohort.id for cohort, _, _ in found],
                [period.report.id for period in periods if period.report],
            ),
        )

    def _agreed(self) -> list[StoredCohort]:
        return [cohort for cohort in list(self.cohorts) if cohort.countersigned]


def heading(identity: Identity, monitored: Monitored) -> dict[str, object]:
    """The fields with which a report and a history say what they are about."""
    return {
        "modeler": Organisation.of(identity.roots["modeler"]),
        "regulator": Organisation.of(identity.roots["regulator"]),
        "system" if monitored.is_system else "decision": monitored.name,
        "issued": now(),
    }


def _published(cohort: StoredCohort, period: Period) -> MonitoredPeriod:
    lost = period.lost and clock.moment(period.lost)
    if period.waiting and cohort.state == "expired":  # its answers are erased
        lost = cohort.terms.expires
    return MonitoredPeriod(
        cohort=CohortName(name=cohort.terms.name, id=cohort.id.hex()),
        since=clock.moment(period.since),
        until=clock.moment(period.until),
        due=clock.moment(period.audit_at + _GRACE),
        report=_parse(period.report) if period.report else None,
        lost=lost,
        empty=period.empty,
    )
