"""The wiring that the modeler's and the regulator's daemons have in common."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

import threadpoolctl

from blindfair.record import Record
from blindfair.rpc.connection import Connection
from blindfair.v1 import (
    coordinator_pb2_grpc,
    operator_pb2_grpc,
    peer_pb2,
    peer_pb2_grpc,
    schema_pb2_grpc,
)
from blindfair.v1.governance_pb2_grpc import add_GovernanceServiceServicer_to_server
from blindfair_services import engine
from blindfair_services.certification.certificates import Certificates
from blindfair_services.certification.governance import Governance
from blindfair_services.certification.governance_service import GovernanceService, RulingExchange
from blindfair_services.certification.rulings import Rulings
from blindfair_services.certification.service import CertificateService
from blindfair_services.challenges.claims import Claims
from blindfair_services.challenges.service import ChallengeService
from blindfair_services.challenges.store import ChallengeSuspensions
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.cohorts.link_records import LinkRecords
from blindfair_services.cohorts.recall import RecallService
from blindfair_services.cohorts.service import CohortService
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.cohorts.table_loading import TableLoader
from blindfair_services.jobs.attempt import JobStores
from blindfair_services.jobs.awaited import AwaitedResults
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.history import JobHistory
from blindfair_services.jobs.runner import Runner
from blindfair_services.jobs.service import JobService
from blindfair_services.monitoring.set_aside import SetAside
from blindfair_services.runtime import memory, telemetry
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.schema import FIRST_MODELER
from blindfair_services.runtime.server import Daemon, Identity

SERVICES = (
    operator_pb2_grpc.add_OperatorServiceServicer_to_server,
    operator_pb2_grpc.add_ChallengeServiceServicer_to_server,
    peer_pb2_grpc.add_PeerServiceServicer_to_server,
    coordinator_pb2_grpc.add_RoundServiceServicer_to_server,
    add_GovernanceServiceServicer_to_server,
    schema_pb2_grpc.add_SchemaServiceServicer_to_server,
)


@dataclass(frozen=True)
class Stores:
    """All of a party's stores. Give each feature only those that it needs, never this object."""

    identity: Identity
    database: Database
    log: Log
    cohorts: Cohorts
    shares: Shares
    ledger: Ledger
    suspensions: Suspensions
    certificates: Certificates
    claims: Claims
    challenge_suspensions: ChallengeSuspensions
    governance: Governance
    history: JobHistory
    awaited: AwaitedResults
    eraser: Eraser
    recalled: threading.Event  # set once the other party has handed back what a restore may lose

    @classmethod
    def open(cls, daemon: Daemon, identity: Identity, modeler: str = FIRST_MODELER) -> Self:
        """They show only what belongs to the modeler with this key, whose root is `identity`'s."""
        database = daemon.database
        log, cohorts = Log(database, modeler), Cohorts(database, modeler)
        certificates = Certificates(database, modeler)
        return cls(
            identity=identity,
            database=database,
            log=log,
            cohorts=cohorts,
            shares=Shares(database, keys_per_bit=1 if daemon.party == "modeler" else 2),
            ledger=Ledger(database, log, cohorts, SetAside(database, certificates)),
            suspensions=Suspensions(database, log),
            certificates=certificates,
            claims=Claims(database, log, daemon.settings.claim_limit),
            challenge_suspensions=ChallengeSuspensions(database, log),
            governance=Governance(cohorts, certificates, Rulings(identity, database, modeler)),
            history=JobHistory(database, log),
            awaited=AwaitedResults(database, modeler),
            eraser=Eraser(database, cohorts, log),
            recalled=threading.Event(),
        )

    def suspended_cohorts(self) -> int:
        names = self.suspensions.cohorts()
        return sum(one.state == "open" and one.terms.name in names for one in list(self.cohorts))


class CommonFeatures:
    """The services and the background work of either party."""

    def __init__(
        self,
        daemon: Daemon,
        stores: Stores,
        peer: Connection,
        handlers: Sequence[JobHandler],
        loader: TableLoader,
        store_recalled: Callable[[Sequence[peer_pb2.Delivery]], object],
    ) -> None:
        database, cohorts, shares = stores.database, stores.cohorts, stores.shares
        certificates, ledger, suspensions = stores.certificates, stores.ledger, stores.suspensions
        job_stores = JobStores(database, stores.history, ledger, suspensions, stores.awaited)
        self.job_stores = job_stores
        self.runner = Runner(daemon, peer, job_stores, handlers)
        self.rulings = RulingExchange(stores.governance.rulings, peer)
        recall = RecallService(
            stores.identity,
            cohorts,
            shares,
            LinkRecords(database),
            ledger,
            certificates.documents,
            peer,
            store_recalled,
            stores.recalled,
            self._hurry,
        )
        self.services = [
            stores.log,
            recall,
            CohortService(database, cohorts, shares, ledger, suspensions, loader),
            JobService(stores.history, self.runner),
            CertificateService(certificates),
            GovernanceService(
                database, cohorts, certificates, stores.governance, self.rulings, stores.log
            ),
            ChallengeService(
                daemon.party, certificates, stores.claims, stores.challenge_suspensions
            ),
        ]
        self.tasks = [
            stores.eraser.background,
            stores.ledger.background,
            suspensions.background,
            stores.challenge_suspensions.background,
            self.runner.worker,
            self.runner.recovery.background,
            self.rulings.background,
            BackgroundTask("recall", recall.ask),
        ]
        daemon.suspended.setdefault("cohorts", {})[cohorts.modeler] = stores.suspended_cohorts
        daemon.suspended.setdefault("challenges", {})[cohorts.modeler] = (
            stores.challenge_suspensions.count
        )
        for counter in (telemetry.SUBMISSIONS, telemetry.LINK_BYTES):
            counter.labels(cohorts.modeler)  # so that it shows 0 before anything has happened

    def _hurry(self) -> None:
        for task in self.tasks:
            task.hurry()


@contextmanager
def running(daemon: Daemon, tasks: Sequence[AbstractContextManager[object]]) -> Iterator[None]:
    """Do beforehand what would slow a first job, and run the background work."""
    engine.warm_up()
    Record.build_all()
    memory.prepare()
    with ExitStack() as stack:
        # Idle BLAS threads spin, and take the core that the link needs.
        stack.enter_context(threadpoolctl.threadpool_limits(1))
        for task in tasks:
            stack.enter_context(task)
        yield
    daemon.database.close()
