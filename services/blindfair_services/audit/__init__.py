"""Audits: the protocol, its job, the report, and what binds a report to people's receipts."""
