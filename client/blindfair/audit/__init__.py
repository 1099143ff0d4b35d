"""Audits of decisions: what to ask for, what the modeler says of its data, and the report."""

from blindfair.audit.plan import AuditPlan, ResolvedPlan
from blindfair.audit.report import AuditReport, Interval, Row

__all__ = ["AuditPlan", "AuditReport", "Interval", "ResolvedPlan", "Row"]
