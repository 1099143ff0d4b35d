"""Monitoring's reports for a lender whose true rates are known, drawn without daemons.

People, decisions and noise are random, and the noise is as large as the default terms make it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import numpy as np

from blindfair.audit.report import NoisyTable
from blindfair.documents.certificate import CohortName, Organisation
from blindfair.documents.terms import Policy, Privacy
from blindfair.monitoring.history import (
    CASES,
    MonitoredPeriod,
    MonitoringHistory,
    MonitoringReport,
    Totals,
)

START = datetime(2025, 1, 1, tzinfo=UTC)
WAIT = timedelta(days=30)
COHORT = CohortName(name="loans", id="ab" * 16)
SEXES = {"Female": 0.5, "Male": 0.5}
RACES = {
    "White": 0.60,
    "Hispanic or Latino": 0.18,
    "Black or African American": 0.12,
    "Asian": 0.06,
    "Two or More Races": 0.028,
    "American Indian or Alaska Native": 0.009,
    "Native Hawaiian or Pacific Islander": 0.003,
}


@dataclass(frozen=True)
class Month:
    """The truth of one period. Attributes are independent, and their effects multiply."""

    effects: Mapping[str, float] = field(default_factory=dict)  # by group, on the rate
    rate: float = 0.5  # of acceptance
    people: int = 1000  # who applied
    attributes: Mapping[str, Mapping[str, float]] = field(default_factory=lambda: {"sex": SEXES})
    answering: tuple[float, float] = (1, 1)  # the part of the accepted, and of the refused
    unlogged: tuple[float, float] = (0, 0)  # the same, of those who answered: "no decision"
    dropped: Mapping[str, float] = field(default_factory=dict)  # by group, of the refused: missing


@cache
def _rho() -> float:
    return Privacy().rho / 2


def begins(month: int, start: datetime = START) -> datetime:
    years, month = divmod(start.month - 1 + month, 12)
    return start.replace(year=start.year + years, month=1 + month)


@dataclass(frozen=True)
class Lender:
    rng: np.random.Generator
    modeler: Organisation = field(
        default_factory=lambda: Organisation(name="Bank", fingerprint="1")
    )
    regulator: Organisation = field(
        default_factory=lambda: Organisation(name="Authority", fingerprint="2")
    )
    decision: str = "application"
    start: datetime = START  # the first of a month

    def report(self, number: int, month: Month, **changes: Any) -> MonitoringReport:
        """Of the period that begins `number` months after `start`. It is not signed."""
        rng, size = self.rng, month.people
        groups = {
            name: rng.choice(len(shares), size, p=list(shares.values()))
            for name, shares in month.attributes.items()
        }

        def by_person(values: Mapping[str, float], default: float) -> list[Any]:
            return [
                np.array([values.get(group, default) for group in shares])[groups[name]]
                for name, shares in month.attributes.items()
            ]

        refused = rng.random(size) >= month.rate * np.prod(by_person(month.effects, 1), axis=0)
        answered = rng.random(size) < np.array(month.answering)[refused.astype(int)]
        dropped = rng.random(size) < np.max(by_person(month.dropped, 0), axis=0)
        missing = answered & refused & dropped
        counted = answered & ~missing
        unlogged = rng.random(size) < np.array(month.unlogged)[refused.astype(int)]
        cases, variance = np.where(unlogged, 2, refused), len(groups) / _rho()
        tables = []
        for name, shares in month.attributes.items():
            counts = np.rint(rng.normal(0, variance**0.5, (len(CASES), 1 + len(shares))))
            np.add.at(counts, (cases[counted], 1 + groups[name][counted]), 1)
            tables.append(
                NoisyTable(
                    job_category=None,
                    attributes=[name],
                    cells=[(group,) for group in (None, *shares)],
                    counts=dict(zip(CASES, counts.astype(int).tolist(), strict=True)),
                    variance=variance,
                )
            )
        never = np.bincount(refused[~answered], minlength=2).tolist()
        until = begins(number + 1, self.start)
        fields = {
            "id": rng.bytes(16).hex(),
            "issued": until + WAIT,
            "cohort": COHORT,
            "since": begins(number, self.start),
            "until": until,
            "people": int(counted.sum()),
            "missing": int(missing.sum()),
            "never_answered": Totals(accepted=never[0], refused=never[1]),
            "links_from": "regulator",
            "noisy_tables": tables,
        }
        return MonitoringReport(**self._subject | fields | changes)

    def history(self, reports: Sequence[MonitoringReport], **changes: Any) -> MonitoringHistory:
        """As it is on the day of the last report, with the next period waiting."""
        periods = [period(one.since, one.until, cohort=one.cohort, report=one) for one in reports]
        since, cohort = (reports[-1].until, reports[-1].cohort) if reports else (self.start, COHORT)
        periods.append(period(since, begins(1, since), cohort=cohort))
        issued = reports[-1].issued if reports else since
        fields = {"issued": issued, "policy": Policy(), "min_share": 5, "periods": periods}
        return MonitoringHistory(**self._subject | fields | changes)

    @property
    def _subject(self) -> dict[str, Any]:
        return {"modeler": self.modeler, "regulator": self.regulator, "decision": self.decision}


def period(since: datetime, until: datetime, **fields: Any) -> MonitoredPeriod:
    due = until + WAIT + timedelta(days=7)
    return MonitoredPeriod(**{"cohort": COHORT, "due": due} | fields, since=since, until=until)
