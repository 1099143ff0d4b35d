"""Loading or signing decisions, and auditing them."""

from collections.abc import Callable, Iterator
from functools import cached_property

from blindfair import cells
from blindfair.audit import AuditPlan, AuditReport
from blindfair.audit.preview import AuditPreview
from blindfair.crypto.shares import MAX_BATCH
from blindfair.documents.outside import OutsideReceipt
from blindfair.errors import InputError
from blindfair.operators.common import Operator
from blindfair.operators.delivery import ReceiptDelivery, check_subjects
from blindfair.operators.job import Job, Progress
from blindfair.operators.views import Loaded
from blindfair.table_source import TableSource
from blindfair.v1 import audit_pb2, job_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair.v1.audit_pb2_grpc import SigningServiceStub


class Audit(Job, kind="audit"):
    @cached_property
    def report(self) -> AuditReport:
        if not self._result.report_json:
            raise InputError(f"Job {self.id} was a preview, which makes no report. Run the audit.")
        return AuditReport.from_json(self._result.report_json)

    @cached_property
    def preview(self) -> AuditPreview | None:
        """At the regulator, if the job was a preview."""
        found = self._result.preview_json
        return AuditPreview.from_json(found) if found else None


class ModelerAudits(ReceiptDelivery):
    def load_decisions(
        self,
        cohort: str,
        table: TableSource,
        *,
        id: str,
        decision: str | None = None,
        selected: object = None,
        score: str | None = None,
        amount: str | None = None,
        outcome: str | None = None,
        positive: object = None,
        job_category: str | None = None,
        name: str = "decisions",
    ) -> Loaded:
        """Store any system's decisions, scores or amounts, for the regulator to audit.

        Args:
            cohort: The cohort's name.
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            id: The column of the ids by which people were invited.
            decision: The column of decisions. Give just one of this, `score` and `amount`.
            selected: The favourable decision, or a list of them, unless the column reads 1/0,
                true/false or yes/no. For scores, it is "high" (the default) or "low".
            score: The column of scores.
            amount: Or a column of prices or pay, for an audit whose plan has `bounds`. Then
                `selected` must say whether "low" or "high" amounts are better for the person.
            outcome: A column of true outcomes, which may have blanks.
            positive: The favourable outcome, unless that column reads 1/0, true/false or yes/no.
            job_category: A column of job categories. With it, a person may have several rows. For
                amounts it may be any column to compare within, such as risk tiers.
            name: The name to store the table under.

        Returns:
            How many rows were stored, and how many of them match no submission.
        """
        from blindfair.operators import audit_columns  # noqa: PLC0415

        if sum(map(bool, (decision, score, amount))) != 1:
            raise InputError("Name either a column of decisions, of scores or of amounts.")
        if amount and outcome:
            raise InputError("An audit of amounts has no error rates. Leave the outcomes out.")
        if positive is not None and not outcome:
            raise InputError(
                "`positive` names a value of the outcome column, and none is given. "
                "To name the favourable decision, use `selected`."
            )
        upload = self._upload(cohort, table, id)
        columns = audit_columns.Columns(
            decision, score, selected, outcome, positive, job_category, amount
        )
        source = columns.take(upload)
        upload.about_json = source.to_json()
        numbers = pb.TABLE_KIND_AMOUNTS if amount else pb.TABLE_KIND_SCORES
        kind = pb.TABLE_KIND_DECISIONS if decision else numbers
        loaded = upload.send(self.connection, kind, name)
        return loaded.model_copy(update={"unfavourable": source.unfavourable})

    def sign_decisions(
        self,
        cohort: str,
        table: TableSource,
        *,
        id: str,
        decision: str,
        system: str,
        selected: object = None,
        job_category: str | None = None,
        progress: Callable[[float], None] = lambda done: None,
    ) -> list[OutsideReceipt]:
        """Sign and log the decisions that an outside system made, so that they can be audited.

        Nothing is signed if a row is faulty. After any other error, the same call gives the
        receipts and logs nothing twice.

        Args:
            cohort: The cohort's name.
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            id: The column of the ids by which people were invited.
            decision: The column of decisions.
            system: The system's name, by which the regulator audits its decisions.
            selected: The favourable decision, unless the column reads 1/0, true/false or yes/no.
            job_category: A column of job categories. With it, a person may have several rows.
            progress: Called now and then with the fraction that is done.

        Returns:
            A receipt for each row, for you to give to its person.
        """
        return list(
            self.iter_signed_decisions(
                cohort,
                table,
                id=id,
                decision=decision,
                system=system,
                selected=selected,
                job_category=job_category,
                progress=progress,
            )
        )

    def iter_signed_decisions(
        self,
        cohort: str,
        table: TableSource,
        *,
        id: str,
        decision: str,
        system: str,
        selected: object = None,
        job_category: str | None = None,
        progress: Callable[[float], None] = lambda done: None,
    ) -> Iterator[OutsideReceipt]:
        """As `sign_decisions`, one batch at a time. Each is signed only when you reach it.

        Until you have reached the end, the same table gets the same receipts again.

        Args:
            cohort: The cohort's name.
            table: A path, a polars or pandas frame, a mapping of columns or a list of rows.
            id: The column of the ids by which people were invited.
            decision: The column of decisions.
            system: The system's name, by which the regulator audits its decisions.
            selected: The favourable decision, unless the column reads 1/0, true/false or yes/no.
            job_category: A column of job categories. With it, a person may have several rows.
            progress: Called now and then with the fraction that is done.

        Returns:
            The receipts, one at a time.
        """
        from blindfair import tables  # noqa: PLC0415
        from blindfair.operators import audit_columns  # noqa: PLC0415

        upload = self._upload(cohort, table, id)
        source = audit_columns.Columns(decision, None, selected, None, None, job_category).take(
            upload
        )
        assert upload.values is not None
        subjects = tables.subject_ids(upload.table, id, unique=not job_category)
        check_subjects(subjects, id)
        jobs = [""] * len(subjects)
        if upload.job_categories is not None:
            jobs = [source.job_categories[place] for place in upload.job_categories]
        rows = list(zip(subjects, upload.values.tolist(), jobs, strict=True))
        system = cells.spelling(system)
        key = self._idempotency_key([cohort, system, rows])
        for start in range(0, len(rows), MAX_BATCH):
            request = audit_pb2.SignDecisionsRequest(
                cohort=cohort,
                system=system,
                idempotency_key=key,
                first_row=start,
                job_categories=source.job_categories,
            )
            for subject, value, job in rows[start : start + MAX_BATCH]:
                request.decisions.add(subject=subject, favourable=value == 1, job_category=job)
            with self.connection.call(SigningServiceStub) as modeler:
                signed = modeler.SignDecisions(request).receipts_json
            progress((start + len(signed)) / len(rows))
            yield from map(OutsideReceipt.from_json, signed)
        self._received(key)


