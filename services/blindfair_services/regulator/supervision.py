"""All that the regulator keeps and runs for one modeler. None of it can see another modeler's."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from blindfair.crypto.identity import fingerprint
from blindfair.documents.agreement import Cohort
from blindfair.documents.certificate import Certificate
from blindfair.errors import BlindfairError, RefusedError
from blindfair.v1 import (
    peer_pb2,
)
from blindfair_services import party
from blindfair_services.audit.bindings import Bindings
from blindfair_services.audit.job import RegulatorAudit
from blindfair_services.audit.miscounts import Miscounts
from blindfair_services.audit.publications import Publications
from blindfair_services.audit.unbound_audits import UnboundAudits
from blindfair_services.certification.issuer import Issuer
from blindfair_services.certification.job import RegulatorCertificationHandler
from blindfair_services.certification.release import RegulatorRelease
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
from blindfair_services.cohorts.hand_off import TicketKeyService
from blindfair_services.cohorts.intake import Intake
from blindfair_services.cohorts.link_records import LinkRecords
from blindfair_services.cohorts.link_service import LinkService
from blindfair_services.cohorts.opening import Opener
from blindfair_services.cohorts.outbox import Outbox
from blindfair_services.cohorts.table_loading import TableLoader
from blindfair_services.cohorts.tokens import Tokens
from blindfair_services.decisions.web_address import PageLocator
from blindfair_services.monitoring.histories import Histories
from blindfair_services.monitoring.job import RegulatorMonitoring
from blindfair_services.monitoring.periods import Periods
from blindfair_services.monitoring.scheduler import Scheduler
from blindfair_services.monitoring.service import MonitoringService
from blindfair_services.monitoring.spot_checks import SpotChecks
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.modelers import KnownModeler
from blindfair_services.runtime.server import Daemon, Servicer
from blindfair_services.site.invitations import InvitationService
from blindfair_services.site.mailings import Mailings
from blindfair_services.site.public_service import PublicService
from blindfair_services.site.registry.catalogue import ModelerRecords
from blindfair_services.training.job import RegulatorTrainingHandler

_PROBE_SECONDS = 2


class Supervision:
    def __init__(self, daemon: Daemon, known: KnownModeler, page_url: str | None) -> None:
        self._daemon, self.modeler, self.fingerprint = daemon, known, fingerprint(known.root)
        identity = replace(daemon.identity, roots={**daemon.roots, "modeler": known.root})
        self._connection = modeler = daemon.connect_modeler(known)
        address = daemon.settings.public_address or f"localhost:{daemon.public.number}"
        stores = party.Stores.open(daemon, identity, known.key)
        database, cohorts, shares = stores.database, stores.cohorts, stores.shares
        certificates, eraser, log = stores.certificates, stores.eraser, stores.log
        disputes = Disputes(certificates, stores.claims)
        outbox = Outbox(database, cohorts, shares, modeler, log)
        opener = Opener(identity, database, cohorts, outbox, log)
        tokens = Tokens(database, cohorts, shares, LinkRecords(database), outbox)
        intake = Intake(database, cohorts, shares, outbox, tokens)
        issuer = Issuer(identity, database, certificates, stores.governance, outbox, log)
        bindings, miscounts = Bindings(database), Miscounts(database, log)
        verifier = DecisionVerifier(
            modeler, VerifiedDecisions(database), stores.challenge_suspensions
        )
        time_to_answer = timedelta(hours=daemon.settings.answer_hours)
        unbound = UnboundAudits(stores.ledger, stores.history)
        cases = CaseKeeper(database, Cases(database, cohorts, shares), log)
        challenges = Challenges(
            identity,
            cohorts,
            disputes,
            modeler,
            verifier,
            AuditChecker(cohorts, bindings, unbound, miscounts, modeler, log, time_to_answer),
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
            tokens.recall([one.link_record for one in deliveries if one.HasField("link_record")])
            intake.recall_withdrawals([one.share for one in deliveries if one.HasField("share")])
            outbox.background.wake()

        loader = TableLoader("regulator", database, cohorts, shares, log, catch_up=lambda: None)
        periods = Periods(database, certificates)
        self.histories = Histories(identity, cohorts, periods, miscounts)
        spot_checks = SpotChecks(
            identity, database, cohorts, periods, bindings, miscounts, modeler, log, time_to_answer
        )
        handlers = [
            RegulatorTrainingHandler(cohorts, shares, outbox),
            RegulatorCertificationHandler(database, cohorts, shares, outbox, issuer, log),
            RegulatorAudit(identity, cohorts, shares, outbox, certificates, bindings),
            RegulatorMonitoring(identity, database, cohorts, shares, outbox, periods, bindings),
        ]
        common = party.CommonFeatures(daemon, stores, modeler, handlers, loader, recall)
        self.cohorts, self._runner = cohorts, common.runner
        scheduler = Scheduler(
            cohorts, periods, common.runner, common.job_stores, log, stores.recalled
        )
        publications = Publications(database, log)
        self.records = ModelerRecords(
            lambda: self.modeler,
            database,
            certificates,
            stores.governance,
            publications,
            self.histories,
        )
        self.servicer = Servicer(
            *common.services,
            RegulatorCohortService(
                identity,
                database,
                cohorts,
                opener,
                outbox,
                eraser,
                log,
                stores.governance.admit,
                common.rulings.expedite,
            ),
            LinkService(database, cohorts, tokens, intake, log, address),
            TicketKeyService(cohorts),
            RegulatorSchemas(database, cohorts),
            RevocationService(issuer),
            publications,
            RegulatorRelease(issuer),
            FilingService(challenges),
            cases,
            spot_checks,
            MonitoringService(cohorts, certificates, self.histories, scheduler),
            PageLocator(page_url),
            InvitationService(cohorts, Mailings(database), database, stores.shares, log, page_url),
            PublicService(cohorts, certificates, intake, challenges, spot_checks),
        )
        common.tasks += [scheduler, outbox.background, BackgroundTask("cases", challenges.retry)]
        common.tasks.append(spot_checks.background)
        self._tasks, self._running = common.tasks, ExitStack()

    @property
    def served(self) -> KnownModeler:
        """The modeler, unless it was removed."""
        if self.modeler.removed:
            raise RefusedError(self.modeler.refusal)
        return self.modeler

    def is_reachable(self) -> bool:
        try:
            with self._connection.call(HealthStub) as health:
                health.Check(HealthCheckRequest(), timeout=_PROBE_SECONDS)  # type: ignore[attr-defined]
        except BlindfairError:
            return False
        return True

    def started_here(self, job: str) -> bool:
        return self._runner.started_here(job)

    def update(self, modeler: KnownModeler) -> None:
        """It has another address, or was removed or brought back."""
        self.modeler = modeler
        self._connection.redirect(self._daemon.address_of(modeler), modeler.refusal)
        if modeler.removed:
            self._runner.cancel_all(RefusedError(modeler.refusal))
            self._connection.close()
        for task in self._tasks:
            task.hurry()

    def start(self) -> None:
        for task in self._tasks:
            self._running.enter_context(task)

    def drain(self) -> None:
        self._runner.drain()

    def stop(self) -> None:
        self._connection.close()  # which ends the calls that its tasks wait for
        self._running.close()
