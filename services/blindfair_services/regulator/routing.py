"""Which modeler each call to the regulator is about.

A modeler's own call reaches its own `Supervision`, whatever the request names. So another's cohort,
job or certificate is to it exactly like one that does not exist.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from typing import Any

from cryptography import x509
from google.protobuf.message import Message
from grpc import ServicerContext as Context
from pydantic import JsonValue

from blindfair.crypto import identity
from blindfair.documents.signing import Signature
from blindfair.errors import InputError
from blindfair.record import Record
from blindfair.v1 import cases_pb2, governance_pb2
from blindfair.v1 import operator_pb2 as pb
from blindfair_services.certification.certificates import holder_of, holders_for
from blindfair_services.jobs.history import modelers_with_job
from blindfair_services.jobs.service import listed_jobs
from blindfair_services.monitoring.service import asked_for
from blindfair_services.regulator.modelers import Supervisions
from blindfair_services.regulator.supervision import Supervision
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import TooFastError, caller
from blindfair_services.runtime.log import read_log

# What would ask more of a removed modeler's people, or needs its daemon.
_NOT_WHEN_REMOVED = {
    "ProposeCohort",
    "Invite",
    "ReplaceLinks",
    "ClaimMailing",
    "Submit",
    "StartJob",
    "RetryJob",
    "EndPeriod",
}
_CHALLENGES_AT_ONCE = 96  # of one modeler: each holds a public thread while the modeler is slow


class _Receipt(Record, extra="ignore"):
    """What shows whose a receipt is. Its own supervision checks the rest."""

    signature: Signature | None = None
    certificate: JsonValue = None


class Router:
    """A servicer for all of the regulator's services."""

    def __init__(self, database: Database, supervisions: Supervisions) -> None:
        self._database, self._all = database, supervisions
        self._challenges: dict[str, threading.Semaphore] = defaultdict(
            partial(threading.Semaphore, _CHALLENGES_AT_ONCE)
        )
        self._signed_by = lru_cache(256)(self._find_signer)
        routes: list[tuple[str, Callable[[Any], Supervision]]] = [
            ("DeleteTable Examine GetSchema Govern Invite ReplaceLinks", self._of_cohort),
            ("GetPage ListMailings ClaimMailing SettleMailing HasAnswered", self._of_cohort),
            (
                "GetCohort CheckTickets Submit GetStatus Withdraw",
                lambda request: self._with_cohort(request.cohort),
            ),
            (
                "Revoke Lift ApproveClaims ResumeChallenges",
                lambda request: self._holder(request.certificate),
            ),
            ("FollowJob CancelJob RetryJob PublishReport", self._with_job),
            ("ResumeCohort", lambda request: self._named(request.name)),
            ("StartJob", lambda request: self._named(request.spec.cohort)),
            ("Step", lambda request: self._all[request.modeler]),
            ("ProposeCohort", self._to_propose_to),
            ("GetCertificate", self._with_certificate),
            ("EndPeriod", self._of_cohort),
            ("GetHistory", self._with_history),
            ("FileChallenge", self._filed_against),
        ]
        self._routes = {method: find for methods, find in routes for method in methods.split()}

    def __getattr__(self, method: str) -> Callable[[Any, Context], Any]:
        def call(request: Any, context: Context) -> Any:
            if modeler := caller.get().modeler:
                return getattr(self._all[modeler].servicer, method)(request, context)
            return _call(self._routes[method](request), method, request, context)

        return call

    def LoadTable(self, requests: Iterator[pb.LoadTableRequest], context: Context) -> Any:
        first = next(requests, pb.LoadTableRequest())
        supervision = self._named(first.header.cohort)
        return _call(supervision, "LoadTable", chain([first], requests), context)

    def Challenge(self, request: Any, context: Context) -> Any:
        supervision = self._disputed(request.dispute, partial(self._with_cohort, request.cohort))
        return self._ask_modeler(supervision, "Challenge", request, context)

    def HowCounted(self, request: Any, context: Context) -> Any:
        return self._ask_modeler(self._with_cohort(request.cohort), "HowCounted", request, context)

    def ListCohorts(self, request: pb.ListCohortsRequest, context: Context) -> Any:
        if request.name and not request.modeler:
            return _call(self._named(request.name), "ListCohorts", request, context)
        found = self._gather("ListCohorts", request, context)
        return pb.ListCohortsResponse(cohorts=[one for part in found for one in part.cohorts])

    def ListJobs(self, request: pb.ListJobsRequest, context: Context) -> Any:
        jobs = [one for part in self._gather("ListJobs", request, context) for one in part.jobs]
        jobs.sort(key=lambda job: job.created.ToMicroseconds(), reverse=True)
        return pb.ListJobsResponse(jobs=jobs[: listed_jobs(request)])

    def ListKinds(self, request: governance_pb2.ListKindsRequest, context: Context) -> Any:
        found = self._gather("ListKinds", request, context)
        return governance_pb2.ListKindsResponse(kinds=[one for part in found for one in part.kinds])

    def ListChallenges(self, request: pb.ListChallengesRequest, context: Context) -> Any:
        found = self._gather("ListChallenges", request, context)
        return pb.ListChallengesResponse(states=[one for part in found for one in part.states])

    def ListCertificates(self, request: pb.ListCertificatesRequest, context: Context) -> Any:
        return chain.from_iterable(self._gather("ListCertificates", request, context))

    def ListCases(self, request: cases_pb2.ListCasesRequest, context: Context) -> Any:
        found = chain.from_iterable(self._gather("ListCases", request, context))
        return iter(sorted(found, key=lambda one: one.case.opened.ToMicroseconds()))

    def ReadLog(self, request: pb.ReadLogRequest, context: Context) -> Any:
        if request.modeler:
            self._all[request.modeler]  # so that a mistyped key is no empty log
        return read_log(self._database, request.modeler)

    def modeler_of(self, signer: bytes) -> x509.Certificate | None:
        """The root of the modeler that issued this certificate, if it is one of ours."""
        with suppress(LookupError):
            return self._signed_by(signer).modeler.root
        return None

    def _ask_modeler(
        self, supervision: Supervision, method: str, request: Any, context: Context
    ) -> Any:
        places = self._challenges[supervision.modeler.key]
        if not places.acquire(blocking=False):
            raise TooFastError("Too many challenges wait for this modeler. Try again in a minute.")
        try:
            return _call(supervision, method, request, context)
        finally:
            places.release()

    def _gather(self, method: str, request: Any, context: Context) -> list[Any]:
        chosen = [self._all[request.modeler]] if request.modeler else self._all
        return [_call(supervision, method, request, context) for supervision in chosen]

    def _of_cohort(self, request: Any) -> Supervision:
        return self._named(request.cohort)

    def _named(self, cohort: str) -> Supervision:
        found = [one for one in self._all if any(c.terms.name == cohort for c in one.cohorts)]
        return self._all.only(found, "Several modelers have this cohort")

    def _with_cohort(self, id: bytes) -> Supervision:
        found = [one for one in self._all if one.cohorts.get(id)]
        return self._all.only(found, "Several modelers have this cohort")

    def _holder(self, certificate: str) -> Supervision:
        holder = holder_of(self._database, certificate)
        return self._all[holder] if holder else self._all.only([], "")

    def _to_propose_to(self, request: pb.ProposeCohortRequest) -> Supervision:
        if request.modeler:
            return self._all[request.modeler]
        served = [one for one in self._all if not one.modeler.removed]
        return self._all.only(served, "This regulator serves several modelers")

    def _with_job(self, request: Any) -> Supervision:
        if request.modeler:
            return self._all[request.modeler]
        found = [self._all[key] for key in modelers_with_job(self._database, request.job)]
        # Or a modeler could make the id of our operator's own job ambiguous.
        ours = [one for one in found if one.started_here(request.job)]
        return self._all.only(ours or found, "Several modelers have a job with this id")

    def _with_certificate(self, request: Any) -> Supervision:
        if request.id and not request.modeler:
            return self._holder(request.id)
        return self._for_kind(request.modeler, request.decision)

    def _with_history(self, request: Any) -> Supervision:
        if request.modeler:
            return self._for_kind(request.modeler, "")
        if request.certificate:
            return self._holder(request.certificate)
        key = asked_for(request).key
        found = [one for one in self._all if any(m.key == key for m in one.histories.monitored())]
        return self._all.only(found, "Several modelers are monitored for that")

    def _filed_against(self, request: pb.FileChallengeRequest) -> Supervision:
        deciding = partial(self._for_kind, request.modeler, request.dispute.claim.decision)
        return self._disputed(request.dispute, deciding)

    def _for_kind(self, modeler: str, decision: str) -> Supervision:
        """`modeler` is a key, the fingerprint of a root, or empty."""
        if modeler:
            by_root = (one for one in self._all if one.fingerprint == modeler)
            return next(by_root, None) or self._all[modeler]
        found = [self._all[key] for key in holders_for(self._database, decision)]
        return self._all.only(found, "Several modelers have such a certificate")

    def _disputed(self, dispute: Any, of_claim: Callable[[], Supervision]) -> Supervision:
        """A receipt is its signer's, even if it names another modeler's certificate."""
        if not dispute.HasField("receipt_json"):
            return of_claim()
        with suppress(InputError, LookupError):
            receipt = _Receipt.from_json(dispute.receipt_json)
            with suppress(LookupError):
                return self._signed_by(receipt.signature.signer if receipt.signature else b"")
            if isinstance(receipt.certificate, str):
                return self._holder(receipt.certificate)
        return self._all.only([], "")

    def _find_signer(self, signer: bytes) -> Supervision:
        """Raises LookupError for a stranger, so that no such answer is cached."""
        with suppress(ValueError, x509.InvalidVersion):
            certificate = x509.load_der_x509_certificate(signer)
            for supervision in self._all:
                if identity.issued_by(certificate, supervision.modeler.root):
                    return supervision
        raise LookupError


def _call(supervision: Supervision, method: str, request: Any, context: Context) -> Any:
    modeler = supervision.served if method in _NOT_WHEN_REMOVED else supervision.modeler
    reply = getattr(supervision.servicer, method)(request, context)
    label = partial(_labelled, modeler.key)
    return label(reply) if isinstance(reply, Message) else map(label, reply)


def _labelled(key: str, reply: Any) -> Any:
    """Fill in the field `modeler` wherever the reply, or an item of it, has one."""
    items = [reply]
    for field, value in reply.ListFields():
        if field.message_type and "modeler" in field.message_type.fields_by_name:
            items += value if field.is_repeated else [value]
    for item in items:
        if "modeler" in item.DESCRIPTOR.fields_by_name:
            item.modeler = key
    return reply