class RegulatorAudits(Operator):
    def audit(
        self,
        cohort: str,
        plan: AuditPlan | None = None,
        *,
        table: str = "",
        job: str = "",
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Audit:
        """Audit the signed decisions that the plan names, or else a table that the modeler loaded.

        Args:
            cohort: The cohort's name.
            plan: What to count and compare. By default it is `AuditPlan()`.
            table: The modeler's name for its table, by default "decisions".
            job: An id of your choice. Repeating it returns the earlier job and spends nothing.
            wait: Whether to wait for the job to end.
            progress: Called with the job at each update, while the call waits.

        Returns:
            The job, whose result is its `report`.
        """
        audit = job_pb2.AuditSpec(table=table, plan_json=plan.to_json() if plan else "")
        request = pb.StartJobRequest(job=job, spec=job_pb2.JobSpec(cohort=cohort, audit=audit))
        return self._run(Audit, request, wait, progress)

    def preview_audit(
        self, cohort: str, plan: AuditPlan | None = None, *, table: str = ""
    ) -> AuditPreview:
        """Who `audit` would count with these arguments, at what budget and with how much noise.

        It reads no answer and spends nothing. It raises if the audit would be refused.

        Args:
            cohort: The cohort's name.
            plan: What to count and compare. By default it is `AuditPlan()`.
            table: The modeler's name for its table, by default "decisions".

        Returns:
            The preview.
        """
        plan_json = plan.to_json() if plan else ""
        audit = job_pb2.AuditSpec(table=table, plan_json=plan_json, preview=True)
        request = pb.StartJobRequest(spec=job_pb2.JobSpec(cohort=cohort, audit=audit))
        preview = self._run(Audit, request, True, None).preview
        assert preview is not None
        return preview
