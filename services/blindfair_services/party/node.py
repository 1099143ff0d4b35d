"""One party's parts, wired together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import threadpoolctl

from blindfair.errors import BlindfairError, InputError, RefusedError
from blindfair.identity import Party
from blindfair.v1 import peer_pb2
from blindfair.v1.peer_pb2_grpc import PeerServiceStub, RegulatorPeerServiceStub
from blindfair_services import engine
from blindfair_services.daemon.chore import Chore
from blindfair_services.daemon.database import Database
from blindfair_services.daemon.server import Daemon
from blindfair_services.party import uploads
from blindfair_services.party.certificates import Certificates
from blindfair_services.party.codes import Refusal
from blindfair_services.party.cohorts import Cohorts, StoredCohort
from blindfair_services.party.erasure import Janitor
from blindfair_services.party.job_book import JobBook
from blindfair_services.party.ledger import Ledger
from blindfair_services.party.log import Log
from blindfair_services.party.runner import Runner
from blindfair_services.party.shares import Shares

_CATCH_UP_SECONDS = 10

Apply = Callable[[Sequence[peer_pb2.Delivery]], None]


class Node:
    def __init__(self, daemon: Daemon) -> None:
        is_modeler = daemon.party == "modeler"
        peer: Party = "regulator" if is_modeler else "modeler"
        self.party, self.settings, self.roots = daemon.party, daemon.settings, daemon.roots
        self.signer = daemon.home.key("signer").as_signer()
        self.peer = daemon.connect(peer)
        self.database = Database(daemon.home)
        self.log = Log(self.database)
        self.cohorts = Cohorts(self.database)
        self.shares = Shares(self.database, keys_per_bit=1 if is_modeler else 2)
        self.ledger = Ledger(self.database, self.log)
        self.certificates = Certificates(self.database)
        self.janitor = Janitor(self.database, self.cohorts, self.log)
        self.book = JobBook(self.database, self.log)
        self.runner = Runner(daemon, self.peer, self.book, self.ledger)
        with self.database.write() as db:
            uploads.discard_unused(db)

    def open_cohort(self, name: str) -> StoredCohort:
        """For a job, whose other party is told only that the cohort is the trouble."""
        try:
            return self.cohorts.named(name).require_open()
        except (InputError, RefusedError) as error:
            raise Refusal("cohort", str(error)) from None

    def catch_up(self) -> None:
        """So that the modeler counts the submissions that are on their way, if it can."""
        if self.party == "modeler":
            with suppress(BlindfairError), self.peer.call(RegulatorPeerServiceStub) as regulator:
                regulator.CatchUp(peer_pb2.CatchUpRequest(), timeout=_CATCH_UP_SECONDS)

    @contextmanager
    def running(self, apply: Apply) -> Iterator[None]:
        """Run the background work. `apply` stores what the other party recalls for us."""
        engine.warm_up()
        with (
            # Idle BLAS threads spin, and take the core that the link needs.
            threadpoolctl.threadpool_limits(1),
            self.janitor.chore,
            self.runner.worker,
            Chore("recall", lambda: self._recall(apply)),
        ):
            yield
        self.log.flush()
        self.database.close()

    def _recall(self, apply: Apply) -> None:
        with self.peer.call(PeerServiceStub) as peer:
            for recalled in peer.Recall(peer_pb2.RecallRequest()):
                if self.cohorts.get(recalled.cohort):
                    self.ledger.merge(recalled.cohort, recalled.ledger)
                apply(recalled.deliveries)
