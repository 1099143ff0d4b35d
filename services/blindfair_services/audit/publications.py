"""The audit reports that the regulator has made, and those of them that it has published."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa
from grpc import ServicerContext as Context

from blindfair.audit import AuditReport
from blindfair.errors import InputError
from blindfair.v1.job_pb2 import JobResult, JobStatus
from blindfair.v1.registry_pb2 import PublishReportRequest, PublishReportResponse
from blindfair_services.runtime import clock
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import jobs, metadata, modeler_column

published_reports = sa.Table(
    "published_reports",
    metadata,
    modeler_column(primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("published", sa.BigInteger, nullable=False),
    sa.Column("document", sa.Text, nullable=False),
)


def id_of(report: AuditReport) -> str:
    """The earliest reports had no id, and go by their hash."""
    return report.id or hashlib.sha256(report.signed_bytes()).hexdigest()[:32]


@dataclass
class Publications:
    """One modeler's."""

    database: Database
    log: Log

    def PublishReport(
        self, request: PublishReportRequest, context: Context
    ) -> PublishReportResponse:
        """Publishing a report again changes nothing."""
        job, actor = request.job, caller.get()
        report = self.of_job(job)
        if report is None:
            raise InputError(
                f"Job {job[:64]!r} is no finished audit with a report. Monitoring's reports are "
                "public already. See `blindfair jobs list`."
            )
        id = id_of(report)
        with self.database.write() as db:
            if not db.scalar(sa.select(sa.exists().where(self._published(id)))):
                row = {"modeler": self.log.modeler, "id": id, "published": clock.stamp()}
                db.execute(sa.insert(published_reports), row | {"document": report.to_json()})
                self.log.add(db, actor, "publish report", job=job, report=id, cohort=report.cohort)
        return PublishReportResponse(report_json=report.to_json())

    def published(self) -> dict[str, datetime]:
        """When each published report was published, by its id."""
        query = sa.select(published_reports.c.id, published_reports.c.published)
        with self.database.read() as db:
            rows = db.execute(query.where(published_reports.c.modeler == self.log.modeler)).all()
        return {id: clock.timestamp(at).ToDatetime(UTC) for id, at in rows}

    def get(self, id: str) -> AuditReport | None:
        """A report, only if it was published."""
        with self.database.read() as db:
            document = db.scalar(sa.select(published_reports.c.document).where(self._published(id)))
        return AuditReport.from_json(document) if document else None

    def finished_audits(self) -> list[str]:
        """The ids of their jobs. Some are previews, which have no report."""
        query = sa.select(jobs.c.status).where(
            jobs.c.modeler == self.log.modeler, jobs.c.result.is_not(None)
        )
        with self.database.read() as db:
            statuses = [JobStatus.FromString(status) for status in db.scalars(query)]
        return [status.id for status in statuses if status.kind == "audit"]

    def of_job(self, job: str) -> AuditReport | None:
        query = sa.select(jobs.c.result).where(jobs.c.modeler == self.log.modeler, jobs.c.id == job)
        with self.database.read() as db:
            document = JobResult.FromString(db.scalar(query) or b"").report_json
        return AuditReport.from_json(document) if document else None

    def _published(self, id: str) -> sa.ColumnElement[bool]:
        return (published_reports.c.modeler == self.log.modeler) & (published_reports.c.id == id)
