"""Logs and metrics. Neither holds a share, a weight, a feature, a token or a subject id."""

import logging
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import structlog
from prometheus_client import Counter, Gauge, Histogram

from blindfair.errors import BlindfairError, JobError

log = structlog.get_logger()

CALLS = Counter("blindfair_calls", "Calls answered", ["method", "code"])
API_SECONDS = Histogram(
    "blindfair_api_seconds",
    "Requests to the modeler's HTTP API",
    ["path", "status"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
JOBS = Histogram(
    "blindfair_job_seconds",
    "Attempts at jobs",
    ["kind", "state", "modeler"],
    buckets=(0.3, 1, 3, 10, 60, 600),
)
LINK_BYTES = Counter(
    "blindfair_link_bytes", "Job traffic with the other party, both ways", ["modeler"]
)
SUBMISSIONS = Counter("blindfair_submissions", "Submissions stored", ["modeler"])
BACKLOG = Gauge("blindfair_undelivered", "Items that wait for the modeler", ["modeler"])
WRITABLE = Gauge("blindfair_writable", "1 while the database takes writes")
SUSPENDED = Gauge(
    "blindfair_suspended", "Suspensions that wait for an operator", ["what", "modeler"]
)
CERTIFICATE_EXPIRY = Gauge(
    "blindfair_tls_expiry_timestamp_seconds", "When the daemon's TLS certificate expires"
)


class _Writer:
    def info(self, line: str) -> None:
        with suppress(OSError):  # a full disk must not stop a job from ending
            os.write(sys.stderr.fileno(), f"{line}\n".encode())

    debug = warning = error = info


def configure(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=lambda *_: _Writer(),
    )
    logging.getLogger("grpc").setLevel(logging.CRITICAL)


def safe(error: Exception) -> BlindfairError:
    """An error fit to show. Of an unforeseen one, only the type and place are logged."""
    if isinstance(error, BlindfairError):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    log.error("unexpected error", type=type(error).__name__, places=places)
    if isinstance(error, MemoryError):
        return JobError("The daemon ran out of memory. Give it more, or use a smaller table.")
    return JobError("The daemon met an unexpected error. Its log says where; please report it.")
