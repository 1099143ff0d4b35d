"""What challenges between the parties leave behind: verified decisions, and suspensions."""

import threading
from collections.abc import Mapping

import sqlalchemy as sa

from blindfair.documents.certificate import Certificate
from blindfair.errors import InputError, UnavailableError
from blindfair_services.challenges.claims import cohort_key, digest
from blindfair_services.runtime import telemetry
from blindfair_services.runtime.access import DAEMON, Caller
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import ERASED_WITH_COHORT, metadata, modeler_column

verified_decisions = sa.Table(
    "verified_decisions",
    metadata,
    sa.Column("question", sa.LargeBinary, primary_key=True),  # a keyed digest
    sa.Column("cohort", sa.LargeBinary, nullable=False),
    sa.Column("decision", sa.LargeBinary, nullable=False),  # sealed
    info=ERASED_WITH_COHORT,
)
challenge_suspensions = sa.Table(
    "challenge_suspensions",
    metadata,
    modeler_column(primary_key=True),
    sa.Column("model", sa.Text, primary_key=True),  # its signature
    sa.Column("reason", sa.Text, nullable=False),
)

STOPPED = "a challenge stopped after the regulator could test a guess at the model"
# In place of a reason while a run is at that point. The certificate's id follows.
_EXPOSED = "under way: "
_IS_EXPOSED = challenge_suspensions.c.reason.startswith(_EXPOSED)


class VerifiedDecisions:
    """The regulator's, so that a challenge made again costs nothing. They go with the cohort."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, certificate: Certificate, features: Mapping[str, str]) -> bool | None:
        """Whether the decision is favourable, if it has been verified."""
        if key := cohort_key(self._database, certificate):
            question = digest(key, "decision", certificate.id, features)
            same = verified_decisions.c.question == question
            with self._database.read() as db:
                if sealed := db.scalar(sa.select(verified_decisions.c.decision).where(same)):
                    return key.open(sealed, question) == b"\1"
        return None

    def put(self, certificate: Certificate, features: Mapping[str, str], favourable: bool) -> None:
        with self._database.write() as db:
            if key := cohort_key(self._database, certificate):
                question = digest(key, "decision", certificate.id, features)
                row = {
                    "question": question,
                    "cohort": bytes.fromhex(certificate.cohort.id),
                    "decision": key.seal(bytes([favourable]), question),
                }
                db.execute(self._database.upsert(verified_decisions), row)


class ChallengeSuspensions:
    """Models of which this party runs no challenge until its operator resumes them.

    A regulator that deviates can test one guess at the model in each run, so runs must not go on
    after a wrong one.
    """

    def __init__(self, database: Database, log: Log) -> None:
        self._database, self._log = database, log
        self._ours = challenge_suspensions.c.modeler == log.modeler
        # By model, its certificate's id and the reason. They hold while nothing can be written.
        self._unstored: dict[str, tuple[str, str]] = {}
        self._storing = threading.Lock()
        self.background = BackgroundTask("challenge suspensions", self._store)
        marks = sa.select(challenge_suspensions.c.model, challenge_suspensions.c.reason)
        with database.read() as db:
            cut_short = db.execute(marks.where(self._ours, _IS_EXPOSED)).all()
        for model, mark in cut_short:
            self._suspend(model, mark.removeprefix(_EXPOSED), STOPPED)

    def count(self) -> int:
        """The number of models whose challenges are suspended."""
        unstored = set(self._unstored)
        query = sa.select(challenge_suspensions.c.model).where(self._ours, ~_IS_EXPOSED)
        with self._database.read() as db:
            return len(unstored.union(db.scalars(query)))

    def reason(self, certificate: Certificate) -> str | None:
        if unstored := self._unstored.get(certificate.model_signature):
            return unstored[1]
        query = sa.select(challenge_suspensions.c.reason).where(self._of(certificate), ~_IS_EXPOSED)
        with self._database.read() as db:
            reason: str | None = db.scalar(query)
        return reason

    def expose(self, certificate: Certificate) -> None:
        """Mark a run as begun, so that a crash before `clear` or `suspend` leaves a suspension."""
        with self._database.write() as db:
            self._put(db, certificate.model_signature, _EXPOSED + certificate.id)

    def clear(self, certificate: Certificate) -> None:
        with self._database.write() as db:
            db.execute(sa.delete(challenge_suspensions).where(self._of(certificate), _IS_EXPOSED))

    def suspend(self, certificate: Certificate, reason: str) -> None:
        """Suspend at once. The suspension is stored and logged when the database takes writes."""
        self._suspend(certificate.model_signature, certificate.id, reason)

    def resume(self, certificate: Certificate, actor: Caller) -> None:
        self._store()
        lift = sa.delete(challenge_suspensions).where(self._of(certificate), ~_IS_EXPOSED)
        with self._database.write() as db:
            if not db.execute(lift).rowcount:
                raise InputError(
                    "Challenges under this certificate are not suspended here. If they get no "
                    "answer, ask the other party's operator to resume them there."
                )
            self._log.add(db, actor, "resume challenges", certificate=certificate.id)
        telemetry.log.info("challenges resumed", certificate=certificate.id)

    def _suspend(self, model: str, certificate: str, reason: str) -> None:
        self._unstored[model] = (certificate, reason)
        telemetry.log.warning("challenges suspended", certificate=certificate, reason=reason)
        try:
            self._store()
        except UnavailableError:
            self.background.wake()

    def _store(self) -> None:
        with self._storing:
            for model, (certificate, reason) in list(self._unstored.items()):
                with self._database.write() as db:
                    self._put(db, model, reason)
                    details = {"certificate": certificate, "reason": reason}
                    self._log.add(db, DAEMON, "suspend challenges", **details)
                del self._unstored[model]

    def _put(self, db: sa.Connection, model: str, reason: str) -> None:
        row = {"modeler": self._log.modeler, "model": model, "reason": reason}
        db.execute(self._database.upsert(challenge_suspensions), row)

    def _of(self, certificate: Certificate) -> sa.ColumnElement[bool]:
        return self._ours & (challenge_suspensions.c.model == certificate.model_signature)
