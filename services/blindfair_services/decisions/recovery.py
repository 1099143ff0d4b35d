"""Getting back what a restore from an older backup has cost: models, and logged decisions.

The daemon cannot know what it signed after the backup. So each cohort's log has a gap from its last
decision to the restart, until the operator states that every receipt has been put back.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa
from cryptography import x509

from blindfair.crypto.shares import MAX_BATCH
from blindfair.errors import InputError, VerificationError
from blindfair.model import Model
from blindfair.receipt import Receipt
from blindfair.receipt.batch import signed_receipt
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.certified_models import CertifiedModels
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.decisions import log_gaps
from blindfair_services.decisions.decider import certified_entry, outside_entry
from blindfair_services.decisions.decision_log import (
    DecisionLog,
    Entry,
    certificate_source,
    system_source,
)
from blindfair_services.runtime import clock, restored, telemetry
from blindfair_services.runtime.access import DAEMON, Caller
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import events


class Destination(NamedTuple):
    cohorts: tuple[bytes, ...]
    source: str


@dataclass
class DecisionRecovery:
    modeler_root: x509.Certificate
    database: Database
    cohorts: Cohorts
    certificates: Certificates
    models: CertifiedModels
    decision_log: DecisionLog
    log: Log
    _restoring: threading.Lock = field(default_factory=threading.Lock)

    def record_gaps(self) -> None:
        """Call this before the daemon serves."""
        folder = self.database.vault.folder
        if restored.is_marked(folder):
            with self.database.write() as db:
                opened = _opening_times(db)
                for cohort in self.cohorts:
                    if cohort.state != "expired" and "audit" in cohort.terms.purposes:
                        latest = self.decision_log.latest(db, cohort.id)
                        self._add_gap(db, cohort.id, latest or opened.get(cohort.terms.name, 0))
            restored.unmark(folder)
        if names := self.incomplete():
            telemetry.log.warning(
                "the decision log has a gap: run `blindfair recover decisions`", cohorts=names
            )

    def incomplete(self) -> list[str]:
        """The names of the cohorts whose logs have an open gap."""
        with self.database.read() as db:
            ids = log_gaps.incomplete_cohorts(db)
        return [cohort.terms.name for cohort in self.cohorts if cohort.id in ids]

    def restore_model(self, model: Model, actor: Caller) -> list[str]:
        """Returns the ids of its certificates."""
        with self.database.write() as db:
            ids = [certificate.id for certificate in self.models.restore(model.family)]
            self.log.add(db, actor, "recover model", certificates=", ".join(ids))
        return ids

    def restore_decisions(self, documents: Iterable[str], actor: Caller) -> tuple[int, int]:
        """Log what these receipts say, where that is lacking. All are checked before any is logged.

        Returns how many there were, and how many of them some cohort lacked.
        """
        kept, count = self._read(documents), 0
        with self.database.read() as db:
            opened = _opening_times(db)
        with self._restoring:
            for (cohorts, source), entries in kept.items():
                added: set[Entry] = set()
                for cohort in filter(None, map(self.cohorts.get, cohorts)):
                    start = opened.get(cohort.terms.name, 0)
                    due = [entry for entry in entries if entry.date >= start]
                    if due and cohort.state == "open":
                        added.update(self._put_back(cohort.id, source, due, actor))
                count += len(added)
        return sum(map(len, kept.values())), count

    def close_gaps(self, actor: Caller) -> None:
        """Close every gap, on the operator's word that all receipts have been put back."""
        with self.database.write() as db:
            for name in self.incomplete():
                self.log.add(db, actor, "declare decision log complete", cohort=name)
            log_gaps.close_all(db)

    def _read(self, documents: Iterable[str]) -> dict[Destination, list[Entry]]:
        kept, certificate_of = defaultdict(list), cache(self.certificates.get)
        for number, document in enumerate(documents, 1):
            try:
                receipt = signed_receipt(document, self.modeler_root)
                if isinstance(receipt, Receipt):
                    certificate = certificate_of(receipt.certificate)
                    cohorts = self.cohorts.auditing(certificate.decision)
                    place = Destination(cohorts, certificate_source(certificate.digest))
                    kept[place].append(certified_entry(certificate, receipt))
                else:
                    cohorts = (bytes.fromhex(receipt.cohort_id),)
                    place = Destination(cohorts, system_source(receipt.system))
                    kept[place].append(outside_entry(receipt))
            except (InputError, VerificationError) as error:
                raise InputError(f"Receipt {number:,}: {error} Nothing was restored.") from None
        return kept

    def _put_back(
        self, cohort: bytes, source: str, entries: list[Entry], actor: Caller
    ) -> list[Entry]:
        lacking = self.decision_log.lacking(cohort, source, entries)
        if not lacking:
            return []
        first, last = min(one.date for one in lacking), max(one.date for one in lacking)
        with self.database.write() as db:
            jobs = (one.job_category for one in lacking)
            self.decision_log.check_job_categories(db, cohort, source, jobs)
            # A home that was copied back by hand has lost decisions without knowing it.
            if not self.decision_log.has_open_gap(cohort, first, last + 1):
                self._add_gap(db, cohort, first)
        for start in range(0, len(lacking), MAX_BATCH):
            some = lacking[start : start + MAX_BATCH]
            with self.database.write() as db:
                self.decision_log.record(db, [cohort], source, some)
                self.log.count(actor, "recover decisions", len(some), cohort=self._name(cohort))
        return lacking

    def _add_gap(self, db: sa.Connection, cohort: bytes, since: int) -> None:
        log_gaps.add(db, cohort, since)
        start = clock.moment(since).isoformat()
        self.log.add(db, DAEMON, "find gap in decision log", cohort=self._name(cohort), since=start)

    def _name(self, cohort: bytes) -> str:
        stored = self.cohorts.get(cohort)
        assert stored is not None
        return stored.terms.name


def _opening_times(db: sa.Connection) -> dict[str, int]:
    """When each cohort was opened, by name.

    A backup from before a cohort was accepted knows when it was proposed.
    """
    query = sa.select(events.c.details, events.c.at).order_by(events.c.id)
    rows = db.execute(query.where(events.c.action.in_(["propose cohort", "accept cohort"])))
    return {details["cohort"]: at for details, at in rows}
