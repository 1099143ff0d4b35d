"""What daemons and the SDK both know about jobs."""

import re

JOB_ID = re.compile(r"[A-Za-z0-9-]{1,64}")
KINDS = ("train", "certify", "audit", "monitor")
ENDED = ("done", "failed", "cancelled")
WHOLE_BUDGET = 10**9  # the ledger counts in billionths of a person's privacy budget
