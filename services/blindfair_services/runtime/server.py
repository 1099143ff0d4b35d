"""A daemon's life: bind its ports, open its database, serve, and stop gracefully."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import grpc
import prometheus_client
from cryptography import x509
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from blindfair.crypto.identity import Party
from blindfair.documents.signing import Signer
from blindfair.errors import InputError
from blindfair.rpc.connection import CHANNEL_OPTIONS, Connection
from blindfair_services.runtime import access, memory, telemetry
from blindfair_services.runtime.database import Database
from blindfair_services.runtime.guard import Guard, RateLimit
from blindfair_services.runtime.health import Health
from blindfair_services.runtime.home import Home
from blindfair_services.runtime.modelers import KnownModeler
from blindfair_services.runtime.public_requests import BoundedRequests
from blindfair_services.runtime.rations import ModelerRations
from blindfair_services.runtime.waiting_room import WaitingRoom

MAX_CALLS = 512  # at once, on one port
MAX_WAITING_CALLS = 256  # of those on the public port, the calls that wait for their caller
MAX_PUBLIC_MESSAGE_BYTES = 4 << 20
_PUBLIC_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.max_receive_message_length", MAX_PUBLIC_MESSAGE_BYTES),
    ("grpc.max_concurrent_streams", 100),  # on one connection; its client queues the rest
    ("grpc.max_connection_idle_ms", 60_000),
]
# Let a whole window of a job's frames be in flight from the first round trip on.
LINK_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.http2.lookahead_bytes", 32 << 20),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.max_frame_size", 1 << 20),
]

Register = Callable[[Any, grpc.Server], None]


@dataclass
class Port:
    server: grpc.Server
    number: int
    services: list[str] = field(default_factory=list)

    def add(self, servicer: object, *services: Register) -> None:
        """Each of `services` is a generated add_<Service>Servicer_to_server."""
        for register in services:
            register(servicer, self.server)
            name = register.__name__.removeprefix("add_").removesuffix("Servicer_to_server")
            self.services.append(f"blindfair.v1.{name}")


class Servicer:
    """The calls of several features as one servicer, since a gRPC service can span features."""

    def __init__(self, *features: object) -> None:
        self.features = features

    def __getattr__(self, method: str) -> Any:
        for feature in self.features:
            if hasattr(feature, method):
                return getattr(feature, method)
        raise AttributeError(method)


@dataclass(frozen=True)
class Identity:
    """Which party this is, whom it trusts and what it signs documents with."""

    party: Party
    roots: Mapping[Party, x509.Certificate]
    signer: Signer


class Daemon:
    """What a role's services are built from."""

    def __init__(self, home: Home) -> None:
        self.home, self.party, self.settings = home, home.party, home.settings
        self._key = home.key("daemon")
        self._callers = access.CallerIdentifier(home)
        self.roots = self._callers.roots  # a modeler's is here only at its own daemon
        self.ports: list[Port] = []
        checks: list[grpc.ServerInterceptor] = [Guard(self.party, self._callers.identify)]
        if self.party != "modeler":
            checks.append(ModelerRations())
        # No limit on calls, since one modeler could use it up. Each has a ration instead.
        self.private = self._bind(
            self.settings.listen, checks, self._mutual_tls(), LINK_OPTIONS, None
        )
        self.rate_limit = RateLimit(self.settings.public_rate)
        # Further servers. Each is entered before the ports serve, and left when they have stopped.
        self.alongside: list[AbstractContextManager[object]] = []
        # For health and metrics: what can be suspended, and how to count each modeler's.
        self.suspended: dict[str, dict[str, Callable[[], int]]] = {}
        telemetry.CERTIFICATE_EXPIRY.set(self._key.certificate.not_valid_after_utc.timestamp())

    @cached_property
    def public(self) -> Port:
        guard = Guard(self.party, self.rate_limit.identify)
        checks = [WaitingRoom(MAX_WAITING_CALLS), guard, BoundedRequests()]
        pem = self._key.to_pem()
        credentials = grpc.ssl_server_credentials([(pem, pem)])
        return self._bind(
            self.settings.public_listen, checks, credentials, _PUBLIC_OPTIONS, MAX_CALLS
        )

    @cached_property
    def database(self) -> Database:
        return Database(self.home)

    @cached_property
    def identity(self) -> Identity:
        return Identity(self.party, self.roots, self.home.key("signer").as_signer())

    def connect(self, party: Party) -> Connection:
        address = self.settings.address_of(party)
        return Connection(self.roots[party], address, self._key.to_pem(), LINK_OPTIONS)

    def connect_modeler(self, modeler: KnownModeler) -> Connection:
        """With its own root alone, since every modeler has the same name in TLS."""
        address = self.address_of(modeler)
        connection = Connection(modeler.root, address, self._key.to_pem(), LINK_OPTIONS)
        connection.redirect(address, modeler.refusal)
        return connection

    def address_of(self, modeler: KnownModeler) -> str:
        return modeler.address or self.settings.modeler_address

    def admit(self, modelers: Iterable[KnownModeler]) -> None:
        """Take calls from these modelers, unless they were removed, and from no other."""
        self._callers.admit({one.key: one.root for one in modelers if not one.removed})

    def _mutual_tls(self) -> grpc.ServerCredentials:
        pem, roots = self._key.to_pem(), self._callers.pem

        def configuration() -> grpc.ServerCertificateConfiguration:
            return grpc.ssl_server_certificate_configuration([(pem, pem)], roots)

        def if_changed() -> grpc.ServerCertificateConfiguration | None:
            """gRPC asks before each handshake. A new one can crash a handshake that is starting."""
            nonlocal roots
            if roots == self._callers.pem:
                return None
            roots = self._callers.pem
            return configuration()

        # The stubs leave out None, which gRPC documents as "no change".
        return grpc.dynamic_ssl_server_credentials(configuration(), if_changed, True)  # type: ignore[arg-type]

    def _bind(
        self,
        address: str,
        interceptors: list[grpc.ServerInterceptor],
        credentials: grpc.ServerCredentials,
        options: list[tuple[str, Any]],
        most_calls: int | None,
    ) -> Port:
        server = grpc.server(
            ThreadPoolExecutor(MAX_CALLS),  # or those who follow jobs could hold up their rounds
            interceptors=interceptors,
            options=list(dict([*CHANNEL_OPTIONS, *options, ("grpc.so_reuseport", 0)]).items()),
            maximum_concurrent_rpcs=most_calls,
        )
        try:
            port = Port(server, server.add_secure_port(address, credentials))
        except RuntimeError:
            raise cannot_listen(address) from None
        self.ports.append(port)
        return port


