"""The modeler's side of each job. regulator/jobs.py is the other, step for step."""

from blindfair.audit import AuditReport, Decisions
from blindfair.cohort import Policy
from blindfair.commitment import Opening, model_signature
from blindfair.encoding import Encoding, fit_encoding
from blindfair.errors import InputError, RefusedError
from blindfair.model import Model
from blindfair.shares import KEY
from blindfair.v1.job_pb2 import JobResult
from blindfair.v1.operator_pb2 import TABLE_KIND_SCORES, StartJobRequest
from blindfair.v1.peer_pb2 import Shape
from blindfair_services.daemon.guard import caller
from blindfair_services.modeler.decisions import Decider
from blindfair_services.party import matching, plans, tables
from blindfair_services.party.attempt import Attempt
from blindfair_services.party.codes import Refusal
from blindfair_services.party.node import Node
from blindfair_services.protocols import audit, certification, sealed, targeted
from blindfair_services.protocols.shares import ModelerShares

_SAMPLE_ROWS = 1 << 14  # an encoding is fitted to at least so many rows,
_SAMPLE_CELLS = 1 << 21  # and to more while they are cheap


class Jobs:
    def __init__(self, node: Node, decider: Decider) -> None:
        self._node, self._decider = node, decider

    def start(self, request: StartJobRequest) -> None:
        """Refuse a bad request now, before it is queued."""
        node, spec = self._node, request.spec
        terms = node.open_cohort(spec.cohort).terms
        if spec.HasField("train"):
            plans.training(terms, spec.train)
            node.runner.start(request.job, spec, caller.get())
            return
        model = Model.from_json(request.model_json)
        opening = self._opening_of(request.job, model) or Opening.fresh(model.weights)
        spec.certify.encoding_json = model.encoding.canonical().decode()
        spec.certify.commitments[:] = opening.commitments
        spec.certify.ClearField("scale")
        if terms.policy.covariance is not None:
            spec.certify.scale = model.scale
        plans.certification(terms, spec.certify)
        node.runner.start(
            request.job,
            spec,
            caller.get(),
            lambda db: self._decider.keep_opening(db, model.encoding, opening),
        )

    def train(self, attempt: Attempt) -> None:
        node, spec = self._node, attempt.spec.train
        cohort = node.open_cohort(attempt.spec.cohort)
        plan = plans.training(cohort.terms, spec)
        attempt.greet(cohort, plan.cost)
        with tables.opened(node.database, cohort, spec.table or "training", "training") as table:
            own = node.shares.load(cohort, "training")
            match = matching.lead(attempt.channel, table.subjects, own)
            places = match.places[: len(match.records)]
            plan.check_size(len(places))
            labels = table.labels(places)
            if labels.all() or not labels.any():
                raise InputError("Everyone who takes part has the same label. Check the table.")
            sample = places[: max(_SAMPLE_ROWS, _SAMPLE_CELLS // len(table.columns))]
            encoding = fit_encoding(table.features(sample))
            levels = table.levels(places, encoding, strict=True)
        shape = Shape(terms=len(encoding.terms)).SerializeToString()
        attempt.channel.send("shape", shape)

        run = attempt.reserve(cohort, plan.cost, match.digest + shape)
        inputs = (run, match.records.bits, plan.groupings, encoding, levels, labels)
        result = JobResult(people=len(places), unmatched=table.rows - len(places))
        if isinstance(plan.method, Policy):
            model, frontier = targeted.modeler(*inputs, plan.method, plan.rho)
            result.frontier_json = frontier.to_json()
        else:
            model = sealed.modeler(*inputs, plan.method, plan.sealed_rho)

        result.model_json = model.to_json()
        attempt.commit(result)

    def certify(self, attempt: Attempt) -> None:
        cohort = self._node.open_cohort(attempt.spec.cohort)
        plan = plans.certification(cohort.terms, attempt.spec.certify)
        opening = self._decider.opening(model_signature(plan.encoding, plan.commitments))
        attempt.greet(cohort, plan.cost)
        own = self._node.shares.load(cohort, "certification", keys=True)
        match = matching.follow(attempt.channel, own)
        statement = plan.statement(len(match.records), match.missing)
        keys = match.records.keys.reshape(statement.people, cohort.terms.answer_bits, KEY)

        run = attempt.reserve(cohort, plan.cost, match.digest)
        certification.modeler(run, ModelerShares(match.records.bits, keys), statement, opening)

        self.take_verdict(attempt, attempt.await_result())

    def take_verdict(self, attempt: Attempt, result: JobResult) -> None:
        if result.certificate_json:
            self._decider.store_certificate(result.certificate_json)
        attempt.finish(result)

    def audit(self, attempt: Attempt) -> None:
        node, spec = self._node, attempt.spec.audit
        cohort = node.open_cohort(attempt.spec.cohort)
        plan = plans.audit(cohort.terms, spec)
        attempt.greet(cohort, plan.cost)
        with tables.opened(node.database, cohort, spec.table or "decisions", "audit") as table:
            match = matching.lead(
                attempt.channel, table.subjects, node.shares.load(cohort, "audit")
            )
            places, scores = match.places[: len(match.records)], table.kind == TABLE_KIND_SCORES
            values = table.values(places)
            outcomes = table.labels(places) if table.has_labels else None
        decisions = (
            Decisions.from_scores(values, outcomes) if scores else Decisions(values == 1, outcomes)
        )
        if plan.cost.exact:
            try:
                audit.check_exact(decisions)
            except RefusedError as error:
                raise Refusal("too-few", str(error)) from None
        shape = Shape(scores=scores, outcomes=outcomes is not None, rows=table.rows)
        attempt.channel.send("shape", shape.SerializeToString())

        run = attempt.reserve(cohort, plan.cost, match.digest + shape.SerializeToString())
        audit.modeler(
            run, match.records.bits, plan.resolved.groupings, decisions, plan.resolved.rho
        )

        result = attempt.await_result()
        AuditReport.from_json(result.report_json).check_signature(
            node.roots["regulator"], "regulator"
        )
        attempt.finish(result)

    def _opening_of(self, job: str, model: Model) -> Opening | None:
        """The same request sent again must name the same commitments."""
        spec = self._node.book.spec(job)
        if spec is None or not spec.HasField("certify"):
            return None
        encoding = Encoding.from_json(spec.certify.encoding_json)
        opening = self._decider.opening(model_signature(encoding, spec.certify.commitments))
        return opening if opening.weights == model.weights else None
