"""The regulator's daemon."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from blindfair.documents.agreement import Cohort
from blindfair.documents.certificate import Certificate
from blindfair.v1 import (
    cases_pb2_grpc,
    invitations_pb2_grpc,
    operator_pb2_grpc,
    peer_pb2,
    peer_pb2_grpc,
    public_pb2_grpc,
)
from blindfair_services import party
from blindfair_services.audit.bindings import Bindings
from blindfair_services.audit.job import RegulatorAudit
from blindfair_services.audit.unbound_audits import UnboundAudits
from blindfair_services.certification.issuer import Issuer
from blindfair_services.certification.job import RegulatorCertificationHandler
from blindfair_services.certification.schema_service import RegulatorSchemas
from blindfair_services.certification.service import RevocationService
from blindfair_services.challenges.adjudicator import Challenges
from blindfair_services.challenges.audit_checker import AuditChecker
from blindfair_services.challenges.case_service import CaseKeeper
from blindfair_services.challenges.cases import Cases
from blindfair_services.challenges.disputes import Disputes
from blindfair_services.challenges.interactive import DecisionVerifier
from blindfair_services.challenges.service import FilingService
from blindfair_services.challenges.store import VerifiedDecisions
from blindfair_services.cohorts.agreement_service import RegulatorCohortService
from blindfair_services.cohorts.intake import Intake
from blindfair_services.cohorts.opening import Opener
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.table_loading import TableLoader
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.server import Daemon, Servicer
from blindfair_services.site import web_port
from blindfair_services.site.invitations import InvitationService
from blindfair_services.site.mailings import Mailings
from blindfair_services.site.public_service import PublicService
from blindfair_services.training.job import RegulatorTrainingHandler


@contextmanager
def role(daemon: Daemon) -> Iterator[Callable[[], None]]:
    identity, modeler = daemon.identity, daemon.connect("modeler")
    public, private = daemon.public, daemon.private
    address = daemon.settings.public_address or f"localhost:{public.number}"
    stores = party.Stores.open(daemon, identity)
    database, cohorts, shares = stores.database, stores.cohorts, stores.shares
    certificates, eraser, log = stores.certificates, stores.eraser, stores.log
    disputes = Disputes(certificates, stores.claims)
    outbox = Outbox(database, cohorts, shares, modeler, log)
    opener = Opener(identity, database, cohorts, outbox, log)
    intake = Intake(database, cohorts, shares, outbox)
    issuer = Issuer(identity, database, certificates, stores.governance, outbox, log)
    bindings = Bindings(database)
    verifier = DecisionVerifier(modeler, VerifiedDecisions(database), stores.challenge_suspensions)
    time_to_answer = timedelta(hours=daemon.settings.answer_hours)
    unbound = UnboundAudits(stores.ledger, stores.history)
    cases = CaseKeeper(database, Cases(database, cohorts, shares), log)
    challenges = Challenges(
        identity,
        cohorts,
        disputes,
        modeler,
        verifier,
        AuditChecker(cohorts, bindings, unbound, modeler, log, time_to_answer),
        cases,
        log,
        time_to_answer,
        stores.recalled,
        opener.lost_cohorts,
    )

    def recall(deliveries: Sequence[peer_pb2.Delivery]) -> None:
        """The modeler may cheat, so only what we once signed ourselves is taken back."""
        for delivery in deliveries:
            if delivery.HasField("cohort_json"):
                opener.recall(Cohort.from_json(delivery.cohort_json))
            elif delivery.HasField("certificate_json"):
                issuer.recall(Certificate.from_json(delivery.certificate_json))
        intake.recall_withdrawals([one.share for one in deliveries if one.HasField("share")])
        outbox.background.wake()

    loader = TableLoader("regulator", database, cohorts, shares, log, catch_up=lambda: None)
    handlers = [
        RegulatorTrainingHandler(cohorts, shares, outbox),
        RegulatorCertificationHandler(database, cohorts, shares, outbox, issuer, log),
        RegulatorAudit(identity, cohorts, shares, outbox, certificates, bindings),
    ]
    common = party.CommonFeatures(daemon, stores, modeler, handlers, loader, recall)
    public_service = PublicService(cohorts, certificates, intake, challenges)
    public.add(public_service, public_pb2_grpc.add_PublicServiceServicer_to_server)
    web_url = web_port.add_to(daemon, public_service)
    private.add(
        Servicer(
            *common.services,
            RegulatorCohortService(
                identity,
                database,
                cohorts,
                opener,
                outbox,
                eraser,
                log,
                address,
                stores.governance.admit,
                common.rulings.expedite,
            ),
            RegulatorSchemas(database, cohorts),
            RevocationService(issuer),
            FilingService(challenges),
            cases,
            InvitationService(cohorts, Mailings(database), log, web_url),
        ),
        *party.SERVICES,
        operator_pb2_grpc.add_RegulatorServiceServicer_to_server,
        peer_pb2_grpc.add_RegulatorPeerServiceServicer_to_server,
        cases_pb2_grpc.add_CaseServiceServicer_to_server,
        invitations_pb2_grpc.add_InvitationServiceServicer_to_server,
    )
    retrying = BackgroundTask("cases", challenges.retry)
    with party.running(daemon, [*common.tasks, outbox.background, retrying]):
        yield common.runner.drain
