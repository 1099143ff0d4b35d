"""Adding, moving and removing modelers while the regulator's daemon runs."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain

from grpc import ServicerContext as Context

from blindfair import cells
from blindfair.crypto import identity
from blindfair.errors import BlindfairError, InputError
from blindfair.rpc.connection import check_address
from blindfair.v1 import coordinator_pb2, coordinator_pb2_grpc
from blindfair.v1 import modelers_pb2 as pb
from blindfair_services.cohorts.store import StoredCohort
from blindfair_services.regulator.supervision import Supervision
from blindfair_services.runtime import modelers
from blindfair_services.runtime.background import BackgroundTask
from blindfair_services.runtime.guard import caller
from blindfair_services.runtime.log import Log
from blindfair_services.runtime.modelers import KnownModeler
from blindfair_services.runtime.server import Daemon

_COORDINATOR_SECONDS = 5


class Supervisions:
    """One `Supervision` for each modeler that was ever added, in the order of their keys."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon, self._coordinator = daemon, daemon.connect("coordinator")
        self._changing = threading.Lock()
        self._by_key: dict[str, Supervision] = {}  # replaced whole, as calls read it with no lock
        self.background = BackgroundTask("tell the coordinator", self._tell_coordinator)

    def load(self, page_url: str | None) -> None:
        daemon, self._page_url = self._daemon, page_url
        modelers.store_trusted(daemon.database, daemon.home)
        known = modelers.load(daemon.database)
        self._by_key = {key: Supervision(daemon, one, page_url) for key, one in known.items()}
        daemon.admit(known.values())

    def __enter__(self) -> None:
        for supervision in self:
            supervision.start()

    def __exit__(self, *_: object) -> None:
        self._together(Supervision.stop)

    def drain(self) -> None:
        self._together(Supervision.drain)

    def __iter__(self) -> Iterator[Supervision]:
        return iter(self._by_key.values())

    def __getitem__(self, key: str) -> Supervision:
        if key not in self._by_key:
            raise InputError(f"There is no modeler {key[:32]!r}. See `blindfair modeler list`.")
        return self._by_key[key]

    def cohorts(self) -> Iterator[StoredCohort]:
        return (cohort for supervision in self for cohort in supervision.cohorts)

    def only(self, among: list[Supervision], of_what: str) -> Supervision:
        """For a call that names no modeler."""
        if len(among) > 1:
            keys = cells.listed([one.modeler.key for one in among])
            raise InputError(f"{of_what}: {keys}. Name one with --modeler.")
        served = (one for one in self if not one.modeler.removed)
        if not (found := next(chain(among, served, self), None)):
            raise InputError(
                "This regulator has no modeler yet. Its operator adds one with "
                "`blindfair modeler add`."
            )
        return found  # if none was found, its own services say what is missing

    def ListModelers(
        self, request: pb.ListModelersRequest, context: Context
    ) -> pb.ListModelersResponse:
        return pb.ListModelersResponse(modelers=[self._describe(one.modeler) for one in self])

    def AddModeler(self, request: pb.AddModelerRequest, context: Context) -> pb.AddModelerResponse:
        root, address = modelers.read_root(request.root), check_address(request.address)
        added = KnownModeler(request.key, root, address)
        with self._changing:
            modelers.check_new(added, {one.modeler.key: one.modeler for one in self})
            self._apply(added, "add modeler")
        return pb.AddModelerResponse(modeler=self._announce(added))

    def MoveModeler(
        self, request: pb.MoveModelerRequest, context: Context
    ) -> pb.MoveModelerResponse:
        with self._changing:
            moved = replace(self[request.key].served, address=check_address(request.address))
            self._apply(moved, "move modeler")
        return pb.MoveModelerResponse(modeler=self._announce(moved))

    def RemoveModeler(
        self, request: pb.RemoveModelerRequest, context: Context
    ) -> pb.RemoveModelerResponse:
        with self._changing:
            removed = replace(self[request.key].modeler, removed=True)
            self._apply(removed, "remove modeler")
        return pb.RemoveModelerResponse(modeler=self._announce(removed))

    def _apply(self, modeler: KnownModeler, action: str) -> None:
        daemon, database = self._daemon, self._daemon.database
        with database.write() as db:
            modelers.store(database, db, modeler)
            fingerprint, address = identity.fingerprint(modeler.root), daemon.address_of(modeler)
            log = Log(database, modeler.key)
            log.add(db, caller.get(), action, fingerprint=fingerprint, address=address)
        if known := self._by_key.get(modeler.key):
            known.update(modeler)
        else:
            new = Supervision(daemon, modeler, self._page_url)
            self._by_key = dict(sorted((self._by_key | {modeler.key: new}).items()))
            new.start()
        daemon.admit(one.modeler for one in self)

    def _announce(self, modeler: KnownModeler) -> pb.SupervisedModeler:
        """Tell the coordinator now. If it is away, it hears later."""
        try:
            self._tell_coordinator()
        except BlindfairError:
            self.background.wake()
        return self._describe(modeler)

    def _tell_coordinator(self) -> None:
        with self._coordinator.call(coordinator_pb2_grpc.CoordinatorServiceStub) as coordinator:
            request = coordinator_pb2.RefreshModelersRequest()
            coordinator.RefreshModelers(request, timeout=_COORDINATOR_SECONDS)

    def _describe(self, modeler: KnownModeler) -> pb.SupervisedModeler:
        return pb.SupervisedModeler(
            key=modeler.key,
            root=modeler.der,
            address=self._daemon.address_of(modeler),
            address_is_setting=modeler.address is None,
            removed=modeler.removed,
        )

    def _together(self, step: Callable[[Supervision], None]) -> None:
        """Each may wait for a modeler that does not answer."""
        with ThreadPoolExecutor(len(self._by_key) or 1) as pool:
            list(pool.map(step, self))
