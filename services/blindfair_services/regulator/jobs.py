"""The regulator's side of each job. modeler/jobs.py is the other, step for step."""

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from blindfair import cells, identity
from blindfair.audit import build_report
from blindfair.cohort import Policy
from blindfair.encoding import MAX_TERMS, Encoding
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
        with tables.opened(node.database, cohort, tables.CERTIFICATION, "certification") as table:
            # Whoever submits after this moment is left out, and not counted as missing.
            delivered = self._outbox.deliver()
            attempt.greet(cohort, plan.cost)
            own = node.shares.load(cohort, "certification", keys=True, until=delivered)
            match = matching.lead(attempt.channel, table.subjects, own)
            statement = plan.statement(len(match.records), match.missing)
            _check_table(table, statement)

            run = attempt.reserve(cohort, plan.cost, match.digest)
            # Only now, as the time that this takes says something about the table.
            levels = table.levels(match.places, plan.encoding, strict=False)
        keys = match.records.keys.reshape(statement.people, cohort.terms.answer_bits, 2, KEY)
        shares = RegulatorShares(match.records.bits, keys)
        verdict = certification.regulator(run, shares, statement, levels)

        absent = table.rows - statement.rows
        result = JobResult(
            people=statement.people, missing=statement.missing, unmatched=absent, verdict=verdict
        )

        def issue(db: sa.Connection) -> None:
            certificate = self._registry.issue(db, cohort, plan.decision, statement, absent)
            result.certificate_json = certificate.to_json()
            # For our operator alone: the modeler must not learn what the table holds.
            if untested := _untested(plan.encoding, levels[: statement.people]):
                details = {"certificate": certificate.id, "terms": cells.listed(untested, 40)}
                node.log.add(db, "daemon", "note untested weights", **details)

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


def _check_table(table: tables.StoredTable, statement: certification.Statement) -> None:
    known = set(map(cells.key, table.columns))
    for column in statement.encoding.columns:
        if cells.key(column.name) not in known:
            raise Refusal("column", f"The table lacks the column {column.name!r}.")
    # Or a modeler could ask at a moment when only a few people who suit it have answered.
    if 2 * statement.rows < table.rows and not table.complete:
        raise Refusal(
            "early",
            f"Only {statement.rows:,} of the table's {table.rows:,} people have submitted. "
            "If no more are expected, load the table again with --complete.",
        )


def _untested(encoding: Encoding, levels: NDArray[np.uint16]) -> list[str]:
    """Terms that are zero for everyone, as when the two parties spell a category differently."""
    used = levels.max(axis=0, initial=0)
    return [term.name for term, top in zip(encoding.terms, used, strict=True) if not top]