Role = Callable[[Daemon], AbstractContextManager[Callable[[], None]]]


def serve(home: Home, role: Role) -> None:
    """Run until SIGTERM or SIGINT.

    `role` adds its services to the daemon and yields a function that lets its jobs finish.
    """
    os.umask(0o077)
    sys.setswitchinterval(0.0005)  # or a computing thread holds up the ones that move frames
    telemetry.configure(home.settings.log_level)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with home.exclusive(), ExitStack() as stack:
        daemon = Daemon(home)
        if address := home.settings.metrics_listen:
            _serve_metrics(address)
        drain = stack.enter_context(role(daemon))
        memory.settle()
        services = [service for port in daemon.ports for service in port.services]
        status = Health(daemon.database, services, daemon.suspended)
        stack.enter_context(status.background)
        for port in daemon.ports:
            servicer = status.private if port is daemon.private else status.public
            health_pb2_grpc.add_HealthServicer_to_server(servicer, port.server)
            standard = [health.SERVICE_NAME, reflection.SERVICE_NAME]
            reflection.enable_server_reflection([*port.services, *standard], port.server)
        for server in daemon.alongside:
            stack.enter_context(server)
        for port in daemon.ports:
            port.server.start()
        telemetry.log.info("serving", party=home.party, ports=[p.number for p in daemon.ports])
        while not stop.wait(0.2):  # a signal that lands on another thread ends no wait
            status.publish()
        telemetry.log.info("stopping")
        status.shut_down()
        drain()
        for stopped in [port.server.stop(grace=2) for port in daemon.ports]:
            stopped.wait()


def _serve_metrics(address: str) -> None:
    host, _, port = address.rpartition(":")
    try:
        prometheus_client.start_http_server(int(port), host.strip("[]"))
    except OSError:
        raise cannot_listen(address) from None


def cannot_listen(address: str) -> InputError:
    return InputError(
        f"Cannot listen on {address}: the port is in use, or the address is not this host's. "
        "Stop the other program, or change the setting."
    )
