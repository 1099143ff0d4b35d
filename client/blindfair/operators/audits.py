"""Loading decisions, and auditing them."""

from functools import cached_property
from typing import TYPE_CHECKING

from blindfair.errors import InputError
from blindfair.operators.common import Operator, Table
from blindfair.operators.job import Job, Progress
from blindfair.operators.views import Loaded
from blindfair.v1 import job_pb2
from blindfair.v1 import operator_pb2 as pb

if TYPE_CHECKING:
    from blindfair.audit import AuditPlan, AuditReport


class Audit(Job, kind="audit"):
    @cached_property
    def report(self) -> "AuditReport":
        from blindfair.audit import AuditReport

        return AuditReport.from_json(self._result.report_json)


class ModelerAudits(Operator):
    def load_decisions(
        self,
        cohort: str,
        table: Table,
        *,
        id: str,
        decision: str | None = None,
        selected: object = None,
        score: str | None = None,
        outcome: str | None = None,
        positive: object = None,
        name: str = "decisions",
    ) -> Loaded:
        """For an audit: any system's `decision` or `score` column, and perhaps true outcomes.

        Unless a column reads 1/0, true/false or yes/no, name its `selected` or `positive` value.
        """
        from blindfair import tables

        upload = self._upload(cohort, table, id)
        if decision and not score:
            upload.values = upload.flags(decision, selected).astype(float)
        elif score and not decision:
            upload.values = tables.numbers(upload.table, score)
        else:
            raise InputError("Name either a column of decisions or a column of scores.")
        if outcome:
            upload.labels = upload.flags(outcome, positive)
        kind = pb.TABLE_KIND_SCORES if score else pb.TABLE_KIND_DECISIONS
        return upload.send(self.connection, kind, name)


class RegulatorAudits(Operator):
    def audit(
        self,
        cohort: str,
        plan: "AuditPlan | None" = None,
        *,
        table: str = "decisions",
        job: str = "",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Audit:
        """Results per group for a table of decisions or scores that the modeler has loaded."""
        audit = job_pb2.AuditSpec(table=table, plan_json=plan.to_json() if plan else "")
        request = pb.StartJobRequest(job=job, spec=job_pb2.JobSpec(cohort=cohort, audit=audit))
        return self._run(Audit, request, wait, progress)
