"""Years of supervision, as signed documents put straight into a regulator's database.

The lenders have keys and no daemons, and no audit runs: each month's counts are drawn at random.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import sqlalchemy as sa
from cryptography.hazmat.primitives.serialization import Encoding as Serialization

import blindfair as bf
from blindfair.audit.report import NoisyTable
from blindfair.crypto.commitment import Opening
from blindfair.documents.agreement import Cohort
from blindfair.documents.certificate import Certificate, CohortName, Organisation
from blindfair.documents.monitoring_terms import Monitoring
from blindfair.encoding import Encoding, NumberColumn
from blindfair.families.linear.architecture import LinearArchitecture
from blindfair.families.public import Committed
from blindfair.monitoring.history import CASES, MonitoringReport, Totals
from blindfair.record import now
from blindfair_services.certification.certificates import Certificates
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.cohorts.suspensions import STOPPED, Suspensions
from blindfair_services.local import LocalDaemons
from blindfair_services.monitoring.periods import periods
from blindfair_services.runtime import clock, pki
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.log import Log

MONTHS = 36
_NOISE = 6
_SHARES = {  # of the applicants. The first group of the first attribute has the lender's ratio.
    "sex": {"Female": 0.48, "Male": 0.52},
    "race": {"Asian": 0.12, "Black": 0.2, "Native": 0.01, "Other": 0.02, "White": 0.65},
}
_ENCODING = Encoding(
    weight_bits=8, number_bits=4, columns=[NumberColumn(name="income", low=0, high=15, steps=15)]
)


@dataclass
class Lender:
    name: str
    kind: str = "mortgages"
    ratio: float = 0.95
    last_ratio: float | None = None  # in the last two months
    people: int = 6000  # a month
    months_behind: int = 0  # for which no report has come
    days_left: int = 200  # of its last certificate
    suspended: bool = False
    is_system: bool = False  # its decisions are an outside system's, with no certificate
    key: str = ""
    certificates: list[Certificate] = field(default_factory=list)  # the earliest first


def twenty() -> list[Lender]:
    """Most are even-handed, and each of the first few shows something else."""
    special = [
        Lender("Example Bank"),
        Lender("Falling Finance", "car loans", last_ratio=0.5),
        Lender("Marginal Mutual", ratio=0.8, people=900),
        Lender("Late Lending", "credit cards", months_behind=3),
        Lender("Crédit Ending", "overdrafts", days_left=10),
        Lender("Paused Payday", "small loans", suspended=True),
        Lender("Hiring House", "CV screener", is_system=True),
    ]
    return special + [Lender(f"Savings Bank {number}") for number in range(1, 14)]


@contextmanager
def supervised(daemons: LocalDaemons, lenders: list[Lender]) -> Iterator[None]:
    """Give a running regulator these lenders, with three years of history. It is restarted."""
    home, keys = Home(daemons.home("regulator")), {}
    with socket.socket() as silent:  # it never listens, so every lender is unreachable
        silent.bind(("127.0.0.1", 0))
        with bf.Regulator(home.path) as regulator:
            for number, lender in enumerate(lenders, 1):
                key = lender.key = f"lender-{number}"
                keys[key] = pki.make_root("modeler", lender.name)
                address = f"127.0.0.1:{silent.getsockname()[1]}"
                regulator.add_modeler(key, keys[key].certificate, address)
                regulator.propose(_terms(lender), modeler=key)
        daemons.stop("regulator")
        with closing(Database(home)) as database:
            for number, lender in enumerate(lenders):
                _store(home, database, lender, keys[lender.key], np.random.default_rng(number))
        daemons.start("regulator")
        daemons.wait()
        yield


def _terms(lender: Lender) -> bf.Terms:
    return bf.Terms(
        name=f"{lender.key}-applicants",
        notice="Made up.",
        attributes=[bf.Attribute(name=name, categories=list(of)) for name, of in _SHARES.items()],
        decisions=[lender.kind],
        policy=bf.Policy(valid_days=730),
        monitoring=Monitoring(decisions=[], systems=[lender.kind])
        if lender.is_system
        else Monitoring(),
    )


def _store(
    home: Home, database: Database, lender: Lender, keys: pki.KeyPair, rng: np.random.Generator
) -> None:
    signer, root = home.key("signer").as_signer(), keys.certificate
    cohorts = Cohorts(database, lender.key)
    (cohort,) = cohorts
    agreed = Cohort(
        proposal=cohort.proposal,
        modeler_root=root.public_bytes(Serialization.DER),
        share_key=os.urandom(32),
    ).sign(pki.make_signer(keys).as_signer())
    last = now() + timedelta(days=lender.days_left - cohort.terms.policy.valid_days)
    starts = [_month(-MONTHS), _month(-MONTHS + 8), last]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        architecture = LinearArchitecture(encoding=_ENCODING)
        issued = Certificate.issue(
            signer,
            regulator=home.root,
            modeler=root,
            terms=cohort.terms,
            cohort_id=cohort.id.hex(),
            decision=lender.kind,
            people=4000,
            missing=0,
            model=Committed(
                architecture=architecture, commitments=Opening.fresh([-5, 16]).commitments
            ),
            valid_from=start,
        )
        lender.certificates.append(issued.end(signer, "superseded", at=end) if end else issued)
    rows = []
    for month in range(-MONTHS, -lender.months_behind):
        since, until = _month(month), _month(month + 1)
        ratio = lender.last_ratio if month >= -2 and lender.last_ratio else lender.ratio
        report = MonitoringReport(
            id=rng.bytes(16).hex(),
            modeler=Organisation.of(root),
            regulator=Organisation.of(home.root),
            **{"system" if lender.is_system else "decision": lender.kind},
            issued=min(until + timedelta(days=30), now()),
            cohort=CohortName(name=cohort.terms.name, id=cohort.id.hex()),
            since=since,
            until=until,
            people=lender.people,
            missing=0,
            never_answered=Totals(accepted=lender.people // 8, refused=lender.people // 10),
            links_from="regulator",
            answers_from="people",
            noisy_tables=_tables(lender.people, ratio, rng),
        ).sign(signer)
        times = {"since": since, "until": until, "audit_at": report.issued}
        rows.append(
            {name: clock.micros(moment) for name, moment in times.items()}
            | {"job": report.id, "report": report.to_json(), "empty": False}
        )
    with database.write() as db:
        cohorts.countersign(db, agreed)
        # In an open cohort, the daemon would find that nobody answered in the missing months.
        cohorts.update(db, cohort.id, state="lost" if lender.months_behind else "open")
        for certificate in [] if lender.is_system else lender.certificates:
            Certificates(database, lender.key).put(db, certificate)
        of_kind = {"cohort": cohort.id, "monitored": cohort.terms.monitored[0].key}
        db.execute(sa.insert(periods), [row | of_kind for row in rows])
    if lender.suspended:
        Suspensions(database, Log(database, lender.key)).suspend(cohort.terms.name, "a1", STOPPED)


def _tables(people: int, ratio: float, rng: np.random.Generator) -> list[NoisyTable]:
    shares = np.outer(*(list(of.values()) for of in _SHARES.values()))
    sizes = rng.multinomial(people, shares.ravel()).reshape(shares.shape)
    accepted = rng.binomial(sizes, [[0.6 * ratio], [0.6]])
    by_case = np.array([accepted, sizes - accepted, 0 * sizes])
    tables = []
    for (name, groups), other in zip(_SHARES.items(), (2, 1), strict=True):
        counts = by_case.sum(axis=other)
        noisy = np.rint(rng.normal(counts, _NOISE)).astype(int).tolist()
        tables.append(
            NoisyTable(
                job_category=None,
                attributes=[name],
                cells=[[group] for group in groups],
                counts=dict(zip(CASES, noisy, strict=True)),
                variance=_NOISE**2,
            )
        )
    return tables


def _month(later: int) -> datetime:
    year, month = divmod(12 * now().year + now().month - 1 + later, 12)
    return datetime(year, month + 1, 1, tzinfo=UTC)
