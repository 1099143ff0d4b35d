"""The coordinator serves the modelers on the regulator's list, of which it stores a copy."""

import threading

import sqlalchemy as sa

from blindfair.errors import InputError
from blindfair.rpc.connection import Connection
from blindfair.v1 import modelers_pb2, modelers_pb2_grpc
from blindfair_services.runtime import modelers, schema
from blindfair_services.runtime.modelers import KnownModeler
from blindfair_services.runtime.server import Daemon

_FETCH_SECONDS = 5


class Modelers:
    def __init__(self, daemon: Daemon, regulator: Connection) -> None:
        self._daemon, self._regulator = daemon, regulator
        self._fetching = threading.Lock()
        self._connections: dict[KnownModeler, Connection] = {}
        if not modelers.load(daemon.database):
            modelers.store_trusted(daemon.database, daemon.home)
        self._serve(list(modelers.load(daemon.database).values()))

    def connection(self, key: str) -> Connection:
        for modeler, connection in self._connections.items():
            if modeler.key == key:
                return connection
        raise InputError("The coordinator has yet to hear of this modeler. Retry the job.")

    def fetch(self) -> None:
        with self._fetching:
            with self._regulator.call(modelers_pb2_grpc.SupervisionServiceStub) as regulator:
                reply = regulator.ListModelers(
                    modelers_pb2.ListModelersRequest(), timeout=_FETCH_SECONDS
                )
            listed = [
                KnownModeler(
                    one.key,
                    modelers.read_root(one.root),
                    None if one.address_is_setting else one.address,
                    one.removed,
                )
                for one in reply.modelers
            ]
            if set(listed) == set(self._connections):
                return
            database = self._daemon.database
            with database.write() as db:
                db.execute(sa.delete(schema.modelers))
                for modeler in listed:
                    modelers.store(database, db, modeler)
            self._serve(listed)

    def close(self) -> None:
        for connection in self._connections.values():
            connection.close()

    def _serve(self, listed: list[KnownModeler]) -> None:
        kept = {one.root: connection for one, connection in self._connections.items()}
        connections = {}
        for one in listed:
            is_kept = one.root in kept
            connections[one] = kept.pop(one.root) if is_kept else self._daemon.connect_modeler(one)
            connections[one].redirect(self._daemon.address_of(one), one.refusal)
        self._connections = connections
        self._daemon.admit(listed)
        for outdated in [*kept.values(), *(connections[one] for one in listed if one.removed)]:
            outdated.close()
