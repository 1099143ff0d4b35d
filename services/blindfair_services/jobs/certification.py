"""Certification: its plan and cost, and each party's side. Both get the verdict."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair import cells
from blindfair.crypto.commitment import Opening
from blindfair.crypto.shares import KEY
from blindfair.documents.certificate import model_signature
from blindfair.documents.terms import Terms
from blindfair.encoding import Encoding
from blindfair.errors import InputError
from blindfair.model import Model
from blindfair.v1.job_pb2 import CertifySpec, JobResult
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services.daemon.access import DAEMON
from blindfair_services.daemon.codes import Refusal
from blindfair_services.daemon.database import Database
from blindfair_services.jobs import matching
from blindfair_services.jobs.attempt import Attempt
from blindfair_services.jobs.book import JobBook
from blindfair_services.jobs.kind import JobKind, Write, require_purpose
from blindfair_services.jobs.side import Side
from blindfair_services.protocols import certification
from blindfair_services.protocols.certification import Labels, Statement, linear
from blindfair_services.protocols.shares import ModelerShares, RegulatorShares
from blindfair_services.store import tables
from blindfair_services.store.certified import CertifiedModels
from blindfair_services.store.cohorts import Cohorts
from blindfair_services.store.issuer import Issuer
from blindfair_services.store.ledger import Cost
from blindfair_services.store.log import Log
from blindfair_services.store.outbox import Outbox
from blindfair_services.store.shares import Shares


def _released(result: JobResult) -> str:
    return f"the verdict {result.verdict}{', and a certificate' if result.certificate_json else ''}"


KIND = JobKind(
    "certify",
    started_by="modeler",
    discloses=frozenset(["people", "missing", "unmatched", "bytes", "verdict", "certificate_json"]),
    released=_released,
    replayed=True,
)


@dataclass(frozen=True)
class Plan:
    terms: Terms
    decision: str
    encoding: Encoding
    commitments: tuple[bytes, ...]
    scale: float | None
    cost: ClassVar[Cost] = Cost("certify")

    def statement(self, people: int, missing: int) -> Statement:
        policy = self.terms.policy
        groupings = self.terms.groupings(policy.groupings)
        return Statement(
            groupings,
            policy,
            people,
            missing,
            exact=self.terms.exact_verdicts,
            score_bits=self.encoding.score_bits,
            chunk_rows=linear.chunk_rows(self.encoding),
            scale=self.scale,
        )


def plan_job(terms: Terms, spec: CertifySpec) -> Plan:
    require_purpose(terms, "certification")
    encoding = Encoding.from_json(spec.encoding_json)
    attributes = {cells.key(attribute.name) for attribute in terms.attributes}
    for column in encoding.columns:
        if cells.key(column.name) in attributes:
            raise InputError(f"The model reads the attribute {column.name!r}. Train it without.")
    if len(spec.commitments) != len(encoding.terms):
        raise InputError("A model needs one commitment for each term of its encoding.")
    scale = spec.scale if spec.HasField("scale") else None
    plan = Plan(
        terms, terms.kind_of_decision(spec.decision), encoding, tuple(spec.commitments), scale
    )
    plan.statement(0, 0)  # so that a malformed one is refused before anything is spent
    return plan


@dataclass(frozen=True)
class ModelerCertification(Side):
    kind = KIND
    cohorts: Cohorts
    shares: Shares
    book: JobBook
    models: CertifiedModels

    def admit(self, request: StartJobRequest) -> Write:
        spec = request.spec
        terms = self.cohorts.for_job(spec.cohort).terms
        model = Model.from_json(request.model_json)
        opening = self._opening_of(request.job, model) or Opening.fresh(model.weights)
        spec.certify.encoding_json = model.encoding.model_dump_json()
        spec.certify.commitments[:] = opening.commitments
        spec.certify.ClearField("scale")
        if terms.policy.covariance is not None:
            spec.certify.scale = model.scale
        plan_job(terms, spec.certify)
        return lambda db: self.models.keep_opening(db, model.encoding, opening)

    def play(self, attempt: Attempt) -> None:
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, attempt.spec.certify)
        opening = self.models.opening(model_signature(plan.encoding, plan.commitments))
        attempt.greet(cohort, plan.cost)
        own = self.shares.load(cohort, "certification", keys=True)
        match = matching.follow(attempt.channel, own)
        statement = plan.statement(len(match.records), match.missing)
        keys = match.records.keys.reshape(statement.people, cohort.terms.answer_bits, KEY)

        run = attempt.reserve(cohort, plan.cost, match.digest)
        certification.modeler(
            run,
            ModelerShares(match.records.bits, keys),
            statement,
            lambda evaluator: linear.Modeler(evaluator, plan.encoding, opening),
        )

        self.take_result(attempt, attempt.await_result())

    def take_result(self, attempt: Attempt, result: JobResult) -> None:
        if result.certificate_json:
            self.models.store_certificate(result.certificate_json)
        attempt.finish(result)

    def _opening_of(self, job: str, model: Model) -> Opening | None:
        """The same request sent again must name the same commitments."""
        spec = self.book.spec(job)
        if spec is None or not spec.HasField("certify"):
            return None
        encoding = Encoding.from_json(spec.certify.encoding_json)
        opening = self.models.opening(model_signature(encoding, spec.certify.commitments))
        return opening if opening.weights == model.weights else None


@dataclass(frozen=True)
class RegulatorCertification(Side):
    kind = KIND
    database: Database
    cohorts: Cohorts
    shares: Shares
    outbox: Outbox
    issuer: Issuer
    log: Log

    def play(self, attempt: Attempt) -> None:
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, attempt.spec.certify)
        self.issuer.check(cohort, plan.decision)
        with tables.opened(self.database, cohort, tables.CERTIFICATION, "certification") as table:
            # Whoever submits after this moment is left out, and not counted as missing.
            delivered = self.outbox.deliver()
            attempt.greet(cohort, plan.cost)
            own = self.shares.load(cohort, "certification", keys=True, until=delivered)
            match = matching.lead(attempt.channel, table.subjects, own)
            statement = plan.statement(len(match.records), match.missing)
            _check_table(table, plan, statement)

            run = attempt.reserve(cohort, plan.cost, match.digest)
            # Only now, as the time that this takes says something about the table.
            levels = table.levels(match.places, plan.encoding, strict=False)
            labels = _labels(table, match.places)
        keys = match.records.keys.reshape(statement.people, cohort.terms.answer_bits, 2, KEY)
        shares = RegulatorShares(match.records.bits, keys)
        verdict = certification.regulator(
            run,
            shares,
            statement,
            lambda garbler: linear.Regulator(garbler, plan.encoding, plan.commitments, levels),
            labels,
        )

        absent = table.rows - statement.rows
        result = JobResult(
            people=statement.people, missing=statement.missing, unmatched=absent, verdict=verdict
        )

        def issue(db: sa.Connection) -> None:
            certificate = self.issuer.issue(
                db, cohort, plan.decision, statement, absent, plan.encoding, plan.commitments
            )
            result.certificate_json = certificate.to_json()
            # For our operator alone: the modeler must not learn what the table holds.
            if untested := _untested(plan.encoding, levels[: statement.people]):
                details = {"certificate": certificate.id, "terms": cells.listed(untested, 40)}
                self.log.add(db, DAEMON, "note untested weights", **details)

        attempt.commit(result, issue if verdict == "pass" else None)
        self.outbox.chore.wake()


def _check_table(table: tables.StoredTable, plan: Plan, statement: Statement) -> None:
    known = set(map(cells.key, table.columns))
    for column in plan.encoding.columns:
        if cells.key(column.name) not in known:
            raise Refusal("column", f"The table lacks the column {column.name!r}.")
    # Or a modeler could ask at a moment when only the people who suit it have answered.
    if statement.rows < table.rows and not table.complete:
        raise Refusal(
            "early",
            f"Only {statement.rows:,} of the table's {table.rows:,} people have submitted, and "
            "it was loaded early. When no more are expected, load it again with --complete.",
        )


def _labels(table: tables.StoredTable, places: tables.Places) -> Labels:
    if not table.has_labels:
        return Labels.blank(len(places))
    favourable = table.labels(places)
    return Labels(favourable, table.labelled(places) & ~favourable)


def _untested(encoding: Encoding, levels: NDArray[np.uint16]) -> list[str]:
    """Terms that are zero for everyone, as when the two parties spell a category differently."""
    used = levels.max(axis=0, initial=0)
    return [term.name for term, top in zip(encoding.terms, used, strict=True) if not top]
