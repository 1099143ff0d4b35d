"""The modeler's daemon."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from blindfair.errors import BlindfairError
from blindfair.v1 import audit_pb2_grpc, links_pb2_grpc, operator_pb2_grpc, peer_pb2, peer_pb2_grpc
from blindfair.v1.release_pb2_grpc import add_ReleaseServiceServicer_to_server
from blindfair_services import party
from blindfair_services.api import port as api_port
from blindfair_services.api.operations import Handlers
from blindfair_services.audit.binding_service import BindingService
from blindfair_services.audit.bindings import Bindings
from blindfair_services.audit.exact_guard import ExactGuard
from blindfair_services.audit.job import ModelerAudit
from blindfair_services.certification.certified_models import CertifiedModels
from blindfair_services.certification.job import ModelerCertificationHandler
from blindfair_services.certification.release import ModelerRelease
from blindfair_services.certification.schema_service import ModelerSchemas
from blindfair_services.challenges.disputes import Disputes
from blindfair_services.challenges.interactive import DecisionProver
from blindfair_services.challenges.modeler_service import ProofService
from blindfair_services.challenges.respondent import Respondent
from blindfair_services.cohorts.agreement_service import ModelerCohortService
from blindfair_services.cohorts.hand_off import HandOffs
from blindfair_services.cohorts.inbox import Inbox
from blindfair_services.cohorts.table_loading import TableLoader
from blindfair_services.decisions.decider import Decider
from blindfair_services.decisions.decision_log import DecisionLog
from blindfair_services.decisions.idempotency_keys import IdempotencyKeys
from blindfair_services.decisions.recovery import DecisionRecovery
from blindfair_services.decisions.service import DecisionService
from blindfair_services.decisions.single_decisions import SingleDecisions
from blindfair_services.decisions.undelivered import Undelivered
from blindfair_services.decisions.web_address import WebAddress
from blindfair_services.monitoring.job import ModelerMonitoring
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.server import Daemon, Servicer
from blindfair_services.training.job import ModelerTrainingHandler

_CATCH_UP_SECONDS = 10


@contextmanager
def role(daemon: Daemon) -> Iterator[Callable[[], None]]:
    identity, regulator = daemon.identity, daemon.connect("regulator")
    stores = party.Stores.open(daemon, identity)
    database, cohorts, shares = stores.database, stores.cohorts, stores.shares
    certificates, eraser, log = stores.certificates, stores.eraser, stores.log
    disputes = Disputes(certificates, stores.claims)
    models = CertifiedModels(identity, database, certificates)
    respondent = Respondent(certificates, models, disputes, stores.challenge_suspensions, log)
    decision_log, bindings = DecisionLog(database, cohorts, shares), Bindings(database)
    undelivered = Undelivered(database)
    decider = Decider(identity.signer, database, cohorts, models, decision_log, undelivered, log)
    recovery = DecisionRecovery(
        identity.roots["modeler"], database, cohorts, certificates, models, decision_log, log
    )
    recovery.record_gaps()
    prover = DecisionProver(respondent.admit, models, stores.challenge_suspensions)
    inbox = Inbox(
        identity, database, cohorts, shares, models.store_certificate, eraser, regulator, log
    )

    def catch_up() -> None:
        with (
            suppress(BlindfairError),
            regulator.call(peer_pb2_grpc.RegulatorPeerServiceStub) as peer,
        ):
            peer.CatchUp(peer_pb2.CatchUpRequest(), timeout=_CATCH_UP_SECONDS)

    loader = TableLoader("modeler", database, cohorts, shares, log, catch_up)
    handlers = [
        ModelerTrainingHandler(identity, database, cohorts, shares),
        ModelerCertificationHandler(cohorts, shares, stores.history, models),
        ModelerAudit(
            identity,
            database,
            cohorts,
            shares,
            certificates,
            decision_log,
            bindings,
            ExactGuard(database, log, stores.suspensions),
        ),
        ModelerMonitoring(
            identity, database, cohorts, shares, certificates, decision_log, bindings
        ),
    ]
    common = party.CommonFeatures(daemon, stores, regulator, handlers, loader, inbox.store)
    web_address = WebAddress(database, regulator)
    hand_offs = HandOffs(database, cohorts, regulator, lambda: web_address.url)
    common.tasks += [web_address.background, hand_offs.background]
    release = ModelerRelease(database, certificates, models, regulator, log)
    common.tasks.append(release.background)
    daemon.private.add(release, add_ReleaseServiceServicer_to_server)
    daemon.private.add(
        Servicer(
            *common.services,
            ModelerCohortService(identity, database, cohorts, inbox, hand_offs, regulator, log),
            hand_offs,
            ModelerSchemas(regulator),
            DecisionService(decider, recovery, web_address),
            web_address,
            BindingService(identity, database, cohorts, bindings, log),
            ProofService(respondent, prover),
        ),
        *party.SERVICES,
        operator_pb2_grpc.add_ModelerServiceServicer_to_server,
        peer_pb2_grpc.add_ModelerPeerServiceServicer_to_server,
        links_pb2_grpc.add_HandOffServiceServicer_to_server,
        audit_pb2_grpc.add_SigningServiceServicer_to_server,
        audit_pb2_grpc.add_BindingServiceServicer_to_server,
    )
    singles = SingleDecisions(decider, certificates, IdempotencyKeys(database))
    api_port.add_to(daemon, Handlers(singles, models, cohorts, hand_offs, web_address))
    common.tasks.append(BackgroundTask("idempotency keys", singles.keys.forget_old))
    forgetting = BackgroundTask("undelivered receipts", undelivered.forget_old)
    with party.running(daemon, [*common.tasks, decision_log.queue.background, forgetting]):
        yield common.runner.drain
