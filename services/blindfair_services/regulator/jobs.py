"""The regulator's side of each job. modeler/jobs.py is the other, step for step."""

import sqlalchemy as sa

from blindfair import cells, identity
from blindfair.audit import build_report
from blindfair.cohort import Policy
from blindfair.encoding import MAX_TERMS
from blindfair.errors import CheckFailedError
from blindfair.shares import KEY
from blindfair.v1.job_pb2 import JobResult
from blindfair.v1.peer_pb2 import Shape
from blindfair_services.party import matching, plans, tables
from blindfair_services.party.attempt import Attempt, receive
from blindfair_services.party.codes import Refusal
from blindfair_services.party.node import Node
from blindfair_services.protocols import audit, certification, sealed, targeted
from blindfair_services.protocols.shares import RegulatorShares
from blindfair_services.regulator.outbox import Outbox
from blindfair_services.regulator.registry import Registry


class Jobs:
    """Each job first delivers what the modeler lacks, so that both hold the same submissions."""

    def __init__(self, node: Node, outbox: Outbox, registry: Registry) -> None:
        self._node, self._outbox, self._registry = node, outbox, registry

    def train(self, attempt: Attempt) -> None:
        cohort = self._node.open_cohort(attempt.spec.cohort)
        plan = plans.training(cohort.terms, attempt.spec.train)
        self._outbox.deliver()
        attempt.greet(cohort, plan.cost)
        match = matching.follow(attempt.channel, self._node.shares.load(cohort, "training"))
        shape, people = receive(attempt.channel, "shape", Shape), len(match.records)
        if not 1 <= shape.terms <= MAX_TERMS:
            raise CheckFailedError("message")
        plan.check_size(people)

        run = attempt.reserve(cohort, plan.cost, match.digest + shape.SerializeToString())
        bits, groupings = match.records.bits, plan.groupings
        if isinstance(plan.method, Policy):
            targeted.regulator(run, bits, groupings, shape.terms, plan.rho)
        else:
            sealed.regulator(run, bits, groupings, shape.terms, plan.method, plan.sealed_rho)

        attempt.await_result()
        attempt.finish(JobResult(people=people))

    def certify(self, attempt: Attempt) -> None:
        node = self._node
        cohort = node.open_cohort(attempt.spec.cohort)
        plan = plans.certification(cohort.terms, attempt.spec.certify)
        # Whoever submits after this moment is left out, and not counted as missing.
        delivered = self._outbox.deliver()
        attempt.greet(cohort, plan.cost)
        with tables.opened(node.database, cohort, tables.CERTIFICATION, "certification") as table:
            known = set(map(cells.key, table.columns))
            for column in plan.encoding.columns:
                if cells.key(column.name) not in known:
                    raise Refusal("column", f"The table lacks the column {column.name!r}.")
            own = node.shares.load(cohort, "certification", keys=True, until=delivered)
            match = matching.lead(attempt.channel, table.subjects, own)
            del own
            levels = table.levels(match.places, plan.encoding, strict=False)
        statement = plan.statement(len(match.records), match.missing)
        keys = match.records.keys.reshape(statement.people, cohort.terms.answer_bits, 2, KEY)

        run = attempt.reserve(cohort, plan.cost, match.digest)
        shares = RegulatorShares(match.records.bits, keys)
        verdict = certification.regulator(run, shares, statement, levels)

        unmatched = table.rows - statement.people
        result = JobResult(people=statement.people, unmatched=unmatched, verdict=verdict)

        def issue(db: sa.Connection) -> None:
            certificate = self._registry.issue(db, cohort, plan.decision, statement)
            result.certificate_json = certificate.to_json()

        attempt.commit(result, issue if verdict == "pass" else None)
        self._outbox.chore.wake()

    def audit(self, attempt: Attempt) -> None:
        node = self._node
        cohort = node.open_cohort(attempt.spec.cohort)
        plan = plans.audit(cohort.terms, attempt.spec.audit)
        self._outbox.deliver()
        attempt.greet(cohort, plan.cost)
        own = node.shares.load(cohort, "audit")
        match = matching.follow(attempt.channel, own)
        shape, people = receive(attempt.channel, "shape", Shape), len(match.records)
        if shape.rows < people:
            raise CheckFailedError("message")

        run = attempt.reserve(cohort, plan.cost, match.digest + shape.SerializeToString())
        groupings, rho = plan.resolved.groupings, plan.resolved.rho
        counts = audit.regulator(run, match.records.bits, groupings, shape.outcomes, rho)

        report = build_report(
            cohort.terms,
            cohort.id.hex(),
            plan.plan,
            counts,
            audit.noise_variance(groupings, rho),
            "scores" if shape.scores else "decisions",
            people,
            unmatched=shape.rows - people,
            without_decision=len(own) - people,
            modeler=identity.name_of(node.roots["modeler"]),
            regulator=identity.name_of(node.roots["regulator"]),
        ).sign(node.signer)
        result = JobResult(people=people, unmatched=report.unmatched, report_json=report.to_json())
        attempt.commit(result)
