"""Putting together what both parties run. Only the two `role` functions call this."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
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
from blindfair_services.certification.schema_service import ModelerSchemas, RegulatorSchemas
from blindfair_services.challenges.claims import Claims
from blindfair_services.challenges.service import ChallengeService
from blindfair_services.challenges.store import ChallengeSuspensions
from blindfair_services.cohorts.erasure import Eraser
from blindfair_services.cohorts.ledger import Ledger
from blindfair_services.cohorts.shares import Shares
from blindfair_services.cohorts.store import Cohorts
from blindfair_services.cohorts.suspensions import Suspensions
from blindfair_services.cohorts.table_loading import TableLoader
from blindfair_services.jobs.attempt import JobStores
from blindfair_services.jobs.awaited import AwaitedResults
from blindfair_services.jobs.handler import JobHandler
from blindfair_services.jobs.history import JobHistory
from blindfair_services.jobs.runner import Runner
from blindfair_services.party.services import OperatorService, PeerService, RoundService
from blindfair_services.runtime import memory
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.server import Daemon

Apply = Callable[[Sequence[peer_pb2.Delivery]], object]


@dataclass(frozen=True)
class Stores:
    """Hand a part the stores that it needs, never this."""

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
    def open(cls, daemon: Daemon) -> Self:
        database = daemon.database
        log, cohorts = Log(database), Cohorts(database)
        certificates = Certificates(database)
        return cls(
            database=database,
            log=log,
            cohorts=cohorts,
            shares=Shares(database, keys_per_bit=1 if daemon.party == "modeler" else 2),
            ledger=Ledger(database, log),
            suspensions=Suspensions(database, log),
            certificates=certificates,
            claims=Claims(database, log, daemon.settings.claim_limit),
            challenge_suspensions=ChallengeSuspensions(database, log),
            governance=Governance(cohorts, certificates, Rulings(daemon.identity, database)),
            history=JobHistory(database, log),
            awaited=AwaitedResults(database),
            eraser=Eraser(database, cohorts, log),
            recalled=threading.Event(),
        )


@contextmanager
def running(
    daemon: Daemon,
    stores: Stores,
    peer: Connection,
    handlers: Sequence[JobHandler],
    loader: TableLoader,
    apply: Apply,
    rulings: RulingExchange,
) -> Iterator[Runner]:
    """Offer the common services, and run the background work.

    `apply` stores what the other party recalls for us.
    """
    cohorts, shares, ledger = stores.cohorts, stores.shares, stores.ledger
    job_stores = JobStores(
        stores.database, stores.history, ledger, stores.suspensions, stores.awaited
    )
    runner = Runner(daemon, peer, job_stores, handlers)
    daemon.private.add(
        operator_pb2_grpc.add_OperatorServiceServicer_to_server,
        OperatorService(
            stores.database,
            cohorts,
            shares,
            ledger,
            stores.suspensions,
            stores.certificates,
            stores.history,
            runner,
            loader,
            stores.log,
        ),
    )
    daemon.private.add(
        operator_pb2_grpc.add_ChallengeServiceServicer_to_server,
        ChallengeService(
            daemon.party, stores.certificates, stores.claims, stores.challenge_suspensions
        ),
    )
    daemon.private.add(
        peer_pb2_grpc.add_PeerServiceServicer_to_server,
        PeerService(daemon.identity, cohorts, shares, ledger, stores.certificates, runner),
    )
    daemon.private.add(
        coordinator_pb2_grpc.add_RoundServiceServicer_to_server, RoundService(runner)
    )
    daemon.private.add(
        add_GovernanceServiceServicer_to_server,
        GovernanceService(
            stores.database, cohorts, stores.certificates, stores.governance, rulings, stores.log
        ),
    )

    at_regulator = daemon.party == "regulator"
    daemon.private.add(
        schema_pb2_grpc.add_SchemaServiceServicer_to_server,
        RegulatorSchemas(stores.database, cohorts) if at_regulator else ModelerSchemas(peer),
    )

    def recall() -> None:
        known = set(stores.certificates.documents())  # to verify all again would slow a first job
        with peer.call(peer_pb2_grpc.PeerServiceStub) as other:
            for recalled in other.Recall(peer_pb2.RecallRequest()):
                if cohorts.get(recalled.cohort):
                    ledger.merge(recalled.cohort, recalled.ledger)
                if news := [
                    one for one in recalled.deliveries if one.certificate_json not in known
                ]:
                    apply(news)
        stores.recalled.set()

    def suspended_cohorts() -> int:
        names = stores.suspensions.cohorts()
        return sum(one.state == "open" and one.terms.name in names for one in list(cohorts))

    daemon.suspended["cohorts"] = suspended_cohorts
    daemon.suspended["challenges"] = stores.challenge_suspensions.count
    engine.warm_up()
    Record.build_all()
    memory.prepare()
    with (
        # Idle BLAS threads spin, and take the core that the link needs.
        threadpoolctl.threadpool_limits(1),
        stores.eraser.background,
        stores.suspensions.background,
        stores.challenge_suspensions.background,
        runner.worker,
        runner.recovery.background,
        rulings.background,
        BackgroundTask("recall", recall),
    ):
        yield runner
    stores.database.close()
