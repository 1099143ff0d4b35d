"""Audits of any model's decisions: what to ask for, what the modeler brings, and the report."""

from blindfair.audit.analysis import build_report
from blindfair.audit.decisions import Basis, Decisions, above_median
from blindfair.audit.plan import AuditPlan, ResolvedPlan
from blindfair.audit.report import AuditReport, Interval, Row

__all__ = [
    "AuditPlan",
    "AuditReport",
    "Basis",
    "Decisions",
    "Interval",
    "ResolvedPlan",
    "Row",
    "above_median",
    "build_report",
]
