"""Certification: its plan and cost, and each party's side. Both get the verdict."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair import cells
from blindfair.crypto.shares import KEY
from blindfair.documents.model_signature import model_signature
from blindfair.documents.reasons import ReasonTable
from blindfair.documents.summary import LabelCounts
from blindfair.documents.terms import Terms
from blindfair.encoding import fitness
from blindfair.encoding.schema import Schema
from blindfair.errors import InputError
from blindfair.families.public import Committed
from blindfair.families.registry import PARTS, architecture_of
from blindfair.model import Model
from blindfair.v1.job_pb2 import CertifySpec, JobResult, JobSpec
from blindfair.v1.operator_pb2 import StartJobRequest
from blindfair_services import families
from blindfair_services.certification import protocol
from blindfair_services.certification.certified_models import CertifiedModels
from blindfair_services.certification.issuer import Issuer
from blindfair_services.certification.protocol import Labels, Statement
from blindfair_services.cohorts import matching, tables
from blindfair_services.cohorts.accounts import Cost
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.engine.circuits.shares import ModelerShares, RegulatorShares
from blindfair_services.jobs.attempt import MAX_MESSAGE_BYTES, Attempt
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.history import JobHistory
from blindfair_services.jobs.kind import JobKind, Write, require_purpose
from blindfair_services.runtime.access import DAEMON
from blindfair_services.runtime.codes import Refusal
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log


def _released(result: JobResult) -> str:
    return f"the verdict {result.verdict}{', and a certificate' if result.certificate_json else ''}"


KIND = JobKind(
    "certify",
    started_by="modeler",
    discloses=frozenset(
        ["people", "missing", "unmatched", "over_budget", "bytes", "verdict", "certificate_json"]
    ),
    released=_released,
    replayed=True,
)


@dataclass(frozen=True)
class CertificationPlan:
    terms: Terms
    decision: str
    model: Committed
    reason_table: ReasonTable | None
    cost: ClassVar[Cost] = Cost("certify")

    def statement(self, people: int, missing: int) -> Statement:
        terms = self.terms
        return Statement(
            groupings=terms.groupings(terms.policy.groupings),
            policy=terms.policy,
            people=people,
            missing=missing,
            exact=terms.exact_verdicts,
            score_bits=self.model.architecture.score_bits,
            scale=self.model.scale,
        )


def plan_job(terms: Terms, spec: CertifySpec) -> CertificationPlan:
    require_purpose(terms, "certification")
    words = ReasonTable.from_json(spec.reason_table_json) if spec.reason_table_json else None
    plan = CertificationPlan(terms, terms.kind_of_decision(spec.decision), _read_model(spec), words)
    if words:
        words.check_fits(plan.model.encoding)
    attributes = {cells.key(attribute.name) for attribute in terms.attributes}
    for column in plan.model.encoding.columns:
        if cells.key(column.name) in attributes:
            raise InputError(f"The model reads the attribute {column.name!r}. Train it without.")
    plan.statement(0, 0)  # so that a malformed one is refused before anything is spent
    return plan


def _read_model(spec: CertifySpec) -> Committed:
    texts = {name: getattr(spec, f"{name}_json") for name in PARTS}
    parts = {name: PARTS[name].from_json(text) for name, text in texts.items() if text}
    return Committed(
        architecture=architecture_of(parts),
        commitments=tuple(spec.commitments),
        scale=spec.scale if spec.HasField("scale") else None,
    )


def _describe_model(asked: CertifySpec, model: Committed) -> CertifySpec:
    parts = model.architecture.parts().items()
    texts = {f"{name}_json": part.model_dump_json() for name, part in parts}
    return CertifySpec(
        decision=asked.decision,
        hold=asked.hold,
        commitments=model.commitments,
        scale=model.scale,
        **texts,
    )


@dataclass(frozen=True)
class ModelerCertificationHandler(JobHandler):
    kind = KIND
    cohorts: Cohorts
    shares: Shares
    history: JobHistory
    models: CertifiedModels

    def admit(self, request: StartJobRequest) -> Write:
        spec, known = request.spec, self.history.spec(request.job)
        terms = self.cohorts.for_job(spec.cohort).terms
        given = Model.from_json(request.model_json)
        model, opening = self.models.commit(
            given.family,
            earlier=_read_model(known.certify) if known and known.HasField("certify") else None,
            with_scale=terms.policy.covariance is not None,
        )
        spec.certify.CopyFrom(_describe_model(spec.certify, model))
        if given.reason_table:
            spec.certify.reason_table_json = given.reason_table.model_dump_json()
        plan_job(terms, spec.certify)
        return lambda db: self.models.keep(db, model, opening)

    def play(self, attempt: Attempt) -> None:
        cohort = self.cohorts.for_job(attempt.spec.cohort)
        plan = plan_job(cohort.terms, attempt.spec.certify)
        opening = self.models.opening(model_signature(plan.model))
        attempt.greet(cohort)
        schema = Schema.from_json(attempt.channel.receive_up_to("schema", MAX_MESSAGE_BYTES))
        _check_fit(plan.model, schema)
        load = self.shares.load_ahead(cohort, "certification")
        bill = attempt.bill("modeler", cohort, matching.follow(attempt.channel, load), plan.cost)
        match = bill.match
        statement = plan.statement(len(match.records), match.missing)
        keys = match.records.keys.reshape(statement.people, cohort.terms.answer_bits, KEY)

        run = attempt.reserve(cohort, bill)
        protocol.modeler(
            run,
            ModelerShares(match.records.bits, keys),
            statement,
            partial(families.modeler_scores, model=plan.model, opening=opening),
        )

        held = attempt.spec.certify.hold
        with nullcontext() if held else self.models.pauses.awaiting_verdict(plan.decision):
            self.await_result(attempt)

    def accept_result(self, spec: JobSpec, kept: bytes, disclosed: JobResult) -> JobResult:
        if disclosed.certificate_json:
            self.models.store_certificate(disclosed.certificate_json)
        return disclosed


@dataclass(frozen=True)
class RegulatorCertificationHandler(JobHandler):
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
            attempt.greet(cohort)
            schema = table.schema.of([column.name for column in plan.model.encoding.columns])
            attempt.channel.send("schema", schema.model_dump_json().encode())
            attempt.channel.flush()  # so that the modeler checks it while we load our shares
            own = self.shares.load(
                cohort, "certification", among=table.subjects, keys=True, until=delivered
            )
            match = matching.lead(attempt.channel, table.subjects, own)
            bill = attempt.bill("regulator", cohort, match, plan.cost)
            match, used_up = bill.match, len(bill.over_budget)
            statement = plan.statement(len(match.records), match.missing)
            _check_fit(plan.model, schema)
            _check_table(table, statement, len(match.listed))

            run = attempt.reserve(cohort, bill)
            # Only now, as the time that this takes says something about the table.
            inputs = table.read(
                match.places, lambda part: plan.model.architecture.read(part, strict=False)
            )
            labels = _labels(table, match.places)
        keys = match.records.keys.reshape(statement.people, cohort.terms.answer_bits, 2, KEY)
        shares = RegulatorShares(match.records.bits, keys)
        verdict = protocol.regulator(
            run,
            shares,
            statement,
            partial(families.regulator_scores, model=plan.model, inputs=inputs),
            labels,
        )

        absent = table.rows - statement.rows
        result = JobResult(
            people=statement.people,
            missing=statement.missing,
            unmatched=absent - used_up,
            over_budget=used_up,
            verdict=verdict,
        )

        def issue(db: sa.Connection) -> None:
            counts = None
            if statement.policy.needs_labels:
                answered = self.shares.count(cohort.id, "certification", until=delivered)
                counts = _label_counts(labels, max(answered - used_up, statement.rows))
            certificate = self.issuer.issue(
                db,
                cohort,
                plan.decision,
                statement,
                absent,
                counts,
                plan.model,
                schema,
                reason_table=plan.reason_table,
                held=attempt.spec.certify.hold,
            )
            result.certificate_json = certificate.to_json()
            # For our operator alone: the modeler must not learn what the table holds.
            if untested := _untested(plan.model, inputs[: statement.people]):
                details = {"certificate": certificate.id, "terms": cells.listed(untested, 40)}
                self.log.add(db, DAEMON, "note untested weights", **details)

        attempt.commit(result, issue if verdict == "pass" else None)
        self.outbox.background.wake()


def _check_fit(model: Committed, schema: Schema) -> None:
    """Each party checks for itself: the modeler first, so that its operator reads the reason."""
    try:
        fitness.check(model.encoding.columns, schema)
    except InputError as error:
        raise Refusal("column", str(error)) from None


def _check_table(table: tables.StoredTable, statement: Statement, submitted: int) -> None:
    if statement.policy.needs_labels and not table.has_labels:
        raise Refusal("table", "The policy needs labels. Load the table again with --label.")
    # Waiting keeps a modeler from asking when only the people who suit it have answered.
    if submitted < table.rows and not table.complete:
        raise Refusal(
            "early",
            f"Only {submitted:,} of the table's {table.rows:,} people have submitted, and "
            "it was loaded early. When no more are expected, load it again with --complete.",
        )


def _labels(table: tables.StoredTable, places: matching.RowNumbers) -> Labels:
    if not table.has_labels:
        return Labels.blank(len(places))
    favourable = table.labels(places)
    return Labels(favourable, table.labelled(places) & ~favourable)


def _label_counts(labels: Labels, answered: int) -> LabelCounts:
    blank = labels.select("unlabelled")
    return LabelCounts(
        labelled=int((~blank).sum()), blank=int(blank.sum()), without_row=answered - len(blank)
    )


def _untested(model: Committed, levels: NDArray[np.uint16]) -> list[str]:
    """Terms that are zero for everyone, as when the two parties spell a category differently."""
    if model.architecture.has_decoys:  # so an unused one means nothing
        return []
    used = levels.max(axis=0, initial=0)
    return [term.name for term, top in zip(model.encoding.terms, used, strict=True) if not top]
