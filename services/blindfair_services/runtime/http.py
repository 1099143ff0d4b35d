"""Where an HTTP port is, and the thread that serves it: the regulator's page, or the API."""

import asyncio
import logging
import socket
import ssl
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from blindfair.errors import InputError
from blindfair_services.runtime import telemetry
from blindfair_services.runtime.http_connections import IDLE_SECONDS, BoundedSocket
from blindfair_services.runtime.server import cannot_listen
from blindfair_services.runtime.settings import Settings

# Without web_listen, the page is this far from the public port. So each home on a host has a port
# of its own that survives restarts, and it is not among those that the next home would be given.
PORT_OFFSET = 10_080
_BACKLOG = 1024
_ACCEPTED_AT_ONCE = 16  # or a flood would keep the loop from closing those that lost their place
_LAST_PORT = 65_535

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class TlsCertificate:
    """An ordinary TLS certificate. It is read again when it changes, as renewals are frequent."""

    def __init__(self, chain: Path, key: Path, prefix: str) -> None:
        """`prefix` begins the names of the two settings."""
        self._files = (chain, key)
        try:
            self._changed, self._latest = self._times(), self._load()
        except OSError:
            raise InputError(
                f"Cannot use {chain} and {key} for TLS. Set {prefix}_certificate to a PEM "
                f"certificate chain, and {prefix}_key to its PEM key, without a password."
            ) from None
        self.context = self._latest
        self.context.sni_callback = self._choose

    def _times(self) -> list[int]:
        return [file.stat().st_mtime_ns for file in self._files]

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*self._files, password="")  # or OpenSSL would ask for one
        return context

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        with suppress(OSError):  # halfway through a renewal, the last good pair serves
            if (changed := self._times()) != self._changed:
                self._changed, self._latest = changed, self._load()
        connection.context = self._latest


@dataclass(frozen=True)
class Listener:
    name: str  # in the log
    socket: socket.socket
    tls: ssl.SSLContext | None
    url: str

    @classmethod
    def bind(cls, settings: Settings, public_port: int) -> "Listener | None":
        """Bind the web port. Returns None if none was asked for and the default one is taken."""
        tls = _tls(settings)
        address = settings.web_listen or f"127.0.0.1:{default_port(public_port)}"
        try:
            bound = _bound(address)
        except InputError:
            if settings.web_listen or settings.web_url:
                raise
            telemetry.log.warning("no page, as its port is taken; set web_listen", address=address)
            return None
        url = settings.web_url or _local_url(bound)
        return cls("page", BoundedSocket(bound), tls, url)

    @classmethod
    def at(cls, name: str, address: str, tls: ssl.SSLContext | None) -> "Listener":
        scheme = "https" if tls else "http"
        return cls(name, BoundedSocket(_bound(address)), tls, f"{scheme}://{address}")

    @contextmanager
    def serving(self, application: web.Application | Handler) -> Iterator[None]:
        """A bare handler takes every request, and saves the time of aiohttp's routing."""
        for name in ("aiohttp", "asyncio"):  # their messages quote requests and name addresses
            logging.getLogger(name).setLevel(logging.CRITICAL)
        loop = asyncio.new_event_loop()
        options: dict[str, Any] = {
            "access_log": None,
            "auto_decompress": False,
            "keepalive_timeout": IDLE_SECONDS,
        }
        runner: web.BaseRunner
        if isinstance(application, web.Application):
            runner = web.AppRunner(application, shutdown_timeout=2, **options)
        else:
            bare = web.Server(application, loop=loop, **options)
            runner = web.ServerRunner(bare, shutdown_timeout=2)
        loop.run_until_complete(runner.setup())
        assert runner.server is not None
        server = loop.run_until_complete(
            loop.create_server(
                runner.server,
                sock=self.socket,
                backlog=_ACCEPTED_AT_ONCE,
                ssl=self.tls,
                ssl_handshake_timeout=IDLE_SECONDS if self.tls else None,
            )
        )
        self.socket.listen(_BACKLOG)  # asyncio takes its `backlog` for the queue's length too
        thread = threading.Thread(target=loop.run_forever, name=self.name, daemon=True)
        thread.start()
        telemetry.log.info(self.name, url=self.url)
        try:
            yield
        finally:
            loop.call_soon_threadsafe(server.close)
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            self.socket.close()


def default_port(public_port: int) -> int:
    above = public_port + PORT_OFFSET
    return above if above <= _LAST_PORT else public_port - PORT_OFFSET


def _bound(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), int(port)), family=family, backlog=_BACKLOG)
    except OSError:
        raise cannot_listen(address) from None


def _tls(settings: Settings) -> ssl.SSLContext | None:
    chain, key = settings.web_certificate, settings.web_key
    if not chain and not key:
        return None
    if not (chain and key and settings.web_listen and (settings.web_url or "").startswith("https")):
        raise InputError(
            "To serve the page over TLS, set web_certificate, web_key, web_listen, and web_url "
            "to the https address that the certificate is for."
        )
    return TlsCertificate(chain, key, "web").context


def _local_url(bound: socket.socket) -> str:
    host, port = bound.getsockname()[:2]
    if host in ("::", "::1"):
        return f"http://[::1]:{port}/"
    if host == "0.0.0.0" or host.startswith("127."):
        return f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}/"
    bound.close()
    raise InputError("Set web_url to the https address at which people reach web_listen.")
